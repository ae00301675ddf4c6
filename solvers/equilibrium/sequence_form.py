"""Solve a two-player constant-sum game of perfect recall in its sequence form (Koller, Megiddo and von Stengel)."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy import sparse

from semnet.solvers.equilibrium.minimax import saddle_point

if TYPE_CHECKING:
    from semnet.exact import ExactGame

MOST_HISTORIES = 5_000_000
"""The most combinations of a move with the two players' last choices that one layer may have."""
_GAPS = (1e-10, 1e-13)
"""The smaller gap is a last resort, since it lets rounding choose among the optimal plans."""


class _Form(NamedTuple):
    """A sequence is named by its last entry. The two empty sequences follow the entries."""

    payoffs: sparse.csr_array
    parents: np.ndarray
    """The sequence before each set, or -1 if the set offers no choice."""


def minimax(model: ExactGame, players: tuple[int, int]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Optimal behaviour, ever more accurate, with the entries that their own player's plan reaches.

    There is none if the game is of another kind.
    """
    if not _constant_sum(model, players) or (form := _sequence_form(model, players)) is None:
        return
    sets, (payoffs, parents) = model.sets, form
    count, uniform = len(sets.of), sets.uniform()
    choosing = np.flatnonzero(parents >= 0)
    entries = np.flatnonzero(parents[sets.of] >= 0)
    before = parents[sets.of[entries]]
    first, second = (np.append(entries[sets.player[sets.of[entries]] == players[k]], count + k) for k in (0, 1))
    sequences = np.concatenate([first, second])

    # Each set's sequences share out the one before it, and each empty sequence has the weight 1.
    rows = np.concatenate([sets.of[entries], choosing, [len(parents), len(parents) + 1]])
    columns = np.concatenate([entries, parents[choosing], [count, count + 1]])
    signs = np.repeat([1.0, -1.0, 1.0], [len(entries), len(choosing), 2])
    rules = sparse.csr_array((signs, (rows, columns)))[np.unique(rows)][:, sequences]
    totals = np.append(np.zeros(len(choosing)), [1.0, 1.0])
    plan = np.ones(count + 2)
    while not np.array_equal(shares := plan[before] * uniform[entries], plan[entries]):
        plan[entries] = shares
    start = plan[sequences]
    for gap in _GAPS:
        weights, positive = saddle_point(payoffs[first][:, second], rules, totals, start, gap)
        plan[sequences] = np.where(positive, weights, 0.0)
        sums = sets.total(plan[:count])[sets.of]
        yield np.divide(plan[:count], sums, out=uniform.copy(), where=sums > 0), sums > 0


def _constant_sum(model: ExactGame, players: tuple[int, int]) -> bool:
    """Whether the two players' rewards have the same total along every path, up to rounding."""
    low = high = np.zeros(model.layers[-1].size)
    scale = 0.0
    for layer in reversed(model.layers):
        rewards = np.zeros((2, 1)) if layer.rewards is None else layer.rewards[list(players)]
        scale = max(scale, np.abs(rewards).max())
        low, high = (
            extreme.reduceat(rewards.sum(axis=0) + layer.discount * np.append(later, 0.0)[layer.target], layer.starts)
            for extreme, later in ((np.minimum, low), (np.maximum, high))
        )
    return bool(high[0] - low[0] <= 1e-12 * scale)


def _sequence_form(model: ExactGame, players: tuple[int, int]) -> _Form | None:
    """None if a player can reach one of its sets after two different sequences, or if there are too many."""
    sets = model.sets
    count, widths = len(sets.of), sets.sizes
    payoffs, parents = sparse.csr_array((count + 2, count + 2)), np.full(len(widths), -1)
    histories = np.array([[0], [count], [count + 1]])
    chance: np.ndarray = np.ones(1)
    for layer in model.layers:
        firsts = np.append(layer.starts, len(layer.source))
        degrees = np.diff(firsts)[histories[0]]
        if degrees.sum() > MOST_HISTORIES:
            return None
        edges = np.arange(degrees.sum()) + np.repeat(firsts[histories[0]] - np.cumsum(degrees) + degrees, degrees)
        histories, chance = histories.repeat(degrees, axis=1), chance.repeat(degrees) * layer.weight[edges]
        histories[0] = layer.target[edges]
        if layer.entry is not None:
            entries = layer.entry[edges]
            choosing = widths[sets.of[entries]] > 1
            if choosing.any():
                last, met = histories[1 + players.index(layer.player)], sets.of[entries[choosing]]
                parents[met] = np.where(parents[met] < 0, last[choosing], parents[met])
                if (parents[met] != last[choosing]).any():
                    return None
                last[choosing] = entries[choosing]
        if layer.rewards is not None:
            payoffs += sparse.csr_array(
                (chance * layer.rewards[players[0], edges], tuple(histories[1:])), payoffs.shape
            )
        onward = histories[0] < layer.size
        keys, merged = np.unique(
            np.ravel_multi_index(tuple(histories[:, onward]), (layer.size + 1, *payoffs.shape)), return_inverse=True
        )
        histories = np.array(np.unravel_index(keys, (layer.size + 1, *payoffs.shape)))
        chance = np.bincount(merged, chance[onward] * layer.discount)
    return _Form(payoffs, parents)
