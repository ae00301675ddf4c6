"""A function's answer as plain numbers, so that two answers can be compared."""

import math
from collections.abc import Sequence
from typing import Any

from semnet.model import streams
from semnet.model.distributions import Categorical, Distribution
from semnet.model.rehearsal import possible_values
from semnet.model.spaces import Space

TOLERANCE = 1e-9

_PROBE = streams.stream(0, 0, 0, 0)


def listed(outcome: Any) -> list[Any]:
    """Every value that an outcome can take, or none if there are many. A bad distribution raises."""
    if type(outcome) is Categorical:
        outcome.check()
        return [value for value, weight in zip(*outcome.split(), strict=True) if weight > 0]
    return possible_values(outcome) if isinstance(outcome, Distribution) else [outcome]


def signature(outcome: Any, space: Space) -> list[float]:
    """Numbers that differ if two outcomes do. A list of outcomes is taken in its order, which decides the draws."""
    if not isinstance(outcome, Distribution):
        return list(space.encode(outcome))
    outcome.check()
    if type(outcome) is Categorical:
        return [n for v, weight in zip(*outcome.split(), strict=True) if weight > 0 for n in (weight, *space.encode(v))]
    numbers = [field for field in getattr(outcome, "__dict__", {}).values() if isinstance(field, int | float)]
    return [*numbers, *space.encode(outcome.sample(_PROBE))]


def alike(first: Sequence[float], second: Sequence[float], scale: float = 0.0) -> bool:
    """Whether numbers differ only by rounding, which grows with the `scale` of what they were computed from."""
    margin = TOLERANCE * scale
    return len(first) == len(second) and all(
        math.isclose(a, b, rel_tol=TOLERANCE, abs_tol=margin) for a, b in zip(first, second, strict=True)
    )
