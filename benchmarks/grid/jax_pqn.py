"""Learn the level-1 defender by parallel Q-learning (PQN), hand-written in JAX."""

from collections.abc import Iterator

import jax
import jax.numpy as jnp

from benchmarks import pqn

from . import rules
from .scoring import Checkpoint

# TUNED touches 99% soonest but falls back below it; STEADY takes a little longer and stays there.
# Unclipped, the cost of overshooting V1 = 1.06 keeps the learner at 1.04.
TUNED = pqn.Settings(reward_floor=-0.3, reward_shift=rules.REWARD_SHIFT)
STEADY = TUNED._replace(environments=64, minibatches=4, final_learning_rate=0.003, reward_floor=-1.0)
# PLAIN has usual settings and does not clip the rewards: a first attempt, before any search.
PLAIN = TUNED._replace(
    environments=128,
    minibatches=4,
    learning_rate=0.01,
    final_learning_rate=0.01,
    trace=0.65,
    exploration_updates=50,
    reward_floor=-jnp.inf,
)


def step(state: rules.Watched, action: jax.Array, uniform: jax.Array) -> tuple:
    state = rules.watched_step(jnp, state, action - 1, rules.LOAD_LOW + (rules.LOAD_HIGH - rules.LOAD_LOW) * uniform)
    return state, rules.defender_reward(state.grid), False


GRID = pqn.Environment(
    start=lambda uniform: rules.start(jnp.zeros_like(uniform)),
    observe=lambda state, _: rules.observe(state),
    step=step,
    actions=len(rules.MOVES),
    horizon=rules.HORIZON,
    centre=rules.OBSERVATION_CENTRE,
    spread=rules.OBSERVATION_SPREAD,
    sees_clock=False,
)


def compile_seconds(settings: pqn.Settings = TUNED) -> float:
    """What compiling cost this process, once for all seeds. `checkpoints` leaves it out."""
    return pqn.compiled(GRID, settings).compile_seconds


def checkpoints(seed: int, settings: pqn.Settings = TUNED) -> Iterator[Checkpoint]:
    """Train, yielding the seconds spent so far and the greedy policy."""
    for seconds, policy in pqn.checkpoints(GRID, settings, seed):
        yield seconds, lambda observations, policy=policy: policy(observations) - 1
