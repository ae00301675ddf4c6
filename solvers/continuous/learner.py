"""One step of learning for a player with real actions, and perhaps finite ones too."""

from dataclasses import replace

import numpy as np

from semnet.model import streams
from semnet.model.checks import is_bounded
from semnet.policies import Profile
from semnet.solvers.continuous.actor import Actor
from semnet.solvers.continuous.trials import with_trials
from semnet.solvers.sarsa.rollouts import Exploration, Rollouts, Visits
from semnet.solvers.sarsa.values import NetworkValues, TableValues, suits_a_table
from semnet.solving.method import Task

_CALIBRATION_VISITS, _SCALE_VISITS, _PROBE_VISITS = 1024, 256, 64
FIRST_PRACTICE = 3
_RESTING = 0.3
_UNSEEN = 0.03
"""The share of an action's effect that may fall beyond the end of a rollout."""


class Learner:
    """An actor for each of the player's real policies, and action values for each finite one."""

    def __init__(self, task: Task, exploration: Exploration) -> None:
        self._game, self._rng = task.game, np.random.default_rng(streams.run_key(task.seed, "learner"))
        self._domains = [task.game.domains[node.name] for node in task.game.decisions_of(task.player)]
        self.unbounded = not all(is_bounded(domain.actions) for domain in self._domains)
        self.practises = self.unbounded and task.game.horizon > FIRST_PRACTICE
        self._parts: dict[str, Actor | TableValues | NetworkValues] = {}
        for name, domain in {domain.policy: domain for domain in self._domains}.items():
            if not domain.actions.finite:
                self._parts[name] = Actor(task, domain, self._rng)
            elif suits_a_table(domain):
                self._parts[name] = TableValues(domain, None)
            else:
                self._parts[name] = NetworkValues(domain, self._rng, None)
        parts = [(domain, self._parts[domain.policy]) for domain in self._domains]
        trials = {d.decision: (part.policy, part.table) for d, part in parts if isinstance(part, Actor)}
        self._ends = np.zeros(task.game.horizon)
        finite_task, choices = with_trials(task, trials, self._ends)
        live = [choices.get(domain.decision) or part.policy.on(domain) for domain, part in parts]
        self.rollouts = Rollouts(finite_task, {policy.domain.decision: policy for policy in live}, self._rng)
        self.practise(FIRST_PRACTICE if self.practises else None)
        visits = self.rollouts.explore(_CALIBRATION_VISITS, replace(exploration, epsilon=1.0))
        for name, part in self._parts.items():
            part.calibrate(self._pooled(name, [each.observations for each in visits]))

    def practise(self, stages: int | None) -> None:
        """Cut episodes to so many stages and keep real policies affine, or with None do neither."""
        self._ends[:] = np.arange(len(self._ends)) + 1 == stages
        for part in self._parts.values():
            if isinstance(part, Actor):
                part.affine = stages is not None

    def _pooled(self, policy: str, arrays: list[np.ndarray]) -> np.ndarray:
        mine = [array for array, domain in zip(arrays, self._domains, strict=True) if domain.policy == policy]
        return np.stack(mine, axis=2).reshape(len(mine[0]), len(mine) * mine[0].shape[1])

    def frozen(self) -> Profile:
        """A copy of the policies."""
        copies = {name: part.frozen() for name, part in self._parts.items()}
        return {domain.decision: copies[domain.policy].on(domain) for domain in self._domains}

    def _rescale(self) -> None:
        visits = self.rollouts.explore(_SCALE_VISITS, Exploration(0.0, 0.0))
        for name, part in self._parts.items():
            if isinstance(part, Actor):
                part.rescale(self._pooled(name, [each.observations for each in visits]))

    def _explore(self, wanted: int, how: Exploration) -> list[Visits]:
        parts = [self._parts[domain.policy] for domain in self._domains]
        return [
            replace(each, legal=part.trials(each.observations)) if isinstance(part, Actor) else each
            for part, each in zip(parts, self.rollouts.explore(wanted, how), strict=True)
        ]

    def _advantages(self, visits: list[Visits], steps: int, later: float = 0.0) -> list[np.ndarray]:
        """For each decision, what each action earns in so many stages beyond the policy's own, or 0 if untried."""
        found = []
        for domain, each in zip(self._domains, visits, strict=True):
            returns = np.zeros(each.legal.shape)
            returns[each.legal] = self.rollouts.branch(each, steps, later, self._game.discount)[0]
            own = (self._parts[domain.policy].choices(each.observations, each.legal) * returns).sum(axis=0)
            found.append((returns - own) * each.legal)
        return found

    def sight(self, how: Exploration) -> int:
        """How many stages a rollout needs to see nearly all that an action changes."""
        most, steps = self._game.horizon, 1
        if most > 1:
            visits = self._explore(_PROBE_VISITS, how)
            whole = self._advantages(visits, most)
            while steps < most and not all(map(_sees, self._advantages(visits, steps), whole, strict=True)):
                steps = max(steps + 1, round(1.5 * steps))
        return min(steps, most)

    def update(self, wanted: int, steps: int, pace: float, how: Exploration, later: float) -> None:
        """Learn from about `wanted` visits. After each, the learner plays at random with probability `later`."""
        if self.unbounded:
            self._rescale()
        visits = self._explore(wanted, how)
        advantages = self._advantages(visits, steps, later)
        for name, part in self._parts.items():
            # Policies that always answer each other at the same moment can swap places for ever.
            if len(self._parts) == 1 or later or self._rng.random() > _RESTING:
                arrays = ([each.observations for each in visits], advantages, [each.legal for each in visits])
                observations, advantage, legal = (self._pooled(name, array) for array in arrays)
                part.learn(observations, advantage, legal, pace)


def _sees(part: np.ndarray, whole: np.ndarray) -> bool:
    return bool(np.abs(part - whole).sum() <= _UNSEEN * np.abs(whole).sum())
