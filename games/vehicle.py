"""A defender balances a two-wheeled vehicle while an attacker turns its steering.

After Mavridis, Kanellopoulos, Vamvoudakis, Baras and Johansson (2023).
The state is (lean rate, steer rate, lean, steer).
The paper gives A, B, K and Table 1. It gives no weights, so Q = I, R = 1 and gamma = 2.05 are this module's.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

import semnet as sn

A = np.array([[-2.11, -6.61, 9.48, -357.05], [73.54, -61.70, 11.71, -757.81], [1, 0, 0, 0], [0, 1, 0, 0]])
B = np.array([[1.2], [10], [0], [0]])
K = np.array([[0.0], [8], [0], [0]])

TABLE_1 = (
    np.array(
        [
            [-0.04, 0.08, -0.19, 0.74],
            [-0.10, 0.11, -0.72, 0.95],
            [-0.35, 0.38, -0.70, 0.87],
            [-0.16, 0.18, -0.86, 1.16],
            [-0.08, 0.08, -1.11, 1.31],
        ]
    ),
    np.array([0.1, 0.2, 0.2, 0.3, 0.2]),
)
"""The gains of the paper's five attackers, and their spreads."""

STEP = 0.05  # seconds in a stage
STAGES = 2400  # Two minutes, because under a level-0 attack the lean takes that long to die out.
START = sn.MultivariateNormal(np.zeros(4), np.eye(4))


def _road(name: str) -> sn.Net:
    net = sn.Net(name)
    net.parameter("gamma", 2.05)  # what effort costs an attacker
    net.parameter("Q", np.eye(4))
    net.parameter("R", 1.0)
    net.decision("u", player="defender", actions=sn.Vector(1), observes=["prev_x"])
    return net


COST: dict[Any, Any] = {("x", "x"): lambda Q: Q, ("u", "u"): lambda R: R}

net = _road("vehicle")
net.parameter("K", K)
net.decision("d", player="attacker", actions=sn.Vector(1), observes=["prev_x"])
net.linear("x", sn.Vector(4), {"prev_x": A, "u": B, "d": lambda K: K}, step=STEP, initial=START)
for player, sign in (("defender", -1), ("attacker", 1)):
    net.quadratic(player, COST | {("d", "d"): lambda gamma: -(gamma**2)}, scale=sign / 2)
net.level0_response("defender", against={"attacker": 0})
net.level0_response("attacker")


def game(**parameters: Any) -> sn.Game:
    """The defender against one attacker. A level-k attacker responds to the level-k defender."""
    return net.iterate(math.inf, order=["defender", "attacker"], stages=STAGES).with_parameters(**parameters)


def taking_turns(inputs: Sequence[Any] = (K, K), *, window: int = 40, turns: int = 5, **parameters: Any) -> sn.Game:
    """The paper's equation (1): attackers with the input matrices `inputs`, of whom one is active at a time.

    Every `window` stages the node `turn` draws the next, for `turns` turns. An attacker earns the defender's cost
    while it is active. As in the paper, its level 0 comes from the game in which it is the only attacker.

    >>> taking_turns([K, K / 2]).players
    ('defender', 'attacker1', 'attacker2')
    """
    net, numbers = _road("vehicle with attackers in turn"), range(1, len(inputs) + 1)

    @net.chance(sn.Integer(1, len(inputs)), initial=1)
    def turn(prev_turn: int, stage: int) -> Any:
        fresh = stage % window == 0
        return sn.Categorical({i: 1 / len(numbers) if fresh else float(i == prev_turn) for i in numbers})

    def alone(matrix: Any, gamma: float, Q: Any, R: Any) -> dict[str, Any]:
        return game(K=matrix, gamma=gamma, Q=Q, R=R).level0()

    motion: dict[str, Any] = {"prev_x": A, "u": B}
    cost = dict(COST)
    for i, matrix in enumerate(inputs, start=1):
        name = f"d{i}"
        effort = {(name, name): lambda gamma, turn, i=i: -(gamma**2) * (turn == i)}
        motion[name] = lambda turn, i=i, matrix=matrix: np.multiply(matrix, turn == i)
        cost |= effort
        net.decision(name, player=f"attacker{i}", actions=sn.Vector(1), observes=["prev_x"])
        net.quadratic(f"attacker{i}", COST | effort, scale=lambda turn, i=i: (turn == i) / 2)
        net.level0_gain(name, lambda gamma, Q, R, matrix=matrix: alone(matrix, gamma, Q, R)["d"].gain)
    net.linear("x", sn.Vector(4), motion, step=STEP, initial=START)
    net.quadratic("defender", cost, scale=-1 / 2)
    net.level0_gain("u", lambda gamma, Q, R: alone(inputs[0], gamma, Q, R)["u"].gain)
    return net.iterate(window * turns).with_parameters(**parameters)
