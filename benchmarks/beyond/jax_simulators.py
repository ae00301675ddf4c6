"""Hide and seek, and the supply chain, at level 0 in hand-written jitted JAX, in 32 bits.

Each game has two forms. One draws with the sampler that `jax.random` offers. The tuned one inverts a uniform number.
"""

from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from scipy import stats

from benchmarks.grid import batches

EDGE, CHASE_STAGES = 4, 50
RATE, SUPPLY_STAGES = 2.0, 20

Totals = tuple[jax.Array, jax.Array]
compiled = partial(jax.jit, static_argnames=("size", "tuned"), compiler_options={"xla_cpu_prefer_vector_width": 512})


def poisson_quantile(uniform: jax.Array, rate: float) -> jax.Array:
    """Exact as far as a float32 uniform number can tell."""
    steps = stats.poisson.cdf(np.arange(stats.poisson.ppf(1 - 2.0**-23, rate)), rate)
    return sum((uniform >= step).astype(float) for step in steps.tolist())


@compiled
def hide_and_seek(key: jax.Array, size: int, tuned: bool) -> Totals:
    """Level 0 walks at random, so the sights are left out, as semnet leaves them out."""

    def walk(cell: tuple, move: jax.Array) -> tuple:
        east, north = (move == 3).astype(int) - (move == 4), (move == 1).astype(int) - (move == 2)
        return (cell[0] + east).clip(0, EDGE), (cell[1] + north).clip(0, EDGE)

    def stage(carry: tuple, key: jax.Array) -> tuple[tuple, None]:
        seeker, hider, apart, total = carry
        if tuned:
            both = (25 * jax.random.uniform(key, (size,))).astype(int)
            first = both * 13 >> 6  # both // 5, without a division
            moves = first, both - 5 * first
        else:
            moves = jax.random.randint(key, (2, size), 0, 5)
        seeker, hider = walk(seeker, moves[0]), walk(hider, moves[1])
        apart &= (seeker[0] != hider[0]) | (seeker[1] != hider[1])
        return (seeker, hider, apart, total + apart), None

    zeros = jnp.zeros(size, int)
    start = (zeros, zeros), (zeros + EDGE, zeros + EDGE), zeros == 0, zeros
    (*_, total), _ = jax.lax.scan(stage, start, jax.random.split(key, CHASE_STAGES))
    return -total, total


@compiled
def supply_chain(key: jax.Array, size: int, tuned: bool) -> Totals:
    def cost(level: jax.Array, holding: float, backlog: float) -> jax.Array:
        return jnp.maximum(holding * level, -backlog * level)

    def stage(carry: tuple, key: jax.Array) -> tuple[tuple, None]:
        demand, making, depot, near, far, shelf, retailer, supplier = carry
        order = jnp.minimum(demand, 5)
        if tuned:
            demand = poisson_quantile(jax.random.uniform(key, (size,)), RATE)
        else:
            demand = jax.random.poisson(key, RATE, (size,)).astype(float)
        shipped = jnp.minimum(jnp.maximum(depot, 0) + making, jnp.maximum(-depot, 0) + order)
        depot, shelf = depot + making - order, shelf + near - demand
        totals = retailer - cost(shelf, 1.0, 4.0), supplier - cost(depot, 0.5, 1.0)
        return (demand, order, depot, far, shipped, shelf, *totals), None

    start = tuple(jnp.full(size, value, float) for value in (2, 2, 2, 2, 2, 4, 0, 0))
    (*_, retailer, supplier), _ = jax.lax.scan(stage, start, jax.random.split(key, SUPPLY_STAGES))
    return retailer, supplier


def mean_rewards(totals: Callable[..., Totals], episodes: int, *, tuned: bool, batch: int = 131_072) -> list[float]:
    """Each player's mean total reward, on all cores. The first call with a given number of episodes compiles."""

    def play(number: int, size: int) -> Totals:
        with jax.threefry_partitionable(False):  # The quicker layout, as in the grid's simulator.
            return totals(jax.random.key(number), size, tuned)

    return list(batches.mean_rewards(play, episodes, batch, batches.CORES).values())
