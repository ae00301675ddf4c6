"""What a newcomer writes either works, or is refused with the way to put it right."""

import numpy as np
import pytest
from declared import BOOLEAN, patrol

import semnet as sn
from semnet.engine.routes import Router, routes
from semnet.games import centipede, grid, kuhn
from semnet.solvers import QRE, LevelK
from semnet.solvers.models import sweeps

PRIZES = {"ann": 1, "bob": 2}


def values(net):
    return {player: found.value for player, found in sn.evaluate(net.iterate()).items()}


def test_a_closure_over_a_loop_variable_is_refused():
    net = sn.Net()
    for who in PRIZES:
        net.reward(who, name=f"to_{who}")(lambda: PRIZES[who])  # noqa: B023
    with pytest.raises(sn.ModelError, match=r"(?s)reads 'who'.*'ann' in one copy and 'bob'.*who=who"):
        net.iterate()


@pytest.mark.parametrize("body", ["PRIZES[who]", "prize()", "[PRIZES[who] for _ in 'a'][0]"])
def test_a_global_loop_variable_is_refused(body):
    net = sn.Net()
    source = f"def prize(): return PRIZES[who]\nfor who in PRIZES: net.reward(who, name=who)(lambda: {body})"
    exec(source, {"net": net, "PRIZES": PRIZES})
    with pytest.raises(sn.ModelError, match="reads 'who'"):
        net.iterate()


def test_loops_that_bind_their_variable_pass():
    net = sn.Net()

    def add(who):
        net.reward(who, name=f"helped_{who}")(lambda: PRIZES[who])

    for who in PRIZES:
        weights = {"each": np.ones(2)}

        def total(numbers):
            return numbers.sum()

        net.reward(who, name=f"bound_{who}")(lambda who=who: PRIZES[who] * total(weights["each"]))  # noqa: B023
        add(who)
    assert values(net) == {"ann": 3, "bob": 6}


def test_legal_parents_serve_a_loop():
    net = sn.Net()
    for who, most in PRIZES.items():
        net.deterministic(sn.Integer(0, 2), name=f"cash_{who}")(lambda most=most: most)
        seen = {"observes": [f"cash_{who}"], "legal_parents": [f"cash_{who}"]}
        net.decision(f"bid_{who}", player=who, actions=sn.Integer(0, 2), legal=lambda left: range(left + 1), **seen)
        net.reward(who, name=f"to_{who}", parents=[f"bid_{who}"])(lambda bid: bid)
    assert values(net) == pytest.approx({"ann": 0.5, "bob": 1.0})
    net.decision("more", player="ann", actions=BOOLEAN, legal=lambda left: [True])
    with pytest.raises(sn.ModelError, match="legal_parents="):
        net.iterate()


def test_a_tuple_of_actions_is_refused_unless_it_is_in_a_list():
    def game(actions):
        net = sn.Net()
        net.decision("act", player="firm", actions=actions)
        net.reward("firm", name="gain")(lambda act: act == "violate")
        return net.iterate()

    with pytest.raises(sn.ModelError, match=r"Finite\(\*actions\)"):
        game(sn.Finite(("comply", "violate")))
    assert game(sn.Finite([(0, 1)])).domains["act"].choices == ((0, 1),)


@pytest.mark.parametrize(
    ("space", "probabilities", "hint"),
    [
        (sn.Finite("a", "b"), [0.5, 0.5], "A list gives the probabilities of 0, 1"),
        (sn.Finite(("a", "b")), {"a": 0.5, "b": 0.5}, "A tuple is one label"),
    ],
)
def test_outcomes_that_all_miss_the_space_are_refused(space, probabilities, hint):
    net = sn.Net()
    net.chance(space, name="kind")(lambda: sn.Categorical(probabilities))
    with pytest.raises(sn.ModelError, match=hint):
        net.iterate()


@pytest.mark.parametrize(("space", "value", "hint"), [(sn.Finite((1, 2)), 1, "A tuple"), (BOOLEAN, None, "no return")])
def test_a_value_outside_its_space_names_the_likely_cause(space, value, hint):
    net = sn.Net()
    net.deterministic(space, name="x")(lambda: value)
    with pytest.raises(sn.RunError, match=hint):
        sn.simulate(net.iterate())


def test_near_misses_of_a_call_say_what_to_write():
    game = patrol().iterate(2)
    with pytest.raises(sn.ModelError, match="Categorical"):
        sn.evaluate(game, {"steal": {True: 0.3, False: 0.7}})
    with pytest.raises(sn.ModelError, match=r"argument of net\.iterate"):
        game.with_parameters(horizon=3)
    with pytest.raises(sn.ModelError, match=r"its \.profile"):
        sn.simulate(kuhn.game(), sn.solve(kuhn.game(), QRE(1)))


def test_a_policy_is_a_frame():
    net = sn.Net()
    cells = sn.Finite((0, 1), (1, 0))
    net.deterministic(cells, name="cell")(lambda: (0, 1))
    net.decision("move", player="ann", actions=cells, observes=["cell", "stage"])
    net.decision("blind", player="ann", actions=BOOLEAN)
    net.level0("move")(lambda cell, stage: cell if stage else (0, 1))
    net.reward("ann", name="gain")(lambda: 0)
    level0 = net.iterate(2).level0()
    frame = level0["move"].to_frame()
    assert frame.index.names == ["cell", "stage"]
    assert frame.to_numpy().tolist() == [[1, 0], [1, 0], [1, 0], [0, 1]]
    assert level0["blind"].to_frame().to_numpy().tolist() == [[0.5, 0.5]]
    with pytest.raises(sn.ModelError, match="one observation"):
        grid.game().level0()["move"].to_frame()


def chance_after_a_uniform(function):
    net = sn.Net()
    net.chance(sn.Real(), name="u")(lambda: sn.Uniform())
    net.chance(sn.Real(), name="x")(function)
    return net.iterate(5)


@pytest.mark.parametrize("family", [sn.Bernoulli, sn.Normal])
def test_a_value_on_one_branch_and_a_distribution_on_another_compile(family):
    game = chance_after_a_uniform(lambda u: 0 if u < 0.5 else family(u))
    assert routes(game)["x"].kind == "compiled"
    fast, slow = (sn.simulate(game, episodes=40, route=route)["x"] for route in (None, "interpreter"))
    assert fast == pytest.approx(slow)


def test_a_fixed_poisson_rate_compiles_one_sampler():
    fixed, varying = map(chance_after_a_uniform, [lambda: sn.Poisson(2.0), lambda u: sn.Poisson(2 * u)])
    assert len(Router.of(fixed).node("x").ops) < len(Router.of(varying).node("x").ops) / 2
    fast, slow = (sn.simulate(fixed, episodes=200, route=route)["x"] for route in (None, "interpreter"))
    assert (fast == slow).all()


def test_levels_are_swept_once_for_each_precision(monkeypatch):
    swept, sweep, game = [], sweeps._levels, centipede.game()
    monkeypatch.setattr(sweeps, "_levels", lambda *given: swept.append(given[-1]) or sweep(*given))
    found = [sweeps.logit_levels(game, LevelK(2, precision=precision)) for precision in (1, 2, 1)]
    assert swept == [1, 2]
    assert (found[0] == found[2]).all()
    assert (found[0] != found[1]).any()


def test_a_node_may_change_the_vector_that_it_is_given():
    net = sn.Net()

    @net.deterministic(sn.Vector(2), initial=[0.0, 0.0])
    def x(prev_x):
        prev_x[0] += 1
        return prev_x

    net.reward("me", name="pay")(lambda x, prev_x: x[0] - prev_x[0])
    game = net.iterate(3)
    assert sn.evaluate(game)["me"].value == sn.evaluate(game, episodes=2)["me"].value == 3
