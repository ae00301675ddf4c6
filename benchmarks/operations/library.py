"""The operations through Python. Later ones use what earlier ones made, as a user's script does."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

import semnet as sn
from benchmarks.operations import games
from semnet import solvers
from semnet.identification import Experiment, Setting

Steps = Iterator[tuple[str, Callable[[], Any]]]
"""Named operations. Only the call is timed, so what a generator does between them is preparation."""


def simulated(size: int, folder: Path) -> Steps:
    made: dict[str, Any] = {}
    yield "declare and check", lambda: made.update(game=games.river(size))
    game = made["game"]
    yield "draw", lambda: game.draw(folder / "river.svg")
    yield "compile, with an empty cache", lambda: sn.evaluate(game, episodes=100)
    yield "simulate a million stages", lambda: sn.evaluate(game, episodes=50_000)
    yield "record 100,000 stages as a frame", lambda: sn.simulate(game, episodes=5000).to_frame()
    yield "level 1 by Sarsa", lambda: made.update(solution=sn.solve(game, solvers.LevelK(1, method=solvers.Sarsa())))
    yield "print the solution", lambda: str(made["solution"])
    yield "save", lambda: made["solution"].save(folder / "river.semnet")
    yield "load", lambda: sn.load(folder / "river.semnet", game)
    yield (
        "level 1 by PaperSarsa, 10 epochs",
        lambda: sn.solve(game, solvers.LevelK(1, method=solvers.PaperSarsa(epochs=10))),
    )


def finite(size: int, folder: Path) -> Steps:
    game, made = games.fishery(size), dict[str, Any]()
    yield "evaluate exactly", lambda: sn.evaluate(game, exact=True)
    yield "level 3 by Exact", lambda: made.update(solution=sn.solve(game, solvers.LevelK(3, method=solvers.Exact())))
    yield "print the solution", lambda: str(made["solution"])
    yield "cognitive hierarchy", lambda: sn.solve(game, solvers.CognitiveHierarchy(1.5, level=3, precision=3.0))
    yield "QRE", lambda: made.update(qre=sn.solve(game, solvers.QRE(3.0)))
    log = sn.simulate(game, made["qre"].profile(), episodes=300).to_frame()
    log.to_csv(folder / "fishery.csv", index=False)
    yield "posterior", lambda: sn.posterior(game, None, "stock", {"north": [1, 0, 1]})
    yield "infer levels, 300 episodes", lambda: sn.infer_levels(game, made["solution"], log, "north_boat")
    yield "fit QRE", lambda: sn.fit(game, log, solvers.QRE())
    yield "fit the default model", lambda: made.update(fit=sn.fit(game, log))
    yield "print that fit, with intervals", lambda: str(made["fit"])


def one_shot(size: int, folder: Path) -> Steps:
    game, made = games.table(size), dict[str, Any]()
    yield "Nash", lambda: sn.solve(game, solvers.Nash())
    yield "QRE", lambda: made.update(qre=sn.solve(game, solvers.QRE(0.5)))
    best_of_m = solvers.LevelK(1, method=solvers.BestOfM(5, 20))
    yield "level 1 by BestOfM, played 1,000 times", lambda: _played(game, best_of_m)
    yield "write a Gambit file", lambda: sn.write_game(game, folder / "table.nfg")
    yield "read it", lambda: sn.read_game(folder / "table.nfg")
    log = sn.simulate(game, made["qre"].profile(), episodes=500).to_frame()
    yield "fit the default model", lambda: made.update(fit=sn.fit(game, log))
    yield "print that fit, with intervals", lambda: str(made["fit"])


def linear(size: int, folder: Path) -> Steps:
    game = games.plant(size)
    yield "evaluate exactly", lambda: sn.evaluate(game, exact=True)
    yield "level 3 by Riccati", lambda: sn.solve(game, solvers.LevelK(3, method=solvers.Riccati()))
    yield "Nash", lambda: sn.solve(game, solvers.Nash())
    yield "compile and record an episode", lambda: sn.simulate(game)
    setting = Setting(game)
    gains = np.random.default_rng(0).normal(0, 0.03, (2, 3 * size))
    windows = list(Experiment(setting.plant(setting.defence("nash")), gains, [0.001] * 2, windows=20, samples=40))
    rows = np.vstack([np.column_stack([np.full(len(times), at), times, x]) for at, (times, x) in enumerate(windows)])
    header = ",".join(["window", "stage", *(f"x[{at}]" for at in range(3 * size))])
    np.savetxt(folder / "plant.csv", rows, delimiter=",", header=header, comments="")
    yield "identify, 20 windows", lambda: sn.identify(game, folder / "plant.csv")


def _played(game: sn.Game, concept: sn.Concept) -> Any:
    return sn.evaluate(game, sn.solve(game, concept).profile(), episodes=1000)


GROUPS = {"river": simulated, "fishery": finite, "table": one_shot, "plant": linear}
