"""Rounds of learning real actions, until the policy has settled."""

import math
import time
from dataclasses import replace

from semnet.engine.evaluation import evaluate
from semnet.errors import SolverError
from semnet.model import streams
from semnet.policies import Profile
from semnet.solvers.continuous.learner import FIRST_PRACTICE, Learner
from semnet.solvers.sarsa.rollouts import Exploration
from semnet.solvers.sarsa.schedule import PATIENCE
from semnet.solvers.sarsa.training import budget, estimate
from semnet.solving.method import Point, Quality, Response, Task

_UPDATES, _FEWEST_ROUNDS, _LONGEST_PRACTICE = 6, 10, 100
_VISITS, _GROWTH, _MOST_VISITS = 2000, 1.5, 60_000
_SLOWING, _LEAST_PACE = 0.65, 0.02
_ROAMING = 0.3
_INTERPRETED_SHARE = 0.1
"""The share of the usual visits that is played if a node is interpreted."""
_WARM_UP = (0.5, 0.2)
"""The first updates judge partly random play, so that a decision which pays only with another gets its chance."""
_SCORED_STAGES = 200_000


class Training:
    """One response. Each round has more visits and a smaller pace than the last, and is scored on the same episodes."""

    def __init__(self, task: Task, exploration: Exploration, tolerance: float, max_stages: float | None) -> None:
        if task.precision is not None:
            raise SolverError("A logit response needs finite actions. Leave out precision=, or use a Finite space.")
        self._task, self._tolerance, self._started = task, tolerance, time.perf_counter()
        self._exploration, self._learner = exploration, Learner(task, exploration)
        self._rollouts = self._learner.rollouts
        self._budget = budget(self._rollouts, max_stages)
        self._share = _INTERPRETED_SHARE if self._rollouts.program.interpreted else 1.0
        if self._learner.practises:
            self._practise()
        self._rollouts.explore(256, exploration)  # This measures the length of whole episodes.
        self._episodes = self._rollouts.episodes(self._share**2 * _SCORED_STAGES)
        self._first = self._rollouts.fresh(self._episodes)
        self._curve: list[Point] = []

    def run(self) -> Response:
        best, scores, first, quiet = self._learner.frozen(), None, math.nan, 0
        while scores is None or self._rollouts.stages < self._budget:
            self._round(len(self._curve))
            latest = self._rollouts.score(self._first, self._episodes)
            value, error = estimate(latest)
            gain, doubt = (math.inf, 0.0) if scores is None else estimate(latest - scores)
            first = value if scores is None else first
            worth = self._tolerance * min(abs(value - first), error * math.sqrt(self._episodes) or math.inf)
            worth *= _GROWTH ** max(0, len(self._curve) - _FEWEST_ROUNDS)  # Late rounds are dear, and must earn more.
            quiet = 0 if gain > max(worth, 1e-9 * abs(value)) + 2 * doubt else quiet + 1
            if gain >= -3 * doubt:  # A later policy rests on more evidence, so it wins unless it is clearly worse.
                best, scores = self._learner.frozen(), latest
            self._curve.append(Point(self._rollouts.stages, time.perf_counter() - self._started, value, error))
            self._task.watch(self._curve[-1], best)
            if quiet >= PATIENCE and len(self._curve) >= _FEWEST_ROUNDS:
                return self._response(best, "learned")
        return self._response(best, "not converged")

    def _practise(self) -> None:
        """Learn affine policies in ever longer episodes, so that an unsteady system is held before it runs away."""
        stages, calm = FIRST_PRACTICE, Exploration(0.0, self._exploration.tremble)
        while stages < min(self._task.game.horizon, _LONGEST_PRACTICE) and self._rollouts.stages < self._budget / 2:
            self._learner.practise(stages)
            for _ in range(_UPDATES):
                self._learner.update(max(256, int(self._share * _VISITS)), stages, 1.0, calm, 0.0)
            stages = math.ceil(_GROWTH * stages)
        self._learner.practise(None)

    def _round(self, number: int) -> None:
        how = replace(self._exploration, roaming=0.0 if self._learner.practises else _ROAMING * _SLOWING**number)
        steps = self._learner.sight(how)
        visits = self._share * min(_VISITS * _GROWTH**number, _MOST_VISITS) / math.sqrt(steps)
        for later in [*_WARM_UP * (number == 0 and not self._learner.practises), *[0.0] * _UPDATES]:
            self._learner.update(max(256, int(visits)), steps, max(_SLOWING**number, _LEAST_PACE), how, later)
            if self._rollouts.stages >= self._budget:
                return

    def _response(self, best: Profile, quality: Quality) -> Response:
        """The learned policies, unless those that the player began with are clearly better."""
        task = self._task
        seed = streams.run_key(task.seed, "start")
        start, end = (
            evaluate(task.game, profile, episodes=self._episodes, seed=seed, threads=1)[task.player]
            for profile in (task.believed, task.believed | best)
        )
        if start.value - end.value > 4 * math.hypot(start.stderr, end.stderr):
            best = {decision: task.believed[decision] for decision in best}
        return Response(best, quality, tuple(self._curve))
