"""Plots of an annealing path, and of the profiles' similarity to levels."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import LogFormatter, MaxNLocator

from semnet.drawing.description import printable
from semnet.drawing.figures import new_figure
from semnet.drawing.output import PathLike
from semnet.drawing.plots import MAX_LISTED, finish, saved
from semnet.errors import ModelError

if TYPE_CHECKING:
    from semnet.identification.annealing import Annealing
    from semnet.identification.similarity import Similarity

_FEATURES = 4
_NUMBERED_CELLS = 400


def plot_path(annealing: Annealing, path: PathLike | None = None) -> Figure:
    """The number of prototypes as the temperature falls, and their branching in the features that vary most."""
    if not hasattr(annealing, "path_"):
        raise ModelError("There is no path to plot. Call fit or partial_fit first.")
    stages, found = annealing.path_, annealing.n_profiles_
    features = np.sort(np.argsort(-stages[-1].centers.var(axis=0), kind="stable")[:_FEATURES])
    owners = [annealing.predict(stage.centers) for stage in stages]
    with new_figure((), figsize=(9, 2.3 + 1.6 * len(features)), layout="constrained") as figure:
        top, *panels = figure.subplots(1 + len(features), sharex=True)
        temperatures = [stage.temperature for stage in stages]
        lines = top.plot(temperatures, [len(stage.centers) for stage in stages], ".-", color="0.2", label="prototypes")
        lines.append(top.axhline(found, color="0.5", linestyle="--", label=f"{found} chosen by BIC"))
        top.set(xscale="log", ylabel="number")
        top.set_title("Annealing path", loc="left")
        top.yaxis.set_major_locator(MaxNLocator(4, integer=True, min_n_ticks=1))
        finish(top, lines)
        for axes, feature in zip(panels, features, strict=True):
            for warm, cold, colours in zip([stages[0], *stages], stages, owners, strict=False):
                parents = ((cold.centers[:, None] - warm.centers) ** 2).sum(axis=2).argmin(axis=1)
                for parent, center, weight, colour in zip(parents, cold.centers, cold.weights, colours, strict=True):
                    ends = [warm.centers[parent, feature], center[feature]]
                    axes.plot([warm.temperature, cold.temperature], ends, color=f"C{colour}", lw=0.5 + 4 * weight)
            marks = [
                axes.plot(temperatures[-1] * 0.85, center[feature], "<", color=f"C{i}", label=f"profile {i + 1}")[0]
                for i, center in enumerate(annealing.cluster_centers_)
            ]
            axes.set_ylabel(f"entry {feature}")
            finish(axes, marks if axes is panels[0] and found <= MAX_LISTED else [])
            if legend := axes.get_legend():
                legend.set_in_layout(False)
        panels[-1].set_xlabel("temperature")
        panels[-1].invert_xaxis()
        # The default labels are mathematical text, which these figures show literally.
        panels[-1].xaxis.set_major_formatter("{x:g}")
        panels[-1].xaxis.set_minor_formatter(LogFormatter(minor_thresholds=(1, 0.4)))
    return saved(figure, path)


def plot_similarity(result: Similarity, path: PathLike | None = None) -> Figure:
    """A row for each profile and a column for each group of levels. A star marks a level that fits the profile."""
    labels = [printable(label, most=20) for label in result.labels]
    rows, columns = result.values.shape
    size = (min(4.5 + 0.9 * columns, 24), min(1.8 + 0.45 * rows, 24))
    with new_figure(labels, figsize=size, layout="constrained") as figure:
        axes = figure.subplots()
        figure.colorbar(axes.imshow(result.values, cmap="Blues", vmin=0, vmax=1, aspect="auto"), label="similarity")
        for (row, column), value in np.ndenumerate(result.values) if rows * columns <= _NUMBERED_CELLS else ():
            text = f"{value:.2f}" + "*" * int(result.matches[row, column])
            axes.text(column, row, text, ha="center", va="center", color="white" if value > 0.6 else "black")
        axes.set_xticks(range(columns), labels)
        axes.set_yticks(range(rows), [f"profile {row + 1}" for row in range(rows)])
        axes.set_xlabel("level (* within the profile's confidence region)")
        axes.set_title("Similarity to each level", loc="left")
        axes.spines[:].set_visible(False)
    return saved(figure, path)
