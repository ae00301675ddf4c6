"""Print one Markdown table of the time that each public operation takes.

Run `python -m benchmarks.operations`, or name some of its parts: `python -m benchmarks.operations river nodes`.
Each part and size has a new process and an empty cache, so a time includes whatever its operation is the first to
compile or import.
"""

import argparse
import itertools
import multiprocessing
import os
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

from benchmarks.operations.commands import commands
from benchmarks.operations.library import GROUPS
from benchmarks.operations.limits import LIMITS, Row

SIZES = (1, 10)


def _times(folder: Path, game: str, size: int) -> list[tuple[str, float]]:
    found = []
    for name, operation in itertools.chain(GROUPS[game](size, folder), commands(game, size, folder)):
        started = time.perf_counter()
        operation()
        found.append((name, time.perf_counter() - started))
    return found


def _limits(folder: Path, name: str) -> list[Row]:
    return list(LIMITS[name]())


def _afresh(measure: Callable[..., Any], *arguments: Any) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        os.environ["SEMNET_CACHE"] = str(Path(folder, "cache"))
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            return process.submit(measure, Path(folder), *arguments).result()


def main() -> None:
    parser, parts = argparse.ArgumentParser(description=__doc__), [*GROUPS, *LIMITS]
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(parts)}; by default all")
    chosen = parser.parse_args().parts or parts
    if unknown := set(chosen) - set(parts):
        parser.error(f"there is no part {unknown.pop()!r}")
    print("| Game | Operation | Small, s | Ten times larger, s | Ratio, or target |\n|---|---|---|---|---|")
    for part in chosen:
        if part in LIMITS:
            for asked, measured, target in _afresh(_limits, part):
                print(f"| limit | {asked} | | {measured} | {target} |", flush=True)
            continue
        for (name, small), (_, large) in zip(*(_afresh(_times, part, size) for size in SIZES), strict=True):
            print(f"| {part} | {name} | {small:.3f} | {large:.3f} | {large / small:.1f} |", flush=True)
