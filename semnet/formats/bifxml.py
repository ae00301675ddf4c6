"""Read an influence diagram in BIFXML, as aGrUM writes it."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from semnet.errors import listing, suggest
from semnet.formats import numerals
from semnet.formats.elements import Element
from semnet.formats.matrix import cell_of
from semnet.formats.naming import distinct, node_names
from semnet.model import graphs
from semnet.model.distributions import Categorical
from semnet.model.game import Game
from semnet.model.net import Net
from semnet.model.spaces import Finite

PLAYER = "player"
MAX_VARIABLES = 10_000
MAX_ENTRIES = 10_000_000
"""The most numbers in one table."""

_KINDS = {"nature": "chance", "chance": "chance", "decision": "decision", "utility": "utility"}


@dataclass
class _Variable:
    name: str
    kind: str
    space: Finite
    element: Element
    definition: Element | None = None
    parents: list[str] = field(default_factory=list)


def diagram_game(root: Element) -> Game:
    """The one-player game in which each decision observes its parents in the file, and nothing else."""
    if root.tag != "BIF":
        raise root.error(f"expected <BIF> at the start of a BIFXML file, found <{root.tag}>")
    network = root.one("NETWORK")
    variables = _variables(network)
    for definition in network.all("DEFINITION", "PROBABILITY"):
        _define(definition, variables)
    for cycle in graphs.cycles({name: variable.parents for name, variable in variables.items()}):
        where = variables[cycle[0]].definition or network
        raise where.error(f"these variables form a cycle: {listing(cycle)}")
    kinds = {variable.kind for variable in variables.values()}
    if "decision" in kinds and "utility" not in kinds:
        raise network.error("the diagram has decisions but no utility, so there is nothing to decide for")

    net = Net(next((title.text for title in network.all("NAME")), "") or root.path.stem)
    names = dict(zip(variables, node_names(list(variables)), strict=True))
    for variable in variables.values():
        name, parents = names[variable.name], [names[parent] for parent in variable.parents]
        if variable.kind == "decision":
            net.decision(name, player=PLAYER, actions=variable.space, observes=parents)
            continue
        spaces = [variables[parent].space for parent in variable.parents]
        cell = cell_of(_table(variable, spaces), spaces)
        if variable.kind == "utility":
            net.reward(PLAYER, name=name, parents=parents)(cell)
        else:
            net.chance(variable.space, name=name, parents=parents)(_lottery(variable.space.labels, cell))
    return net.iterate()


def _lottery(labels: Sequence[str], cell: Callable[..., Any]) -> Callable[..., Categorical]:
    return lambda *parents: Categorical(dict(zip(labels, cell(*parents), strict=True)))


def _variables(network: Element) -> dict[str, _Variable]:
    found: dict[str, _Variable] = {}
    if not 1 <= len(elements := network.all("VARIABLE")) <= MAX_VARIABLES:
        raise network.error(f"the network has {len(elements):,} variables, and may have from 1 to {MAX_VARIABLES:,}")
    for element in elements:
        name, given = element.one("NAME").text, element.attributes.get("TYPE", "nature")
        if not name:
            raise element.error("this variable has an empty name")
        if name in found:
            raise element.error(f"{name!r} is already declared on line {found[name].element.line}")
        if not (kind := _KINDS.get(given.strip().lower())):
            raise element.error(f"{name!r} has the type {given!r}, which is none of nature, decision and utility")
        outcomes = ["0"] if kind == "utility" else [outcome.text for outcome in element.all("OUTCOME", "VALUE")]
        if not outcomes:
            raise element.error(f"{name!r} has no <OUTCOME>, and only finite variables can be read")
        found[name] = _Variable(name, kind, Finite(list(distinct(outcomes))), element)
    return found


def _named(element: Element, variables: Mapping[str, _Variable]) -> _Variable:
    if (name := element.text) not in variables:
        hint = suggest(name[:100], variables).removesuffix("?")
        raise element.error(f"there is no variable {name!r}" + (f" ({hint}?)" if hint else ""))
    return variables[name]


def _define(definition: Element, variables: Mapping[str, _Variable]) -> None:
    variable, parents = _named(definition.one("FOR"), variables), dict[str, None]()
    if variable.definition:
        raise definition.error(f"{variable.name!r} is already defined on line {variable.definition.line}")
    for given in definition.all("GIVEN"):
        parent = _named(given, variables)
        if parent.kind == "utility":
            raise given.error(f"the utility {parent.name!r} cannot be a parent")
        if parent.name in parents:
            raise given.error(f"{parent.name!r} is given twice")
        parents[parent.name] = None
    variable.definition, variable.parents = definition, list(parents)


def _table(variable: _Variable, parents: Sequence[Finite]) -> np.ndarray:
    """A utility or a row of probabilities for each combination of parents, of which the last varies fastest."""
    if not variable.definition:
        raise variable.element.error(f"{variable.name!r} has no <DEFINITION>")
    element, width = variable.definition.one("TABLE"), variable.space.size
    subject, needed = f"the table of {variable.name!r}", math.prod(space.size for space in parents) * width
    if needed > MAX_ENTRIES:
        raise element.error(f"{subject} needs more than {MAX_ENTRIES:,} numbers, which is the limit")
    if len(words := element.text.split(maxsplit=needed)) != needed:
        raise element.error(
            f"{subject} needs {needed:,} numbers, but has {len(words) if len(words) < needed else 'more'}"
        )
    try:
        entries = list(map(numerals.number, words))
        if variable.kind == "utility":
            return np.array(entries)
        return np.array([numerals.normalised(entries[at : at + width]) for at in range(0, needed, width)])
    except ValueError as reason:
        raise element.error(f"in {subject}, {reason}") from None
