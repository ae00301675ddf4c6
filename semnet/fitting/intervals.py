"""Profile-likelihood intervals, and which parameters the data leave open."""

import math
from collections.abc import Callable
from operator import itemgetter
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from scipy import optimize

from semnet.fitting.curvature import Ridges
from semnet.fitting.search import Search, value_at

_FIRST_STEP, _TOLERANCE = 0.01, 1e-3
_SECANTS, _NEARLY = 5, 0.02
_FLAT = 1e-3
"""A loss of log-likelihood below this, a quarter of the way to an interval's end, is none. A parabola loses 0.12."""


class Range(NamedTuple):
    """A parameter's interval. `doubt` says why the data do not determine it, if they do not."""

    low: float
    high: float
    doubt: str | None


def profile_range(search: Search, summit: np.ndarray, axis: int, confidence: float) -> Range:
    """From the least to the greatest value that a likelihood-ratio test accepts, with the others fitted anew."""
    free, top = search.box.axes[axis], search.height(summit)
    if any(len(members) == 1 and axis in members for members in search.box.simplices):
        return Range(1.0, 1.0, None)
    reach, ridges = NormalDist().inv_cdf((1 + confidence) / 2), Ridges(search, summit)
    direction, stderr = ridges.tangent(axis) or (0 * summit, 0.0)
    accepted = [np.array(point) for point, height in search.tried.items() if height >= top - reach**2 / 2]
    ridge = {
        float(point[axis]): point
        for point in (min(accepted, key=itemgetter(axis)), max(accepted, key=itemgetter(axis)))
    }
    outermost, losses = (min(ridge), max(ridge)), {}
    ridge[float(summit[axis])] = summit

    def loss(at: float) -> float:
        if at not in losses:
            near, *others = sorted(ridge, key=lambda known: abs(known - at))
            start = ridge[near].copy()
            if others and abs(at - near) < 3 * abs(others[0] - near):
                start = (start + (ridge[others[0]] - start) * (at - near) / (others[0] - near)).clip(0, 1)
            starts = [start, ridge[near].copy()]
            if stderr:
                starts = [_extended(summit, direction, axis, ridge[near], at)]
            for start in starts:
                start[axis] = at
            best = int(np.argmax(search.heights(starts, axis))) if len(starts) > 1 else 0
            point = ridges.climb(starts[best], axis)
            losses[at] = max(0.0, top - search.height(point, axis))
            if losses[at] <= reach**2:
                ridge[at] = point
        return losses[at]

    def end(inside: float, limit: float) -> float:
        if stderr and (found := _by_secants(loss, summit[axis], inside, limit, reach, stderr)) is not None:
            return found
        step = _FIRST_STEP
        while inside != limit:
            outside = float(np.clip(inside + math.copysign(step, limit - inside), 0, 1))
            if loss(outside) > reach**2 / 2:
                if loss(inside) >= reach**2 / 2:
                    return inside
                # The root of the loss is nearly a straight line, so few steps are needed.
                tolerance = 3 * _TOLERANCE * abs(outside - summit[axis]) / math.sqrt(min(loss(outside), 1e6))
                return optimize.brentq(lambda at: math.sqrt(2 * loss(at)) - reach, inside, outside, xtol=tolerance)
            ahead = abs(outside - summit[axis]) * (1.05 * reach / math.sqrt(2 * loss(outside) + 1e-9) - 1)
            inside, step = outside, min(ahead, 8 * step) if loss(outside) > 0.01 else 2.5 * step
            step = max(step, _FIRST_STEP / 10)
        return limit

    low, high = end(outermost[0], 0.0), end(outermost[1], 1.0)
    endless, doubt = free.open_ended and high == 1, None
    gaps = [edge - summit[axis] for edge in (low, high) if abs(edge - summit[axis]) > _TOLERANCE]
    if low == 0 and high == 1:
        doubt = "every value fits about as well"
    elif endless:
        doubt = "the data set no upper limit"
    elif any(loss(summit[axis] + gap / 4) < _FLAT for gap in gaps if abs(gap) > 2 * reach * stderr):
        doubt = "a range of values fits equally well"
    return Range(value_at(free, low), math.inf if endless else value_at(free, high), doubt)


def _by_secants(
    loss: Callable[[float], float], top: float, inside: float, limit: float, reach: float, stderr: float
) -> float | None:
    """An end between `inside` and `limit`, if the root of the loss is as straight there as near a parabola's top."""
    last, root_last, at = top, 0.0, top + math.copysign(reach * stderr, limit - 0.5)
    for _ in range(_SECANTS):
        root = math.sqrt(2 * loss(at := min(max(at, 0.0), 1.0)))
        if at == last or (root - root_last) * (abs(at - top) - abs(last - top)) <= 0:
            return None
        last, root_last, at = at, root, at + (reach - root) * (at - last) / (root - root_last)
        if not min(inside, limit) < at < max(inside, limit):
            return None
        if abs(root - reach) < _NEARLY:
            return float(at)
    return None


def _extended(summit: np.ndarray, direction: np.ndarray, axis: int, near: np.ndarray, at: float) -> np.ndarray:
    """The place on the parabola that leaves the summit in `direction` and passes through a known point of the ridge."""
    known, wanted = near[axis] - summit[axis], at - summit[axis]
    bend = (near - summit - known * direction) * (wanted / known) ** 2 if abs(wanted) < 2 * abs(known) else 0
    return (summit + wanted * direction + bend).clip(0, 1)
