"""Find the greatest value of a function of bounded parameters, which may have several peaks, flats or steps."""

import math
from collections.abc import Callable, Iterable, Sequence

import numpy as np
from scipy import optimize

from semnet.errors import ModelError
from semnet.fitting.model import Free, Simplex, Values

WORST = -1e30
"""Stands for values at which the model has no answer, since the optimisers need finite numbers."""
_CLIMBS, _POINTS_EACH, _MOST_POINTS = 3, 12, 96
_SCAN, _ZOOMS, _ROUNDS = 49, 3, 6
PROFILE_GAIN = 2e-4
"""The ends of an interval lie at a loss of about 2, so a climb on the way there may stop at gains this small."""
_HOPELESS = 4
"""Where a log-likelihood is this many times that at zero, observed moves have died out, and a survey goes no higher."""
_SKETCH_MARGIN = 10
"""Places this near the best of a sketch are tried too, since an interval may have to include them."""
_NUDGE, _NO_GAIN, _SAME_HILL = 1e-7, 1e-7, 0.03


class Box:
    """The parameters as coordinates from 0 to 1. Those of a simplex are weights, which `values` normalises."""

    def __init__(self, free: Sequence[Free | Simplex]) -> None:
        self.axes: list[Free] = []
        self.simplices: list[np.ndarray] = []
        for item in free:
            if isinstance(item, Simplex):
                self.simplices.append(len(self.axes) + np.arange(len(item.names)))
                self.axes += [Free(name, 0, 1, 1 / len(item.names)) for name in item.names]
            else:
                self.axes.append(item)
        self.names = [axis.name for axis in self.axes]
        if twice := [name for name in self.names if self.names.count(name) > 1]:
            raise ModelError(f"Two of the parameters to fit are named {twice[0]!r}. Rename one.")
        self.dimensions = len(self.axes) - len(self.simplices)
        self.start = np.array([0.5 if a.start is None else _coordinate(a, a.start) for a in self.axes]).clip(0, 1)

    def tidy(self, point: np.ndarray, held: int | None = None) -> np.ndarray:
        """The point whose weights add up to 1, with the coordinate `held` as it was."""
        point = point.copy()
        for members in self.simplices:
            rest = members if held is None else members[members != held]
            weights, left = point[rest] + 1e-300, 1.0 if len(rest) == len(members) else 1 - point[held]
            point[rest] = left * (point[rest] if point[rest].any() else weights) / weights.sum()
        return point

    def values(self, point: np.ndarray) -> dict[str, float]:
        return {axis.name: value_at(axis, at) for axis, at in zip(self.axes, point.tolist(), strict=True)}


def value_at(axis: Free, coordinate: float) -> float:
    width = axis.high - axis.low
    if axis.unit is None or coordinate == 1:
        return min(axis.low + coordinate * width, axis.high)
    return min(axis.low + axis.unit * math.expm1(coordinate * math.log1p(width / axis.unit)), axis.high)


def _coordinate(axis: Free, value: float) -> float:
    if axis.unit is None:
        return (value - axis.low) / (axis.high - axis.low)
    return math.log1p(max(0, value - axis.low) / axis.unit) / math.log1p((axis.high - axis.low) / axis.unit)


class Search:
    """Keeps the height of every point that it has tried in `tried`. `prepare` hears of those tried together."""

    def __init__(
        self, function: Callable[[Values], float], box: Box, prepare: Callable[[Iterable[Values]], None] | None = None
    ) -> None:
        self._function, self.box, self._prepare = function, box, prepare
        self.tried: dict[tuple[float, ...], float] = {}

    def height(self, point: np.ndarray, held: int | None = None) -> float:
        point = self.box.tidy(point, held)
        if (key := tuple(point.tolist())) not in self.tried:
            height = self._function(self.box.values(point))
            self.tried[key] = height if height > WORST else WORST
        return self.tried[key]

    def heights(self, points: Iterable[np.ndarray], held: int | None = None) -> list[float]:
        points = list(points)
        tidied = (self.box.tidy(point, held) for point in points)
        if self._prepare and len(new := [each for each in tidied if tuple(each.tolist()) not in self.tried]) > 1:
            self._prepare(map(self.box.values, new))
        return [self.height(point, held) for point in points]

    def summit(self, sketch: Callable[[Sequence[Values]], Sequence[float] | None] | None = None) -> np.ndarray:
        """The highest point, from a survey of the whole box and climbs from its best places.

        A `sketch` may give rough heights, and the survey then tries only the best places by those.
        """
        size = len(self.box.axes)
        if size == 1:
            return self._line(self.box.start, 0, None, _POINTS_EACH + 1, smooth=True)
        points = [self.box.start]
        if not size:
            return points[0]
        # Roberts' additive recurrence spreads any number of points evenly, and needs no seed.
        ratio = optimize.brentq(lambda x: (size + 1) * math.log(x) - math.log1p(x), 1, 2)
        steps = np.arange(1, min(_POINTS_EACH * size, _MOST_POINTS) + 1)[:, None] * ratio ** -np.arange(1.0, size + 1)
        survey = (0.5 + steps) % 1
        if sketch and (rough := sketch([self.box.values(self.box.tidy(point)) for point in survey])):
            least = min(max(rough) - _SKETCH_MARGIN, sorted(rough)[-_CLIMBS])
            survey = survey[np.array(rough) >= least]
        points += list(survey[np.argsort(np.negative(self.heights(survey)), kind="stable")[:_CLIMBS]])
        peaks: list[np.ndarray] = []
        for point in points:
            peaks.append(self.climb(point, known=peaks))
        return max(peaks, key=self.height)

    def climb(self, point: np.ndarray, held: int | None = None, known: Sequence[np.ndarray] = ()) -> np.ndarray:
        """A peak near a point, or on the way to a `known` one. A coordinate that has no slope is scanned."""
        moving = [axis for axis in range(len(point)) if axis != held]
        point = self.box.tidy(point, held)
        for _ in range(_ROUNDS if moving else 0):
            point = self._slide(point, moving, held, known)
            reached = self.height(point, held)
            for axis in moving:
                if self.is_flat(point, axis, held):
                    point = self.box.tidy(self._line(point, axis, held, _SCAN, smooth=False), held)
            if self.height(point, held) <= reached + _NO_GAIN:
                break
        return point

    def _slide(self, point: np.ndarray, moving: list[int], held: int | None, known: Sequence[np.ndarray]) -> np.ndarray:
        # The first step has length 1, so stretched coordinates keep it from leaping across the box.
        stretch, step = 20.0, 1e-6

        def placed(coordinates: np.ndarray) -> np.ndarray:
            moved = point.copy()
            moved[moving] = coordinates / stretch
            return moved.clip(0, 1)

        def stop_if_known(coordinates: np.ndarray) -> None:
            here = self.box.tidy(placed(coordinates), held)
            if any(abs(here - peak).max() < _SAME_HILL and self.height(here) < self.height(peak) for peak in known):
                raise StopIteration

        def depth_and_slope(coordinates: np.ndarray) -> tuple[float, np.ndarray]:
            nudged = coordinates + np.diag(np.where(coordinates + step > stretch, -step, step))
            depths = -np.array(self.heights(map(placed, [coordinates, *nudged]), held)) / unit
            return depths[0], (depths[1:] - depths[0]) / (nudged.diagonal() - coordinates)

        size = 1 + abs(self.height(point, held))
        unit, tolerance = 1 + size / 1000, 1e-11 * size if held is None else PROFILE_GAIN
        found = optimize.minimize(
            depth_and_slope,
            stretch * point[moving],
            jac=True,
            method="L-BFGS-B",
            bounds=[(0, stretch)] * len(moving),
            callback=stop_if_known,
            options={"ftol": tolerance / size, "gtol": 1e-4, "maxiter": 300},
        )
        return max(point, self.box.tidy(placed(found.x), held), key=lambda one: self.height(one, held))

    def is_flat(self, point: np.ndarray, axis: int, held: int | None) -> bool:
        """Whether a small step along one coordinate changes nothing."""
        if any(axis in members for members in self.box.simplices):
            return False
        nudged = _with(point, axis, point[axis] + math.copysign(1000 * _NUDGE, 0.5 - point[axis]))
        return abs(self.height(nudged, held) - self.height(point, held)) <= 1e-14 * abs(self.height(point, held))

    def _line(self, point: np.ndarray, axis: int, held: int | None, count: int, *, smooth: bool) -> np.ndarray:
        """The best place along one coordinate: by Brent's method if it is smooth, else the middle of the top step."""

        def height(at: float) -> float:
            return self.height(_with(point, axis, at), held)

        grid = np.union1d(np.linspace(0, 1, count), [] if smooth else [point[axis]])
        for _ in range(_ZOOMS):
            heights = np.full(len(grid), WORST)
            for place, at in enumerate(grid):
                heights[place] = height(at)
                if smooth and self.box.axes[axis].open_ended and WORST < heights[place] < _HOPELESS * heights[0] < 0:
                    break
            if smooth:
                best = max((_refined(height, grid, peak) for peak in _peaks(heights)), key=height)
                best_point = _with(point, axis, best)
                flat = self.is_flat(best_point, axis, held)
                return self._line(best_point, axis, held, _SCAN, smooth=False) if flat else best_point
            first = last = int(heights.argmax())
            while last + 1 < len(grid) and heights[last + 1] == heights[first]:
                last += 1
            best = grid[(first + last) // 2]
            if last - first > count // 4:
                break
            grid = np.union1d(np.linspace(grid[max(first - 2, 0)], grid[min(last + 2, len(grid) - 1)], count), [best])
        return _with(point, axis, best)


def _with(point: np.ndarray, axis: int, coordinate: float) -> np.ndarray:
    point = point.copy()
    point[axis] = coordinate
    return point


def _peaks(heights: np.ndarray) -> list[int]:
    """The highest of the places that are not below a neighbour."""
    padded = np.concatenate([[-np.inf], heights, [-np.inf]])
    peaks = np.flatnonzero((heights > padded[:-2]) & (heights >= padded[2:]))
    return sorted(peaks.tolist(), key=heights.__getitem__, reverse=True)[:_CLIMBS]


def _refined(height: Callable[[float], float], grid: np.ndarray, peak: int) -> float:
    bounds = grid[max(peak - 1, 0)], grid[min(peak + 1, len(grid) - 1)]
    if peak in (0, len(grid) - 1) and height(abs(grid[peak] - 1000 * _NUDGE)) <= height(grid[peak]):
        return max(grid[peak], sum(bounds) / 2, key=height)
    found = optimize.minimize_scalar(lambda at: -height(at), bounds=bounds, options={"xatol": 3 * _NUDGE})
    return max(grid[peak], found.x, key=height)
