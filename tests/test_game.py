"""What a checked game says about its nodes, start, parameters and unrolled graph."""

import dataclasses

import networkx as nx
import numpy as np
import pytest
from declared import BOOLEAN, patrol, play

import semnet as sn


def test_the_patrol_game():
    game = patrol().iterate(horizon=50, discount=0.9, order=["thief", "guard"])
    assert (game.horizon, game.discount, game.order) == (50, 0.9, ("thief", "guard"))
    assert game.players == ("guard", "thief")
    order = list(game.nodes)
    assert order.index("traffic") < order.index("steal") < order.index("caught") < order.index("loot")
    assert [node.name for node in game.rewards_of("thief")] == ["loot"]
    with pytest.raises(sn.ModelError, match="Did you mean 'thief'"):
        game.decisions_of("theif")


def test_a_game_does_not_change():
    net = patrol()
    game = net.iterate()
    net.parameter("extra", 1)
    assert dict(game.parameters) == {"fine": 4.0}
    with pytest.raises(dataclasses.FrozenInstanceError):
        game.horizon = 2
    with pytest.raises(TypeError):
        game.parameters["fine"] = 1


def test_a_list_of_parents_may_grow_while_nodes_are_declared():
    net, earlier = sn.Net(), []
    for name in "abc":
        net.deterministic(sn.Integer(), name=name, parents=earlier)(lambda *values: 1 + sum(values))
        earlier.append(name)
    assert play(net.iterate())[0]["c"] == 4


def test_initial_values_of_every_form():
    net = sn.Net()
    net.parameter("base", 10)
    net.chance(sn.Integer(), name="kind", once=True)(lambda base: sn.Poisson(base))
    forms = {
        "value": 3,
        "drawn": sn.Binomial(100, 0.5),
        "nothing": None,
        "follows": lambda later, base, horizon: later + base + horizon,
        "later": lambda prev_drawn, kind: prev_drawn + kind,
        "drawn_from": lambda value: sn.Binomial(value, 1),
    }
    for name, initial in forms.items():
        net.deterministic(sn.Integer(), name=name, initial=initial)(lambda stage: stage)
    game = net.iterate(horizon=2)
    first, second = play(game)
    assert (first["prev_value"], first["prev_nothing"], first["prev_drawn_from"]) == (3, None, 3)
    assert first["prev_follows"] == first["prev_drawn"] + first["kind"] + 12
    assert second["prev_nothing"] == 0
    assert None in game.space("prev_nothing") and None not in game.space("nothing")


def test_a_node_drawn_once_fixes_the_functions_of_it():
    net = sn.Net()
    net.chance(sn.Real(), name="value", once=True)(lambda: sn.Uniform())
    net.deterministic(sn.Real(), name="double")(lambda value: 2 * value)
    net.chance(sn.Real(), name="signal", once=True)(lambda double: sn.Normal(double))
    net.chance(sn.Real(), name="fresh")(lambda signal: sn.Normal(signal))
    game = net.iterate(horizon=3)
    assert game.fixed == {"value", "double", "signal"}
    assert set(game.unroll().successors(("signal", 0))) == {("fresh", 0), ("fresh", 1), ("fresh", 2)}


def test_a_stop_is_declared_with_or_without_brackets():
    net = patrol()

    @net.stop
    def jailed(caught):
        return caught

    net.stop(name="dawn", parents="stage")(lambda hour: hour > 5)
    assert {name for name, node in net.iterate().nodes.items() if node.kind == "stop"} == {"jailed", "dawn"}


@pytest.fixture(scope="module")
def tuned():
    net = sn.Net()
    net.parameter("half", lambda p: p / 2)
    for name, value in {"p": 0.5, "n": 3, "on": False, "mode": "a", "start": 0.5}.items():
        net.parameter(name, value)
    net.parameter("odds", lambda p: p / (1 - p))
    net.chance(BOOLEAN, name="coin")(lambda p: sn.Bernoulli(p))
    net.deterministic(sn.Real(0, 1), name="level", initial=lambda start: start)(lambda prev_level: prev_level)
    return net.iterate()


def test_a_derived_parameter_follows_until_it_is_set(tuned):
    assert tuned.with_parameters(p=0.2).parameters["half"] == 0.1
    assert tuned.with_parameters(half=7).with_parameters(p=0.2).parameters["half"] == 7
    assert tuned.parameters["half"] == 0.25


def test_new_parameters_are_plain_python_numbers(tuned):
    changed = tuned.with_parameters(p=np.float32(0.25), start=1, n=np.int8(5), on=1).parameters
    assert [type(changed[name]) for name in ("p", "start", "n", "on")] == [float, float, int, bool]
    assert tuned.with_parameters(n=2.5).parameters["n"] == 2.5


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"hlaf": 1}, "Did you mean 'half'"),
        ({"self": 1, "p": "high"}, "no parameter 'self'.*'p' needs a number"),
        ({"p": float("nan")}, "needs a number"),
        ({"on": np.ones(2)}, "True or False"),
        ({"p": 1.5}, "'coin' returns no valid distribution"),
        ({"p": 1}, "parameter 'odds' cannot be computed"),
        ({"start": 2}, "initial value of 'level' does not fit"),
    ],
)
def test_new_parameters_are_checked(tuned, values, message):
    with pytest.raises(sn.ModelError, match=f"(?s)test_game.py:.*{message}"):
        tuned.with_parameters(**values)


def test_unrolling():
    game = patrol().iterate(horizon=4)
    graph = game.unroll(3)
    assert nx.is_directed_acyclic_graph(graph)
    assert set(graph) == {(name, t) for name in game.nodes for t in range(3)} | {("traffic", -1), ("caught", -1)}
    assert dict(graph.pred["watch", 1]) == {("noise", 1): {"inter_stage": False}, ("caught", 0): {"inter_stage": True}}
    assert graph.nodes["watch", 2] == {
        "name": "watch",
        "stage": 2,
        "kind": "decision",
        "player": "guard",
        "space": BOOLEAN,
    }
    assert ("loot", 3) in game.unroll()


@pytest.mark.parametrize("stages", [0, 1.5, "2", 10**8])
def test_unrolling_needs_a_sensible_number_of_stages(stages):
    with pytest.raises(sn.ModelError, match="Unroll from 1"):
        patrol().iterate().unroll(stages)
