"""Time semnet and JAX on one GPU: python -m benchmarks.grid.gpu

JAX's speed depends on settings that a user must search, so it is shown as written and at the best of a search.
"""

import itertools
import os
import statistics
import timeit
from functools import partial

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # Otherwise JAX takes most of the card's memory.

import jax

import semnet as sn
from semnet.games import grid, highway
from semnet.solvers import LevelK

from . import jax_simulator, rules

SMALL, LARGE, REPEATS = 2**22, 2**28, 5
PLAIN = (2**22, 1, "threefry2x32")
SEARCHED = [*itertools.product((2**19, 2**24), (1, 10), ("threefry2x32", "rbg")), (2**24, 25, "threefry2x32")]
"""The episodes in a batch, the stages that are unrolled, and the generator."""


@partial(jax.jit, static_argnames=("size", "unroll", "generator"))
def batch_sums(number: int, size: int, unroll: int, generator: str) -> list[jax.Array]:
    key = jax.random.fold_in(jax.random.key(0, impl=generator), number)
    return [totals.sum() for totals in jax_simulator.totals(key, size, unroll)]


def by_jax(episodes: int, batch: int, unroll: int, generator: str) -> float:
    size = min(batch, episodes)
    sums = [batch_sums(number, size, unroll, generator) for number in range(episodes // size)]
    return sum(float(defender) for defender, _ in jax.device_get(sums)) / episodes


def seconds(call, repeats: int = REPEATS) -> float:
    call()
    return statistics.median(timeit.repeat(call, number=1, repeat=repeats))


def simulation() -> None:
    game = grid.game()
    searched = {each: seconds(partial(by_jax, LARGE // 4, *each), 1) for each in [PLAIN, *SEARCHED]}
    best = min(searched, key=searched.get)
    entries = {
        "semnet, float64": lambda episodes: sn.evaluate(game, episodes=episodes, device="cuda")["defender"].value,
        "JAX, float32": lambda episodes: by_jax(episodes, *PLAIN),
        f"JAX, float32, at its best {best}": lambda episodes: by_jax(episodes, *best),
    }
    print(f"| Episodes | Simulator | Billion stages/s | semnet is | Defender, per stage |\n{'|---' * 5}|")
    for episodes in (SMALL, LARGE):
        times = [seconds(partial(play, episodes)) for play in entries.values()]
        for (name, play), time in zip(entries.items(), times, strict=True):
            speed, value = episodes * rules.HORIZON / time / 1e9, play(episodes) / rules.HORIZON
            print(f"| {episodes:,} | {name} | {speed:.1f} | {time / times[0]:.1f}x | {value:.4f} |", flush=True)


def against_the_processor() -> None:
    game, cars = grid.game(), highway.game()
    calls = {
        "evaluate 1,000 episodes of the grid": partial(sn.evaluate, game, episodes=1000),
        "evaluate 4 million": partial(sn.evaluate, game, episodes=SMALL),
        "evaluate 5,000 highways": partial(sn.evaluate, cars, episodes=5000),
        "solve the grid to level 1": partial(sn.solve, game, LevelK(1), progress=False),
    }
    print("\n| Call | Two cores, s | GPU, s |\n|---|---|---|")
    for name, call in calls.items():
        times = [seconds(partial(call, threads=2, device=device), 1) for device in ("cpu", "cuda")]
        print(f"| {name} | {times[0]:.3g} | {times[1]:.3g} |", flush=True)


if __name__ == "__main__":
    print(jax.devices("gpu")[0].device_kind)
    simulation()
    against_the_processor()
