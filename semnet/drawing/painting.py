"""Paint a diagram with Matplotlib, for machines without Graphviz."""

from __future__ import annotations

import itertools
import unicodedata

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PatchCollection, PathCollection, PolyCollection
from matplotlib.font_manager import FontProperties
from matplotlib.patches import Ellipse, FancyBboxPatch, Patch, Polygon
from matplotlib.path import Path
from matplotlib.textpath import text_to_path

from semnet.drawing.description import BACKDROP, FAINT, INK, Description, Shape
from semnet.drawing.figures import new_figure, render
from semnet.drawing.layout import Layout, Point, arrange

FONT_SIZE = 10.5
MARGIN = 10.0
TITLE_HEIGHT = 18.0
HEAD_LENGTH = 7.0

_CORNERS = {
    "rectangle": [(-1, -1), (1, -1), (1, 1), (-1, 1)],
    "diamond": [(-1, 0), (0, -1), (1, 0), (0, 1)],
    "hexagon": [(-1, 0), (-0.7, -1), (0.7, -1), (1, 0), (0.7, 1), (-0.7, 1)],
}
_ROOM = {"oval": 1.25, "double oval": 1.35, "rectangle": 1.1, "diamond": 1.6, "hexagon": 1.35}
"""How much larger than its text an outline is."""


def picture(description: Description, format: str) -> bytes:
    with new_figure(shape.label for shape in description.shapes) as figure:
        sizes = {shape.id: _size(shape) for shape in description.shapes}
        layout = arrange(description, sizes)
        axes = figure.add_axes((0, 0, 1, 1))
        axes.set_axis_off()
        low, high = _paint_groups(axes, description, layout, sizes)
        _paint_arrows(axes, description, layout, sizes)
        patches = []
        for shape in description.shapes:
            patches += _outlines(shape, layout.centres[shape.id], sizes[shape.id])
            axes.text(*layout.centres[shape.id], shape.label, size=FONT_SIZE, color=INK, ha="center", va="center")
        axes.add_collection(PatchCollection(patches, match_original=True, zorder=2.5))
        # One unit of the axes is one point, so that text and outlines keep their proportions.
        axes.set(xlim=(low[0], high[0]), ylim=(high[1], low[1]))
        figure.set_size_inches(*(high - low) / 72)
    return render(figure, format)


def _size(shape: Shape) -> Point:
    lines = shape.label.split("\n")
    font = FontProperties(size=FONT_SIZE)
    width = max(text_to_path.get_text_width_height_descent(line, font, ismath=False)[0] for line in lines)
    # An SVG viewer may have a font for wide characters where this machine has none.
    width = max(width, *(FONT_SIZE * sum(unicodedata.east_asian_width(char) == "W" for char in line) for line in lines))
    room = _ROOM[shape.outline]
    return max(room * (width + 10), 40), room * (1.2 * FONT_SIZE * len(lines) + 8)


def _outlines(shape: Shape, centre: Point, size: Point) -> list[Patch]:
    if shape.outline in _CORNERS:
        corners = np.array(_CORNERS[shape.outline]) * size / 2 + centre
        return [Polygon(corners, facecolor=shape.fill, edgecolor=shape.ink)]
    insets = (0, 5) if shape.outline == "double oval" else (0,)
    return [Ellipse(centre, size[0] - by, size[1] - by, facecolor=shape.fill, edgecolor=shape.ink) for by in insets]


def _paint_groups(
    axes: Axes, description: Description, layout: Layout, sizes: dict[str, Point]
) -> tuple[np.ndarray, np.ndarray]:
    """Paint a band behind each group, and return the corners of the whole drawing."""
    extents = {name: np.outer([-0.5, 0.5], sizes[name]) + centre for name, centre in layout.centres.items()}
    points = np.vstack([*extents.values(), *layout.lanes.values()])
    low, high = points.min(axis=0) - (MARGIN, MARGIN + TITLE_HEIGHT), points.max(axis=0) + MARGIN
    for group in description.groups:
        xs = np.concatenate([extents[shape.id][:, 0] for shape in group.shapes])
        left, width = xs.min() - MARGIN, np.ptp(xs) + 2 * MARGIN
        axes.add_artist(
            FancyBboxPatch(
                (left, low[1]), width, high[1] - low[1], "round,pad=0,rounding_size=8", color=BACKDROP, zorder=0
            )
        )
        title = group.title.replace(" ", "\n", 1) if 6 * len(group.title) > width else group.title
        axes.text(left + width / 2, low[1] + 4, title, size=9, color=FAINT, ha="center", va="top", linespacing=1)
    return low - MARGIN / 2, high + MARGIN / 2


def _paint_arrows(axes: Axes, description: Description, layout: Layout, sizes: dict[str, Point]) -> None:
    shapes = {shape.id: shape for shape in description.shapes}
    incoming: dict[str, list[float]] = {}
    for arrow, lane in layout.lanes.items():
        incoming.setdefault(arrow.head, []).append(lane[-2][1])
    lines, heads = [], []
    for arrow, lane in layout.lanes.items():
        # Arrows meet their head side by side, in the order of the heights that they come from.
        rivals = sorted(incoming[arrow.head])
        share = 1.5 * ((rivals.index(lane[-2][1]) + 0.5) / len(rivals) - 0.5)
        (x, y), (width, height) = layout.centres[arrow.head], sizes[arrow.head]
        tip = np.array([x - _reach(shapes[arrow.head], share) * width / 2, y + share * height / 2])
        base = tip - (HEAD_LENGTH, 0)
        entry = (min(lane[-1][0], base[0]), base[1])
        lines.append(_curve([layout.centres[arrow.tail], *lane[:-1], entry, tuple(base)]))
        heads.append(base + np.array([(HEAD_LENGTH, 0), (0, 2.4), (0, -2.4)]))
    inks = [arrow.ink for arrow in layout.lanes]
    styles = ["--" if arrow.inter_stage else "-" for arrow in layout.lanes]
    if lines:
        axes.add_collection(
            PathCollection(lines, facecolors="none", edgecolors=inks, linestyles=styles, linewidths=0.9)
        )
        axes.add_collection(PolyCollection(heads, facecolors=inks, edgecolors="none"))


def _reach(shape: Shape, share: float) -> float:
    """How far an outline reaches sideways at a share of its half-height, as a share of its half-width."""
    slope = {"rectangle": 0.0, "diamond": 1.0, "hexagon": 0.3}.get(shape.outline)
    return (1 - share**2) ** 0.5 if slope is None else 1 - slope * abs(share)


def _curve(points: list[Point]) -> Path:
    """A smooth line that is level at each of the points."""
    vertices = points[:1]
    for (x0, y0), (x1, y1) in itertools.pairwise(points):
        vertices += [((x0 + x1) / 2, y0), ((x0 + x1) / 2, y1), (x1, y1)]
    return Path(vertices, [Path.MOVETO, *[Path.CURVE4] * (len(vertices) - 1)])
