"""Sum out what a log leaves unobserved, exactly: one forward pass over the hidden states of many episodes at once."""

from collections.abc import Iterable
from functools import cache

import numpy as np

from semnet.engine.rules import BEFORE_PLAY
from semnet.exact.budget import LIMIT, Budget, NotFinite, TooLarge
from semnet.exact.outcomes import Outcomes, States, Store
from semnet.exact.plan import Plan, Steps
from semnet.fitting.evidence import Evidence
from semnet.fitting.factors import Scores
from semnet.fitting.records import Records
from semnet.fitting.rowwise import Columns, distinct_rows
from semnet.model.nodes import PREVIOUS, source_of
from semnet.policies import Profile, UniformPolicy

MAX_CODES = 2**24
"""The most numbers that hold the hidden states of one batch of episodes."""
_TRIED, _ROW_WORK, _MOST_PER_ROW = 16, 5, 10**5


class _Crowded(TooLarge):
    """A batch has too many states to hold."""


def summed_out(evidence: Evidence, profile: Profile, episodes: np.ndarray) -> Scores:
    """The likelihood of the open cells of some episodes, under a profile without mixtures.

    Raises `NotFinite` or `TooLarge` if their hidden states cannot be listed.
    """
    memo = evidence.records.memo
    found = _in_batches(evidence, profile, episodes, memo.get(_is_rounded, False))[0]
    if _is_rounded not in memo and np.isinf(found.logs).any():
        memo[_is_rounded] = _is_rounded(evidence.records)
        return summed_out(evidence, profile, episodes) if memo[_is_rounded] else found
    return found


def _is_rounded(records: Records) -> bool:
    """Whether no play gives the log unless its reals were rounded. Refuses a log that no play gives even so.

    To allow for rounding in every log would let a reward of exactly 1 stand for a hidden 1.3 as well.
    """
    anything: Profile = {name: UniformPolicy(domain) for name, domain in records.game.domains.items()}
    evidence = Evidence(records, anything)
    for rounded in (False, True):
        try:
            lost = _in_batches(evidence, anything, np.flatnonzero(evidence.head), rounded)[1]
        except NotFinite, TooLarge:
            return True
        if not lost:
            return rounded
    row, name = min(lost)
    value = records.game.space(name).decode(records.codes[name][row].tolist())
    raise records.error(row, f"{name!r} cannot be {value!r} here, whatever the unobserved values were.")


def _in_batches(
    evidence: Evidence, profile: Profile, episodes: np.ndarray, rounded: bool
) -> tuple[Scores, list[tuple[int, str]]]:
    """The scores, and the row and name of some cells that left their episode with no state."""
    found, budget = Scores.certain(len(episodes)), Budget(LIMIT + _MOST_PER_ROW * evidence.head[episodes].sum())
    plan, first, size = Plan(evidence.records.game, profile, list(evidence.open), informed=False), 0, 2**16
    lost: list[tuple[int, str]] = []
    while first < len(episodes):
        mine = slice(first, first + size)
        try:
            batch = _Pass(evidence, plan, episodes[mine], budget, rounded)
            found.logs[mine], found.densities[mine] = batch.run()
        except _Crowded:
            if (size := min(size, len(episodes) - first)) == 1:
                raise
            size = max(size // 16, 1)
        else:
            first = mine.stop
            lost += batch.lost
    return found, lost


class _Pass:
    """A state is an episode of the batch, with values for the names in `hidden`. The rest are in the records."""

    def __init__(self, evidence: Evidence, plan: Plan, episodes: np.ndarray, budget: Budget, rounded: bool) -> None:
        self.evidence, self.plan, self.budget, self.cells = evidence, plan, budget, evidence.records.cells
        self.game, self.heads, self.starts = plan.game, evidence.head[episodes], self.cells.starts[episodes]
        self.owner, self.weights = np.arange(len(episodes)), Scores.certain(len(episodes))
        self.hidden: dict[str, np.ndarray] = {}
        self.stage, self.inexact = 0, list(self.cells.errors) if rounded else []
        self.lost: list[tuple[int, str]] = []

    def run(self) -> Scores:
        plan, ended = self.plan, []
        self._play(plan.start, plan.carried, before_play=True)
        sources = [source_of(name) for name in plan.carried]
        while len(self.owner):
            last = self.stage + 1 == self.heads[self.owner].max()
            self._play(plan.stage, [] if last else sources, before_play=False)
            self.stage += 1
            if (over := self.heads[self.owner] == self.stage).any():
                ended.append((self.owner[over], *self.weights.at(over)))
                self._keep(np.flatnonzero(~over))
            self.hidden = {n: self._carried(n) for n in plan.carried if source_of(n) in self.hidden}
        owners, *parts = map(np.concatenate, zip((self.owner, *self.weights), *ended, strict=True))
        return Scores(*parts).sums(owners, len(self.heads))

    def _carried(self, name: str) -> np.ndarray:
        codes = self.hidden[source_of(name)]
        has_flag = name.startswith(PREVIOUS) and self.cells.codes[name].shape[1] > codes.shape[1]
        return np.column_stack([np.ones(len(codes)), codes]) if has_flag else codes

    def _play(self, steps: Steps, kept: Iterable[str], before_play: bool) -> None:
        """Add the names that something still to come depends on, and forget each after its last reader."""
        reads, alive, todo = self.plan.start_reads if before_play else self.plan.reads, set(kept), []
        rows = np.unique(self.starts[self.owner]) + self.stage
        for name, _ in reversed(steps):
            is_open = name in self.evidence.open and self.evidence.open[name][rows].any()
            if is_open or (name in alive and not self.cells.known(name, rows).all()):
                todo.append((name, set(alive)))
                alive.update(reads(name))
        self._forget(alive)
        for name, wanted in reversed(todo):
            if len(self.owner):
                self._add(name, name in wanted, BEFORE_PLAY if before_play else self.stage)
                self._forget(wanted)

    def _columns(self, states: np.ndarray) -> Columns:
        rows, hidden = self.starts[self.owner[states]] + self.stage, self.hidden
        return cache(lambda name: hidden[name][states] if name in hidden else self.cells.codes[name][rows])

    def _scores(self, name: str, states: np.ndarray, codes: np.ndarray, stage: int) -> Scores:
        rows, cells = self.starts[self.owner[states]] + self.stage, self.cells
        return self.evidence.factor(name, self.plan.fixed.get(name)).scores(
            self._columns(states),
            codes,
            np.full(len(states), stage),
            lambda at: cells.errors_at(self.inexact, rows[at]),
        )

    def _add(self, name: str, wanted: bool, stage: int) -> None:
        self.budget.where = f"at {name!r} in stage {self.stage}"
        self.budget.spend(len(self.owner) * _ROW_WORK * (1 + len(self.hidden)))
        if name in self.evidence.open:
            rows = self.starts[self.owner] + self.stage
            seen = np.flatnonzero(self.evidence.open[name][rows])
            found = self._scores(name, seen, self.cells.codes[name][rows[seen]], stage)
            self.weights.logs[seen] += found.logs
            self.weights.densities[seen] += found.densities
            if not (possible := self.weights.logs > -np.inf).all():
                survivors = np.bincount(self.owner, possible)[self.owner]
                self.lost += [(row, name) for row in rows[survivors == 0][:1].tolist()]
                self._keep(np.flatnonzero(possible))
        codes = self.cells.codes[name][self.starts[self.owner] + self.stage]
        if not wanted or not len(unknown := np.flatnonzero(blank := np.isnan(codes[:, 0]))):
            return
        if not self.cells.is_random(name):
            codes[unknown] = self.evidence.factor(name, None).value(
                self._columns(unknown), np.full(len(unknown), stage)
            )
            self.hidden[name] = codes
            return
        parents, values, logs = (self._tried if self.game.space(name).size <= _TRIED else self._listed)(
            name, unknown, stage
        )
        self._keep(np.concatenate([parents, rest := np.flatnonzero(~blank)]))
        self.weights.logs[: len(parents)] += logs
        self.hidden[name] = np.vstack([values, codes[rest]])

    def _hold(self, name: str, states: int) -> None:
        width = sum(codes.shape[1] for codes in [*self.hidden.values(), self.cells.codes[name]])
        if states * (width + 3) > MAX_CODES:
            raise _Crowded(states * (width + 3), MAX_CODES, self.budget.where)

    def _tried(self, name: str, states: np.ndarray, stage: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Score every value of a small space, which compiles whatever the parents are."""
        space = self.game.space(name)
        table = np.array([space.encode(value) for value in space.values()], dtype=float)
        self._hold(name, len(states) * len(table))
        parents, values = states.repeat(len(table)), np.tile(table, (len(states), 1))
        possible = (logs := self._scores(name, parents, values, stage).logs) > -np.inf
        return parents[possible], values[possible], logs[possible]

    def _listed(self, name: str, states: np.ndarray, stage: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Ask the exact engine for the outcomes of each distinct combination of parents."""
        game, columns, store = self.game, self._columns(states), Store.of(self.game, None)
        reads = (self.plan.start_reads if stage == BEFORE_PLAY else self.plan.reads)(name)
        firsts, kinds = distinct_rows([columns(parent) for parent in reads], len(states))
        policy, outcomes = self.plan.fixed.get(name), Outcomes(store, self.budget)
        numbers = {
            parent: np.array(
                [store.pool(parent).number(game.space(parent).decode(c)) for c in columns(parent)[firsts].tolist()]
            )
            for parent in reads
        }
        asked = States(numbers, len(firsts), stage)
        branches = outcomes.of_policy(policy, asked) if policy else outcomes.of_node(name, asked)
        self._hold(name, int(np.bincount(branches.row)[kinds].sum()))
        self.budget.edges = 0
        parents, places = branches.spread(kinds, self.budget)
        met, which = np.unique(branches.value, return_inverse=True)
        table = np.array([game.space(name).encode(value) for value in store.pool(name).take(met)], dtype=float)
        return states[parents], table[which[places]], np.log(branches.weight[places])

    def _keep(self, states: np.ndarray) -> None:
        self.owner, self.weights = self.owner[states], self.weights.at(states)
        self.hidden = {name: codes[states] for name, codes in self.hidden.items()}

    def _forget(self, alive: set[str]) -> None:
        if self.hidden.keys() <= alive:
            return
        self.hidden = {name: codes for name, codes in self.hidden.items() if name in alive}
        firsts, kinds = distinct_rows([self.owner[:, None] * 1.0, *self.hidden.values()], len(self.owner))
        merged = self.weights.sums(kinds, len(firsts))
        self._keep(firsts)
        self.weights = merged
