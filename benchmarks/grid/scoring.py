"""Score any learner's level-1 defender on episodes that no learner has seen."""

from collections.abc import Callable, Iterable

import numpy as np

from . import rules

Policy = Callable[[np.ndarray], np.ndarray]
"""Maps raw observations, float64 of shape (n, 7) in the order of `rules.observe`, to n tap moves."""

Checkpoint = tuple[float, Policy]
"""Seconds of training so far, and the policy they bought."""

# The defender's rewards per stage against the level-0 attacker, from exact dynamic programming
# over 45,001 equally likely loads, which settles about five decimals.
LEVEL0_REWARD = -0.9648364051323284
BEST_REWARD = -0.08869050843164628

# A good policy's gain varies by about 0.01 between episodes; the margin is for policies that rarely let a strike in.
EPISODES = 1000
SEED = 987_654_321


def episode_gains(policy: Policy, episodes: int = EPISODES) -> np.ndarray:
    """Each episode's gain. Every call plays the same loads."""
    loads = np.random.default_rng(SEED).uniform(rules.LOAD_LOW, rules.LOAD_HIGH, (rules.HORIZON, episodes))
    state = rules.start(np.zeros(episodes))
    total = np.zeros(episodes)
    for load in loads:
        moves = np.asarray(policy(np.stack(rules.observe(state), axis=1)))
        if moves.shape != (episodes,) or not np.isin(moves, rules.MOVES).all():
            raise ValueError(f"a policy must return one move from {rules.MOVES} for each row of observations")
        state = rules.watched_step(np, state, moves, load)
        total += rules.defender_reward(state.grid)
    return (total / rules.HORIZON - LEVEL0_REWARD) / (BEST_REWARD - LEVEL0_REWARD)


def gain(policy: Policy, episodes: int = EPISODES) -> float:
    """(value - level 0's) / (best - level 0's)."""
    return float(episode_gains(policy, episodes).mean())


def seconds_to_gain(checkpoints: Iterable[Checkpoint], target: float = 0.99) -> float:
    """The training time of the first checkpoint that reaches `target`, or infinity if none does."""
    return next((seconds for seconds, policy in checkpoints if gain(policy) >= target), float("inf"))
