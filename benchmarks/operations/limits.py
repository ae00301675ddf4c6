"""Requests at the edge of real use, each with its target."""

import math
import resource
import sys
from collections.abc import Iterator

import semnet as sn
from benchmarks.operations import games
from benchmarks.operations.clock import clock

Row = tuple[str, str, str]
"""What was asked, what was measured, and the target."""


def wide_net() -> Iterator[Row]:
    started = clock()
    game = games.river(500)
    checked = clock()
    sn.simulate(game)
    yield f"declare and check {len(game.nodes):,} nodes", f"{checked - started:.2f} s", "2 s"
    yield "compile them and record an episode", f"{clock() - checked:.2f} s", "60 s"


def long_run() -> Iterator[Row]:
    game, started = games.fishery(), clock()
    episodes = math.ceil(1e9 / game.horizon)
    sn.evaluate(game, episodes=episodes)
    # macOS counts bytes, and Linux kibibytes.
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    yield "evaluate a billion stages of fishery", f"{clock() - started:.1f} s, {peak / 1e6:.0f} MB", "1 GB"
    started = clock()
    try:
        sn.simulate(game, episodes=episodes)
    except sn.SemnetError as refusal:
        yield "record them", f'refused in {clock() - started:.4f} s: "{refusal}"', "refused at once"
    else:
        yield "record them", "not refused", "refused at once"


LIMITS = {"nodes": wide_net, "stages": long_run}
