"""Paint a diagram with Matplotlib, for machines without Graphviz."""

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
from semnet.drawing.geometry import CORNERS, ROOM, bands, strokes
from semnet.drawing.layout import Layout, Point, arrange

FONT_SIZE = 10.5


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
    room = ROOM[shape.outline]
    return max(room * (width + 10), 40), room * (1.2 * FONT_SIZE * len(lines) + 8)


def _outlines(shape: Shape, centre: Point, size: Point) -> list[Patch]:
    if shape.outline in CORNERS:
        corners = np.array(CORNERS[shape.outline]) * size / 2 + centre
        return [Polygon(corners, facecolor=shape.fill, edgecolor=shape.ink)]
    insets = (0, 5) if shape.outline == "double oval" else (0,)
    return [Ellipse(centre, size[0] - by, size[1] - by, facecolor=shape.fill, edgecolor=shape.ink) for by in insets]


def _paint_groups(
    axes: Axes, description: Description, layout: Layout, sizes: dict[str, Point]
) -> tuple[np.ndarray, np.ndarray]:
    """Paint a band behind each group, and return the corners of the whole drawing."""
    low, high, spans = bands(description, layout, sizes)
    for group, (left, width) in zip(description.groups, spans, strict=True):
        axes.add_artist(
            FancyBboxPatch(
                (left, low[1]), width, high[1] - low[1], "round,pad=0,rounding_size=8", color=BACKDROP, zorder=0
            )
        )
        title = group.title.replace(" ", "\n", 1) if 6 * len(group.title) > width else group.title
        axes.text(left + width / 2, low[1] + 4, title, size=9, color=FAINT, ha="center", va="top", linespacing=1)
    return low - 5, high + 5


def _paint_arrows(axes: Axes, description: Description, layout: Layout, sizes: dict[str, Point]) -> None:
    drawn = strokes(description, layout, sizes)
    lines = [Path(curve, [Path.MOVETO, *[Path.CURVE4] * (len(curve) - 1)]) for curve, _ in drawn]
    heads = [head for _, head in drawn]
    inks = [arrow.ink for arrow in layout.lanes]
    styles = ["--" if arrow.inter_stage else "-" for arrow in layout.lanes]
    if lines:
        axes.add_collection(
            PathCollection(lines, facecolors="none", edgecolors=inks, linestyles=styles, linewidths=0.9)
        )
        axes.add_collection(PolyCollection(heads, facecolors=inks, edgecolors="none"))
