"""How likely a rule is to give an observed value, in plain Python that the engine compiles."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from semnet.engine.rules import Rule
from semnet.model.distributions import (
    Bernoulli,
    Binomial,
    Categorical,
    Distribution,
    MultivariateNormal,
    Normal,
    Poisson,
    Uniform,
)
from semnet.model.game import Game
from semnet.model.spaces import Integer, Product, Real, Space
from semnet.policies.declared import Anywhere
from semnet.policies.mixtures import Blend

OBSERVED = "observed value"
"""The name under which a likelihood's rule reads the value that it scores."""

IMPOSSIBLE = -1e300
"""The log of a likelihood of zero. No space holds infinity."""

TOLERANCE = 1e-12
"""Reals that differ by less than this share count as one, so that 0.1 + 0.2 is observed as 0.3."""


def agree(space: Space, codes: Any, others: Any) -> list[Any]:
    """For each slot, whether two values' codes agree. The codes are numbers or operations."""
    return [
        abs(a - b) <= (0 if slot.whole else TOLERANCE * (abs(a) + abs(b)))
        for slot, a, b in zip(space.slots, codes, others, strict=True)
    ]


def _mass(probability: float) -> tuple[float, int]:
    return (math.log(probability) if probability > 0 else IMPOSSIBLE), 0


def _is(space: Space, outcome: Any, value: Any) -> bool:
    return all(agree(space, space.encode(outcome), space.encode(value)))


def _normal_vector(normal: MultivariateNormal, value: Any) -> float:
    """The log-density without SciPy, so that it compiles where the covariance is constant."""
    inverse, constant = _precision(normal.covariance)
    gap = np.array(value) - np.array(normal.mean)
    return constant - 0.5 * (gap @ inverse @ gap)


def _precision(covariance: Any) -> tuple[np.ndarray, float]:
    variances, axes = np.linalg.eigh(np.array(covariance, dtype=float))
    if variances[0] <= TOLERANCE * variances[-1]:
        raise ValueError("its covariance is singular, so it has no density: declare sensor noise in every direction")
    return axes / variances @ axes.T, -0.5 * float(np.log(2 * math.pi * variances).sum())


def likelihood(space: Space, outcome: Any, value: Any) -> tuple[float, int]:
    """The log-likelihood of a value under what a function returned, and 1 if that is a density or 0 for a mass.

    Any mass outweighs every density: a sensor that shows exactly 0 when it is off, and shows 0, is off.

    >>> likelihood(Real(), Categorical({0.1 + 0.2: 1.0}), 0.3), likelihood(Real(), Uniform(0, 1), 0.3)[1]
    ((0.0, 0), 1)
    """
    if not isinstance(outcome, Distribution):
        return (0.0 if _is(space, outcome, value) else IMPOSSIBLE), 0
    outcome.check()
    if isinstance(outcome, Categorical):
        return _mass(sum([p if p > 0 and _is(space, o, value) else 0.0 for o, p in zip(*outcome.split(), strict=True)]))
    if isinstance(outcome, Blend):
        parts = [likelihood(space, part, value) for part in outcome.outcomes]
        shares = [(weight * math.exp(log), dense) for weight, (log, dense) in zip(outcome.weights, parts, strict=True)]
        mass = sum([share * (1 - dense) for share, dense in shares])
        return _mass(mass) if mass > 0 else (_mass(sum([share for share, _ in shares]))[0], 1)
    if isinstance(outcome, Anywhere) and outcome.space is space and space.finite:
        return _mass(1 / space.size)
    if isinstance(outcome, Normal) and outcome.sd == 0:
        return likelihood(space, outcome.mean, value)
    if isinstance(outcome, Uniform) and outcome.low == outcome.high:
        return likelihood(space, outcome.low, value)
    if value is None and not space.finite:
        return IMPOSSIBLE, 0
    if isinstance(outcome, MultivariateNormal):
        return _normal_vector(outcome, value), 1
    counted = isinstance(outcome, (Bernoulli, Binomial, Poisson)) or all([slot.whole for slot in space.slots])  # noqa: C419
    return max(outcome.log_density(value), IMPOSSIBLE), 0 if counted else 1


def likelihood_rule(game: Game, rule: Rule) -> Rule:
    """The rule that gives `likelihood` for a random rule. Its last input is `OBSERVED`."""
    space, outcome = rule.space, rule.outcome

    def score(*values: Any) -> tuple[float, int]:
        return likelihood(space, outcome(*values[:-1]), values[-1])

    inputs, scores = rule.inputs | {OBSERVED: space}, Product(Real(), Integer(0, 1))
    return replace(
        rule, title=f"the likelihood of {rule.title}", outcome=score, inputs=inputs, space=scores, random=False
    )
