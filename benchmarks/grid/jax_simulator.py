"""Simulate level 0 against level 0 in hand-written jitted JAX, in float32."""

from functools import partial

import jax
import jax.numpy as jnp

from . import batches, rules


# XLA leaves AVX-512 registers half empty unless asked.
@partial(jax.jit, static_argnames="size", compiler_options={"xla_cpu_prefer_vector_width": 512})
def episode_totals(seed: int, number: int, size: int) -> tuple[jax.Array, jax.Array]:
    def stage(carry: tuple, key: jax.Array) -> tuple[tuple, None]:
        grid, defender, attacker = carry
        load = jax.random.uniform(key, (size,), minval=rules.LOAD_LOW, maxval=rules.LOAD_HIGH)
        grid = rules.step(jnp, grid, rules.level0_move(jnp, grid), load)
        return (grid, defender + rules.defender_reward(grid), attacker + rules.attacker_reward(grid)), None

    keys = jax.random.split(jax.random.fold_in(jax.random.key(seed), number), rules.HORIZON)
    zeros = jnp.zeros(size)
    (_, defender, attacker), _ = jax.lax.scan(stage, (rules.start(zeros).grid, zeros, zeros), keys)
    return defender, attacker


def mean_rewards(
    episodes: int, seed: int = 0, *, batch: int = 131_072, threads: int = batches.CORES
) -> dict[str, float]:
    """Each player's mean total reward. The first call with a given number of episodes compiles."""

    def play(number: int, size: int) -> tuple[jax.Array, jax.Array]:
        # Threefry's unpartitioned layout uses both words of each hash, where the default spends a hash per number.
        with jax.threefry_partitionable(False):
            return episode_totals(seed, number, size)

    return batches.mean_rewards(play, episodes, batch, threads)
