"""Exchange with pgmpy: a finite game under a profile as a Bayes net, and a Bayes net as a semnet net."""

import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import networkx as nx
import numpy as np

from semnet.engine.rules import BEFORE_PLAY
from semnet.errors import ModelError, SolverError, unknown
from semnet.extras import require
from semnet.model.distributions import Categorical
from semnet.model.game import Game
from semnet.model.members import refuse_population
from semnet.model.net import Net
from semnet.model.nodes import PREVIOUS, RESERVED, source_of
from semnet.model.spaces import Finite
from semnet.policies import as_profile
from semnet.queries.beliefs import label
from semnet.queries.elimination import MAX_ENTRIES
from semnet.queries.evidence import Place, read_at
from semnet.queries.tables import MAX_TABLES, State, Table, Tabulator, in_order

MAX_CALLS = 1_000_000
OVER = "episode over"
"""The state of every node after a stop."""
ROUNDING = 0.01
"""How far pgmpy lets the sum of a distribution be from 1."""


def _pgmpy() -> tuple[Any, Any]:
    require("pgmpy", extra="pgmpy", purpose="Exchanging networks")
    from pgmpy import models
    from pgmpy.factors.discrete import TabularCPD

    return models, TabularCPD


def to_pgmpy(game: Game, profile: Mapping[str, Any] | None = None, *, dynamic: bool = False) -> Any:
    """A finite game as a pgmpy network in which decisions follow `profile`, which is level 0 wherever it is silent.

    The variables are `(name, stage)` as in `Game.unroll`, or plain names if the game has one stage. With `dynamic`,
    the result is a `DynamicBayesianNetwork` of two slices.

    >>> from semnet.games import tiger
    >>> to_pgmpy(tiger.game(horizon=2), {"act": "listen"}).get_cpds(("tiger", -1)).values.tolist()
    [0.5, 0.5]
    """
    refuse_population(game, "Export")
    if not isinstance(game, Game):
        raise ModelError(f"to_pgmpy() needs a game, as net.iterate() returns, not {game!r}.")
    models, make = _pgmpy()
    tabulator = Tabulator(game, as_profile(game, profile), MAX_CALLS, whole=True)
    try:
        if game.horizon * len(game.nodes) > MAX_TABLES:
            raise SolverError(f"the unrolled net has more than {MAX_TABLES:,} nodes")
        unrolled = tabulator.unrolled([read_at(game, n, t) for t in range(game.horizon) for n in game.nodes], {})
        if any(table.failures for table in unrolled.values()):
            tabulator.marginals(unrolled)
        tables = _slices(tabulator, unrolled) if dynamic else unrolled
    except SolverError as reason:
        raise SolverError(f"The game {game.name!r} cannot be a pgmpy network: {reason}.") from None

    def variable(place: Place) -> Any:
        if dynamic:
            return tuple(place)
        if game.horizon == 1:
            return place.name
        return source_of(place.name), place.stage if place.name.startswith(PREVIOUS) else max(place.stage, 0)

    states = {}
    for place, table in tables.items():
        space = tabulator.rules[place.name].space if place.name in tabulator.rules else game.space(place.name)
        states[place] = [OVER if state is None else label(space.decode(state)) for state in table.states]
    network = models.DynamicBayesianNetwork() if dynamic else models.DiscreteBayesianNetwork()
    edges = [(variable(parent), variable(place)) for place, table in tables.items() for parent in table.parents]
    if dynamic:
        network.add_nodes_from(dict.fromkeys(place.name for place in tables))
        network.add_edges_from(edges)
    else:
        network.add_nodes_from(map(variable, tables))
        # pgmpy's own method searches for a cycle at each edge, in time that grows with the horizon.
        nx.DiGraph.add_edges_from(network, edges)
    network.cpds += [
        make(
            variable(place),
            len(table.states),
            np.exp(table.logs).reshape(-1, len(table.states)).T,
            list(map(variable, table.parents)),
            table.logs.shape[:-1],
            {variable(other): states[other] for other in (place, *table.parents)},
        )
        for place, table in tables.items()
    ]
    return network


def _slices(tabulator: Tabulator, unrolled: dict[Place, Table]) -> dict[Place, Table]:
    """Two slices with the same variables and the same edges within each, as pgmpy needs.

    `prev_x`, `stage` and the fixed nodes are variables of every slice, which slice 1 copies from slice 0.
    """
    game = tabulator.game
    reached: dict[str, set[State]] = {}
    for place, table in unrolled.items():
        reached.setdefault(place.name, set()).update(table.states)
    before = [place.name for place in unrolled if place.stage == BEFORE_PLAY]
    played = [name for name in game.nodes if name not in game.fixed]
    reads = {name: [*tabulator.rules[name].inputs] for name in before}
    reads |= {name: list(dict.fromkeys([*tabulator.rules[name].inputs, *tabulator.gates])) for name in played}
    if any("stage" in read for read in reads.values()):
        reached["stage"] = {(stage,) for stage in range(game.horizon)}
    for name in [*before, *tabulator.gates]:
        reached[name] = reached.get(name, set()) | reached.get(source_of(name), set())
    states = {name: in_order(found) for name, found in reached.items()}

    def copying(name: str, within: Sequence[str], rule: Callable[[Any], State]) -> Table:
        source = source_of(name)
        chosen = np.array([[rule(old) == new for new in states[name]] for old in states[source]])
        shape = [*(len(states[parent]) for parent in within), *chosen.shape]
        parents = (*(Place(parent, 1) for parent in within), Place(source, 0))
        return Table(parents, states[name], np.broadcast_to(np.where(chosen, 0, -np.inf), shape), {})

    def starting(name: str, state: State) -> Table:
        return Table((), states[name], np.where([state == other for other in states[name]], 0, -np.inf), {})

    tables = {}
    for name, read in reads.items():
        table = tabulator.table(name, {parent: states[parent] for parent in read}, None, gated=name not in before)
        logs = _restricted(table, states[name])
        for at in (0, 1):
            tables[Place(name, at)] = Table(tuple(Place(parent, at) for parent in read), states[name], logs, {})
        if name in before:
            tables[Place(name, 1)] = copying(name, read, lambda old: old)
    for gate in (gate for gate in tabulator.gates if gate not in before):
        tables |= {Place(gate, 0): starting(gate, (0,)), Place(gate, 1): copying(gate, [], lambda old: old)}
    if "stage" in states:
        tables[Place("stage", 0)] = starting("stage", (0,))
        tables[Place("stage", 1)] = copying("stage", [], lambda old: (min(old[0] + 1, game.horizon - 1),))
    # pgmpy's DBNInference needs the same variables at both ends of the edges between slices.
    for name in filter(lambda name: name != source_of(name), states):
        table = tables[after := Place(source_of(name), 1)]
        shape = (len(states[name]), *table.logs.shape)
        tables[after] = Table((Place(name, 0), *table.parents), table.states, np.broadcast_to(table.logs, shape), {})
    if sum(table.logs.size for table in tables.values()) > MAX_ENTRIES:
        raise SolverError(f"its slices have more than {MAX_ENTRIES:,} entries")
    return tables


def _restricted(table: Table, states: Sequence[State]) -> np.ndarray:
    """A table's logs over these states. A row that leads to others lies past the horizon, and is filled evenly."""
    columns = {state: column for column, state in enumerate(table.states)}
    padded = np.concatenate([table.logs, np.full_like(table.logs[..., :1], -np.inf)], axis=-1)
    logs = padded[..., [columns.get(state, -1) for state in states]]
    logs[np.exp(logs).sum(axis=-1) < 1 - 1e-9] = -np.log(len(states))
    return logs


def from_pgmpy(
    network: Any,
    decisions: Mapping[Any, str] | Iterable[Any] = (),
    *,
    names: Mapping[Any, str] | None = None,
) -> Net:
    """A pgmpy `DiscreteBayesianNetwork` as a net, to which rewards can be added.

    `decisions` maps nodes to players, or lists the nodes of one player called "player". Each observes its parents,
    and its CPD becomes its level 0. `names` renames nodes; otherwise `("x", 2)` becomes `x_2`.

    >>> from semnet.games import stackelberg
    >>> net = from_pgmpy(to_pgmpy(stackelberg.game()), {"market": "nature"})
    >>> _ = net.reward("nature", name="trade")(lambda q1, q2: q1 + q2)
    >>> net.iterate().players
    ('nature',)
    """
    models, tabular = _pgmpy()
    if not isinstance(network, models.DiscreteBayesianNetwork):
        raise ModelError(f"from_pgmpy() needs a DiscreteBayesianNetwork, not a {type(network).__name__}.")
    if not isinstance(decisions, Mapping):
        decisions = dict.fromkeys([decisions] if isinstance(decisions, str) else decisions, "player")
    named = {node: "_".join(map(str, node)) if isinstance(node, tuple) else str(node) for node in network}
    for node in (*decisions, *(names or ())):
        if node not in named:
            raise unknown("node", node, map(str, named))
    named |= names or {}
    cpds = {cpd.variable: cpd for cpd in network.cpds}
    for node, name in named.items():
        if name in RESERVED or str(name).startswith(PREVIOUS):
            raise ModelError(f"The name {name!r} is reserved. Rename the node with names={{{node!r}: ...}}.")
        if node not in decisions and not isinstance(cpds.get(node), tabular):
            raise ModelError(f"{node!r} has no TabularCPD. Add one to the network.")
    states = {node: cpd.state_names[node] for node, cpd in cpds.items()}
    for cpd in cpds.values():
        states = cpd.state_names | states
    net = Net(network.name or "network")
    for node, name in named.items():
        if node not in states:
            raise ModelError(f"No CPD says what the states of {node!r} are. Add one to the network.")
        space, parents = Finite(list(states[node])), list(network.predecessors(node))
        read = [named[parent] for parent in parents]
        if node in decisions:
            net.decision(name, player=decisions[node], actions=space, observes=read)
        if node in cpds:
            declare = (
                net.level0(name, parents=read) if node in decisions else net.chance(space, name=name, parents=read)
            )
            declare(_conditional(cpds[node], parents, states))
    return net


def _conditional(cpd: Any, parents: Sequence[Any], states: Mapping[Any, Sequence[Any]]) -> Callable[..., Categorical]:
    """A CPD as a function of its parents' values. States are matched by name, and sums are made exactly 1."""
    node = cpd.variable
    if set(cpd.variables[1:]) != set(parents):
        raise ModelError(f"The CPD of {node!r} is given {cpd.variables[1:]}, but the node's parents are {parents}.")
    for parent in parents:
        if set(cpd.state_names[parent]) != set(states[parent]):
            raise ModelError(
                f"The CPD of {node!r} gives {parent!r} the states {cpd.state_names[parent]}, not {states[parent]}."
            )
    values = np.asarray(cpd.values, dtype=float).transpose([cpd.variables.index(other) for other in (*parents, node)])
    values = values.reshape(-1, len(states[node]))
    sums = values.sum(axis=1, keepdims=True)
    if not ((values >= 0).all() and (abs(sums - 1) <= ROUNDING + 1e-5).all()):
        raise ModelError(f"Each column of the CPD of {node!r} must be probabilities with sum 1.")
    rows = zip(
        itertools.product(*(cpd.state_names[parent] for parent in parents)), (values / sums).tolist(), strict=True
    )
    table = {given: dict(zip(states[node], row, strict=True)) for given, row in rows}

    def conditional(*given: Any) -> Categorical:
        return Categorical(table[given])

    return conditional
