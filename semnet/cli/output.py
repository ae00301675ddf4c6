"""A command's result, and how it is printed."""

import json
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, TextIO


class Table(NamedTuple):
    headings: Sequence[str]
    rows: Sequence[Sequence[object]]


class Output(NamedTuple):
    """The same result twice: `data` for programs, and paragraphs and tables for people."""

    data: dict[str, Any]
    blocks: Sequence[str | Table]


def wrote(paths: Iterable[object]) -> list[str]:
    """The paragraph that lists a command's files, if there are any."""
    lines = [f"Wrote {path}" for path in paths]
    return ["\n".join(lines)] if lines else []


def print_json(data: dict[str, Any], stream: TextIO) -> None:
    """Print strict JSON, in which a number that is not finite is null."""
    loose = json.dumps(
        data, skipkeys=True, default=lambda value: value.tolist() if hasattr(value, "tolist") else str(value)
    )
    print(json.dumps(json.loads(loose, parse_constant=lambda _: None)), file=stream)


def print_text(blocks: Sequence[str | Table], stream: TextIO) -> None:
    print("\n\n".join(block if isinstance(block, str) else _laid_out(block, stream) for block in blocks), file=stream)


def _laid_out(table: Table, stream: TextIO) -> str:
    from rich import console as rich_console
    from rich import table as rich_table

    from semnet.drawing.description import printable

    columns = [rich_table.Column(heading, overflow="fold") for heading in table.headings]
    grid = rich_table.Table(*columns, box=None, pad_edge=False)
    for row in table.rows:
        grid.add_row(*(printable(cell, most=None) for cell in row))
    # A pipe gets one line for each row, however long.
    width = None if stream.isatty() else 1_000_000
    console = rich_console.Console(file=stream, width=width, markup=False, emoji=False, highlight=False)
    with console.capture() as captured:
        console.print(grid)
    return "\n".join(line.rstrip() for line in captured.get().splitlines())
