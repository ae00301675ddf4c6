"""Time semnet and its peers on the grid game, side by side: python -m benchmarks.grid"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial

import numpy as np

from . import jax_pqn, jax_simulator, numpy_simulator, rules, sb3_dqn, scoring, semnet_entries

EPISODES, REPEATS, SEEDS = 4_000_000, 7, range(10)

FIRST_CALLS = """
import time
from benchmarks.grid import semnet_entries as entries
import semnet.engine.evaluation, semnet.solvers.sarsa.training
def extra(call):
    times = []
    for _ in range(2):
        started = time.perf_counter()
        call()
        times.append(time.perf_counter() - started)
    return times[0] - times[1]
print(extra({call}))
"""


def seconds(call: Callable[[], object]) -> float:
    started = time.perf_counter()
    call()
    return time.perf_counter() - started


def compile_seconds(call: str) -> str:
    """What the first call in a new process takes beyond the second, with an empty disk cache and then a full one."""
    with tempfile.TemporaryDirectory() as cache:
        command = [sys.executable, "-c", FIRST_CALLS.format(call=call)]
        cold, cached = (float(subprocess.check_output(command, env=os.environ | {"SEMNET_CACHE": cache})) for _ in "12")
    return f"{cold:.2f} cold, {cached:.2f} cached"


def simulation() -> None:
    entries = {
        "semnet": semnet_entries.mean_rewards,
        "JAX, float32": jax_simulator.mean_rewards,
        "NumPy, float64": numpy_simulator.mean_rewards,
        "NumPy, float32": partial(numpy_simulator.mean_rewards, dtype=np.float32),
    }
    first = {name: seconds(partial(play, EPISODES)) for name, play in entries.items()}
    turns = [{name: seconds(partial(play, EPISODES)) for name, play in entries.items()} for _ in range(REPEATS)]
    times = {name: statistics.median(turn[name] for turn in turns) for name in entries}
    compiling = {
        "semnet": compile_seconds("lambda: entries.mean_rewards(1000)"),
        "JAX, float32": f"{first['JAX, float32'] - times['JAX, float32']:.2f}",
    }
    print("| Simulator | Million stages/s | semnet is | Compiling, s | Defender, per stage |\n|---|---|---|---|---|")
    for name, play in entries.items():
        lead = times[name] / times["semnet"]
        speed, value = EPISODES * rules.HORIZON / times[name] / 1e6, play(EPISODES)["defender"] / rules.HORIZON
        print(f"| {name} | {speed:,.0f} | {lead:.1f}x | {compiling.get(name, '')} | {value:.4f} |")


def learning() -> None:
    entries = {"semnet, defaults": (semnet_entries.checkpoints, compile_seconds("lambda: entries.solve_seconds(0)"))}
    for name, settings in (("tuned to touch 99%", "TUNED"), ("tuned to stay there", "STEADY"), ("untuned", "PLAIN")):
        chosen = getattr(jax_pqn, settings)
        entries[f"PQN in JAX, {name}"] = (
            partial(jax_pqn.checkpoints, settings=chosen),
            f"{jax_pqn.compile_seconds(chosen):.2f}",
        )
    entries["Stable-Baselines3 DQN, tuned"] = (sb3_dqn.checkpoints, "")
    semnet_entries.solve_seconds(0)
    print("\n| Learner | Seconds to 99%, median | Range | Seeds that reach it | Compiling, s |\n|---|---|---|---|---|")
    for name, (checkpoints, compiling) in entries.items():
        times = [scoring.seconds_to_gain(checkpoints(seed)) for seed in SEEDS]
        reached = f"{sum(map(np.isfinite, times))} of {len(times)}"
        spread = f"{min(times):.3f} to {max(times):.3f}"
        print(f"| {name} | {statistics.median(times):.3f} | {spread} | {reached} | {compiling} |", flush=True)
    whole = [semnet_entries.solve_seconds(seed) for seed in SEEDS]
    print(
        f"\nA whole level-1 solve by semnet: {statistics.median(whole):.2f} s ({min(whole):.2f} to {max(whole):.2f})."
    )


if __name__ == "__main__":
    for part in (simulation, learning):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part()
