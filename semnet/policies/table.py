"""A policy stored as a table of probabilities."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from semnet.errors import ModelError
from semnet.model.distributions import SUM_TOLERANCE, Categorical
from semnet.model.domains import Legal
from semnet.policies.base import Policy


@dataclass(frozen=True, eq=False, repr=False)
class TablePolicy(Policy):
    """`table[row, action]` is a probability, with a row for each observation in the order of its space.

    `off_path` marks the observations that the believed play never produces.
    """

    table: np.ndarray
    off_path: np.ndarray | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        try:
            object.__setattr__(self, "table", table := np.ascontiguousarray(self.table, dtype=float))
        except TypeError, ValueError:
            raise ModelError(f"A table for {self.domain.decision!r} must be an array of numbers.") from None
        shape = (self.height, self.domain.actions.size)
        if table.shape != shape:
            raise ModelError(f"A table for {self.domain.decision!r} has the shape {shape}, not {table.shape}.")
        if self.off_path is not None and np.shape(self.off_path) != shape[:1]:
            raise ModelError(f"off_path needs a flag for each of the {shape[0]} observations.")
        if not ((table >= 0).all() and (abs(table.sum(axis=1) - 1) <= SUM_TOLERANCE).all()):
            raise ModelError(f"Each row of the table for {self.domain.decision!r} must be probabilities with sum 1.")

    @property
    def height(self) -> float:
        return self.domain.observations.size

    def row(self, codes: Sequence[Any]) -> Any:
        """The row of the observation with these codes. Given arrays of codes, it gives an array."""
        return self.domain.observations.rank(codes)

    def at(self, codes: np.ndarray, legal: np.ndarray) -> np.ndarray:
        """What `distribution` gives, for a row of codes and of legal actions each."""
        weights = self.table[np.asarray(self.row(list(codes.T)), dtype=np.intp)] * legal
        weights = np.where(weights.any(axis=1, keepdims=True), weights, legal)
        return weights / weights.sum(axis=1, keepdims=True)

    def distribution(self, observation: Sequence[Any], legal: Legal) -> Any:
        weights: Any = self.table[int(self.row(self.domain.observations.encode(observation)))]
        if legal is not None:
            weights = [weight * allowed for weight, allowed in zip(weights, legal, strict=True)]
            has_any = sum(weights) > 0
            weights = [weight if has_any else 1.0 * allowed for weight, allowed in zip(weights, legal, strict=True)]
            total = sum(weights)
            weights = [weight / total for weight in weights]
        return Categorical(dict(zip(self.domain.choices, weights, strict=True)))

    def is_off_path(self, /, **observation: Any) -> bool:
        """Whether only a tremble leads to this observation."""
        row = int(self.row(self.domain.observations.encode(self.domain.observation(observation))))
        return self.off_path is not None and bool(self.off_path[row])
