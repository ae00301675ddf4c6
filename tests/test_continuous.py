"""The learner of real actions, against closed forms and the Riccati equation."""

import numpy as np
import pytest
from scipy.linalg import solve_discrete_are

import semnet as sn
from semnet.games import auction
from semnet.policies import Mixture, as_profile
from semnet.solvers import LevelK, Sarsa
from semnet.solving.method import Task


def learned(game, **settings):
    return sn.solve(game, LevelK(1, method=Sarsa(**settings)), threads=1)


def one_shot(reward, actions, level0=None):
    net = sn.Net("choice")
    net.chance(sn.Real(0, 1), name="x")(lambda: sn.Uniform(0, 1))
    net.decision("a", player="p", actions=actions, observes=["x"])
    if level0 is not None:
        net.level0("a")(lambda: level0)
    net.reward("p", name="r")(reward)
    return net.iterate()


@pytest.fixture(scope="module")
def bids():
    return sn.solve(auction.game(), LevelK(2), threads=1)


@pytest.mark.parametrize(("level", "earns"), [(1, 1 / 12), (2, 1 / 6)])
def test_bidders_bid_half_their_value(bids, level, earns):
    values = np.linspace(0, 1, 21)
    assert [bids.policy("bid1", level=level).mean(value1=v) for v in values] == pytest.approx(values / 2, abs=0.02)
    assert bids.values(bidder1=level, bidder2=level - 1)["bidder1"].value == pytest.approx(earns, abs=0.002)


def test_an_actor_survives_a_file(bids, tmp_path):
    bids.save(tmp_path / "bids.semnet")
    loaded = sn.load(tmp_path / "bids.semnet", auction.game())
    assert loaded.policy("bid2", level=2).mean(value2=0.3) == bids.policy("bid2", level=2).mean(value2=0.3)


def test_an_unstable_system_is_held_nearly_as_cheaply_as_by_the_riccati_gain():
    a, b, eye = np.array([[1.2, 0.5], [0, 1.1]]), np.array([[0.0], [1.0]]), np.eye(2)
    net = sn.Net("regulator")

    @net.chance(sn.Vector(2), initial=sn.MultivariateNormal(np.zeros(2), eye))
    def x(prev_x, u):
        return sn.MultivariateNormal(a @ prev_x + b @ u, 0.09 * eye)

    net.decision("u", player="p", actions=sn.Vector(1), observes=["prev_x"])
    net.level0("u")(lambda: np.zeros(1))
    net.reward("p", name="cost")(lambda prev_x, u: -(prev_x @ prev_x + u @ u))
    game = net.iterate(horizon=30, discount=0.8)
    p = solve_discrete_are(0.8**0.5 * a, 0.8**0.5 * b, eye, np.eye(1))
    optimum = -np.trace(p) * (1 + 0.09 * 0.8 / 0.2)
    assert sn.evaluate(game, learned(game).profile(p=1))["p"].value == pytest.approx(optimum, rel=0.03)


@pytest.mark.parametrize(
    ("reward", "actions", "level0", "best", "tolerance"),
    [
        (lambda a, x: -abs(a - np.sin(6 * x)), sn.Real(-2, 2), None, lambda x: np.sin(6 * x), 0.05),
        (lambda a, x: -((a - 500 - 100 * x) ** 2), sn.Real(), 0.0, lambda x: 500 + 100 * x, 0.5),
        (lambda a, x: a * (x - 2), sn.Real(0), 1.0, lambda x: 0, 0.01),
        (lambda a, x: max(1 - 9 * (a - 0.4) ** 2, 2 - 200 * (a - 0.9) ** 2), sn.Real(0, 1), None, lambda x: 0.9, 0.01),
    ],
    ids=["curved", "far from level 0", "at a bound", "the higher of two peaks"],
)
def test_the_best_action_is_found(reward, actions, level0, best, tolerance):
    policy = learned(one_shot(reward, actions, level0), max_stages=2e6).policy("a", level=1)
    points = [0.1, 0.3, 0.5, 0.7, 0.9]
    assert [policy.mean(x=x) for x in points] == pytest.approx([best(x) for x in points], abs=tolerance)


def test_numbers_that_nearly_stand_in_for_each_other_are_told_apart():
    game = one_shot(lambda a, x: -((a[0] + a[1] - x) ** 2) - 0.02 * (a[1] - 0.5) ** 2, sn.Vector(2, sn.Real(-1, 1)))
    assert learned(game, max_stages=1e6).policy("a", level=1).mean(x=0.2) == pytest.approx([-0.3, 0.5], abs=0.01)


def test_a_finite_decision_is_learned_with_a_real_one():
    net = sn.Net("entry")
    net.chance(sn.Finite(1, 3), name="demand")(lambda: sn.Categorical({1: 0.5, 3: 0.5}))
    net.decision("enter", player="firm", actions=sn.Finite(False, True), observes=["demand"])
    net.decision("price", player="firm", actions=sn.Real(0, 4), observes=["demand", "enter"])
    net.reward("firm", name="profit")(lambda enter, price, demand: enter * (price * (demand - price) - 1))
    solution = learned(net.iterate(), max_stages=1e6)
    assert [solution.policy("enter", level=1).mean(demand=d) for d in (1, 3)] == [0, 1]
    assert solution.policy("price", level=1).mean(demand=3, enter=True) == pytest.approx(1.5, abs=0.02)


def test_a_mixture_of_opponents_is_answered_in_its_proportions():
    net = sn.Net("match")
    for name in "ab":
        net.decision(name, player=name, actions=sn.Real(0, 1))
    net.reward("a", name="r")(lambda a, b: -((a - b) ** 2))
    net.reward("b", name="nothing")(lambda: 0.0)
    game = net.iterate()
    parts = tuple(as_profile(game, {"b": action})["b"] for action in (0.0, 1.0))
    believed = game.level0() | {"b": Mixture(game.domains["b"], (0.8, 0.2), parts)}
    assert Sarsa().respond(Task(game, "a", believed)).policies["a"].mean() == pytest.approx(0.2, abs=0.01)


def test_what_it_cannot_do_is_said():
    game = one_shot(lambda a: a, sn.Real(), 0.0)
    with pytest.raises(sn.SolverError, match="grows without limit"):
        learned(game)
    with pytest.raises(sn.SolverError, match="precision"):
        Sarsa().respond(Task(game, "p", game.level0(), precision=1.0))
    assert learned(auction.game(), max_stages=1000).rung("bidder1", 1).quality == "not converged"
