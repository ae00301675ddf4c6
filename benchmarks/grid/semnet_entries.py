"""semnet's entries in the grid benchmarks, with default settings and every check on."""

import time
from collections.abc import Iterator
from functools import partial

import semnet as sn
from semnet.engine.threads import available
from semnet.games import grid
from semnet.policies import Network
from semnet.solvers import LevelK, Sarsa
from semnet.solving.method import Task

from .scoring import Checkpoint

GAME = grid.game()


def mean_rewards(episodes: int, seed: int = 0) -> dict[str, float]:
    return {player: value.value for player, value in sn.evaluate(GAME, episodes=episodes, seed=seed).items()}


def checkpoints(seed: int) -> Iterator[Checkpoint]:
    """The policy that the learner would return after each update. Its clock includes translating the policies."""
    seen = []
    task = Task(GAME, "defender", GAME.level0(), seed, available(), lambda *reported: seen.append(reported))
    Sarsa().respond(task)

    def moves(network: Network, observations):
        return network(observations).argmax(axis=1) - 1

    return ((point.seconds, partial(moves, policies["move"].network)) for point, policies in seen)


def solve_seconds(seed: int) -> float:
    """A whole level-1 solve: both players, each stopping by itself."""
    started = time.perf_counter()
    sn.solve(GAME, LevelK(1, method=Sarsa()), seed=seed, progress=False)
    return time.perf_counter() - started
