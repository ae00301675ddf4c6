"""Which observations can matter to a decision, and whether a player remembers all that matters."""

import itertools
from dataclasses import dataclass

import networkx as nx

from semnet.engine.rules import BEFORE_PLAY
from semnet.errors import unknown
from semnet.model import graphs
from semnet.model.domains import Domain
from semnet.model.game import Game
from semnet.model.members import refuse_population
from semnet.model.nodes import PREVIOUS, Node, source_of
from semnet.queries.evidence import Place, read_at
from semnet.queries.separation import Dependence, Unrolled, window_length

MAX_STEPS = 200_000_000


def requisite_observations(game: Game, decision: str, *, steps: int = MAX_STEPS) -> tuple[str, ...]:
    """The observations that can matter to a decision at some stage, whatever the functions and the other policies.

    Each of the rest is d-separated from the rewards that the decision can change.

    >>> import semnet as sn
    >>> net = sn.Net()
    >>> for coin in ("penny", "dime"):
    ...     _ = net.chance(sn.Finite(0, 1), name=coin)(lambda: sn.Bernoulli(0.5))
    >>> net.decision("guess", player="ann", actions=sn.Finite(0, 1), observes=["penny", "dime"])
    >>> _ = net.reward("ann", name="prize")(lambda guess, dime: guess == dime)
    >>> requisite_observations(net.iterate(horizon=10**6), "guess")
    ('dime',)
    """
    refuse_population(game, "A question about the graph")
    if decision not in game.domains:
        raise unknown("decision", decision, game.domains)
    node, names, graph = game.nodes[decision], game.domains[decision].names, Unrolled(game, 1, steps)
    found = {*game.constants, *(node.legal.parents if node.legal else ())}
    for stage in range(graph.stages):
        if found.issuperset(names):
            break
        place = Place(decision, stage)
        needs = graph.dependence(place, graph.known(place, through_windows=False))
        found.update(name for name in names if read_at(game, name, stage) in needs.values)
        if _varies_with_stage(game, place, needs):
            found.update(["stage"] if "stage" in names else [name for name in names if _is_clock(game, name)])
    return tuple(name for name in names if name in found)


def _varies_with_stage(game: Game, decision: Place, needs: Dependence) -> bool:
    """Whether the same observation may call for another action at another stage."""

    def timed(place: Place) -> bool:
        node = game.nodes.get(place.name)
        return place.name not in game.fixed and (
            place.stage != decision.stage or bool(node and "stage" in node.parents)
        )

    legal = game.nodes[decision.name].legal
    return game.horizon > 1 and (any(map(timed, needs.rules)) or bool(legal and "stage" in legal.parents))


def _is_clock(game: Game, name: str) -> bool:
    """Whether a name tells the time in some way: its distribution may change from stage to stage."""
    above = graphs.ancestors(game, [name])
    return any(other.startswith(PREVIOUS) or "stage" in game.nodes[other].parents for other in above)


@dataclass(frozen=True)
class Recall:
    """Whether a player has sufficient recall, and why. It is true or false as `sufficient` is."""

    sufficient: bool
    reason: str

    def __bool__(self) -> bool:
        return self.sufficient


def sufficient_recall(game: Game, player: str, *, steps: int = MAX_STEPS) -> Recall:
    """Whether the graph ensures that a player's decisions can be made best one at a time, as by backward induction.

    >>> from semnet.games import tiger
    >>> bool(sufficient_recall(tiger.game(horizon=1000), "agent"))
    True
    """
    refuse_population(game, "A question about the graph")
    decisions = game.decisions_of(player)
    for first, second in itertools.combinations(decisions, 2):
        if first.policy == second.policy and not _told_apart(game, game.domains[first.name], game.domains[second.name]):
            return Recall(False, f"{first.name!r} and {second.name!r} share a policy, which cannot tell them apart")
    graph, relies, untimed = Unrolled(game, len(decisions), steps), nx.DiGraph(), None
    own = {node.name for node in decisions}
    for stage, node in itertools.product(range(graph.stages), decisions):
        place = Place(node.name, stage)
        needs = graph.dependence(place, graph.known(place, through_windows=True))
        relies.add_edges_from((place, other) for other in sorted(needs.rules) if other.name in own)
        if not untimed and _varies_with_stage(game, place, needs) and not _knows_stage(game, node):
            untimed = node.name
    if not nx.is_directed_acyclic_graph(relies):
        loop = min((part for part in nx.strongly_connected_components(relies) if len(part) > 1), key=min)
        forgets, forgotten = min(
            (edge for edge in relies.subgraph(loop).edges if edge[0].stage >= edge[1].stage),
            key=lambda edge: (edge[0].stage, -edge[1].stage, -[*game.nodes].index(edge[0].name)),
        )
        if game.horizon == 1:
            forgets, forgotten = (Place(place.name, BEFORE_PLAY) for place in (forgets, forgotten))
        return Recall(False, f"{forgets} needs to know what {forgotten} did or saw")
    if untimed:
        return Recall(False, f"the best {untimed!r} may change with the stage, which it does not observe")
    return Recall(True, "its decisions can be made best one at a time")


def _told_apart(game: Game, first: Domain, second: Domain) -> bool:
    values = game.constant_values
    pairs = zip(first.names, second.names, strict=True)
    return any(a in values and b in values and values[a] != values[b] for a, b in pairs)


def _knows_stage(game: Game, decision: Node) -> bool:
    """Whether a decision observes the stage, or a window that holds it or whose padding shows it."""
    for name in decision.observes:
        memory = game.nodes.get(source_of(name))
        if memory and memory.initial and (length := window_length(memory)):
            sources, padding = memory.parents[1:], memory.initial()[0]
            marked = padding is None and (len(sources) > 1 or None not in game.space(sources[0]))
            if marked and ("stage" in sources or length + (name != memory.name) >= game.horizon):
                return True
    return "stage" in decision.observes
