"""Follow the branch of logit equilibria from uniform play, by prediction and correction (Turocy, 2005)."""

import math
from typing import NamedTuple

import numpy as np

from semnet.errors import SolverError
from semnet.solvers.equilibrium.logit import Linearised, LogitState
from semnet.solvers.equilibrium.sensitivity import Play

MOST_STEPS = 20_000

# Steps and corrections are relative: each coordinate u counts in units of 1 + |u|.
_FIRST_STEP, _LONGEST_STEP, _SHORTEST_STEP = 0.5, 2.0, 1e-9
_CROSSING_STEP = 1e-4
"""A step this short that reverses the orientation has crossed another branch. A longer one may have jumped to it."""
_AIMED_CORRECTION, _LARGEST_CORRECTION = 0.04, 0.15
_LEAST_COSINE = 0.8
_TRACKING, _LANDING = 1e-4, 1e-8
_MOST_CORRECTIONS = 12


class Lost(SolverError):
    """The branch could not be followed further."""


class _Place(NamedTuple):
    """A point of the branch, which is its log-probabilities and then its precision, and the way on from it."""

    point: np.ndarray
    tangent: np.ndarray
    orientation: int


class Tracer:
    """Walks along the branch. It follows folds, where the precision falls, and goes straight on where branches cross.

    Precisions are in the units of `play`. `trail` holds every point so far.
    """

    def __init__(self, play: Play) -> None:
        self._play = play
        start = np.append(-np.log(play.widths[play.set_of]), 0.0)
        self._axis = np.append(np.zeros(play.size), 1.0)
        self._here = _Place(start, self._axis, 1)
        if play.size:
            self._here = _place(start, LogitState(play, start).linearised(self._axis))
        self._step = _FIRST_STEP
        self.trail = [start]

    @property
    def elasticities(self) -> np.ndarray:
        """The derivative of each log-probability by the logarithm of the precision."""
        point, tangent, _ = self._here
        return point[-1] * tangent[:-1] / tangent[-1]

    def advance(self, precision: float, most_steps: int = MOST_STEPS) -> None:
        """Go on to the first point with this precision."""
        steps = 0
        while self._play.size and self._here.point[-1] < precision:
            steps += 1
            if self._step < _SHORTEST_STEP or steps > most_steps:
                reached = self._here.point[-1] / self._play.scale
                raise Lost(
                    f"The logit branch could not be followed beyond the precision {reached:.6g}. "
                    "Ask for a lower one, or for Nash(), which is its limit."
                )
            point, tangent, _ = self._here
            remaining = (precision - point[-1]) / tangent[-1] if tangent[-1] > 0 else math.inf
            step = min(self._step, remaining)
            with np.errstate(all="ignore"):
                try:
                    growth = self._try(step, precision, landing=remaining <= self._step)
                except np.linalg.LinAlgError:
                    growth = None
            if growth is None:
                self._step = step / 2
            elif step == self._step:
                self._step = min(step * growth, _LONGEST_STEP)

    def _try(self, step: float, precision: float, landing: bool) -> float | None:
        """Take a step if it surely stays on the branch, and return by what factor the next may be longer."""
        start, tangent, orientation = self._here
        units = 1 + np.abs(start)
        guess = start + step * tangent
        if landing:
            guess[-1] = precision
        normal = self._axis if landing else tangent / units**2
        there = self._correct(guess, normal, units, _LANDING if landing else min(_TRACKING, step * _TRACKING))
        if there is None:
            return None
        if landing:
            there.point[-1] = precision
        before, after = tangent / units, there.tangent / units
        straight = before @ after >= _LEAST_COSINE * math.sqrt((before @ before) * (after @ after))
        sure = straight and there.orientation == orientation
        correction = float(np.abs((there.point - guess) / units).max())
        if not 0 < there.point[-1] <= precision or correction > _LARGEST_CORRECTION:
            return None
        if not sure and step > _CROSSING_STEP:
            return None
        # Beside a crossing the computed tangent may lean towards the other branch, so the old one is kept.
        self._here = there if straight or there.orientation == orientation else there._replace(tangent=tangent)
        self.trail.append(there.point)
        return min(3.0, math.sqrt(_AIMED_CORRECTION / max(correction, 1e-12)))

    def _correct(self, guess: np.ndarray, normal: np.ndarray, units: np.ndarray, tolerance: float) -> _Place | None:
        """Newton's method, in the plane through the guess with this normal. None if it does not contract quickly."""
        point, allowed = guess, _LARGEST_CORRECTION
        for attempt in range(_MOST_CORRECTIONS):
            state = LogitState(self._play, point)
            linearised = state.linearised(normal)
            if state.solved:
                return _place(state.point, linearised)
            change = linearised.correction()
            size = np.abs(change / units).max()
            point = state.point + change
            if size <= tolerance:
                return _place(point, linearised)
            if not size <= allowed:
                return None
            allowed = size / (2 if attempt == 0 else 1.4)
        return None


def _place(point: np.ndarray, linearised: Linearised) -> _Place:
    tangent = linearised.tangent()
    return _Place(point, tangent / np.abs(tangent / (1 + np.abs(point))).max(), linearised.orientation())
