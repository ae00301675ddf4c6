"""Two pilots on a collision course each choose a vertical speed, from a noisy view and a collision-avoidance advisory.

A much reduced form of the encounter of Lee and Wolpert (2011). The numbers are our own, in feet and seconds.
"""

from typing import Any

import semnet as sn

net = sn.Net("midair")
net.parameter("spread", 100.0)  # the standard deviation of the first aircraft's height above the second
net.parameter("sight", 100.0)  # that of a pilot's view of it
net.parameter("radar", 30.0)  # and that of the advisory system's
net.parameter("advised", 10.0)  # the vertical speed that an advisory asks for
net.parameter("wobble", 10.0)  # how loosely level 0 follows it
net.parameter("seconds", 5.0)  # until the closest approach
net.parameter("safe", 200.0)  # the separation beyond which more is worth nothing
net.parameter("effort", 0.1)  # the feet of separation that a pilot would give to save a squared unit of speed


@net.chance(sn.Real())
def height(spread: float) -> sn.Normal:
    return sn.Normal(0, spread)


@net.chance(sn.Real())
def echo(height: float, radar: float) -> sn.Normal:
    return sn.Normal(height, radar)


@net.deterministic(sn.Real(0))
def separation(height: float, move1: float, move2: float, seconds: float) -> float:
    return abs(height + seconds * (move1 - move2))


def follow(advisory: str, advised: float, wobble: float) -> sn.Normal:
    return sn.Normal(advised if advisory == "climb" else -advised, wobble)


def comfort(move: float, separation: float, safe: float, effort: float) -> float:
    return min(separation, safe) - effort * move**2


def seat(pilot: int, up: int) -> None:
    view, advisory, move = f"view{pilot}", f"advisory{pilot}", f"move{pilot}"
    net.chance(sn.Real(), name=view)(lambda height, sight: sn.Normal(up * height, sight))
    net.deterministic(sn.Finite("climb", "descend"), name=advisory)(
        lambda echo: "climb" if up * echo > 0 else "descend"
    )
    net.decision(move, player=f"pilot{pilot}", actions=sn.Real(), observes=[view, advisory])
    net.level0(move, parents=[advisory, "advised", "wobble"])(follow)
    net.reward(f"pilot{pilot}", name=f"comfort{pilot}", parents=[move, "separation", "safe", "effort"])(comfort)


seat(1, up=1)
seat(2, up=-1)


def game(**parameters: Any) -> sn.Game:
    return net.iterate().with_parameters(**parameters)
