"""Numbers and probabilities as game files write them."""

import math
import re
import reprlib
from collections.abc import Sequence
from fractions import Fraction

import numpy as np

ROUNDING = 1.001e-3
"""How far from 1 a file's probabilities may sum, so that thirds may be written as 0.333."""

_NUMBER = re.compile(r"[+-]?(?:\d+/\d+|(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?)", re.ASCII)
_LONGEST = 2000


def number(text: str) -> float:
    """An integer, a decimal or a ratio. Raises `ValueError` with the reason for any other text.

    >>> number("-3/4"), number(".8"), number("1e2")
    (-0.75, 0.8, 100.0)
    """
    if len(text) > _LONGEST or not _NUMBER.fullmatch(text):
        raise ValueError(f"expected a number, found {reprlib.repr(text)}")
    top, _, bottom = text.partition("/")
    try:
        value = int(top) / int(bottom) if bottom else float(top)
    except ArithmeticError:
        value = math.inf
    if math.isinf(value):
        raise ValueError(f"{reprlib.repr(text)} is not a finite number")
    return value


def normalised(weights: Sequence[float]) -> tuple[float, ...]:
    """Rounded probabilities, scaled to sum to 1. Raises `ValueError` with the reason if they are more than rounded."""
    if min(weights) < 0:
        raise ValueError(f"a probability is negative ({min(weights):g})")
    if abs((total := sum(weights)) - 1) > ROUNDING:
        raise ValueError(f"probabilities sum to {total:.6g}, not to 1")
    return tuple([weight / total for weight in weights])


def decimal(value: float) -> str:
    """The shortest decimal without an exponent that reads back as `value`."""
    return np.format_float_positional(value + 0.0, trim="-")


def ratios(probabilities: Sequence[float]) -> list[str]:
    """Probabilities as ratios whose sum is exactly 1, which Gambit insists on.

    >>> ratios([1 / 3, 2 / 3])
    ['1/3', '2/3']
    """
    exact = [Fraction(probability).limit_denominator(10**6) for probability in probabilities]
    if sum(exact) != 1 or not all(math.isclose(a, b, rel_tol=1e-14) for a, b in zip(exact, probabilities, strict=True)):
        exact = [Fraction(repr(float(probability))) for probability in probabilities]
        exact[exact.index(max(exact))] += 1 - sum(exact)
    return list(map(str, exact))
