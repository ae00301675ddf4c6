"""Rounds of learning towards a logit response, which stop when the policy no longer moves."""

import math
import time
from dataclasses import replace

import numpy as np

from semnet.solvers.sarsa.learner import Learner
from semnet.solvers.sarsa.rollouts import Exploration, Visits
from semnet.solvers.sarsa.schedule import PATIENCE, Schedule
from semnet.solvers.sarsa.training import budget, estimate, price_of
from semnet.solving.method import Point, Quality, Response, Task

_FADING = 0.6
"""The share of its exploration that a round keeps. Exploring shifts the beliefs of a player who forgets."""
_PROBES = 1000
_SLACK = 2
"""A round moves the policy by about this many times the noise that is left in it."""


def settle(task: Task, exploration: Exploration, tolerance: float, max_stages: float | None) -> Response:
    """The policy that is the logit choice among its own action values.

    That is a fixed point and no optimum, so the last policy is the answer, whatever the earlier ones earned.
    """
    started = time.perf_counter()
    with Learner(task, exploration.tremble) as learner:
        schedule = Schedule(task.game, learner, exploration)
        return _settled(task, schedule, tolerance, budget(learner.rollouts, max_stages), started)


def _settled(task: Task, schedule: Schedule, tolerance: float, limit: float, started: float) -> Response:
    learner, rollouts, exploration = schedule.learner, schedule.learner.rollouts, schedule.exploration
    curve: list[Point] = []
    quality: Quality = "not converged"
    while quality != "learned" and (rollouts.stages < limit or not curve):
        far_sighted, before = schedule.effort().discount == task.game.discount, rollouts.stages
        kept = _FADING**schedule.round
        epsilon = max(exploration.epsilon * kept, min(exploration.epsilon, exploration.tremble))
        probes = rollouts.explore(_PROBES, replace(exploration, epsilon=epsilon))
        earlier = _choices(learner, probes)
        for effort in schedule.updates():
            fading = replace(exploration, epsilon=epsilon, roaming=effort.exploration.roaming * kept**2)
            learner.update(replace(effort, exploration=fading) if schedule.round else effort)
            episodes = rollouts.episodes(0.02 * (rollouts.stages - before))
            value, error = estimate(rollouts.score(rollouts.fresh(episodes), episodes))
            curve.append(Point(rollouts.stages, time.perf_counter() - started, value, error))
            task.watch(curve[-1], learner.frozen())
            if rollouts.stages >= limit:
                break
        moved = max(abs(a - b).sum(axis=0).mean() / 2 for a, b in zip(earlier, _choices(learner, probes), strict=True))
        price = price_of(rollouts.stages - before) * learner.roughness
        schedule.advance(
            improving=moved > _SLACK * tolerance * price, unsteady=False, lost=False, price=math.sqrt(price)
        )
        if far_sighted and schedule.quiet >= PATIENCE:
            quality = "learned"
    return Response(learner.marked(learner.frozen()), quality, tuple(curve))


def _choices(learner: Learner, probes: list[Visits]) -> list[np.ndarray]:
    return [learner.choices(visits) for visits in probes]
