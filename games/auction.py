"""A first-price auction between two bidders, each of whom knows only their own value."""

from typing import Any

import semnet as sn

net = sn.Net("auction")
net.parameter("reserve", 0.0)  # the lowest bid that can win


def private_value() -> sn.Uniform:
    return sn.Uniform(0, 1)


def surplus(value: float, bid: float, rival: float, reserve: float) -> float:
    if bid < reserve or bid < rival:
        return 0.0
    return value - bid if bid > rival else (value - bid) / 2


for own, other in ((1, 2), (2, 1)):
    net.chance(sn.Real(0, 1), name=f"value{own}")(private_value)
    net.decision(f"bid{own}", player=f"bidder{own}", actions=sn.Real(0, 1), observes=[f"value{own}"])
    parents = [f"value{own}", f"bid{own}", f"bid{other}", "reserve"]
    net.reward(f"bidder{own}", name=f"surplus{own}", parents=parents)(surplus)


def game(**parameters: Any) -> sn.Game:
    return net.iterate().with_parameters(**parameters)
