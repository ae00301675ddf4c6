"""Profile-likelihood intervals, and which parameters the data leave open."""

from __future__ import annotations

import math
from operator import itemgetter
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from scipy import optimize

from semnet.fitting.search import Search, value_at

_FIRST_STEP, _TOLERANCE = 0.01, 1e-3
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
    reach = NormalDist().inv_cdf((1 + confidence) / 2)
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
            for start in starts:
                start[axis] = at
            point = search.climb(max(starts, key=lambda one: search.height(one, axis)), axis)
            losses[at] = max(0.0, top - search.height(point, axis))
            if losses[at] <= reach**2:
                ridge[at] = point
        return losses[at]

    def end(inside: float, limit: float) -> float:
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
    elif any(loss(summit[axis] + gap / 4) < _FLAT for gap in gaps):
        doubt = "a range of values fits equally well"
    return Range(value_at(free, low), math.inf if endless else value_at(free, high), doubt)
