"""A table of only the observations that can occur, for spaces far too large to list, such as perfect recall."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from semnet.errors import ModelError
from semnet.model.domains import Domain
from semnet.policies.table import TablePolicy

_SMALL_TABLE, _FULL_ENOUGH = 2**16, 8


@dataclass(frozen=True, eq=False, repr=False)
class LookupPolicy(TablePolicy):
    """`table` has a row for each row of codes in `keys`, and a last one for all other observations."""

    keys: np.ndarray = field(kw_only=True)

    def __post_init__(self) -> None:
        keys = np.ascontiguousarray(self.keys, dtype=float)
        if keys.ndim != 2 or keys.shape[1] != len(self.domain.observations.slots) or not np.isfinite(keys).all():
            raise ModelError(f"The keys for {self.domain.decision!r} need a row of codes for each observation.")
        # One number stands for each key, so that a compiled search reads one number at each step.
        spread = np.maximum(abs(keys).max(axis=0, initial=0), 1e-300)
        mix = tuple((np.random.default_rng(0).uniform(1, 2, keys.shape[1]) / np.where(keys.any(0), spread, 1)).tolist())
        marks = np.zeros(len(keys)) + _mark(keys.T, mix)
        order = np.argsort(marks)
        if not np.diff(marks[order]).all():
            raise ModelError(f"Two observations of {self.domain.decision!r} are too close to tell apart.")
        depth = len(keys).bit_length()
        vars(self).update(
            keys=keys,
            _mix=mix,
            _strides=tuple(2**k for k in reversed(range(depth))),
            _marks=np.append(marks[order], np.full(2**depth - len(keys), np.finfo(float).max)),
            _order=np.append(order, np.full(2**depth - len(keys), len(keys))),
            _columns=tuple(np.append(column, 0.0) for column in keys.T),
        )
        super().__post_init__()

    @property
    def height(self) -> float:
        return len(self.keys) + 1

    def row(self, codes: Sequence[Any]) -> Any:
        own: Any = self
        mark, below = _mark(codes, own._mix), 0
        for stride in own._strides:
            below = below + stride * (own._marks[below + stride - 1] < mark)
        row, same = own._order[below], 1
        for column, code in zip(own._columns, codes, strict=True):
            same = same * (column[row] == code)
        return same * row + (1 - same) * len(self.keys)


def _mark(codes: Any, mix: Sequence[float]) -> Any:
    mark = 0.0
    for code, factor in zip(codes, mix, strict=True):
        mark = mark + code * factor
    return mark


def tabulated(domain: Domain, keys: np.ndarray, rows: np.ndarray, off_path: np.ndarray) -> TablePolicy:
    """The policy with these probabilities at these observations. At all others it is uniform and off the path."""
    height, width = domain.observations.size, rows.shape[1]
    if height * width > max(_SMALL_TABLE, _FULL_ENOUGH * rows.size):
        return LookupPolicy(domain, np.vstack([rows, np.full(width, 1 / width)]), np.append(off_path, True), keys=keys)
    table, flags = np.full((int(height), width), 1 / width), np.ones(int(height), dtype=bool)
    places = np.zeros(len(keys), dtype=np.intp) + np.asarray(domain.observations.rank(list(keys.T)), dtype=np.intp)
    table[places], flags[places] = rows, off_path
    return TablePolicy(domain, table, flags)
