"""One player's choice in a finite game in which all the others are held still."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from semnet.exact import ExactGame
from semnet.exact.model import Beliefs, Sweep, Update
from semnet.exact.sets import Sets

ROUNDING = 1e-10
"""Values that differ by less than this share of the payoffs behind them are equal."""


class Problem:
    """The others play as in `start`. `watch` is told each value found, and may raise to stop the work."""

    def __init__(self, model: ExactGame, start: np.ndarray, player: int, watch: Callable[[float], None]) -> None:
        self.model, self.sets, self.start, self.player, self.watch = model, model.sets, start, player, watch
        self.own = self.sets.player == player
        self.mine = self.own[self.sets.of]
        self.recurring = (self.own & model.recurring)[self.sets.of]
        self._rng = np.random.default_rng(0)

    def playing(self, own: np.ndarray) -> np.ndarray:
        return np.where(self.mine, own, self.start)

    def random(self, spread: float = 0.5) -> np.ndarray:
        return self.playing(self.sets.logit(self._rng.normal(0, spread, len(self.start))))

    def beliefs(self, behaviour: np.ndarray) -> Beliefs:
        quick = self.model.reached_beliefs(behaviour, self.player, discounted=True)
        return quick or self.model.beliefs(behaviour, self.player, discounted=True)

    def sweep(self, behaviour: np.ndarray, beliefs: Beliefs, update: Update | None = None) -> Sweep:
        return self.model.sweep(behaviour, self.player, beliefs, update)

    def value(self, behaviour: np.ndarray) -> float:
        return float(self.model.values(behaviour)[self.player])

    def advantages(self, sweep: Sweep) -> np.ndarray:
        """What each of the player's actions earns beyond its present mix."""
        return sweep.action_values - self.sets.total(sweep.action_values * sweep.behaviour)[self.sets.of]

    def slack(self, behaviour: np.ndarray, beliefs: Beliefs) -> tuple[np.ndarray, float]:
        """How far below the best each action may be and still tie with it, and the size of the rewards in all."""
        size, sizes, _ = self.model.sweep(behaviour, self.player, beliefs, absolute=True)
        return ROUNDING * (sizes + self.sets.total(sizes * behaviour)[self.sets.of]), size

    @cached_property
    def informed(self) -> float:
        """The value of seeing the whole state, which no response exceeds."""
        return self.model.informed_value(self.player, self.start)


def greedy(sets: Sets, values: np.ndarray, entries: slice) -> np.ndarray:
    return sets.greedy(values)
