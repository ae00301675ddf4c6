"""A table of text from a file, whose columns can be read as numbers or as labels."""

import contextlib
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from semnet.errors import FileError, listing, suggest

if TYPE_CHECKING:
    import pandas as pd

_MISSING = {"", "na", "n/a", "#n/a", "nan", "null"}
_TYPED = str.maketrans({"\u2212": "-", "\u2013": "-", "\u00a0": " ", "\u202f": " ", "\u2019": "'"})
_EITHER = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
"""A number whose one mark may be the decimal one or may group thousands."""
_NUMBER = {
    mark: re.compile(rf"[+-]?(?=[{mark}]?\d)([1-9]\d{{0,2}}([{other} ']\d{{3}})+|\d*)([{mark}]\d*)?([eE][+-]?\d+)?")
    for mark, other in (".,", ",.")
}


class _NoNumber(FileError):
    """A cell that is text, as against one that could be two numbers."""


@dataclass(frozen=True, eq=False)
class Log:
    """`cells` has each column as it is written, and `lines` the line of the file on which each row starts."""

    path: Path
    cells: Mapping[str, Sequence[str]]
    lines: np.ndarray
    separator: str

    def __len__(self) -> int:
        return len(self.lines)

    def error(self, row: int, message: str) -> FileError:
        return FileError(f"{self.path}, line {self.lines[row]}: {message}")

    def _column(self, column: str) -> Sequence[str]:
        if column not in self.cells:
            hint = suggest(column, self.cells)
            raise FileError(f"{self.path} has no column {column!r}, only {listing(self.cells)}. {hint}".strip())
        return self.cells[column]

    def labels(self, column: str) -> tuple[list[str], np.ndarray]:
        """The distinct texts of a column, and which of them each row has.

        Outer spaces are dropped, and so is the apostrophe that marks text in a spreadsheet.
        """
        cells = self._column(column)
        texts: dict[str, int] = {}
        found = {cell: texts.setdefault(cell.strip().removeprefix("'"), len(texts)) for cell in dict.fromkeys(cells)}
        return list(texts), np.fromiter(map(found.__getitem__, cells), np.intp, len(cells))

    def numbers(self, column: str) -> np.ndarray:
        """A column as floats, with NaN for blanks."""
        cells = self._column(column)
        if self.separator == "," and "_" not in (whole := "".join(cells)) and "," not in whole:
            with contextlib.suppress(ValueError):
                if np.isfinite(plain := np.array(cells, dtype=float)).all() and ("." not in whole or self._mark != ","):
                    return plain
        texts, kinds = self.labels(column)
        values = np.empty(len(texts))
        for kind, text in enumerate(texts):
            try:
                values[kind] = self.number(text)
            except FileError as error:
                raise type(error)(self.error(int(np.argmax(kinds == kind)), f"in {column!r}, {error}")) from None
        return values[kinds]

    def number(self, text: str) -> float:
        """One cell as a float, read with this file's decimal mark."""
        typed = text.translate(_TYPED).strip()
        if typed.casefold() in _MISSING:
            return math.nan
        marks = [mark for mark, pattern in _NUMBER.items() if pattern.fullmatch(typed)]
        if len(marks) > 1 and _EITHER.fullmatch(typed):
            if not (mark := self._mark or ("." if self.separator != ";" and "." in typed else "")):
                raise FileError(
                    f"{text!r} may have a decimal mark or a thousands separator, and the file does not show which. "
                    "Save it without thousands separators, with commas between cells and points in numbers."
                )
            marks = [mark]
        if not marks:
            raise _NoNumber(f"{text!r} is not a number.")
        value = float(re.sub(r"[, ']" if marks[0] == "." else r"[. ']", "", typed).replace(",", "."))
        if math.isinf(value):
            raise _NoNumber(f"{text!r} is too large a number.")
        return value

    @cached_property
    def _mark(self) -> str:
        """The decimal mark that the file's unambiguous numbers use, or nothing if they use both or neither."""
        found = set()
        for cells in self.cells.values():
            whole = "".join(cells)
            for mark in (mark for mark in ".," if mark in whole):
                typed = (cell.translate(_TYPED).strip() for cell in cells if mark in cell)
                if any(_NUMBER[mark].fullmatch(cell) and not _EITHER.fullmatch(cell) for cell in typed):
                    found.add(mark)
        return found.pop() if len(found) == 1 else ""

    @cached_property
    def frame(self) -> pd.DataFrame:
        """Columns of numbers as floats, and the others as text. Blanks are NaN or None."""
        import pandas as pd

        columns = {}
        for column in self.cells:
            try:
                columns[column] = self.numbers(column)
            except _NoNumber:
                texts, kinds = self.labels(column)
                columns[column] = np.array([text or None for text in texts], dtype=object)[kinds]
        return pd.DataFrame(columns)
