"""The response of one member of a population: learned by a few members of each world, and judged with one."""

import math
import time

import numpy as np

from semnet.engine.crowds import Crowd
from semnet.engine.threads import in_order
from semnet.errors import SolverError
from semnet.model import streams
from semnet.policies import OneAmong, Profile
from semnet.solvers.sarsa.critic import Critic
from semnet.solvers.sarsa.training import estimate
from semnet.solvers.sarsa.values import NetworkValues, TableValues, Values, suits_a_table
from semnet.solvers.sarsa.worlds import Trials, Worlds
from semnet.solving.method import Point, Quality, Response, Task

_ROUNDS, _GUIDED, _VISITS, _TRUNKS = 36, 4, 1000, 2
"""A round has about `_VISITS` visits to each decision, from `_TRUNKS` batches of worlds that may run at once."""
_SPACING = 4
"""One in about this many stages of a world is visited."""
_STEPS, _FIRST_SIGHT = (2, 5), 8
_JUDGED_STAGES, _FEWEST_WORLDS, _LOOKS = 500_000, 32, 4


class MemberTraining:
    """One response. `stages` counts the stages of all members."""

    def __init__(self, task: Task, max_stages: float | None) -> None:
        if task.precision is not None:
            raise SolverError("a population has no logit response. Drop precision=.")
        self._task, self._game, self._budget = task, task.game, max_stages or math.inf
        self._rng = np.random.default_rng(streams.run_key(task.seed, "learner"))
        self._rewards = [node.name for node in self._game.rewards_of(task.player)]
        self._start = {d: p.policy if isinstance(p, OneAmong) else p for d, p in task.believed.items()}
        self._others = {d: p.others if isinstance(p, OneAmong) else p for d, p in task.believed.items()}
        self._values: dict[str, Values] = {
            name: TableValues(domain, None) if suits_a_table(domain) else NetworkValues(domain, self._rng, None)
            for name, domain in {domain.policy: domain for domain in self._game.domains.values()}.items()
        }
        self._calibrated: set[str] = set()
        self._critic: Critic | None = None
        self._stages, self._worlds, self._started = 0, 0, time.perf_counter()

    def _among(self, own: Profile) -> Profile:
        return {d: OneAmong(p.domain, p, self._others[d]) for d, p in own.items()}

    def _threads(self, crowd: Crowd) -> int:
        return 1 if crowd.interpreted else self._task.threads

    def run(self) -> Response:
        game, curve = self._game, []
        live: Profile = {d: self._values[domain.policy].policy.on(domain) for d, domain in game.domains.items()}
        guided, free = (Worlds(game, self._among(own)) for own in (self._start, live))
        quality: Quality = "learned"
        for number in range(_ROUNDS):
            # The first rounds improve on the starting policy, since the learner's own knows nothing yet.
            value = self._round(guided if number < _GUIDED else free, number / _ROUNDS)
            curve.append(Point(self._stages, time.perf_counter() - self._started, *value))
            found = {d: self._values[domain.policy].frozen().on(domain) for d, domain in game.domains.items()}
            self._task.watch(curve[-1], found)
            if self._stages >= self._budget:
                quality = "not converged"
                break
        return Response(found if self._beats_start(found) else self._start, quality, tuple(curve))

    def _round(self, worlds: Worlds, done: float) -> tuple[float, float]:
        """Play and learn. Returns the explorers' value and its standard error."""
        game, key = self._game, streams.run_key(self._task.seed, "training")
        # A short sight gives steady targets at first, and it grows to the game's own.
        sight = _FIRST_SIGHT * max(1, 2 * game.horizon / _FIRST_SIGHT) ** min(1, 1.5 * done)
        discount = game.discount if sight >= game.horizon else min(game.discount, 1 - 1 / sight)
        steps, epsilon = round(float(np.interp(done, (0, 1), _STEPS))), 0.2 * (1 - done) ** 2 + 0.01
        visits = max(worlds.explorers, _VISITS * (1 + done) / _TRUNKS)
        count = math.ceil(visits * min(_SPACING, game.horizon) / (worlds.explorers * game.horizon))
        firsts = range(self._worlds, self._worlds + _TRUNKS * count, count)
        self._worlds = firsts.stop

        def play(first: int) -> tuple[list[Trials], np.ndarray]:
            return worlds.explore(first, count, key, epsilon, visits, steps, discount)

        found, values = zip(*in_order(play, firsts, self._threads(worlds)), strict=True)
        trials = [each for part in found for each in part]
        tried = sum(each.rewards.size for each in trials) // worlds.explorers * min(steps + 1, game.horizon)
        self._stages += worlds.size * (_TRUNKS * count * game.horizon + tried)
        for decision in game.decisions:
            mine = [each for each in trials if each.decision == decision.name]
            self._learn(worlds, mine, discount**steps, (1 - done) ** 1.5 + 0.02)
        return estimate(np.concatenate(values))

    def _learn(self, worlds: Worlds, trials: list[Trials], weight: float, pace: float) -> None:
        """Update one decision's values. `weight` discounts what comes after the rollouts."""
        decision, states = trials[0].decision, np.hstack([each.states for each in trials])
        policy = self._game.domains[decision].policy
        values = self._values[policy]
        if self._critic is None:
            self._critic = Critic(worlds, states, self._rng, worlds.rows | worlds.read_first)
        returns = np.hstack([each.rewards + weight * self._later(each) for each in trials])
        order = self._rng.permutation(states.shape[1])
        states, returns = states[:, order], returns[:, order]
        seen = states[worlds.seen[decision]]
        legal = states[worlds.legal[decision]] > 0 if worlds.legal[decision] else np.ones(returns.shape, dtype=bool)
        if policy not in self._calibrated:
            values.calibrate(seen)
            self._calibrated.add(policy)
        values.learn(seen, (returns - (values.choices(seen, legal) * returns).sum(axis=0)) * legal, legal, pace)
        if decision == self._game.decisions[0].name:
            self._critic.learn(states, (values.choices(seen, legal) * returns).sum(axis=0), pace)

    def _later(self, trials: Trials) -> np.ndarray | float:
        if trials.finals is None or self._critic is None:
            return 0.0
        return self._critic.predict(trials.finals.reshape(len(trials.finals), -1)).reshape(trials.rewards.shape)

    def _beats_start(self, found: Profile) -> bool:
        """Whether a lone responder earns more than with the policy it began with, in the same new worlds."""
        key = streams.run_key(self._task.seed, "judging")
        crowds = [Crowd(self._game, self._among(own), self._rewards) for own in (found, self._start)]
        worlds, gains = max(_FEWEST_WORLDS, _JUDGED_STAGES // (crowds[0].size * self._game.horizon)), np.zeros(0)

        def play(batch: tuple[int, int]) -> np.ndarray:
            return crowds[0].returns(*batch, key) - crowds[1].returns(*batch, key)

        for _ in range(_LOOKS):
            end, size = len(gains) + worlds, crowds[0].batch
            batches = [(first, min(size, end - first)) for first in range(len(gains), end, size)]
            gains = np.concatenate([gains, *in_order(play, batches, min(map(self._threads, crowds)))])
            gain, error = estimate(gains)
            if abs(gain) >= 3 * error:
                break
        return gain > error
