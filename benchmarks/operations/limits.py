"""Requests at the edge of real use, each with its target."""

import math
import resource
import sys
import time
from collections.abc import Iterator

import semnet as sn
from benchmarks.operations import games

Row = tuple[str, str, str]
"""What was asked, what was measured, and the target."""


def wide_net() -> Iterator[Row]:
    started = time.perf_counter()
    game = games.river(500)
    checked = time.perf_counter()
    sn.simulate(game)
    yield f"declare and check {len(game.nodes):,} nodes", f"{checked - started:.2f} s", "2 s"
    yield "compile them and record an episode", f"{time.perf_counter() - checked:.2f} s", "60 s"


def long_run() -> Iterator[Row]:
    game, started = games.fishery(), time.perf_counter()
    episodes = math.ceil(1e9 / game.horizon)
    sn.evaluate(game, episodes=episodes)
    # macOS counts bytes, and Linux kibibytes.
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    yield "evaluate a billion stages of fishery", f"{time.perf_counter() - started:.1f} s, {peak / 1e6:.0f} MB", "1 GB"
    started = time.perf_counter()
    try:
        sn.simulate(game, episodes=episodes)
    except sn.SemnetError as refusal:
        yield "record them", f'refused in {time.perf_counter() - started:.4f} s: "{refusal}"', "refused at once"
    else:
        yield "record them", "not refused", "refused at once"


LIMITS = {"nodes": wide_net, "stages": long_run}
