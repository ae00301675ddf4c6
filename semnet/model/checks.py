"""Checks on the shape of a game, which run none of the user's functions."""

from __future__ import annotations

import difflib
from collections.abc import Iterator
from typing import TYPE_CHECKING

from semnet.errors import Location, Problem, listing, suggest
from semnet.model import domains, graphs
from semnet.model.nodes import PREVIOUS, Body, Node, source_of
from semnet.model.spaces import LARGEST_INTEGER, Space

if TYPE_CHECKING:
    from semnet.model.game import Game

MAX_LEGAL_ACTIONS = 4096


def structure(game: Game) -> Iterator[Problem]:
    """Every mistake in names, edges, players and policy domains."""
    readable = {"stage", "horizon", *game.declared_parameters, *game.declared_nodes}
    readable |= {f"{PREVIOUS}{name}" for name in game.declared_nodes}
    for node in game.declared_nodes.values():
        yield from _parents(game, node, readable)
        yield from _start(game, node)
        if node.kind == "decision":
            yield from _decision(game, node)
    yield from _parameters(game)
    yield from _cycles(game)
    yield from _players(game)
    yield from domains.inconsistencies(game)


def _unknown(where: Location, reader: str, name: str, known: set[str], kinds: str) -> Problem:
    expected = f"expected: {kinds} ({listing(sorted(str(n) for n in known if not str(n).startswith(PREVIOUS)))})"
    hint = suggest(name, map(str, known), "Declare it, or drop it.")
    return Problem(where, f"{reader} reads {name!r}, which is unknown.", (expected,), hint)


def _parents(game: Game, node: Node, readable: set[str]) -> Iterator[Problem]:
    for parent in node.parents:
        if parent not in readable:
            yield _unknown(node.where, repr(node.name), parent, readable, "a node or a parameter")
        elif parent.startswith(PREVIOUS) and not (source := game.declared_nodes[source_of(parent)]).initial:
            what = f"{source.name!r} has no initial value, which {parent!r} needs at the first stage."
            facts = (f"expected: a value in {source.space!r}, a distribution, a function or None", "given: nothing")
            yield Problem(source.where, what, facts, f"Add initial= to {source.name!r}.")
        elif node.once and parent not in game.constants and parent not in game.fixed:
            what = f"{node.name!r} is drawn once per episode, but reads {parent!r}, which changes with the stage."
            facts = ("expected: parameters, and nodes that are fixed for the episode",)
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
            yield _unknown(node.where, f"the initial value of {node.name!r}", parent, known, "a parameter or a start")


def unobserved(game: Game, node: Node, body: Body, role: str) -> Iterator[Problem]:
    """The names that a function of a decision reads although its player cannot see them."""
    for parent in body.parents:
        if parent not in node.observes and parent not in game.constants:
            what = f"the {role} of {node.name!r} reads {parent!r}, which the {node.player} does not observe."
            hint = f'Add "{parent}" to observes=, or drop the argument.'
            if source_of(parent) not in game.declared_nodes and parent != "stage":
                hint = suggest(parent, [*node.observes, *game.constants], hint)
            yield Problem(body.where, what, (f"{node.name!r} observes: {listing(node.observes)}",), hint)


def is_bounded(space: Space) -> bool:
    """Whether a space has a uniform distribution."""
    return all(max(-slot.low, slot.high) < (LARGEST_INTEGER if slot.whole else 1e308) for slot in space.slots)


def _decision(game: Game, node: Node) -> Iterator[Problem]:
    if level0 := game.declared_level0.get(node.name):
        yield from unobserved(game, node, level0, "level-0 policy")
    if node.legal:
        yield from unobserved(game, node, node.legal, "legal= function")
        if node.space.size > MAX_LEGAL_ACTIONS:
            facts = (f"expected: at most {MAX_LEGAL_ACTIONS:,} actions", f"given: {node.space!r}")
            yield Problem(node.where, f"{node.name!r} has too many actions for legal=.", facts, "Clip in a child node.")
    if len(set(node.observes)) < len(node.observes):
        facts = (f"given: {listing(node.observes)}", "expected: each name once")
        yield Problem(node.where, f"{node.name!r} observes a name twice.", facts, "Drop the repeat.")
    if not is_bounded(node.space) and not game.level0_owner(node.name):
        what = f"{node.name!r} has unbounded actions, so level 0 cannot be uniform."
        facts = ("expected: bounded actions, or a level-0 policy", f"given: {node.space!r}")
        yield Problem(node.where, what, facts, f'Declare one with @net.level0("{node.name}").')


def _parameters(game: Game) -> Iterator[Problem]:
    for parameter in game.declared_parameters.values():
        for parent in parameter.value.parents if isinstance(parameter.value, Body) else ():
            if parent not in game.constants:
                yield _unknown(parameter.where, repr(parameter.name), parent, set(game.constants), "a parameter")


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
    paid = {node.player: node for node in nodes if node.kind == "reward"}
    deciding = {node.player: node for node in reversed(nodes) if node.kind == "decision"}
    for player, node in (paid | deciding).items():
        if not (isinstance(player, str) and player):
            yield Problem(node.where, f"{node.name!r} has no player's name.", (f"given: {player!r}",), "Use a string.")
        elif player not in paid:
            idle = [str(other) for other in paid if other not in deciding]
            hint = suggest(player, idle, f'Declare one with @net.reward("{player}").')
            yield Problem(node.where, f"the player {player!r} has no reward.", (f"rewarded: {listing(paid)}",), hint)
        elif player not in deciding and (near := suggest(player, map(str, deciding))) and _is_slip(player, deciding):
            what = f"{node.name!r} rewards {player!r}, who makes no decision."
            yield Problem(node.where, what, (f"players who decide: {listing(deciding)}",), near)
    if game.order is not None and sorted(map(str, game.order)) != sorted(map(str, deciding)):
        facts = (f"expected: {listing(deciding)}, each once", f"given: {listing(game.order)}")
        yield Problem(game.where, "order= does not list the players.", facts, "Name every player who decides.")
    if not nodes:
        yield Problem(game.where, "the net has no nodes.", (), "Declare them before calling iterate().")


def _is_slip(bystander: str, deciding: dict[str | None, Node]) -> bool:
    """A bystander may be rewarded, but a name that differs from a player's by a few letters is a misspelling."""

    def letters(name: object) -> str:
        return "".join(filter(str.isalpha, str(name)))

    others = [letters(player) for player in deciding]
    return letters(bystander) not in others and bool(difflib.get_close_matches(letters(bystander), others, cutoff=0.8))
