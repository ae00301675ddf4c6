"""Chart a policy over the one or two coordinates of its observation that matter most."""

import itertools
import numbers

import numpy as np

from semnet.errors import listing
from semnet.policies import Policy
from semnet.reporting.charts import COLOURS, Axis, Line, cell_chart, legend, line_chart
from semnet.reporting.markup import Html, joined, note, shown
from semnet.reporting.probing import Coordinate, answers, coordinates, listed, typical

CELLS, POINTS, SHADES, MOST_DOTS, MOST_COMPONENTS = 32, 120, 8, 200, 4


def chartable(policy: Policy) -> bool:
    """Whether its actions are few enough for a colour each, or are numbers."""
    return not listed(policy) or _few(policy) or all(isinstance(a, numbers.Real) for a in policy.domain.choices)


def _few(policy: Policy) -> bool:
    return policy.domain.actions.size <= COLOURS


def policy_map(policy: Policy, columns: list[int], visited: np.ndarray, pool: np.ndarray) -> Html:
    """A slice along `columns` through a typical observation. `pool` sets the ranges, so that levels compare."""
    domain = policy.domain
    pairs = zip(domain.names, domain.observations.parts, strict=True)
    every = [each for name, space in pairs for each in coordinates(name, space)]
    shown_columns, centre = sorted(columns[:2]), typical(visited)
    axes = [_axis(every[at], pool[:, at], CELLS if len(columns) > 1 else POINTS) for at in shown_columns]
    grid = np.array(list(itertools.product(*(values for _, values in reversed(axes)))))[:, ::-1]
    rows = np.tile(centre, (len(grid), 1))
    rows[:, shown_columns] = grid
    found = answers(policy, rows)
    if _few(policy):
        titles = [shown(action) for action in domain.choices]
    elif listed(policy):
        titles, found = [domain.decision], found @ np.array(domain.choices, dtype=float)[:, None]
    else:
        titles = [each.title for each in coordinates(domain.decision, domain.actions)][:MOST_COMPONENTS]

    if len(axes) == 1:
        lines = [Line(title, grid[:, 0], found[:, at], at) for at, title in enumerate(titles)]
        parts = [line_chart(axes[0][0], "probability" if _few(policy) else "mean action", lines)]
    else:
        parts = []
        layers = [_likeliest(found, titles)] if _few(policy) else map(_means, found.T, titles, strict=False)
        for kinds, key in layers:
            cells = np.reshape(kinds, (-1, len(axes[0][1]))).tolist()
            parts += [cell_chart(axes[0][0], axes[1][0], cells, visited[:MOST_DOTS, shown_columns]), key]
    held = [f"{every[at].title} = {every[at].text(centre[at])}" for at in columns[2:]]
    return joined(parts, [note(f"At {listing(held, most=6)}.")] if held else [])


def _axis(coordinate: Coordinate, seen: np.ndarray, count: int) -> tuple[Axis, np.ndarray]:
    """An axis over what was seen, and the middle of each of its cells."""
    low, high = np.quantile(seen, [0.002, 0.998])
    if coordinate.whole or low == high:
        low, high = seen.min(), seen.max()
    if coordinate.whole:
        low, high, count = low - 0.5, high + 0.5, min(count, int(high - low + 1))
    values = low + (np.arange(count) + 0.5) * (high - low) / count
    axis = Axis(coordinate.title, low, high, coordinate.labels, coordinate.whole)
    return axis, values.round() if coordinate.whole else values


def _likeliest(probabilities: np.ndarray, titles: list[str]) -> tuple[list[str], Html]:
    kinds = ["" if np.isnan(row).any() else f"c{row.argmax()} s{round(SHADES * row.max())}" for row in probabilities]
    return kinds, legend((title, f"c{at}") for at, title in enumerate(titles))


def _means(means: np.ndarray, title: str) -> tuple[list[str], Html]:
    known = means[np.isfinite(means)]
    low, high = (known.min(), known.max()) if len(known) else (0.0, 0.0)
    kinds = [f"c0 s{round(SHADES * (mean - low) / (high - low or 1))}" if np.isfinite(mean) else "" for mean in means]
    steps = [(f"{low + (high - low) * shade / SHADES:.4g}", f"c0 s{shade}") for shade in (0, SHADES // 2, SHADES)]
    return kinds, legend([(f"mean {title}", "blank"), *steps])
