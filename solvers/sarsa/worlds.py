"""The learner's use of a population: a few members of each world explore, and try every action in copies of it."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from semnet.compiler.graph import Op
from semnet.compiler.kernel import padded
from semnet.engine.crowds import Crowd, MemberStep
from semnet.engine.stage import STAGE
from semnet.model.game import Game
from semnet.policies import Profile
from semnet.solvers.sarsa.branching import numbered_action

_SPACING = 8
"""One in this many members explores. Any more, and they would mostly meet each other."""


class Trials(NamedTuple):
    """A column for each visit to a decision. `rewards` has a row for each action, and `finals` a state for each."""

    decision: str
    states: np.ndarray
    rewards: np.ndarray
    finals: np.ndarray | None


class _ForcingStep(MemberStep):
    layout: Worlds

    def decide(self, decision: str) -> Sequence[Op]:
        worlds, policy = self.layout, self.layout.profile[decision]
        seen = self.observation(policy.domain)
        legal = [code for mask in self.legal(policy).values() for code in mask]
        for rows, codes in ((worlds.seen, seen), (worlds.legal, legal)):
            rows[decision] = worlds.reserve(len(codes))
            self.updates |= zip(rows[decision], codes, strict=True)
        (worlds.forced[decision],) = worlds.reserve()
        forced = self.graph.input(worlds.forced[decision])
        obeys = self.graph.any(forced.equals(n + 1) & (ok > 0) for n, ok in enumerate(legal)) if legal else forced > 0
        action = numbered_action(self, policy.domain, obeys.choose(forced - 1, 0))
        return [obeys.choose(a, b) for a, b in zip(action, super().decide(decision), strict=True)]


class Worlds(Crowd):
    """For each decision, the rows of what was `seen` and `legal`, and of a `forced` action, counted from 1."""

    step_type = _ForcingStep

    def __init__(self, game: Game, profile: Profile) -> None:
        self.seen: dict[str, range] = {}
        self.legal: dict[str, range] = {}
        self.forced: dict[str, int] = {}
        rewards = [node.name for node in game.nodes.values() if node.kind == "reward"]
        observed = [name for domain in game.domains.values() for name in domain.names]
        super().__init__(game, profile, [*rewards, *profile, *observed])
        self.explorers = max(1, self.size // _SPACING)

    def explore(
        self, first: int, worlds: int, key: int, epsilon: float, visits: float, steps: int, discount: float
    ) -> tuple[list[Trials], np.ndarray]:
        """About so many visits to each decision in new worlds, and the explorers' mean value in each world."""
        game, rng = self.game, np.random.default_rng([key, first])
        lanes = self.singled_out(first, worlds, self.explorers)
        state = self.begin(first, worlds, key, lanes)
        chances = np.maximum(game.discount ** np.arange(game.horizon), 0.3)
        chances *= visits / (self.explorers * chances.sum())
        # Worlds are copied in bunches, since a kernel is slow on few lanes.
        bunch = min(worlds, int(visits // self.explorers), max(1, self.batch // 8, int(np.ceil(chances.max()))))
        counts = np.diff(np.floor(rng.random() + np.cumsum([0, *chances]) / bunch)) * bunch
        trials, totals, stages = [], np.zeros(lanes.shape), self.onward(state, worlds, key)
        for stage, count in enumerate(counts.astype(int)):
            for decision, row in self.forced.items():
                actions = rng.integers(1, len(game.domains[decision].choices) + 1, lanes.shape)
                state[row, lanes] = actions * (rng.random(lanes.shape) < epsilon)
            members = next(stages)
            totals += game.discount**stage * self.reward(members)[lanes]
            for decision in self.forced if count else ():
                chosen = rng.permutation(worlds)[:count]
                copies = members.reshape(len(members), worlds, -1)[:, chosen]
                trials.append(self._tried(decision, copies, lanes[chosen] % self.size, key, steps, discount, rng))
        return trials, totals.mean(axis=1)

    def _tried(
        self,
        decision: str,
        copies: np.ndarray,
        explorers: np.ndarray,
        key: int,
        steps: int,
        discount: float,
        rng: np.random.Generator,
    ) -> Trials:
        """Play a stage of `copies[row, world, member]` again, once for each action and under the same noise."""
        actions, (height, worlds, _) = len(self.game.domains[decision].choices), copies.shape
        lanes = (np.arange(worlds)[:, None] * self.size + explorers).ravel()
        origin, visits = copies.reshape(height, -1), np.arange(len(lanes))
        left, width = self.game.horizon - int(origin[STAGE, 0]), origin.shape[1]
        rewards, finals = np.zeros((actions, len(lanes))), np.empty((height, actions, len(lanes)))
        # Each explorer takes the actions in an order of its own, so that what the others try is only noise.
        orders = rng.permuted(np.tile(np.arange(actions)[:, None], len(lanes)), axis=0)
        decisions = [node.name for node in self.game.decisions]
        later = [self.forced[name] for name in decisions[decisions.index(decision) :]]
        for tried in np.array_split(orders, min(actions, -(-actions * worlds // (2 * self.batch)))):
            state = self.workspace.array("branches", height, padded(len(tried) * width))
            for copy in range(len(tried)):
                state[:, copy * width : (copy + 1) * width] = origin
            state[:, len(tried) * width :] = origin[:, :1]
            state[STAGE, len(tried) * width :] = self.game.horizon
            mine = lanes + width * np.arange(len(tried))[:, None]
            state[later] = 0
            state[self.forced[decision], mine] = tried + 1
            played = itertools.islice(self.onward(state, len(tried) * worlds, key), steps + 1)
            for step, members in enumerate(played):
                members[list(self.forced.values())] = 0
                if step < steps:
                    rewards[tried, visits] += discount**step * self.reward(members)[mine]
                else:
                    finals[:, tried, visits] = members[:, mine]
        return Trials(decision, origin[:, lanes], rewards, finals if steps < left else None)
