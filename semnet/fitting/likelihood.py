"""The likelihood of a log under a profile, with all that the log lacks integrated out."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from semnet.errors import ModelError, SolverError
from semnet.exact.budget import NotFinite, TooLarge
from semnet.exact.plan import Plan, draw_of
from semnet.fitting.atoms import is_greedy
from semnet.fitting.evidence import Evidence
from semnet.fitting.factors import Scores
from semnet.fitting.forward import summed_out
from semnet.fitting.records import Records
from semnet.fitting.sampled import PARTICLES, filtered
from semnet.linear.feedback import closed_loop
from semnet.model.checks import is_bounded
from semnet.model.domains import Legal
from semnet.model.game import Game
from semnet.model.members import refuse_population
from semnet.model.spaces import Integer, Real
from semnet.policies import Mixture, Policy, Profile, Trembling, UniformPolicy, as_profile
from semnet.policies.declared import uniform_choice
from semnet.policies.mixtures import Blend, drawn, mixture_outermost, spans

TREMBLE = 0.01
MAX_COMBINATIONS = 4096


@dataclass(frozen=True, eq=False, repr=False)
class _TremblingIfGreedy(Trembling):
    """Trembles only at the observations where its policy is greedy."""

    def distribution(self, observation: Sequence[Any], legal: Legal) -> Any:
        intended = self.policy.distribution(observation, legal)
        epsilon = self.epsilon * is_greedy(intended, self.domain.actions.size if legal is None else sum(legal))
        return Blend((1 - epsilon, epsilon), (intended, uniform_choice(self.domain, legal)))


def _trembling(policy: Policy, tremble: float | None) -> Policy:
    if isinstance(policy := mixture_outermost(policy), Mixture):
        return replace(policy, policies=tuple(_trembling(part, tremble) for part in policy.policies))
    if tremble == 0 or isinstance(policy, UniformPolicy) or not is_bounded(policy.domain.actions):
        return policy
    if tremble is not None:
        return Trembling(policy.domain, policy, tremble)
    return policy if isinstance(policy, Trembling) else _TremblingIfGreedy(policy.domain, policy, TREMBLE)


def _played(game: Game, profile: Mapping[str, Any] | None, tremble: float | None) -> Profile:
    if tremble is not None and tremble not in Real(0, 1):
        raise ModelError(f"tremble is a probability, from 0 to 1, not {tremble!r}.")
    return {name: _trembling(policy, tremble) for name, policy in as_profile(game, profile).items()}


def _with_draws(profile: Profile, draws: Mapping[str, float]) -> Profile:
    """The profile in which these players have drawn the parts of their mixtures."""
    return {n: drawn(p, draws[p.domain.player]) if p.domain.player in draws else p for n, p in profile.items()}


class _Likelihood:
    """The scores of episodes under one profile. Some players' draws from their mixtures may be given."""

    def __init__(self, records: Records, profile: Profile, exact: bool | None, particles: int, seed: int) -> None:
        if particles not in Integer(1, 2**22):
            raise ModelError(f"particles is a whole number from 1 to {2**22:,}, not {particles!r}.")
        self.records, self.profile, self.evidence = records, profile, Evidence(records, profile)
        self.exact, self.particles, self.seed = exact, int(particles), seed
        self.parts = {
            player: spans([profile[node.name] for node in records.game.decisions_of(player)])
            for player in records.game.players
        }
        self.unfinished = np.flatnonzero(self.evidence.head)
        self._closed, self._open = cache(self._score_closed), cache(self._score_open)

    def scores(self, draws: Mapping[str, float]) -> Scores:
        if self.exact is not False:
            try:
                return self._scores(draws, sampled=False)
            except (NotFinite, TooLarge) as error:
                if self.exact:
                    raise SolverError(f"This log has no exact likelihood, because {error.cause}.") from None
                self.exact = False
        return self._scores(draws, sampled=True)

    def _scores(self, draws: Mapping[str, float], sampled: bool) -> Scores:
        """Only the players on whom an open cell depends need their draws summed over jointly."""
        game, evidence = self.records.game, self.evidence
        parts = self.parts | {player: [(share, 1.0)] for player, share in draws.items()}
        tied: list[str] = []
        if evidence.open:
            wanted = [*evidence.open, *(evidence.closed if sampled else ())]
            carried = Plan(game, self.profile, wanted, informed=False).carried
            tied = [player for player in parts if draw_of(player) in carried]
        if (count := math.prod(len(parts[player]) for player in tied)) > MAX_COMBINATIONS:
            raise SolverError(
                f"The players' mixtures have {count:,} combinations, and the limit is {MAX_COMBINATIONS:,}."
            )
        joint = None
        for combination in itertools.product(*(parts[player] for player in tied)):
            chosen = tuple((player, share) for player, (share, _) in zip(tied, combination, strict=True))
            found = self._open(chosen, sampled).scaled(sum(math.log(weight) for _, weight in combination))
            for player, share in chosen:
                found = found.times(self._closed(player, share, sampled))
            joint = Scores.either([joint, found]) if joint else found
        assert joint is not None
        for player in (player for player in parts if player not in tied):
            alone = [self._closed(player, share, sampled).scaled(math.log(weight)) for share, weight in parts[player]]
            joint = joint.times(Scores.either(alone))
        return joint.times(self._closed(None, 0.0, sampled))

    def _score_closed(self, player: str | None, share: float, sampled: bool) -> Scores:
        """The closed cells of a player's decisions, or of chance. The filter scores all that is in a head."""
        found, evidence = Scores.certain(self.records.episodes), self.evidence
        for name in evidence.closed:
            policy = self.profile.get(name)
            if (policy.domain.player if policy else None) == player:
                found = found.times(
                    evidence.scores(name, policy and drawn(policy, share), evidence.head if sampled else None)
                )
        return found

    def _score_open(self, draws: tuple[tuple[str, float], ...], sampled: bool) -> Scores:
        found, episodes = Scores.certain(self.records.episodes), self.unfinished
        if len(episodes):
            profile = _with_draws(self.profile, dict.fromkeys(self.parts, 0.5) | dict(draws))
            found.logs[episodes], found.densities[episodes] = (
                filtered(self.evidence, profile, episodes, self.particles, self.seed)
                if sampled
                else summed_out(self.evidence, profile, episodes)
            )
        return found


def episode_log_likelihoods(
    records: Records,
    profile: Mapping[str, Any] | None,
    tremble: float | None = None,
    seed: int = 0,
    *,
    exact: bool | None = None,
    particles: int = PARTICLES,
) -> np.ndarray:
    """The log-likelihood of each distinct episode, as `log_likelihood` defines it. Mixtures are drawn per episode."""
    return _Likelihood(records, _played(records.game, profile, tremble), exact, particles, seed).scores({}).logs


def log_likelihood(
    game: Game,
    profile: Mapping[str, Any] | None,
    data: Any,
    *,
    tremble: float | None = None,
    seed: int = 0,
    exact: bool | None = None,
    particles: int = PARTICLES,
) -> float:
    """The log of the probability, or density, of a log: a DataFrame, a CSV file, or what `simulate` returns.

    With probability `tremble` a player takes a uniform legal action. By default that is 0.01 where a policy is greedy,
    and else 0. What is unobserved is summed out if it can be listed, and else estimated with `particles` for each
    episode; `exact` insists on one way. A subject keeps one part of a `Mixture` in all episodes.

    >>> import pandas as pd
    >>> from semnet.games import tiger
    >>> heard = pd.DataFrame({"stage": [0, 1], "growl": ["left", "left"]})
    >>> round(math.exp(log_likelihood(tiger.game(), {"act": "listen"}, heard, tremble=0)), 4)
    0.3725
    """
    refuse_population(game, "The likelihood")
    own = as_profile(game, profile)
    game, closed = closed_loop(game, own)
    played = closed | {name: policy for name, policy in _played(game, closed, tremble).items() if name in own}
    records = data.under(game) if isinstance(data, Records) else Records(game, data)
    likelihood = _Likelihood(records, played, exact, particles, seed)
    counted = records.count > 0
    person, episode, count = records.person[counted], records.episode[counted], records.count[counted]
    roles = _roles(records)
    if not records.subjects or all(len(likelihood.parts[player]) == 1 for player in roles):
        return float(count @ likelihood.scores({}).logs[episode])

    def by_subject(scores: Scores) -> Scores:
        return scores.at(episode).products(person, len(records.subjects), count)

    alternatives = []
    if np.all(sum(roles.values()) <= 1):
        for share, weight in spans([p for p in likelihood.profile.values() if p.domain.player in roles]):
            found = likelihood.scores({})
            for player, acts in roles.items():
                found = Scores(*np.where(acts, likelihood.scores({player: share}), found))
            alternatives.append(by_subject(found).scaled(math.log(weight)))
        return float(Scores.either(alternatives).logs.sum())
    if (total := math.prod(len(likelihood.parts[player]) for player in roles)) > MAX_COMBINATIONS:
        raise SolverError(f"The players' mixtures have {total:,} combinations, and the limit is {MAX_COMBINATIONS:,}.")
    for combination in itertools.product(*(likelihood.parts[player] for player in roles)):
        shares, weights = zip(*combination, strict=True)
        found = by_subject(likelihood.scores(dict(zip(roles, shares, strict=True))))
        alternatives = [Scores.either([*alternatives, found.scaled(math.log(math.prod(weights)))])]
    return float(alternatives[0].logs.sum())


def _roles(records: Records) -> dict[str, np.ndarray]:
    """For each player with a recorded decision, the episodes that have one. Without any, all players in all."""
    roles: dict[str, np.ndarray] = {}
    for node in records.game.decisions:
        if (rows := records.recorded[node.name]).any():
            roles.setdefault(str(node.player), np.zeros(records.episodes, dtype=bool))[records.row_episode[rows]] = True
    return roles or {player: np.ones(records.episodes, dtype=bool) for player in records.game.players}
