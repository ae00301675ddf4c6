"""What an observer weighs: the types that a player may be, and the values of some nodes that are drawn once."""

import itertools
import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from semnet.errors import Location, ModelError, listing, unknown
from semnet.model.declaration import checked_names
from semnet.model.game import Game
from semnet.model.spaces import Product, Real
from semnet.policies import Mixture, Profile, as_profile
from semnet.solving.solution import Solution

MAX_HYPOTHESES = 1024


@dataclass(frozen=True, eq=False)
class Hypotheses:
    """Each of `types` has policies for the decisions of `player`. All others follow `profile`."""

    game: Game
    player: str
    types: Mapping[Hashable, Profile]
    prior: np.ndarray
    once: tuple[str, ...]
    profile: Profile

    @classmethod
    def of(cls, game: Game, types: Any, player: str, prior: Any, once: str | Sequence[str], profile: Any) -> Hypotheses:
        """The hypotheses that a user's arguments describe."""
        if not isinstance(game, Game):
            raise ModelError(f"Level inference needs a game, as net.iterate() returns, not {game!r}.")
        if not game.decisions_of(player):
            raise ModelError(f"{player!r} makes no decisions, so it has no levels.")
        if isinstance(types, Solution):
            prior = types.shares if prior is None else prior
            types = {level: types.rung(player, level).policies for level in range(types.depth + 1)}
        if not (isinstance(types, Mapping) and types):
            raise ModelError(f"The types are a solution, or a dictionary of policies by name, not {types!r}.")
        shares = _shares(list(types), prior)
        names = checked_names(once, "once=", Location.of_caller())
        for name in names:
            if name not in game.nodes:
                raise unknown("node", name, game.fixed)
            if name not in game.fixed or not game.space(name).finite:
                raise ModelError(f"once= takes finite nodes that keep one value for an episode. {name!r} is not one.")
        if len(types) * math.prod(game.space(name).size for name in names) > MAX_HYPOTHESES:
            raise ModelError(f"The types and the values of once= make more than {MAX_HYPOTHESES:,} combinations.")
        policies = {name: _policies(game, player, entry) for name, entry in types.items() if name in shares}
        weights = np.array([shares[name] for name in policies])
        return cls(game, player, policies, weights / weights.sum(), (*dict.fromkeys(names),), as_profile(game, profile))

    @cached_property
    def values(self) -> list[tuple[Any, ...]]:
        """Every combination of values of `once`. Without such nodes there is one, which is empty."""
        return list(itertools.product(*(self.game.space(name).values() for name in self.once)))

    @cached_property
    def codes(self) -> dict[str, np.ndarray]:
        """`[slot, combination]` for each node of `once`."""
        space = Product(*map(self.game.space, self.once))
        table = np.array([space.encode(values) for values in self.values], dtype=float).T
        return {name: table[span] for name, span in zip(self.once, space.spans, strict=True)}

    def mixed(self, shares: Sequence[float] | np.ndarray) -> Profile:
        """The profile in which the player draws its type once per episode."""
        possible = [policies for share, policies in zip(shares, self.types.values(), strict=True) if share > 0]
        if len(possible) == 1:
            return self.profile | possible[0]
        weights = tuple(share for share in shares if share > 0)
        return self.profile | {
            name: Mixture(self.game.domains[name], weights, tuple(policies[name] for policies in possible))
            for name in possible[0]
        }


def _shares(names: Sequence[Hashable], prior: Any) -> dict[Hashable, float]:
    """The weight of each type that the prior allows."""
    if prior is None:
        return dict.fromkeys(names, 1.0)
    if not isinstance(prior, Mapping):
        if np.ndim(prior) != 1 or len(prior) > len(names):
            raise ModelError(f"The prior gives a weight for each of {listing(names)}; {prior!r} does not.")
        prior = dict(zip(names, prior, strict=False))
    for name, weight in prior.items():
        if name not in names:
            raise ModelError(f"The prior names {name!r}, and the types are {listing(names)}.")
        if weight not in Real(0):
            raise ModelError(f"The prior weight of {name!r} must be a number, 0 or more, not {weight!r}.")
    if not any(prior.values()):
        raise ModelError("The prior gives no type a positive weight.")
    return {name: float(weight) for name, weight in prior.items() if weight > 0}


def _policies(game: Game, player: str, entry: Any) -> Profile:
    """A player's part of a profile, or of one policy, function or action."""
    profile = as_profile(game, entry if isinstance(entry, Mapping) else {player: entry})
    return {node.name: profile[node.name] for node in game.decisions_of(player)}
