"""Action values as a function of log-probabilities, with their derivatives, on the layers of an exact game."""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse

from semnet.errors import SolverError

if TYPE_CHECKING:
    from semnet.exact import ExactGame
    from semnet.exact.layers import Layer

MOST_MOVES = 10_000_000
_NEVER, _TINY = -1e300, 1e-300


def largest_rewards(model: ExactGame) -> np.ndarray:
    """The size of each player's largest reward, or 1 if it has none."""
    sizes = np.zeros(len(model.game.players))
    for layer in set(model.layers):
        if layer.rewards is not None:
            sizes = np.maximum(sizes, np.abs(layer.rewards).max(axis=1))
    return np.where(sizes > 0, sizes, 1.0)


class _Pattern:
    """A sparse matrix with one cell for each of some edges. Cells in the same place add up."""

    def __init__(self, edges: np.ndarray, rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> None:
        order = np.argsort(rows, kind="stable")
        starts = np.searchsorted(rows[order], np.arange(shape[0] + 1))
        self._edges = edges[order]
        self._filled: np.ndarray | None = None
        self._matrix = sparse.csr_array((np.zeros(len(order)), columns[order], starts), shape=shape)

    def times(self, by_edge: np.ndarray, other: np.ndarray | None) -> np.ndarray:
        """The product with a matrix, which is the identity if None."""
        if by_edge is not self._filled:
            self._matrix.data, self._filled = by_edge.take(self._edges), by_edge
        return self._matrix.toarray() if other is None else self._matrix @ other


class _Step:
    """The place of one layer in the lists of all states and all edges."""

    def __init__(self, play: Play, states: slice, edges: slice, layer: Layer) -> None:
        self.size, size, count = layer.size, layer.size, layer.states
        self.states, self.edges, self.following = states, edges, slice(states.stop, states.stop + size)
        self.onward = edges.start + np.flatnonzero(play.target[edges] < play.states)
        self.sources = play.source[self.onward]
        self.targets = play.target[self.onward] - states.stop
        self.firsts = layer.starts
        self.forward = _Pattern(self.onward, self.targets, self.sources - states.start, (size, count))
        self.backward = _Pattern(self.onward, self.sources - states.start, self.targets, (count, size))


class Play:
    """The layers as one graph. Its variables are the entries of those information sets that offer a choice.

    Values are in units of `scale`, the largest reward of a deciding player, or with `own_units` of each player's own.
    If `impatient`, a set that recurs weighs its stages by their discount too, which makes its action values
    proportional to the gradient of the player's total.
    """

    def __init__(self, model: ExactGame, *, impatient: bool = False, own_units: bool = False) -> None:
        sets, layers = model.sets, model.layers
        if (moves := sum(len(layer.source) for layer in layers)) > MOST_MOVES:
            raise SolverError(
                f"This game has {moves:,} moves between states, and the logit branch is followed up to "
                f"{MOST_MOVES:,}. Shorten the horizon, or use LevelK with precision=."
            )
        widths = sets.sizes
        self.entries = np.flatnonzero(widths[sets.of] > 1)
        self.size, self._all_entries = len(self.entries), len(sets.of)
        self.widths = widths[widths > 1]
        self.firsts = np.cumsum(self.widths) - self.widths
        self.set_of = np.repeat(np.arange(len(self.widths)), self.widths)
        self.players = len(model.game.players)
        variable = np.full(len(sets.of), self.size)
        variable[self.entries] = np.arange(self.size)

        states = np.cumsum([0, *(layer.states for layer in layers), layers[-1].size]).tolist()
        counts = [len(layer.source) for layer in layers]
        edges = np.cumsum([0, *counts]).tolist()
        self.states = states[-1]
        self.source = np.concatenate([layer.source + first for layer, first in zip(layers, states, strict=False)])
        self.target = np.concatenate(
            [
                np.where(layer.target < layer.size, layer.target + first, self.states)
                for layer, first in zip(layers, states[1:], strict=False)
            ]
        )
        self.weight = np.concatenate([layer.weight for layer in layers])
        self.discount = np.repeat([float(layer.discount) for layer in layers], counts)
        self.variable, self.rewards = np.full(moves, self.size), np.zeros((moves, self.players))
        for layer, first, last in zip(layers, edges, edges[1:], strict=False):
            if layer.entry is not None:
                self.variable[first:last] = variable[layer.entry]
            if layer.rewards is not None:
                self.rewards[first:last] = layer.rewards.T
        self.scale = float(np.abs(self.rewards[:, np.unique(sets.player)]).max(initial=0)) or 1.0
        self.rewards /= largest_rewards(model) if own_units else self.scale
        self.log_weight = np.log(np.maximum(self.weight * self.discount if impatient else self.weight, _TINY))
        self.steps = [
            _Step(self, slice(*states[t : t + 2]), slice(*edges[t : t + 2]), layer) for t, layer in enumerate(layers)
        ]
        self.chosen = np.flatnonzero(self.variable < self.size)
        self.choice, self.chooser = self.variable[self.chosen], self.source[self.chosen]
        self.owner = sets.player[sets.of[self.entries[self.choice]]]
        self._place_derivatives()

    def _place_derivatives(self) -> None:
        size, players, each = self.size, self.players, np.arange(len(self.chosen))
        onward = each[self.target[self.chosen] < self.states]
        edges, choices = self.chosen[onward], self.choice[onward]
        targets, everyone = self.target[edges], np.arange(players)
        self.reach_by_choice = _Pattern(edges, targets, choices, (self.states, size))
        self.value_by_choice = _Pattern(
            np.arange(len(each) * players),
            (self.chooser[:, None] * players + everyone).ravel(),
            self.choice.repeat(players),
            (self.states * players, size),
        )
        self.action_by_reach = _Pattern(each, self.choice, self.chooser, (size, self.states))
        self.action_by_value = _Pattern(
            onward, choices, targets * players + self.owner[onward], (size, self.states * players)
        )

    def total(self, values: np.ndarray) -> np.ndarray:
        """For each variable, the sum over its information set."""
        return np.add.reduceat(values, self.firsts)[self.set_of]

    def normalised(self, logs: np.ndarray) -> np.ndarray:
        """The log-probabilities that differ from these by a constant in each set."""
        logs = logs - np.maximum.reduceat(logs, self.firsts)[self.set_of]
        return logs - np.log(self.total(np.exp(logs)))

    def all_logs(self, logs: np.ndarray) -> np.ndarray:
        """The log-probability of every entry of the exact game."""
        everything = np.zeros(self._all_entries)
        everything[self.entries] = logs
        return everything


class Outlook:
    """The action values under some log-probabilities. Beliefs are kept in logarithms, so they never underflow."""

    def __init__(self, play: Play, logs: np.ndarray) -> None:
        self._play = play
        by_edge = np.append(logs, 0.0)[play.variable]
        self._probability = play.weight * np.exp(by_edge)
        self._carried = self._probability * play.discount
        by_edge += play.log_weight
        self.log_reach, self._arrival = np.zeros(play.states), np.zeros(len(by_edge))
        for step in play.steps:
            flows = self.log_reach[step.sources] + by_edge[step.onward]
            self._arrival[step.onward], self.log_reach[step.following] = _shares(flows, step.targets, step.size)
        self._value, self._worth = np.zeros((play.states + 1, play.players)), play.rewards.copy()
        for step in reversed(play.steps):
            worth = self._worth[step.edges]
            worth += play.discount[step.edges.start] * self._value.take(play.target[step.edges], axis=0)
            self._value[step.states] = np.add.reduceat(worth * self._probability[step.edges, None], step.firsts)
        flows = self.log_reach[play.chooser] + np.log(np.maximum(play.weight[play.chosen], _TINY))
        self._belief, self.log_visits = _shares(flows, play.choice, play.size)
        self._own = self._worth[play.chosen, play.owner]
        self.action_values = np.bincount(play.choice, self._belief * self._own, play.size)

    @cached_property
    def _slopes(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        play = self._play
        advantages = self._worth.take(play.chosen, axis=0) - self._value.take(play.chooser, axis=0)
        return (
            advantages * self._probability[play.chosen, None],
            self._belief * (self._own - self.action_values[play.choice]),
            self._belief * play.discount[play.chosen],
        )

    def derivative(self, changes: np.ndarray | None = None) -> np.ndarray:
        """How the action values follow each column of changes to the log-probabilities; by default the Jacobian.

        It holds for changes that keep the sum of each set's probabilities.
        """
        play = self._play
        advantages, surprises, beliefs = self._slopes
        reach = play.reach_by_choice.times(self._arrival, changes)
        value = play.value_by_choice.times(advantages, changes).reshape(play.states, -1)
        for step in play.steps[1:]:
            if step.size:
                reach[step.following] += step.forward.times(self._arrival, reach[step.states])
        for step in reversed(play.steps[1:]):
            if step.size:
                value[step.states] += step.backward.times(self._carried, value[step.following])
        by_value = play.action_by_value.times(beliefs, value.reshape(play.states * play.players, -1))
        return by_value + play.action_by_reach.times(surprises, reach)


def _shares(logs: np.ndarray, groups: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """From the logarithms of some terms: each term's share of its group, and the logarithm of each group's sum."""
    top = np.full(count, _NEVER)
    np.maximum.at(top, groups, logs)
    terms = np.exp(logs - top[groups])
    sums = np.bincount(groups, terms, count) + _TINY
    return terms / sums[groups], top + np.log(sums)
