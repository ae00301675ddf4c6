"""The logit response: each action in proportion to exp(precision x its value under that same response)."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from semnet.exact import ExactGame
from semnet.solving.method import Quality

_MEMORY, _SETTLED = 8, 1e-11
_PASSING = 1e-5
"""A fixed point below the wanted precision only starts the next stride, so it need be no closer than this."""
_STEPS, _SLIDE, _WORK = 40, 200, 3e9
_NEAR, _FOLD = 0.25, 1e-3
"""The most that a probability may move in one stride, and the shortest stride as a share of the precision."""
_DRIFT = 100
"""An iteration is taken to end within this many of its latest steps, so a stride that is too long is given up early."""


def logit_response(
    model: ExactGame, player: int, precision: float, watch: Callable[[float], None]
) -> tuple[np.ndarray, Quality]:
    """The fixed point, for a model in which only this player is free.

    With enough recall one sweep finds it. Otherwise the precision rises from zero in strides that keep to one branch.
    """
    sets, allowed = model.sets, int(np.clip(_WORK / (4 * model.pass_work), 200, 10_000))
    all_reached = True

    def respond(logits: np.ndarray, sharpness: float, floor: float = -200.0) -> np.ndarray:
        nonlocal all_reached
        behaviour = sets.logit(logits)
        quick = model.reached_beliefs(behaviour, player) if all_reached else None
        all_reached, beliefs = quick is not None, quick or model.beliefs(behaviour)
        sweep = model.sweep(behaviour, player, beliefs, lambda part, values, _: part.logit(values, sharpness))
        watch(sweep.value)
        return np.maximum(sharpness * (sweep.action_values - sets.greatest(sweep.action_values)[sets.of]), floor)

    def apart(a: np.ndarray, b: np.ndarray) -> float:
        return float(abs(sets.logit(a) - sets.logit(b)).max(initial=0))

    logits, reached, stride, folded = np.zeros(len(sets.action)), 0.0, precision, False
    while allowed > 0:
        goal = min(precision, reached + stride)
        points, images, settled = [logits], list[np.ndarray](), False
        while not settled and len(images) < _STEPS:
            images.append(respond(points[-1], goal))
            error = apart(images[-1], points[-1])
            settled = error <= (_SETTLED if goal == precision else _PASSING)
            points.append(_extrapolated(points[-_MEMORY:], images[-_MEMORY:], sets.logit(images[-1])))
            if len(images) > 2 and not folded and apart(images[-1], logits) > _NEAR + min(_NEAR, _DRIFT * error):
                break
        allowed -= len(images)
        unique = settled and len(images) <= 2 and not reached
        if unique:  # A start that is far from uniform must give the same values too.
            starts = images[-1], np.random.default_rng(0).normal(size=len(logits))
            here, there = (respond(start, goal, -np.inf) for start in starts)
            unique = np.allclose(here, there, rtol=1e-7, atol=1e-9 * abs(here).max(initial=0))
        if unique or (settled and (folded or apart(images[-1], logits) <= _NEAR)):
            logits, reached, stride, folded = images[-1], goal, 1.5 * stride, False
            if reached == precision:
                return sets.logit(logits), "optimal" if unique else "local optimum"
        elif (stride := (goal - reached) / 4) < _FOLD * reached or folded:
            # The branch turns back here, so slide to the next one by damped iteration.
            stride, folded, allowed = 20 * _FOLD * reached, True, allowed - _SLIDE
            for _ in range(_SLIDE):
                logits = logits + 0.2 * (respond(logits, min(precision, reached + stride)) - logits)
    return sets.logit(logits), "not converged"


def _extrapolated(points: list[np.ndarray], images: list[np.ndarray], weights: np.ndarray) -> np.ndarray:
    """Anderson's acceleration: the mix of recent images whose errors most nearly cancel."""
    errors = (np.array(images) - np.array(points)) * (np.sqrt(weights) + 1e-3)
    shares = np.linalg.lstsq(np.diff(errors, axis=0).T, errors[-1], rcond=1e-10)[0]
    return images[-1] - shares @ np.diff(images, axis=0)
