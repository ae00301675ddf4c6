"""Rounds of learning, which keep the best policy and stop when more effort no longer pays."""

import functools
import math
import time

import numpy as np

from semnet.engine.evaluation import Value, evaluate
from semnet.errors import SolverError
from semnet.model import streams
from semnet.policies import Profile
from semnet.solvers.sarsa.learner import Learner
from semnet.solvers.sarsa.rollouts import Exploration, Rollouts
from semnet.solvers.sarsa.schedule import PATIENCE, Schedule
from semnet.solving.method import Point, Quality, Response, Task

MAX_STAGES, MAX_INTERPRETED_STAGES = 500_000_000, 5_000_000
_SECOND_OPINION = 0.2
"""The stages given to a fresh start, as a share of those played before it."""
_CHEAP_ROUND = 2_000_000
"""A round of more stages must bring more to be worth another, by the square root of the ratio."""
_SMALL_ROUND, _SMALL_PRICE = 500_000, 0.75
"""So small a round finds less, and another costs little, so it counts as only part of a quiet round."""
_CATCHING_UP = 0.25
"""While the starting policy is still the better, a round must close this share of the gap to be worth another."""
_SCORING, _JUDGING = 0.12, 0.04
"""The stages that score an update's policy, and that first judge a round's, as shares of those that they took."""
_DOUBLINGS = 6


def budget(rollouts: Rollouts, max_stages: float | None) -> float:
    return max_stages or (MAX_INTERPRETED_STAGES if rollouts.program.interpreted else MAX_STAGES)


def price_of(stages: int) -> float:
    """How many times more than a cheap round one of so many stages must bring."""
    return math.sqrt(max(1, stages / _CHEAP_ROUND))


def estimate(scores: np.ndarray) -> tuple[float, float]:
    """The mean and its standard error."""
    with np.errstate(all="ignore"):
        mean, error = float(scores.mean()), float(scores.std(ddof=1)) / math.sqrt(len(scores))
    if not math.isfinite(error):
        raise SolverError("The rewards are too large to average. Scale them down.")
    return mean, error


class Training:
    """One response. `resolution` is the least improvement that is worth another round."""

    def __init__(self, task: Task, exploration: Exploration, tolerance: float, max_stages: float | None) -> None:
        self._task, self._tolerance, self._started = task, tolerance, time.perf_counter()
        self._learner = Learner(task, exploration.tremble)
        self._rollouts = self._learner.rollouts
        self._budget = budget(self._rollouts, max_stages)
        self._schedule = Schedule(task.game, self._learner, exploration)
        self._curve: list[Point] = []
        self._best: Profile = {}
        self._value, self._error, self._resolution = -math.inf, 0.0, 0.0
        self._proof = 0

    def run(self) -> Response:
        with self._learner:
            while self._converges():
                if not self._fresh_start_wins():
                    return self._response("learned")
            return self._response("not converged")

    def _converges(self) -> bool:
        """Train until the rounds are quiet, or the budget is spent."""
        schedule = self._schedule
        while self._rollouts.stages < self._budget or not self._best:
            far_sighted = schedule.effort().discount == self._task.game.discount
            self._judge(*self._round())
            if far_sighted and schedule.quiet >= PATIENCE * (2 if schedule.lost else 1):
                return True
        return False

    def _fresh_start_wins(self) -> bool:
        """Whether learning briefly from scratch finds a better policy, which shows that the best was a dead end.

        One that arrives at the same value has confirmed it, and goes no further.
        """
        self._learner.forget()
        self._schedule = Schedule(self._task.game, self._learner, self._schedule.exploration)
        limit = min(self._budget, (1 + _SECOND_OPINION) * self._rollouts.stages)
        while self._rollouts.stages < limit:
            gain, error = self._judge(*self._round(), trying=True)
            if gain - 2 * error > self._resolution:
                return True
            if abs(gain) + 2 * error <= self._resolution:
                break
        return False

    def _round(self) -> tuple[Profile, int]:
        """The best policy that the round's updates pass through, and the stages that they played."""
        rollouts, before = self._rollouts, self._rollouts.stages
        best, best_value, first, episodes = self._best, -math.inf, 0, 0
        for effort in self._schedule.updates():
            self._learner.update(effort)
            if not episodes:
                first = rollouts.fresh(episodes := self._rollouts.episodes(_SCORING * (rollouts.stages - before)))
            value, error = estimate(rollouts.score(first, episodes))
            if value >= best_value:
                best, best_value = self._learner.frozen(), value
            self._curve.append(Point(rollouts.stages, time.perf_counter() - self._started, value, error))
            self._task.watch(self._curve[-1], best if best_value >= self._value else self._best)
            if rollouts.stages >= self._budget:
                break
        return best, rollouts.stages - before

    def _judge(self, candidate: Profile, stages: int, *, trying: bool = False) -> tuple[float, float]:
        """What a round's policy gains over the best so far, and the standard error. The better of the two is kept.

        Both play the same new episodes, and more of them until the answer is clear. A few episodes may miss a rare
        situation altogether, so the best gives way only on as many as the largest round had.
        """
        scores, count = np.zeros((2, 0)), self._rollouts.episodes(_JUDGING * stages)
        self._proof = max(self._proof, count)
        for _ in range(_DOUBLINGS):
            first = self._rollouts.fresh(count)
            new = self._scores(candidate, first, count)
            scores = np.hstack([scores, [new, self._scores(self._best, first, count) if self._best else new]])
            gain, error = estimate(scores[0] - scores[1])
            owed = self._proof - scores.shape[1] if gain >= 0 else 0
            if owed <= 0 and (abs(gain - self._resolution) > 2 * error or 4 * error <= self._resolution):
                break
            count = max(scores.shape[1], owed)
        first_round, wins = not self._best, gain >= (2 * error if trying else 0)
        self._best = candidate if wins else self._best
        self._value, self._error = estimate(scores[0 if wins else 1])
        found = self._value - max(self._start.value, self._random)
        price = price_of(stages)
        worth = price * self._tolerance * max(found, min(0.05 * price**2, 1) * (self._value - self._random))
        self._resolution = max(worth, 0.005 * self._error * math.sqrt(scores.shape[1]), 1e-12 * abs(self._value))
        behind = self._start.value - self._value - 2 * self._start.stderr
        self._schedule.advance(
            improving=first_round or trying or gain + error > max(self._resolution, _CATCHING_UP * behind),
            unsteady=not trying and gain < -10 * self._resolution - 3 * error,
            lost=price < 2 and found <= 10 * self._resolution + 3 * self._start.stderr,
            price=price if stages > _SMALL_ROUND else _SMALL_PRICE,
        )
        return gain, error

    def _scores(self, profile: Profile, first: int, episodes: int) -> np.ndarray:
        self._learner.load(profile)
        return self._rollouts.score(first, episodes)

    @functools.cached_property
    def _random(self) -> float:
        episodes = self._rollouts.episodes(5000)
        return estimate(self._rollouts.score(self._rollouts.fresh(episodes), episodes, epsilon=1.0))[0]

    @functools.cached_property
    def _start(self) -> Value:
        """The value of the policy that the player began with."""
        task = self._task
        seed, episodes = streams.run_key(task.seed, "start"), self._rollouts.episodes(self._rollouts.stages)
        return evaluate(task.game, task.believed, episodes=episodes, seed=seed, threads=1)[task.player]

    def _response(self, quality: Quality) -> Response:
        if self._start.value - self._value > self._resolution + 4 * math.hypot(self._start.stderr, self._error):
            policies = {decision: self._task.believed[decision] for decision in self._best}
        else:
            policies = self._learner.marked(self._best)
        return Response(policies, quality, tuple(self._curve))
