"""The policy that deliberates afresh at every decision, and how a file holds it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from semnet.engine.pauses import BatchPolicy
from semnet.errors import ModelError, SolverError
from semnet.model.distributions import Distribution, Stream
from semnet.model.domains import Domain, Legal
from semnet.model.game import Game
from semnet.model.spaces import Space
from semnet.policies import Policy
from semnet.solvers.best_of_m.deliberation import Deliberation
from semnet.solvers.best_of_m.method import BestOfM
from semnet.storage.kinds import PolicyKind

_MOST_DRAWS, _FEWEST_DRAWS, _SUMMARY_STAGES = 10_000, 200, 10_000_000


@dataclass
class Deliberated(Distribution):
    """The action chosen at one observation. Its mean and its probabilities are estimates, from fixed draws."""

    deliberation: Deliberation
    observation: Sequence[Any]

    def _draws(self, seeds: np.ndarray) -> np.ndarray:
        codes = np.array(self.deliberation.observations.encode(self.observation), dtype=float)
        return self.deliberation.choose(seeds, codes[:, None].repeat(len(seeds), axis=1))

    def support(self) -> Space:
        """Refusing keeps the exact engine from calling a value exact that rests on estimated probabilities."""
        raise ModelError("the probabilities of a best-of-m policy can only be estimated")

    @property
    def _actions(self) -> Space:
        return self.deliberation.game.space(self.deliberation.satisficing.domain.decision)

    def sample(self, uniform: Stream) -> Any:
        with np.errstate(over="ignore"):  # The compiler also stops at `with`, before it reaches the kernels.
            return self._actions.decode(self._draws(np.array([uniform(0)]))[:, 0].tolist())

    def quadrature(self, points: int) -> list[tuple[Any, float]]:
        count = min(max(_SUMMARY_STAGES // self.deliberation.cost, _FEWEST_DRAWS), _MOST_DRAWS)
        actions, times = np.unique(self._draws(np.random.default_rng(0).random(count)), axis=1, return_counts=True)
        return list(zip(map(self._actions.decode, actions.T.tolist()), (times / count).tolist(), strict=True))


@dataclass(frozen=True, eq=False, repr=False)
class BestOfMPolicy(BatchPolicy):
    """It keeps the game and the beliefs that it was made with, wherever it plays."""

    deliberation: Deliberation

    def distribution(self, observation: Sequence[Any], legal: Legal) -> Any:
        return Deliberated(self.deliberation, observation)

    def shares_codes_with(self, game: Game) -> bool:
        own, names = self.deliberation, self.domain.names
        mine = [*own.observations.parts, own.game.space(own.satisficing.domain.decision)]
        return all(map(game.has_space, names)) and mine == [*map(game.space, (*names, self.domain.decision))]

    def actions(self, seeds: np.ndarray, observations: np.ndarray) -> np.ndarray:
        return self.deliberation.choose(seeds, observations)


def _store(policy: BestOfMPolicy) -> dict[str, Any]:
    own = policy.deliberation
    believed = list(own.believed.values())
    return {"game": own.game, "believed": believed, "satisficing": own.satisficing, "m": own.m, "samples": own.samples}


def _restore(domain: Domain, game: Game, believed: list[Policy], satisficing: Policy, m: int, samples: int) -> Policy:
    profile = {policy.domain.decision: policy for policy in believed}
    if set(profile) != set(game.domains) or not satisficing.domain.fits(domain):
        raise ValueError("a best-of-m policy lacks some of its beliefs.")
    try:
        BestOfM(m, samples)
    except SolverError as error:
        raise ValueError(str(error)) from None
    return BestOfMPolicy(domain, Deliberation(game, profile, satisficing, m, samples))


KIND = PolicyKind(BestOfMPolicy, _store, _restore)
