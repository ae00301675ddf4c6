"""The logit response: each action in proportion to exp(precision x its value under that same response)."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from semnet.exact import ExactGame
from semnet.solving.method import Quality

_MEMORY, _SETTLED = 8, 1e-11
_STEPS, _WORK = 40, 3e9


def logit_response(
    model: ExactGame, player: int, precision: float, watch: Callable[[float], None]
) -> tuple[np.ndarray, Quality]:
    """The fixed point, for a model in which only this player is free.

    With enough recall one sweep finds it. Otherwise the precision rises from zero in strides that halve on failure.
    """
    sets, allowed = model.sets, int(np.clip(_WORK / (4 * model.pass_work), 200, 10_000))

    def respond(logits: np.ndarray, sharpness: float) -> np.ndarray:
        behaviour = sets.logit(logits)
        sweep = model.sweep(
            behaviour, player, model.beliefs(behaviour), lambda part, values, _: part.logit(values, sharpness)
        )
        watch(sweep.value)
        return np.maximum(sharpness * (sweep.action_values - sets.greatest(sweep.action_values)[sets.of]), -200.0)

    logits, reached, stride = np.zeros(len(sets.action)), 0.0, precision
    while allowed > 0:
        goal = min(precision, reached + stride)
        points, images = [logits], []
        for _ in range(_STEPS):
            images.append(respond(points[-1], goal))
            allowed -= 1
            if abs(sets.logit(images[-1]) - sets.logit(points[-1])).max(initial=0) <= _SETTLED:
                logits, reached, stride = images[-1], goal, 2 * stride
                break
            points.append(_extrapolated(points[-_MEMORY:], images[-_MEMORY:], sets.logit(images[-1])))
        else:
            stride = (goal - reached) / 4
            if stride < 1e-3 * reached:  # The branch folds back here, so slide to another.
                logits, stride = _relaxed(lambda z: respond(z, precision), logits), precision
                allowed -= 5 * _STEPS
        if reached == precision:
            return sets.logit(logits), "optimal" if len(images) <= 2 else "local optimum"
    return sets.logit(logits), "not converged"


def _extrapolated(points: list[np.ndarray], images: list[np.ndarray], weights: np.ndarray) -> np.ndarray:
    """Anderson's acceleration: the mix of recent images whose errors most nearly cancel."""
    errors = (np.array(images) - np.array(points)) * (np.sqrt(weights) + 1e-3)
    shares = np.linalg.lstsq(np.diff(errors, axis=0).T, errors[-1], rcond=1e-10)[0]
    return images[-1] - shares @ np.diff(images, axis=0)


def _relaxed(respond: Callable[[np.ndarray], np.ndarray], logits: np.ndarray) -> np.ndarray:
    for _ in range(5 * _STEPS):
        logits = logits + 0.1 * (respond(logits) - logits)
    return logits
