"""Line charts and grids of cells as SVG, in colours that the page's theme chooses."""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.ticker import EngFormatter, MaxNLocator

from semnet.drawing.description import printable
from semnet.reporting.markup import Html, joined, points, tag

COLOURS = 8
LEFT, RIGHT, TOP, BOTTOM = 70.0, 366.0, 8.0, 208.0


class Axis(NamedTuple):
    """With `labels`, the values on an axis are positions among them."""

    title: str
    low: float
    high: float
    labels: Sequence[str] = ()
    whole: bool = False
    logarithmic: bool = False

    def share(self, values: np.ndarray) -> np.ndarray:
        scale = np.log if self.logarithmic else np.asarray
        return (scale(values) - scale(self.low)) / (scale(self.high) - scale(self.low))

    def ticks(self) -> list[tuple[float, str]]:
        if self.logarithmic:
            values = 10.0 ** np.arange(math.floor(math.log10(self.low)), math.ceil(math.log10(self.high)) + 1)
        else:
            values = np.array(MaxNLocator(5, integer=self.whole, steps=[1, 2, 5, 10]).tick_values(self.low, self.high))
        values = values[(values >= self.low) & (values <= self.high)]
        if self.labels:
            return [(value, printable(self.labels[int(value)], 8)) for value in values if not value % 1]
        return [(v, EngFormatter(sep="")(v) if 1e4 <= abs(v) < 1e15 else f"{v + 0.0:.5g}") for v in values.round(12)]


class Line(NamedTuple):
    label: str
    xs: np.ndarray
    ys: np.ndarray
    colour: int
    margin: np.ndarray | float = 0.0


def around(title: str, values: np.ndarray) -> Axis:
    """An axis that holds all finite values with a little to spare."""
    values = values[np.isfinite(values)]
    low, high = (values.min(), values.max()) if len(values) else (0.0, 1.0)
    spare = 0.05 * (high - low if high - low > 1e-9 * abs(high) else abs(high) or 1)
    return Axis(title, low - spare, high + spare)


def line_chart(x: Axis, title: str, lines: Sequence[Line]) -> Html:
    y = around(title, np.concatenate([line.ys + side * line.margin for line in lines for side in (-1, 0, 1)]))
    marks = []
    for line in lines:
        parts = [tag("polyline", points=_placed(x, y, line.xs, line.ys))]
        if np.any(line.margin):
            edge = np.concatenate([line.ys - line.margin, (line.ys + line.margin)[::-1]])
            parts.append(tag("polygon", points=_placed(x, y, np.concatenate([line.xs, line.xs[::-1]]), edge)))
        if len(line.xs) <= 40:
            parts.append(_dots(x, y, line.xs, line.ys))
        marks.append(tag("g", parts, class_=f"line c{line.colour % COLOURS}"))
    return joined(
        _frame(x, y, marks), legend((line.label, f"c{line.colour % COLOURS}") for line in lines if line.label)
    )


def cell_chart(x: Axis, y: Axis, cells: Sequence[Sequence[str]], visited: np.ndarray) -> Html:
    """`cells` has rows of class names from the bottom up, and `visited` has points to mark."""
    width, height = (RIGHT - LEFT) / len(cells[0]), (BOTTOM - TOP) / len(cells)
    outlines: dict[str, str] = {}
    for row, kinds in enumerate(cells):
        column = 0
        for kind, run in itertools.groupby(kinds):
            count = len(list(run))
            outlines[kind], column = outlines.get(kind, "") + f"M{column},{row}h{count}v1H{column}z", column + count
    marks = [tag("path", d=outline, class_=f"cell {kind}") for kind, outline in outlines.items() if kind]
    field = tag("g", marks, transform=f"translate({LEFT},{BOTTOM})scale({width:.4f},{-height:.4f})")
    return _frame(x, y, [field, tag("g", _dots(x, y, *visited.T), class_="visited")])


def legend(entries: Iterable[tuple[str, str]]) -> Html:
    items = (tag("li", tag("i", class_=kind), printable(label, 40)) for label, kind in entries)
    return tag("ul", items, class_="legend")


def _positions(x: Axis, y: Axis, xs: np.ndarray, ys: np.ndarray) -> Iterator[tuple[float, float]]:
    for across, up in zip(x.share(xs), y.share(ys), strict=True):
        if 0 <= across <= 1 and 0 <= up <= 1:
            yield LEFT + across * (RIGHT - LEFT), BOTTOM - up * (BOTTOM - TOP)


def _placed(x: Axis, y: Axis, xs: np.ndarray, ys: np.ndarray) -> str:
    return points(_positions(x, y, xs, ys))


def _dots(x: Axis, y: Axis, xs: np.ndarray, ys: np.ndarray) -> Html:
    return tag("path", d="".join(f"M{points([at])}h0" for at in dict.fromkeys(_positions(x, y, xs, ys))), class_="dots")


def _frame(x: Axis, y: Axis, marks: Iterable[Html]) -> Html:
    parts = []
    for value, text in x.ticks():
        at = LEFT + x.share(np.array(value)) * (RIGHT - LEFT)
        parts += [tag("path", d=f"M{at:.1f},{BOTTOM}v4", class_="rule"), tag("text", text, x=at, y=BOTTOM + 16)]
    for value, text in y.ticks():
        at = BOTTOM - y.share(np.array(value)) * (BOTTOM - TOP)
        rule = tag("path", d=f"M{LEFT - 4},{at:.1f}H{RIGHT}", class_="rule")
        parts += [rule, tag("text", text, x=LEFT - 7, y=at + 4, class_="end")]
    parts.append(tag("path", d=f"M{LEFT},{TOP}V{BOTTOM}H{RIGHT}", class_="rule"))
    parts.append(tag("text", printable(x.title, 44), x=(LEFT + RIGHT) / 2, y=BOTTOM + 33))
    parts.append(tag("text", printable(y.title, 30), transform=f"translate(12,{(TOP + BOTTOM) / 2})rotate(-90)"))
    label = f"{y.title} against {x.title}"
    return tag("svg", parts, marks, viewBox="0 0 384 248", class_="chart", role="img", aria_label=label)
