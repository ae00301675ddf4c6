"""What a traced variable may hold besides plain objects and numbers, and how two branches' values merge."""

import types
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any

import numpy as np

from semnet.compiler import numbers
from semnet.compiler.graph import Op
from semnet.compiler.numbers import Number, is_scalar
from semnet.compiler.paths import Deferred, Flow, Path, Unsupported, union
from semnet.model.spaces import LARGEST_INTEGER

MAX_CASES = 1024

UNBOUND: Any = type("Unbound", (), {})()


@dataclass(frozen=True, eq=False)
class Cases:
    """One of several values, such as labels. In each episode exactly one of the flags holds."""

    options: tuple[tuple[Op, Any], ...]


@dataclass(frozen=True, eq=False)
class Guarded:
    """An entry of a list that is there only in some episodes."""

    guard: Op
    value: Any


@dataclass(eq=False)
class Array:
    """A NumPy array whose cells are scalars of the type `dtype`. Views share an `owner`, through which they change."""

    cells: np.ndarray
    dtype: type
    owner: object = field(default_factory=object)

    @property
    def layout(self) -> tuple[tuple[int, ...], type]:
        return self.cells.shape, self.dtype


@dataclass(eq=False)
class Stream:
    """An iterator whose entries were worked out when it was made, from the objects whose ids are `watched`."""

    entries: Sequence[Any]
    watched: frozenset[int]
    writes_before: int
    used: bool = False
    is_iterator: bool = True
    """False for a range or a view of a dictionary."""


@dataclass(frozen=True)
class Cursor:
    """A loop's place in a stream."""

    stream: Stream
    position: int


@dataclass(eq=False)
class Cell:
    """A variable shared with inner functions."""

    cell_contents: Any


@dataclass(frozen=True, eq=False)
class Closure:
    """A function, with the parts of `types.FunctionType` that tracing needs."""

    code: types.CodeType
    scope: dict[str, Any]
    defaults: Sequence[Any] = ()
    keyword_defaults: dict[str, Any] | None = None
    cells: Sequence[Any] = ()


@dataclass(frozen=True, eq=False)
class Builtin:
    """A function that the tracer runs itself, with symbolic arguments."""

    run: Callable[..., Any]


_SYMBOLIC = frozenset([Number, Cases, Guarded, Stream, Cursor, Cell, Closure, Builtin])


class Heap(Flow):
    """The mutable objects that traced code has made. A store changes one only for the episodes on the current path."""

    def __init__(self) -> None:
        super().__init__()
        self.births: dict[int, tuple[Any, Path]] = {}
        self.holders: dict[int, Any] = {}
        self.reads: list[int] = []
        self.writes: list[int] = []

    def own(self, value: Any) -> Any:
        """Note that traced code has just made this object, and so may change it."""
        made = value.owner if isinstance(value, Array) else value
        self.births[id(made)] = (made, self.path)
        return value

    def changing(self, target: Any) -> Op:
        """Note a change to an object, and return the flag of the episodes that hold it and make the change."""
        if id(target) not in self.births:
            raise Unsupported("it changes an object that it did not make, or that it shares")
        self.writes.append(id(target))
        return self.graph.true if union([self.path]) == union([self.births[id(target)][1]]) else self.path.holds

    def is_known(self, value: Any) -> bool:
        """Whether a value is the same plain object in every episode."""
        kind = type(value)
        if kind in _SYMBOLIC or id(value) in self.holders:
            return False
        if kind is Array:
            self.reads.append(id(value.owner))
            return not any(type(cell) is Number for cell in value.cells.flat)
        if kind is slice:
            return self.is_known((value.start, value.stop, value.step))
        if kind is types.MethodType:
            return self.is_known(value.__self__)
        if id(value) in self.births:
            self.reads.append(id(value))
        elif not isinstance(value, tuple):
            return True
        return all(type(entry) is not Array and self.is_known(entry) for entry in self._parts(value))

    def has_known_keys(self, mapping: dict[Any, Any]) -> bool:
        return id(mapping) not in self.births or self.is_known(tuple(mapping))

    def _parts(self, value: Any) -> Iterable[Any]:
        """What a value holds, as far as traced code may have put it there."""
        kind = type(value)
        if kind is dict and id(value) in self.births:
            return [*value, *value.values()]
        if isinstance(value, tuple) or (kind in (list, set) and id(value) in self.births):
            return value
        if kind is types.MethodType:
            return [value.__self__]
        if kind is Closure:
            return [*value.cells, *value.defaults, value.keyword_defaults]
        if kind in (Cases, Guarded, Cell) or id(value) in self.holders:
            return [getattr(value, each.name, None) for each in fields(value)]
        return value.entries if kind is Stream else ()

    def changeable(self, *values: Any) -> set[int]:
        """The ids of the objects that traced code may change, among these values and all that they hold."""
        seen: set[int] = set()
        waiting = list(values)
        while waiting:
            value = waiting.pop()
            if (key := id(value.owner if type(value) is Array else value)) not in seen:
                seen.add(key)
                waiting += self._parts(value)
        return seen & self.births.keys()

    def freeze_parts(self, value: Any) -> None:
        """Forbid changes to what a known value holds, because an object that is not traced may now hold it too."""
        for key in self.changeable(*self._parts(value)):
            del self.births[key]

    def merge(self, condition: Op, then: Any, otherwise: Any) -> Any:
        """The value that is `then` where the flag holds, and `otherwise` elsewhere."""
        if condition.name == "flag" or _identical(then, otherwise):
            return otherwise if condition is self.graph.false else then
        if is_scalar(then) and is_scalar(otherwise):
            return numbers.choose(self, condition, then, otherwise)
        if type(then) is type(otherwise) is tuple and len(then) == len(otherwise):
            return tuple(self.merge(condition, a, b) for a, b in zip(then, otherwise, strict=True))
        if type(then) is type(otherwise) is Array and then.layout == otherwise.layout:
            # The result aliases both, so none of the three may change from now on.
            for array in (then, otherwise):
                self.births.pop(id(array.owner), None)
            cells = np.frompyfunc(lambda a, b: self.merge(condition, a, b), 2, 1)(then.cells, otherwise.cells)
            return Array(cells, then.dtype)
        sides = ((condition, then), (~condition, otherwise))
        return self.cases([(side & flag, value) for side, whole in sides for flag, value in self.options(whole)])

    def options(self, value: Any) -> Sequence[tuple[Op, Any]]:
        return value.options if type(value) is Cases else [(self.graph.true, value)]

    def cases(self, options: Sequence[tuple[Op, Any]]) -> Any:
        """The value with these options, of which numbers and equal labels are first brought together."""
        groups: dict[Any, tuple[Op, Any]] = {}
        for flag, value in options:
            if flag is self.graph.false:
                continue
            key: Any = Number if is_scalar(value) else value if type(value) is str else id(value)
            key = (tuple, len(value)) if type(value) is tuple and not self.is_known(value) else key
            earlier_flag, earlier = groups.get(key, (self.graph.false, value))
            groups[key] = (earlier_flag | flag, self.merge(flag, value, earlier))
        if not groups:
            raise Deferred
        return Cases(tuple(groups.values())) if len(groups) > 1 else next(iter(groups.values()))[1]

    def per_case(self, function: Callable[..., Any], *values: Any) -> Any:
        """A function's result, found apart for each option of the values that are `Cases`."""
        position = next((position for position, value in enumerate(values) if type(value) is Cases), None)
        if position is None:
            return function(*values)
        if len(values[position].options) > MAX_CASES:
            raise Unsupported(f"a value has more than {MAX_CASES} cases")
        results = []
        for flag, option in values[position].options:
            chosen = (*values[:position], option, *values[position + 1 :])
            results += [(flag & inner, value) for inner, value in self.where(flag, self.per_case, function, *chosen)]
        return self.cases(results)

    def where(self, flag: Op, function: Callable[..., Any], *args: Any) -> Sequence[tuple[Op, Any]]:
        """The options of a function's result for the episodes where a flag holds: none if it only raises."""
        outer = self.path
        self.path = outer if flag is self.graph.true else outer.split(flag)[0]
        try:
            return self.options(function(*args))
        except Deferred:
            self.defer_if(self.graph.true)
            return []
        finally:
            self.path = outer

    def bound(self, value: Any) -> Any:
        """A variable's value, deferring the episodes in which it was never set."""
        options = self.options(value)
        for flag, option in options:
            if option is UNBOUND:
                self.defer_if(flag)
                return self.cases([(other, kept) for other, kept in options if kept is not UNBOUND])
        return value


def _identical(a: Any, b: Any) -> bool:
    if a is b or type(a) is not type(b):
        return a is b
    return (type(a) in numbers.KINDS or type(a) in (str, Cursor)) and bool(a == b) and (bool(a) or str(a) == str(b))


def as_kind(flow: Flow, scalar: Any, dtype: type) -> Any:
    """A scalar as NumPy stores it in an array of this type."""
    if type(scalar) is not Number:
        if dtype is np.int64 and not abs(scalar) <= LARGEST_INTEGER:
            raise Deferred
        return dtype(scalar)
    if dtype is np.bool_:
        return Number(scalar.truth, frozenset([dtype]), 0, 1)
    number = numbers.to_int(flow, scalar, "trunc") if dtype is np.int64 else Number(scalar.real, numbers.FLOAT)
    return replace(number, kinds=frozenset([dtype]))
