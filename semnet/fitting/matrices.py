"""One-shot games of any declaration as arrays of payoffs, and many of them as one batch."""

import contextlib
import itertools
import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from semnet.exact.sets import Sets
from semnet.model.distributions import weighted_values
from semnet.model.game import Game
from semnet.model.nodes import source_of
from semnet.policies import Profile, TablePolicy

MOST_CELLS = 2_000_000


def payoff_array(game: Game) -> np.ndarray | None:
    """Expected payoffs, `[chooser, action of the first chooser, of the second...]` in the order of `game.decisions`.

    None unless the game has one stage, in which each player has at most one finite choice and observes nothing.
    """
    if payoff_array not in game.memo:
        game.memo[payoff_array] = None
        # If a node fails, the general engines meet the same failure and say where it lies.
        with contextlib.suppress(Exception):
            game.memo[payoff_array] = _tabulated(game) if _is_one_shot(game) else None
    return game.memo[payoff_array]


def _is_one_shot(game: Game) -> bool:
    domains = game.domains.values()
    return (
        game.horizon == 1
        and 0 < len({domain.player for domain in domains}) == len(domains)
        and all(d.actions.finite and not d.legal_body and d.observations.size == 1 for d in domains)
        and math.prod(domain.actions.size for domain in domains) <= MOST_CELLS
        and all(node.space.finite for node in game.nodes.values() if node.kind == "chance")
        and not any(parent != source_of(parent) for node in game.nodes.values() for parent in node.parents)
    )


def _tabulated(game: Game) -> np.ndarray | None:
    """A row for each cell, which each chance node splits into a row for each of its values."""
    domains = list(game.domains.values())
    shape = [len(domain.choices) for domain in domains]
    cells, weights = np.arange(math.prod(shape)), np.ones(math.prod(shape))
    lineups = itertools.product(*(domain.choices for domain in domains))
    columns: dict[str, Sequence[Any]] = dict(zip(game.domains, zip(*lineups, strict=True), strict=True))
    constants = {name: itertools.repeat(value) for name, value in {**game.constant_values, "stage": 0}.items()}
    totals = {player: np.zeros(len(cells)) for player in game.players}
    for name, node in game.nodes.items():
        if node.body is None:
            continue
        parents = [columns[parent] if parent in columns else constants[parent] for parent in node.parents]
        found = [node.body(*row[1:]) for row in zip(range(len(cells)), *parents, strict=False)]
        if node.kind == "chance":
            if len(cells) * node.space.size > MOST_CELLS:
                return None
            branches = [(row, *branch) for row, law in enumerate(found) for branch in weighted_values(law, 1)]
            rows, found, chances = map(list, zip(*branches, strict=True))
            columns = {other: [column[row] for row in rows] for other, column in columns.items()}
            cells, weights = cells[rows], weights[rows] * chances
        if node.kind == "reward":
            totals[str(node.player)] += np.bincount(cells, weights * np.array(found, dtype=float), math.prod(shape))
        columns[name] = found if node.kind == "reward" else list(map(node.space.canonical, found))
    table = np.array([totals[domain.player] for domain in domains]).reshape(len(domains), *shape)
    return table if np.isfinite(table).all() else None


class Matrices:
    """One-shot games side by side. A *behaviour* has an entry for each action of each chooser of each game.

    `sets` has one set for each chooser, and with it `logit`, `greedy`, `normalised`, `total` and `uniform`.
    `payoffs[g]` is a game's `payoff_array`, and `entries[g][c]` is the slice of its chooser `c`.

    >>> import semnet as sn
    >>> batch = Matrices([sn.matrix_game([[3, 0], [5, 1]], [[3, 5], [0, 1]])])
    >>> batch.expected(batch.level0).tolist()
    [1.5, 3.0, 1.5, 3.0]
    """

    def __init__(self, games: Sequence[Game]) -> None:
        self.games = tuple(games)
        self.payoffs: list[np.ndarray] = [np.asarray(payoff_array(game)) for game in games]
        sizes = [size for table in self.payoffs for size in table.shape[1:]]
        starts = np.cumsum([0, *sizes])
        choosers = np.concatenate([np.arange(len(table)) for table in self.payoffs])
        self.sets = Sets(starts, np.concatenate([np.arange(size) for size in sizes]), choosers)
        slices = itertools.starmap(slice, itertools.pairwise(starts.tolist()))
        self.entries = [list(itertools.islice(slices, len(table))) for table in self.payoffs]

    @cached_property
    def level0(self) -> np.ndarray:
        """The behaviour of the declared level 0, which is uniform by default."""
        behaviour = self.sets.uniform()
        for game, entries in zip(self.games, self.entries, strict=True):
            if game.declared_level0 or game.level0_responses:
                for policy, where in zip(game.level0().values(), entries, strict=True):
                    seen = dict(zip(policy.domain.names, next(iter(policy.domain.observations.values())), strict=True))
                    behaviour[where] = list(policy.probabilities(**seen).values())
        return behaviour

    @cached_property
    def sources(self) -> np.ndarray:
        """For each entry, the one that it copies: the first player settles a policy that players share."""
        sources = np.arange(len(self.sets.of))
        for game, entries in zip(self.games, self.entries, strict=True):
            where = dict(zip(game.domains, entries, strict=True))
            for name, domain in game.domains.items():
                sources[where[name]] = sources[where[game.policy_uses[domain.policy][0].name]]
        return sources

    def expected(self, behaviour: np.ndarray) -> np.ndarray:
        """Each action's expected payoff, if the other choosers play the behaviour."""
        values = self._pairs @ behaviour
        for table, entries in self._others:
            for chooser, where in enumerate(entries):
                value = np.moveaxis(table[chooser], chooser, 0)
                for other in reversed(entries[:chooser] + entries[chooser + 1 :]):
                    value = value @ behaviour[other]
                values[where] = value
        return values

    def profile(self, position: int, behaviour: np.ndarray) -> Profile:
        """A behaviour as the policies of one game."""
        domains = zip(self.games[position].domains.items(), self.entries[position], strict=True)
        return {name: TablePolicy(domain, behaviour[None, where]) for (name, domain), where in domains}

    @cached_property
    def _others(self) -> list[tuple[np.ndarray, list[slice]]]:
        return [(table, entries) for table, entries in zip(self.payoffs, self.entries, strict=True) if len(table) != 2]

    @cached_property
    def _pairs(self) -> Any:
        """All games of two choosers as one sparse matrix."""
        from scipy.sparse import csr_array

        none = np.zeros(0, dtype=np.intp)
        cells: list[tuple[np.ndarray, ...]] = [(np.zeros(0), none, none)]
        for table, entries in zip(self.payoffs, self.entries, strict=True):
            if len(table) == 2:
                rows, columns = (axis.ravel() for axis in np.mgrid[entries[0], entries[1]])
                cells += [(table[0].ravel(), rows, columns), (table[1].ravel(), columns, rows)]
        values, rows, columns = map(np.concatenate, zip(*cells, strict=True))
        return csr_array((values, (rows, columns)), shape=(len(self.sets.of),) * 2)
