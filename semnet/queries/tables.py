"""A game under a profile as a Bayes net: a table of conditional probabilities for each place."""

import itertools
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from semnet.engine import rules
from semnet.engine.rules import BEFORE_PLAY, LEGAL, Rule
from semnet.errors import SolverError
from semnet.model.declaration import Constant
from semnet.model.distributions import Binomial, Categorical, Distribution, Poisson, weighted_values
from semnet.model.game import Game
from semnet.model.nodes import PREVIOUS
from semnet.model.spaces import Finite, Integer, Space
from semnet.policies import Policy, Profile
from semnet.policies.mixtures import Blend, drawn, spans
from semnet.queries.elimination import MAX_ENTRIES, calibrate
from semnet.queries.evidence import Codes, Evidence, Place, read_at
from semnet.queries.likelihood import IMPOSSIBLE, likelihood

MAX_TABLES = 100_000
MAX_LISTED = 1024
"""With `whole`, a space of labels or integers up to this size is listed in full."""

State = Codes | None
"""The codes of a value, or None once the episode is over."""


@dataclass(frozen=True)
class Table:
    """`logs[*parents' states, state]` is a log-probability. An observed node has one state, and its likelihoods.

    `failures` holds the rows at which the function raises. They are filled evenly, and play must not reach them.
    """

    parents: tuple[Any, ...]
    states: tuple[State, ...]
    logs: np.ndarray
    failures: dict[int, tuple[Exception, list[float]]]


class Tabulator:
    """Makes tables, with at most `calls` calls of the game's functions. Raises `SolverError` where it cannot."""

    def __init__(self, game: Game, profile: Profile, calls: int, whole: bool = False) -> None:
        self.game, self.whole, self.limit = game, whole, calls
        self.calls = self.entries = 0
        self.gates = [PREVIOUS + name for name, node in game.nodes.items() if node.kind == "stop"]
        self.draws, self.rules = _player_rules(game, profile)
        self.rules |= {
            name: rules.node_rule(game, name) for name in (*game.start_order, *game.nodes) if name not in self.rules
        }
        self._made: dict[Any, Table] = {}

    def reads(self, place: Place) -> dict[str, Place]:
        """The parents of a place, by the name under which its rule reads them."""
        names = [*self.rules[place.name].inputs, *(self.gates if place.stage > 0 else ())]
        return {
            name: Place(name, BEFORE_PLAY) if name in self.draws else read_at(self.game, name, place.stage)
            for name in names
            if name != "stage"
        }

    def unrolled(self, wanted: Iterable[Place], evidence: Evidence) -> dict[Place, Table]:
        """The tables of these places and of all their ancestors, parents first."""
        parents: dict[Place, dict[str, Place]] = {}
        waiting = [*wanted, *evidence]
        while waiting:
            if (place := waiting.pop()) not in parents:
                parents[place] = self.reads(place)
                waiting += parents[place].values()
                _require(len(parents) <= MAX_TABLES, f"the unrolled net has more than {MAX_TABLES:,} nodes")
        before = {name: at for at, name in enumerate([*self.draws, *self.game.start_order])}
        order = {name: at for at, name in enumerate(self.game.nodes)} | before
        tables: dict[Place, Table] = {}
        for place in sorted(parents, key=lambda place: (place.stage, order[place.name])):
            given = {name: tables[parent].states for name, parent in parents[place].items()}
            given |= {"stage": ((place.stage,),)} if "stage" in self.rules[place.name].inputs else {}
            table = self.table(place.name, given, evidence.get(place), gated=place.stage > 0)
            tables[place] = _reading(table, [*parents[place].values()])
        return tables

    def table(self, name: str, given: dict[str, tuple[State, ...]], seen: Codes | None, gated: bool) -> Table:
        """The table of a name over the given states of what it reads. It is `gated` after the first stage."""
        key = (name, *given.items(), seen, gated)
        if key not in self._made:
            self._made[key] = self._tabulate(self.rules[name], given, seen, self.gates if gated else [])
        self.entries += self._made[key].logs.size
        _require(self.entries <= MAX_ENTRIES, f"its tables have more than {MAX_ENTRIES:,} entries")
        return self._made[key]

    def _tabulate(
        self, rule: Rule, given: dict[str, tuple[State, ...]], seen: Codes | None, gates: Sequence[str]
    ) -> Table:
        shape, space = [len(states) for states in given.values()], rule.space
        self._spend(math.prod(shape), rule)
        rows: list[Sequence[tuple[State, float]]] = []
        failures, kinds = {}, set()
        for row, combination in enumerate(itertools.product(*given.values())):
            at: dict[str, Any] = dict(zip(given, combination, strict=True))
            if None in combination or any(at[gate][0] for gate in gates):
                rows.append([] if seen else [(None, 0.0)])
                continue
            codes = [code for name in rule.inputs for code in at[name]]
            try:
                outcome = rule.outcome(*rule.decode(codes))
                if seen:
                    log, dense = likelihood(space, outcome, space.decode(seen))
                    rows.append([(seen, log)] if log > IMPOSSIBLE else [])
                    kinds |= {dense} if log > IMPOSSIBLE else set()
                else:
                    rows.append([(tuple(space.encode(v)), math.log(p)) for v, p in self._branches(rule, outcome)])
            except SolverError:
                raise
            except Exception as error:
                rows.append([])
                failures[row] = error, codes
        _require(
            len(kinds) < 2, f"the evidence on {rule.name!r} has a probability in some cases and a density in others"
        )
        states = (seen,) if seen else self._states(space, {state for row in rows for state, _ in row})
        _require(len(rows) * len(states) <= MAX_ENTRIES, f"the table of {rule.name!r} is too large")
        columns, logs = {state: at for at, state in enumerate(states)}, np.full((len(rows), len(states)), -np.inf)
        if entries := [(at, columns[state], log) for at, row in enumerate(rows) for state, log in row]:
            row_of, column_of, log_of = zip(*entries, strict=True)
            np.logaddexp.at(logs, (row_of, column_of), log_of)
        logs[list(failures)] = -math.log(len(states))
        return Table(tuple(given), states, logs.reshape(*shape, -1), failures)

    def _branches(self, rule: Rule, outcome: Any) -> Sequence[tuple[Any, float]]:
        if not rule.random:
            return [(outcome, 1.0)]
        size = _branch_count(outcome)
        _require(size < math.inf, f"{rule.name!r} has a continuous distribution")
        self._spend(size / 8, rule)
        return weighted_values(outcome, 1)

    def _states(self, space: Space, reached: set[State]) -> tuple[State, ...]:
        if self.whole and isinstance(space, Finite | Integer) and space.size <= MAX_LISTED:
            reached |= {tuple(space.encode(value)) for value in space.values()}
        return in_order(reached) or (tuple(slot.low for slot in space.slots),)

    def _spend(self, calls: float, rule: Rule) -> None:
        self.calls += math.ceil(calls)
        _require(self.calls <= self.limit, f"its tables pass {self.limit:,} rows at {rule.name!r}")

    def marginals(self, tables: dict[Place, Table]) -> tuple[float, dict[Place, np.ndarray]]:
        """The log-probability of the evidence, and each place's distribution given it if it is possible."""
        total, joints = calibrate([((*table.parents, place), table.logs) for place, table in tables.items()])
        found = {}
        for (place, table), joint in zip(tables.items(), joints, strict=False):
            rows = joint.reshape(-1, len(table.states))
            for row, (error, codes) in table.failures.items():
                if rows[row].max() > -np.inf:
                    raise self.rules[place.name].failure(error, None, place.stage, codes, None) from error
            found[place] = np.exp(rows).sum(axis=0)
        return total, found


def in_order(states: Iterable[State]) -> tuple[State, ...]:
    """Distinct states in the order of their codes, with the end of the episode last."""
    return tuple(sorted(set(states), key=lambda state: (state is None, state)))


def _reading(table: Table, parents: Sequence[Place]) -> Table:
    """A table over places. `stage` has one value there, and `x` and `prev_x` are one place if `x` is fixed."""
    logs = table.logs[..., 0, :] if "stage" in table.parents else table.logs
    distinct = list(dict.fromkeys(parents))
    if len(distinct) == len(parents):
        return replace(table, parents=tuple(parents), logs=logs)
    axes, kept = [distinct.index(parent) for parent in parents], range(len(distinct))
    rows = np.einsum(np.arange(logs[..., 0].size).reshape(logs.shape[:-1]), axes, kept)
    failures = {new: table.failures[old] for new, old in enumerate(rows.flat) if old in table.failures}
    return Table(tuple(distinct), table.states, logs.reshape(-1, len(table.states))[rows], failures)


def _require(holds: bool, otherwise: str) -> None:
    if not holds:
        raise SolverError(otherwise)


def _branch_count(outcome: Any) -> float:
    """About how many values an outcome has: infinitely many if it is continuous."""
    if not isinstance(outcome, Distribution):
        return 1
    outcome.check()
    if isinstance(outcome, Blend):
        return sum(_branch_count(part) for share, part in zip(outcome.weights, outcome.outcomes, strict=True) if share)
    if isinstance(outcome, Binomial | Poisson):
        return 64 + 18 * math.sqrt(outcome.expectation())
    return len(outcome.probabilities) if isinstance(outcome, Categorical) else outcome.support().size


def _player_rules(game: Game, profile: Profile) -> tuple[list[str], dict[str, Rule]]:
    """The names of the draws that pick each player's part of a mixture, and the rules of draws and decisions."""
    draws, found = [], {}
    for player in game.players:
        decisions = game.decisions_of(player)
        middles, lengths = zip(*spans([profile[node.name] for node in decisions]), strict=True)
        draw: dict[str, Space] = {}
        if len(lengths) > 1:
            draws.append(name := f"mixture of {player}")
            draw = {name: Integer(0, len(lengths) - 1)}
            found[name] = Rule(name, name, game.where, Constant(Categorical(lengths)), {}, draw[name], True)
        for node in decisions:
            found[node.name] = _decision_rule(game, [drawn(profile[node.name], middle) for middle in middles], draw)
    return draws, found


def _decision_rule(game: Game, policies: Sequence[Policy], draw: dict[str, Space]) -> Rule:
    """The rule of a decision that follows the policy that its draw picks. It reads only nodes and the draw."""
    domain, parts = policies[0].domain, [rules.policy_rule(game, policy) for policy in policies]
    legal = rules.legal_rule(game, domain) if domain.legal_body else None
    read = {name for rule in [*parts, *filter(None, [legal])] for name in rule.inputs}
    inputs = {name: game.space(name) for name in domain.names if name in read} | draw
    obey = rules.obedience_rule(game, domain) if legal else None

    def outcome(*values: Any) -> Any:
        known = dict(zip(inputs, values, strict=True))
        if legal:
            known[LEGAL] = legal.outcome(*[known[name] for name in legal.inputs])
        part = parts[values[-1] if draw else 0]
        played = part.outcome(*[known[name] for name in part.inputs])
        for action, _ in weighted_values(played, 1) if obey else ():
            obey.outcome(action, known[LEGAL])  # type: ignore[union-attr]
        return played

    return replace(parts[0], outcome=outcome, inputs=inputs)
