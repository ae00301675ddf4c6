"""Split a log's cells into those that can be scored at once and those that depend on something unobserved."""

from functools import cache

import numpy as np

from semnet.fitting.factors import Factor, Scores
from semnet.fitting.records import Records
from semnet.policies import Policy, Profile


def factor_of(records: Records, name: str, policy: Policy | None) -> Factor:
    """The factors of nodes are kept with the records, so that their kernels serve every profile."""
    if policy is None and (Factor, name) not in records.memo:
        records.memo[Factor, name] = Factor(records.game, name)
    return Factor(records.game, name, policy) if policy else records.memo[Factor, name]


class Evidence:
    """A known cell is `closed` if all that it depends on is known, and else `open`. Implied cells are neither.

    `head` has for each episode the number of stages up to its last open cell.
    """

    def __init__(self, records: Records, profile: Profile) -> None:
        self.records, cells, game = records, records.cells, records.game
        self.factor = cache(lambda name, policy: factor_of(records, name, policy))
        self.closed: dict[str, np.ndarray] = {}
        self.open: dict[str, np.ndarray] = {}
        """A flag for each row, for the names that have an open cell."""
        self.head = np.zeros(records.episodes, dtype=np.intp)
        for name in cells.names:
            rows = cells.own(name)
            if not len(rows := rows[cells.known(name, rows) & ~cells.implied[name][rows]]):
                continue
            rule = cells.rule(name)
            parents = [*(rule.rule.inputs if rule else ()), *(profile[name].reads if name in profile else ())]
            closed = cells.all_known([parent for parent in parents if parent not in game.constants], rows)
            if closed.any():
                self.closed[name] = rows[closed]
            if len(rows := rows[~closed]):
                self.open[name] = np.zeros(len(records.row_stage), dtype=bool)
                self.open[name][rows] = True
                np.maximum.at(self.head, records.row_episode[rows], records.row_stage[rows] + 1)

    def scores(self, name: str, policy: Policy | None, skipped: np.ndarray | None = None) -> Scores:
        """For each episode, the likelihood of a name's closed cells after its first `skipped` stages."""
        records, cells, rows = self.records, self.records.cells, self.closed[name]
        if skipped is not None:
            rows = rows[records.row_stage[rows] >= skipped[records.row_episode[rows]]]
        found = self.factor(name, policy).scores(
            cells.at(rows),
            cells.codes[name][rows],
            cells.when(name, rows),
            lambda some: cells.errors_at(cells.errors, rows[some]),
        )
        if policy is None and (impossible := found.logs == -np.inf).any():
            row = rows[impossible.argmax()]
            value = records.game.space(name).decode(cells.codes[name][row].tolist())
            raise records.error(row, f"{name!r} cannot be {value!r}{cells.parents(name, row)}.")
        return found.products(records.row_episode[rows], records.episodes)
