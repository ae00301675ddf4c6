"""One step of learning: explore, try every action, and move the action values towards what followed."""

import contextlib
import functools
from dataclasses import dataclass, replace

import numpy as np

from semnet.model import streams
from semnet.model.domains import Domain
from semnet.policies import Profile, TablePolicy
from semnet.solvers.sarsa.critic import Critic
from semnet.solvers.sarsa.guided import GuidedValues, needs_a_guide
from semnet.solvers.sarsa.rigs import borrowed, overwrite
from semnet.solvers.sarsa.rollouts import Exploration, Preference, Rollouts, Visits
from semnet.solvers.sarsa.values import NetworkValues, TableValues, Values, suits_a_table
from semnet.solving.method import Task

_RESTING = 0.3
_CALIBRATION_VISITS, _OFF_PATH_VISITS = 1024, 20_000


@dataclass(frozen=True)
class Effort:
    """The settings of one update.

    Rollouts last `steps` stages, under `discount`, and the learner explores in them with probability `later`.
    `pace` falls from 1, and scales how much one batch may change. The visits are the more unusual of `choice` times
    as many.
    """

    visits: int
    steps: int
    discount: float
    pace: float
    exploration: Exploration
    later: float = 0.0
    choice: float = 1.0


def _values_for(domain: Domain, rng: np.random.Generator, precision: float | None) -> Values:
    """The kind of values that suits a decision."""
    if not suits_a_table(domain):
        return NetworkValues(domain, rng, precision, replays=precision is None)
    if precision is None and needs_a_guide(domain):
        return GuidedValues(domain, rng)
    return TableValues(domain, precision)


class Learner(contextlib.ExitStack):
    """The values of each of a player's policies, and the critic that they share. Use it in a `with` statement."""

    def __init__(self, task: Task, tremble: float) -> None:
        super().__init__()
        self._game, self._rng = task.game, np.random.default_rng(streams.run_key(task.seed, "learner"))
        self._greedy = task.precision is None
        self._domains = [task.game.domains[node.name] for node in task.game.decisions_of(task.player)]
        self.values: dict[str, Values] = {
            name: _values_for(domain, self._rng, task.precision)
            for name, domain in {domain.policy: domain for domain in self._domains}.items()
        }
        self._own: Profile = {each.decision: self.values[each.policy].policy.on(each) for each in self._domains}
        self._live = self.enter_context(borrowed(task, self.frozen()))
        self.rollouts = Rollouts(task, self._live, self._rng)
        self.load(self._own)
        visits = self.rollouts.explore(_CALIBRATION_VISITS, Exploration(1.0, tremble, 1.0))
        for name, values in self.values.items():
            values.calibrate(self._pooled(name, [each.observations for each in visits]))
        self._first_states = visits[0].states
        self._critic: Critic | None = None
        # Decisions that share a policy must be sampled alike, and a table keeps its rare rows apart by itself.
        own = self._greedy and len(self.values) == len(self._domains)
        self._choosy = {
            domain.decision: values
            for domain in self._domains
            if own and isinstance(values := self.values[domain.policy], NetworkValues)
        }

    def _pooled(self, policy: str, arrays: list[np.ndarray]) -> np.ndarray:
        """Of an array for each decision, those that use a policy, with their columns interleaved."""
        mine = [array for array, domain in zip(arrays, self._domains, strict=True) if domain.policy == policy]
        return np.stack(mine, axis=2).reshape(len(mine[0]), len(mine) * mine[0].shape[1]) if mine[1:] else mine[0]

    @property
    def roughness(self) -> float:
        """How many times further than a table's these policies wander from round to round, once they have settled."""
        return 1 if all(isinstance(values, TableValues) for values in self.values.values()) else 2

    def choices(self, visits: Visits) -> np.ndarray:
        """The policy's probability of each action at each visit."""
        return self.values[self._game.domains[visits.decision].policy].choices(visits.observations, visits.legal)

    def forget(self) -> None:
        self._critic = None
        for values in self.values.values():
            values.forget()

    def frozen(self) -> Profile:
        """A copy of the policies."""
        copies = {name: values.frozen() for name, values in self.values.items()}
        return {domain.decision: copies[domain.policy].on(domain) for domain in self._domains}

    def load(self, profile: Profile) -> None:
        """Play these policies, which came from `frozen`, until the next update."""
        overwrite(self._live, profile)

    def marked(self, profile: Profile) -> Profile:
        """The profile with its tables marked at the observations that a sample without trembles does not meet."""
        tables = {name: values for name, values in self.values.items() if isinstance(values, TableValues)}
        if not tables:
            return profile
        self.load(profile)
        wanted = _CALIBRATION_VISITS if self.rollouts.program.interpreted else _OFF_PATH_VISITS
        seen = [each.observations for each in self.rollouts.explore(wanted, Exploration(0.1, 0.0, 0.5))]
        marked = dict(profile)
        for decision, policy in profile.items():
            if isinstance(policy, TablePolicy):
                rows = tables[policy.domain.policy].rows(self._pooled(policy.domain.policy, seen))
                marked[decision] = replace(policy, off_path=np.bincount(rows, minlength=len(policy.table)) == 0)
        return marked

    def update(self, effort: Effort) -> None:
        self.load(self._own)
        visits = self._explore(effort)
        if effort.steps >= self._game.horizon:
            self._critic = None
        elif self._critic is None:
            self._critic = Critic(self.rollouts.layout, self._first_states, self._rng, replays=self._greedy)
        returns = [self._returns(each, effort) for each in visits]
        followed = [(self.choices(each) * table).sum(axis=0) for each, table in zip(visits, returns, strict=True)]
        if self._critic:
            random = returns[0].sum(axis=0) / visits[0].legal.sum(axis=0)
            self._critic.learn(visits[0].states, followed[0] + effort.later * (random - followed[0]), effort.pace)
        advantages = [table - own for table, own in zip(returns, followed, strict=True)]
        for name, values in self.values.items():
            # Policies that always answer each other at the same moment can swap places for ever.
            if len(self.values) > 1 and not effort.later and self._rng.random() < _RESTING:
                continue
            parts = ([each.observations for each in visits], advantages, [each.legal for each in visits])
            observations, advantage, legal = (self._pooled(name, part) for part in parts)
            values.learn(observations, advantage * legal, legal, effort.pace)
        if effort.later:  # These returns followed random play, so to replay them would hold the policy back.
            for part in filter(None, [*self.values.values(), self._critic]):
                part.forget_batches()
        self.load(self._own)

    def _explore(self, effort: Effort) -> list[Visits]:
        """Play keeps returning to a few situations, and a network that saw mostly those would never leave them."""
        explore = functools.partial(self.rollouts.explore, effort.visits, effort.exploration)
        plain = functools.cache(explore)
        return [
            explore(Preference(domain.decision, values.crowding, effort.choice))[position]
            if effort.choice > 1 and (values := self._choosy.get(domain.decision))
            else plain()[position]
            for position, domain in enumerate(self._domains)
        ]

    def _returns(self, visits: Visits, effort: Effort) -> np.ndarray:
        """The n-step return of each action at each visit, and 0 for those that are not legal."""
        totals, finals = self.rollouts.branch(visits, effort.steps, effort.later, effort.discount)
        if self._critic:
            totals += effort.discount**effort.steps * self._critic.predict(finals)
        returns = np.zeros(visits.legal.shape)
        returns[visits.legal] = totals
        return returns
