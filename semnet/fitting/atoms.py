"""Rules that find the single values on which a random rule puts its probability."""

from dataclasses import replace
from typing import Any

from semnet.engine.rules import Rule
from semnet.model.distributions import Bernoulli, Categorical, Distribution, Normal, Uniform
from semnet.model.spaces import Integer, Product, Real, Space
from semnet.policies.mixtures import Blend
from semnet.queries.likelihood import OBSERVED


def _atoms(outcome: Any) -> list[tuple[Any, float]]:
    """Values with their probabilities, which may be zero and need not add up to 1."""
    if not isinstance(outcome, Distribution):
        return [(outcome, 1.0)]
    if isinstance(outcome, Categorical):
        return list(zip(*outcome.split(), strict=True))
    if isinstance(outcome, Bernoulli):
        return [(False, 1 - outcome.p), (True, outcome.p)]
    if isinstance(outcome, Normal):
        return [(outcome.mean, 1.0 * (outcome.sd == 0))]
    if isinstance(outcome, Uniform):
        return [(outcome.low, 1.0 * (outcome.low == outcome.high))]
    if isinstance(outcome, Blend):
        parts = zip(outcome.weights, outcome.outcomes, strict=True)
        return [(value, share * weight) for share, part in parts for value, weight in _atoms(part)]
    return []


def _codes_space(space: Space) -> Space:
    return Product(Integer(0, 1), *[Real()] * len(space.slots))


def certain_rule(rule: Rule) -> Rule:
    """The rule that gives 1 and the codes of a random rule's value if it has only one, and else starts with 0."""
    space, outcome, nothing = rule.space, rule.outcome, (0,) * (1 + len(rule.space.slots))

    def certain(*values: Any) -> Any:
        found: Any = nothing
        for value, weight in _atoms(outcome(*values)):
            if weight == 1:
                found = (1, *space.encode(value))
        return found

    return replace(rule, outcome=certain, space=_codes_space(space), random=False)


def nearest_rule(rule: Rule) -> Rule:
    """As `certain_rule`, for the value with a probability of its own that is nearest to the input `OBSERVED`."""
    space, outcome, nothing = rule.space, rule.outcome, (0,) * (1 + len(rule.space.slots))

    def nearest(*values: Any) -> Any:
        found: Any = nothing
        least, seen = 1e300, space.encode(values[-1])
        for value, weight in _atoms(outcome(*values[:-1])):
            if weight > 0:
                codes = space.encode(value)
                distance = sum([abs(a - b) for a, b in zip(codes, seen, strict=True)])
                if distance < least:
                    found, least = (1, *codes), distance
        return found

    inputs = rule.inputs | {OBSERVED: space}
    return replace(rule, outcome=nearest, inputs=inputs, space=_codes_space(space), random=False)


def is_greedy(outcome: Any, actions: float) -> bool:
    """Whether what a policy returned is one action, or an even choice among fewer than all that are legal."""
    weights = [weight for _, weight in _atoms(outcome)]
    played = sum([weight > 0 for weight in weights])
    return 0 < played < actions and sum(weights) > 1 - 1e-9 and max(weights) * played < 1 + 1e-9
