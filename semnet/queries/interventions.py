"""Games that differ from another in one respect: a node is set from outside, or a decision sees more."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from semnet.errors import Location, ModelError, unknown
from semnet.model import checks, probing
from semnet.model.declaration import Function, checked_names
from semnet.model.distributions import Distribution
from semnet.model.game import Game
from semnet.model.nodes import PREVIOUS, Node
from semnet.model.snapshot import Snapshot
from semnet.policies import FunctionPolicy


def intervene(game: Game, settings: Mapping[str, Any] | None = None, /, **nodes: Any) -> Game:
    """The game in which some nodes ignore their parents and take a value, a distribution or a function instead.

    The change holds at every stage, and initial values stay. A decision that is set is no longer a decision.

    >>> import semnet as sn
    >>> from semnet.games import tiger
    >>> sn.evaluate(intervene(tiger.game(), act="listen"))["agent"].value
    -5.0
    """
    snapshot, changed = game.snapshot(), {}
    known = {"stage", *game.constants, *game.nodes, *(PREVIOUS + name for name in game.nodes)}
    for name, setting in {**(settings or {}), **nodes}.items():
        if name in game.parameters:
            raise ModelError(f"{name!r} is a parameter. Change it with game.with_parameters().")
        if name not in game.nodes:
            raise unknown("node", name, game.nodes)
        node = game.nodes[name]
        # A chance node keeps its own value at each stage, where a deterministic constant would count as fixed.
        kind = node.kind if node.kind in ("reward", "stop") else "chance"
        if isinstance(setting, Distribution) and kind != "chance":
            raise ModelError(f"The {kind} {name!r} cannot be random. Set it to a value or a function.")
        if not (callable(setting) or isinstance(setting, Distribution) or setting in node.space):
            raise ModelError(f"{name!r} cannot be set to {setting!r}, which is outside {node.space!r}.")
        body = Function.giving(setting, node.space, node.where).resolve(known)
        changed[name] = replace(
            node,
            kind=kind,
            body=replace(body, function=snapshot.function(body.function)),
            once=name in game.fixed,
            player=node.player if kind == "reward" else None,
            observes=(),
            legal=None,
            policy=None,
        )
    return _edited(game, changed, snapshot)


def with_observation(game: Game, decision: str, observation: str | Sequence[str]) -> Game:
    """The game in which a decision also observes these names. If it shared a policy, it now has its own.

    >>> from semnet.games import tiger
    >>> with_observation(tiger.game(), "act", "prev_tiger").nodes["act"].observes
    ('prev_history', 'prev_tiger')
    """
    if decision not in game.domains:
        raise unknown("decision", decision, game.domains)
    node, added = game.nodes[decision], checked_names(observation, "The observation", Location.of_caller())
    policy = node.policy if len(game.policy_uses[str(node.policy)]) == 1 else f"{decision} alone"
    informed = replace(node, observes=tuple(dict.fromkeys([*node.observes, *added])), policy=policy)
    return _edited(game, {decision: informed}, game.snapshot())


def _edited(game: Game, changed: Mapping[str, Node], snapshot: Snapshot) -> Game:
    """The game with some nodes replaced, checked afresh. Every decision keeps its level 0."""
    edited = replace(game, declared_nodes={**game.declared_nodes, **changed}, classes=snapshot.classes)
    level0 = {uses[0].name: game.level0()[uses[0].name] for uses in edited.policy_uses.values()}
    deciding = {node.player for node in edited.declared_nodes.values() if node.kind == "decision"}
    edited = replace(
        edited,
        declared_level0={name: policy.body for name, policy in level0.items() if isinstance(policy, FunctionPolicy)},
        order=game.order and (tuple(player for player in game.order if player in deciding) or None),
    )
    problems = list(checks.structure(edited))
    if problems := problems or probing.values(edited, runnable=True):
        raise ModelError(*problems)
    # A level 0 that is a response answers the game as it was.
    kept = [
        name
        for name, domain in edited.domains.items()
        if name in game.level0_responses and game.domains[name].fits(domain)
    ]
    edited.memo["level0"] = {name: game.level0()[name].on(edited.domains[name]) for name in kept}
    return edited
