"""The checked, immutable game that every engine and solver reads."""

import math
import numbers
import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

from semnet.errors import Location, ModelError, Problem, listing, suggest, unknown
from semnet.model import domains, graphs, probing
from semnet.model.forms import Form
from semnet.model.nodes import UNKNOWN_SPACE, Body, Node, Parameter, source_of
from semnet.model.snapshot import Snapshot
from semnet.model.spaces import BOOLEAN, Integer, Real, Space, or_none
from semnet.policies import Profile, level0_policy

if TYPE_CHECKING:
    import networkx as nx


@dataclass(frozen=True, eq=False, repr=False)
class Game:
    """A net iterated over `horizon` stages. `Net.iterate` makes one."""

    name: str
    horizon: int
    discount: float
    order: tuple[str, ...] | None
    where: Location
    declared_nodes: Mapping[str, Node]
    declared_parameters: Mapping[str, Parameter]
    declared_level0: Mapping[str, Body]
    classes: Mapping[type, type] = field(default_factory=dict)
    """The snapshot's copy of each of the user's classes."""
    endless: bool = False
    """Whether the horizon is infinite. `horizon` is then the number of stages that simulation plays."""
    level0_gains: Mapping[str, Form] = field(default_factory=dict)
    level0_responses: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """For a decision whose level 0 is a response, the actions of others that it assumes. The rest play level 0."""
    population: int | None = None
    """The number of members, if the net declares one member of a population."""
    memo: dict[Any, Any] = field(default_factory=dict, init=False)
    """Where engines keep what they derive from this game, for as long as it lives."""

    @cached_property
    def nodes(self) -> Mapping[str, Node]:
        """The nodes of one stage, parents first."""
        order = graphs.in_order(graphs.within_stage(self))
        return MappingProxyType({name: self.declared_nodes[name] for name in order})

    @cached_property
    def parameters(self) -> Mapping[str, Any]:
        """The value of each parameter."""
        values: dict[str, Any] = {"horizon": self.horizon}
        for name in graphs.in_order(graphs.among_parameters(self)):
            value = self.declared_parameters[name].value
            values[name] = value.on(values) if isinstance(value, Body) else value
        return MappingProxyType({name: values[name] for name in self.declared_parameters})

    @cached_property
    def constants(self) -> frozenset[str]:
        """The names that have one value in all play: the parameters and `horizon`."""
        return frozenset({"horizon", *self.declared_parameters})

    @cached_property
    def constant_values(self) -> Mapping[str, Any]:
        return MappingProxyType({"horizon": self.horizon, **self.parameters})

    @cached_property
    def fixed(self) -> frozenset[str]:
        """The nodes that keep one value for a whole episode: those drawn once, and functions of them alone."""
        found = {name for name, node in self.declared_nodes.items() if node.once}
        for node in map(self.declared_nodes.__getitem__, graphs.despite_cycles(graphs.within_stage(self))):
            if node.kind == "deterministic" and all(p in found or p in self.constants for p in node.parents):
                found.add(node.name)
        return frozenset(found)

    @cached_property
    def start_order(self) -> tuple[str, ...]:
        """What is set before the first stage, parents first: fixed nodes, and `prev_x` for each initial value."""
        return tuple(graphs.in_order(graphs.before_play(self)))

    def start_body(self, name: str) -> Body:
        """The function that sets a name of `start_order`. Its parents are constants and other such names."""
        node = self.declared_nodes[source_of(name)]
        body = node.body if name == node.name else node.initial
        assert body is not None
        return replace(body, parents=tuple(graphs.start_name(self, parent) for parent in body.parents))

    @cached_property
    def players(self) -> tuple[str, ...]:
        """Those who decide, in order of declaration, then any who are only rewarded."""
        nodes = sorted(self.declared_nodes.values(), key=lambda node: node.kind != "decision")
        return tuple(dict.fromkeys(node.player for node in nodes if node.player))

    @cached_property
    def decisions(self) -> tuple[Node, ...]:
        """The decision nodes, parents first."""
        return tuple(node for node in self.nodes.values() if node.kind == "decision")

    def decisions_of(self, player: str) -> tuple[Node, ...]:
        return self._owned(player, "decision")

    def rewards_of(self, player: str) -> tuple[Node, ...]:
        return self._owned(player, "reward")

    def _owned(self, player: str, kind: str) -> tuple[Node, ...]:
        if player not in self.players:
            raise unknown("player", player, self.players)
        return tuple(node for node in self.nodes.values() if node.kind == kind and node.player == player)

    @cached_property
    def policy_uses(self) -> Mapping[str, list[Node]]:
        """The decisions that use each policy, in order of declaration."""
        uses: dict[str, list[Node]] = {}
        for node in self.declared_nodes.values():
            if node.policy:
                uses.setdefault(node.policy, []).append(node)
        return MappingProxyType(uses)

    @cached_property
    def domains(self) -> Mapping[str, domains.Domain]:
        """The policy domain of each decision."""
        return MappingProxyType(domains.all_domains(self))

    def level0_owner(self, decision: str) -> str | None:
        """The decision whose declared level 0 serves this one, if any."""
        uses = self.policy_uses[str(self.declared_nodes[decision].policy)]
        return next((use.name for use in uses if use.name in self.declared_level0), None)

    def has_space(self, name: str) -> bool:
        """Whether a name is `stage`, or reads a node whose space is sound."""
        node = self.declared_nodes.get(source_of(name))
        return node.space is not UNKNOWN_SPACE if node else name == "stage"

    def space(self, name: str) -> Space:
        """The space of a node, of `prev_<node>` or of `stage`."""
        if name == "stage":
            return Integer(0, self.horizon - 1)
        if not (node := self.declared_nodes.get(source_of(name))):
            raise unknown("node", name, self.declared_nodes)
        return or_none(node.space) if name != node.name and node.starts_as_none else node.space

    def level0(self) -> Profile:
        """The profile in which everyone plays level 0."""
        return {name: level0_policy(self, name) for name in self.domains}

    def snapshot(self) -> Snapshot:
        """A new snapshot, whose copies have the labels and classes that this game's functions know."""
        return Snapshot((node.space for node in self.nodes.values()), self.classes)

    def with_parameters(self, /, **values: Any) -> Game:
        """The same game with other values for some parameters. Those that follow them change too."""
        declared, snapshot, where = dict(self.declared_parameters), self.snapshot(), Location.of_caller()
        problems = []
        for name, value in values.items():
            if name not in declared:
                hint = suggest(name, declared, "Declare it with net.parameter.")
                if name in ("horizon", "discount"):
                    hint = f"It is an argument of net.iterate(), at {self.where}."
                facts: tuple[str, ...] = (f"expected: one of {listing(declared)}",)
                problems.append(Problem(where, f"there is no parameter {name!r}.", facts, hint))
                continue
            try:
                declared[name] = replace(declared[name], value=snapshot.value(_like(self.parameters[name], value)))
            except TypeError as needed:
                facts = (f"expected: {needed}, like {self.parameters[name]!r}", f"given: {value!r}")
                problems.append(Problem(where, f"the parameter {name!r} needs {needed}.", facts, "Give one."))
        game = replace(self, declared_parameters=declared, classes=snapshot.classes)
        if not problems:
            game, problems = probing.with_matrices(game)
        if problems := problems or probing.values(game, runnable=True):
            raise ModelError(*problems)
        return game

    def unroll(self, stages: int | None = None) -> nx.DiGraph:
        """The iterated net, over the whole horizon by default.

        Its nodes are `(name, stage)`, with the attributes `name`, `stage`, `kind`, `player` and `space`. Initial
        values stand at stage -1, and a node that is fixed for the episode stands once, at stage 0. Edges have the
        attribute `inter_stage`.
        """
        return graphs.unroll(self, self.horizon if stages is None else stages)

    def draw(self, path: str | os.PathLike[str] | None = None, *, stages: int = 1) -> Any:
        """The diagram of the net, also written to `path` in the format that its ending names."""
        from semnet.drawing import draw

        return draw(self, path, stages=stages)

    def _repr_svg_(self) -> str:
        return self.draw()._repr_svg_()

    def __deepcopy__(self, memo: dict[int, Any]) -> Game:
        return self

    def __repr__(self) -> str:
        horizon = math.inf if self.endless else self.horizon
        return f"<Game {self.name!r}: {len(self.declared_nodes)} nodes, players {self.players}, horizon {horizon}>"


def _like(old: Any, new: Any) -> Any:
    """A parameter's new value, of the same kind as the old. Raises `TypeError` naming that kind."""
    if isinstance(old, bool):
        if new not in BOOLEAN:
            raise TypeError("True or False")
        return bool(new)
    if not _is_number(old):
        return new
    if not _is_number(new):
        raise TypeError("a number")
    # A float stays a float, and becomes a new object, so that the compiled code serves every value.
    return int(new) if isinstance(old, numbers.Integral) and isinstance(new, numbers.Integral) else float(new) + 0.0


def _is_number(value: Any) -> bool:
    return not isinstance(value, bool) and (value in Real() or (isinstance(value, float) and math.isinf(value)))
