"""Place a diagram's shapes in columns from left to right, for machines without Graphviz.

The steps are those of Sugiyama's method: columns, bends for long arrows, an order with few crossings, heights.
"""

import itertools
from collections import defaultdict
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from statistics import fmean

import numpy as np
from scipy.optimize import isotonic_regression

from semnet.drawing.description import Arrow, Description

Point = tuple[float, float]
Neighbours = Mapping[Hashable, list[Hashable]]

COLUMN_GAP = 38.0
ROW_GAP = 7.0
MAX_BENDS = 20_000
SWEEPS = 12


@dataclass(frozen=True)
class Layout:
    """Positions in points. An arrow's lane is where it enters and leaves each column, from tail to head."""

    centres: dict[str, Point]
    lanes: dict[Arrow, list[Point]]


def arrange(description: Description, sizes: Mapping[str, Point], gap: float = COLUMN_GAP) -> Layout:
    """The layout of shapes that have these widths and heights."""
    column_of = _columns(description)
    columns: list[list[Hashable]] = [[] for _ in range(max(column_of.values()) + 1)]
    for shape in description.shapes:
        columns[column_of[shape.id]].append(shape.id)

    crossed = {arrow: range(column_of[arrow.tail] + 1, column_of[arrow.head]) for arrow in description.arrows}
    if sum(map(len, crossed.values())) > MAX_BENDS:
        crossed = dict.fromkeys(crossed, range(0))
    before, after = defaultdict[Hashable, list[Hashable]](list), defaultdict[Hashable, list[Hashable]](list)
    for arrow, passed in crossed.items():
        for column in passed:
            columns[column].append((arrow, column))
        for left, right in itertools.pairwise([arrow.tail, *((arrow, column) for column in passed), arrow.head]):
            after[left].append(right)
            before[right].append(left)

    heights: dict[Hashable, float] = {item: 0.0 for column in columns for item in column}
    heights.update((name, height + ROW_GAP) for name, (_, height) in sizes.items())
    y = _rows(columns, heights, before, after)

    widths = np.zeros(len(columns))
    for name, column in column_of.items():
        widths[column] = max(widths[column], sizes[name][0])
    ends = np.cumsum(widths + gap)
    starts = ends - widths
    centres = {name: ((starts[column] + ends[column]) / 2, y[name]) for name, column in column_of.items()}
    lanes = {
        arrow: [
            (ends[column_of[arrow.tail]], y[arrow.tail]),
            *((side[column], y[arrow, column]) for column in passed for side in (starts, ends)),
            (starts[column_of[arrow.head]], y[arrow.head]),
        ]
        for arrow, passed in crossed.items()
    }
    return Layout(centres, lanes)


def _columns(description: Description) -> dict[str, int]:
    """Each group has columns of its own. A shape follows its parents, and then moves up to its children."""
    parents, children = defaultdict(list), defaultdict(list)
    for arrow in description.arrows:
        parents[arrow.head].append(arrow.tail)
        children[arrow.tail].append(arrow.head)
    column: dict[str, int] = {}
    first = 0
    for group in description.groups:
        names = [shape.id for shape in group.shapes]
        for name in names:
            column[name] = max([first, *(column[parent] + 1 for parent in parents[name])])
        first = max(column[name] for name in names) + 1
        for name in reversed(names):
            if len(children[name]) > len(parents[name]):
                column[name] = min(column.get(child, first) for child in children[name]) - 1
    return column


def _rows(
    columns: list[list[Hashable]], heights: Mapping[Hashable, float], before: Neighbours, after: Neighbours
) -> dict[Hashable, float]:
    """Sweep to and fro, sorting each column by where its neighbours are, and then straighten the arrows."""
    y: dict[Hashable, float] = dict.fromkeys(heights, 0.0)
    both = {item: before[item] + after[item] for item in heights}
    for sweep, neighbours in enumerate([before, after] * SWEEPS + [both] * SWEEPS):
        for column in filter(None, columns[:: -1 if sweep % 2 else 1]):
            wanted = {item: fmean([y[other] for other in neighbours[item] or [item]]) for item in column}
            column.sort(key=wanted.__getitem__)
            room = np.array([heights[item] + ROW_GAP for item in column])
            stacked = np.cumsum(room) - room / 2
            # The nearest heights that keep this order without overlap are an isotonic regression.
            slack = isotonic_regression([wanted[item] for item in column] - stacked).x
            y.update(zip(column, (stacked + slack).tolist(), strict=True))
    return y
