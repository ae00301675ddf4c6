"""Plot predicted against observed play."""

import functools
import math
from collections.abc import Mapping
from typing import TYPE_CHECKING

from matplotlib.figure import Figure

from semnet.drawing.description import printable
from semnet.drawing.figures import new_figure, render
from semnet.drawing.output import PICTURES, PathLike, write
from semnet.errors import ModelError

if TYPE_CHECKING:
    import pandas as pd

_COLUMNS, _INCHES = 3, 3.4


def plot_predictions(predictions: pd.DataFrame, completeness: Mapping[str, float], path: PathLike | None) -> Figure:
    """A panel for each model, and a dot for each action, which is larger the more choices its decision has."""
    if predictions.empty:
        raise ModelError("There is nothing to plot, since no recorded decision has finitely many actions.")
    columns = 2 if len(completeness) == 4 else min(len(completeness), _COLUMNS)
    rows, titles = math.ceil(len(completeness) / columns), [printable(name, most=32) for name in completeness]
    with new_figure(titles, figsize=(_INCHES * columns, (_INCHES + 0.3) * rows), layout="constrained") as figure:
        for place, (title, (name, score)) in enumerate(zip(titles, completeness.items(), strict=True), start=1):
            axes, dots = figure.add_subplot(rows, columns, place), predictions[predictions["model"] == name]
            axes.plot([0, 1], [0, 1], color="0.6", linewidth=0.8)
            sizes = 5 + 30 * dots["choices"] / dots["choices"].max()
            axes.scatter(dots["predicted"], dots["observed"], sizes, alpha=0.55, linewidths=0)
            axes.set(xlabel="predicted share, held out", ylabel="observed share", aspect="equal")
            axes.set_title(title + ("" if math.isnan(score) else f"\ncompleteness {score:.3f}"), fontsize="medium")
    if path is not None:
        write(path, PICTURES, functools.partial(render, figure))
    return figure
