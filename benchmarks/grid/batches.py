"""Spread a simulation's episodes over the cores in equal batches."""

import math
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from .rules import Array

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def mean_rewards(
    play: Callable[[int, int], tuple[Array, Array]], episodes: int, batch: int, threads: int
) -> dict[str, float]:
    """Average the players' episode totals from `play(batch_number, size)`, with sizes up to about `batch`."""
    if episodes < 1:
        raise ValueError(f"episodes must be at least 1, not {episodes}")
    count = threads * math.ceil(episodes / batch / threads)
    # One size for all batches lets JAX compile once; the few surplus episodes are dropped.
    # It is a multiple of 256 because XLA vectorises odd sizes badly.
    size = 256 * math.ceil(episodes / count / 256)

    def sums(number: int) -> list[float]:
        return [np.asarray(totals)[: episodes - number * size].sum(dtype=float) for totals in play(number, size)]

    with ThreadPoolExecutor(threads) as pool:
        defender, attacker = np.sum(list(pool.map(sums, range(math.ceil(episodes / size)))), axis=0) / episodes
    return {"defender": float(defender), "attacker": float(attacker)}
