"""Turn a declaration into a game, collecting every mistake on the way."""

from __future__ import annotations

import numbers
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from semnet.errors import Location, ModelError, Problem, listing, suggest
from semnet.model import checks, probing
from semnet.model.declaration import Constant, Declaration, Function
from semnet.model.game import Game
from semnet.model.nodes import PREVIOUS, RESERVED, Body, Derived, Node, Parameter, source_of
from semnet.model.snapshot import Snapshot
from semnet.model.spaces import Real, Space

MAX_HORIZON = 10**9


def build(
    name: str, declared: Declaration, horizon: int, discount: float, order: Sequence[str] | None, where: Location
) -> Game:
    """The checked game, or a ModelError that lists all that is wrong."""
    builder = _Builder(declared)
    problems = builder.problems
    problems += _check_settings(horizon, discount, where)
    if problems:
        horizon, discount = 1, 1.0
    game = Game(
        name=name,
        horizon=int(horizon),
        discount=float(discount),
        order=None if order is None else tuple(order),
        where=where,
        declared_nodes=builder.nodes(name, int(horizon)),
        declared_parameters=builder.parameters(),
        declared_level0=builder.level0(),
    )
    problems += _check_names(declared)
    problems += checks.structure(game)
    problems += probing.values(game, runnable=not problems)
    if problems:
        raise ModelError(*sorted(dict.fromkeys(problems), key=lambda found: (found.where.file, found.where.line)))
    return game


class _Builder:
    """Resolves names and takes the snapshot. What cannot be resolved is replaced, so that checking goes on."""

    def __init__(self, declared: Declaration) -> None:
        self.declared = declared
        self.problems: list[Problem] = []
        named = [entry.name for entry in _entries(declared)]
        self.known = {"stage", "horizon", *named, *(f"{PREVIOUS}{name}" for name in named)}
        self.snapshot = Snapshot(node.space for node, _ in declared.nodes)

    def body(self, function: Function, owner: str) -> Body:
        try:
            body = function.resolve(self.known)
        except ModelError as error:
            self.problems += [problem for problem in error.problems if isinstance(problem, Problem)]
            return Body(_unresolved, (), function.where)
        copy, randomness = self.snapshot.function(body.function)
        if randomness:
            what = f"{owner!r} draws its own random numbers, which no seed controls."
            hint = "Return a distribution from a chance node, such as sn.Normal(0, 1), and read that node."
            self.problems.append(Problem(function.where, what, (f"it uses: {randomness}",), hint))
        return replace(body, function=copy)

    def nodes(self, name: str, horizon: int) -> dict[str, Node]:
        nodes: dict[str, Node] = {}
        for node, functions in self.declared.nodes:
            fields: dict[str, Any] = {field: self.body(function, node.name) for field, function in functions.items()}
            start = functions["initial"].function if "initial" in functions else None
            fields["starts_as_none"] = isinstance(start, Constant) and start.value is None
            if not isinstance(node.space, Space):
                facts = (
                    "expected: sn.Finite(...), sn.Integer(...), sn.Real() or sn.Vector(n)",
                    f"given: {node.space!r}",
                )
                self.problems.append(Problem(node.where, f"{node.name!r} has no space.", facts, "Declare one."))
                fields |= {"space": Real(), "initial": Body(_unresolved, (), node.where)}
            nodes.setdefault(node.name, replace(node, **fields))
        self._derive(nodes, Game(name, horizon, 1.0, None, Location("", 0), nodes, {}, {}))
        return nodes

    def _derive(self, nodes: dict[str, Node], partial: Game) -> None:
        waiting = [entry for entry in self.declared.derived if entry.name not in nodes]
        while waiting:
            ready = [e for e in waiting if all(s == "stage" or source_of(s) in nodes for s in e.sources)]
            for entry in ready:
                nodes[entry.name] = entry.build([partial.space(source) for source in entry.sources], partial.horizon)
            for entry in [] if ready else waiting:
                body = Body(_unresolved, entry.sources, entry.where)
                start = Body(_unresolved, (), entry.where)
                nodes[entry.name] = Node(entry.name, "deterministic", Real(), entry.where, body, start)
                what = f"the memory {entry.name!r} has a source that is no node."
                if all(source in self.known for source in entry.sources):
                    self.problems.append(Problem(entry.where, what, (f"given: {listing(entry.sources)}",), "Name one."))
            waiting = [entry for entry in waiting if entry.name not in nodes]

    def parameters(self) -> dict[str, Parameter]:
        found: dict[str, Parameter] = {}
        for parameter in self.declared.parameters:
            value = parameter.value
            value = self.body(value, parameter.name) if isinstance(value, Function) else self.snapshot.value(value)
            found.setdefault(parameter.name, replace(parameter, value=value))
        return found

    def level0(self) -> dict[str, Body]:
        """The level-0 functions, by the decision whose observations they name."""
        decisions = [node for node, _ in self.declared.nodes if node.kind == "decision"]
        targets = {node.policy or "": node for node in reversed(decisions)} | {node.name: node for node in decisions}
        found: dict[str, Body] = {}
        taken: dict[str | None, Location] = {}
        for target, function in self.declared.level0:
            if target not in targets:
                what = f"a level-0 policy is declared for {target!r}, which is no decision."
                hint = suggest(target, targets, "Declare it with net.decision.")
                self.problems.append(Problem(function.where, what, (f"decisions: {listing(targets)}",), hint))
            elif (policy := targets[target].policy) in taken:
                what = f"the policy {policy!r} has two level-0 functions."
                self.problems.append(Problem(function.where, what, (f"the first: {taken[policy]}",), "Keep one."))
            else:
                taken[policy] = function.where
                found[targets[target].name] = self.body(function, f"level 0 of {target}")
        return found


def _unresolved(*_: Any) -> Any:
    raise probing.Unresolved


def _entries(declared: Declaration) -> list[Node | Derived | Parameter]:
    entries: list[Node | Derived | Parameter] = [*(node for node, _ in declared.nodes), *declared.derived]
    return sorted([*entries, *declared.parameters], key=lambda entry: entry.where.line)


def _check_settings(horizon: Any, discount: Any, where: Location) -> Iterator[Problem]:
    if not (isinstance(horizon, numbers.Integral) and 1 <= int(horizon) <= MAX_HORIZON):
        facts = (f"expected: a whole number from 1 to {MAX_HORIZON:,}", f"given: {horizon!r}")
        yield Problem(where, "the horizon is not a number of stages.", facts, "A one-shot game has horizon=1.")
    if not (isinstance(discount, numbers.Real) and 0 <= float(discount) <= 1):
        facts = ("expected: a number from 0 to 1", f"given: {discount!r}")
        yield Problem(where, "the discount is out of range.", facts, "Leave it out for no discounting.")


def _check_names(declared: Declaration) -> Iterator[Problem]:
    first: dict[str, Location] = {}
    for entry in _entries(declared):
        name = entry.name
        if not isinstance(name, str) or name in ("", "<lambda>"):
            yield Problem(entry.where, "this declaration has no name.", (f"given: {name!r}",), "Give it name=.")
        elif name in RESERVED or name.startswith(PREVIOUS):
            facts = (f"reserved: {listing(RESERVED)}, {PREVIOUS}*",)
            yield Problem(entry.where, f"the name {name!r} is reserved.", facts, "Choose another name.")
        elif name in first:
            hint = "Rename one of them; in a loop, give each its own name=."
            yield Problem(entry.where, f"{name!r} is declared twice.", (f"the first: {first[name]}",), hint)
        first.setdefault(name, entry.where)
