"""The outcome of a sweep, as tidy tables."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from semnet.sweeps.jobs import FIELDS, Outcome
from semnet.sweeps.plan import Plan

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

    from semnet.drawing.output import PathLike

CONFIDENCE = 0.95
_COLUMNS = {*FIELDS, "seed", "seeds", "low", "high", "error"}


class Estimate(NamedTuple):
    """A mean over seeds, and its interval."""

    value: float
    stderr: float
    low: float
    high: float
    seeds: int


def pooled(values: Sequence[float], errors: Sequence[float]) -> Estimate:
    """One seed has only the error of its evaluation. Several show that of learning too, with Student's interval.

    >>> [round(number, 2) for number in pooled([1.0, 2.0, 3.0], [0.1, 0.1, 0.1])]
    [2.0, 0.58, -0.48, 4.48, 3]
    """
    from scipy import special

    count, tail = len(values), (1 + CONFIDENCE) / 2
    stderr = math.hypot(*errors) / count
    mean, reach = values[0], float(special.ndtri(tail)) * stderr
    if any(value != mean for value in values[1:]):
        with np.errstate(all="ignore"):
            mean, spread = float(np.mean(values)), float(np.std(values, ddof=1)) / math.sqrt(count)
        # A few seeds may agree by chance more closely than their evaluations allow.
        stderr, reach = max(spread, stderr), max(float(special.stdtrit(count - 1, tail)) * spread, reach)
    return Estimate(mean, stderr, mean - reach, mean + reach, count)


@dataclass(frozen=True, eq=False, repr=False)
class Sweep:
    """What `sweep` found. Rows are in the order of the given values, however the work was shared out."""

    name: str
    plan: Plan
    outcomes: Mapping[int, Outcome]
    resumed: int = 0
    """The number of points that were found finished in the folder."""

    def to_frame(self) -> pd.DataFrame:
        """A row for each setting, seed, player and level. `low` and `high` bound the 95% interval of its value."""
        rows = [
            (self.plan.setting(point), self.plan.seed(point), player, level, *pooled([value], [stderr])[:4], *rest)
            for point, outcome in sorted(self.outcomes.items())
            for player, level, value, stderr, *rest in outcome.rows
        ]
        return self._frame(rows, ["seed", *FIELDS[:4], "low", "high", *FIELDS[4:]])

    def summary(self) -> pd.DataFrame:
        """A row for each setting, player and level, with the mean over the seeds and its 95% interval."""
        rows = [(*key, *estimate) for key, estimate in self.estimates.items()]
        return self._frame(rows, ["player", "level", *Estimate._fields])

    def failures(self) -> pd.DataFrame:
        """A row for each point that failed, with its `error`."""
        rows = [
            (self.plan.setting(point), self.plan.seed(point), outcome.error)
            for point, outcome in sorted(self.outcomes.items())
            if outcome.error is not None
        ]
        return self._frame(rows, ["seed", "error"])

    @cached_property
    def estimates(self) -> dict[tuple[int, str, int | None], Estimate]:
        """The means over seeds, by the setting's number, the player and the level."""
        seen: dict[tuple[int, str, int | None], list[tuple[float, float]]] = {}
        for point, outcome in sorted(self.outcomes.items()):
            for player, level, value, stderr, *_ in outcome.rows:
                seen.setdefault((self.plan.setting(point), player, level), []).append((value, stderr))
        return {key: pooled(*zip(*pairs, strict=True)) for key, pairs in seen.items()}

    def plot(
        self, path: PathLike | None = None, *, x: str | None = None, player: str | None = None, level: int | None = None
    ) -> Figure:
        """Value against the parameter `x`, in a band of its interval, with a line for each setting of the others."""
        from semnet.sweeps.plots import lines

        return lines(self, path, x, player, level)

    def heat_map(
        self,
        path: PathLike | None = None,
        *,
        x: str | None = None,
        y: str | None = None,
        player: str | None = None,
        level: int | None = None,
    ) -> Figure:
        """Value over two parameters, as the mean over any others."""
        from semnet.sweeps.plots import heat_map

        return heat_map(self, path, x, y, player, level)

    def _frame(self, rows: Iterable[Sequence[Any]], columns: list[str]) -> pd.DataFrame:
        """Rows that start with a setting's number, which gives way to its parameters."""
        import pandas as pd

        names = [f"{name} (parameter)" if name in _COLUMNS else name for name in self.plan.names]
        cells = [[*self.plan.parameters(setting).values(), *rest] for setting, *rest in rows]
        return pd.DataFrame(cells, columns=[*names, *columns])

    def __repr__(self) -> str:
        failed = sum(outcome.error is not None for outcome in self.outcomes.values())
        return f"<Sweep of {self.name!r}: {len(self.outcomes) - failed:,} points solved, {failed:,} failed>"
