"""One of two doors hides a tiger, and a player with perfect recall may listen for it before opening one.

From Kaelbling, Littman and Cassandra (1998). Opening a door hides the tiger afresh.
"""

from typing import Any

import semnet as sn

DOORS = sn.Finite("left", "right")

net = sn.Net("tiger")
net.parameter("accuracy", 0.85)
net.parameter("cost", 1.0)  # of listening
net.parameter("treasure", 10.0)
net.parameter("injury", 100.0)

sn.memory.perfect_recall(net, "history", ["act", "growl"])
net.decision("act", player="agent", actions=sn.Finite("listen", "left", "right"), observes=["prev_history"])


def probably(door: str, chance: float) -> sn.Categorical:
    return sn.Categorical({side: chance if side == door else 1 - chance for side in DOORS.labels})


@net.chance(DOORS, initial=probably("left", 0.5))
def tiger(prev_tiger: str, act: str) -> sn.Categorical:
    return probably(prev_tiger, 1.0 if act == "listen" else 0.5)


@net.chance(DOORS)
def growl(prev_tiger: str, act: str, accuracy: float) -> sn.Categorical:
    return probably(prev_tiger, accuracy if act == "listen" else 0.5)


@net.reward("agent")
def outcome(prev_tiger: str, act: str, cost: float, treasure: float, injury: float) -> float:
    return -cost if act == "listen" else -injury if act == prev_tiger else treasure


def game(horizon: int = 5, discount: float = 1.0, **parameters: Any) -> sn.Game:
    return net.iterate(horizon, discount=discount).with_parameters(**parameters)
