"""Plots of one episode's play, and of learning curves."""

import functools
import math
import numbers
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, MaxNLocator

from semnet.drawing.description import printable
from semnet.drawing.figures import new_figure, render
from semnet.drawing.output import PICTURES, PathLike, write
from semnet.drawing.panels import Panels, choose_panels
from semnet.engine.trajectories import MemberTrajectories
from semnet.errors import ModelError
from semnet.model.spaces import Finite, OrNone, Product, Space

if TYPE_CHECKING:
    from semnet.engine.trajectories import Trajectories
    from semnet.solving.rung import Rung
    from semnet.solving.solution import Solution

MAX_PANELS = 40
MAX_LISTED = 10
"""The most entries in a legend, and the most labels on an axis."""

_short = functools.partial(printable, most=40)


class Series(NamedTuple):
    """One line. If it has `ticks`, its values are positions among them."""

    label: str
    values: np.ndarray
    whole: bool
    ticks: tuple[str, ...] = ()


def plot_trajectories(
    trajectories: Trajectories,
    path: PathLike | None = None,
    *,
    nodes: Panels | None = None,
    episode: int = 0,
    title: str | None = None,
) -> Figure:
    """One episode, stage by stage. Each entry of `nodes` is a panel: a name, or a list of names."""
    if isinstance(trajectories, MemberTrajectories):
        trajectories = trajectories.member(0)
    game, episodes = trajectories.game, len(trajectories.lengths)
    if not isinstance(episode, numbers.Integral) or not 0 <= episode < episodes:
        raise ModelError(f"There is no episode {episode!r}. Those recorded are numbered 0 to {episodes - 1}.")
    length = int(trajectories.lengths[episode])
    panels: list[list[Series]] = []
    for wanted in choose_panels(game, nodes, trajectories.names):
        by_axis: dict[tuple[str, ...], list[Series]] = {}
        for name in wanted:
            for series in _series(_short(name), game.space(name), trajectories.codes[name][episode, :length]):
                by_axis.setdefault(series.ticks, []).append(series)
        panels += by_axis.values()
    if nodes is None:
        del panels[MAX_PANELS:]
    if len(panels) > MAX_PANELS:
        raise ModelError(f"A plot has at most {MAX_PANELS} panels, not {len(panels)}. Show fewer nodes.")

    title = printable(f"{game.name}, episode {episode}" if title is None else title, most=90)
    labels = [title, *(text for panel in panels for series in panel for text in (series.label, *series.ticks))]
    heights = [2.6 if len(panel) > 1 or len(panel[0].ticks) > 5 else 1.4 for panel in panels]
    with new_figure(labels, figsize=(9, sum(heights) + 0.9), layout="constrained") as figure:
        column = figure.subplots(len(panels), sharex=True, squeeze=False, height_ratios=heights)[:, 0]
        for axes, panel in zip(column, panels, strict=True):
            _plot_panel(axes, panel)
        column[0].set_title(title, loc="left")
        column[-1].set(xlabel="stage", xlim=(-0.5, length - 0.5))
        column[-1].xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1, steps=[1, 2, 5, 10]))
        if length < game.horizon:
            column[-1].set_xlabel(f"stage (the episode stopped after {length:,} of {game.horizon:,})")
    return saved(figure, path)


def plot_curves(solution: Solution, path: PathLike | None = None) -> Figure:
    """A panel for each player who learned, with a line for each level in a band of two standard errors."""
    players: dict[str, list[Rung]] = {}
    for rung in solution.rungs.values():
        if rung.curve and not rung.shared_from:
            players.setdefault(rung.player, []).append(rung)
    if not players:
        raise ModelError("There is no learning curve to plot: no policy was learned.")
    columns = min(len(players), 3)
    rows = math.ceil(min(len(players), MAX_PANELS) / columns)
    with new_figure(map(_short, players), figsize=(5.2 * columns, 3.4 * rows), layout="constrained") as figure:
        for position, (player, rungs) in enumerate(list(players.items())[:MAX_PANELS], start=1):
            axes = figure.add_subplot(rows, columns, position)
            lines = []
            for rung in rungs:
                stages, _, value, stderr = np.array(rung.curve, dtype=float).T
                colour = f"C{max(rung.level - 1, 0)}"
                lines += axes.plot(stages, value, marker=".", color=colour, label=f"level {rung.level}")
                axes.fill_between(stages, value - 2 * stderr, value + 2 * stderr, color=colour, alpha=0.2, lw=0)
            axes.set_title(_short(player), loc="left")
            axes.set(xlabel="simulated stages", ylabel="value against the believed opponents")
            if 0 < 20 * axes.dataLim.xmin < axes.dataLim.xmax:
                axes.set_xscale("log")
            axes.xaxis.set_major_formatter(EngFormatter(sep=""))
            finish(axes, lines)
    return saved(figure, path)


def _series(label: str, space: Space, codes: np.ndarray) -> Iterator[Series]:
    """The lines that show a node, whose codes have a row for each stage."""
    if isinstance(space, OrNone):
        yield from _series(label, space.inner, np.where(codes[:, :1] == 1, codes[:, 1:], np.nan))
    elif isinstance(space, Product):
        for position, (part, span) in enumerate(zip(space.parts, space.spans, strict=True)):
            yield from _series(f"{label}[{position}]", part, codes[:, span])
    elif not isinstance(space, Finite):
        yield Series(label, codes[:, 0], space.slots[0].whole)
    elif all(isinstance(value, numbers.Real) and not isinstance(value, bool) for value in space.labels):
        yield Series(label, np.interp(codes[:, 0], range(space.size), np.array(space.labels, dtype=float)), True)
    else:
        yield Series(label, codes[:, 0], True, tuple(map(_short, space.labels)))


def _plot_panel(axes: Axes, panel: list[Series]) -> None:
    lines: list[Line2D] = []
    for position, series in enumerate(panel):
        style = "steps-mid" if series.whole else "default"
        marker = "o" if len(series.values) <= 40 else ""
        lines += axes.plot(series.values, label=series.label, drawstyle=style, marker=marker, markersize=4)
        # Later lines are thinner, so that they do not hide those they coincide with.
        lines[-1].set_linewidth(max(2.0 - 0.5 * position, 0.9) if len(panel) > 1 else 1.4)
    values = np.concatenate([series.values for series in panel])
    values = values[np.isfinite(values)]
    if ticks := panel[0].ticks:
        shown = np.arange(len(ticks)) if len(ticks) <= MAX_LISTED else np.unique(values).astype(int)
        shown = shown[:: math.ceil(len(shown) / MAX_LISTED) or 1]
        axes.set_yticks(shown, [ticks[position] for position in shown])
        if len(shown):
            axes.set_ylim(shown[0] - 0.3, values.max(initial=shown[-1]) + 0.3)
    elif all(series.whole for series in panel) and not (values % 1).any():
        axes.yaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1, steps=[1, 2, 5, 10]))
    if len(lines) > MAX_LISTED:
        axes.set_ylabel(f"{panel[0].label} to {panel[-1].label}")
    finish(axes, lines if len(lines) <= MAX_LISTED else [])


def finish(axes: Axes, listed: list[Line2D]) -> None:
    axes.grid(alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)
    if listed:
        legend = axes.legend(listed, [""] * len(listed), loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
        # Set afterwards, because some releases of Matplotlib hide a label that starts with an underscore.
        for text, line in zip(legend.get_texts(), listed, strict=True):
            text.set_text(line.get_label())


def saved(figure: Figure, path: PathLike | None) -> Figure:
    if path is not None:
        write(path, PICTURES, functools.partial(render, figure))
    return figure
