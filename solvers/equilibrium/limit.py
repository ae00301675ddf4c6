"""Nash equilibria as the limit of the logit branch, refined by Newton's method on the limit's support."""

from collections.abc import Iterator

import numpy as np
from scipy.linalg import lstsq

from semnet.solvers.equilibrium.logit import LogitState, can_factor
from semnet.solvers.equilibrium.sensitivity import Outlook, Play
from semnet.solvers.equilibrium.tracing import Lost, Tracer

_FAR, _FARTHER, _FARTHER_STEPS = 1e6, (1e8, 1e10, 1e12), 150
_VANISHING = -0.05
"""A probability whose elasticity is below this goes to zero."""
_EXTRAPOLATION = 1e3
_MOST_ITERATIONS = 8


def candidates(play: Play, tracer: Tracer) -> Iterator[np.ndarray]:
    """Behaviours that should be the limit, from ever farther along the branch."""
    for precision in (_FAR, *_FARTHER):
        lost = False
        try:
            tracer.advance(precision) if precision == _FAR else tracer.advance(precision, _FARTHER_STEPS)
        except Lost:
            lost = True
        logs, elasticities = tracer.trail[-1][:-1], tracer.elasticities
        support = elasticities > _VANISHING
        extrapolated = play.normalised(np.where(support, logs, logs + _EXTRAPOLATION * elasticities))
        reached = Outlook(play, extrapolated).log_visits > Outlook(play, logs).log_visits - 10
        if can_factor(play):
            # Indifference off the path is not needed, but it may be what keeps a player from leaving the path.
            for sets in (reached, np.ones_like(reached)):
                yield np.exp(play.all_logs(_indifferent(play, extrapolated, support, sets)))
        for unrefined in (extrapolated, logs):
            yield np.exp(play.all_logs(play.normalised(unrefined)))
        if lost:
            return


def _indifferent(play: Play, logs: np.ndarray, support: np.ndarray, sets: np.ndarray) -> np.ndarray:
    """The nearest behaviour on this support under which, in these sets, no action beats those that are played."""
    binding = support & sets
    for _ in range(_MOST_ITERATIONS):
        state = LogitState(play, np.append(logs, 0.0))
        logs = state.point[:-1]
        binding |= sets & (state.advantages > 1e-14)
        if not binding.any() or np.abs(state.advantages[binding]).max() < 1e-15:
            break
        slopes = state.centred(state.outlook.derivative())[binding].T
        slopes = (slopes - np.exp(logs)[:, None] * play.total(slopes)).T[:, support]
        change = lstsq(slopes, -state.advantages[binding], cond=1e-10, lapack_driver="gelsy")[0]
        if not np.abs(change).max() < 1:
            break
        logs[support] += change
    return np.where(support, play.normalised(logs), -np.inf)
