"""Find functions that were declared in a loop and read its variable, which by then has its last value."""

import reprlib
import types
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from semnet.errors import Problem
from semnet.model.references import is_filled, references

if TYPE_CHECKING:
    from semnet.model.declaration import Function

Bindings = dict[tuple[int, str], Any]
"""Values by variable, which is the identity of its module or closure cell, and its name."""


def bindings(function: Any) -> Bindings:
    """What the outer variables of a function hold now, with those of the helpers in its module."""
    found: Bindings = {}
    waiting = [function] if isinstance(function, types.FunctionType) else []
    visited = set(waiting)
    while waiting:
        for variable, value in _outer(waiting.pop()):
            found[variable] = value
            if isinstance(value, types.FunctionType) and value.__globals__ is function.__globals__:
                waiting += {value} - visited
                visited.add(value)
    return found


def _outer(function: types.FunctionType) -> Iterator[tuple[tuple[int, str], Any]]:
    scope = function.__globals__
    for how, name, *_ in references(function.__code__):
        if how == "LOAD_GLOBAL" and name in scope:
            yield (id(scope), name), scope[name]
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        if is_filled(cell):
            yield (id(cell), name), cell.cell_contents


def problems(functions: Iterable[Function]) -> Iterator[Problem]:
    """A problem for each variable that differed between two functions from the same `def` or `lambda`."""
    first: dict[tuple[int, int, str], tuple[Any, Any]] = {}
    reported = set()
    for declared in functions:
        for (home, name), value in declared.bindings.items():
            key = (id(declared.function.__code__), home, name)
            function, earlier = first.setdefault(key, (declared.function, value))
            if function is not declared.function and key not in reported and not _alike(earlier, value):
                reported.add(key)
                what = f"this function is declared in a loop and reads {name!r}, which the loop changes."
                facts = (
                    f"expected: {reprlib.repr(earlier)} in one copy and {reprlib.repr(value)} in another",
                    "given: the last value in every copy, since Python looks it up at the call",
                )
                hint = f"Add the argument {name}={name}, or move the loop's body into a function."
                yield Problem(declared.where, what, facts, hint)


def _alike(one: Any, other: Any) -> bool:
    """Whether a value that the loop makes anew each time is the same each time."""
    if one is other:
        return True
    if type(one) is not type(other):
        return False
    if isinstance(one, types.FunctionType):
        cells = zip(one.__closure__ or (), other.__closure__ or (), strict=False)
        return (
            one.__code__ is other.__code__
            and _alike([one.__defaults__, one.__kwdefaults__], [other.__defaults__, other.__kwdefaults__])
            and all(a is b or _alike_cells(a, b) for a, b in cells)
        )
    if isinstance(one, dict):
        return _alike(list(one.items()), list(other.items()))
    if isinstance(one, list | tuple):
        return len(one) == len(other) and all(map(_alike, one, other, strict=True))
    return np.array_equal(one, other)


def _alike_cells(one: types.CellType, other: types.CellType) -> bool:
    # A function in a cell may be the closure itself, so it is not followed.
    values = [cell.cell_contents if is_filled(cell) else None for cell in (one, other)]
    return values[0] is values[1] or (not callable(values[0]) and _alike(*values))
