"""Policies made of other policies."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from semnet.errors import ModelError
from semnet.model.checks import is_bounded
from semnet.model.distributions import Categorical, Distribution, Stream, expected_value, realise, weighted_values
from semnet.model.domains import Domain, Legal
from semnet.model.sampling import pick
from semnet.model.spaces import Real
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
        draws = [realise(outcome, lambda draw: uniform(draw + 1)) for outcome in self.outcomes]
        return draws[pick(uniform(0), self.weights)]  # Picking first would mix values and distributions in a kernel.

    def log_density(self, value: Any) -> float:
        masses = [math.exp(o.log_density(value)) if isinstance(o, Distribution) else o == value for o in self.outcomes]
        total = sum(weight * mass for weight, mass in zip(self.weights, masses, strict=True))
        return math.log(total) if total > 0 else -math.inf

    def quadrature(self, points: int) -> list[tuple[Any, float]]:
        parts = zip(self.weights, self.outcomes, strict=True)
        return [(v, share * w) for share, outcome in parts if share > 0 for v, w in weighted_values(outcome, points)]

    def expectation(self) -> Any:
        parts = zip(self.weights, self.outcomes, strict=True)
        return sum(share * expected_value(outcome) for share, outcome in parts if share > 0)


def _part(policy: Policy, domain: Domain) -> Policy:
    """A policy as part of another, with which it shares the flags that say which actions are legal."""
    if not isinstance(policy, Policy):
        raise ModelError(f"A policy for {domain.decision!r} is made of policies, not of {policy!r}.")
    if isinstance(policy, OneAmong):
        raise ModelError("OneAmong cannot be part of another policy. Put the mixture or the tremble inside it.")
    policy = policy.on(domain)
    if domain.legal_body and policy.domain.choices != domain.choices:
        raise ModelError(f"The parts of a policy for {domain.decision!r} must list their actions in one order.")
    return policy


@dataclass(frozen=True, eq=False, repr=False)
class Trembling(Policy):
    """A policy that gives way to a uniform legal action with probability `epsilon`."""

    policy: Policy
    epsilon: float

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "policy", _part(self.policy, self.domain))
        if self.epsilon not in Real(0, 1):
            raise ModelError(f"epsilon is a probability, from 0 to 1, not {self.epsilon!r}.")
        if self.epsilon and not is_bounded(self.domain.actions):
            raise ModelError(f"{self.domain.decision!r} cannot tremble: {self.domain.actions!r} is unbounded.")

    def distribution(self, observation: Sequence[Any], legal: Legal) -> Any:
        intended = self.policy.distribution(observation, legal)
        return Blend((1 - self.epsilon, self.epsilon), (intended, uniform_choice(self.domain, legal)))

    @property
    def reads(self) -> Sequence[str]:
        return self.policy.reads


@dataclass(frozen=True, eq=False, repr=False)
class Mixture(Policy):
    """One of several policies, drawn once per episode.

    A player makes one draw for all of its decisions, so mixtures with the same weights pick the same position.
    `probabilities`, `sample` and `mean` use the weights as they stand before play.
    """

    weights: tuple[float, ...]
    policies: tuple[Policy, ...]

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "policies", tuple(_part(policy, self.domain) for policy in self.policies))
        try:
            object.__setattr__(self, "weights", tuple(map(float, self.weights)))
            Categorical(self.weights).check()
        except (TypeError, ValueError) as error:
            raise ModelError(f"The weights of a mixture must be probabilities. {error}.") from None
        if len(self.weights) != len(self.policies):
            raise ModelError(f"A mixture of {len(self.policies)} policies has {len(self.weights)} weights.")

    def distribution(self, observation: Sequence[Any], legal: Legal) -> Any:
        return Blend(self.weights, [policy.distribution(observation, legal) for policy in self.policies])

    @property
    def reads(self) -> Sequence[str]:
        return [name for name in self.domain.names if any(name in policy.reads for policy in self.policies)]


@dataclass(frozen=True, eq=False, repr=False)
class OneAmong(Policy):
    """In a population, one member plays `policy` and the rest play `others`. `evaluate` gives that member's value."""

    policy: Policy
    others: Policy

    def __post_init__(self) -> None:
        super().__post_init__()
        for part in ("policy", "others"):
            object.__setattr__(self, part, _part(getattr(self, part), self.domain))

    def distribution(self, observation: Sequence[Any], legal: Legal) -> Any:
        return self.policy.distribution(observation, legal)

    @property
    def reads(self) -> Sequence[str]:
        return [name for name in self.domain.names if name in self.policy.reads or name in self.others.reads]


def mixture_outermost(policy: Policy) -> Policy:
    """A trembling mixture as a mixture of trembling policies, so that its part is still drawn once per episode."""
    if isinstance(policy, Trembling) and isinstance(inner := mixture_outermost(policy.policy), Mixture):
        return replace(inner, policies=tuple(replace(policy, policy=part) for part in inner.policies))
    return policy


def drawn(policy: Policy, share: float) -> Policy:
    """The policy that a player follows in an episode whose draw, between 0 and 1, is `share`."""
    while isinstance(policy := mixture_outermost(policy), Mixture):
        policy = policy.policies[pick(share, policy.weights)]
    return policy


def spans(policies: Sequence[Policy]) -> list[tuple[float, float]]:
    """The middle and the length of each range of draws over which none of one player's policies changes."""
    cuts, waiting = {0.0, 1.0}, list(policies)
    while waiting:
        if isinstance(policy := mixture_outermost(waiting.pop()), Mixture):
            cuts.update(min(cut, 1.0) for cut in itertools.accumulate(policy.weights[:-1]))
            waiting += policy.policies
    return [((low + high) / 2, high - low) for low, high in itertools.pairwise(sorted(cuts))]
