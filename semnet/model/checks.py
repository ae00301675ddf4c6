"""Checks on the shape of a game, which run none of the user's functions."""

import difflib
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from semnet.errors import Location, Problem, listing, suggest
from semnet.model import domains, graphs
from semnet.model.forms import forms, is_real
from semnet.model.nodes import PREVIOUS, Body, Node, source_of
from semnet.model.spaces import LARGEST_INTEGER, Finite, Real, Space, Vector

if TYPE_CHECKING:
    from semnet.model.game import Game

MAX_LEGAL_ACTIONS = 4096
MAX_UNKNOWN_PARENTS = 50
"""A slip in a loop can make thousands, and the search for each one's near name is slow."""

_NUMBERING = re.compile(r"\d+|[\W_][A-Za-z]$|(?<=[a-z])[A-Z]$|[\W_]")


def structure(game: Game) -> Iterator[Problem]:
    """Every mistake in names, edges, players and policy domains."""
    readable = {"stage", "horizon", *game.declared_parameters, *game.declared_nodes}
    readable |= {f"{PREVIOUS}{name}" for name in game.declared_nodes}
    strays = [(node, name) for node in game.declared_nodes.values() for name in node.parents if name not in readable]
    for node, name in strays[:MAX_UNKNOWN_PARENTS]:
        yield _unknown(node.where, repr(node.name), name, readable - {node.name}, "a node or a parameter")
    for node in game.declared_nodes.values():
        yield from _parents(game, node, readable)
        yield from _start(game, node)
        if node.kind == "decision":
            yield from _decision(game, node)
    yield from _parameters(game)
    yield from _cycles(game)
    yield from _players(game)
    yield from _responses(game)
    if game.endless and not any(form.kind == "linear" for form in forms(game).values()):
        facts = ("expected: a whole number of stages", "given: inf")
        hint = "Only a net with linear dynamics may go on for ever."
        yield Problem(game.where, "the horizon is not a number of stages.", facts, hint)
    yield from domains.inconsistencies(game)


def _unknown(where: Location, reader: str, name: str, known: set[str], kinds: str) -> Problem:
    expected = f"expected: {kinds} ({listing(sorted(n for n in known if not n.startswith(PREVIOUS)))})"
    hint = suggest(name, sorted(known), "Declare it, or drop it.")
    return Problem(where, f"{reader} reads {name!r}, which is unknown.", (expected,), hint)


def _parents(game: Game, node: Node, readable: set[str]) -> Iterator[Problem]:
    for parent in filter(readable.__contains__, node.parents):
        if parent.startswith(PREVIOUS) and not (source := game.declared_nodes[source_of(parent)]).initial:
            what = f"{source.name!r} has no initial value, which {parent!r} needs at the first stage."
            facts = (f"expected: a value in {source.space!r}, a distribution, a function or None", "given: nothing")
            hint = "A stop is false at every earlier stage." if source.kind == "stop" else "Add initial= to it."
            yield Problem(source.where, what, facts, hint)
        elif node.once and parent not in game.constants and parent not in game.fixed:
            what = f"{node.name!r} is drawn once per episode, but reads {parent!r}, which changes with the stage."
            facts = ("expected: parameters, and nodes that are fixed for the episode", f"given: {parent}")
            yield Problem(node.where, what, facts, "Drop once=True, or the argument.")


def _start(game: Game, node: Node) -> Iterator[Problem]:
    for parent in node.initial.parents if node.initial else ():
        source = game.declared_nodes.get(source_of(parent))
        if parent in game.constants or parent in game.fixed or (source and source.initial):
            continue
        if source:
            what = f"the initial value of {node.name!r} reads {parent!r}, which has none."
            yield Problem(node.where, what, ("expected: parameters and other initial values",), "Give it initial=.")
        else:
            known = {*game.constants, *(name for name, other in game.declared_nodes.items() if other.initial)}
            yield _unknown(
                node.where, f"the initial value of {node.name!r}", parent, known, "a parameter or an initial value"
            )


def unobserved(game: Game, node: Node, body: Body, role: str) -> Iterator[Problem]:
    """The names that a function of a decision reads although its player cannot see them."""
    for parent in body.parents:
        if parent not in node.observes and parent not in game.constants:
            what = f"the {role} of {node.name!r} reads {parent!r}, which the {node.player} does not observe."
            hint = f'Add "{parent}" to observes=, or drop the argument.'
            if source_of(parent) not in game.declared_nodes and parent != "stage":
                hint = suggest(parent, [*node.observes, *game.constants], hint)
                if body is node.legal:
                    hint += " In a loop, name its arguments with legal_parents=."
            yield Problem(body.where, what, (f"{node.name!r} observes: {listing(node.observes)}",), hint)


def is_bounded(space: Space) -> bool:
    """Whether a space has a uniform distribution."""
    return all(max(-slot.low, slot.high) < (LARGEST_INTEGER if slot.whole else 1e308) for slot in space.slots)


def _decision(game: Game, node: Node) -> Iterator[Problem]:
    if level0 := game.declared_level0.get(node.name):
        yield from unobserved(game, node, level0, "level-0 policy")
    if isinstance(node.space, Finite) and node.space.is_lone_tuple:
        facts = ("expected: actions one by one, or in a list", f"given: {node.space!r}")
        hint = "Write Finite(*actions), or Finite([action]) if the tuple is one action."
        yield Problem(node.where, f"the only action of {node.name!r} is a tuple.", facts, hint)
    if node.legal:
        yield from unobserved(game, node, node.legal, "legal= function")
        if node.space.size > MAX_LEGAL_ACTIONS:
            facts = (f"expected: at most {MAX_LEGAL_ACTIONS:,} actions", f"given: {node.space!r}")
            yield Problem(node.where, f"{node.name!r} has too many actions for legal=.", facts, "Clip in a child node.")
    if len(set(node.observes)) < len(node.observes):
        facts = (f"given: {listing(node.observes)}", "expected: each name once")
        yield Problem(node.where, f"{node.name!r} observes a name twice.", facts, "Drop the repeat.")
    as_data = node.name in game.level0_gains or node.name in game.level0_responses
    if not is_bounded(node.space) and not (game.level0_owner(node.name) or as_data):
        what = f"{node.name!r} has unbounded actions, so level 0 cannot be uniform."
        facts = ("expected: bounded actions, or a level-0 policy", f"given: {node.space!r}")
        yield Problem(node.where, what, facts, f'Declare one with @net.level0("{node.name}").')


def stated_action(space: Space, action: Any) -> Any:
    """The action that `against=` means, where a number stands for a vector filled with it."""
    return [action] * len(space.slots) if isinstance(space, Vector) and is_real(space) and action in Real() else action


def _responses(game: Game) -> Iterator[Problem]:
    players = {name: node.player for name, node in game.declared_nodes.items() if node.kind == "decision"}
    responses = {name: stated for name, stated in game.level0_responses.items() if name in players}
    edges = {
        name: [other for other in responses if players[other] != players[name] and other not in stated]
        for name, stated in responses.items()
    }
    for cycle in graphs.cycles(edges):
        what = f"these level 0s respond to each other: {' -> '.join([*cycle, cycle[0]])}."
        yield Problem(game.where, what, ("expected: one to start from",), "State an action for one in against=.")


def _parameters(game: Game) -> Iterator[Problem]:
    for parameter in game.declared_parameters.values():
        for parent in parameter.value.parents if isinstance(parameter.value, Body) else ():
            if parent not in game.constants:
                reader = f"the parameter {parameter.name!r}, being a function,"
                yield _unknown(parameter.where, reader, parent, set(game.constants), "a parameter")


def _cycles(game: Game) -> Iterator[Problem]:
    in_time = "Read one of them from the stage before, as prev_<name>, and give it initial=."
    for kind, edges, hint in [
        ("nodes", graphs.within_stage(game), in_time),
        ("initial values", graphs.before_play(game), "Give one of them a value that reads no other."),
        ("parameters", graphs.among_parameters(game), "Give one of them a plain value."),
    ]:
        for cycle in graphs.cycles(edges):
            if kind == "initial values":
                if not all(name.startswith(PREVIOUS) for name in cycle):
                    continue
                cycle = [source_of(name) for name in cycle]
            where = (game.declared_nodes.get(cycle[0]) or game.declared_parameters[cycle[0]]).where
            what = f"these {kind} form a cycle: {' -> '.join([*cycle, cycle[0]])}."
            yield Problem(where, what, ("expected: none that depends on itself",), hint)


def _players(game: Game) -> Iterator[Problem]:
    nodes = list(game.declared_nodes.values())
    paid = {node.player: node for node in nodes if node.player and node.kind == "reward"}
    deciding = {node.player: node for node in reversed(nodes) if node.player and node.kind == "decision"}
    bystanders = [player for player in paid if player not in deciding]
    for player, node in deciding.items():
        slips = [other for other in bystanders if _is_slip(other, player)]
        if player not in paid:
            hint = f"Is {slips[0]!r} a misspelling of it?" if slips else f'Declare one with @net.reward("{player}").'
            yield Problem(node.where, f"the player {player!r} has no reward.", (f"rewarded: {listing(paid)}",), hint)
            continue
        for slip in slips:
            what = f"{paid[slip].name!r} rewards {slip!r}, who makes no decision."
            hint = f"Did you mean {player!r}? If this is someone else, choose a name that is less alike."
            yield Problem(paid[slip].where, what, (f"players who decide: {listing(deciding)}",), hint)
    if game.order is not None and sorted(game.order) != sorted(deciding):
        facts = (f"expected: {listing(deciding)}, each once", f"given: {listing(game.order)}")
        yield Problem(game.where, "order= does not list the players.", facts, "Name every player who decides.")
    if not nodes:
        yield Problem(game.where, "the net has no nodes.", (), "Declare them before calling iterate().")


def _is_slip(bystander: str, player: str) -> bool:
    """A bystander may be rewarded, but a name a letter or two from a player's is a misspelling, unless numbered."""
    one, other = (_NUMBERING.sub("", name).lower() for name in (bystander, player))
    if bystander.lower() == player.lower():
        return True
    if one == other or one in other[1:] or other in one[1:]:
        return False
    return difflib.SequenceMatcher(None, one, other).ratio() >= 0.8
