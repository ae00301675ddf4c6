"""Find where a ladder starts to repeat itself, by comparing the policies of its levels."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from semnet.errors import ModelError, RunError
from semnet.model.checks import is_bounded
from semnet.model.game import Game
from semnet.policies import LinearPolicy, Policy, TablePolicy, Trembling
from semnet.policies.lookup import LookupPolicy
from semnet.solving.rung import Rung, Rungs

EXACT_TOLERANCE, LEARNED_TOLERANCE = 1e-6, 0.02
_INEXACT = ("learned", "not converged", "transferred")
_TREMBLE, _STAGES, _FEWEST_EPISODES, _MOST_OBSERVATIONS = 0.2, 20_000, 16, 500

Observation = dict[str, Any]

CONTENTS: dict[type[Policy], Callable[[Any], list[np.ndarray]]] = {
    TablePolicy: lambda policy: [policy.table],
    LookupPolicy: lambda policy: [policy.keys, policy.table],
    LinearPolicy: lambda policy: [part for array in (policy.gain, policy.offset) for part in _split(array)],
}
"""Kinds of policy that are compared in full, by arrays of about unit size. Others are compared on sampled play."""


class Repetition(NamedTuple):
    """From the level `start` on, each level plays as the one `period` above it does."""

    start: int
    period: int


def repetition(game: Game, rungs: Rungs, seed: int) -> Repetition | None:
    """The shortest period with which the highest level repeats a lower one, and how far down that holds.

    Where levels respond to mixtures, meeting an earlier level again does not start a cycle, so the period must be 1.
    """
    depth, levels = max(level for _, level in rungs), _Levels(game, rungs, seed)
    mixed = any(max(shares) < 1 for rung in rungs.values() for shares in rung.believes.values())
    for period in range(1, (min(1, depth) if mixed else depth) + 1):
        level = depth
        while level >= period and levels.alike(level, level - period):
            level -= 1
        if level < depth:
            return Repetition(level + 1 - period, period)
    return None


class _Levels:
    def __init__(self, game: Game, rungs: Rungs, seed: int) -> None:
        self._game, self._seed = game, seed
        self._rungs: dict[int, dict[str, Rung]] = {}
        for rung in rungs.values():
            self._rungs.setdefault(rung.level, {}).update(dict.fromkeys(rung.policies, rung))
        self._samples: dict[int, dict[str, list[Observation]]] = {}

    def alike(self, level: int, other: int) -> bool:
        sampled = []
        for decision, rung in self._rungs[level].items():
            if rung.shared_from:
                continue
            lower = self._rungs[other][decision]
            first, second = rung.policies[decision], lower.policies[decision]
            exact = rung.quality not in _INEXACT and lower.quality not in _INEXACT
            if exact and type(first) is type(second) and (contents := CONTENTS.get(type(first))):
                if not all(map(_close, contents(first), contents(second), strict=False)):
                    return False
            elif first is not second:
                sampled.append((first, second, EXACT_TOLERANCE if exact else LEARNED_TOLERANCE))
        try:
            return all(_act_alike(a, b, self._sample(level)[a.domain.decision], limit) for a, b, limit in sampled)
        except ModelError, RunError:  # A tremble may lead where the game, or a level 0, has no answer.
            return False

    def _sample(self, level: int) -> dict[str, list[Observation]]:
        """Distinct observations of each decision, from trembling play, since a response may leave the usual path."""
        if level not in self._samples:
            from semnet.engine.trajectories import simulate

            game, profile = self._game, {}
            for decision, rung in self._rungs[level].items():
                policy = rung.policies[decision]
                bounded = is_bounded(policy.domain.actions)
                profile[decision] = Trembling(policy.domain, policy, _TREMBLE) if bounded else policy
            seen = {d: [n for n in domain.names if n not in game.constants] for d, domain in game.domains.items()}
            nodes = sorted({name for names in seen.values() for name in names})
            found: dict[str, list[Observation]] = {decision: [{}] for decision in seen}
            if nodes:
                episodes = -(-max(_FEWEST_EPISODES, _STAGES // game.horizon) // (game.population or 1))
                play = simulate(game, profile, episodes=episodes, seed=self._seed, nodes=nodes, purpose="comparison")
                codes = {name: play.codes[name][play.played] for name in nodes}
                found |= {decision: self._distinct(codes, names) for decision, names in seen.items() if names}
            self._samples[level] = found
        return self._samples[level]

    def _distinct(self, codes: dict[str, np.ndarray], names: list[str]) -> list[Observation]:
        _, rows = np.unique(np.hstack([codes[name] for name in names]), axis=0, return_index=True)
        rows = np.random.default_rng(0).permutation(np.sort(rows))[:_MOST_OBSERVATIONS]
        return [{name: self._game.space(name).decode(codes[name][row].tolist()) for name in names} for row in rows]


def _split(array: np.ndarray) -> list[np.ndarray]:
    """An array's direction and the logarithm of its size, since a gain may be in any units."""
    size = abs(array).max() + 1e-9
    return [array / size, np.log([size])]


def _close(first: np.ndarray, second: np.ndarray) -> bool:
    return first.shape == second.shape and np.allclose(first, second, rtol=0, atol=EXACT_TOLERANCE)


def _act_alike(first: Policy, second: Policy, observations: list[Observation], tolerance: float) -> bool:
    """Whether the mean distance is within the tolerance: in probability, or as a share of the actions' size."""
    if not first.domain.actions.finite:
        a, b = (_actions(policy, observations) for policy in (first, second))
        return bool((abs(a - b).sum(axis=0) <= tolerance * np.maximum(abs(a), abs(b)).sum(axis=0)).all())
    allowance = tolerance * len(observations)
    for observation in observations:
        mine, theirs = first.probabilities(**observation), second.probabilities(**observation)
        allowance -= sum(abs(mine[action] - theirs[action]) for action in mine) / 2
        if allowance < 0:
            return False
    return True


def _actions(policy: Policy, observations: list[Observation]) -> np.ndarray:
    """The codes of an action at each observation, under noise that is the same for every policy."""
    draws = [policy.sample(**{"seed": seed, **observation}) for seed, observation in enumerate(observations)]
    return np.array([policy.domain.actions.encode(action) for action in draws], dtype=float)
