"""Policies made of other policies."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from semnet.model.distributions import Categorical, Distribution, Stream, realise, weighted_values
from semnet.model.domains import Domain, Legal
from semnet.model.sampling import pick
from semnet.policies.base import Policy
from semnet.policies.declared import uniform_choice


@dataclass
class Blend(Distribution):
    """One of several distributions or values, chosen by weight."""

    weights: Sequence[float]
    outcomes: Sequence[Any]

    def check(self) -> None:
        Categorical(self.weights).check()

    def sample(self, uniform: Stream) -> Any:
        return realise(self.outcomes[pick(uniform(0), self.weights)], lambda draw: uniform(draw + 1))

    def log_density(self, value: Any) -> float:
        masses = [math.exp(o.log_density(value)) if isinstance(o, Distribution) else o == value for o in self.outcomes]
        total = sum(weight * mass for weight, mass in zip(self.weights, masses, strict=True))
        return math.log(total) if total > 0 else -math.inf

    def quadrature(self, points: int) -> list[tuple[Any, float]]:
        parts = zip(self.weights, self.outcomes, strict=True)
        return [(v, share * w) for share, outcome in parts if share > 0 for v, w in weighted_values(outcome, points)]


@dataclass(frozen=True, eq=False, repr=False)
class Trembling(Policy):
    """A policy that gives way to a uniform legal action with probability `epsilon`."""

    policy: Policy
    epsilon: float

    def distribution(self, observation: Sequence[Any], legal: Legal) -> Any:
        intended = self.policy.distribution(observation, legal)
        return Blend((1 - self.epsilon, self.epsilon), (intended, uniform_choice(self.domain, legal)))

    @property
    def reads(self) -> Sequence[str]:
        return self.policy.reads

    def _moved(self, domain: Domain) -> Self:
        return replace(self, domain=domain, policy=self.policy.on(domain))


@dataclass(frozen=True, eq=False, repr=False)
class Mixture(Policy):
    """One of several policies, drawn once per episode.

    A player makes one draw for all of its decisions, so mixtures with the same weights pick the same position.
    `probabilities`, `sample` and `mean` use the weights as they stand before play.
    """

    weights: tuple[float, ...]
    policies: tuple[Policy, ...]

    def __post_init__(self) -> None:
        Categorical(self.weights).check()
        object.__setattr__(self, "policies", tuple(policy.on(self.domain) for policy in self.policies))

    def distribution(self, observation: Sequence[Any], legal: Legal) -> Any:
        return Blend(self.weights, [policy.distribution(observation, legal) for policy in self.policies])

    @property
    def reads(self) -> Sequence[str]:
        return [name for name in self.domain.names if any(name in policy.reads for policy in self.policies)]
