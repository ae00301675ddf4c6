"""The seconds that semnet's default learner and PQN need for 97% of the possible gain."""

import math
import statistics
import time
from functools import partial

import numpy as np

from benchmarks import pqn
from semnet.engine.threads import available
from semnet.policies import Policy, Profile, TablePolicy
from semnet.solvers import Sarsa
from semnet.solving.method import Point, Task

from . import problems
from .problems import Problem

TARGET, SEEDS, WARM_UP_SEED = 0.97, range(5), 99

# The best of a brief random search on each game, for the time to the target on seeds from 100 up.
_SHARED = pqn.Settings(environments=64, hidden=(16,), final_learning_rate=0.002, discount=1.0, exploration_updates=30)
TUNED = {
    problems.inventory: _SHARED._replace(
        rollout=2,
        minibatches=4,
        learning_rate=0.02,
        learning_rate_updates=300,
        trace=0.0,
        final_exploration=0.3,
        reward_shift=-5.0,
        reward_scale=0.3,
        updates_per_checkpoint=10,
        updates=10_000,
    ),
    problems.selling: _SHARED._replace(reward_scale=3.0),
}


class Reached(Exception):
    """Ends training, with the seconds that it took."""


def actions(problem: Problem, policy: Policy) -> np.ndarray:
    seen, legal = problem.observations, problem.environment.legal
    if isinstance(policy, TablePolicy):
        values = policy.table[policy.domain.observations.rank(seen.T).astype(int)]
    else:
        values = policy.network(seen)
    return np.where(legal(seen) if legal else True, values, -np.inf).argmax(axis=1)


def sarsa_seconds(problem: Problem, seed: int) -> float:
    """Scoring is left out of the time. The game keeps the compiled stage of the first run, as JAX does for PQN."""
    scoring = []

    def watch(point: Point, policies: Profile) -> None:
        started = time.perf_counter()
        if problem.gain(actions(problem, *policies.values())) >= TARGET:
            raise Reached(point.seconds - sum(scoring))
        scoring.append(time.perf_counter() - started)

    try:
        Sarsa().respond(Task(problem.game, "me", problem.game.level0(), seed, available(), watch))
    except Reached as reached:
        return reached.args[0]
    return math.inf


def pqn_seconds(problem: Problem, settings: pqn.Settings, seed: int) -> float:
    checkpoints = pqn.checkpoints(problem.environment, settings, seed)
    reached = (seconds for seconds, policy in checkpoints if problem.gain(policy(problem.observations)) >= TARGET)
    return next(reached, math.inf)


def report() -> None:
    print(f"| Game | Learner | Seconds to {TARGET:.0%}, median | Range | semnet is | Compiling, s |\n{'|---' * 6}|")
    for build, settings in TUNED.items():
        problem = build()
        sarsa = partial(sarsa_seconds, problem)
        compiling = (
            sarsa(WARM_UP_SEED) - sarsa(WARM_UP_SEED),
            pqn.compiled(problem.environment, settings).compile_seconds,
        )
        times = np.array([(sarsa(seed), pqn_seconds(problem, settings, seed)) for seed in SEEDS]).T
        for name, each, extra in zip(("semnet, defaults", "PQN in JAX, tuned"), times, compiling, strict=True):
            median, spread = statistics.median(each), f"{min(each):.3f} to {max(each):.3f}"
            lead = median / statistics.median(times[0])
            print(f"| {build.__name__} | {name} | {median:.3f} | {spread} | {lead:.2f}x | {extra:.2f} |", flush=True)
