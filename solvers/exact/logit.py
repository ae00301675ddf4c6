"""The logit response: each action in proportion to exp(precision x its value under that same response)."""

from collections.abc import Callable, Generator

import numpy as np

from semnet.exact import ExactGame
from semnet.exact.sets import Sets
from semnet.solving.method import Quality

_MEMORY, _SETTLED = 8, 1e-11
_PASSING = 1e-5
"""A fixed point below the wanted precision only starts the next stride, so it need be no closer than this."""
_STEPS, _SLIDE, _WORK = 40, 200, 3e9
_NEAR, _FOLD = 0.25, 1e-3
"""The most that a probability may move in one stride, and the shortest stride as a share of the precision."""
_DRIFT = 100
"""An iteration is taken to end within this many of its latest steps, so a stride that is too long is given up early."""

Strides = Generator[tuple[np.ndarray, float], np.ndarray, tuple[np.ndarray, Quality]]
"""Yields a behaviour and a precision, is sent the action values of one sweep from them, and returns the response."""


def logit_response(
    model: ExactGame, player: int, precision: float, watch: Callable[[float], None]
) -> tuple[np.ndarray, Quality]:
    """The fixed point, for a model in which only this player is free."""
    search, all_reached = strides(model.sets, precision, model.pass_work), True
    behaviour, sharpness = next(search)

    def settle(part: Sets, values: np.ndarray, entries: slice) -> np.ndarray:
        return part.logit(values, sharpness)

    while True:
        quick = model.reached_beliefs(behaviour, player) if all_reached else None
        all_reached, beliefs = quick is not None, quick or model.beliefs(behaviour)
        sweep = model.sweep(behaviour, player, beliefs, settle)
        watch(sweep.value)
        try:
            behaviour, sharpness = search.send(sweep.action_values)
        except StopIteration as end:
            return end.value


def strides(sets: Sets, precision: float, pass_work: float) -> Strides:
    """The search for the fixed point on one player's sets. The caller sweeps, and so can serve several at once.

    With enough recall one sweep finds it. Otherwise the precision rises from zero in strides that keep to one branch.
    """
    allowed = int(np.clip(_WORK / (4 * pass_work), 200, 10_000))

    def respond(
        behaviour: np.ndarray, sharpness: float, floor: float = -200.0
    ) -> Generator[tuple[np.ndarray, float], np.ndarray, np.ndarray]:
        values = yield behaviour, sharpness
        return np.maximum(sharpness * (values - sets.greatest(values)[sets.of]), floor)

    logits, reached, stride, folded = np.zeros(len(sets.action)), 0.0, precision, False
    while allowed > 0:
        goal, start = min(precision, reached + stride), sets.logit(logits)
        points, images, behaviour = [logits], list[np.ndarray](), start
        while True:
            images.append((yield from respond(behaviour, goal)))
            image = sets.normalised(np.exp(images[-1]))
            error, moved = (abs(image - other).max(initial=0) for other in (behaviour, start))
            settled = error <= (_SETTLED if goal == precision else _PASSING)
            strayed = len(images) > 2 and not folded and moved > _NEAR + min(_NEAR, _DRIFT * error)
            if settled or strayed or len(images) == _STEPS:
                break
            points.append(_extrapolated(points[-_MEMORY:], images[-_MEMORY:], image))
            behaviour = sets.logit(points[-1])
        allowed -= len(images)
        unique = settled and len(images) <= 2 and not reached
        if unique:  # A start that is far from uniform must give the same values too.
            here = yield from respond(image, goal, -np.inf)
            there = yield from respond(sets.logit(np.random.default_rng(0).normal(size=len(logits))), goal, -np.inf)
            unique = np.allclose(here, there, rtol=1e-7, atol=1e-9 * abs(here).max(initial=0))
        if unique or (settled and (folded or moved <= _NEAR)):
            logits, reached, stride, folded = images[-1], goal, 1.5 * stride, False
            if reached == precision:
                return image, "optimal" if unique else "local optimum"
        elif (stride := (goal - reached) / 4) < _FOLD * reached or folded:
            # The branch turns back here, so slide to the next one by damped iteration.
            stride, folded, allowed = 20 * _FOLD * reached, True, allowed - _SLIDE
            for _ in range(_SLIDE):
                target = yield from respond(sets.logit(logits), min(precision, reached + stride))
                logits = logits + 0.2 * (target - logits)
    return sets.logit(logits), "not converged"


def _extrapolated(points: list[np.ndarray], images: list[np.ndarray], weights: np.ndarray) -> np.ndarray:
    """Anderson's acceleration: the mix of recent images whose errors most nearly cancel."""
    if len(images) == 1:
        return images[0]
    after = np.array(images)
    errors = (after - points) * (np.sqrt(weights) + 1e-3)
    shares = np.linalg.lstsq((errors[1:] - errors[:-1]).T, errors[-1], rcond=1e-10)[0]
    return after[-1] - shares @ (after[1:] - after[:-1])
