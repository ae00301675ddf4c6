"""Spaces: the sets that nodes take their values in, and how a value is stored as numbers."""

import enum
import itertools
import math
import numbers
from abc import ABC, abstractmethod
from collections.abc import Iterator, KeysView, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from semnet.errors import ModelError, listing, mistake

LARGEST_INTEGER = 2**53 - 1
"""Whole numbers are stored as doubles, which are exact up to here."""

_NUMBERS: Any = (int, float, numbers.Real)
_COLLECTIONS = (list, range, enum.EnumMeta, Iterator, KeysView)


class OutsideSpace(ValueError):
    """A value that is not in the space declared for it."""


class Slot(NamedTuple):
    """The range of one of the numbers that store a value."""

    low: float
    high: float
    whole: bool


def _plain(value: Any) -> Any:
    """A NumPy scalar as Python's, whose comparisons are exact. Any other value as it is."""
    return value.item() if isinstance(value, np.generic | np.ndarray) and value.ndim == 0 else value


class Space(ABC):
    """A set of values. Each is stored as `len(space.slots)` numbers, its codes."""

    @property
    @abstractmethod
    def slots(self) -> tuple[Slot, ...]: ...

    @property
    @abstractmethod
    def size(self) -> float:
        """The number of values: an int, or infinity."""

    @abstractmethod
    def encode(self, value: Any) -> Sequence[float]:
        """The codes of a value. Raises `OutsideSpace` for any other."""

    @abstractmethod
    def decode(self, codes: Sequence[float]) -> Any:
        """The value that has these codes."""

    @abstractmethod
    def rank(self, codes: Sequence[Any]) -> Any:
        """The position in `values()` of the value that has these codes."""

    @abstractmethod
    def values(self) -> Iterator[Any]:
        """Every value of a finite space, in order."""

    @property
    def finite(self) -> bool:
        return self.size != math.inf

    def index(self, value: Any) -> int:
        """The position of a value in `values()`."""
        if not self.finite:
            raise self._endless()
        return int(self.rank(self.encode(value)))

    def canonical(self, value: Any) -> Any:
        """A value as functions receive it. Raises `OutsideSpace` for one that is not in the space."""
        return self.decode(self.encode(value))

    def __contains__(self, value: Any) -> bool:
        try:
            self.encode(value)
        except OutsideSpace:
            return False
        return True

    def _endless(self) -> ModelError:
        return ModelError(f"The values of {self!r} cannot be listed or counted.")

    def _outside(self, value: Any) -> OutsideSpace:
        return OutsideSpace(f"{value!r} is outside {self!r}")


@dataclass(frozen=True, init=False, repr=False)
class Finite(Space):
    """Any distinct labels, given one by one or as one list, range, array or Enum.

    >>> Finite("calm", "busy").index("busy")
    1
    """

    labels: tuple[Any, ...]

    is_lone_tuple = False
    """Whether the only argument was a tuple. That is one label, but was more likely meant as several."""

    def __init__(self, *labels: Any) -> None:
        if len(labels) == 1 and isinstance(labels[0], tuple) and len(labels[0]) > 1:
            object.__setattr__(self, "is_lone_tuple", True)
        if len(labels) == 1 and isinstance(labels[0], np.ndarray):
            labels = (labels[0].tolist(),)
        if len(labels) == 1 and isinstance(labels[0], _COLLECTIONS):
            labels = tuple(labels[0])
        object.__setattr__(self, "labels", labels)
        try:
            distinct = len(self.positions) if all(label == label for label in labels) else 0
        except TypeError, ValueError:
            distinct = 0
        if not distinct:
            hint = "Use strings, numbers other than NaN, or tuples of them."
            raise mistake("Finite needs labels.", "one or more, each hashable", repr(self), hint)
        if distinct < len(labels):
            hint = "Give each once; to Python, 1, 1.0 and True are equal."
            raise mistake("Finite has equal labels.", "distinct labels", repr(self), hint)

    @cached_property
    def positions(self) -> dict[Any, int]:
        return {label: position for position, label in enumerate(self.labels)}

    @property
    def slots(self) -> tuple[Slot, ...]:
        return (Slot(0, len(self.labels) - 1, True),)

    @property
    def size(self) -> int:
        return len(self.labels)

    def encode(self, value: Any) -> Sequence[float]:
        try:
            return [self.positions[value[()] if isinstance(value, np.ndarray) else value]]
        except KeyError, TypeError:
            raise self._outside(value) from None

    def decode(self, codes: Sequence[float]) -> Any:
        return self.labels[int(codes[0])]

    def rank(self, codes: Sequence[Any]) -> Any:
        return codes[0]

    def values(self) -> Iterator[Any]:
        return iter(self.labels)

    def __repr__(self) -> str:
        return f"Finite({listing(map(repr, self.labels))})"


@dataclass(frozen=True, repr=False)
class _Interval(Space):
    low: float = -math.inf
    high: float = math.inf

    def __post_init__(self) -> None:
        low, high = _plain(self.low), _plain(self.high)
        ordered = isinstance(low, _NUMBERS) and isinstance(high, _NUMBERS) and low <= high
        if not ordered or low == math.inf or high == -math.inf:
            hint = "Leave out a bound, or give math.inf, where there is none."
            raise mistake("this space has no values.", "two numbers, the lower first", repr(self), hint)
        vars(self).update(low=low, high=high)

    def __repr__(self) -> str:
        bounds = "" if (self.low, self.high) == (-math.inf, math.inf) else f"{self.low!r}, {self.high!r}"
        return f"{type(self).__name__}({bounds})"


class Integer(_Interval):
    """The whole numbers from `low` to `high`, both included.

    >>> list(Integer(-1, 1).values())
    [-1, 0, 1]
    """

    def __post_init__(self) -> None:
        super().__post_init__()
        if any(abs(end) != math.inf and (end % 1 or abs(end) > LARGEST_INTEGER) for end in (self.low, self.high)):
            raise mistake("Integer has bad bounds.", "whole numbers below 2**53", repr(self), "Round, or use Real.")

    @cached_property
    def slots(self) -> tuple[Slot, ...]:
        return (Slot(int(max(self.low, -LARGEST_INTEGER)), int(min(self.high, LARGEST_INTEGER)), True),)

    @property
    def size(self) -> float:
        return math.inf if self.high - self.low == math.inf else int(self.high - self.low) + 1

    def encode(self, value: Any) -> Sequence[float]:
        low, high, _ = self.slots[0]
        number = value if type(value) is int else _plain(value)
        if isinstance(number, _NUMBERS) and low <= number <= high and number == int(number):
            return [int(number)]
        raise self._outside(value)

    def decode(self, codes: Sequence[float]) -> int:
        return int(codes[0])

    def rank(self, codes: Sequence[Any]) -> Any:
        return codes[0] - self.slots[0].low

    def values(self) -> Iterator[int]:
        if not self.finite:
            raise self._endless()
        return iter(range(int(self.low), int(self.high) + 1))


class Real(_Interval):
    """The finite real numbers from `low` to `high`. NaN and infinity are never in it.

    >>> 0.5 in Real(0, 1), math.inf in Real()
    (True, False)
    """

    @cached_property
    def slots(self) -> tuple[Slot, ...]:
        largest = float(np.finfo(float).max)
        return (Slot(float(max(self.low, -largest)), float(min(self.high, largest)), False),)

    @property
    def size(self) -> float:
        return math.inf

    def encode(self, value: Any) -> Sequence[float]:
        low, high, _ = self.slots[0]
        number = value if type(value) is float else _plain(value)
        if isinstance(number, _NUMBERS) and low <= number <= high:
            return [float(number)]
        raise self._outside(value)

    def decode(self, codes: Sequence[float]) -> float:
        return float(codes[0])

    def rank(self, codes: Sequence[Any]) -> Any:
        raise self._endless()

    def values(self) -> Iterator[Any]:
        raise self._endless()


@dataclass(frozen=True, init=False, repr=False)
class Product(Space):
    """Tuples with one entry from each of several spaces.

    >>> list(Product(Finite("a", "b"), Integer(1, 1)).values())
    [('a', 1), ('b', 1)]
    """

    parts: tuple[Space, ...]

    def __init__(self, *parts: Space) -> None:
        object.__setattr__(self, "parts", parts)
        if not all(isinstance(part, Space) for part in parts):
            raise mistake("Product has a part that is no space.", "spaces", repr(self), "Give each as an argument.")

    @cached_property
    def slots(self) -> tuple[Slot, ...]:
        return tuple(slot for part in self.parts for slot in part.slots)

    @cached_property
    def spans(self) -> tuple[slice, ...]:
        """Where each part's codes lie among the codes of the whole."""
        ends = [0, *itertools.accumulate(len(part.slots) for part in self.parts)]
        return tuple(slice(start, end) for start, end in itertools.pairwise(ends))

    @cached_property
    def size(self) -> float:
        return math.prod(part.size for part in self.parts) if all(part.finite for part in self.parts) else math.inf

    def encode(self, value: Any) -> Sequence[float]:
        sequence = isinstance(value, tuple | list) or (isinstance(value, np.ndarray) and value.ndim > 0)
        if not sequence or len(value) != len(self.parts):
            raise self._outside(value)
        return [code for part, entry in zip(self.parts, value, strict=True) for code in part.encode(entry)]

    def decode(self, codes: Sequence[float]) -> Any:
        return tuple([part.decode(codes[span]) for part, span in zip(self.parts, self.spans, strict=True)])

    def rank(self, codes: Sequence[Any]) -> Any:
        rank = 0
        for part, span in zip(self.parts, self.spans, strict=True):
            rank = rank * part.size + part.rank(codes[span])
        return rank

    def values(self) -> Iterator[Any]:
        return itertools.product(*(part.values() for part in self.parts))

    def __repr__(self) -> str:
        return f"Product({listing(self.parts)})"


class Vector(Product):
    """A fixed number of entries from one space. Functions receive reals as an array and others as a tuple.

    >>> Vector(2).decode([0.5, 1.0])
    array([0.5, 1. ])
    """

    def __init__(self, length: int, of: Space = Real()) -> None:  # noqa: B008
        if not isinstance(length, numbers.Integral) or length < 1 or not isinstance(of, Space):
            given, hint = f"Vector({length!r}, {of!r})", "Write, for example, sn.Vector(3, sn.Real(0, 1))."
            raise mistake("this vector is no space.", "a positive length and a space", given, hint)
        super().__init__(*[of] * length)

    @property
    def is_array(self) -> bool:
        return isinstance(self.parts[0], Real)

    def decode(self, codes: Sequence[float]) -> Any:
        return np.array(codes, dtype=float) if self.is_array else super().decode(codes)

    def __repr__(self) -> str:
        return f"Vector({len(self.parts)}, {self.parts[0]!r})"


@dataclass(frozen=True, repr=False)
class OrNone(Space):
    """A space and `None`. The first code is 1 for a value and 0 for `None`."""

    inner: Space

    @cached_property
    def slots(self) -> tuple[Slot, ...]:
        return (Slot(0, 1, True), *self.inner.slots)

    @cached_property
    def blank(self) -> list[float]:
        """The codes that stand for `None`: those nearest to zero."""
        return [min(max(0, slot.low), slot.high) for slot in self.slots]

    @property
    def size(self) -> float:
        return self.inner.size + 1

    def encode(self, value: Any) -> Sequence[float]:
        return self.blank if value is None else [1, *self.inner.encode(value)]

    def decode(self, codes: Sequence[float]) -> Any:
        return self.inner.decode(codes[1:]) if codes[0] else None

    def rank(self, codes: Sequence[Any]) -> Any:
        return codes[0] * self.inner.rank(codes[1:]) + (1 - codes[0]) * self.inner.size

    def values(self) -> Iterator[Any]:
        return itertools.chain(self.inner.values(), [None])

    def __repr__(self) -> str:
        return f"{self.inner!r} or None"


def or_none(space: Space) -> Space:
    """The space with `None` added after its own values, whose positions do not change."""
    if None in space:
        return space
    return Finite(*space.labels, None) if isinstance(space, Finite) else OrNone(space)


def same_values(a: Space, b: Space) -> bool:
    """Whether two spaces hold the same values, in whatever order."""
    if a == b:
        return True
    if isinstance(a, Product) and isinstance(b, Product):
        return len(a.parts) == len(b.parts) and all(map(same_values, a.parts, b.parts, strict=True))
    if isinstance(a, OrNone) and isinstance(b, OrNone):
        return same_values(a.inner, b.inner)
    return a.finite and a.size == b.size and a.size <= 2**16 and all(value in b for value in a.values())


BOOLEAN = Finite(False, True)
