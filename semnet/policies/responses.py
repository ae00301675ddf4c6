"""Work out a level 0 that is declared as a response to stated opponents."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from semnet.errors import SolverError
from semnet.model.checks import is_bounded, stated_action
from semnet.model.declaration import Constant
from semnet.model.forms import is_real
from semnet.model.nodes import Body
from semnet.policies.base import Policy, Profile
from semnet.policies.declared import FunctionPolicy, UniformPolicy, level0_policy
from semnet.policies.linear import LinearPolicy

if TYPE_CHECKING:
    from semnet.model.game import Game


def level0_response(game: Game, decision: str) -> Profile:
    """The level 0 of all decisions of this one's player, by the installed method that suits the game."""
    from semnet.solving.choice import choose
    from semnet.solving.method import Task

    player, stated = str(game.nodes[decision].player), game.level0_responses[decision]
    believed: Profile = {}
    for node in game.decisions:
        if node.name in stated:
            believed[node.name] = _always(game, node.name, stated_action(node.space, stated[node.name]))
        elif node.player != player:
            believed[node.name] = level0_policy(game, node.name)
        elif is_bounded(node.space):
            believed[node.name] = UniformPolicy(game.domains[node.name])
        else:
            nearest = [min(max(0, slot.low), slot.high) for slot in node.space.slots]
            believed[node.name] = _always(game, node.name, node.space.decode(nearest))
    # A method may ask for level 0 while it works, so it gets a copy of the game in which that is already known.
    copy = replace(game)
    copy.memo["level0"] = believed = {name: policy.on(copy.domains[name]) for name, policy in believed.items()}
    try:
        method = choose(copy, player, None).method
        policies = method.respond(Task(copy, player, dict(believed))).policies
    except SolverError as error:
        raise SolverError(f"Level 0 of {player!r}: {error}") from error
    return {node.name: policies[node.name].on(game.domains[node.name]) for node in game.decisions_of(player)}


def _always(game: Game, decision: str, action: Any) -> Policy:
    domain = game.domains[decision]
    if all(is_real(game.space(name)) for name in (decision, *domain.names) if name != "stage"):
        return LinearPolicy.constant(domain, action)
    return FunctionPolicy(domain, Body(Constant(action), (), game.nodes[decision].where))
