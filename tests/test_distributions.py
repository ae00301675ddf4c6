"""Every family against SciPy: draws, densities, supports and quadrature."""

import math
from dataclasses import dataclass

import numpy as np
import pytest
from scipy import stats

import semnet as sn
from semnet.model import sampling, streams


@dataclass
class Rayleigh(sn.Distribution):
    scale: float

    def quantile(self, u):
        return self.scale * math.sqrt(-2 * math.log1p(-u))

    def log_density(self, value):
        return math.log(value / self.scale**2) - value**2 / (2 * self.scale**2)


DISCRETE = [
    (sn.Bernoulli(0.3), stats.bernoulli(0.3)),
    (sn.Categorical([0.2, 0.0, 0.5, 0.3]), stats.rv_discrete(values=(range(4), [0.2, 0.0, 0.5, 0.3]))),
    *[(sn.Poisson(rate), stats.poisson(rate)) for rate in (0.01, 3, 9.99, 10, 47.5, 1e6)],
    *[
        (sn.Binomial(n, p), stats.binom(n, p))
        for n, p in [(1, 0.5), (19, 0.5), (20, 0.5), (50, 0.97), (400, 0.7), (10**9, 2e-9), (10**7, 0.3)]
    ],
]
CONTINUOUS = [
    (sn.Uniform(-1, 3), stats.uniform(-1, 4)),
    (sn.Normal(2, 3), stats.norm(2, 3)),
    (sn.Normal(0, 1e-100), stats.norm(0, 1e-100)),
    (sn.Exponential(4), stats.expon(scale=0.25)),
    *[(sn.Gamma(shape, 2), stats.gamma(shape, scale=0.5)) for shape in (0.05, 0.9, 1, 7.5, 1e6)],
    *[(sn.Beta(a, b), stats.beta(a, b)) for a, b in [(0.3, 0.3), (1, 1), (2, 5), (0.1, 1000), (1e5, 1e5)]],
    (Rayleigh(2.0), stats.rayleigh(scale=2)),
]


def draws(distribution, count=10_000):
    distribution.check()
    run = streams.run_key(0, repr(distribution))
    return [distribution.sample(streams.stream(run, episode, 0, 0)) for episode in range(count)]


def each(cases):
    return pytest.mark.parametrize(("ours", "scipys"), cases, ids=[repr(ours) for ours, _ in cases])


@each(DISCRETE)
def test_counts_are_drawn_in_the_right_proportions(ours, scipys):
    values = draws(ours)
    support = ours.support()
    assert all(value in support for value in values)
    counts = np.array(values, dtype=float)
    spread = scipys.cdf(counts - 1) + np.random.default_rng(0).random(len(counts)) * scipys.pmf(counts)
    assert stats.kstest(spread, "uniform").pvalue > 1e-3


@each(CONTINUOUS)
def test_reals_are_drawn_from_the_right_law(ours, scipys):
    values = draws(ours)
    support = ours.support()
    assert all(value in support for value in values)
    assert stats.kstest(values, scipys.cdf).pvalue > 1e-3


@each(DISCRETE)
def test_log_probabilities(ours, scipys):
    for value in [*scipys.ppf([0.001, 0.3, 0.999]), -1, 0.5]:
        assert ours.log_density(value) == pytest.approx(scipys.logpmf(value), abs=1e-5)


@each(CONTINUOUS)
def test_log_densities_and_quantiles(ours, scipys):
    for u in (0.001, 0.3, 0.999):
        assert ours.log_density(scipys.ppf(u)) == pytest.approx(scipys.logpdf(scipys.ppf(u)), abs=1e-7)
        assert ours.quantile(u) == pytest.approx(scipys.ppf(u), rel=1e-8, abs=0)


@each(DISCRETE + CONTINUOUS)
def test_quadrature_and_expectation(ours, scipys):
    values, weights = np.array(ours.quadrature(2000), dtype=float).T
    assert weights.sum() == pytest.approx(1, abs=1e-12)
    assert weights @ values == pytest.approx(scipys.mean(), abs=0.01 * scipys.std())
    assert weights @ (values - scipys.mean()) ** 2 == pytest.approx(scipys.var(), rel=0.06, abs=0)
    assert ours.expectation() == pytest.approx(scipys.mean(), abs=0.001 * scipys.std())


@pytest.mark.parametrize(
    ("distribution", "value"),
    [
        (sn.Uniform(0, 1), 2),
        (sn.Exponential(1), -1),
        (sn.Gamma(2), -1),
        (sn.Gamma(2), math.inf),
        (sn.Beta(2, 2), 1.5),
        (sn.Normal(0, 1), 1e200),
        (sn.Binomial(3, 0.5), 4),
        (sn.Categorical({"a": 1.0}), "b"),
    ],
    ids=repr,
)
def test_no_density_outside_the_support(distribution, value):
    assert distribution.log_density(value) == -math.inf


@pytest.mark.parametrize(
    ("distribution", "value"),
    [
        (sn.Bernoulli(0), False),
        (sn.Bernoulli(1), True),
        (sn.Binomial(0, 0.5), 0),
        (sn.Binomial(40, 0), 0),
        (sn.Binomial(40, 1), 40),
        (sn.Poisson(0), 0),
        (sn.Uniform(2, 2), 2),
        (sn.Normal(2, 0), 2),
        (sn.Categorical({"never": 0, "always": 1 - 1e-7, "nor": 0}), "always"),
    ],
    ids=repr,
)
def test_a_certain_outcome_is_drawn_even_at_the_ends_of_the_stream(distribution, value):
    for bits in (0, 2**51, 2**52 - 1):
        assert distribution.sample(lambda _, bits=bits: streams.to_unit(bits)) == value
    assert distribution.quadrature(5) == [(value, 1.0)]
    assert distribution.log_density(value) == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize(
    ("distribution", "mean", "sd"),
    [
        (sn.Beta(1e-4, 3e-4), 0.25, 0.44),
        (sn.Gamma(1e-4), 1e-4, 0.01),
        (sn.Gamma(1e12), 1e12, 1e6),
        (sn.Poisson(9e11), 9e11, 1e6),
        (sn.Binomial(9 * 10**11, 0.5), 4.5e11, 5e5),
    ],
    ids=repr,
)
def test_extreme_arguments_keep_their_mean(distribution, mean, sd):
    assert np.mean(draws(distribution, 1600)) == pytest.approx(mean, abs=sd / 10)


@pytest.mark.parametrize(
    "distribution",
    [
        sn.Categorical({}),
        sn.Categorical([0.5, 0.4]),
        sn.Categorical([1.5, -0.5]),
        sn.Categorical([math.nan, 1]),
        sn.Bernoulli(1.1),
        sn.Bernoulli(math.nan),
        sn.Binomial(2.5, 0.5),
        sn.Binomial(math.inf, 0.5),
        sn.Binomial(3, -0.1),
        sn.Poisson(-1),
        sn.Uniform(1, 0),
        sn.Uniform(0, math.inf),
        sn.Normal(0, -1),
        sn.Exponential(0),
        sn.Gamma(0),
        sn.Beta(1, math.nan),
        sn.MultivariateNormal([0, 0], [[1]]),
        sn.MultivariateNormal([0, 0], [[1, 2], [2, 1]]),
        sn.MultivariateNormal([0, 0], [[1, 0.5], [0, 1]]),
    ],
    ids=repr,
)
def test_bad_arguments_are_named(distribution):
    with pytest.raises(ValueError, match=type(distribution).__name__):
        distribution.check()


def test_the_normal_quantile_holds_into_the_tails():
    shares = np.concatenate([np.geomspace(2.0**-53, 0.49, 300), 1 - np.geomspace(2.0**-53, 0.49, 300)])
    assert [sampling.normal_quantile(u) for u in shares] == pytest.approx(stats.norm.ppf(shares), rel=1.2e-9)


def test_multivariate_normal():
    mean, covariance = [1, -1], [[2, 0.6], [0.6, 1]]
    normal = sn.MultivariateNormal(mean, covariance)
    values = np.array(draws(normal, 4000))
    assert values.mean(axis=0) == pytest.approx(mean, abs=0.08)
    assert np.cov(values.T) == pytest.approx(np.array(covariance), abs=0.15)
    assert normal.log_density([0, 0]) == pytest.approx(stats.multivariate_normal(mean, covariance).logpdf([0, 0]))


@pytest.mark.parametrize("size", [1, 3, 40])
def test_multivariate_quadrature_is_small_and_has_exact_moments(size):
    covariance = np.eye(size) + 0.5
    values, weights = zip(*sn.MultivariateNormal(np.ones(size), covariance).quadrature(64), strict=True)
    assert len(values) <= 80
    assert np.average(values, axis=0, weights=weights) == pytest.approx(np.ones(size))
    assert np.atleast_2d(np.cov(np.transpose(values), aweights=weights, bias=True)) == pytest.approx(covariance)


def test_a_singular_normal_has_draws_but_no_density():
    twins = sn.MultivariateNormal([0, 0], [[1, 1], [1, 1]])
    assert all(a == pytest.approx(b) for a, b in draws(twins, 20))
    with pytest.raises(sn.ModelError, match="singular"):
        twins.log_density([0, 0])


def test_a_family_is_told_which_method_it_lacks():
    class Die(sn.Distribution):
        def sample(self, uniform):
            return int(6 * uniform(0))

    assert set(draws(Die(), 100)) == set(range(6))
    with pytest.raises(sn.ModelError, match=r"Die does not define log_density"):
        Die().log_density(1)
