"""Time a ten-level ladder through sn.solve, beside the same ladder looped over python-control and over SciPy.

Run with `python benchmarks/riccati.py`. Four states is the vehicle; the larger plants are random and unstable.
"""

import math
import time
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import control
import numpy as np
import scipy.linalg
from threadpoolctl import threadpool_limits

import semnet as sn
from semnet.games import vehicle
from semnet.solvers import LevelK

LEVELS, TOLERANCE = 10, 1e-7
REPEATS = {4: 40, 50: 4, 200: 1}


class Plant(NamedTuple):
    A: np.ndarray
    B: np.ndarray
    K: np.ndarray
    gamma: float


def plant(states: int) -> Plant:
    """gamma is 1.25 times the least that the level-0 attacker needs, so that the levels differ."""
    if states == 4:
        return Plant(vehicle.A, vehicle.B, vehicle.K, 2.05)
    rng = np.random.default_rng(0)
    A, B, K = (rng.normal(size=(states, width)) / math.sqrt(states) for width in (states, states // 5, states // 10))
    A -= 0.7 * np.eye(states)
    gain = control.care(A, B, np.eye(states))[2]
    loop = control.ss(A - B @ gain, K, np.vstack([np.eye(states), gain]), 0)
    return Plant(A, B, K, 1.25 * control.linfnorm(loop)[0])


def declared(plant: Plant) -> sn.Game:
    (n, m), k, net = plant.B.shape, plant.K.shape[1], sn.Net()
    net.decision("u", player="defender", actions=sn.Vector(m), observes=["prev_x"])
    net.decision("d", player="attacker", actions=sn.Vector(k), observes=["prev_x"])
    net.linear("x", sn.Vector(n), {"prev_x": plant.A, "u": plant.B, "d": plant.K}, step=0.01, initial=np.ones(n))
    cost = {("x", "x"): np.eye(n), ("u", "u"): np.eye(m), ("d", "d"): -(plant.gamma**2) * np.eye(k)}
    net.quadratic("defender", cost, scale=-0.5)
    net.quadratic("attacker", cost, scale=0.5)
    net.level0_response("defender", against={"attacker": 0})
    net.level0_response("attacker")
    return net.iterate(math.inf, order=["defender", "attacker"])


def ours(game: sn.Game) -> np.ndarray:
    solution = sn.solve(game, LevelK(LEVELS), progress=False)
    return np.array([solution.policy("u", level).gain for level in range(LEVELS + 1)])  # type: ignore[attr-defined]


def looped(care: Callable[..., np.ndarray], plant: Plant) -> np.ndarray:
    """Equations (6) to (8), with nothing checked."""
    A, B, K, gamma = plant
    Q, R, effort = np.eye(len(A)), np.eye(B.shape[1]), gamma**2 * np.eye(K.shape[1])
    attack, defences = np.zeros(K.T.shape), []
    for _ in range(LEVELS + 1):
        defence = -B.T @ care(A + K @ attack, B, Q - gamma**2 * (attack.T @ attack), R)
        attack = -K.T @ care(A + B @ defence, K, -(Q + defence.T @ defence), effort) / gamma**2
        defences.append(defence)
    return np.array(defences)


def by_control(*matrices: np.ndarray) -> np.ndarray:
    return control.care(*matrices, method="slycot")[0]


def timed(build: Callable[[], Any], solve: Callable[[Any], np.ndarray], repeats: int) -> tuple[float, np.ndarray]:
    """The least processor time. Each run has a new game, so that none gains from what an earlier one kept."""
    times = []
    for _ in range(repeats):
        model = build()
        started = time.process_time()
        answer = solve(model)
        times.append(time.process_time() - started)
    return min(times), answer


def main() -> None:
    print("| States | semnet, ms | python-control, ms | SciPy, ms | Lead over the faster | Largest difference |")
    print("|---" * 6 + "|")
    for states, repeats in REPEATS.items():
        given = plant(states)
        mine, gains = timed(partial(declared, given), ours, max(2, repeats))
        peers = [
            timed(partial(Plant, *given), partial(looped, care), repeats)
            for care in (by_control, scipy.linalg.solve_continuous_are)
        ]
        gap = max(abs(answer - gains).max() for _, answer in peers) / abs(gains).max()
        if gap > TOLERANCE:
            raise SystemExit(f"At {states} states the gains differ by {gap:.3g}.")
        cells = [f"{1e3 * seconds:,.1f}" for seconds in (mine, peers[0][0], peers[1][0])]
        lead = min(seconds for seconds, _ in peers) / mine
        print(f"| {states} | {' | '.join(cells)} | {lead:.1f}x | {gap:.0e} |", flush=True)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
