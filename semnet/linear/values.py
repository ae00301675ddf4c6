"""The exact values of linear policies, and of mixtures of them, in a linear-quadratic game."""

import itertools
import math
from collections.abc import Mapping, Sequence

import numpy as np

from semnet.errors import SolverError, listing
from semnet.linear.bodies import padded
from semnet.linear.extraction import state_of
from semnet.linear.laws import Draw, draws
from semnet.linear.spans import Span
from semnet.linear.system import System, system_of
from semnet.model.game import Game
from semnet.policies import Profile

MAX_COMBINATIONS = 10_000


def linear_values(game: Game, profile: Profile) -> dict[str, float]:
    """Each player's expected reward. Raises `SolverError` with the reason if this route does not apply."""
    system, outcomes = system_of(game), draws(game, profile, state_of(game)).values()
    for player, own in zip(filter(game.decisions_of, game.players), outcomes, strict=True):
        if others := [n.name for n in game.decisions_of(player) if any(n.name not in draw.policies for draw in own)]:
            raise SolverError(f"the policy of {listing(others)} is no LinearPolicy, fixed action or mixture of them.")
        if system.horizon is None and any(draw.varies for draw in own):
            raise SolverError(f"the policy of {player!r} changes with the stage, and the horizon is infinite.")
    if (count := math.prod(map(len, outcomes))) > MAX_COMBINATIONS:
        raise SolverError(f"the mixtures combine in {count:,} ways, and the limit is {MAX_COMBINATIONS:,}.")
    totals = dict.fromkeys(game.players, 0.0)
    with np.errstate(all="ignore"):
        for match in itertools.product(*outcomes):
            share, seen = math.prod(draw.share for draw in match), dict[str, float]()
            for player in totals:
                rival = next((other for other in seen if _opposed(system, player, other)), None)
                seen[player] = _value(system, player, match) if rival is None else -seen[rival]
                totals[player] += share * seen[player]
    return totals


def _opposed(system: System, player: str, other: str) -> bool:
    return all(np.array_equal(forms[player], -forms[other]) for forms in (system.rewards, system.final))


def _value(system: System, player: str, match: Sequence[Draw]) -> float:
    mean = np.append(system.start_mean, 1)
    start, final = np.outer(mean, mean) + padded(system.start_covariance, len(mean)), system.final[player]
    noise = padded(system.noise, len(mean))

    def loop(stage: int) -> tuple[np.ndarray, np.ndarray]:
        return _closed(system, player, {name: law for draw in match for name, law in draw.laws(stage).items()})

    def span(move: np.ndarray, noise: np.ndarray, reward: np.ndarray) -> Span:
        if system.continuous:
            return Span.flow(move, noise, system.rate, reward, system.step)
        return Span.stage(move, noise, system.discount, reward)

    if system.horizon and any(draw.varies for draw in match):
        for stage in reversed(range(system.horizon)):
            move, reward = loop(stage)
            final = span(move, noise, reward).before(final)
        return float(np.vdot(final, start))
    move, reward = loop(0)
    # States that stay at zero, or that no reward ever sees, may be unstable without harm.
    excited = _reached(move != 0, np.logical_or(start.any(axis=0), noise.any(axis=0)))
    kept = excited & _reached(move.T != 0, np.logical_or(reward.any(axis=0), final.any(axis=0)))
    kept[-1] = True
    move, noise, reward, final, start = (matrix[np.ix_(kept, kept)] for matrix in (move, noise, reward, final, start))
    step = span(move, noise, reward)
    if system.horizon and math.isfinite(value := float(np.vdot(step.repeated(system.horizon, final), start))):
        return value
    if system.horizon:  # It overflowed, so only the sign is left to find.
        return step._replace(reward=step.reward + final).forever(start) * math.inf
    return step.forever(start)


def _closed(system: System, player: str, laws: Mapping[str, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """The closed loop's motion and reward, on (x, 1)."""
    size, inputs = system.B.shape
    lift = np.zeros((size + inputs + 1, size + 1))
    lift[:size, :size], lift[-1, -1] = np.eye(size), 1
    for decision, place in system.inputs.items():
        lift[size:-1][place] = laws[decision]
    move = padded(np.column_stack([system.A, system.B, system.c]) @ lift, size + 1)
    move[-1, -1] = not system.continuous
    return move, lift.T @ system.rewards[player] @ lift


def _reached(edges: np.ndarray, found: np.ndarray) -> np.ndarray:
    """The entries that a path leads to from those found, where `edges[i, j]` leads from j to i."""
    fresh = found
    while (fresh := edges[:, fresh].any(axis=1) & ~found).any():
        found = found | fresh
    return found
