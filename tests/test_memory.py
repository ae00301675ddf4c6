"""The memory helpers remember what they say."""

import random

import numpy as np
import pytest
from declared import play, problems

import semnet as sn
from semnet import memory


@pytest.fixture
def net():
    net = sn.Net()
    net.parameter("share", 0.5)
    net.deterministic(sn.Integer(1, 9), name="n", initial=9)(lambda stage: stage % 9 + 1)
    net.deterministic(sn.Real(), name="x")(lambda n: 8.0 * n)
    net.deterministic(sn.Vector(2), name="v")(lambda x: (x, -x))
    net.deterministic(sn.Finite("a", "b", "c"), name="letter")(lambda stage: "abc"[stage % 3])
    return net


def remembered(net, horizon=3):
    return [values["m"] for values in play(net.iterate(horizon))]


@pytest.mark.parametrize(
    ("declare", "expected"),
    [
        (lambda net: memory.window(net, "m", "n", 2), [(None, 1), (1, 2), (2, 3)]),
        (lambda net: memory.window(net, "m", "prev_n", 1), [(9,), (1,), (2,)]),
        (lambda net: memory.window(net, "m", "x", 2, initial=0), [(0, 8), (8, 16), (16, 24)]),
        (lambda net: memory.perfect_recall(net, "m", "n"), [(None, None, 1), (None, 1, 2), (1, 2, 3)]),
        (lambda net: memory.moving_average(net, "m", "x", 0.25), [2, 5.5, 10.125]),
        (lambda net: memory.moving_average(net, "m", "n", "share", initial=lambda n: n), [5, 3.5, 3.25]),
        (lambda net: memory.moving_average(net, "m", "v", 0.5), [(4, -4), (10, -10), (17, -17)]),
        (lambda net: memory.sampled(net, "m", "letter", every=2), ["a", "a", "c"]),
        (lambda net: memory.sampled(net, "m", "n", probability=0), [None] * 3),
        (lambda net: memory.noisy(net, "m", "letter", 0), ["a", "b", "c"]),
    ],
)
def test_values_worked_by_hand(net, declare, expected):
    declare(net)
    assert np.array_equal(remembered(net), expected)


def test_a_memory_of_several_nodes_and_of_a_later_memory(net):
    memory.window(net, "m", ["letter", "held"], 2)
    memory.sampled(net, "held", "n", every=2)
    assert remembered(net, 2) == [(None, ("a", 1)), (("a", 1), ("b", 1))]


def test_a_player_may_recall_its_own_decisions(net):
    memory.perfect_recall(net, "m", ["letter", "d"])
    net.decision("d", player="ann", actions=sn.Integer(0, 1), observes="prev_m")
    net.reward("ann", name="pay")(lambda d: d)
    assert net.iterate(4).domains["d"].observations.size == 7**4


def test_a_noisy_label_is_confused_evenly(net):
    memory.noisy(net, "m", "letter", "share")
    assert net.iterate().nodes["m"].body("b", 0.2).probabilities == {"a": 0.1, "b": 0.8, "c": 0.1}


@pytest.mark.parametrize("source", ["x", "v"])
def test_a_noisy_number_has_the_stated_deviation(net, source):
    memory.noisy(net, "m", source, 0.3)
    errors = [values["m"] - values[source] for values in play(net.iterate(600))]
    assert np.std(errors, axis=0) == pytest.approx(0.3, rel=0.1)


def test_a_sampled_value_changes_only_with_a_look(net):
    memory.sampled(net, "m", "x", probability="share")
    stages = play(net.iterate(400))
    assert all(now["m"] == now["x" if now["m_looks"] else "prev_m"] for now in stages)
    assert np.mean([now["m_looks"] for now in stages]) == pytest.approx(0.5, abs=0.08)


def test_an_initial_function_is_in_the_snapshot(net):
    start = [1.0]
    memory.noisy(net, "m", "x", 1, initial=lambda share: share + start[0])
    game = net.iterate()
    start[0] = 5.0
    assert play(game)[0]["prev_m"] == 1.5


@pytest.mark.parametrize(
    ("declare", "message"),
    [
        (lambda net: memory.window(net, "m", "leter", 2), "Did you mean 'letter'"),
        (lambda net: memory.window(net, "m", "share", 2), "no node"),
        (lambda net: memory.window(net, "m", [], 2), "no node"),
        (lambda net: memory.window(net, "m", "prev_m", 2), "rests on itself"),
        (lambda net: memory.window(net, "m", "n", 0), "a length"),
        (lambda net: memory.window(net, "m", "n", 10**8), "a length"),
        (lambda net: memory.window(net, "m", "n", 2, initial=0), "does not fit"),
        (lambda net: memory.window(net, "x", "n", 2), "declared twice"),
        (lambda net: memory.moving_average(net, "m", "x", 2), "a weight"),
        (lambda net: memory.moving_average(net, "m", "x", "shar"), "Did you mean 'share'"),
        (lambda net: memory.moving_average(net, "m", "letter", 0.5), "numbers"),
        (lambda net: memory.noisy(net, "m", "x", -1), "noise in"),
        (lambda net: memory.noisy(net, "m", "letter", 2), "noise in"),
        (lambda net: memory.noisy(net, "m", "x", 1, initial=lambda: random.random()), "own random"),
        (lambda net: memory.sampled(net, "m", "x"), "either"),
        (lambda net: memory.sampled(net, "m", "x", every=0), "1 or more"),
        (lambda net: memory.sampled(net, "m", "x", probability=2), "between 0 and 1"),
    ],
)
def test_mistakes_are_reported_at_the_helpers_line(net, declare, message):
    declare(net)
    [problem] = problems(net)
    assert f"test_memory.py:{declare.__code__.co_firstlineno}: " in problem
    assert message in problem
