"""A game in which each real decision of a player becomes a finite one: which trial of its actor to play."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from semnet.model.domains import Legal
from semnet.model.nodes import Body, Node
from semnet.model.spaces import BOOLEAN, Integer
from semnet.policies import Policy, Profile
from semnet.policies.actor import ActorPolicy
from semnet.solving.method import Task

OWN, MIDDLE = 0, 1
"""The first trials. The near ones follow, and then the far ones."""


@dataclass(frozen=True, eq=False, repr=False)
class TrialPolicy(Policy):
    """Plays the trial that its last observation numbers. Kernels read `table` as it changes.

    For each trial and number of the action, `table` holds a range and an offset: the actor's action is moved into
    the range, and then by the offset.
    """

    actor: ActorPolicy
    table: np.ndarray

    def distribution(self, observation: Sequence[Any], legal: Legal) -> Any:
        actions, row = self.actor.domain.actions, self.table[observation[-1]]
        codes = []
        for axis, own in enumerate(self.actor.unclipped(observation[:-1])):
            tried = min(max(own, row[3 * axis]), row[3 * axis + 1]) + row[3 * axis + 2]
            codes.append(min(max(tried, actions.slots[axis].low), actions.slots[axis].high))
        return actions.decode(codes)


@dataclass(frozen=True, eq=False, repr=False)
class _OwnAction(Policy):
    def distribution(self, observation: Sequence[Any], legal: Legal) -> Any:
        return OWN


def with_trials(
    task: Task, trials: Mapping[str, tuple[ActorPolicy, np.ndarray]], ends: np.ndarray
) -> tuple[Task, Profile]:
    """The task in that game, and by real decision the policy of the finite one that stands for it.

    `trials` has the fields of a `TrialPolicy` for each real decision. That decision passes to an agent of the player.
    Episodes stop after a stage whose entry in `ends`, which may change in place, is 1.
    """
    nodes, choices = dict(task.game.declared_nodes), {name: f"{name}'s trial" for name in trials}
    for name, choice in choices.items():
        node, count = nodes[name], len(trials[name][1])
        nodes[choice] = replace(
            node, name=choice, space=Integer(0, count - 1), policy=f"{node.policy}'s trial", initial=None
        )
        nodes[name] = replace(
            node, player=f"{task.player}'s agent", observes=(*node.observes, choice), policy=f"{node.policy}'s agent"
        )
    stop, where = f"{task.player}'s practice ends", task.game.where
    nodes[stop] = Node(stop, "stop", BOOLEAN, where, Body(lambda stage: bool(ends[stage] > 0), ("stage",), where))
    game = replace(task.game, declared_nodes=nodes)
    agents = {name: TrialPolicy(game.domains[name], *fields) for name, fields in trials.items()}
    own: Profile = {name: _OwnAction(game.domains[choice]) for name, choice in choices.items()}
    return replace(task, game=game, believed=task.believed | agents), own
