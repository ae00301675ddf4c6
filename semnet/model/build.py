"""Turn a declaration into a game, collecting every mistake on the way."""

import contextlib
import math
import numbers
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from semnet.errors import Location, ModelError, Problem, listing, mistake, suggest
from semnet.model import checks, graphs, loops, members, probing
from semnet.model.declaration import Constant, Declaration, Derived, Draft, Function, checked_names
from semnet.model.forms import Form, Structured, form_of
from semnet.model.game import Game
from semnet.model.nodes import PREVIOUS, RESERVED, UNKNOWN_SPACE, Body, Node, Parameter, source_of, unresolved
from semnet.model.snapshot import Snapshot
from semnet.model.spaces import Real, Space

MAX_HORIZON = 10**9
ENDLESS_STAGES, MOST_ENDLESS_STAGES, NEGLIGIBLE = 1000, 100_000, 1e-6
"""Simulation of an infinite horizon stops where the discount is negligible, or without one after `ENDLESS_STAGES`."""


def build(
    name: str,
    declared: Declaration,
    horizon: float,
    discount: float,
    order: Sequence[str] | None,
    where: Location,
    stages: int | None = None,
    population: int | None = None,
) -> Game:
    """The checked game, or a ModelError that lists all that is wrong."""
    builder = _Builder(declared)
    nodes: dict[str, Node] = {}
    game = Game(str(name), 1, 1.0, None, where, nodes, builder.parameters(), {})
    with builder.collecting():
        game = replace(game, discount=_discount(discount, where))
    with builder.collecting():
        game = _timed(game, horizon, stages)
    with builder.collecting():
        game = replace(game, order=None if order is None else checked_names(order, "order=", where))
    with builder.collecting():
        game = replace(game, population=members.checked_size(population, where))
    builder.add_nodes(nodes, game)
    game = replace(game, declared_level0=builder.level0(nodes), classes=builder.snapshot.classes)
    game = builder.with_level0_data(game)
    problems = builder.problems
    problems += checks.structure(game)
    problems += members.problems(game, population is not None)
    problems += loops.problems(declared.functions())
    game, mistakes = probing.with_matrices(game)
    problems += mistakes
    problems += probing.values(game, runnable=not problems)
    problems = problems or list(probing.irreproducible(game))
    if problems:
        raise ModelError(*sorted(dict.fromkeys(problems), key=lambda found: (found.where.file, found.where.line)))
    return game


class _Builder:
    """Resolves names and takes the snapshot. What cannot be resolved is replaced, so that checking goes on."""

    def __init__(self, declared: Declaration) -> None:
        self.declared = declared
        self.problems: list[Problem] = []
        self.entries: dict[str, Draft | Derived | Parameter] = {}
        for entry in declared.entries:
            with self.collecting():
                self._admit(entry)
        self.known = {"stage", "horizon", *self.entries, *(f"{PREVIOUS}{name}" for name in self.entries)}
        spaces = [entry.node.space for entry in self.entries.values() if isinstance(entry, Draft)]
        self.snapshot = Snapshot(space for space in spaces if isinstance(space, Space))

    @contextlib.contextmanager
    def collecting(self) -> Iterator[None]:
        try:
            yield
        except ModelError as error:
            self.problems += [problem for problem in error.problems if isinstance(problem, Problem)]

    def _admit(self, entry: Draft | Derived | Parameter) -> None:
        name, where = entry.name, entry.where
        if not isinstance(name, str) or name in ("", "<lambda>"):
            raise mistake("this declaration has no name.", "a string", repr(name), "Give it name=.", where)
        if name in self.entries:
            hint = "Rename one of them; in a loop, give each its own name=."
            facts = (f"the first: {self.entries[name].where}",)
            raise ModelError(Problem(where, f"{name!r} is declared twice.", facts, hint))
        if name != "stage" and not name.startswith(PREVIOUS):
            self.entries[name] = entry
        if name in RESERVED or name.startswith(PREVIOUS):
            expected = f"none of {listing(RESERVED)}, {PREVIOUS}*"
            raise mistake(f"the name {name!r} is reserved.", expected, name, "Choose another name.", where)

    def _body(self, function: Function) -> Body:
        with self.collecting():
            body = function.resolve(self.known)
            return replace(body, function=self.snapshot.function(body.function))
        return Body(unresolved, (), function.where)

    def _form(self, form: Form) -> Form:
        return form.mapped(lambda entry: self._body(Function(entry, None, form.where)) if callable(entry) else entry)

    def parameters(self) -> dict[str, Parameter]:
        found = {}
        for name, entry in self.entries.items():
            if isinstance(entry, Parameter):
                value = entry.value
                value = self._body(value) if isinstance(value, Function) else self.snapshot.value(value)
                found[name] = replace(entry, value=value)
        return found

    def add_nodes(self, nodes: dict[str, Node], game: Game) -> None:
        """Fill in the nodes of a game that so far has only its settings and parameters."""
        nodes |= {name: self._node(entry) for name, entry in self.entries.items() if isinstance(entry, Draft)}
        derived = {name: entry for name, entry in self.entries.items() if isinstance(entry, Derived)}
        sources = {name: self._sources(entry) for name, entry in derived.items()}
        edges = {
            name: [source for source in map(source_of, read) if source in sources] for name, read in sources.items()
        }
        for name in graphs.despite_cycles(edges):
            entry, read = derived[name], sources[name]
            sound = all(source in nodes for source in edges[name])
            start = Body(unresolved, (), entry.where)
            nodes[name] = Node(name, "deterministic", UNKNOWN_SPACE, entry.where, start, start)
            with self.collecting():
                if not sound:
                    what, hint = f"the memory {name!r} rests on itself.", "Remember another node."
                    raise mistake(what, "sources with spaces of their own", listing(read), hint, entry.where)
                if read and all(map(game.has_space, read)):
                    nodes[name] = self._node(entry.draft([game.space(source) for source in read], game.horizon))

    def _sources(self, entry: Derived) -> tuple[str, ...]:
        with self.collecting():
            sources = checked_names(entry.sources, "of=", entry.where)
            for source in sources or [""]:
                if source != "stage" and not isinstance(self.entries.get(source_of(source)), Draft | Derived):
                    known = [name for name, other in self.entries.items() if not isinstance(other, Parameter)]
                    what, hint = f"the memory {entry.name!r} reads {source!r}, which is no node.", "Name a node."
                    raise mistake(what, listing(known), repr(source), suggest(source, known, hint), entry.where)
            return sources
        return ()

    def _node(self, draft: Draft) -> Node:
        node, where = draft.node, draft.where
        fields: dict[str, Any] = {field: self._body(function) for field, function in draft.functions.items()}
        if form := form_of(node):
            form = self._form(form)
            varying = [n for n in form.follows if n != "horizon" and not isinstance(self.entries.get(n), Parameter)]
            fields["body"] = Structured(unresolved, tuple(dict.fromkeys([*form.names, *varying])), where, form=form)
        start = draft.functions["initial"].function if "initial" in fields else None
        fields["starts_as_none"] = isinstance(start, Constant) and start.value is None
        if not isinstance(node.space, Space):
            facts = ("expected: sn.Finite(...), sn.Integer(...), sn.Real() or sn.Vector(n)", f"given: {node.space!r}")
            self.problems.append(Problem(where, f"{node.name!r} has no space.", facts, "Give it one of those."))
            fields["space"] = UNKNOWN_SPACE
        for field in {"decision": ("player", "policy"), "reward": ("player",)}.get(node.kind, ()):
            if not (isinstance(given := getattr(node, field), str) and given):
                facts = ("expected: a string", f"given: {given!r}")
                self.problems.append(Problem(where, f"the {field} of {node.name!r} has no name.", facts, "Name it."))
                fields[field] = node.name if field == "policy" else None
        fields["observes"] = ()
        with self.collecting():
            fields["observes"] = checked_names(node.observes, "observes=", where)
        return replace(node, **fields)

    def level0(self, nodes: dict[str, Node]) -> dict[str, Body]:
        """The level-0 functions, by the decision whose observations they name."""
        decisions = [node for node in nodes.values() if node.kind == "decision"]
        targets = {str(node.policy): node for node in reversed(decisions)} | {node.name: node for node in decisions}
        found: dict[str, Body] = {}
        taken: dict[str | None, Location] = {}
        for target, function in self.declared.level0:
            if not isinstance(target, str) or target not in targets:
                what = f"a level-0 policy is declared for {target!r}, which is no decision."
                hint = suggest(target, targets, "Declare it with net.decision.")
                self.problems.append(Problem(function.where, what, (f"expected: one of {listing(targets)}",), hint))
            elif (policy := targets[target].policy) in taken:
                what = f"the policy {policy!r} has two level-0 functions."
                self.problems.append(Problem(function.where, what, (f"the first: {taken[policy]}",), "Keep one."))
            else:
                taken[policy] = function.where
                found[targets[target].name] = self._body(function)
        return found

    def with_level0_data(self, game: Game) -> Game:
        """The game with the level 0s that are declared as gains or as responses."""
        gains: dict[str, Form] = {}
        responses: dict[str, Mapping[str, Any]] = {}
        taken = {name for name, node in game.declared_nodes.items() if node.policy and game.level0_owner(name)}

        def claim(decisions: Sequence[str], where: Location) -> Sequence[str]:
            if twice := taken.intersection(decisions):
                raise ModelError(Problem(where, f"{listing(sorted(twice))} has a level 0 already.", (), "Keep one."))
            taken.update(decisions)
            return decisions

        for target, form in self.declared.level0_gains:
            with self.collecting():
                gains |= dict.fromkeys(claim(_decisions(game, target, form.where), form.where), self._form(form))
        for target, against, where in self.declared.level0_responses:
            with self.collecting():
                player = game.declared_nodes[_decisions(game, target, where)[0]].player
                own = claim(
                    [n for n, node in game.declared_nodes.items() if node.policy and node.player == player], where
                )
                stated: dict[str, Any] = {}
                responses |= dict.fromkeys(own, stated)
                if not isinstance(against, Mapping | None):
                    raise mistake("against= is no dictionary.", '{"attacker": 0}', repr(against), "Give one.", where)
                for key, action in (against or {}).items():
                    for other in _decisions(game, key, where):
                        _check_stated(game.declared_nodes[other], action, other in own, where)
                        stated[other] = self.snapshot.value(action)
        return replace(game, level0_gains=gains, level0_responses=responses)


def _decisions(game: Game, name: Any, where: Location) -> list[str]:
    """The decision of this name, or else those of the player."""
    decisions = [node for node in game.declared_nodes.values() if node.kind == "decision"]
    if found := [n.name for n in decisions if n.name == name] or [n.name for n in decisions if n.player == name]:
        return found
    known = list(dict.fromkeys(str(word) for node in decisions for word in (node.name, node.player)))
    what, hint = f"a level 0 names {name!r}, which is no decision or player.", suggest(name, known, "Declare it.")
    raise mistake(what, f"one of {listing(known)}", repr(name), hint, where)


def _check_stated(node: Node, action: Any, own: bool, where: Location) -> None:
    if own:
        raise mistake("a player cannot respond to itself.", "other players' decisions", node.name, "Drop it.", where)
    if node.space is not UNKNOWN_SPACE and checks.stated_action(node.space, action) not in node.space:
        what = f"against= gives {node.name!r} no action of its own."
        raise mistake(what, f"a value in {node.space!r}", repr(action), "Leave it out to mean its level 0.", where)


def _timed(game: Game, horizon: Any, stages: Any) -> Game:
    if not (isinstance(horizon, float) and horizon == math.inf):
        if stages is not None:
            raise mistake("stages= is for an infinite horizon.", "math.inf", repr(horizon), "Drop it.", game.where)
        return replace(game, horizon=_horizon(horizon, game.where))
    if stages is None and game.discount < 1:
        stages = min(MOST_ENDLESS_STAGES, math.ceil(math.log(NEGLIGIBLE, game.discount or NEGLIGIBLE)))
    return replace(game, horizon=_horizon(ENDLESS_STAGES if stages is None else stages, game.where), endless=True)


def _horizon(horizon: Any, where: Location) -> int:
    if isinstance(horizon, numbers.Integral) and 1 <= int(horizon) <= MAX_HORIZON:
        return int(horizon)
    expected, hint = f"a whole number from 1 to {MAX_HORIZON:,}", "A one-shot game has horizon=1."
    raise mistake("the horizon is not a number of stages.", expected, repr(horizon), hint, where)


def _discount(discount: Any, where: Location) -> float:
    if discount in Real(0, 1):
        return float(discount)
    hint = "Leave it out for no discounting."
    raise mistake("the discount is out of range.", "a number from 0 to 1", repr(discount), hint, where)
