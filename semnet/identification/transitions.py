"""Exact transitions over uneven steps, with their derivatives by the attacker's gain, for many gains at once."""

import math
from typing import NamedTuple

import numpy as np

from semnet.identification.plant import Plant

TERMS = 16
FACTORIALS = np.array([math.factorial(order) for order in range(TERMS)], dtype=float)


class Transition(NamedTuple):
    """Each field is [..., matrices, size, size]: one move, one slope for each entry of the gain, and one noise."""

    move: np.ndarray
    slopes: np.ndarray
    noise: np.ndarray

    def then(self, other: Transition) -> Transition:
        noise = other.move @ self.noise @ other.move.mT + other.noise
        return Transition(other.move @ self.move, other.slopes @ self.move + other.move @ self.slopes, noise)

    def at(self, steps: np.ndarray) -> Transition:
        return Transition(*(field[:, steps] for field in self))

    def put(self, steps: np.ndarray, other: Transition) -> None:
        for field, value in zip(self, other, strict=True):
            field[:, steps] = value


def transitions(plant: Plant, gains: np.ndarray, steps: np.ndarray, noise: np.ndarray) -> Transition:
    """The transitions of lifted states, indexed [gain, step], under process noise of this covariance or intensity."""
    loop = plant.closed_loop(gains)[:, None, None]
    size, n = loop.shape[-1], len(plant.drift)
    directions, spread = np.zeros((gains[0].size, size, size)), np.zeros((size, size))
    directions[:, :n] = np.einsum("ia,bj->abij", plant.attack, np.eye(size)).reshape(-1, n, size)
    spread[:n, :n] = noise
    unit = Transition(loop, np.tile(directions, (len(gains), 1, 1, 1, 1)), np.tile(spread, (len(gains), 1, 1, 1, 1)))
    return _exponentials(unit, steps) if plant.continuous else _powers(unit, steps.round().astype(np.int64))


def _powers(unit: Transition, counts: np.ndarray) -> Transition:
    result, left = unit.at(np.zeros(len(counts), dtype=int)), counts - 1
    while left.any():
        odd = left % 2 == 1
        result.put(odd, result.at(odd).then(unit))
        unit, left = unit.then(unit), left // 2
    return result


def _exponentials(unit: Transition, steps: np.ndarray) -> Transition:
    """Taylor series, whose terms all steps share, then squaring for the steps that are too long for them."""
    loop = unit.move
    # The norm of a power is near the spectral radius even where the states' units differ widely.
    rate = max(float(np.abs(np.linalg.matrix_power(loop, 6)).sum(axis=-1).max()) ** (1 / 6), 1 / steps.max())
    squarings = np.ceil(np.log2(np.maximum(2 * rate * steps, 1))).astype(int)
    loop, directions = loop / rate, unit.slopes / rate
    terms = [Transition(loop * 0 + np.eye(loop.shape[-1]), directions * 0, unit.noise * 0)]
    terms.append(Transition(loop, directions, unit.noise / rate))
    while len(terms) < TERMS:
        move, slopes, noise = terms[-1]
        turned = loop @ noise
        terms.append(Transition(loop @ move, directions @ move + loop @ slopes, turned + turned.mT))
    weights = np.vander(rate * steps / 2.0**squarings, TERMS, increasing=True) / FACTORIALS
    series = [np.concatenate(field, axis=1) for field in zip(*terms, strict=True)]
    sums = [(weights @ field.reshape(len(loop), TERMS, -1), field.shape[2:]) for field in series]
    result = Transition(*(total.reshape(len(loop), len(steps), *shape) for total, shape in sums))
    for done in range(squarings.max()):
        half = result.at(squarings > done)
        result.put(squarings > done, half.then(half))
    return result
