"""What linear play does over a stretch of time, exactly: where it takes the state, and what it earns."""

import math
from typing import NamedTuple

import numpy as np

_SETTLED, _HUGE, _DOUBLINGS = 1e-10, 1e30, 80


class Span(NamedTuple):
    """A stretch of play from a vector z whose last entry is 1. Its expected discounted reward is `z' reward z`.

    `weight` discounts what follows. So that a discount which tames a growing state never meets it as 0 x inf, `move`
    is the map of the mean times sqrt(weight), and `spread` is the covariance that noise adds, times weight.
    """

    move: np.ndarray
    spread: np.ndarray
    weight: float
    reward: np.ndarray

    @classmethod
    def stage(cls, move: np.ndarray, noise: np.ndarray, discount: float, reward: np.ndarray) -> Span:
        """One stage in discrete time."""
        return cls(math.sqrt(discount) * move, discount * noise, discount, reward)

    @classmethod
    def flow(cls, drift: np.ndarray, noise: np.ndarray, rate: float, reward: np.ndarray, time: float) -> Span:
        """dz = drift z dt + noise, for some time, earning `reward` per unit of time at a discount `rate`.

        The integrals are blocks of matrix exponentials (Van Loan 1978). Those hold exp(-drift t), which ruins a stiff
        system, so they are taken over a short time and doubled.
        """
        from scipy.linalg import expm

        size = len(drift)
        tamed, zero, one = drift - rate / 2 * np.eye(size), np.zeros((size, size)), np.eye(size)
        doublings = max(0, math.frexp((np.linalg.norm(tamed, 1) + rate) * time)[1])
        short = math.ldexp(time, -doublings)
        move, weight, spread, earned = expm(tamed * short), math.exp(-rate * short), zero, zero
        if noise.any():
            unit = np.abs(noise).max()
            blocks = expm(np.block([[-drift * short, noise / unit], [zero, drift.T * short]]))
            spread = blocks[size:, size:].T @ blocks[:size, size:] * (unit * short * weight)
        if reward.any():
            unit, back = np.abs(reward).max(), -tamed.T * short
            blocks = np.block([[back, reward / unit], [zero, tamed * short]])
            if noise.any():  # A third row of blocks integrates the reward once more, for what the noise adds.
                blocks = np.block([[back - rate * short * one, one, zero], [np.zeros((2 * size, size)), blocks]])
            corner = expm(blocks)[:-size, -size:] * (unit * short)
            earned = move.T @ corner[-size:]
            earned[-1, -1] += np.vdot(noise, move.T @ corner[:size]) * short
        move[-1] = math.sqrt(weight) * one[-1]
        span = cls(move, spread, weight, earned)
        for _ in range(doublings):
            span = span.then(span)
        return span

    def before(self, later: np.ndarray) -> np.ndarray:
        """The reward of this span and of a form that is paid at its end."""
        total = self.reward + self.move.T @ later @ self.move
        total[-1, -1] += np.vdot(later, self.spread)
        return total

    def then(self, later: Span) -> Span:
        spread = self.weight * later.spread
        if self.spread.any():
            spread = spread + later.move @ self.spread @ later.move.T
        return Span(later.move @ self.move, spread, self.weight * later.weight, self.before(later.reward))

    def repeated(self, times: int, final: np.ndarray) -> np.ndarray:
        """The reward of playing the span so many times, and then being paid `final`."""
        span = self
        while True:
            final = span.before(final) if times & 1 else final
            if not (times := times >> 1):
                return final
            span = span.then(span)

    def forever(self, start: np.ndarray) -> float:
        """The reward of endless play, where `start` is E[z z']. It is infinite if it grows, and NaN if it swings."""
        span, settled = self, False
        for _ in range(_DOUBLINGS):
            span, shorter = span.then(span), span
            if settled or not np.abs(span.move).max() < _HUGE:
                break
            settled = np.allclose(span.move, shorter.move, rtol=_SETTLED, atol=_SETTLED)
        value = float(np.vdot(span.reward, start))
        gains = [float(np.vdot(span.before(span.reward), start)) - value, value - float(np.vdot(shorter.reward, start))]
        if max(map(abs, gains)) <= _SETTLED * np.vdot(np.abs(shorter.reward), np.abs(start)):
            return value
        return math.inf if min(gains) > 0 else -math.inf if max(gains) < 0 else math.nan
