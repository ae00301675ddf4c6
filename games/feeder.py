"""A defender holds the voltages of a radial feeder in range while attackers drive generators along it.

It is the grid game's linearised power flow on a line of any length. The attackers share one policy. The line's
impedance, load and generation are divided among its parts, so voltages keep their scale.
"""

from typing import Any

import semnet as sn

PLOT = [["V0", "V1"], ["setting1"]]
"""The panels that the command line plots."""


def game(buses: int = 6, attackers: int = 2, horizon: int = 50, **parameters: Any) -> sn.Game:
    if buses not in sn.Integer(1) or attackers not in sn.Integer(1, buses):
        raise sn.ModelError(f"A feeder needs from 1 attacker to one for each bus, not {attackers!r} on {buses!r}.")
    net = sn.Net("feeder")
    net.parameter("r", 0.06)  # the resistance of the whole line
    net.parameter("x", 0.06)  # and its reactance
    net.parameter("load_low", 1.35)  # the real load of all buses together
    net.parameter("load_high", 1.5)
    net.parameter("generation", 1.0)  # the real power of all generators together
    net.parameter("q_max", 1.0)  # and their reactive range
    net.parameter("eps", 0.05)  # the voltage band
    sites = {buses * k // attackers: k for k in range(1, attackers + 1)}

    def circuit(name: str, equation: Any, *parents: str) -> None:
        """Declare a real node, which is at rest before the first stage."""
        net.deterministic(sn.Real(), name=name, parents=parents, initial=float(name[0] == "V"))(equation)

    def load(load_low: float, load_high: float) -> sn.Uniform:
        return sn.Uniform(load_low / buses, load_high / buses)

    def real(load: float, generation: float, onward: float = 0.0) -> float:
        return onward + load - generation / attackers

    def reactive(load: float, setting: int, q_max: float, onward: float = 0.0) -> float:
        return onward + load / 2 - q_max * setting / (2 * attackers)

    def voltage(upstream: float, P: float, Q: float, r: float, x: float) -> float:
        return upstream - (r * P + x * Q) / buses

    def quality(V: float, eps: float) -> float:
        return -(((V - 1) / eps) ** 2) / buses

    def damage(V: float, eps: float) -> bool:
        return abs(V - 1) > eps

    seen = ["prev_V0", f"prev_V{buses}", "prev_P1", "prev_Q1"]
    net.decision("move", player="defender", actions=sn.Integer(-1, 1), observes=seen)

    @net.deterministic(sn.Integer(0, 10), initial=5)
    def tap(prev_tap: int, move: int) -> int:
        return min(max(prev_tap + move, 0), 10)

    circuit("V0", lambda tap: 0.90 + 0.02 * tap, "tap")
    for bus in range(1, buses + 1):
        P, Q, V, demand = f"P{bus}", f"Q{bus}", f"V{bus}", f"load{bus}"
        next_P, next_Q = ([f"{flow}{bus + 1}"] if bus < buses else [] for flow in "PQ")
        net.chance(sn.Real(), name=demand)(load)
        if bus in sites:
            player, setting = f"attacker{sites[bus]}", f"setting{sites[bus]}"
            seen = [f"prev_{V}", f"prev_{setting}"]
            net.decision(setting, player=player, actions=sn.Integer(-2, 2), observes=seen, policy="setting", initial=0)
            net.reward(player, name=f"damage{sites[bus]}", parents=[V, "eps"])(damage)
            circuit(P, real, demand, "generation", *next_P)
            circuit(Q, reactive, demand, setting, "q_max", *next_Q)
        else:
            circuit(P, lambda load, onward: onward + load, demand, *next_P)
            circuit(Q, lambda load, onward: onward + load / 2, demand, *next_Q)
        circuit(V, voltage, f"V{bus - 1}", P, Q, "r", "x")
        net.reward("defender", name=f"quality{bus}", parents=[V, "eps"])(quality)

    @net.level0("move", parents=["prev_V0", f"prev_V{buses}"])
    def centre(first: float, last: float) -> int:
        """The move that brings the mean of the two ends closest to 1."""
        offset = (first + last) / 2 - 1
        return -1 if offset > 0.01 else 1 if offset < -0.01 else 0

    @net.level0("setting1", parents=[f"prev_V{min(sites)}"])
    def push(V: float) -> int:
        """Drive the local voltage further from 1."""
        return 2 if V > 1 else -2

    return net.iterate(horizon).with_parameters(**parameters)
