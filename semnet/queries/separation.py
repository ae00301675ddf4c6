"""The unrolled graph of a game, and what d-separation says that one decision in it depends on."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import networkx as nx

from semnet.engine.rules import BEFORE_PLAY
from semnet.errors import SolverError
from semnet.model.game import Game
from semnet.model.nodes import PREVIOUS, Node, source_of
from semnet.queries.evidence import Place, read_at

LONGEST_WINDOW = 16
"""Where the horizon is cut short, a window that forgets is cut to this length."""
PLAYING = "still playing"


class Dependence(NamedTuple):
    """What the expected reward of a decision at one stage depends on, given what it knows."""

    values: set[Place]
    """The known values that matter."""
    rules: set[Place]
    """The nodes whose functions or policies matter."""


def window_length(node: Node) -> int:
    """The length of a `window` or `perfect_recall` memory, and 0 for any other node."""
    function = node.body and node.body.function
    made_by = getattr(function, "__module__", ""), getattr(function, "__qualname__", "").partition(".")[0]
    return len(node.space.parts) if made_by == ("semnet.model.memory", "window") else 0  # type: ignore[attr-defined]


def name_graph(game: Game) -> nx.DiGraph:
    """The nodes, with an edge wherever one reads another at the same stage or the one before."""
    graph = nx.DiGraph()
    graph.add_nodes_from(game.nodes)
    reads = [(source_of(parent), name) for name, node in game.nodes.items() for parent in node.parents]
    graph.add_edges_from(edge for edge in reads if edge[0] in game.nodes)
    return graph


def _longest_delay(game: Game) -> int:
    """At least the most stages that a chain of influence can span without meeting a node twice."""
    carried = {source_of(p) for node in game.nodes.values() for p in node.parents if p.startswith(PREVIOUS)}
    groups, delays = nx.condensation(name_graph(game)), dict[int, int]()
    for group in nx.topological_sort(groups):
        own = len(carried & groups.nodes[group]["members"])
        delays[group] = own + max(map(delays.__getitem__, groups.predecessors(group)), default=0)
    return max(delays.values())


class Unrolled:
    """Enough stages to show every chain of influence into a decision and out of it, however long the horizon.

    A window reads the values that it holds directly. Rewards read `PLAYING`, which reads the stops before it.
    `SolverError` says that `decisions` questions at each stage would take more than `steps` steps.
    """

    def __init__(self, game: Game, decisions: int, steps: float) -> None:
        self.game = game
        self.stops = [name for name, node in game.nodes.items() if node.kind == "stop"]
        lengths = {name: length for name, node in game.nodes.items() if (length := window_length(node))}
        short = {name: min(length, LONGEST_WINDOW) for name, length in lengths.items() if length < game.horizon - 1}
        self.stages = min(game.horizon, 2 * _longest_delay(game) + 3 + max(short.values(), default=0))
        if cut := game.horizon - self.stages:
            lengths = {name: length - cut for name, length in lengths.items()} | short
        self.windows = lengths
        edges = sum(1 + len(node.parents) * min(lengths.get(n, 1), self.stages) for n, node in game.nodes.items())
        if (needed := (decisions + 4) * self.stages**2 * edges) > steps:
            raise SolverError(f"The graph is too large to examine: about {needed:,} steps, and the limit is {steps:,}.")
        self.parents = {
            Place(name, BEFORE_PLAY): self._read(game.start_body(name).parents, 0) for name in game.start_order
        }
        self.certain: set[Place] = set()
        for stage in range(self.stages):
            self._add(stage)
        self.children: dict[Place, list[Place]] = {place: [] for place in self.parents}
        for place, parents in self.parents.items():
            for parent in parents:
                self.children[parent].append(place)

    def _read(self, names: Iterable[str], stage: int) -> list[Place]:
        return [read_at(self.game, name, stage) for name in names if source_of(name) in self.game.nodes]

    def _add(self, stage: int) -> None:
        playing = Place(PLAYING, stage)
        if gated := bool(self.stops and stage):
            self.parents[playing] = self._read(self.stops, stage - 1) + [Place(PLAYING, stage - 1)] * (stage > 1)
            self.certain.add(playing)
        for name, node in self.game.nodes.items():
            place = read_at(self.game, name, stage)
            if name in self.windows:
                held = range(max(0, stage + 1 - self.windows[name]), stage + 1)
                self.parents[place] = [source for at in held for source in self._read(node.parents[1:], at)]
            elif name not in self.game.fixed:
                self.parents[place] = self._read(node.parents, stage) + [playing] * (gated and node.kind == "reward")
            if node.kind not in ("chance", "decision"):
                self.certain.add(place)

    def known(self, decision: Place, through_windows: bool) -> set[Place]:
        """What a decision sees, and that the episode has gone on. Knowing a window is knowing what it holds."""
        stops = [Place(name, stage) for stage in range(decision.stage) for name in self.stops]
        opened = (
            {place: self.parents[place] for place in self.parents if place.name in self.windows}
            if through_windows
            else {}
        )
        return {decision, *stops, *_reach(self.parents[decision], opened)}

    def dependence(self, decision: Place, known: set[Place]) -> Dependence:
        """Shachter's Bayes ball, from the owner's rewards that the decision can change."""
        rewards = {node.name for node in self.game.rewards_of(str(self.game.nodes[decision.name].player))}
        from_child = [place for place in _reach([decision], self.children) if place.name in rewards]
        from_parent: list[Place] = []
        values, upward, downward = set(), set(), set()
        while from_child or from_parent:
            rising = bool(from_child)
            place = (from_child if rising else from_parent).pop()
            if place in known:
                values.add(place)
            if rising != (place in known) and place != decision and place not in upward:
                upward.add(place)
                from_child += self.parents[place]
            if place not in known and not (rising and place in self.certain) and place not in downward:
                downward.add(place)
                from_parent += self.children[place]
        return Dependence(values, upward)


def _reach(starts: Iterable[Place], edges: Mapping[Place, Sequence[Place]]) -> set[Place]:
    found = frontier = set(starts)
    while frontier:
        frontier = set(itertools.chain.from_iterable(edges.get(place, ()) for place in frontier)) - found
        found |= frontier
    return found
