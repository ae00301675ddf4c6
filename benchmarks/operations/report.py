"""Print one Markdown table of the time that each public operation takes.

Run `python -m benchmarks.operations`, or name some of its parts: `python -m benchmarks.operations river nodes`.
Each part and size has a new process and an empty cache, so a time includes whatever its operation is the first to
compile or import. Times are processor seconds, summed over threads, since two parts run at once.
"""

import argparse
import itertools
import os
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

from benchmarks.operations.clock import clock
from benchmarks.operations.commands import commands
from benchmarks.operations.library import GROUPS
from benchmarks.operations.limits import LIMITS, Row

SIZES = (1, 10)


def _times(folder: Path, game: str, size: int) -> list[tuple[str, float]]:
    found = []
    for name, operation in itertools.chain(GROUPS[game](size, folder), commands(game, size, folder)):
        started = clock()
        operation()
        found.append((name, clock() - started))
    return found


def _limits(folder: Path, name: str) -> list[Row]:
    return list(LIMITS[name]())


def _afresh(measure: Callable[..., Any], *arguments: Any) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        os.environ["SEMNET_CACHE"] = str(Path(folder, "cache"))
        return measure(Path(folder), *arguments)


def main() -> None:
    parser, parts = argparse.ArgumentParser(description=__doc__), [*GROUPS, *LIMITS]
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(parts)}; by default all")
    chosen = parser.parse_args().parts or parts
    if unknown := set(chosen) - set(parts):
        parser.error(f"there is no part {unknown.pop()!r}")
    os.environ["OMP_NUM_THREADS"] = "1"  # Idle threads of linear algebra spin, which would count as work.
    with ProcessPoolExecutor(2, max_tasks_per_child=1) as pool:
        # The limits take longest, so they start first.
        limits = [pool.submit(_afresh, _limits, part) for part in chosen if part in LIMITS]
        groups = {game: [pool.submit(_afresh, _times, game, n) for n in SIZES] for game in chosen if game in GROUPS}
        print("| Game | Operation | Small, s | Ten times larger, s | Ratio, or target |\n|---|---|---|---|---|")
        for game, runs in groups.items():
            for (name, small), (_, large) in zip(*(run.result() for run in runs), strict=True):
                print(f"| {game} | {name} | {small:.3f} | {large:.3f} | {large / small:.1f} |", flush=True)
        for asked, measured, target in itertools.chain.from_iterable(run.result() for run in limits):
            print(f"| limit | {asked} | | {measured} | {target} |", flush=True)
