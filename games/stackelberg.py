"""A leader who knows the market sets a quantity, and a follower who sees only that quantity adds its own."""

from typing import Any

import semnet as sn

MARKETS = sn.Finite((20, 2), (10, 1), (5, 0.5))
"""The intercept and the slope of demand."""

net = sn.Net("stackelberg")
net.parameter("cost", 2.0)
net.decision("q1", player="leader", actions=sn.Integer(0, 5), observes=["market"])
net.decision("q2", player="follower", actions=sn.Integer(0, 5), observes=["q1"])


@net.chance(MARKETS)
def market() -> sn.Categorical:
    return sn.Categorical(dict.fromkeys(MARKETS.labels, 1 / 3))


def profit(own: int, other: int, market: tuple[float, float], cost: float) -> float:
    intercept, slope = market
    return own * (intercept - slope * (own + other) - cost)


net.reward("leader", name="profit1", parents=["q1", "q2", "market", "cost"])(profit)
net.reward("follower", name="profit2", parents=["q2", "q1", "market", "cost"])(profit)


def game(**parameters: Any) -> sn.Game:
    return net.iterate().with_parameters(**parameters)
