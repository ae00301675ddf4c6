"""A defender holds a power line's voltages in range while an attacker drives a generator on it.

The equations, the tap step and `eps` are from Lee et al., "Modeling Humans as Reinforcement Learners". The other
numbers and the memories are ours. docs/grid.md says where we depart from the paper.
"""

from typing import Any

import semnet as sn

net = sn.Net("grid")
net.parameter("r", 0.03)  # resistance
net.parameter("x", 0.03)  # reactance
net.parameter("r1", lambda r: r)  # each segment follows r and x until it is set
net.parameter("r2", lambda r: r)
net.parameter("x1", lambda x: x)
net.parameter("x2", lambda x: x)
net.parameter("p3", 1.0)  # the generator's real power
net.parameter("q3_max", 1.0)  # and its reactive range
net.parameter("load_low", 1.35)
net.parameter("load_high", 1.5)
net.parameter("eps", 0.05)  # the voltage band
net.parameter("theta", 0.07)  # the level-0 attacker's strike threshold
net.parameter("presence", 1.0)  # the chance that an episode has an attacker
net.parameter("sensor_noise", 0.0)
net.parameter("printed_drift", False)  # drift as the paper prints it, which never leads to a strike

# Both players see the previous stage and move at once.
net.decision(
    "move",
    player="defender",
    actions=sn.Integer(-1, 1),
    observes=["prev_V1", "prev_V2_read", "prev_V3_read", "prev_P1_read", "prev_Q1_read", "prev_trend", "prev_echo"],
)
net.decision(
    "setting",
    player="attacker",
    actions=sn.Integer(-5, 5),
    observes=["prev_V2", "prev_V3", "prev_m", "prev_drift", "prev_reply", "p3"],
)


@net.chance(sn.Finite(False, True), once=True)
def present(presence: float) -> sn.Bernoulli:
    return sn.Bernoulli(presence)


@net.deterministic(sn.Integer(0, 10), initial=5)
def tap(prev_tap: int, move: int) -> int:
    return min(max(prev_tap + move, 0), 10)


@net.deterministic(sn.Integer(-5, 5), initial=0)
def m(setting: int, present: bool) -> int:
    return setting if present else 0


@net.chance(sn.Real(), initial=lambda load_low, load_high: (load_low + load_high) / 2)
def p2(load_low: float, load_high: float) -> sn.Uniform:
    return sn.Uniform(load_low, load_high)


def circuit(equation: Any) -> Any:
    """Declare a real node whose equation also holds before the first stage."""
    return net.deterministic(sn.Real(), initial=equation)(equation)


@circuit
def V1(tap: int) -> float:
    return 0.90 + 0.02 * tap


@circuit
def q3(m: int, q3_max: float) -> float:
    return q3_max / 5 * m


@circuit
def P1(p2: float, p3: float) -> float:
    return p2 - p3


@circuit
def Q1(p2: float, q3: float) -> float:
    return p2 / 2 - q3


@circuit
def V2(V1: float, P1: float, Q1: float, r1: float, x1: float) -> float:
    return V1 - r1 * P1 - x1 * Q1


@circuit
def V3(V2: float, q3: float, p3: float, r2: float, x2: float) -> float:
    return V2 + r2 * p3 + x2 * q3


def reading(value: float, sensor_noise: float) -> sn.Normal:
    return sn.Normal(value, sensor_noise)


for quantity in ("V2", "V3", "P1", "Q1"):
    net.chance(sn.Real(), name=f"{quantity}_read", parents=[quantity, "sensor_noise"], initial=reading)(reading)


@net.reward("defender")
def quality(V2: float, V3: float, eps: float) -> float:
    return -(((V2 - 1) / eps) ** 2) - ((V3 - 1) / eps) ** 2


@net.reward("attacker")
def damage(V2: float, eps: float) -> bool:
    return abs(V2 - 1) > eps


# Each player keeps two moving averages of what it sees.
def blend(average: float, newest: float) -> float:
    return 0.8 * average + 0.2 * newest


def sign(change: float) -> int:
    return (change > 0) - (change < 0)


@net.deterministic(sn.Real(), initial=0.0)
def trend(prev_trend: float, V1: float, prev_V1: float) -> float:
    return blend(prev_trend, sign(V1 - prev_V1))


@net.deterministic(sn.Real(), initial=0.0)
def echo(prev_echo: float, V1: float, prev_V1: float, V3_read: float, prev_V3_read: float) -> float:
    return blend(prev_echo, sign(V1 - prev_V1) * sign(V3_read - prev_V3_read))


@net.deterministic(sn.Real(), initial=0.0)
def drift(prev_drift: float, m: int, prev_m: int) -> float:
    return blend(prev_drift, m - prev_m)


@net.deterministic(sn.Real(), initial=0.0)
def reply(prev_reply: float, V3: float, prev_V3: float, q3: float, prev_q3: float, x1: float, x2: float) -> float:
    return blend(prev_reply, V3 - prev_V3 - (x1 + x2) * (q3 - prev_q3))


@net.level0("move")
def centre(prev_V2_read: float, prev_V3_read: float) -> int:
    """The move that brings the mean of the two voltages closest to 1."""
    offset = (prev_V2_read + prev_V3_read) / 2 - 1
    return -1 if offset > 0.01 else 1 if offset < -0.01 else 0


@net.level0("setting")
def drift_and_strike(prev_V2: float, prev_m: int, x1: float, q3_max: float, theta: float, printed_drift: bool) -> int:
    """Strike if one end of the range would push V2 past the threshold, and otherwise drift."""
    step = x1 * q3_max / 5
    down, up = abs(prev_V2 - 1 + step * (-5 - prev_m)), abs(prev_V2 - 1 + step * (5 - prev_m))
    if max(down, up) > theta:
        return -5 if down > up else 5
    return min(prev_m + 1, 5) if (prev_V2 < 1) != printed_drift else max(prev_m - 1, -5)


PLOT = [["V1", "V2", "V3"], ["m"]]
"""The panels that the command line plots."""


def game(**parameters: Any) -> sn.Game:
    return net.iterate(horizon=100).with_parameters(**parameters)
