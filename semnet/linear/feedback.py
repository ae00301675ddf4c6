"""Close the loop in continuous time, so that linear policies act throughout a step and are not held over it."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from semnet.errors import ModelError
from semnet.linear.bodies import Feedback, flowing, with_bodies
from semnet.linear.laws import draws
from semnet.model.game import Game
from semnet.model.nodes import Node
from semnet.model.spaces import Integer
from semnet.policies import Mixture, Profile, as_profile


def closed_loop(game: Game, profile: Profile) -> tuple[Game, Profile]:
    """A game and profile that the engine can play stage by stage, and that give the same play in continuous time."""
    if not (state := flowing(game)):
        return game, profile
    outcomes = draws(game, profile, state)
    if not any(draw.policies for own in outcomes.values() for draw in own):
        return game, profile
    # A player draws once for all of its mixtures, so one more mixed decision tells the dynamics what was drawn.
    tellers = {player: f"the draw of {player}" for player, own in outcomes.items() if len(own) > 1}
    nodes = {
        name: Node(name, "decision", Integer(0, len(outcomes[player]) - 1), game.where, player=player, policy=name)
        for player, name in tellers.items()
    }

    def laws(known: Mapping[str, Any]) -> dict[str, np.ndarray]:
        match = [own[known[tellers[player]] if player in tellers else 0] for player, own in outcomes.items()]
        return {name: law for draw in match for name, law in draw.laws(known.get("stage", 0)).items()}

    varies = any(draw.varies for own in outcomes.values() for draw in own)
    feedback = Feedback((*tellers.values(), *["stage"] * varies), laws)
    told = replace(game, declared_nodes={**game.declared_nodes, **nodes})
    closed, problems = with_bodies(told, game.constant_values, feedback)
    if problems:
        raise ModelError(*problems)
    played = dict(profile)
    for player, name in tellers.items():
        parts = [as_profile(closed, {**profile, name: at})[name] for at in range(len(outcomes[player]))]
        played[name] = Mixture(closed.domains[name], tuple(draw.share for draw in outcomes[player]), tuple(parts))
    return closed, as_profile(closed, played)
