"""Algorithms that turn uniform numbers into draws."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

# Acklam's (2003) rational approximations, with a relative error below 1.2e-9. Highest power first.
_CENTRE_TOP = (-39.69683028665376, 220.9460984245205, -275.9285104469687, 138.3577518672690, -30.66479806614716,
               2.506628277459239)  # fmt: skip
_CENTRE_BOTTOM = (-54.47609879822406, 161.5858368580409, -155.6989798598866, 66.80131188771972, -13.28068155288572, 1.0)
_TAIL_TOP = (-0.007784894002430293, -0.3223964580411365, -2.400758277161838, -2.549732539343734, 4.374664141464968,
             2.938163982698783)  # fmt: skip
_TAIL_BOTTOM = (0.007784695709041462, 0.3224671290700398, 2.445134137142996, 3.754408661907416, 1.0)
_TAIL_START = 0.02425

_STRIDE = 6
_INVERT_BELOW = 10
"""Counts with a smaller mean are drawn by inversion; the rejection samplers hold only above it."""


def pick(u: float, weights: Sequence[float]) -> int:
    """The position at which the running sum of `weights` passes `u`. Never one of zero weight."""
    chosen = 0
    for position, weight in enumerate(weights):
        if weight > 0 and u >= 0:
            chosen = position
        u -= weight
    return chosen


def _polynomial(coefficients: Sequence[float], x: float) -> float:
    total = coefficients[0]
    for coefficient in coefficients[1:]:
        total = total * x + coefficient
    return total


def normal_quantile(u: float) -> float:
    """The inverse of the standard normal distribution function."""
    tail = min(u, 1 - u)
    if tail < _TAIL_START:
        depth = math.sqrt(-2 * math.log(tail))
        top, bottom = _polynomial(_TAIL_TOP, depth), _polynomial(_TAIL_BOTTOM, depth)
        top = top if u < 0.5 else -top
    else:
        offset = u - 0.5
        top, bottom = offset * _polynomial(_CENTRE_TOP, offset * offset), _polynomial(_CENTRE_BOTTOM, offset * offset)
    return top / bottom


def normal_grid(points: int) -> list[float]:
    """Equally likely points of the standard normal, stretched so that their variance is exactly 1."""
    grid = np.array([normal_quantile((k + 0.5) / points) for k in range(points)])
    return (grid / (grid.std() or 1.0)).tolist()


def covariance_root(covariance: Any) -> np.ndarray | None:
    """The symmetric square root of a covariance matrix, or None if it is not one."""
    matrix = np.array(covariance, dtype=float)
    if not np.isfinite(matrix).all():
        return None
    tolerance = 1e-10 * np.abs(matrix).max()
    variances, axes = np.linalg.eigh(matrix)
    if np.abs(matrix - matrix.T).max() > tolerance or variances[0] < -tolerance:
        return None
    return axes * np.sqrt(variances.clip(0)) @ axes.T


def log_gamma(shape: float, uniform: Callable[[int], float]) -> float:
    """The log of a gamma draw of rate 1, after Marsaglia and Tsang (2000). Logs keep tiny shapes from underflow."""
    boost = math.log(uniform(0)) / shape if shape < 1 else 0.0
    d = (shape + 1 if shape < 1 else shape) - 1 / 3
    c = 1 / math.sqrt(9 * d)
    draw = 1
    while True:
        z = normal_quantile(uniform(draw))
        root = 1 + c * z
        if root > 0:
            log_cube = 3 * math.log(root)
            if math.log(uniform(draw + 1)) < z * z / 2 + d * (1 - root * root * root + log_cube):
                return math.log(d) + log_cube + boost
        draw += 2


def _invert(u: float, first: float, ratio: Callable[[int], float]) -> int:
    """Inversion for a count with P(0) = first and P(k + 1) = ratio(k) P(k)."""
    count, tried, mass, total = 0, 0, first, first
    while True:
        for _ in range(_STRIDE):  # Counting without a branch is the quicker way for a kernel.
            count += u > total and mass > 0
            mass *= ratio(tried)
            total, tried = total + mass, tried + 1
        if not (u > total and mass > 0):
            return count


def poisson(rate: float, uniform: Callable[[int], float]) -> int:
    """A Poisson draw; for large rates by Hormann's (1993) transformed rejection, PTRS."""
    if rate < _INVERT_BELOW:
        return _invert(uniform(0), math.exp(-rate), lambda k: rate / (k + 1))
    b = 0.931 + 2.53 * math.sqrt(rate)
    a = 0.02483 * b - 0.059
    hat = 1.1239 + 1.1328 / (b - 3.4)
    log_rate = math.log(rate)

    def log_mass(k: int) -> float:
        return k * log_rate - rate - math.lgamma(k + 1)

    return _transformed_rejection(a, b, rate + 0.43, hat, 0.9277 - 3.6224 / (b - 2), math.inf, log_mass, uniform)


def binomial(n: int, p: float, uniform: Callable[[int], float]) -> int:
    """A binomial draw with p <= 1/2; for large means by Hormann's (1993) BTRS."""
    odds = p / (1 - p)
    if n * p < _INVERT_BELOW:
        return min(n, _invert(uniform(0), math.exp(n * math.log1p(-p)), lambda k: odds * (n - k) / (k + 1)))
    sd = math.sqrt(n * p * (1 - p))
    b = 1.15 + 2.53 * sd
    a = 0.0248 * b + 0.01 * p - 0.0873
    mode, log_odds = math.floor((n + 1) * p), math.log(odds)
    at_mode = math.lgamma(mode + 1) + math.lgamma(n - mode + 1)

    def log_mass(k: int) -> float:
        return at_mode - math.lgamma(k + 1) - math.lgamma(n - k + 1) + (k - mode) * log_odds

    return _transformed_rejection(a, b, n * p + 0.5, (2.83 + 5.1 / b) * sd, 0.92 - 4.2 / b, n, log_mass, uniform)


def _transformed_rejection(
    a: float,
    b: float,
    centre: float,
    hat: float,
    squeeze: float,
    highest: float,
    log_mass: Callable[[int], float],
    uniform: Callable[[int], float],
) -> int:
    draw = 0
    while True:
        u, v = uniform(draw) - 0.5, uniform(draw + 1)
        margin = 0.5 - abs(u)
        count = math.floor((2 * a / margin + b) * u + centre)
        if margin >= 0.07 and v <= squeeze:
            return count
        if 0 <= count <= highest and math.log(v * hat / (a / (margin * margin) + b)) <= log_mass(count):
            return count
        draw += 2
