"""Line plots and heat maps of a sweep, with a row of panels for each player and a column for each level."""

import contextlib
import itertools
import math
import numbers
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from semnet.drawing.description import printable
from semnet.drawing.figures import new_figure
from semnet.drawing.output import PathLike
from semnet.drawing.plots import MAX_LISTED, finish, saved
from semnet.errors import ModelError, unknown
from semnet.sweeps.plan import Axis

if TYPE_CHECKING:
    from semnet.sweeps.result import Sweep

MOST_PLAYERS, MOST_LEVELS, MOST_LINES = 6, 4, 40

Panel = tuple[Axes, np.ndarray]
"""Axes, and the value, low and high end at each setting, with NaN where there is none."""


def lines(sweep: Sweep, path: PathLike | None, x: str | None, player: str | None, level: int | None) -> Figure:
    along = _position(sweep, x)
    axis, others = sweep.plan.axes[along], [other for at, other in enumerate(sweep.plan.axes) if at != along]
    names = [
        ", ".join(f"{other.title} = {_text(value)}" for other, value in zip(others, values, strict=True))
        for values in itertools.product(*(other.values for other in others))
    ]
    drawn, listed = _spread(len(names), MOST_LINES), _spread(min(len(names), MOST_LINES), MAX_LISTED)
    numeric = all(_is_number(value) and math.isfinite(value) for value in axis.values)
    places = np.array(axis.values, dtype=float) if numeric else np.arange(len(axis.values))
    order = np.argsort(places)
    colours = mpl.colormaps["viridis"](np.linspace(0, 0.85, len(drawn)))
    with _panels(sweep, player, level, legend=bool(others)) as (figure, panels):
        for axes, table in itertools.chain(*panels):
            curves = np.moveaxis(table, along + 1, -1).reshape(3, len(names), -1)[..., order]
            for at, colour in zip(drawn, colours, strict=True):
                value, low, high = curves[:, at]
                axes.plot(places[order], value, marker=".", color=colour, label=names[at], ls="-" if numeric else ":")
                axes.fill_between(places[order], low, high, color=colour, alpha=0.2, lw=0)
                if not numeric or len(places) == 1:
                    axes.vlines(places[order], low, high, color=colour)
            if not numeric:
                axes.set_xticks(*_ticks(axis))
            axes.set(xlabel=_text(axis.title), ylabel="expected total reward")
            finish(axes, [axes.lines[at] for at in listed] if others and axes is panels[0][-1][0] else [])
    return saved(figure, path)


def heat_map(
    sweep: Sweep, path: PathLike | None, x: str | None, y: str | None, player: str | None, level: int | None
) -> Figure:
    varied = sweep.plan.axes
    across = _position(sweep, x, taken=None if y is None else _position(sweep, y))
    if (up := _position(sweep, y, taken=across)) == across:
        raise ModelError("A heat map needs two parameters that vary apart from each other.")
    rest = [axis.title for at, axis in enumerate(varied) if at not in (across, up) and len(axis.values) > 1]
    with _panels(sweep, player, level, legend=False) as (figure, panels):
        for axes, table in itertools.chain(*panels):
            cells = np.moveaxis(table[0], (up, across), (0, 1))
            mean = cells.reshape(*cells.shape[:2], -1).mean(axis=-1)
            image = axes.imshow(mean, origin="lower", aspect="auto", interpolation="nearest")
            axes.set_xticks(*_ticks(varied[across]))
            axes.set_yticks(*_ticks(varied[up]))
            axes.set(xlabel=_text(varied[across].title), ylabel=_text(varied[up].title))
            figure.colorbar(image, label=_text(f"mean over {', '.join(rest)}") if rest else "expected total reward")
    return saved(figure, path)


@contextlib.contextmanager
def _panels(
    sweep: Sweep, player: str | None, level: int | None, *, legend: bool
) -> Iterator[tuple[Figure, list[list[Panel]]]]:
    if not sweep.estimates:
        raise ModelError("There is nothing to plot: every point failed.")
    players = _chosen("player", player, [key[1] for key in sweep.estimates])[:MOST_PLAYERS]
    levels = _chosen("level", level, [key[2] for key in sweep.estimates])[-MOST_LEVELS:]
    tables = {key: np.full((3, math.prod(sweep.plan.shape)), np.nan) for key in itertools.product(players, levels)}
    for (setting, who, rung), estimate in sweep.estimates.items():
        if (who, rung) in tables and math.isfinite(estimate.value):
            tables[who, rung][:, setting] = estimate.value, estimate.low, estimate.high
    labels = [*players, *sweep.plan.names, *(_text(value) for axis in sweep.plan.axes for value in axis.values)]
    size = (4.8 * len(levels) + 1.8 * legend, 3.2 * len(players))
    with new_figure(labels, figsize=size, layout="constrained") as figure:
        panels: list[list[Panel]] = []
        for who, row in zip(players, figure.subplots(len(players), len(levels), squeeze=False), strict=True):
            panels.append([])
            for rung, axes in zip(levels, row, strict=True):
                axes.set_title(_text(who) + ("" if rung is None else f", level {rung}"), loc="left")
                panels[-1].append((axes, tables[who, rung].reshape(3, *sweep.plan.shape)))
        yield figure, panels


def _chosen(kind: str, given: Any, found: list[Any]) -> list[Any]:
    known = list(dict.fromkeys(found))
    if given is not None and given not in known:
        raise unknown(kind, given, map(str, known))
    return known if given is None else [given]


def _position(sweep: Sweep, name: str | None, taken: int | None = None) -> int:
    """The axis of a parameter. By default, the free one with the most values."""
    axes = sweep.plan.axes
    if name is None:
        return max(range(len(axes)), key=lambda at: (at != taken, len(axes[at].values)))
    if name not in sweep.plan.names:
        raise unknown("varied parameter", name, sweep.plan.names)
    return next(at for at, axis in enumerate(axes) if name in axis.names)


def _ticks(axis: Axis) -> tuple[range, list[str]]:
    places = range(0, len(axis.values), math.ceil(len(axis.values) / 6))
    return places, [_text(axis.values[place]) for place in places]


def _spread(count: int, most: int) -> list[int]:
    return np.linspace(0, count - 1, min(count, most)).round().astype(int).tolist()


def _is_number(value: Any) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, bool)


def _text(value: Any) -> str:
    return f"{value:.4g}" if isinstance(value, float) else printable(value, most=40)
