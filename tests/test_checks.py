"""Each mistake in a declaration is reported once, at its line, with the others; valid nets pass."""

import functools
import math
import pickle
from dataclasses import dataclass

import networkx as nx
import numpy as np
import pytest
from declared import BOOLEAN, patrol, problems
from hypothesis import given, settings
from hypothesis import strategies as st

import semnet as sn
from semnet.model import graphs
from semnet.model.domains import single_policy_obstacle

REAL = sn.Real()


def node(net, function, space=REAL, name="x", **options):
    net.deterministic(space, name=name, **options)(function)


def chance(net, function, space=BOOLEAN, name="x", **options):
    net.chance(space, name=name, **options)(function)


def decide(net, name="d", **options):
    net.decision(name, **{"player": "thief", "actions": BOOLEAN} | options)


def share(net, first, second, **options):
    decide(net, "a", observes=first, policy="p")
    decide(net, "b", observes=second, policy="p", **options)


async def later():
    return 0


MISTAKES = {
    "'x' reads 'trafic'.*Did you mean 'traffic'": lambda net: node(net, lambda trafic: 0),
    "Did you mean 'prev_caught'": lambda net: decide(net, observes="prev_cuaght"),
    "reads 'prev_fine', which is unknown": lambda net: node(net, lambda prev_fine: 0),
    "cycle: x -> x": lambda net: node(net, lambda x: 0),
    "cycle: x -> y -> z -> x": lambda net: [
        node(net, lambda z: 0),
        node(net, lambda x: 0, name="y"),
        node(net, lambda y: 0, name="z"),
    ],
    "initial values form a cycle: x -> x": lambda net: node(net, lambda: 0, parents=[], initial=lambda prev_x: 0),
    "parameters form a cycle: a -> a": lambda net: net.parameter("a", lambda a: 0),
    "'noise' is declared twice.*the first: .*declared.py": lambda net: node(net, lambda: 0, name="noise"),
    "'fine' is declared twice": lambda net: node(net, lambda: 0, name="fine"),
    "'count' is reserved": lambda net: node(net, lambda: 0, name="count"),
    "'stage' is reserved": lambda net: net.parameter("stage", 1),
    "'prev_y' is reserved": lambda net: node(net, lambda: 0, name="prev_y"),
    "has no name": lambda net: net.deterministic(REAL)(lambda: 0),
    "'x' has no initial value": lambda net: node(net, lambda prev_x: 0),
    "'d' has no initial value": lambda net: decide(net, observes="prev_d"),
    "does not fit.*Finite\\(False, True\\).*given: 2": lambda net: decide(net, initial=2),
    "does not fit.*given: nan": lambda net: node(net, lambda: 0, initial=math.nan),
    "does not fit.*'rare'": lambda net: decide(net, initial=sn.Categorical({True: 1 - 1e-9, "rare": 1e-9})),
    "does not fit.*Normal": lambda net: node(net, lambda: 0, sn.Real(-1, 1), initial=sn.Normal(0, 1)),
    "does not fit.*given: 4.0": lambda net: node(net, lambda: 0, sn.Real(0, 1), initial=lambda fine: fine),
    "initial value of 'd'.*sum to 0.5": lambda net: decide(net, initial=sn.Categorical({True: 0.5})),
    "ZeroDivisionError.*fine=4.0": lambda net: node(net, lambda: 0, initial=lambda fine: fine / 0),
    "reads 'noise', which has none": lambda net: node(net, lambda: 0, initial=lambda noise: 0),
    "initial value of 'x' reads 'fin'.*'fine'": lambda net: node(net, lambda: 0, initial=lambda fin: 0),
    "sum to 0.9": lambda net: chance(net, lambda: sn.Categorical({True: 0.5, False: 0.4})),
    "negative": lambda net: chance(net, lambda: sn.Categorical([1.5, -0.5])),
    "traffic='busy'": lambda net: chance(net, lambda traffic: sn.Bernoulli(0.5 + (traffic == "busy"))),
    "stage=2": lambda net: chance(net, lambda stage: sn.Bernoulli(0.6 * stage)),
    "sum to 0.8.*noise=": lambda net: chance(net, lambda noise: sn.Categorical([0.4, 0.4])),
    "no valid distribution.*'half'": lambda net: chance(net, lambda: sn.Bernoulli("half")),
    "'watch' returns no valid": lambda net: net.level0("watch")(lambda prev_caught: sn.Bernoulli(2)),
    "drawn once.*'traffic'": lambda net: chance(net, lambda traffic: True, once=True),
    "'judge' has no reward": lambda net: decide(net, player="judge"),
    "rewards 'theif'.*Did you mean 'thief'": lambda net: net.reward("theif", name="x")(lambda: 0),
    "rewards 'Guard'": lambda net: net.reward("Guard", name="x")(lambda: 0),
    "'judge' has no reward.*'judeg' a misspelling": lambda net: [
        decide(net, player="judge"),
        net.reward("judeg", name="x")(lambda: 0),
    ],
    "reads 'steal', which the guard does not observe": lambda net: net.level0("watch")(lambda steal: steal),
    "reads 'stage', which the guard": lambda net: net.level0("watch")(lambda stage: True),
    "'wach', which is no decision.*'watch'": lambda net: net.level0("wach")(lambda: True),
    "two level-0": lambda net: net.level0("steal")(lambda: True),
    "unbounded": lambda net: decide(net, actions=sn.Real(0)),
    "legal= function of 'd' reads 'noise'": lambda net: decide(net, legal=lambda noise: [True]),
    "too many actions": lambda net: decide(net, actions=sn.Real(0, 1), legal=lambda: [0]),
    "needs a function": lambda net: decide(net, legal=[True]),
    "a plain function": lambda net: node(net, later),
    "observes a name twice": lambda net: decide(net, observes=["noise", "noise"]),
    "observes= is not a list.*None": lambda net: decide(net, observes=None),
    "observes= is not a list.*function": lambda net: decide(net, observes=[patrol]),
    "observes= is not a list.*{": lambda net: decide(net, observes={"noise", "traffic"}),
    "player of 'd' has no name": lambda net: decide(net, player=["thief"]),
    "'d' has no space": lambda net: decide(net, actions=[0, 1], initial=0, legal=lambda: [0]),
    "'x' has no space": lambda net: node(net, lambda: 0, sn.Real),
    "parents= does not fit": lambda net: node(net, lambda a: 0, parents=["noise", "fine"]),
    "takes \\*values": lambda net: node(net, lambda *values: 0),
    "parameter 'a' cannot be computed": lambda net: net.parameter("a", lambda fine: math.sqrt(-fine)),
    "parameter 'a'.*reads 'noise'": lambda net: net.parameter("a", lambda noise: 0),
    "'b' cannot share.*expected actions": lambda net: share(net, [], [], actions=sn.Integer(0, 2)),
    "'b' cannot share.*expected 1 observations": lambda net: share(net, "noise", []),
    "'b' cannot share.*observation 1: Real": lambda net: share(net, "noise", "traffic"),
    "'b' cannot share.*first stage 'prev_b' is None": lambda net: share(net, "caught", "prev_b", initial=None),
    "'b' cannot share.*fine=4.0": lambda net: share(net, "traffic", "fine"),
    "'b' cannot share.*hashable": lambda net: [net.parameter("v", [1]), share(net, "fine", "v")],
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_mistake_is_reported_once_with_place_facts_and_hint(message):
    net = patrol()
    MISTAKES[message](net)
    with pytest.raises(sn.ModelError, match=f"(?s){message}") as caught:
        net.iterate(horizon=3)
    [problem] = caught.value.problems
    assert problem.where.file == __file__
    assert problem.facts and problem.hint


def test_all_mistakes_come_together_in_the_order_of_their_lines():
    net = patrol()
    first = test_all_mistakes_come_together_in_the_order_of_their_lines.__code__.co_firstlineno + 3
    net.deterministic(REAL, name="a")(lambda a: 0)
    net.deterministic(REAL, name="b")(lambda trafic: 0)
    net.deterministic(REAL, name="b")(lambda: 0)
    net.deterministic(REAL, name="c", initial="zero")(lambda: 0)
    net.chance(BOOLEAN, name="d")(lambda: sn.Bernoulli(2))
    net.decision("e", player="judge", actions=BOOLEAN)
    net.level0("watch")(lambda steal: steal)
    net.parameter("f", lambda: 1 / 0)
    net.chance(REAL, name="g")(lambda: np.random.rand())
    sn.memory.window(net, "h", "noise", 0)
    with pytest.raises(sn.ModelError) as caught:
        net.iterate(horizon=0)
    assert [problem.where.line - first for problem in caught.value.problems] == [*range(10), 11]
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


def test_the_message_reads_as_three_lines():
    net = patrol()

    @net.level0("watch")
    def spy(steal):
        return steal

    line = spy.__code__.co_firstlineno
    assert problems(net)[0].partition("test_checks.py:")[2].splitlines() == [
        f"{line}: the level-0 policy of 'watch' reads 'steal', which the guard does not observe.",
        "  'watch' observes: noise, prev_caught",
        '  Add "steal" to observes=, or drop the argument.',
    ]


@pytest.mark.parametrize(
    ("setting", "values"),
    [
        ("horizon", [0, 2.5, "3", None, 10**10]),
        ("discount", [1.1, -1, math.nan, "x", None]),
        ("order", [["guard"], "guard", 5, ["guard", "thief", "thief"]]),
    ],
)
def test_bad_settings(setting, values):
    for value in values:
        [problem] = problems(patrol(), **{setting: value})
        assert setting in problem


@pytest.mark.parametrize(
    ("declare", "message"),
    [
        (lambda net: net.decision("d", player="a", actions=BOOLEAN, observe=[]), "Did you mean 'observes'"),
        (lambda net: net.decision("d", actions=BOOLEAN), "player"),
        (lambda net: net.chance(), "space"),
        (lambda net: net.chance(patrol), r"@net.chance\(sn.Real\(\)\)"),
        (lambda net: net.reward(patrol), "lacks its argument"),
        (lambda net: net.level0(patrol), "lacks its argument"),
        (lambda net: sn.memory.window(net, "w", "noise"), "length"),
        (lambda net: sn.memory.noisy(None, "w", "noise", 1), "the net"),
    ],
)
def test_a_malformed_call_is_refused_at_its_line(declare, message):
    with pytest.raises(sn.ModelError, match=f"(?s)test_checks.py:{declare.__code__.co_firstlineno}: .*{message}"):
        declare(patrol())


@pytest.mark.parametrize("seed", range(20))
def test_the_cycles_named_are_real_and_leave_no_other(seed):
    graph = nx.gnp_random_graph(12, 0.15, seed=seed, directed=True)
    found = list(graphs.cycles({name: list(graph.pred[name]) for name in graph}))
    for cycle in found:
        assert nx.is_path(graph, [*cycle, cycle[0]])
        graph.remove_nodes_from(cycle)
    assert nx.is_directed_acyclic_graph(graph)


def test_a_net_needs_nodes():
    assert "no nodes" in problems(sn.Net())[0]


@dataclass
class Die(sn.Distribution):
    def sample(self, uniform):
        draw = 0
        while (face := int(8 * uniform(draw))) in (0, 4):
            draw += 1
        return face

    def support(self):
        return sn.Integer(1, 7)


VALID = {
    "a bystander": lambda net: net.reward("society", name="x")(lambda: 0),
    "numbered bystanders": lambda net: [net.reward(p, name=p)(lambda: 0) for p in ("guard2", "guard_b", "lifeguard")],
    "bad probabilities out of reach": lambda net: chance(net, lambda caught, steal: sn.Bernoulli(1 + (caught > steal))),
    "an error out of reach": lambda net: chance(
        net, lambda caught, steal: sn.Bernoulli(1 / (1 - (caught > steal)) / 2)
    ),
    "bad probabilities after the stop": lambda net: [
        net.stop(name="end")(lambda stage: stage == 1),
        chance(net, lambda stage: sn.Bernoulli(0.6 * stage)),
    ],
    "bad probabilities for an illegal action": lambda net: [
        decide(net, actions=sn.Integer(0, 2), legal=lambda: [0, 1]),
        chance(net, lambda d: sn.Bernoulli(d)),
    ],
    "bad probabilities for small reals": lambda net: [
        node(net, lambda: 50, name="big"),
        chance(net, lambda big: sn.Bernoulli(10 / abs(big))),
    ],
    "a family that only samples": lambda net: node(net, lambda: 1, sn.Integer(1, 7), initial=Die()),
    "functions as labels": lambda net: node(net, lambda: min, sn.Finite(min, max), initial=max),
    "a default argument": lambda net: node(net, lambda noise, scale=2, *, fine: noise * scale * fine),
    "a partial": lambda net: node(net, functools.partial(lambda noise, fine: noise * fine, fine=1)),
    "a builtin": lambda net: node(net, max, parents=["noise", "fine"]),
    "any text as a name": lambda net: [node(net, lambda: 0, name="a b"), node(net, abs, parents="a b")],
    "an observed reward and stage": lambda net: decide(net, observes=["loot", "stage", "horizon", "fine"]),
    "unbounded actions with level 0": lambda net: [decide(net, actions=REAL), net.level0("d")(lambda fine: fine)],
    "shared labels in another order": lambda net: share(net, "caught", "steal", actions=sn.Finite(True, False)),
    "a parameter in a node's place": lambda net: share(net, "fine", "noise"),
    "a warning": lambda net: node(net, lambda: min(np.float64(1) / 0, 1)),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("case", VALID)
def test_a_valid_net_is_accepted(case):
    net = patrol()
    VALID[case](net)
    game = net.iterate(horizon=3)
    assert set(game.level0()) == {decision.name for decision in game.decisions}


names = st.sampled_from(["a", "b", "c", "prev_a", "prev_b", "stage", "horizon", "fine", "noise", "steal"])
junk = st.sampled_from([None, 3, "", [], [1], {}, np.ones(2), math.nan, len, object])
spaces = st.sampled_from([BOOLEAN, REAL, sn.Integer(0), sn.Vector(2)])
functions = st.sampled_from([lambda *_: 0, lambda a: a, lambda prev_b=0: sn.Bernoulli(2), lambda c: 1 / 0, lambda: 1])
some_names = st.lists(names, max_size=2)


def mostly(sound):
    return st.integers(0, 7).flatmap(lambda k: sound if k else junk)


def declare_any(net, kind, name, space, function, parents, initial, other):
    {
        "chance": lambda: net.chance(space, name=name, parents=parents, once=other is None, **initial)(function),
        "deterministic": lambda: net.deterministic(space, name=name, parents=parents, **initial)(function),
        "reward": lambda: net.reward(other, name=name, **initial)(function),
        "stop": lambda: net.stop(name=name, parents=parents)(function),
        "decision": lambda: decide(net, name, actions=space, observes=parents, policy=other, **initial),
        "legal": lambda: decide(net, name, player=other, legal=function),
        "parameter": lambda: net.parameter(name, function),
        "level0": lambda: net.level0(name, parents=parents)(function),
        "window": lambda: sn.memory.window(net, name, parents, 2, **initial),
        "average": lambda: sn.memory.moving_average(net, name, other, 0.5, **initial),
        "noisy": lambda: sn.memory.noisy(net, name, "noise", other, **initial),
        "sampled": lambda: sn.memory.sampled(net, name, "noise", probability=other),
    }[kind]()


kinds = "chance deterministic reward stop decision legal parameter level0 window average noisy sampled"
initials = st.fixed_dictionaries({}, optional={"initial": junk | functions | st.just(0)})
declarations = st.tuples(
    st.sampled_from(kinds.split()), *map(mostly, (names, spaces, functions, some_names)), initials, mostly(names)
)


@settings(derandomize=True, deadline=None, max_examples=250)
@given(st.lists(declarations, min_size=1, max_size=4))
def test_any_declaration_gives_a_sound_game_or_a_model_error(entries):
    net = patrol()
    try:
        for entry in entries:
            declare_any(net, *entry)
        game = net.iterate(horizon=2)
    except sn.ModelError as error:
        assert error.problems and all(problem.hint for problem in error.problems)
    else:
        assert set(game.level0()) == set(game.domains)
        assert {name for name, _ in game.unroll()} == set(game.nodes)


def test_whether_one_policy_could_serve_a_player():
    net = patrol()
    decide(net, observes="traffic")
    decide(net, "e", player="guard", observes=["noise", "traffic"])
    game = net.iterate()
    assert single_policy_obstacle(game, "thief") is None
    assert "observation 2" in single_policy_obstacle(game, "guard")


def test_a_large_net_calls_each_function_only_a_few_times(capsys):
    def link(earlier, stage):
        print()
        return sn.Binomial(99, earlier / 100)

    net = sn.Net()
    for k in range(2000):
        chance(net, link, sn.Integer(0, 99), f"x{k}", parents=[f"x{k - 1}" if k else "prev_x1999", "stage"], initial=9)
    assert list(net.iterate(horizon=50).nodes) == [f"x{k}" for k in range(2000)]
    assert len(capsys.readouterr().out) < 2000 * 60
