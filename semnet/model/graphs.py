"""The graphs behind a game: within a stage, before play, and unrolled over stages."""

import graphlib
import numbers
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from semnet.errors import ModelError
from semnet.model.nodes import PREVIOUS, Body, source_of

if TYPE_CHECKING:
    import networkx as nx

    from semnet.model.game import Game

Edges = dict[str, list[str]]
"""The parents of each name."""

MAX_UNROLLED_NODES = 2_000_000


def within_stage(game: Game) -> Edges:
    nodes = game.declared_nodes
    return {name: [parent for parent in node.parents if parent in nodes] for name, node in nodes.items()}


def among_parameters(game: Game) -> Edges:
    declared = game.declared_parameters
    return {
        name: [parent for parent in entry.value.parents if parent in declared] if isinstance(entry.value, Body) else []
        for name, entry in declared.items()
    }


def start_name(game: Game, parent: str) -> str:
    """What an initial-value function means by a name: `x` is `prev_x` unless it is fixed for the episode."""
    return f"{PREVIOUS}{parent}" if parent in game.declared_nodes and parent not in game.fixed else parent


def before_play(game: Game) -> Edges:
    """Among what is set before the first stage: the fixed nodes, and `prev_x` for each initial value."""
    nodes = game.declared_nodes
    edges = {name: list(node.parents) for name, node in nodes.items() if name in game.fixed}
    for name, node in nodes.items():
        if node.initial:
            edges[f"{PREVIOUS}{name}"] = [start_name(game, parent) for parent in node.initial.parents]
    return {name: [parent for parent in parents if parent in edges] for name, parents in edges.items()}


def in_order(edges: Edges) -> list[str]:
    """The names, parents first. Raises `graphlib.CycleError` if there is no such order."""
    return list(graphlib.TopologicalSorter(edges).static_order())


def cycles(edges: Edges) -> Iterator[list[str]]:
    """Cycles that share no node, parents first, such that no other is left without them."""
    done: set[str] = set()
    for root in edges:
        path = {} if root in done else {root: iter(edges[root])}
        while path:
            parent = next(path[next(reversed(path))], None)
            if parent is None:
                done.add(path.popitem()[0])
            elif parent in path:
                cycle = []
                while parent in path:
                    cycle.append(path.popitem()[0])
                done.update(cycle)
                yield [parent, *cycle[:-1]]
            elif parent not in done:
                path[parent] = iter(edges[parent])


def despite_cycles(edges: Edges) -> list[str]:
    """The names, parents first except where a cycle forbids it."""
    return in_order(edges | {name: [] for cycle in cycles(edges) for name in cycle})


def ancestors(game: Game, names: Iterable[str]) -> set[str]:
    """The names given and all that they depend on, at any stage. `x` and `prev_x` count as different names."""
    found: set[str] = set()
    waiting = list(names)
    while waiting:
        name = waiting.pop()
        if name in found or not (node := game.declared_nodes.get(source_of(name))):
            continue
        found.add(name)
        if name == node.name:
            waiting += node.parents
        elif node.initial:
            waiting += [node.name, *(start_name(game, parent) for parent in node.initial.parents)]
    return found


def unroll(game: Game, stages: int) -> nx.DiGraph:
    """See `Game.unroll`."""
    import networkx as nx

    most = MAX_UNROLLED_NODES // len(game.nodes)
    if not (isinstance(stages, numbers.Integral) and 1 <= stages <= most):
        raise ModelError(f"Unroll from 1 to {most:,} stages, not {stages!r}.")

    def at(name: str, stage: int) -> tuple[str, int]:
        source = source_of(name)
        stage -= source != name
        return source, min(stage, 0) if source in game.fixed else stage

    graph = nx.DiGraph(name=game.name)
    read = ancestors(game, game.nodes)
    for name in game.start_order:
        node = game.nodes[source_of(name)]
        if name != node.name and name in read and node.initial:
            graph.add_node(
                (node.name, -1), name=node.name, stage=-1, kind="initial", player=None, space=game.space(name)
            )
            sources = [start_name(game, parent) for parent in node.initial.parents if parent not in game.constants]
            graph.add_edges_from([(at(source, 0), (node.name, -1)) for source in sources], inter_stage=False)
    for stage in range(stages):
        for name, node in game.nodes.items():
            if stage == 0 or name not in game.fixed:
                graph.add_node(
                    (name, stage), name=name, stage=stage, kind=node.kind, player=node.player, space=node.space
                )
                for parent in node.parents:
                    if source_of(parent) in game.nodes:
                        graph.add_edge(at(parent, stage), (name, stage), inter_stage=parent.startswith(PREVIOUS))
    return graph
