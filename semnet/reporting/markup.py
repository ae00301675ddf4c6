"""Build HTML in which every plain string stays text."""

import html
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from semnet.drawing.description import printable

MOST_ITEMS = 12


class Html(str):
    """Markup. Any other string is escaped on its way into an element."""


def tag(name: str, /, *children: str | Iterable[str], **attributes: object) -> Html:
    """An element. In an attribute's name `_` stands for `-`, and `class_` for `class`.

    >>> tag("p", "a < b", tag("i", "&"), class_='"', hidden=None)
    '<p class="&quot;">a &lt; b<i>&amp;</i></p>'
    """
    written = "".join(
        f' {key.rstrip("_").replace("_", "-")}="{_text(round(value, 1) if isinstance(value, float) else value)}"'
        for key, value in attributes.items()
        if value is not None
    )
    return Html(f"<{name}{written}>{joined(*children)}</{name}>")


def joined(*children: str | Iterable[str]) -> Html:
    parts = (part for child in children for part in ([child] if isinstance(child, str) else child))
    return Html("".join(part if isinstance(part, Html) else _text(part) for part in parts))


def _text(value: object) -> str:
    return html.escape(printable(value, most=None))


def note(text: str) -> Html:
    return tag("p", text, class_="note")


def card(title: str, *content: str | Iterable[str]) -> Html:
    return tag("figure", tag("figcaption", printable(title)), *content, class_="card")


def table(label: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> Html:
    """A table that a keyboard can scroll. Each row starts with its heading, and `Html` is a finished cell."""
    head = tag("tr", (tag("th", printable(text), scope="col") for text in header))
    body = (
        tag("tr", tag("th", printable(first), scope="row"), (c if isinstance(c, Html) else tag("td", c) for c in cells))
        for first, *cells in rows
    )
    grid = tag("table", tag("thead", head), tag("tbody", body))
    return tag("div", grid, class_="scroll", tabindex=0, role="group", aria_label=label)


def shaded(text: str, share: float, kind: str | None = None) -> Html:
    """A cell that is darker for a larger share, from 0 to 1."""
    return tag("td", text, class_=kind, style=f"--share:{share:.2f}" if share > 0.005 else None)


def points(coordinates: Iterable[Any]) -> str:
    return " ".join(f"{x:.1f},{y:.1f}" for x, y in coordinates)


def shown(value: Any) -> str:
    """A node's value in a few characters.

    >>> shown(1 / 3), shown(("a", None, np.array([1.0, -0.0])))
    ('0.33333', '[a, None, [1, 0]]')
    >>> shown((None, None, None, "a"))
    '[3 x None, a]'
    """
    if isinstance(value, float | np.floating):
        return f"{value + 0.0:.5g}"
    if isinstance(value, np.ndarray) and value.ndim:
        return printable(f"[{', '.join(map(shown, value[:MOST_ITEMS]))}{', …' * (len(value) > MOST_ITEMS)}]")
    if isinstance(value, tuple | list):
        # A memory is padded at its start, and has its latest entries at its end.
        padding = next((at for at, item in enumerate(value) if item is not None), len(value))
        first = max(padding if padding > 1 else 0, len(value) - MOST_ITEMS)
        left_out = [f"{first} x None" if first == padding else "…"] if first else []
        return printable(f"[{', '.join([*left_out, *map(shown, value[first:])])}]")
    return printable(value)
