"""Use the curvature at a summit to follow the ridges that lead away from it in few steps."""

import math

import numpy as np

from semnet.fitting.search import PROFILE_GAIN, WORST, Search

_SLOPE_STEP, _CURVE_STEP = 1e-6, 1e-4
_MOST_STEPS, _HALVINGS = 12, 3


class Ridges:
    """Climbs with one coordinate held. Where the surface is not smooth and curved, the general search does."""

    def __init__(self, search: Search, summit: np.ndarray) -> None:
        self._search = search
        self._curvature = _curvature(search, summit) if len(summit) > 2 and not search.box.simplices else None

    def tangent(self, held: int) -> tuple[np.ndarray, float] | None:
        """How the ridge moves for each unit of the held coordinate, and that coordinate's standard error."""
        if self._curvature is None:
            return None
        column = np.linalg.inv(self._curvature)[held]
        return column / column[held], math.sqrt(column[held])

    def climb(self, point: np.ndarray, held: int) -> np.ndarray:
        """Projected BFGS, which starts from the summit's curvature and so seldom needs over two steps."""
        if self._curvature is None:
            return self._search.climb(point, held)
        height, curvature = self._search.height, self._curvature.copy()
        moving = np.arange(len(point)) != held
        slope = self._slope(point, moving)
        for _ in range(_MOST_STEPS):
            # A slope also vanishes at the very top of a hill.
            level = np.flatnonzero(moving & (slope == 0)).tolist()
            if height(point) <= WORST or any(self._search.is_flat(point, axis, held) for axis in level):
                break
            free = moving & np.where(slope > 0, point < 1, point > 0)
            step = np.zeros(len(point))
            step[free] = np.linalg.solve(curvature[np.ix_(free, free)], slope[free])
            if (promised := step @ slope / 2) < PROFILE_GAIN:
                return point
            trials = ((point + step / 2**halvings).clip(0, 1) for halvings in range(_HALVINGS + 1))
            if (higher := next((trial for trial in trials if height(trial) > height(point)), None)) is None:
                break
            # A step that gained what it promised was on a parabola, and what is left is about the square of its error.
            if promised * (1 - (height(higher) - height(point)) / promised) ** 2 < PROFILE_GAIN and promised < 0.02:
                return higher
            moved, turned = higher - point, slope - (slope := self._slope(higher, moving))
            if moved @ turned > 0:
                pushed = curvature @ moved
                curvature += np.outer(turned, turned) / (moved @ turned) - np.outer(pushed, pushed) / (moved @ pushed)
            point = higher
        return self._search.climb(point, held)

    def _slope(self, point: np.ndarray, moving: np.ndarray) -> np.ndarray:
        slope, steps = np.zeros(len(point)), _inward(point, _SLOPE_STEP)
        here, *nudged = self._search.heights([point, *(point + steps[moving])])
        slope[moving] = (np.array(nudged) - here) / steps.diagonal()[moving]
        return slope


def _inward(point: np.ndarray, length: float) -> np.ndarray:
    """A step along each axis that stays in the box."""
    return np.diag(np.copysign(length, 0.5 - point))


def _curvature(search: Search, summit: np.ndarray) -> np.ndarray | None:
    """Minus the Hessian, unless some direction is so flat that the whole box loses under 1/2 along it."""
    steps, found, (a, b) = _inward(summit, _CURVE_STEP), np.empty((len(summit),) * 2), np.triu_indices(len(summit))
    heights = search.heights([summit, *(summit + steps), *(summit + steps[a] + steps[b])])
    top, once, twice = np.split(heights, [1, 1 + len(summit)])
    found[a, b] = found[b, a] = (once[a] + once[b] - twice - top) / (steps[a, a] * steps[b, b])
    return found if abs(found).max() < 1e15 and np.linalg.eigvalsh(found)[0] > 1 else None
