"""Match a cell of a log to a value of a space, however a spreadsheet spelt it."""

import ast
import contextlib
import enum
import math
import numbers
from collections.abc import Callable, Sequence
from functools import cache, cached_property
from typing import Any

from semnet.errors import FileError, suggest
from semnet.logs.reading import folded
from semnet.model.spaces import Finite, OrNone, OutsideSpace, Product, Space

_TRUTH = {"true": 1.0, "false": 0.0}
_UNOBSERVED = {"", "?", "na", "n/a", "#n/a", "nan", "null"}
_LONGEST_TUPLE, _MOST_LISTED, _FEWEST_DIGITS = 2**20, 2**14, 3


class Matcher:
    """Reads the cells of one space. `number` reads a text as a float, with the file's decimal mark.

    >>> Matcher(Finite("Up", 0.5, True), float).codes("UP"), Matcher(Finite(False, True), float).codes("1.0")
    ([0], [1])
    """

    def __init__(self, space: Space, number: Callable[[str], float]) -> None:
        self.space, self.number = space, number
        self._inner = cache(lambda part: Matcher(part, number))

    def codes(self, cell: Any) -> Sequence[float] | None:
        """The codes of a cell's value, or None if it says "unobserved". Raises `OutsideSpace` for any other."""
        with contextlib.suppress(OutsideSpace):
            return self.space.encode(cell)
        try:
            return self.space.encode(self._value(cell))
        except OutsideSpace:
            if isinstance(cell, str) and folded(cell) in _UNOBSERVED:
                return None
            raise

    def _value(self, cell: Any) -> Any:
        space = self.space
        if cell in space:
            return cell
        if isinstance(space, Finite):
            return self._label(cell)
        if isinstance(space, OrNone):
            return None if isinstance(cell, str) and folded(cell) == "none" else self._inner(space.inner)._value(cell)
        if isinstance(space, Product):
            entries = _literal(cell) if isinstance(cell, str) else cell
            if isinstance(entries, tuple | list) and len(entries) == len(space.parts):
                return tuple(self._inner(part)._value(one) for part, one in zip(space.parts, entries, strict=True))
            if space.size <= _MOST_LISTED:
                return self._label(cell)
        elif (number := self._as_number(cell)) in space:
            return number
        raise OutsideSpace(f"{cell!r} is outside {space!r}")

    @cached_property
    def _spellings(self) -> tuple[dict[str, list[Any]], dict[str, list[Any]], dict[float, list[Any]]]:
        """The values by their text, by that text in any letter case, and by the number that they spell."""
        exact, loose, numeric = tables = ({}, {}, {})  # type: ignore[var-annotated]
        for value in self.space.values():
            texts = {str(value), value.name} if isinstance(value, enum.Enum) else {str(value)}
            for table, keys in ((exact, map(str.strip, texts)), (loose, map(folded, texts))):
                for key in set(keys):
                    table.setdefault(key, []).append(value)
            with contextlib.suppress(TypeError, ValueError, OverflowError):
                numeric.setdefault(float(_TRUTH.get(folded(str(value)), value)), []).append(value)
        return tables

    def _label(self, cell: Any) -> Any:
        (exact, loose, numeric), text = self._spellings, str(cell)
        found = exact.get(text.strip()) or loose.get(folded(text))
        if not found and (number := self._as_number(cell)) is not None:
            found = numeric.get(number) or [v for key in numeric if _rounds_to(key, number) for v in numeric[key]]
        if not found and (entries := _literal(text)) is not None and entries in self.space:
            found = [entries]
        if found and len(found) == 1:
            return found[0]
        if found:
            raise OutsideSpace(f"{cell!r} could be {' or '.join(map(repr, found))}. Write it as the game does")
        raise OutsideSpace(f"{cell!r} is outside {self.space!r}. {suggest(text, exact)}".rstrip(". "))

    def _as_number(self, cell: Any) -> float | None:
        if not isinstance(cell, str):
            return float(cell) if isinstance(cell, numbers.Real) else None
        if (truth := _TRUTH.get(folded(cell))) is not None:
            return truth
        try:
            return self.number(cell)
        except FileError as error:
            if "thousands" in str(error):
                raise OutsideSpace(str(error).rstrip(".")) from None
        except ValueError:
            pass
        return None


def _rounds_to(label: float, number: float) -> bool:
    """Whether a number with decimals is a label cut to a few digits or more, as 0.333 is for a third."""
    if not math.isfinite(number) or number.is_integer():
        return False
    return any(float(f"{label:.{digits}g}") == number for digits in range(_FEWEST_DIGITS, 17))


def _literal(text: str) -> Any:
    if text.lstrip()[:1] in ("(", "[") and len(text) <= _LONGEST_TUPLE:
        with contextlib.suppress(ValueError, TypeError, SyntaxError, MemoryError, RecursionError):
            return ast.literal_eval(text.strip())
    return None
