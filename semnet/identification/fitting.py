"""Fit the gains of a batch of windows by damped Gauss-Newton steps on their prediction errors."""

from typing import NamedTuple

import numpy as np

from semnet.identification.innovations import Batch, Innovations, Noise
from semnet.identification.plant import Plant

ITERATIONS = 40
ROUNDING = 1e-11
"""Errors below this share of the states are put down to arithmetic."""
SINGULAR = 1e-13
SETTLED = 0.02
"""A fit ends with a step whose squared length, in standard errors, is below this."""


class Fit(NamedTuple):
    """For each window: the gain, its covariance, the factor on the noise, and whether a unique fit was reached."""

    gains: np.ndarray
    covariances: np.ndarray
    scales: np.ndarray
    found: np.ndarray


def fit(plant: Plant, batch: Batch, noise: Noise, start: np.ndarray, iterations: int = ITERATIONS) -> Fit:
    count, entries = len(batch.states), start[0].size
    freedom = batch.states[0, 1:].size - entries
    result = Fit(start.copy(), np.zeros((count, entries, entries)), np.ones(count), np.zeros(count, dtype=bool))
    trial, costs, active = start.copy(), np.full(count, np.inf), np.arange(count)
    floors, reach = rounding(batch, noise), _reach(plant, batch)
    for _ in range(iterations):
        cost, volume, information, score = _normal_equations(plant, batch.only(active), trial[active], noise)
        # With process noise the score vanishes near the likeliest gain, not at it, so a small rise is no failure.
        merit = np.log(cost + floors[active]) + volume * noise.process.any()
        better = merit < costs[active] + 4 * entries / freedom
        worse, moved = active[~better], active[better]
        trial[worse] = (trial[worse] + 2 * result.gains[worse]) / 3
        inverse, regular = inverted(information[better])
        step = (inverse @ score[better, :, None])[..., 0]
        gained = (step * score[better]).sum(axis=1)
        scale = np.maximum((cost[better] - gained) / (freedom - 2), floors[moved])
        size = np.abs(trial[moved]).max(axis=(1, 2))
        settled = (gained <= SETTLED * scale) | (np.abs(step).max(axis=1) <= 100 * ROUNDING * size)
        step = step.reshape(-1, *start.shape[1:])
        length = np.abs(np.linalg.eigvals(plant.attack @ step[..., : len(plant.drift)])).max(axis=1, initial=0)
        result.gains[moved], costs[moved] = trial[moved], merit[better]
        trial[moved] += step / np.maximum(length / reach, 1)[:, None, None]
        result.gains[moved[settled]] = trial[moved[settled]]
        result.covariances[moved], result.scales[moved] = inverse * scale[:, None, None], scale
        result.found[moved] = settled & regular
        active = np.sort(np.concatenate([worse[np.isfinite(costs[worse])], moved[~settled]]))
        if not len(active):
            break
    return result


def fit_twice(plant: Plant, batch: Batch, noise: Noise, start: np.ndarray) -> Fit:
    """Where a fit fails or is unusually poor, try again from the gain that best predicts single steps."""
    result = fit(plant, batch, noise, start)
    again = np.flatnonzero(
        ~result.found | (result.scales > 10 * np.median(result.scales) + 1e6 * rounding(batch, noise))
    )
    if len(again):
        stepwise = Noise(0 * noise.sensor, noise.process + np.diag(noise.sensor))
        second = fit(plant, batch.only(again), noise, fit(plant, batch.only(again), stepwise, start[again], 8).gains)
        better = second.found & (second.scales < result.scales[again] / 2)
        for old, new in zip(result, second, strict=True):
            old[again[better]] = new[better]
    return result


def rounding(batch: Batch, noise: Noise) -> np.ndarray:
    """For each window, the factor on the noise that rounding alone would explain."""
    variances = noise.sensor + np.diag(noise.process) * batch.steps.min()
    peaks = np.maximum(batch.states.max(axis=(1, 2)), -batch.states.min(axis=(1, 2)))
    return np.maximum((ROUNDING * peaks) ** 2 / variances.mean(), 1e-290)


def inverted(information: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Pseudo-inverses that do not depend on the units of the entries, and which of them are true inverses."""
    size = np.sqrt(np.maximum(np.einsum("...ii->...i", information), 1e-140))
    sizes = size[..., :, None] * size[..., None, :]
    values, vectors = np.linalg.eigh(information / sizes)
    kept = values > SINGULAR
    return (vectors / np.where(kept, values, np.inf)[..., None, :]) @ vectors.mT / sizes, np.asarray(kept.all(axis=-1))


def _reach(plant: Plant, batch: Batch) -> float:
    """How far one step may move the eigenvalues: beyond it, samples could no longer follow the system."""
    return 1 / float(np.median(batch.steps[batch.which])) if plant.continuous else 2.0


def _normal_equations(plant: Plant, batch: Batch, gains: np.ndarray, noise: Noise) -> tuple[np.ndarray, ...]:
    """Each window's cost, log variance per error, information and score. A gain that overflows costs infinity."""
    count, entries = len(gains), gains[0].size
    try:
        with np.errstate(over="raise", invalid="raise", under="ignore"):
            errors = Innovations(plant, batch, gains, noise)
            slopes = errors.slopes().reshape(entries, count, -1).swapaxes(0, 1)
            white = errors.white.reshape(count, -1, 1)
            volume = errors.log_determinant / white.shape[1]
            return (white.mT @ white)[:, 0, 0], volume, slopes @ slopes.mT, (slopes @ white)[..., 0]
    except FloatingPointError, np.linalg.LinAlgError:
        if count == 1:
            return np.full(1, np.inf), np.zeros(1), np.zeros((1, entries, entries)), np.zeros((1, entries))
    halves = [_normal_equations(plant, batch.only(h), gains[h], noise) for h in np.array_split(np.arange(count), 2)]
    return tuple(np.concatenate(parts) for parts in zip(*halves, strict=True))
