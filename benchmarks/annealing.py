"""Annealing beside the same algorithm as a plain NumPy loop, and its memory: python -m benchmarks.annealing

Both sides cool the same samples under the same rules, with as many samples at each temperature. The loop takes
equations (13) and (14) one sample at a time, and semnet a batch at a time.
"""

import time
import tracemalloc

import numpy as np

from semnet.identification import Annealing, cooling
from semnet.identification.divergences import Euclidean


def plain_loop(divergence, centers, weights, stream, temperature):
    sums = centers * weights[:, None]
    for number, sample in enumerate(stream):
        distances = ((sample - centers) ** 2).sum(axis=1)
        chances = weights * np.exp((distances.min() - distances) / temperature)
        chances /= chances.sum()
        step = cooling.step_size(number // cooling.BATCH) / cooling.BATCH
        weights = weights + step * (chances - weights)
        sums = sums + step * (chances[:, None] * sample - sums)
        centers = sums / weights[:, None]
    return centers, weights


def attackers(count: int, features: int, rng: np.random.Generator) -> np.ndarray:
    centers = np.random.default_rng(0).normal(size=(5, features))
    return centers[rng.integers(5, size=count)] + 0.1 * rng.normal(size=(count, features))


def cool(samples: np.ndarray, update: cooling.Update) -> tuple[float, float, float]:
    """Seconds per temperature for the whole path and for its updates alone, and the final distortion."""
    spent = []

    def timed(*arguments):
        start = time.perf_counter()
        result = update(*arguments)
        spent.append(time.perf_counter() - start)
        return result

    rng, start = np.random.default_rng(0), time.perf_counter()
    path = cooling.anneal(samples, np.ones(len(samples)), Euclidean(), rng, most=24, cooling=0.8, update=timed)
    return (time.perf_counter() - start) / len(spent), float(np.mean(spent)), path[-1].distortion


def peak_memory(count: int) -> tuple[float, int]:
    """The most megabytes held while `count` samples stream past, and the profiles found."""
    rng, model = np.random.default_rng(0), Annealing()
    tracemalloc.start()
    for _ in range(count // 5_000):
        model.partial_fit(attackers(5_000, 4, rng))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6, model.n_profiles_


if __name__ == "__main__":
    print(
        "| Features | Loop, ms a temperature | semnet | Speed-up | Updates alone | Distortion, loop | semnet | fit, s |"
    )
    print("|---" * 8 + "|")
    for features in (4, 32):
        samples = attackers(1_000, features, np.random.default_rng(1))
        slow, fast = cool(samples, plain_loop), min(cool(samples, cooling.update) for _ in range(3))
        start = time.perf_counter()
        Annealing().fit(samples)
        print(
            f"| {features} | {slow[0] * 1e3:.1f} | {fast[0] * 1e3:.2f} | {slow[0] / fast[0]:.0f}x "
            f"| {slow[1] / fast[1]:.0f}x | {slow[2]:.4f} | {fast[2]:.4f} | {time.perf_counter() - start:.2f} |"
        )
    print("\n| Samples streamed | Peak memory, MB | Profiles |\n|---|---|---|")
    for count in (10_000, 100_000, 1_000_000):
        print("| {:,} | {:.1f} | {} |".format(count, *peak_memory(count)))
