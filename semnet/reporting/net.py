"""The diagram of one stage as SVG, with a line in each node for its value."""

import textwrap
import unicodedata
from collections.abc import Iterator, Mapping

import numpy as np

from semnet.drawing.description import PAPER, Description, Shape, printable
from semnet.drawing.geometry import CORNERS, ROOM, bands, strokes
from semnet.drawing.layout import Point, arrange
from semnet.reporting.markup import Html, points, tag

MOST_CHARACTERS, MOST_LINES = 21, 3
"""Longer names and values are cut in the diagram. The table below it has them whole."""
CHARACTER, LINE, GAP = 6.9, 13.0, 24.0
LEAST_SCALE, MOST_SCALE = 0.7, 1.3


def net(description: Description, longest: Mapping[str, str]) -> Html:
    """`longest` has the longest value of each node, for which it leaves room."""
    values = {name: textwrap.wrap(text, MOST_CHARACTERS)[:MOST_LINES] or [""] for name, text in longest.items()}
    sizes = {shape.id: _size(shape, values[shape.source]) for shape in description.shapes}
    layout = arrange(description, sizes, GAP)
    low, high, spans = bands(description, layout, sizes)
    parts = []
    for group, (left, width) in zip(description.groups, spans, strict=True):
        parts.append(tag("rect", x=left, y=low[1], width=width, height=high[1] - low[1], rx=8, class_="band"))
        parts.append(tag("text", group.title, x=left + width / 2, y=low[1] + 14, class_="faint"))
    for arrow, (curve, head) in zip(layout.lanes, strokes(description, layout, sizes), strict=True):
        line = tag("path", d=f"M{points(curve[:1])}C{points(curve[1:])}")
        kind = "arrow later" if arrow.inter_stage else "arrow"
        ends = f"{arrow.tail} {arrow.head}"
        parts.append(tag("g", line, tag("polygon", points=points(head)), class_=kind, data_ends=ends))
    for shape in description.shapes:
        place = f"translate({points([layout.centres[shape.id]])})"
        fill = None if shape.fill == PAPER else f"--player:{shape.fill}"
        inside = _node(shape, sizes[shape.id], len(values[shape.source]))
        parts.append(tag("g", inside, id=shape.id, class_="node", transform=place, style=fill))
    width, height = high - low + 20
    return tag(
        "svg",
        parts,
        viewBox=f"{low[0] - 10:.0f} {low[1] - 10:.0f} {width:.0f} {height:.0f}",
        style=f"min-width:{LEAST_SCALE * width:.0f}px;max-width:{MOST_SCALE * width:.0f}px;"
        f"min-height:{LEAST_SCALE * height:.0f}px",
        role="img",
        aria_label=f"One stage of {description.name}",
    )


def _lines(shape: Shape) -> list[str]:
    return [printable(line, MOST_CHARACTERS) for line in shape.label.split("\n")[:3]]


def _size(shape: Shape, value: list[str]) -> Point:
    lines = [*_lines(shape), *value]
    width = max(len(line) + sum(unicodedata.east_asian_width(char) == "W" for char in line) for line in lines)
    room = ROOM[shape.outline]
    slant = 1.15 if shape.outline == "diamond" or len(value) > 1 else 1.0
    return max(slant * room * (CHARACTER * width + 6), 44), slant * room * (LINE * len(lines) + 7)


def _node(shape: Shape, size: Point, blanks: int) -> Iterator[Html]:
    yield tag("title", shape.label)
    if shape.outline in CORNERS:
        yield tag("polygon", points=points(np.array(CORNERS[shape.outline]) * size / 2))
    else:
        for inset in (0, 3) if shape.outline == "double oval" else (0,):
            yield tag("ellipse", rx=size[0] / 2 - inset, ry=size[1] / 2 - inset)
    lines = _lines(shape)
    for row, line in enumerate(lines + [""] * blanks):
        y = LINE * (row - (len(lines) + blanks - 1) / 2) + 4
        yield tag("text", line, y=y, class_="value" if row >= len(lines) else None)
