"""The linear laws that a profile plays, for each draw of its mixtures."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from semnet.model.distributions import Distribution
from semnet.model.forms import is_real
from semnet.model.game import Game
from semnet.model.nodes import PREVIOUS
from semnet.policies import FunctionPolicy, LinearPolicy, Policy, Profile
from semnet.policies.mixtures import drawn, spans


class Draw(NamedTuple):
    """One outcome of a player's draw: its probability, and those of its policies that are then linear in the state."""

    share: float
    policies: Mapping[str, LinearPolicy]

    @property
    def varies(self) -> bool:
        return any(policy.varies for policy in self.policies.values())

    def laws(self, stage: int) -> dict[str, np.ndarray]:
        """Each decision's action as a matrix on (state, 1)."""
        return {
            name: np.column_stack([p.gain[stage], p.offset[stage]] if p.varies else [p.gain, p.offset])
            for name, p in self.policies.items()
        }


def draws(game: Game, profile: Profile, state: str) -> dict[str, list[Draw]]:
    """The outcomes of each deciding player's draw, in the order in which the engine counts them."""
    found = {}
    for player in filter(game.decisions_of, game.players):
        own = {node.name: profile[node.name] for node in game.decisions_of(player)}
        found[player] = [
            Draw(share, {name: law for name, policy in own.items() if (law := _linear(drawn(policy, middle), state))})
            for middle, share in spans(list(own.values()))
        ]
    return found


def _linear(policy: Policy, state: str) -> LinearPolicy | None:
    """The policy as a linear law, if it is declared as one or is a fixed action. Nothing is guessed by probing."""
    domain = policy.domain
    if [name for name in domain.names if name != "stage"] != [PREVIOUS + state]:
        return None
    if isinstance(policy, FunctionPolicy) and not policy.reads and is_real(domain.actions):
        try:
            action = policy.body.on(domain.constants)
        except Exception:
            return None  # The engine reports it, with the line.
        if not isinstance(action, Distribution) and action in domain.actions:
            return LinearPolicy.constant(domain, action)
    return policy if isinstance(policy, LinearPolicy) else None
