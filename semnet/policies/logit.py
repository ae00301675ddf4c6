"""A policy that makes a logit choice among the values of a neural network."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from semnet.errors import ModelError
from semnet.model.distributions import Categorical
from semnet.model.domains import Legal
from semnet.model.spaces import Real
from semnet.policies.network import NetworkPolicy, features


@dataclass(frozen=True, eq=False, repr=False)
class LogitNetworkPolicy(NetworkPolicy):
    """Chooses each legal action in proportion to exp(`precision` x its value). Values are in units of reward."""

    precision: float

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.precision not in Real(0):
            raise ModelError(f"A precision is a number of 0 or more, not {self.precision!r}.")

    def distribution(self, observation: Sequence[Any], legal: Legal) -> Any:
        space = self.domain.observations
        values = self.network(features(space, space.encode(observation)))
        allowed = [True] * len(values) if legal is None else legal
        best = max([value if ok else -math.inf for value, ok in zip(values, allowed, strict=True)])
        gaps = [min(value - best, 0.0) for value in values]
        weights = [ok * math.exp(self.precision * gap) for gap, ok in zip(gaps, allowed, strict=True)]
        total = sum(weights)
        return Categorical(dict(zip(self.domain.choices, [weight / total for weight in weights], strict=True)))
