"""Code on which a compiler for numbers is easily wrong gives Python's answer or Python's error, on every route."""

import math
import types

import numpy as np
import pytest

import semnet as sn
from semnet.engine.routes import routes

OFFSET = 1


@pytest.fixture(params=["compiled", "table", "interpreter"])
def play(request):
    """A function from a body of `stage` to its value at each stage, on one route."""

    def values(body, horizon=4, space=None):
        net = sn.Net()
        net.deterministic(space or sn.Real(), name="node")(body)
        game = net.iterate(horizon)
        assert routes(game, route=request.param)["node"].kind == request.param
        return sn.simulate(game, route=request.param)["node"][0].tolist()

    return values


def assert_raises(kind, play, body, **options):
    with pytest.raises(sn.RunError, match="at stage 3") as caught:
        play(body, **options)
    assert isinstance(caught.value.__cause__, kind)


def test_an_index_past_the_end(play):
    table = [1, 2, 3]
    assert_raises(IndexError, play, lambda stage: table[stage])


def test_an_error_that_a_later_operation_would_hide(play):
    assert_raises(ZeroDivisionError, play, lambda stage: 7 // (3 - stage))
    assert_raises(ZeroDivisionError, play, lambda stage: min(1.0, 3 / (3.0 - stage)))
    assert_raises(ValueError, play, lambda stage: max(0.0, math.sqrt(2 - stage)))


def test_powers_of_ints(play):
    assert play(lambda stage: 2**-stage) == [1, 0.5, 0.25, 0.125]
    assert play(lambda stage: 2**stage, horizon=65)[64] == 2.0**64
    assert play(lambda stage: (2**stage + 1) % 10, horizon=65)[64] == 7


def test_a_float_stored_in_a_list_of_ints(play):
    def body(stage):
        d = [0, 0]
        d[stage % 2] = 0.7
        return d[1]

    assert play(body) == [0, 0.7, 0, 0.7]


def test_a_variable_set_in_one_branch_only(play):
    def body(stage):
        if stage < 3:
            value = 1.0
        return value

    assert_raises(UnboundLocalError, play, body)


def test_a_fraction_in_an_integer_node(play):
    assert_raises(ValueError, play, lambda stage: 2.7 if stage == 3 else 2.0, space=sn.Integer())


def test_a_changed_global_helper_attribute_or_array(play, monkeypatch):
    settings, array, helper = types.SimpleNamespace(scale=1), np.zeros(4), abs

    def body(stage):
        return OFFSET + helper(stage) * settings.scale + array[stage]

    assert play(body)[3] == 4
    monkeypatch.setitem(globals(), "OFFSET", 2)
    assert play(body)[3] == 5
    helper = lambda stage: -stage  # noqa: E731
    assert play(body)[3] == -1
    settings.scale = 2
    assert play(body)[3] == -4
    array[3] = 10
    assert play(body)[3] == 6


def test_a_node_that_draws_its_own_numbers(play):
    with pytest.raises(sn.ModelError, match="random"):
        play(lambda stage: np.random.rand())
