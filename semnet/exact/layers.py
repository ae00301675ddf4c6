"""A finite game as a chain of layers of states, in which histories with the same future have merged."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

LOG_TREMBLE = -256.0
"""A tremble so small that it decides a belief only where nothing else does."""
_WORTH_A_MATRIX = 2000
_END = np.zeros(1)


def log_or_tremble(probabilities: np.ndarray, options: np.ndarray) -> np.ndarray:
    """The log of each action's probability, or of a tremble among so many `options` where it is zero."""
    return np.log(np.where(probabilities > 0, probabilities, np.exp(LOG_TREMBLE) / options))


@dataclass(eq=False)
class Layer:
    """Edges from `states` states to `size` others, sorted by source. The target `size` is the end of the episode.

    An edge's probability is `weight`, times the behaviour at `entry` if the layer is a free decision of `player`.
    Its value is `rewards[player]`, plus `discount` times the value of its target.
    """

    states: int
    source: np.ndarray
    target: np.ndarray
    weight: np.ndarray
    size: int = 0
    discount: float = 1.0
    rewards: np.ndarray | None = None
    entry: np.ndarray | None = None
    player: int | None = None
    fresh: range = range(0)
    """The information sets that no earlier layer has."""
    trembles: np.ndarray | None = None
    """The log of each edge's probability, where some edges are trembles."""
    shown: dict[str, np.ndarray] = field(default_factory=dict)
    """The pool number of some nodes' values on each edge."""

    @cached_property
    def log_weight(self) -> np.ndarray:
        return np.log(self.weight) if self.trembles is None else self.trembles

    @cached_property
    def starts(self) -> np.ndarray:
        """The first edge of each state."""
        return np.searchsorted(self.source, np.arange(self.states))

    def chance(self, behaviour: np.ndarray) -> np.ndarray:
        return self.weight if self.entry is None else behaviour[self.entry]

    def worth(self, later: np.ndarray, player: int, *, absolute: bool = False) -> np.ndarray:
        """Each edge's value, given those of the targets. `absolute` adds up the sizes of the rewards instead."""
        values = np.concatenate([later * self.discount, _END])[self.target]
        if self.rewards is not None:
            values += abs(self.rewards[player]) if absolute else self.rewards[player]
        return values

    def gather(self, values: np.ndarray) -> np.ndarray:
        """The sum over each state's edges."""
        return np.bincount(self.source, values, self.states)

    def arrive(self, masses: np.ndarray) -> np.ndarray:
        """The sum over the edges into each target."""
        return np.bincount(self.target, masses, self.size + 1)[:-1]

    def forward(self, reach: np.ndarray, behaviour: np.ndarray) -> np.ndarray:
        """The probability of each target."""
        if self._sparse is None:
            return self.arrive(reach[self.source] * self.chance(behaviour))
        return self._sparse[1] @ reach

    def backward(self, later: np.ndarray, player: int) -> np.ndarray:
        """The value of each state of a layer of chance."""
        if self._sparse is None:
            return self.gather(self.weight * self.worth(later, player))
        return self._sparse[0] @ (later * self.discount) + self._paid[player]

    @cached_property
    def _sparse(self) -> tuple[Any, Any] | None:
        """A large layer of chance as a matrix and its transpose, which merge parallel edges and skip trembles."""
        if self.entry is not None or len(self.source) < _WORTH_A_MATRIX:
            return None
        from scipy.sparse import csr_array

        kept = (self.weight > 0) & (self.target < self.size)
        matrix = csr_array((self.weight[kept], (self.source[kept], self.target[kept])), (self.states, self.size))
        return matrix, matrix.T.tocsr()

    @cached_property
    def _paid(self) -> Mapping[int, Any]:
        rows = () if self.rewards is None else self.rewards
        return defaultdict(float, enumerate(self.gather(self.weight * row) for row in rows))

    def log_arrive(self, logs: np.ndarray) -> np.ndarray:
        """The same for logarithms, which it overwrites."""
        top = np.full(self.size + 1, -np.inf)
        np.maximum.at(top, self.target, logs)
        logs -= top[self.target]
        return np.log(self.arrive(np.exp(logs, out=logs))) + top[:-1]
