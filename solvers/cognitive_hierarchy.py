"""Cognitive hierarchy: each level responds to a mixture of all the lower ones."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from semnet.errors import SolverError
from semnet.model.spaces import Integer, Real
from semnet.solvers.ladder import MAX_LEVEL, Ladder
from semnet.solving.rung import Shares, only

if TYPE_CHECKING:
    from semnet.fitting.model import Model

MAX_TAU = 100
_LEFT_OUT = 0.001
"""The most of a Poisson population that lies above the default highest level."""


@dataclass(frozen=True)
class CognitiveHierarchy(Ladder):
    """Level k responds to the levels 0 to k - 1 in Poisson(`tau`) proportions, renormalised.

    `shares` gives any other weights for the levels, in a list from level 0 or by level. By default the highest `level`
    is the last that has a share, or the first that covers 99.9% of the Poisson population. With neither `tau` nor
    `shares`, this names a model to fit, and cannot be solved.

    >>> CognitiveHierarchy(1.5).belief(1), CognitiveHierarchy(1.5).height
    ((0.4, 0.6), 6)
    >>> CognitiveHierarchy(shares=[1, 3, 4]).belief(1)
    (0.25, 0.75)
    """

    name: ClassVar[str] = "cognitive-hierarchy"

    tau: float | None = None
    _: KW_ONLY
    level: int | None = None  # type: ignore[assignment]
    shares: Sequence[float] | Mapping[int, float] | None = None

    def __post_init__(self) -> None:
        if self.tau is not None:
            if isinstance(self.tau, bool) or self.tau not in Real(0, MAX_TAU):
                raise SolverError(
                    f"tau is the mean level, from 0 to {MAX_TAU}, not {self.tau!r}. "
                    "Give any other distribution of levels as shares=."
                )
            if self.shares is not None:
                raise SolverError("Give tau or shares=, not both.")
            object.__setattr__(self, "tau", float(self.tau))
        if self.shares is not None:
            object.__setattr__(self, "shares", _weights(self.shares))
        super().__post_init__()

    @property
    def height(self) -> int:
        if self.level is not None:
            return self.level
        if self.shares is not None:
            return len(self.shares) - 1
        if not self.tau:
            return 1
        covered = np.cumsum(_poisson(self.tau, 2 * MAX_TAU)) / math.exp(self.tau)
        return max(1, int(np.searchsorted(covered, 1 - _LEFT_OUT)))

    def belief(self, highest: int) -> Shares:
        """Where no level up to `highest` has a share, it is that level, as in level-k."""
        if self.tau is None and self.shares is None:
            raise SolverError(
                "CognitiveHierarchy() cannot be solved without a distribution of levels. "
                "Give the mean level tau, as in CognitiveHierarchy(1.5), or shares=."
            )
        given = self.shares if self.tau is None else _poisson(self.tau, highest)
        weights = np.trim_zeros(np.array(given)[: highest + 1], "b")
        return tuple((weights / weights.sum()).tolist()) if len(weights) else only(highest)

    def population(self) -> Shares:
        shares = self.belief(self.height)
        if self.shares is not None and not any(self.shares[level] for level in range(len(self.shares))[: len(shares)]):
            raise SolverError(f"shares= gives no weight to the levels 0 to {self.height}. Raise level=.")
        return shares

    def as_model(self) -> Model:
        """What `sn.fit` fits: `tau` and `precision`, unless they are given."""
        from semnet.solvers.models.levels import Levels

        return Levels(self)

    def _title(self) -> str:
        return super()._title() + ("" if self.tau is None else f", tau {self.tau:g}")


def _poisson(tau: float, highest: int) -> np.ndarray:
    """In proportion to the probabilities of the levels 0 to `highest`."""
    return np.cumprod([1.0, *(tau / np.arange(1, highest + 1))])


def _weights(shares: object) -> Shares:
    if isinstance(shares, Mapping) and shares and all(level in Integer(0, MAX_LEVEL) for level in shares):
        shares = [shares.get(level, 0) for level in range(int(max(shares)) + 1)]
    weights = shares.tolist() if isinstance(shares, np.ndarray) else shares
    if not (isinstance(weights, list | tuple) and all(w in Real(0) for w in weights) and 0 < sum(weights) < math.inf):
        raise SolverError(
            f"shares= needs a weight of 0 or more for each level from 0 to at most {MAX_LEVEL:,}, "
            f"such as [0.2, 0.5, 0.3], not {shares!r}."
        )
    return tuple(np.trim_zeros([float(weight) for weight in weights], "b"))
