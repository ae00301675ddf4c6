"""One sweep of a logit response, for many lineups of opponents and many ladders at once.

Opponents keep their levels for an episode, so arrays are `[state, edge or entry, lineup, ladder]`. Products of
matrices take the last two axes as one.
"""

from collections.abc import Sequence
from functools import cache, cached_property, lru_cache
from typing import Any

import numpy as np
from scipy import sparse

from semnet.exact import ExactGame
from semnet.exact.layers import LOG_TREMBLE, Layer, log_or_tremble
from semnet.exact.sets import Sets

_RARE = np.exp(LOG_TREMBLE / 2)
_DENSE = 4000
"""Up to this many cells, a dense product takes less time than calling a sparse one."""


class Passes:
    """A finite game as a chain of moves. `own[player]` has a player's entries and its sets."""

    def __init__(self, model: ExactGame) -> None:
        self._model, layers, sets = model, model.layers, model.sets
        self.own = {player: sets.among(np.flatnonzero(sets.player == player)) for player in set(sets.player.tolist())}
        firsts = [at for at, layer in enumerate(layers) if layer.entry is not None]
        self._opening = layers[: min(firsts, default=0)]
        move = cache(lambda *layers: _Move(model, layers, self.own[layers[0].player][0]))
        self._moves = [move(*layers[a:b]) for a, b in zip(firsts, [*firsts[1:], None], strict=False)]
        self._start = np.ones(1)
        for layer in self._opening:
            self._start = layer.forward(self._start, np.zeros(0))
        self._turns = {p: [at for at, move in enumerate(self._moves) if move.player == p] for p in self.own}
        self.recalling = {player for player in self.own if _recalls(model, player)}
        """The players whose beliefs do not depend on their own play."""

    def values(self, player: int, faced: np.ndarray, log_weights: np.ndarray, precisions: np.ndarray) -> np.ndarray:
        """The worth of `[own entry, ladder]`, under the beliefs that `faced` gives.

        As in `ExactGame.sweep`, a set that lies in one layer turns to its logit choice when the induction comes to it.
        """
        moves, later = self._moves, np.zeros((0, log_weights.size))
        plays, pooling = faced.reshape(len(faced), -1), _pooling(*log_weights.shape)
        reach, masses = self._beliefs(player, faced, log_weights)
        values = np.zeros_like(masses)
        with np.errstate(over="ignore"):
            for at in range(len(moves) - 1, self._turns[player][0] - 1, -1):
                move = moves[at]
                worth = _product(move.back, later)
                worth += move.paid[player]
                if move.player == player:
                    values[move.own] += (here := move.total(worth * reach[at], pooling) / masses[move.own])
                if move.player == player and move.settles:
                    chosen = logit(move.sets, here, precisions).dot(pooling.T)
                    if len(move.recurring):
                        chosen[move.recurring] = plays[move.entries[move.recurring]]
                    worth *= chosen.take(move.place, axis=0)
                else:
                    worth *= plays.take(move.entry, axis=0)
                later = move.by_state.dot(worth)
        return values

    def _beliefs(
        self, player: int, faced: np.ndarray, log_weights: np.ndarray
    ) -> tuple[dict[int, np.ndarray], np.ndarray]:
        """At the player's moves, the weight of each edge's state with each lineup; and that of each own entry's set."""
        moves, last, sets = self._moves, self._turns[player][-1], self.own[player][1]
        plays, pooling = faced.reshape(len(faced), -1), _pooling(*log_weights.shape)
        reach: dict[int, np.ndarray] = {}

        def masses() -> np.ndarray:
            found = np.zeros((len(sets.of), pooling.shape[1]))
            for at, edges in reach.items():
                found[moves[at].own] += moves[at].total(edges, pooling)
            return found

        states = self._start[:, None] * np.exp(log_weights).ravel()
        for at, move in enumerate(moves[: last + 1]):
            edges = states.take(move.source, axis=0)
            if move.player == player:
                reach[at] = edges
            if at < last:
                states = _product(move.ahead, edges * plays.take(move.entry, axis=0))
        if (plain := masses()).min() >= _RARE:
            return reach, plain
        # Where play hardly reaches a set, trembles decide the beliefs, and their products need logarithms.
        rare = (plain < _RARE).any(axis=0)
        logs = self._log_reach(last, faced[..., rare], log_weights[..., rare])
        top, columns = np.full((len(self._model.sets), rare.sum()), -np.inf), np.tile(rare, len(log_weights))
        for at in reach:
            np.maximum.at(top, moves[at].set_of, logs[at].max(axis=1))
        for at, edges in reach.items():
            scaled = np.exp(logs[at] - top[moves[at].set_of, None])
            edges[:, columns] = scaled.reshape(len(scaled), -1)[moves[at].source]
        return reach, masses()

    def _log_reach(self, last: int, faced: np.ndarray, log_weights: np.ndarray) -> list[np.ndarray]:
        """The log-probability of each state and lineup, at the moves up to `last`."""
        sets = self._model.sets
        logs, reach, found = log_or_tremble(faced, sets.sizes[sets.of, None, None]), log_weights[None], []
        for layer in [*self._opening, *(layer for move in self._moves[:last] for layer in move.layers)]:
            if layer.entry is not None:
                found.append(reach)
            edges, firsts = self._arrivals[layer]
            steps = layer.log_weight[edges, None, None] if layer.entry is None else logs[layer.entry[edges]]
            reach = np.logaddexp.reduceat(reach[layer.source[edges]] + steps, firsts)
        return [*found, reach]

    @cached_property
    def _arrivals(self) -> dict[Layer, tuple[np.ndarray, np.ndarray]]:
        """The edges that go on, in the order of their targets, and the first into each target."""
        found = {}
        for layer in set(self._model.layers):
            edges = np.argsort(layer.target, kind="stable")[: np.count_nonzero(layer.target < layer.size)]
            found[layer] = edges, np.searchsorted(layer.target[edges], np.arange(layer.size))
        return found


class _Move:
    """A layer of decision and the layers of chance that follow it, as matrices on the decision's edges.

    `ahead` carries probability to the states of the next move. An edge is worth `paid`, plus `back` times their values.
    """

    def __init__(self, model: ExactGame, layers: Sequence[Layer], owned: np.ndarray) -> None:
        self.layers, first = layers, layers[0]
        assert first.entry is not None
        self.player, self.source, self.entry = first.player, first.source, first.entry
        self.set_of = model.sets_of(first)
        self.entries, self.sets = model.sets.among(np.unique(self.set_of))
        self.place, self.own = np.searchsorted(self.entries, first.entry), _run(np.searchsorted(owned, self.entries))
        """Where each edge's entry stands among the move's, and where those stand among the player's."""
        self.recurring = np.flatnonzero(model.recurring[model.sets.of[self.entries]])
        self.settles = len(self.recurring) < len(self.entries)
        steps, paid, discount = list[Any](), np.zeros((layers[-1].size, len(model.game.players))), 1.0
        for layer in reversed(layers):
            # A decision's edges stay apart, since their probabilities come later.
            rows, height = (
                (np.arange(len(layer.source)), len(layer.source)) if layer is first else (layer.source, layer.states)
            )
            weights = np.ones(len(rows)) if layer is first else layer.weight
            on = layer.target < layer.size
            step = _matrix(weights[on], rows[on], layer.target[on], (height, layer.size))
            paid, discount = layer.discount * step.dot(paid), discount * layer.discount
            if layer.rewards is not None:
                np.add.at(paid, rows, (weights * layer.rewards).T)
            if steps and _is_worth_merging(step, steps[-1]):
                step = step @ steps.pop()
            steps.append(step)
        self.paid, self.back = paid.T[:, :, None].copy(), [discount * steps[0], *steps[1:]]
        self.ahead = [step.T for step in reversed(steps)]
        self.by_state = _summing(first.source, first.states)
        self._by_entry = _summing(self.place, len(self.entries))

    def total(self, edges: np.ndarray, pooling: np.ndarray) -> np.ndarray:
        """`[entry, ladder]`: the sum over an entry's edges, and over the lineups."""
        return self._by_entry.dot(edges.dot(pooling))


def logit(sets: Sets, values: np.ndarray, precisions: np.ndarray) -> np.ndarray:
    """The logit choice for each ladder, from `values[entry, ladder]`."""
    firsts = sets.starts[:-1]
    weights = np.exp(precisions * (values - np.maximum.reduceat(values, firsts).take(sets.of, axis=0)))
    return weights / np.add.reduceat(weights, firsts).take(sets.of, axis=0)


def _recalls(model: ExactGame, player: int) -> bool:
    """Whether each of the player's sets tells its last choice, and so all of them."""
    if model.recurring[model.sets.player == player].any():
        return False
    unknown, last = -2, np.full(1, -1)
    for layer in model.layers:
        carried = last[layer.source]
        if layer.player == player and layer.entry is not None:
            if (_agreed(carried, layer.entry, len(model.sets.of), unknown)[layer.entry] == unknown).any():
                return False
            carried = layer.entry
        last = _agreed(carried, layer.target, layer.size + 1, unknown)
    return True


def _agreed(labels: np.ndarray, groups: np.ndarray, size: int, otherwise: int) -> np.ndarray:
    """For each group, the label that all of its items have."""
    found = np.full(size, otherwise)
    found[groups] = labels
    found[groups[found[groups] != labels]] = otherwise
    return found


@lru_cache(maxsize=64)
def _pooling(lineups: int, ladders: int) -> np.ndarray:
    """The matrix that adds up each ladder's lineups, several times more quickly than a sum over a middle axis."""
    return np.tile(np.eye(ladders), (lineups, 1))


def _run(rising: np.ndarray) -> np.ndarray | slice:
    """Positions as a slice if they have no gaps, since that is quicker to index with."""
    return slice(rising[0], rising[-1] + 1) if rising[-1] - rising[0] < len(rising) else rising


def _matrix(values: np.ndarray, rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> Any:
    """Values in the same cell are added up."""
    if shape[0] * shape[1] > _DENSE:
        return sparse.csr_array((values, (rows, columns)), shape)
    matrix = np.zeros(shape)
    np.add.at(matrix, (rows, columns), values)
    return matrix


def _summing(groups: np.ndarray, size: int) -> Any:
    """The matrix that adds up items by their groups."""
    return _matrix(np.ones(len(groups)), groups, np.arange(len(groups)), (size, len(groups)))


def _is_worth_merging(left: Any, right: Any) -> bool:
    """Whether the product of two matrices is sure to hold hardly more than they do. Dense ones hold every cell."""
    most = left.shape[0] * right.shape[1]
    if sparse.issparse(left) and sparse.issparse(right):
        most = min(most, np.diff(right.indptr)[left.indices].sum())
    return bool(most <= max(_DENSE, left.size + right.size))


def _product(matrices: Sequence[Any], array: np.ndarray) -> np.ndarray:
    for matrix in matrices:
        array = matrix.dot(array)
    return array
