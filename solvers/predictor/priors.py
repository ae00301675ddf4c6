"""The default model's parameters, and the values that they shrink towards."""

import math
from typing import NamedTuple

from semnet.fitting.model import Free


class Parameter(NamedTuple):
    """A normal prior of standard deviation `doubt`, on the logarithm if `ratio`, and cut off at `low` and `high`.

    Its centre is `neutral`, a round guess, or `learned`, the estimate that `benchmarks/prediction.py` prints.
    """

    name: str
    low: float
    high: float
    neutral: float
    learned: float
    doubt: float
    ratio: bool = True

    def centre(self, informed: bool) -> float:
        return self.learned if informed else self.neutral

    def free(self, informed: bool) -> Free:
        return Free(self.name, self.low, self.high, self.centre(informed), self.low if self.ratio else None)

    def log_prior(self, value: float, informed: bool) -> float:
        return -(self.distance(self.centre(informed), value) ** 2) / 2

    def distance(self, low: float, high: float) -> float:
        """From one value to another, in standard deviations of the prior."""
        return (math.log(high / low) if self.ratio else high - low) / self.doubt


PARAMETERS = (
    Parameter("tau", 0.05, 10, 1.5, 1.58, 0.4),
    Parameter("precision", 0.02, 500, 5.0, 7.1, 0.8),
    Parameter("size_exponent", -1, 2, 0.0, 0.89, 0.3, ratio=False),
    Parameter("believed_precision", 0.02, 10, 1.0, 0.48, 0.5),
    Parameter("kindness", -3, 3, 0.0, 0.63, 0.4, ratio=False),
    Parameter("prominence", -4, 8, 0.0, 3.76, 1.5, ratio=False),
    Parameter("maxmax", 0.001, 5, 0.03, 0.067, 0.7),
    Parameter("maxmin", 0.001, 5, 0.03, 0.068, 0.7),
    Parameter("fair", 0.001, 5, 0.03, 0.013, 0.7),
    Parameter("efficient", 0.001, 5, 0.03, 0.01, 0.7),
    Parameter("tremble", 0.0005, 0.5, 0.01, 0.0055, 0.7),
)
