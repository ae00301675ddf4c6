"""A policy that computes a real action from its observation."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from semnet.model.domains import Domain, Legal
from semnet.model.spaces import Product, Real, Space
from semnet.policies.base import Policy
from semnet.policies.network import Network, features


def is_continuous(space: Space) -> bool:
    """Whether a space is made of reals alone."""
    if isinstance(space, Product):
        return bool(space.parts) and all(map(is_continuous, space.parts))
    return isinstance(space, Real)


def actor_inputs(space: Space, codes: Sequence[Any], zero: Any = 0.0) -> list[Any]:
    """The `features` of an observation, or one `zero` if it has none, since a network learns nothing without inputs."""
    return features(space, codes) or [zero]


@dataclass(frozen=True, eq=False, repr=False)
class ActorPolicy(Policy):
    """Each number of the action is `centre + spread * (trend + network)`, clipped to its range.

    Both networks read the `actor_inputs` of the observation. `trend` has no hidden layer.
    """

    trend: Network
    network: Network
    centre: tuple[float, ...]
    spread: tuple[float, ...]

    def __post_init__(self) -> None:
        super().__post_init__()
        space, actions = self.domain.observations, self.domain.actions
        if not is_continuous(actions):
            raise ValueError(f"{self.domain.decision!r} chooses from {actions!r}, which is not made of reals.")
        expected = (len(actor_inputs(space, [slot.low for slot in space.slots])), len(actions.slots))
        given = {(network.sizes[0], network.sizes[-1]) for network in (self.trend, self.network)}
        if given != {expected} or not len(self.centre) == len(self.spread) == expected[1]:
            raise ValueError(f"An actor for {self.domain.decision!r} has {expected} inputs and outputs, not {given}.")

    def unclipped(self, observation: Sequence[Any]) -> list[float]:
        """The numbers of the action, before they are moved into their ranges."""
        space = self.domain.observations
        inputs = actor_inputs(space, space.encode(observation))
        parts = zip(self.trend(inputs), self.network(inputs), self.centre, self.spread, strict=True)
        return [centre + spread * (a + b) for a, b, centre, spread in parts]

    def distribution(self, observation: Sequence[Any], legal: Legal) -> Any:
        actions = self.domain.actions
        numbers = zip(self.unclipped(observation), actions.slots, strict=True)
        return actions.decode([min(max(number, slot.low), slot.high) for number, slot in numbers])

    def fields(self) -> dict[str, Any]:
        """What a file holds of the policy."""
        networks = [[n.sizes, n.weights, n.shift, n.scale] for n in (self.trend, self.network)]
        return {"networks": networks, "units": np.array([self.centre, self.spread])}

    @classmethod
    def restore(cls, domain: Domain, networks: Sequence[Any], units: np.ndarray) -> ActorPolicy:
        """The policy with these `fields`. Raises `ValueError` if they make none."""
        if not all(np.isfinite(array).all() for array in (units, *(a for entry in networks for a in entry[1:]))):
            raise ValueError("an actor has numbers that are not finite")
        if not all(type(size) is int and size >= 0 for entry in networks for size in entry[0]):
            raise ValueError("an actor's layers have sizes that are not counts")
        trend, network = (Network(tuple(n), w, a.astype(float), b.astype(float)) for n, w, a, b in networks)
        centre, spread = (tuple(map(float, row)) for row in units)
        return cls(domain, trend, network, centre, spread)
