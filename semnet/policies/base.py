"""What every policy can do."""

import contextlib
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from semnet.errors import ModelError, RunError
from semnet.model import streams
from semnet.model.distributions import expected_value, realise, weighted_values
from semnet.model.domains import Domain, IllegalAction, Legal

if TYPE_CHECKING:
    import pandas as pd

MOST_CELLS = 1_000_000


@dataclass(frozen=True, eq=False)
class Policy(ABC):
    """A rule for one decision. A subclass defines `distribution` in plain Python, and the engine compiles that."""

    domain: Domain

    def __post_init__(self) -> None:
        if not isinstance(self.domain, Domain):
            raise ModelError(f"A policy's first argument is a domain, as in game.domains[name], not {self.domain!r}.")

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

    @contextlib.contextmanager
    def _asked(self, given: dict[str, Any]) -> Iterator[tuple[Any, Legal]]:
        """What the policy returns at an observation. Whatever fails in using it becomes a RunError."""
        observation = self.domain.observation(given)
        try:
            legal = self.domain.legal(observation)
            yield self.distribution(observation, legal), legal
        except ModelError:
            raise
        except Exception as error:
            what = f"The policy of {self.domain.decision!r} failed at {given}"
            raise RunError(f"{what}: {type(error).__name__}: {error}") from error

    def _action(self, action: Any, legal: Legal) -> Any:
        if legal and not legal[self.domain.actions.index(action)]:
            raise IllegalAction(f"{action!r} is not legal here")
        return self.domain.actions.canonical(action)

    def probabilities(self, /, **observation: Any) -> dict[Any, float]:
        """The probability of each action at an observation, given by name."""
        if not self.domain.actions.finite:
            raise ModelError(f"The actions of {self.domain.decision!r} cannot be listed. Use sample() or mean().")
        totals = dict.fromkeys(self.domain.choices, 0.0)
        with self._asked(observation) as (outcome, legal):
            for action, weight in weighted_values(outcome, 1):
                totals[self._action(action, legal)] += float(weight)
        return totals

    def listed(self) -> Iterator[tuple[dict[str, Any], dict[Any, float]]]:
        """Each observation by name, with the probability of each action. One that has no answer is left out."""
        for observation in self.domain.observations.values():
            seen = dict(zip(self.domain.names, observation, strict=True))
            # Neither `legal=` nor a function need have an answer at an observation that cannot occur.
            with contextlib.suppress(RunError):
                yield seen, self.probabilities(**seen)

    def to_frame(self) -> pd.DataFrame:
        """The probabilities, with a row for each observation and a column for each action.

        >>> from semnet.games import kuhn
        >>> float(kuhn.game().level0()["opening"].to_frame().loc["jack", "bet"])
        0.5
        """
        import pandas as pd

        domain = self.domain
        if domain.observations.size * domain.actions.size > MOST_CELLS:
            raise ModelError(
                f"The policy of {domain.decision!r} has more than {MOST_CELLS:,} probabilities: {domain!r}. "
                "Ask for one observation with probabilities(), sample() or mean()."
            )
        rows = list(self.listed())
        actions = pd.Index(domain.choices, name=domain.decision, tupleize_cols=False)
        seen = [pd.Index([row[name] for row, _ in rows], name=name, tupleize_cols=False) for name in domain.names]
        frame = pd.DataFrame([list(shares.values()) for _, shares in rows], columns=actions)
        return frame.set_index(seen) if seen else frame

    def sample(self, /, **observation: Any) -> Any:
        """An action drawn at an observation. `seed=` takes a number or a NumPy generator."""
        rng = np.random.default_rng(None if "seed" in self.domain.names else observation.pop("seed", None))
        with self._asked(observation) as (outcome, legal):
            return self._action(realise(outcome, streams.stream(int(rng.integers(2**63)), 0, 0, 0)), legal)

    def mean(self, /, **observation: Any) -> Any:
        """The expected action at an observation, where actions are numbers or vectors."""
        with self._asked(observation) as (outcome, _):
            try:
                mean = expected_value(outcome)
            except TypeError:
                decision = self.domain.decision
                raise ModelError(f"The actions of {decision!r} have no mean. Use probabilities().") from None
        return mean if mean.ndim else float(mean)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} for {self.domain.decision!r}: {self.domain!r}>"


Profile = dict[str, Policy]
"""A policy for each decision, by the decision's name."""
