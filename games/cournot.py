"""Two firms set quantities at once, each with a noisy signal of demand."""

from typing import Any

import semnet as sn

net = sn.Net("cournot")
net.parameter("low", 12.0)  # the price at which nothing sells, in a weak market
net.parameter("high", 28.0)  # and in a strong one
net.parameter("cost", 2.0)
net.parameter("noise", 0.25)  # the chance that a signal is wrong


@net.chance(sn.Finite("weak", "strong"))
def demand() -> sn.Categorical:
    return sn.Categorical({"weak": 0.5, "strong": 0.5})


def profit(own: int, other: int, demand: str, low: float, high: float, cost: float) -> float:
    price = (high if demand == "strong" else low) - own - other
    return own * (price - cost)


for firm, rival in ((1, 2), (2, 1)):
    sn.memory.noisy(net, f"signal{firm}", "demand", "noise")
    net.decision(f"q{firm}", player=f"firm{firm}", actions=sn.Integer(0, 12), observes=[f"signal{firm}"])
    parents = [f"q{firm}", f"q{rival}", "demand", "low", "high", "cost"]
    net.reward(f"firm{firm}", name=f"profit{firm}", parents=parents)(profit)


def game(**parameters: Any) -> sn.Game:
    return net.iterate().with_parameters(**parameters)
