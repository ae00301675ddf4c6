"""Policies answer questions, move between decisions, combine, and make up profiles."""

import random

import numpy as np
import pytest
from declared import BOOLEAN, patrol

import semnet as sn
from semnet.policies import Network, NetworkPolicy, UniformPolicy, as_profile

BIDS = sn.Integer(0, 2)


def lone(actions, level0=None, **options):
    """The level 0 of a lone decision that observes `cash`."""
    net = sn.Net()
    net.chance(BIDS, name="cash")(lambda: sn.Binomial(2, 0.5))
    net.decision("bid", player="ann", actions=actions, observes="cash", **options)
    net.reward("ann", name="pay")(lambda: 0)
    if level0:
        net.level0("bid")(level0)
    return net.iterate().level0()["bid"]


def duel():
    """Two players share a policy, each seeing its own coin and cost."""
    net = sn.Net()
    for player, cost, sides in [("ann", 1, "ht"), ("bob", 2, "th")]:
        net.parameter(f"{player}_cost", cost)
        net.chance(sn.Finite(*sides), name=f"{player}_coin")(lambda: sn.Categorical({"h": 0.5, "t": 0.5}))
        seen = [f"{player}_coin", f"{player}_cost"]
        net.decision(f"{player}_bid", player=player, actions=BIDS, observes=seen, policy="bid")
        net.reward(player, name=f"{player}_pay")(lambda: 0)
    net.level0("bid")(lambda ann_coin, ann_cost: ann_cost if ann_coin == "h" else 0)
    return net.iterate()


def affordable(cash):
    return range(cash + 1)


def test_level_0_is_declared_or_uniform():
    profile = patrol().iterate().level0()
    assert profile["steal"].probabilities(traffic="busy") == {False: 0, True: 1}
    assert profile["watch"].probabilities(noise=0.3, prev_caught=False) == {False: 0.5, True: 0.5}
    assert profile["steal"].sample(traffic="calm") is False
    assert profile["steal"].mean(traffic="busy") == 1


def test_uniform_play_keeps_to_legal_actions():
    policy = lone(BIDS, legal=affordable)
    assert policy.probabilities(cash=1) == {0: 0.5, 1: 0.5, 2: 0}
    assert policy.mean(cash=1) == 0.5
    assert {policy.sample(cash=1, seed=seed) for seed in range(40)} == {0, 1}


@pytest.mark.parametrize(
    ("actions", "mean"),
    [
        (sn.Real(1, 3), 2),
        (sn.Integer(0, 10**12), 5e11),
        (sn.Finite(1, 2, 6), 3),
        (sn.Vector(40, sn.Real(0, 1)), [0.5] * 40),
        (sn.Product(BIDS, BOOLEAN), [1, 0.5]),
    ],
    ids=str,
)
def test_uniform_play_on_any_bounded_space(actions, mean):
    policy, rng = lone(actions), np.random.default_rng(0)
    assert policy.mean(cash=0) == pytest.approx(mean)
    assert np.mean([policy.sample(cash=0, seed=rng) for _ in range(500)], axis=0) == pytest.approx(mean, rel=0.2)


def test_a_continuous_policy_has_draws_and_a_mean_but_no_list():
    policy = lone(sn.Real(), lambda cash: sn.Normal(cash, 1))
    assert policy.mean(cash=2) == 2
    assert policy.sample(cash=2, seed=1) == policy.sample(cash=2, seed=1) != policy.sample(cash=2, seed=2)
    with pytest.raises(sn.ModelError, match="cannot be listed"):
        policy.probabilities(cash=2)


def test_labels_have_no_mean():
    with pytest.raises(sn.ModelError, match="no mean"):
        lone(sn.Finite("in", "out")).mean(cash=0)


@pytest.mark.parametrize(
    ("observation", "message"),
    [
        ({}, "also observes traffic"),
        ({"trafic": "busy"}, "Did you mean 'traffic'"),
        ({"traffic": "jammed"}, "never observes"),
        ({"traffic": "busy", "fine": 9}, "with_parameters"),
    ],
)
def test_a_bad_observation_is_refused(observation, message):
    with pytest.raises(sn.ModelError, match=message):
        patrol().iterate().level0()["steal"].probabilities(**observation)


@pytest.mark.parametrize("question", ["probabilities", "sample"])
@pytest.mark.parametrize(
    ("level0", "legal", "message"),
    [
        (lambda: 7, None, "outside"),
        (lambda cash: 1 // cash, None, "ZeroDivisionError"),
        (lambda: 2, affordable, "not legal"),
        (None, lambda: (), "no action"),
        (None, lambda: True, "collection"),
    ],
)
def test_a_failing_policy_names_its_decision_and_observation(question, level0, legal, message):
    with pytest.raises(sn.RunError, match=f"'bid'.*'cash': 0.*{message}"):
        getattr(lone(BIDS, level0, legal=legal), question)(cash=0)


def test_a_shared_policy_matches_observations_by_position():
    profile = duel().level0()
    assert profile["ann_bid"].mean(ann_coin="h") == 1
    assert profile["bob_bid"].mean(bob_coin="h") == 2
    assert profile["bob_bid"].mean(bob_coin="t") == 0


def test_a_function_reads_the_parameters_of_the_game_it_plays_in():
    game = patrol().iterate()
    timid = as_profile(game, {"steal": lambda fine: fine < 5})
    assert timid["steal"].mean(traffic="calm") == 1
    assert as_profile(game.with_parameters(fine=8), timid)["steal"].mean(traffic="calm") == 0


def test_a_table_keeps_its_meaning_where_labels_come_in_another_order():
    table = sn.TablePolicy(lone(sn.Finite("a", "b")).domain, [[1, 0], [0.25, 0.75], [0, 1]], np.array([0, 0, 1]))
    moved = table.on(lone(sn.Finite("b", "a"), legal=lambda cash: ["a", "b"] if cash else ["b"]).domain)
    assert moved.probabilities(cash=1) == {"a": 0.25, "b": 0.75}
    assert moved.probabilities(cash=0) == {"a": 0, "b": 1}
    assert [moved.is_off_path(cash=cash) for cash in range(3)] == [False, False, True]
    with pytest.raises(sn.ModelError, match=r"(?s)cannot serve.*expected.*given"):
        table.on(lone(BIDS).domain)


def test_a_network_plays_its_best_legal_action():
    network = Network.of([(np.array([[0.0, 0.0, -1.0]]), np.array([0.0, 1.0, 5.0]))], [0.0], [1.0])
    policy = NetworkPolicy(lone(BIDS, legal=affordable).domain, network)
    assert [policy.sample(cash=cash) for cash in range(3)] == [0, 1, 2]


def test_trembles_and_mixtures_blend_their_parts():
    thrifty = lone(BIDS, lambda: 0, legal=affordable)
    trembling = sn.Trembling(thrifty.domain, thrifty, 0.2)
    mixture = sn.Mixture(thrifty.domain, [0.5, 0.5], [trembling, UniformPolicy(thrifty.domain)])
    assert trembling.probabilities(cash=1) == pytest.approx({0: 0.9, 1: 0.1, 2: 0})
    assert mixture.probabilities(cash=1) == pytest.approx({0: 0.7, 1: 0.3, 2: 0})
    assert mixture.mean(cash=1) == pytest.approx(0.3)
    assert np.mean([mixture.sample(cash=1, seed=seed) for seed in range(1000)]) == pytest.approx(0.3, abs=0.05)


def test_a_composite_policy_moves_with_its_parts():
    game = duel()
    ann = game.level0()["ann_bid"]
    composite = sn.Mixture(ann.domain, [1], [sn.Trembling(ann.domain, ann, 0.5)])
    assert composite.on(game.domains["bob_bid"]).mean(bob_coin="h") == pytest.approx(1.5)


@pytest.mark.parametrize(
    "make",
    [
        lambda p: sn.Trembling(p.domain, p, 1.5),
        lambda p: sn.Trembling(p.domain, lambda: 0, 0.1),
        lambda p: sn.Trembling(p, p, 0.1),
        lambda p: sn.Trembling((free := lone(sn.Real(), lambda: 0)).domain, free, 0.1),
        lambda p: sn.Mixture(p.domain, [0.5, 0.6], [p, p]),
        lambda p: sn.Mixture(p.domain, [0.5, 0.5], [p]),
        lambda p: sn.Mixture(p.domain, [1], [lone(sn.Finite(2, 1, 0))]),
        lambda p: sn.TablePolicy(p.domain, np.eye(2)),
        lambda p: sn.TablePolicy(p.domain, 2 * np.eye(3)),
        lambda p: sn.TablePolicy(p.domain, [[1], [0, 1]]),
        lambda p: sn.TablePolicy(p.domain, np.eye(3), np.zeros(2)),
    ],
)
def test_a_malformed_policy_is_refused(make):
    policy = lone(BIDS, legal=affordable)
    with pytest.raises(sn.ModelError):
        make(policy)


@pytest.mark.parametrize(
    ("given", "means"),
    [
        (None, (1, 2)),
        ({"bob_bid": 0}, (1, 0)),
        ({"ann": sn.Bernoulli(0.5)}, (0.5, 2)),
        ({"bob_bid": 1, "bid": lambda ann_cost: 2 - ann_cost}, (1, 1)),
        ({"bid": lambda ann_cost: 2 - ann_cost}, (1, 0)),
    ],
)
def test_a_profile_is_keyed_by_decision_policy_or_player(given, means):
    profile = as_profile(duel(), given)
    assert (profile["ann_bid"].mean(ann_coin="h"), profile["bob_bid"].mean(bob_coin="h")) == means


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ([True], "maps decisions"),
        ({"stael": True}, "Did you mean 'steal'"),
        ({"steal": "yes"}, "not an action"),
        ({"steal": lambda watch: not watch}, "does not observe"),
        ({"steal": lambda: random.random() < 0.5}, "own random numbers"),
    ],
)
def test_a_bad_profile_is_refused(given, message):
    with pytest.raises(sn.ModelError, match=message):
        as_profile(patrol().iterate(), given)
