"""Find a best response, and say how sure that is."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from semnet.exact import ExactGame
from semnet.exact.model import Beliefs, Sweep
from semnet.solvers.exact.ascent import ascend
from semnet.solvers.exact.problem import ROUNDING, Problem, greedy
from semnet.solving.method import Quality

_STARTS, _RESTART_WORK = 8, 5e7
_INDUCTIONS = 50
_TIES_TRIED = 64


class Best(NamedTuple):
    behaviour: np.ndarray
    value: float
    quality: Quality
    upper_bound: float


def best_response(
    model: ExactGame,
    behaviour: np.ndarray,
    player: int,
    *,
    ties: bool = True,
    watch: Callable[[float], None] = lambda value: None,
) -> Best:
    """A player's response to the others' part of a behaviour. Without `ties`, equal actions need not share."""
    problem = Problem(model, behaviour, player, watch)
    beliefs = problem.beliefs(problem.random())
    sweep = _induction(problem, beliefs)
    doubtful = _doubtful(problem, sweep)
    if doubtful.any() and problem.model.on_path(problem.random())[problem.sets.of[doubtful]].any():
        best = _search(problem, sweep)
    else:
        best = Best(sweep.behaviour, sweep.value, "optimal", sweep.value)
    if not ties:
        return best
    if doubtful.any():
        return best._replace(behaviour=_shared(problem, best, problem.beliefs(best.behaviour)))
    if _is_clear(problem, sweep):
        return best
    return best._replace(behaviour=_shared(problem, best, beliefs))


def _induction(problem: Problem, beliefs: Beliefs) -> Sweep:
    """Backward induction, repeated for as long as acting greedily at the sets that recur still gains."""
    best = problem.sweep(problem.start, beliefs, greedy)
    for _ in range(_INDUCTIONS if problem.recurring.any() else 0):
        changed = np.where(problem.recurring, problem.sets.greedy(best.action_values), best.behaviour)
        if np.array_equal(changed, best.behaviour):
            break
        sweep = problem.sweep(changed, beliefs, greedy)
        if sweep.value < best.value - ROUNDING * abs(best.value):
            break
        best, gain = sweep, sweep.value - best.value
        if gain <= 0 and not (problem.advantages(best) > 0).any():
            break
    return best


def _doubtful(problem: Problem, sweep: Sweep) -> np.ndarray:
    """The actions that may have an advantage after some earlier play. If play reaches none, the behaviour is the best.

    Advantages are rational functions of the earlier play, so they are constant if they agree at two random points.
    """
    advantages, sizes = problem.advantages(sweep), abs(sweep.action_values)
    tolerance = ROUNDING * problem.sets.greatest(sizes)[problem.sets.of] + 1e-14 * sizes.max(initial=0)
    elsewhere = problem.advantages(problem.sweep(sweep.behaviour, problem.beliefs(problem.random())))
    return (advantages > tolerance) | (abs(elsewhere - advantages) > tolerance)


def _is_clear(problem: Problem, sweep: Sweep) -> bool:
    """Whether no action comes near enough to the best to tie with it, by even the largest rewards."""
    rewards = [
        layer.rewards[problem.player] for layer in dict.fromkeys(problem.model.layers) if layer.rewards is not None
    ]
    most = max((abs(row).max() for row in rewards), default=0) * len(problem.model.layers)
    return np.array_equal(
        problem.playing(problem.sets.greedy(sweep.action_values, 2 * ROUNDING * most)), sweep.behaviour
    )


def _search(problem: Problem, first: Sweep) -> Best:
    """Climb from several starts, and then rule out the rest of the policies if they are few enough."""
    from semnet.solvers.exact.branching import branch_and_bound

    best, settled, spent = first, False, 0.0
    starts = [problem.playing(problem.sets.uniform()), problem.start]
    for attempt in range(_STARTS):
        if best.value >= problem.informed - ROUNDING * abs(problem.informed):
            return Best(best.behaviour, best.value, "optimal", best.value)
        start = starts[attempt] if attempt < len(starts) else problem.random(2.0)
        if spent > _RESTART_WORK and (attempt > 1 or problem.value(start) <= best.value):
            break
        climb = ascend(problem, start)
        spent += climb.work
        if climb.sweep.value > best.value - (not settled) * ROUNDING * abs(best.value):
            best, settled = climb.sweep, climb.settled
    better, bound = branch_and_bound(problem, best.value)
    if better is not None or not settled:
        best, settled, _ = ascend(problem, best.behaviour if better is None else better)
    if bound is None:
        return Best(best.behaviour, best.value, "optimal", best.value)
    return Best(best.behaviour, best.value, "local optimum" if settled else "not converged", max(bound, best.value))


def _shared(problem: Problem, best: Best, beliefs: Beliefs) -> np.ndarray:
    """The behaviour with tied actions sharing evenly wherever that keeps the value, and its best off the path."""
    sets, behaviour = problem.sets, best.behaviour
    slack, size = problem.slack(behaviour, beliefs)
    floor = best.value - 1e-2 * ROUNDING * size
    sweep = problem.sweep(behaviour, beliefs, lambda part, values, entries: part.greedy(values, slack[entries]))
    if problem.recurring.any() or sweep.value < floor:
        whole = problem.playing(sets.greedy(sweep.action_values, slack))
        if problem.value(whole) >= floor:
            return whole
    else:
        return sweep.behaviour
    even = problem.playing(sets.greedy(problem.sweep(behaviour, beliefs).action_values, slack))
    on_path = problem.model.on_path(behaviour)
    behaviour = np.where(on_path[sets.of], behaviour, even)
    tied = np.flatnonzero(on_path & (sets.total(1.0 * (even > 0)) > 1) & (sets.total(abs(even - behaviour)) > 0))
    for each in tied[: min(_TIES_TRIED, int(_RESTART_WORK / problem.model.pass_work))]:
        if problem.value(trial := np.where(sets.of == each, even, behaviour)) >= floor:
            behaviour = trial
    return behaviour
