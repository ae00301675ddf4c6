"""What every policy can do."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from semnet.errors import ModelError
from semnet.model.distributions import Distribution, realise, weighted_values
from semnet.model.domains import Domain, Legal


@dataclass(frozen=True, eq=False)
class Policy(ABC):
    """A rule for one decision. A subclass defines `distribution` in plain Python, and the engine compiles that."""

    domain: Domain

    @abstractmethod
    def distribution(self, observation: Sequence[Any], legal: Legal) -> Any:
        """An action, or a distribution over actions. `observation` follows `domain.names`."""

    @property
    def reads(self) -> Sequence[str]:
        """The observations that matter to this policy. The engine passes None for the others."""
        return self.domain.names

    def on(self, domain: Domain) -> Self:
        """The same policy, serving another decision or the same decision under other parameters."""
        if domain is self.domain:
            return self
        if not self.domain.fits(domain):
            raise ModelError(
                f"This policy cannot serve {domain.decision!r}.\n  expected: {domain!r}\n  given: {self.domain!r}"
            )
        return self._moved(replace(domain, observations=self.domain.observations, actions=self.domain.actions))

    def _moved(self, domain: Domain) -> Self:
        return replace(self, domain=domain)

    def _outcome(self, given: dict[str, Any]) -> Any:
        observation = self.domain.observation(given)
        return self.distribution(observation, self.domain.legal(observation))

    def probabilities(self, /, **observation: Any) -> dict[Any, float]:
        """The probability of each action at an observation, given by name."""
        actions = self.domain.actions
        if not actions.finite:
            raise ModelError(f"The actions of {self.domain.decision!r} cannot be listed. Use sample() or mean().")
        totals = [0.0] * len(self.domain.choices)
        for action, weight in weighted_values(self._outcome(observation), 1):
            totals[actions.index(action)] += float(weight)
        return dict(zip(self.domain.choices, totals, strict=True))

    def sample(self, /, **observation: Any) -> Any:
        """An action drawn at an observation. `seed=` takes a number or a NumPy generator."""
        rng = np.random.default_rng(None if "seed" in self.domain.names else observation.pop("seed", None))
        action = realise(self._outcome(observation), lambda _: rng.random())
        return self.domain.actions.decode(self.domain.actions.encode(action))

    def mean(self, /, **observation: Any) -> Any:
        """The expected action at an observation, where actions are numbers."""
        outcome = self._outcome(observation)
        try:
            return 1.0 * (outcome.expectation() if isinstance(outcome, Distribution) else np.asarray(outcome)[()])
        except TypeError:
            raise ModelError(f"The actions of {self.domain.decision!r} have no mean. Use probabilities().") from None

    def __repr__(self) -> str:
        return f"<{type(self).__name__} for {self.domain.decision!r}: {self.domain!r}>"


Profile = dict[str, Policy]
"""A policy for each decision, by the decision's name."""
