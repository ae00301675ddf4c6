"""Policy improvement for a player who forgets, whose best policy may be random."""

from typing import NamedTuple

import numpy as np

from semnet.exact.model import Beliefs, Sweep
from semnet.solvers.exact.problem import ROUNDING, Problem, greedy

_FEWEST_STEPS, _MOST_STEPS, _WORK = 240, 1000, 1e8
_FLOOR = -25.0
"""The lowest logit, from which an action can soon come back."""
_TRACE = 1e-13
"""A tremble of the player's own, so that it also improves where it does not go yet."""
_STEP, _LONGEST_STEP, _FASTER, _SLOWER = 0.5, 4.0, 1.25, 0.5
_EXACT, _SETTLED = 1e-11, 1e-4
"""The shares of the value's size that the slope may still promise when the climb ends, and at a local optimum."""


class Climb(NamedTuple):
    sweep: Sweep
    settled: bool
    work: float


def ascend(problem: Problem, behaviour: np.ndarray) -> Climb:
    """A local optimum that is no worse than `behaviour`.

    A set that lies in one layer takes its best action, which cannot lose. One that recurs can lose by that, so its
    logits move by the signs of the advantages, with steps that adapt as in Riedmiller and Braun's RPROP.
    """
    sets, work = problem.sets, 2 * problem.model.pass_work
    logits = np.log(np.maximum(behaviour, 1e-3))
    steps, signs = np.full(len(behaviour), _STEP), np.zeros(len(behaviour))
    best, best_promise, size, taken = Sweep(-np.inf, signs, behaviour), np.inf, 0.0, 0
    for taken in range(int(np.clip(_WORK / work, _FEWEST_STEPS, _MOST_STEPS))):
        beliefs = problem.model.plain_beliefs(behaviour + _TRACE * problem.mine, problem.player)
        sweep = problem.sweep(behaviour, beliefs, greedy)
        advantages, promise = _slope(problem, sweep, beliefs)
        size = size or max(abs(sweep.value), promise, problem.informed - sweep.value)
        gain = sweep.value - best.value
        if gain > 0 or (gain >= -1e-14 * size and promise < best_promise):
            best, best_promise = sweep, promise
            problem.watch(best.value)
        if abs(gain) <= ROUNDING * size and promise <= _EXACT * size:
            break
        if (
            taken >= _FEWEST_STEPS // 8
            and abs(gain) + max(promise, best_promise) <= _SETTLED * size * min(1, taken * work / _WORK) ** 4
        ):
            break
        # Were every action above average to rise, the best could never overtake the usual one.
        rising, falling = (
            advantages > np.maximum(sets.greatest(advantages)[sets.of] / 2, 1e-14 * size),
            advantages < -1e-14 * size,
        )
        before, signs = signs, 1.0 * rising - falling
        steps = np.minimum(
            steps * np.where(before * signs > 0, _FASTER, np.where(before * signs < 0, _SLOWER, 1)), _LONGEST_STEP
        )
        logits = logits + steps * signs
        logits = np.maximum(logits - sets.greatest(logits)[sets.of], _FLOOR)
        behaviour = np.where(problem.recurring, sets.logit(logits), sweep.behaviour)
    return Climb(_tidied(problem, best, size), best_promise <= _SETTLED * size, (taken + 1) * work)


def _slope(problem: Problem, sweep: Sweep, beliefs: Beliefs) -> tuple[np.ndarray, float]:
    """The advantages, and what taking the best action everywhere would gain to first order."""
    advantages = problem.advantages(sweep)
    return advantages, float((np.exp(beliefs.log_mass) * problem.sets.greatest(advantages)).sum())


def _tidied(problem: Problem, best: Sweep, size: float) -> Sweep:
    """Without the traces of probability that logits leave on losing actions."""
    for trace in (1e-2, 1e-6):
        kept = best.behaviour * (best.behaviour >= trace * problem.sets.greatest(best.behaviour)[problem.sets.of])
        tidy = problem.playing(problem.sets.normalised(kept))
        if (value := problem.value(tidy)) >= best.value - 1e-14 * size:
            return best._replace(value=value, behaviour=tidy)
    return best
