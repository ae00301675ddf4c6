"""Simulation finds values that are known exactly."""

import runpy
from pathlib import Path

import pytest

import semnet as sn
from semnet.games import grid

ORACLE = Path(__file__).parents[2] / "shared" / "oracles" / "grid_optimum.py"


def assert_values(game, profile, slack=0.0, **expected):
    found = sn.evaluate(game, profile, episodes=200_000)
    for player, value in expected.items():
        assert found[player].value == pytest.approx(value, abs=4 * found[player].stderr + slack)


def test_the_grid_game_at_level_0():
    assert_values(grid.game(), None, defender=-96.4836, attacker=13.5838)


@pytest.mark.skipif(not ORACLE.exists(), reason="the dynamic program in ../shared is absent")
@pytest.mark.parametrize("changes", [{"p3": 1.2, "theta": 0.06}, {"r": 0.025, "x": 0.036, "q3_max": 0.9, "eps": 0.04}])
def test_the_grid_game_at_other_parameters(changes):
    oracle = runpy.run_path(str(ORACLE))
    exact = oracle["rewards_per_stage"](**oracle["DEFAULTS"] | changes)
    expected = {player: 100 * exact[f"{player}_0_vs_0"] for player in ("defender", "attacker")}
    assert_values(grid.game(**changes), None, slack=0.03, **expected)  # The slack is for the oracle's grid of loads.


def test_stackelberg():
    markets = [(20, 2), (10, 1), (5, 0.5)]
    net = sn.Net()
    net.chance(sn.Finite(markets), name="market")(lambda: sn.Categorical(dict.fromkeys(markets, 1 / 3)))
    net.decision("q1", player="leader", actions=sn.Integer(0, 5), observes=["market"])
    net.decision("q2", player="follower", actions=sn.Integer(0, 5), observes=["q1"])
    net.deterministic(sn.Real(), name="margin")(lambda market, q1, q2: market[0] - market[1] * (q1 + q2) - 2)
    net.reward("leader", name="first")(lambda margin, q1: margin * q1)
    net.reward("follower", name="second")(lambda margin, q2: margin * q2)
    profile = {"q1": lambda market: (3, 3, 2)[markets.index(market)], "q2": lambda q1: (4, 4, 3, 3, 2, 2)[q1]}
    assert_values(net.iterate(1), profile, leader=25 / 3, follower=8.5)


def test_tiger():
    sides = sn.Finite("left", "right")
    net = sn.Net()
    net.decision("act", player="agent", actions=sn.Finite("listen", "left", "right"), observes=["prev_history"])
    either = sn.Categorical({"left": 0.5, "right": 0.5})
    net.chance(sides, name="tiger", initial=either)(lambda prev_tiger, act: prev_tiger if act == "listen" else either)
    net.reward("agent", name="pay")(
        lambda prev_tiger, act: -1 if act == "listen" else -100 if act == prev_tiger else 10
    )
    sn.memory.noisy(net, "growl", "tiger", 0.15)
    sn.memory.perfect_recall(net, "history", "growl")

    def open_after_two_alike(prev_history):
        return {("left", "left"): "right", ("right", "right"): "left"}.get(prev_history[-2:], "listen")

    assert_values(net.iterate(3), {"act": open_after_two_alike}, agent=2.72)


def test_a_first_price_auction():
    net = sn.Net()
    for me, rival in ("ab", "ba"):
        net.chance(sn.Real(0, 1), name=f"value_{me}")(lambda: sn.Uniform(0, 1))
        net.decision(f"bid_{me}", player=me, actions=sn.Real(0, 1), observes=[f"value_{me}"])
        net.reward(me, name=f"gain_{me}", parents=[f"value_{me}", f"bid_{me}", f"bid_{rival}"])(
            lambda value, mine, theirs: (value - mine) * (mine > theirs)
        )
    halves = {"a": lambda value_a: value_a / 2}
    assert_values(net.iterate(1), halves, a=1 / 12)
    assert_values(net.iterate(1), halves | {"b": lambda value_b: value_b / 2}, a=1 / 6, b=1 / 6)


def test_a_markov_chain():
    net = sn.Net()
    net.chance(sn.Integer(0, 1), name="z", initial=sn.Bernoulli(0.5))(
        lambda prev_z: sn.Bernoulli(0.2 if prev_z else 0.3)
    )
    net.reward("watcher", name="at_zero")(lambda z, stage: stage == 1 and z == 0)
    assert_values(net.iterate(2), None, watcher=0.725)
