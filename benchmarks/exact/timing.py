"""Time two entries on one problem, check that they agree, and print a row of a Markdown table."""

import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from semnet.exact import ExactGame, exact_game
from semnet.model.game import Game

TOLERANCE = 1e-6
_MOST_REPEATS, _PATIENCE = 5, 0.6


class Entry(NamedTuple):
    """`build` makes a model, from which `solve` gets an array of numbers."""

    build: Callable[[], Any]
    solve: Callable[[Any], Any]


class _Result(NamedTuple):
    solving: float
    building: float
    answer: np.ndarray


def compiled(declare: Callable[[], Game]) -> Callable[[], ExactGame]:
    """semnet's model: the declaration, its checks, and the layers of the exact engine."""
    return lambda: exact_game(declare())


def heading(title: str, peer: str) -> None:
    print(f"\n### {title}\n")
    columns = ["Game", f"{peer}, s", "semnet, s", "Lead", f"Building: {peer}, s", "Building: semnet, s"]
    print(f"| {' | '.join(columns)} | Lead with building | Largest difference |\n{'|---' * 8}|")


def row(name: str, ours: Entry, ways: Sequence[Entry]) -> None:
    """The peer is credited with the fastest of its ways that gives the same answer."""
    mine = _measured(ours)
    results = [(result, np.abs(result.answer - mine.answer).max()) for result in map(_measured, ways)]
    agreeing = [(result, gap) for result, gap in results if gap <= TOLERANCE]
    if not agreeing:
        raise SystemExit(f"{name}: the answers differ by {min(gap for _, gap in results):.3g}.")
    peer, gap = min(agreeing, key=lambda pair: pair[0].solving)
    whole = min(result.solving + result.building for result, _ in agreeing) / (mine.solving + mine.building)
    print(
        f"| {name} | {peer.solving:.3f} | {mine.solving:.4f} | {peer.solving / mine.solving:.1f}x "
        f"| {peer.building:.3f} | {mine.building:.3f} | {whole:.1f}x | {gap:.0e} |",
        flush=True,
    )


def _measured(entry: Entry) -> _Result:
    """The least times of several runs. Each has a new model, so that none gains from what an earlier one cached."""
    runs: list[_Result] = []
    while len(runs) < _MOST_REPEATS and sum(run.solving + run.building for run in runs) < _PATIENCE:
        started = time.perf_counter()
        model = entry.build()
        built = time.perf_counter()
        answer = entry.solve(model)
        runs.append(_Result(time.perf_counter() - built, built - started, np.array(answer, dtype=float)))
    return _Result(min(run.solving for run in runs), min(run.building for run in runs), runs[0].answer)
