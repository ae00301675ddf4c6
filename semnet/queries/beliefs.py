"""The answer to a posterior query."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np

from semnet.errors import ModelError, listing
from semnet.model.spaces import Finite, Integer, Real, Space
from semnet.queries.evidence import Place
from semnet.queries.likelihood import agree
from semnet.queries.tables import MAX_LISTED


class Estimate(NamedTuple):
    """A number and its standard error, which is 0 if the number is exact."""

    value: Any
    stderr: Any


@dataclass(frozen=True, eq=False, repr=False)
class Posterior(Mapping[Any, float]):
    """The distribution of one node given the evidence: a mapping from values to probabilities.

    `log_evidence` is the log of the evidence's probability or density, where the method gives it.
    """

    place: Place
    space: Space
    codes: np.ndarray
    """`[value, slot]`: the distinct values that have any weight."""
    shares: np.ndarray
    """`[run, value]`: the weight from each independent run of the filter. An exact answer has one row."""
    log_evidence: float | None = None
    effective_samples: float = math.inf

    @property
    def status(self) -> Literal["exact", "estimate"]:
        return "exact" if len(self.shares) == 1 else "estimate"

    def _estimate(self, sums: np.ndarray) -> Estimate:
        """A mean from each run's weighted sum. Its error is the jackknife's, which leaves out one run at a time."""
        runs, weights = len(sums), self.shares.sum(axis=1)
        mean = sums.sum(axis=0) / weights.sum()
        others = 1 - np.eye(runs)
        partial = np.tensordot(others / (others @ weights)[:, None], sums, 1) if runs > 1 else sums
        return Estimate(*(x if np.ndim(x) else float(x) for x in (mean, partial.std(axis=0) * math.sqrt(runs - 1))))

    @cached_property
    def _values(self) -> list[Any]:
        return [self.space.decode(codes) for codes in self.codes.tolist()]

    @cached_property
    def _table(self) -> tuple[dict[Any, float], dict[Any, float]]:
        if not all(slot.whole for slot in self.space.slots) and len(self.codes) > MAX_LISTED:
            raise ModelError(f"The values of {self.place} cannot be listed. Use mean, sd, quantile() or expectation().")
        listed = isinstance(self.space, Finite | Integer) and self.space.size <= MAX_LISTED
        zeros = dict.fromkeys(self.space.values() if listed else (), 0.0)
        labels = list(map(label, self._values))
        values, errors = self._estimate(self.shares)
        return tuple(zeros | dict(zip(labels, x.tolist(), strict=True)) for x in (values, errors))  # type: ignore[return-value]

    @property
    def probabilities(self) -> dict[Any, float]:
        """The probability of each value."""
        return dict(self._table[0])

    @property
    def stderr(self) -> dict[Any, float]:
        """The standard error of each probability."""
        return dict(self._table[1])

    def __getitem__(self, value: Any) -> float:
        if value not in self.space:
            raise KeyError(value)
        if all(slot.whole for slot in self.space.slots):
            return self._table[0].get(self.space.canonical(value), 0.0)
        same = np.all(agree(self.space, self.codes.T, self.space.encode(value)), axis=0)
        return float(self._estimate(self.shares @ same).value)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._table[0])

    def __len__(self) -> int:
        return len(self._table[0])

    def _numbers(self, function: Callable[[Any], Any] | None = None) -> np.ndarray:
        found = np.asarray(self._values if function is None else list(map(function, self._values)))
        if found.dtype.kind not in "biuf":
            raise ModelError(f"The values of {self.place} are not numbers. Give expectation() a function that is.")
        return found.astype(float)

    def expectation(self, function: Callable[[Any], Any] | None = None) -> Estimate:
        """The mean of the node, or of a function of it such as `lambda v: v < 0.95`, with its standard error."""
        return self._estimate(np.tensordot(self.shares, self._numbers(function), 1))

    @property
    def mean(self) -> Any:
        return self.expectation().value

    @property
    def sd(self) -> Any:
        """The standard deviation of the node given the evidence."""
        return self._estimate(np.tensordot(self.shares, (self._numbers() - self.mean) ** 2, 1)).value ** 0.5

    def quantile(self, share: float) -> Any:
        """The least value at or below which this share of the probability lies."""
        if share not in Real(0, 1):
            raise ModelError(f"A quantile is for a share from 0 to 1, not {share!r}.")
        weights = self.shares.sum(axis=0)
        return np.quantile(self._numbers(), share, axis=0, weights=weights, method="inverted_cdf").tolist()

    def __repr__(self) -> str:
        if all(slot.whole for slot in self.space.slots) or self.status == "exact":
            body = listing(f"{label(value)!r}: {self[value]:.4g}" for value in self._values)
        else:
            body = f"{len(self.codes):,} values" + (
                f", mean {self.mean:.4g}, sd {self.sd:.2g}" if isinstance(self.space, Real) else ""
            )
        how = "exact" if self.status == "exact" else f"{self.effective_samples:,.0f} effective samples"
        return f"<Posterior of {self.place}: {body} ({how})>"


def label(value: Any) -> Any:
    """A value that can be a key: arrays become tuples."""
    if isinstance(value, np.ndarray):
        return tuple(value.tolist())
    return tuple(map(label, value)) if type(value) is tuple else value
