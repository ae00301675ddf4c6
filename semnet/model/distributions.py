"""Distribution families. Each is plain Python, which the interpreter runs and the compiler translates."""

import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from semnet.errors import ModelError
from semnet.model import sampling
from semnet.model.spaces import BOOLEAN, Finite, Integer, Real, Space, Vector

Stream = Callable[[int], float]
"""`uniform(k)` is the k-th number of a node's random stream, strictly between 0 and 1."""

SUM_TOLERANCE = 1e-6


class BadDistribution(ValueError):
    """Arguments that define no distribution."""


class Distribution:
    """The base of all families. To add one, write a dataclass that defines `quantile` or `sample`.

    >>> @dataclass
    ... class Rayleigh(Distribution):
    ...     scale: float
    ...     def quantile(self, u):
    ...         return self.scale * math.sqrt(-2 * math.log(1 - u))
    >>> round(Rayleigh(1.0).expectation(), 2)
    1.25
    """

    def check(self) -> None:
        """Raise `ValueError` if the arguments define no distribution."""

    def quantile(self, u: float) -> Any:
        """The value below which a share `u` of the probability lies."""
        raise self._lacks("quantile")

    def sample(self, uniform: Stream) -> Any:
        """One draw, as a function of the stream alone."""
        return self.quantile(uniform(0))

    def log_density(self, value: Any) -> float:
        """The log of the probability of a value, or of its density if the support is continuous."""
        raise self._lacks("log_density")

    def support(self) -> Space:
        """A space that holds every draw."""
        return Real()

    def quadrature(self, points: int) -> list[tuple[Any, float]]:
        """Values with weights that sum to 1: the distribution itself if discrete, else about `points` of them."""
        support = self.support()
        if support.finite:
            weighted = [(value, math.exp(self.log_density(value))) for value in support.values()]
            return [(value, weight) for value, weight in weighted if weight > 0]
        return [(self.quantile((k + 0.5) / points), 1 / points) for k in range(points)]

    def expectation(self) -> Any:
        """The mean."""
        values, weights = zip(*self.quadrature(4096), strict=True)
        mean = np.array(weights) @ np.array(values)
        return mean if np.ndim(mean) else float(mean)

    def _lacks(self, method: str) -> ModelError:
        return ModelError(f"{type(self).__name__} does not define {method}(), which this operation needs.")


def _require(holds: bool, distribution: Distribution, rule: str) -> None:
    if not holds:
        raise BadDistribution(f"{distribution!r}: {rule}")


def _log(x: float) -> float:
    return math.log(x) if x > 0 else -math.inf


def _times_log(k: float, x: float) -> float:
    return k * _log(x) if k else 0.0


def _likely_counts(counts: Distribution, variance: float) -> list[tuple[Any, float]]:
    """The counts that hold all but a negligible share of the probability, with their weights."""
    mean, reach = counts.expectation(), 32 + 9 * math.sqrt(variance)
    near = range(max(0, int(mean - reach)), int(mean + reach))
    weighted = [(count, weight) for count in near if (weight := math.exp(counts.log_density(count))) > 0]
    total = math.fsum(weight for _, weight in weighted)
    return [(count, weight / total) for count, weight in weighted]


@dataclass
class Categorical(Distribution):
    """Outcomes with their probabilities: a dictionary, or a sequence for the outcomes 0, 1, 2...

    >>> Categorical({"calm": 0.25, "busy": 0.75}).quantile(0.5)
    'busy'
    """

    probabilities: Mapping[Any, float] | Sequence[float] | np.ndarray

    def split(self) -> tuple[Sequence[Any], Sequence[float]]:
        """The outcomes, and their probabilities in the same order."""
        if isinstance(self.probabilities, Mapping):
            return tuple(self.probabilities.keys()), tuple(self.probabilities.values())
        return range(len(self.probabilities)), tuple(self.probabilities)

    def check(self) -> None:
        weights = self.split()[1]
        _require(all([weight >= 0 for weight in weights]), self, "probabilities must not be negative or NaN")  # noqa: C419
        if not abs(sum(weights) - 1) <= SUM_TOLERANCE:
            raise BadDistribution(f"{self!r}: probabilities must sum to 1, but sum to {sum(weights):.9g}")

    def quantile(self, u: float) -> Any:
        outcomes, weights = self.split()
        return outcomes[sampling.pick(u, weights)]

    def log_density(self, value: Any) -> float:
        return _log(dict(zip(*self.split(), strict=True)).get(value, 0.0))

    def support(self) -> Space:
        return Finite(list(self.split()[0]))

    def quadrature(self, points: int) -> list[tuple[Any, float]]:
        outcomes, weights = self.split()
        total = math.fsum(weights)
        return [(outcome, weight / total) for outcome, weight in zip(outcomes, weights, strict=True) if weight > 0]


@dataclass
class Bernoulli(Distribution):
    """True with probability `p`, else False. Both also count as 1 and 0."""

    p: float

    def check(self) -> None:
        _require(0 <= self.p <= 1, self, "the probability must lie between 0 and 1")

    def quantile(self, u: float) -> bool:
        return bool(u > 1 - self.p)

    def log_density(self, value: Any) -> float:
        return _log(self.p if value == 1 else 1 - self.p if value == 0 else 0.0)

    def support(self) -> Space:
        return BOOLEAN


@dataclass
class Binomial(Distribution):
    """The number of successes in `n` trials of probability `p`."""

    n: int
    p: float

    def check(self) -> None:
        _require(0 <= self.n < 1e12 and self.n == int(self.n), self, "n must be a whole number from 0 to 1e12")
        _require(0 <= self.p <= 1, self, "the probability must lie between 0 and 1")

    def sample(self, uniform: Stream) -> int:
        rarer = sampling.binomial(int(self.n), min(self.p, 1 - self.p), uniform)
        return rarer if self.p <= 0.5 else int(self.n) - rarer

    def log_density(self, value: Any) -> float:
        if value not in self.support():
            return -math.inf
        ways = math.lgamma(self.n + 1) - math.lgamma(value + 1) - math.lgamma(self.n - value + 1)
        return ways + _times_log(value, self.p) + _times_log(self.n - value, 1 - self.p)

    def support(self) -> Space:
        return Integer(0, self.n)

    def quadrature(self, points: int) -> list[tuple[Any, float]]:
        return _likely_counts(self, self.n * self.p * (1 - self.p))

    def expectation(self) -> float:
        return self.n * self.p


@dataclass
class Poisson(Distribution):
    """A count with mean `rate`."""

    rate: float

    def check(self) -> None:
        _require(0 <= self.rate < 1e12, self, "the rate must lie between 0 and 1e12")

    def sample(self, uniform: Stream) -> int:
        return sampling.poisson(self.rate, uniform)

    def log_density(self, value: Any) -> float:
        if value not in self.support():
            return -math.inf
        return _times_log(value, self.rate) - self.rate - math.lgamma(value + 1)

    def support(self) -> Space:
        return Integer(0)

    def quadrature(self, points: int) -> list[tuple[Any, float]]:
        return _likely_counts(self, self.rate)

    def expectation(self) -> float:
        return self.rate


@dataclass
class Uniform(Distribution):
    """A real number between `low` and `high`."""

    low: float = 0.0
    high: float = 1.0

    def check(self) -> None:
        _require(0 <= self.high - self.low < math.inf, self, "the bounds must be finite, the lower first")

    def quantile(self, u: float) -> float:
        return self.low + (self.high - self.low) * u

    def log_density(self, value: Any) -> float:
        if not self.low <= value <= self.high:
            return -math.inf
        return -math.log(self.high - self.low) if self.high > self.low else 0.0

    def support(self) -> Space:
        return Real(self.low, self.high) if self.high > self.low else Finite(self.low)

    def expectation(self) -> float:
        return (self.low + self.high) / 2


@dataclass
class Normal(Distribution):
    """A normal variable. With `sd` = 0 it is the constant `mean`."""

    mean: float = 0.0
    sd: float = 1.0

    def check(self) -> None:
        _require(0 <= self.sd < math.inf, self, "the standard deviation must be finite, 0 or more")

    def quantile(self, u: float) -> float:
        return self.mean + self.sd * sampling.normal_quantile(u) if self.sd else self.mean

    def log_density(self, value: Any) -> float:
        if not self.sd:
            return _log(value == self.mean)
        z = (value - self.mean) / self.sd
        return -0.5 * z * z - math.log(self.sd) - 0.5 * math.log(2 * math.pi)

    def support(self) -> Space:
        return Real() if self.sd else Finite(self.mean)

    def quadrature(self, points: int) -> list[tuple[Any, float]]:
        if not self.sd:
            return [(self.mean, 1.0)]
        return [(self.mean + self.sd * z, 1 / points) for z in sampling.normal_grid(points)]

    def expectation(self) -> float:
        return self.mean


@dataclass
class MultivariateNormal(Distribution):
    """A normal vector. The covariance may be singular, though it then has no density."""

    mean: Any
    covariance: Any

    def check(self) -> None:
        square = np.shape(self.covariance) == (len(self.mean), len(self.mean))
        _require(square, self, "the covariance needs a row and a column for each entry of the mean")
        _require(self._root() is not None, self, "the covariance must be symmetric and positive semidefinite")

    def _root(self) -> Any:
        return sampling.covariance_root(self.covariance)

    def sample(self, uniform: Stream) -> np.ndarray:
        standard = np.array([sampling.normal_quantile(uniform(k)) for k in range(len(self.mean))])
        return np.array(self.mean) + self._root() @ standard

    def log_density(self, value: Any) -> float:
        from scipy.stats import multivariate_normal

        try:
            return float(multivariate_normal.logpdf(value, self.mean, self.covariance))
        except np.linalg.LinAlgError:
            raise ModelError(f"{self!r} has no density, because its covariance is singular.") from None

    def support(self) -> Space:
        return Vector(len(self.mean))

    def quadrature(self, points: int) -> list[tuple[Any, float]]:
        size = len(self.mean)
        if 2**size <= points:
            axis = sampling.normal_grid(round(points ** (1 / size)))
            grid = np.array(list(itertools.product(axis, repeat=size)))
        else:  # Two points on each axis have the right mean and covariance too.
            grid = math.sqrt(size) * np.vstack([np.eye(size), -np.eye(size)])
        return [(value, 1 / len(grid)) for value in np.asarray(self.mean) + grid @ self._root().T]

    def expectation(self) -> np.ndarray:
        return np.array(self.mean, dtype=float)


@dataclass
class Exponential(Distribution):
    """A waiting time with mean 1 / `rate`."""

    rate: float = 1.0

    def check(self) -> None:
        _require(0 < self.rate < math.inf, self, "the rate must be positive")

    def quantile(self, u: float) -> float:
        return -math.log1p(-u) / self.rate

    def log_density(self, value: Any) -> float:
        return math.log(self.rate) - self.rate * value if value >= 0 else -math.inf

    def support(self) -> Space:
        return Real(0)

    def expectation(self) -> float:
        return 1 / self.rate


@dataclass
class Gamma(Distribution):
    """A positive variable with mean `shape` / `rate`."""

    shape: float
    rate: float = 1.0

    def check(self) -> None:
        _require(0 < self.shape < math.inf and 0 < self.rate < math.inf, self, "shape and rate must be positive")

    def quantile(self, u: float) -> float:
        from scipy.special import gammaincinv

        return float(gammaincinv(self.shape, u)) / self.rate

    def sample(self, uniform: Stream) -> float:
        return math.exp(sampling.log_gamma(self.shape, uniform)) / self.rate

    def log_density(self, value: Any) -> float:
        if not 0 <= value < math.inf:
            return -math.inf
        scaled = self.rate * value
        return math.log(self.rate) + _times_log(self.shape - 1, scaled) - scaled - math.lgamma(self.shape)

    def support(self) -> Space:
        return Real(0)

    def expectation(self) -> float:
        return self.shape / self.rate


@dataclass
class Beta(Distribution):
    """A share between 0 and 1 with mean `a` / (`a` + `b`)."""

    a: float
    b: float

    def check(self) -> None:
        _require(0 < self.a < math.inf and 0 < self.b < math.inf, self, "both shapes must be positive")

    def quantile(self, u: float) -> float:
        from scipy.special import betaincinv

        return float(betaincinv(self.a, self.b, u))

    def sample(self, uniform: Stream) -> float:
        first = sampling.log_gamma(self.a, lambda k: uniform(2 * k))
        second = sampling.log_gamma(self.b, lambda k: uniform(2 * k + 1))
        return 1 / (1 + math.exp(min(second - first, 700.0)))

    def log_density(self, value: Any) -> float:
        if not 0 <= value <= 1:
            return -math.inf
        normaliser = math.lgamma(self.a) + math.lgamma(self.b) - math.lgamma(self.a + self.b)
        return _times_log(self.a - 1, value) + _times_log(self.b - 1, 1 - value) - normaliser

    def support(self) -> Space:
        return Real(0, 1)

    def expectation(self) -> float:
        return self.a / (self.a + self.b)


def realise(outcome: Any, uniform: Stream) -> Any:
    """A draw from what a function returned, which is a distribution or already a value."""
    return checked_draw(outcome, uniform) if isinstance(outcome, Distribution) else outcome


def checked_draw(distribution: Distribution, uniform: Stream) -> Any:
    """A draw, once the distribution's arguments are checked."""
    distribution.check()
    return distribution.sample(uniform)


def expected_value(outcome: Any) -> Any:
    """The mean of what a function returned, as a NumPy value. Raises `TypeError` if it is not made of numbers."""
    if isinstance(outcome, Distribution):
        outcome.check()
        outcome = outcome.expectation()
    return 1.0 * np.asarray(outcome)


def weighted_values(outcome: Any, points: int) -> list[tuple[Any, float]]:
    """The quadrature of what a function returned, which is a distribution or already a value."""
    if isinstance(outcome, Distribution):
        outcome.check()
        return outcome.quadrature(points)
    return [(outcome, 1.0)]
