"""The outlines, bands and arrows of a diagram that has been laid out, as points for any painter."""

import itertools
from collections.abc import Mapping

import numpy as np

from semnet.drawing.description import Description, Shape
from semnet.drawing.layout import Layout, Point

MARGIN = 10.0
TITLE_HEIGHT = 18.0
HEAD_LENGTH = 7.0

CORNERS = {
    "rectangle": [(-1, -1), (1, -1), (1, 1), (-1, 1)],
    "diamond": [(-1, 0), (0, -1), (1, 0), (0, 1)],
    "hexagon": [(-1, 0), (-0.7, -1), (0.7, -1), (1, 0), (0.7, 1), (-0.7, 1)],
}
ROOM = {"oval": 1.25, "double oval": 1.35, "rectangle": 1.1, "diamond": 1.6, "hexagon": 1.35}
"""How much larger than its text an outline is."""


def bands(
    description: Description, layout: Layout, sizes: Mapping[str, Point]
) -> tuple[np.ndarray, np.ndarray, list[tuple[float, float]]]:
    """Two opposite corners of the whole drawing, and the left edge and width of the band behind each group."""
    extents = {name: np.outer([-0.5, 0.5], sizes[name]) + centre for name, centre in layout.centres.items()}
    points = np.vstack([*extents.values(), *layout.lanes.values()])
    low, high = points.min(axis=0) - (MARGIN, MARGIN + TITLE_HEIGHT), points.max(axis=0) + MARGIN
    edges = [np.concatenate([extents[shape.id][:, 0] for shape in group.shapes]) for group in description.groups]
    return low, high, [(xs.min() - MARGIN, np.ptp(xs) + 2 * MARGIN) for xs in edges]


def strokes(
    description: Description, layout: Layout, sizes: Mapping[str, Point]
) -> list[tuple[list[Point], np.ndarray]]:
    """For each of the layout's lanes, the points of a chain of cubic curves, and the corners of its head."""
    shapes = {shape.id: shape for shape in description.shapes}
    incoming: dict[str, list[float]] = {}
    for arrow, lane in layout.lanes.items():
        incoming.setdefault(arrow.head, []).append(lane[-2][1])
    found = []
    for arrow, lane in layout.lanes.items():
        # Arrows meet their head side by side, in the order of the heights that they come from.
        rivals = sorted(incoming[arrow.head])
        share = 1.5 * ((rivals.index(lane[-2][1]) + 0.5) / len(rivals) - 0.5)
        (x, y), (width, height) = layout.centres[arrow.head], sizes[arrow.head]
        tip = np.array([x - _reach(shapes[arrow.head], share) * width / 2, y + share * height / 2])
        base = tip - (HEAD_LENGTH, 0)
        entry = (min(lane[-1][0], base[0]), base[1])
        curve = _curve([layout.centres[arrow.tail], *lane[:-1], entry, tuple(base)])
        found.append((curve, base + np.array([(HEAD_LENGTH, 0), (0, 2.4), (0, -2.4)])))
    return found


def _reach(shape: Shape, share: float) -> float:
    """How far an outline reaches sideways at a share of its half-height, as a share of its half-width."""
    slope = {"rectangle": 0.0, "diamond": 1.0, "hexagon": 0.3}.get(shape.outline)
    return (1 - share**2) ** 0.5 if slope is None else 1 - slope * abs(share)


def _curve(points: list[Point]) -> list[Point]:
    """A smooth line that is level at each of the points."""
    vertices = points[:1]
    for (x0, y0), (x1, y1) in itertools.pairwise(points):
        vertices += [((x0 + x1) / 2, y0), ((x0 + x1) / 2, y1), (x1, y1)]
    return vertices
