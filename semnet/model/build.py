"""Turn a declaration into a game, collecting every mistake on the way."""

from __future__ import annotations

import contextlib
import numbers
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from semnet.errors import Location, ModelError, Problem, listing, mistake, suggest
from semnet.model import checks, graphs, probing
from semnet.model.declaration import Constant, Declaration, Derived, Draft, Function, checked_names
from semnet.model.game import Game
from semnet.model.nodes import PREVIOUS, RESERVED, UNKNOWN_SPACE, Body, Node, Parameter, source_of, unresolved
from semnet.model.snapshot import Snapshot
from semnet.model.spaces import Real, Space

MAX_HORIZON = 10**9


def build(
    name: str, declared: Declaration, horizon: int, discount: float, order: Sequence[str] | None, where: Location
) -> Game:
    """The checked game, or a ModelError that lists all that is wrong."""
    builder = _Builder(declared)
    nodes: dict[str, Node] = {}
    game = Game(str(name), 1, 1.0, None, where, nodes, builder.parameters(), {})
    with builder.collecting():
        game = replace(game, horizon=_horizon(horizon, where))
    with builder.collecting():
        game = replace(game, discount=_discount(discount, where))
    with builder.collecting():
        game = replace(game, order=None if order is None else checked_names(order, "order=", where))
    builder.add_nodes(nodes, game)
    game = replace(game, declared_level0=builder.level0(nodes), classes=builder.snapshot.classes)
    problems = builder.problems
    problems += checks.structure(game)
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
