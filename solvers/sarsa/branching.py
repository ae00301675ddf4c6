"""The stage that the learner plays: exploration up to a branch point, a forced action there, and the policy after."""

import math
from collections.abc import Sequence

import numpy as np

from semnet.compiler.graph import Op
from semnet.engine.pauses import PausingStep
from semnet.engine.stage import Layout, Step
from semnet.model.checks import is_bounded
from semnet.model.domains import Domain
from semnet.policies import Policy, UniformPolicy

EPISODE_SETTINGS = ("epsilon", "habit", "tremble")
"""How an episode explores. A visit keeps them, so that its stage repeats exactly up to the decision."""
_ROLLOUT_SETTINGS = ("branch", "forced", "later", "weight", "discount", "total")

BEFORE_ALL, AFTER_ALL = -1, math.inf
"""Branch points for play without exploration, and for exploration that never ends."""


class BranchingStep(PausingStep):
    """Each setting is a row of the state, and `branch` is the position of a decision in the stage.

    Before that point the learner plays at random with probability `epsilon`, and the others with `tremble`. The
    learner's draws last for `habit` stages, which gets further than a random walk (Dabney, Ostrovski and Barreto
    2021). At the point it plays the action numbered `forced`. After it, only the learner explores, with probability
    `later`. Its rewards add up in `total`, times a `weight` that falls by `discount` at each stage.
    """

    in_step = False

    def __init__(self, layout: Layout, player: str) -> None:
        super().__init__(layout)
        names = (*EPISODE_SETTINGS, *_ROLLOUT_SETTINGS)
        self.rows = dict(zip(names, layout.reserve(len(names)), strict=True))
        self.positions = {node.name: position for position, node in enumerate(self.game.decisions)}
        self._player, self._set = player, {name: self.graph.input(row) for name, row in self.rows.items()}
        self.play()
        branch, weight = self._set["branch"], self._set["weight"]
        self.updates[self.rows["branch"]] = (branch < AFTER_ALL).choose(BEFORE_ALL, branch)
        self.updates[self.rows["weight"]] = weight * self._set["discount"]
        self.add_up(self.rows["total"], self.reward(player), weight)

    def decide(self, decision: str) -> Sequence[Op]:
        policy, position, given = self.layout.profile[decision], self.positions[decision], self._set
        planned, before = super().decide(decision), given["branch"] > position
        if policy.domain.player != self._player:
            if not is_bounded(policy.domain.actions):
                return planned
            return self._explored(policy, before & self._falls_below(given["tremble"], decision), planned)
        # A kernel skips the draws behind a flag that was made before them, wherever it is false in a whole vector.
        chance, now = before.choose(given["epsilon"], given["later"]), self.at
        may_explore = chance > 0
        # Stages below -1 are free, so the draws of a spell are unrelated to all others.
        spell = -2 - (self.stage / given["habit"]).apply("floor")
        self.at = self._position(before.choose(spell, self.stage))
        played = self._explored(policy, may_explore & self._falls_below(chance, decision), planned)
        self.at = now
        return _either(given["branch"].equals(position), numbered_action(self, policy.domain, given["forced"]), played)

    def _falls_below(self, chance: Op, decision: str) -> Op:
        return self.uniform("explore", decision) < chance

    def _explored(self, policy: Policy, explores: Op, planned: Sequence[Op]) -> list[Op]:
        return _either(explores, self.follow(UniformPolicy(policy.domain), explores), planned)


def numbered_action(step: Step, domain: Domain, number: Op) -> list[Op]:
    """The codes of the action at a position among a decision's choices."""
    space = step.game.space(domain.decision)
    columns = np.array([space.encode(action) for action in domain.choices], dtype=float).T.copy()
    return [
        number + int(column[0]) if (np.diff(column) == 1).all() else step.graph.gather(column, number)
        for column in columns
    ]


def _either(flag: Op, then: Sequence[Op], otherwise: Sequence[Op]) -> list[Op]:
    return [flag.choose(a, b) for a, b in zip(then, otherwise, strict=True)]
