"""The share of the possible gain that default level-1 solves reach: python -m benchmarks.grid_gains ORACLE

ORACLE is a script that takes name=value for the grid game's parameters, and prints as JSON each player's exact
reward per stage: `defender_0_vs_0`, `defender_best_vs_0`, and the same for the attacker.
"""

import json
import subprocess
import sys

import numpy as np

import semnet as sn
from semnet.games import grid
from semnet.solvers import LevelK, Sarsa

VARIED = ("r", "x", "p3", "q3_max", "theta", "eps")


def gains(oracle: str, parameters: dict[str, float], seeds: range) -> dict[str, list[float]]:
    """Each player's gain for each seed, scored on 20,000 new episodes."""
    words = [f"{name}={value!r}" for name, value in parameters.items()]
    exact = json.loads(subprocess.check_output([sys.executable, oracle, *words]))
    game = grid.game(**parameters)
    solutions = [sn.solve(game, LevelK(1, method=Sarsa()), seed=seed, progress=False) for seed in seeds]
    found = {}
    for player in game.players:
        low, high = exact[f"{player}_0_vs_0"], exact[f"{player}_best_vs_0"]
        values = [sn.evaluate(game, each.profile(**{player: 1}), episodes=20_000)[player].value for each in solutions]
        found[player] = [(value / game.horizon - low) / (high - low) for value in values]
    return found


def settings(count: int) -> list[dict[str, float]]:
    """The defaults, and then sets of parameters that are each within 30% of them."""
    rng, defaults = np.random.default_rng(0), grid.game().parameters
    return [{}, *({name: defaults[name] * rng.uniform(0.7, 1.3) for name in VARIED} for _ in range(count))]


if __name__ == "__main__":
    print("| Setting | Defender, worst | median | Attacker, worst | median |\n|---|---|---|---|---|")
    for number, parameters in enumerate(settings(5)):
        shares = gains(sys.argv[1], parameters, range(10)).values()
        print(
            f"| {number or 'defaults'} |",
            *(f"{min(each):.1%} | {np.median(each):.1%} |" for each in shares),
            flush=True,
        )
