"""The 11-20 game: each player gets what it asks for, and a bonus for asking exactly one less than the other.

From Arad and Rubinstein (2012). Level 0 asks for 20.
"""

from typing import Any

import semnet as sn

net = sn.Net("money_request")
net.parameter("bonus", 20.0)


def payment(own: int, other: int, bonus: float) -> float:
    return own + bonus * (own == other - 1)


for player, rival in ((1, 2), (2, 1)):
    request = f"request{player}"
    net.decision(request, player=f"player{player}", actions=sn.Integer(11, 20))
    net.level0(request)(lambda: 20)
    net.reward(f"player{player}", name=f"payment{player}", parents=[request, f"request{rival}", "bonus"])(payment)


def game(**parameters: Any) -> sn.Game:
    return net.iterate().with_parameters(**parameters)
