"""The repeated prisoner's dilemma, between players who know the stage and remember only the last few.

Level 0 is tit for tat.
"""

from typing import Any

import semnet as sn

MOVES = sn.Finite("cooperate", "defect")


def payoff(own: str, other: str, temptation: float, reward: float, punishment: float, sucker: float) -> float:
    if own == "cooperate":
        return reward if other == "cooperate" else sucker
    return temptation if other == "cooperate" else punishment


def tit_for_tat(remembered: tuple[tuple[str, str] | None, ...]) -> str:
    return "cooperate" if remembered[-1] is None else remembered[-1][1]


def game(horizon: int = 10, memory: int = 1, discount: float = 1.0, **parameters: Any) -> sn.Game:
    net = sn.Net("prisoners_dilemma")
    payoffs = {"temptation": 5.0, "reward": 3.0, "punishment": 1.0, "sucker": 0.0}
    for name, value in payoffs.items():
        net.parameter(name, value)
    for player, rival in ((1, 2), (2, 1)):
        moves, remembered = [f"move{player}", f"move{rival}"], f"prev_memory{player}"
        sn.memory.window(net, f"memory{player}", moves, memory)
        net.decision(moves[0], player=f"player{player}", actions=MOVES, observes=["stage", remembered])
        net.level0(moves[0], parents=[remembered])(tit_for_tat)
        net.reward(f"player{player}", name=f"payoff{player}", parents=[*moves, *payoffs])(payoff)
    return net.iterate(horizon, discount=discount).with_parameters(**parameters)
