"""The speed of `evaluate` beside hand-written JAX, level 0 against level 0."""

import statistics
import timeit
from functools import partial

import semnet as sn
from examples import supply_chain
from semnet.games import hide_and_seek

from . import jax_simulators

REPEATS, STANDARD_ERRORS = 5, 5
GAMES = {
    "hide and seek": (hide_and_seek.game(), jax_simulators.hide_and_seek, 2**20),
    "supply chain": (supply_chain.game, jax_simulators.supply_chain, 2**20),
}


def check(name: str, ours: dict, theirs: list[float]) -> None:
    """Both sides play equally many episodes, so they have the same standard error."""
    for (player, value), other in zip(ours.items(), theirs, strict=True):
        if not abs(value.value - other) <= STANDARD_ERRORS * 2**0.5 * value.stderr:
            raise SystemExit(f"In {name}, the {player} gets {value.value} in semnet but {other} in JAX.")


def report() -> None:
    print("| Game | Simulator | Million episodes/s | semnet is | First call's extra, s | First player |")
    print("|---" * 6 + "|")
    for name, (game, totals, episodes) in GAMES.items():
        peer = partial(jax_simulators.mean_rewards, totals, episodes)
        entries = {
            "semnet": partial(sn.evaluate, game, episodes=episodes),
            "JAX, its own sampler": partial(peer, tuned=False),
            "JAX, sampler tuned by hand": partial(peer, tuned=True),
        }
        first, *turns = [
            {entry: timeit.timeit(play, number=1) for entry, play in entries.items()} for _ in range(1 + REPEATS)
        ]
        times = {entry: statistics.median(turn[entry] for turn in turns) for entry in entries}
        ours, *theirs = [play() for play in entries.values()]
        for values in theirs:
            check(name, ours, values)
        for entry, (value, _) in zip(entries, [ours.values(), *theirs], strict=True):
            speed, lead, extra = (
                episodes / times[entry] / 1e6,
                times[entry] / times["semnet"],
                first[entry] - times[entry],
            )
            print(f"| {name} | {entry} | {speed:.2f} | {lead:.1f}x | {extra:.2f} | {float(value):.2f} |", flush=True)
