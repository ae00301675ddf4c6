"""Number the values that play reaches, so that a set of states is a few columns of integers."""

import itertools
from collections.abc import Iterable
from typing import Any

import numpy as np

from semnet.model.spaces import OrNone, Product, Space, Vector


class Pool:
    """The values of one space that have been met, in the form that functions receive, with their codes."""

    def __init__(self, space: Space) -> None:
        self.space = space
        self.values: list[Any] = []
        self.codes: list[tuple[float, ...]] = []
        self._by_value: dict[Any, int] = {}
        self._by_codes: dict[tuple[float, ...], int] = {}
        plain = isinstance(space, Product) and not (isinstance(space, Vector) and space.is_array)
        parts = space.parts if isinstance(space, Product) and plain else ()
        pools = {key: Pool(part) for key, part in {id(part): part for part in parts}.items()}
        self._parts = [pools[id(part)] for part in parts]
        self._mutable = _holds_arrays(space)

    def number(self, value: Any) -> int:
        """The position of a value in `values`. Raises `OutsideSpace` for one that is not in the space."""
        try:
            number, hashable = self._by_value.get(value), True
        except TypeError:
            number, hashable = None, False
        if number is not None:
            return number
        if self._parts and type(value) is tuple and len(value) == len(self._parts):
            found = [(part, part.number(entry)) for part, entry in zip(self._parts, value, strict=True)]
            codes = tuple(itertools.chain.from_iterable([part.codes[at] for part, at in found]))
            canonical = tuple([part.values[at] for part, at in found])
        else:
            codes = tuple(self.space.encode(value))
            canonical = self.space.decode(codes)
        number = self._by_codes.setdefault(codes, len(self.values))
        if number == len(self.values):
            self.values.append(canonical)
            self.codes.append(codes)
        if hashable:
            self._by_value[value] = number
        return number

    def take(self, numbers: np.ndarray) -> list[Any]:
        """Values by number. Arrays are made anew, since a function may change them."""
        if self._mutable:
            return [self.space.decode(self.codes[number]) for number in numbers.tolist()]
        return list(map(self.values.__getitem__, numbers.tolist()))


def _holds_arrays(space: Space) -> bool:
    if isinstance(space, Product):
        return (isinstance(space, Vector) and space.is_array) or any(map(_holds_arrays, space.parts))
    return isinstance(space, OrNone) and _holds_arrays(space.inner)


def distinct(columns: Iterable[np.ndarray], rows: int) -> tuple[np.ndarray, np.ndarray]:
    """The first row of each distinct kind, and the kind of each row.

    Kinds are counted in order of appearance, so nothing depends on the order in which a pool met its values.

    >>> distinct([np.array([5, 2, 5, 2]), np.array([0, 0, 0, 1])], 4)
    (array([0, 1, 3]), array([0, 1, 0, 2]))
    """
    key, span = np.zeros(rows, dtype=np.intp), 1
    for column in columns:
        width = int(column.max(initial=0)) + 1
        if span * width >= 2**62:
            key, span = np.unique(key, return_inverse=True)[1], rows
        key *= width
        key += column
        span *= width
    if span > 8 * rows + 4096:
        key, span = np.unique(key, return_inverse=True)[1], rows
    positions, table = np.arange(rows), np.full(span, rows)
    np.minimum.at(table, key, positions)
    firsts = np.flatnonzero(table[key] == positions)
    table[key[firsts]] = positions[: len(firsts)]
    return firsts, table[key]
