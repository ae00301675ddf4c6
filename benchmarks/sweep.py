"""The time, compilation and quality of a 100-point sweep of the grid game: python -m benchmarks.sweep ORACLE [DIR]

ORACLE is the script that benchmarks/grid_gains.py describes. It knows only an attacker who is always present, so it
checks the ten points with presence 1. DIR, if given, is an empty folder that keeps the sweep.
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd

from semnet.games import grid


def timed_sweep(out: Path, *varied: str) -> str:
    """Run the command with its default settings and an empty cache."""
    command = [sys.executable, "-m", "semnet", "sweep", "grid", f"--out={out}", *(f"--vary={each}" for each in varied)]
    with tempfile.TemporaryDirectory() as cache:
        started, before = time.perf_counter(), cpu_seconds()
        subprocess.run([*command, "--json"], env=os.environ | {"SEMNET_CACHE": cache}, check=True, capture_output=True)
        wall, cpu = time.perf_counter() - started, cpu_seconds() - before
        kernels = len(list(Path(cache).glob("*.kernel")))
    return f"{wall:.1f} | {cpu:.1f} | {kernels} | {len(pd.read_csv(out / 'failures.csv'))}"


def cpu_seconds() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def print_gains(oracle: str, results: pd.DataFrame) -> None:
    horizon = grid.game().horizon
    print("\n| p3 | Defender's share of the gain | Attacker's |\n|---|---|---|")
    for p3, rows in results.query("presence == 1 and level == 1").groupby("p3"):
        exact = json.loads(subprocess.check_output([sys.executable, oracle, f"p3={p3}"]))
        cells = []
        for row in rows.itertuples():
            low, high = (horizon * exact[f"{row.player}_{play}_vs_0"] for play in ("0", "best"))
            gain = high - low
            cells.append(f"{(row.value - low) / gain:.1%} ± {row.stderr / gain:.1%}" if gain > 0 else "none to be had")
        print(f"| {p3} | {' | '.join(cells)} |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(sys.argv[2] if len(sys.argv) > 2 else scratch)
        print("| Points | Seconds | CPU seconds | Kernels | Failed |\n|---|---|---|---|---|")
        print(f"| 1 | {timed_sweep(folder / 'one', 'p3=1.0')} |", flush=True)
        print(f"| 100 | {timed_sweep(folder / 'all', 'p3=0.2:2.0:10', 'presence=0.1:1.0:10')} |", flush=True)
        print_gains(sys.argv[1], pd.read_csv(folder / "all" / "results.csv"))
