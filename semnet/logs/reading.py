"""Find the table in a CSV file: its separator, its header and its rows."""

import csv
import io
import itertools
import os
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from semnet.errors import FileError, listing
from semnet.logs.log import Log
from semnet.storage.container import as_path

MAX_BYTES = 2**30
_SEPARATORS, _TITLE_LINES, _HEAD = ",;\t|", 200, 2**20


def read_log(path: str | os.PathLike[str], expected: Iterable[str]) -> Log:
    """The table in a CSV file. Its header is the row that has the most of the `expected` names, in any letter case.

    Other columns are kept as they are named. Only rows above the header and empty rows are left out.

    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = Path(folder, "log.csv").write_text("Session 3\\nTime;Speed\\n0,5;12\\n;\\n1,0;\\n")
    ...     log = read_log(Path(folder, "log.csv"), ["time", "speed"])
    >>> log.numbers("time"), log.lines
    (array([0.5, 1. ]), array([3, 5]))
    """
    path, names = as_path(path), list(expected)
    text = _text(path)
    known = {folded(name): name for name in names} | {name: name for name in names}
    separator, header_line = _header(path, text[:_HEAD], known)
    rows = _rows(path, text, separator, header_line - 1)
    _, header = next(rows)
    titles = [known.get(cell.strip()) or known.get(folded(cell), cell.strip()) for cell in header]
    for position, title in enumerate(titles):
        if title in known and title in titles[:position]:
            raise FileError(f"{path}, line {header_line}: two columns are named {title!r}. Rename or remove one.")
    return _log(path, separator, titles, rows)


def folded(text: str) -> str:
    """Text without its differences of letter case, spacing and Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def _text(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise FileError(f"{path} is larger than {MAX_BYTES >> 30} GiB, the limit for a log. Split it.")
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise FileError(f"{path} cannot be read: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise FileError(f"{path} is not UTF-8 text (see byte {error.start}). Save it as 'CSV UTF-8'.") from error


def _header(path: Path, head: str, known: Mapping[str, str]) -> tuple[str, int]:
    best = 0, 0, ""
    for number, line in enumerate(head.split("\n")[:_TITLE_LINES], start=1):
        for separator in _SEPARATORS:
            cells = next(csv.reader([line[: csv.field_size_limit()]], delimiter=separator, skipinitialspace=True), [])
            if (matches := len({known.get(folded(cell)) for cell in cells} - {None})) > best[0]:
                # With a single column nothing is separated, and a comma in a row may be a decimal one.
                best = matches, number, separator if len(cells) > 1 else "\t"
    if not best[0]:
        wanted = listing(dict.fromkeys(known.values()))
        raise FileError(f"{path} has no header: none of its first {_TITLE_LINES} lines names any of {wanted}.")
    return best[2], best[1]


def _rows(path: Path, text: str, separator: str, skipped: int) -> Iterator[tuple[int, list[str]]]:
    """Each row that is not empty, with the line on which it starts."""
    lines = itertools.islice(io.StringIO(text), skipped, None)
    reader, line = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True), skipped + 1
    try:
        for row in reader:
            if "".join(row).strip():
                yield line, row
            line = skipped + reader.line_num + 1
    except csv.Error as error:
        raise FileError(f"{path}, line {line}: this is not a row of CSV ({error}). Check its quotes.") from None


def _log(path: Path, separator: str, titles: Sequence[str], rows: Iterator[tuple[int, list[str]]]) -> Log:
    width = max(position for position, title in enumerate(titles, start=1) if title)
    lines: list[int] = []
    cells: list[str] = []
    for line, row in rows:
        if len(row) != width and (len(row) < width or "".join(row[width:]).strip()):
            hint = " A number with a decimal comma needs quotes." * (separator == "," and len(row) > width)
            raise FileError(f"{path}, line {line}: this row has {len(row)} cells, and the header {width}.{hint}")
        lines.append(line)
        cells += row[:width]
    if not lines:
        raise FileError(f"{path} has a header and no rows.")
    columns = {title: cells[position::width] for position, title in enumerate(titles) if title}
    return Log(path, columns, np.array(lines), separator)
