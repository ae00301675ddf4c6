"""Lay out tables of values as text and as HTML."""

import html
import math
from collections.abc import Sequence
from typing import NamedTuple


class Table(NamedTuple):
    """Cells of text under a title. The first row and the first column are headings."""

    title: str
    rows: list[list[str]]


def with_error(value: float, stderr: float) -> str:
    """A value with its standard error, to as many places as the error has two digits.

    >>> with_error(-8.91234, 0.0123), with_error(50.0, 0.0)
    ('-8.912 ± 0.012', '50')
    """
    if not 1e-7 * abs(value) < stderr < math.inf:
        return f"{value:.6g}"
    places = max(0, 1 - math.floor(math.log10(stderr)))
    return f"{value:.{places}f} ± {stderr:.{places}f}" if places < 10 else f"{value:.6g} ± {stderr:.2g}"


def as_text(heading: str, tables: Sequence[Table], notes: Sequence[str]) -> str:
    blocks = [heading]
    for title, rows in tables:
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = [[row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:], strict=False)] for row in rows]
        blocks.append("\n  ".join([title, *map("   ".join, lines)]))
    return "\n\n".join([*blocks, "\n".join(notes)]).rstrip()


def as_html(heading: str, tables: Sequence[Table], notes: Sequence[str]) -> str:
    def tagged(tag: str, *texts: str) -> str:
        return "".join(f"<{tag}>{html.escape(text)}</{tag}>" for text in texts)

    blocks = [tagged("p", heading)]
    for title, (header, *rows) in tables:
        head = f"<thead><tr>{tagged('th', *header)}</tr></thead>"
        body = "".join(f"<tr>{tagged('th', row[0])}{tagged('td', *row[1:])}</tr>" for row in rows)
        blocks.append(f"<table>{tagged('caption', title)}{head}<tbody>{body}</tbody></table>")
    return f"<div>{''.join(blocks)}<ul>{tagged('li', *notes)}</ul></div>"
