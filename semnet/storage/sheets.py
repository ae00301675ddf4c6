"""File names and CSV files that are safe whatever a game calls things."""

import numbers
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    import pandas as pd

_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|['\t\r\n]")  # noqa: RUF001
"""How a spreadsheet's formula can start, and the apostrophe that marks text, so that the mark can be undone."""


def slug(name: object) -> str:
    """A name as part of a file name.

    >>> slug("../Player 1")
    'Player-1'
    """
    return re.sub(r"\W+", "-", str(name))[:50].strip("-") or "unnamed"


def write_csv(frame: pd.DataFrame, path: Path) -> None:
    """Write a table. Text that a spreadsheet would run as a formula gets an apostrophe in front."""
    columns = {name: column.astype(object).map(_cell) for name, column in frame.items() if column.dtype.kind == "O"}
    frame = frame.copy(deep=False)
    for name, column in columns.items():
        frame[name] = column
    path.parent.mkdir(parents=True, exist_ok=True)
    # With this line ending, a lone carriage return in a label is quoted too.
    frame.rename(columns=_cell).to_csv(path, index=False, lineterminator="\r\n", errors="backslashreplace")


def _cell(value: Any) -> str:
    if value is None or (isinstance(value, float) and value != value):
        return ""
    text = str(value.tolist() if isinstance(value, np.ndarray) else value)
    return f"'{text}" if _FORMULA.match(text) and not isinstance(value, numbers.Real) else text
