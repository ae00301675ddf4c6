"""Influence diagrams, against pyAgrum. The answer is the maximum expected utility."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyagrum
from pyagrum import influence_diagram

import semnet as sn
from semnet.exact import ExactGame
from semnet.solvers import Nash

from .timing import Entry, compiled, heading, row


class Node(NamedTuple):
    """Both sides get the same unrolled nodes, with the same random tables. A utility has the size 1."""

    name: str
    size: int
    parents: Sequence[str]
    decision: bool = False


Diagram = list[tuple[Node, np.ndarray]]


def observed(states: int, actions: int, stages: int) -> Iterator[Node]:
    """A Markov decision process."""
    for t in range(stages):
        yield Node(f"s{t}", states, [f"s{t - 1}", f"a{t - 1}"] if t else [])
        yield Node(f"a{t}", actions, [f"s{t}"], decision=True)
        yield Node(f"u{t}", 1, [f"s{t}", f"a{t}"])


def hidden(states: int, stages: int) -> Iterator[Node]:
    """A hidden state, a noisy reading in each stage, and perfect recall."""
    seen: list[str] = []
    for t in range(stages):
        yield Node(f"s{t}", states, [f"s{t - 1}", f"a{t - 1}"] if t else [])
        yield Node(f"o{t}", 2, [f"s{t}"])
        yield Node(f"a{t}", 2, [*seen, f"o{t}"], decision=True)
        yield Node(f"u{t}", 1, [f"s{t}", f"a{t}"])
        seen += [f"o{t}", f"a{t}"]


def diagnosis(faults: int, tests: int, repairs: int) -> Iterator[Node]:
    """One repair, chosen after many tests."""
    names = [f"t{test}" for test in range(tests)]
    yield Node("fault", faults, [])
    yield from (Node(name, 2, ["fault"]) for name in names)
    yield Node("repair", repairs, names, decision=True)
    yield Node("utility", 1, ["fault", "repair"])


def with_tables(nodes: Iterator[Node]) -> Diagram:
    rng, sizes, diagram = np.random.default_rng(0), {}, []
    for node in nodes:
        sizes[node.name], shape = node.size, [] if node.decision else [sizes[parent] for parent in node.parents]
        table = rng.normal(size=[*shape, 1]) if node.size == 1 else rng.dirichlet(np.ones(node.size), shape)
        diagram.append((node, table))
    return diagram


def as_game(diagram: Diagram) -> sn.Game:
    def declare(node: Node, table: np.ndarray) -> None:
        space = sn.Integer(0, node.size - 1)
        if node.decision:
            net.decision(node.name, player="agent", actions=space, observes=node.parents)
        elif node.size == 1:
            net.reward("agent", name=node.name, parents=node.parents)(lambda *given: table[given][0])
        else:
            net.chance(space, name=node.name, parents=node.parents)(lambda *given: sn.Categorical(table[given]))

    net = sn.Net("diagram")
    for node, table in diagram:
        declare(node, table)
    return net.iterate()


def as_pyagrum(diagram: Diagram) -> Any:
    model = influence_diagram.InfluenceDiagram()
    for node, table in diagram:
        add = (
            model.addDecisionNode if node.decision else model.addUtilityNode if node.size == 1 else model.addChanceNode
        )
        add(pyagrum.RangeVariable(node.name, "", 0, node.size - 1))
        # A tensor's first variable changes fastest.
        for parent in reversed(node.parents):
            model.addArc(parent, node.name)
        if not node.decision:
            (model.utility if node.size == 1 else model.cpt)(node.name).fillWith(table.ravel().tolist())
    return model


def _ours(model: ExactGame) -> float:
    return sn.solve(model.game, Nash(), progress=False).values()["agent"].value


def _theirs(model: Any) -> float:
    inference = influence_diagram.ShaferShenoyLIMIDInference(model)
    inference.makeInference()
    return inference.MEU()["mean"]


def compare() -> None:
    heading("Influence diagrams", "pyAgrum")
    problems = {
        "60 observed states, 8 actions, 20 stages": observed(60, 8, 20),
        "4 hidden states, 8 stages, perfect recall": hidden(4, 8),
        "12 faults, 13 tests, 6 repairs": diagnosis(12, 13, 6),
    }
    for name, nodes in problems.items():
        diagram = with_tables(nodes)
        row(name, Entry(compiled(partial(as_game, diagram)), _ours), [Entry(partial(as_pyagrum, diagram), _theirs)])
