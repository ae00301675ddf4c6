"""Requisite observations, sufficient recall, interventions and the value of information."""

import io
import json
import random

import networkx as nx
import pytest

import semnet as sn
from semnet.cli.app import run
from semnet.games import grid, kuhn, prisoners_dilemma, stackelberg, tiger

BIT = sn.Finite(0, 1)


def coin(*parents):
    return sn.Bernoulli(0.5)


def random_game(seed, horizon):
    rng, net, names = random.Random(seed), sn.Net(), list("abcdefg")
    for at, name in enumerate(names):
        parents = [p for p in names[:at] if rng.random() < 0.3] + [f"prev_{p}" for p in names if rng.random() < 0.07]
        if name == "e":
            parents = {*parents, *rng.sample([*"abcd", *(f"prev_{p}" for p in names)], 3)}
            net.decision(name, player="ann", actions=BIT, observes=[*sorted(parents), "stage"], initial=0)
        else:
            net.chance(BIT, name=name, parents=parents, initial=coin())(coin)
    net.reward("ann", name="pay", parents=["e", rng.choice("abcdfg")])(lambda *parents: sum(parents))
    return net.iterate(horizon)


@pytest.mark.parametrize("seed", range(25))
def test_requisite_observations_are_those_of_d_separation_on_the_whole_net(seed):
    game = random_game(seed, 1 + seed)
    graph, expected = game.unroll(), set()
    for stage in range(game.horizon):
        seen = set(graph.predecessors(("e", stage)))
        rewards = {node for node in nx.descendants(graph, ("e", stage)) if node[0] == "pay"}
        for name, at in seen:
            if not nx.is_d_separator(graph, {(name, at)}, rewards, seen - {(name, at)} | {("e", stage)}):
                expected.add(name if at == stage else f"prev_{name}")
    assert set(sn.requisite_observations(game, "e")) - {"stage"} == expected


def test_what_limits_the_moves_or_tells_the_time_can_matter():
    net = sn.Net()
    for name in ("lock", "noise"):
        net.chance(BIT, name=name, parents=[])(coin)
    net.deterministic(BIT, name="late")(lambda stage: stage > 2)
    net.decision("a", player="ann", actions=BIT, observes=["lock", "noise", "late"], legal=lambda lock: [0, lock])
    net.reward("ann", name="pay")(lambda a, stage: a * (stage - 2.5))
    assert sn.requisite_observations(net.iterate(6), "a") == ("lock", "late")
    assert sn.requisite_observations(net.iterate(1), "a") == ("lock",)


def test_an_observation_can_matter_through_a_stop():
    net = sn.Net()
    net.chance(BIT, name="mine", parents=[])(coin)
    net.decision("step", player="ann", actions=BIT, observes=["mine"])
    net.stop(name="blast")(lambda step, mine: step == mine)
    net.reward("ann", name="alive")(lambda: 1.0)
    assert [sn.requisite_observations(net.iterate(horizon), "step") for horizon in (1, 2)] == [(), ("mine",)]


def hidden_state(horizon, length, observes=()):
    net = sn.Net()
    net.chance(BIT, name="state", parents=["prev_state", "a"], initial=coin())(coin)
    net.chance(BIT, name="hint", parents=["state"])(coin)
    sn.memory.window(net, "memory", ["a", "hint"], length)
    net.decision("a", player="ann", actions=BIT, observes=["prev_memory", *observes])
    net.reward("ann", name="pay")(lambda a, prev_state: a == prev_state)
    return net.iterate(horizon)


@pytest.mark.parametrize(
    ("horizon", "length", "observes", "sufficient"),
    [
        (1000, None, [], True),
        (100, 99, [], True),
        (100, 98, ["stage"], False),
        (4, 3, [], True),
        (4, 2, ["stage"], False),
        (10**9, 2, ["stage"], False),
        (10**9, 2, ["stage", "prev_state"], True),
        (10**9, 2, ["prev_state"], False),
    ],
)
def test_recall_of_a_hidden_state(horizon, length, observes, sufficient):
    assert bool(sn.sufficient_recall(hidden_state(horizon, length, observes), "ann")) is sufficient


@pytest.mark.parametrize(
    ("observes", "policy", "sufficient"), [([], None, False), (["first"], None, True), ([], "first", False)]
)
def test_two_moves_that_must_match_need_memory(observes, policy, sufficient):
    net = sn.Net()
    net.decision("first", player="ann", actions=BIT)
    net.decision("second", player="ann", actions=BIT, observes=observes, policy=policy)
    net.reward("ann", name="pay")(lambda first, second: first == second)
    recall = sn.sufficient_recall(net.iterate(5), "ann")
    assert bool(recall) is sufficient
    assert sufficient or ("'first'" in recall.reason and "'second'" in recall.reason)


def test_the_absent_minded_driver_lacks_recall_and_poker_players_do_not():
    net = sn.Net()
    net.decision("leave", player="driver", actions=BIT)
    net.stop(name="gone")(lambda leave: leave == 1)
    net.reward("driver", name="pay")(lambda leave, stage: stage * (4 if leave else 1))
    assert "stage" in sn.sufficient_recall(net.iterate(2), "driver").reason
    assert all(sn.sufficient_recall(kuhn.game(), player) for player in kuhn.game().players)


def test_check_shows_both_answers():
    out = io.StringIO()
    assert run(["check", "kuhn", "--json"], out) == 0
    report = json.loads(out.getvalue())
    assert [player["sufficient_recall"] for player in report["players"]] == [True, True]
    assert report["domains"][0]["requisite"] == ["card1"]


def wager():
    net = sn.Net()
    net.chance(BIT, name="rain")(lambda: sn.Bernoulli(0.3))
    net.chance(BIT, name="wet")(lambda rain: sn.Bernoulli(0.8 if rain else 0.1))
    net.chance(BIT, name="noise", parents=[])(coin)
    net.decision("bet", player="ann", actions=BIT)
    net.reward("ann", name="pay")(lambda bet, rain: bet == rain)
    return net.iterate()


def test_setting_a_node_is_not_seeing_it():
    game = wager()
    assert sn.posterior(game, None, "rain", {"wet": 1})[1] == pytest.approx(0.24 / 0.31)
    assert sn.posterior(sn.intervene(game, wet=1), None, "rain", {"wet": 1})[1] == pytest.approx(0.3)
    assert sn.posterior(sn.intervene(game, rain=sn.Bernoulli(0.5)), None, "wet")[1] == pytest.approx(0.45)
    assert sn.posterior(sn.intervene(game, {"bet": lambda rain: rain}), None, "pay").mean == 1


def test_an_intervened_game_is_solved_afresh():
    game = sn.intervene(stackelberg.game(), q1=5)
    leader, follower = stackelberg.game().players
    assert not game.decisions_of(leader)
    solution = sn.solve(game, sn.solvers.LevelK(1), seed=0)
    assert solution.policy("q2", level=1).mean(q1=5) == pytest.approx(2)
    assert follower in game.players


def test_interventions_keep_level_0_and_fixed_nodes():
    absent, never = sn.intervene(grid.game(), present=False), grid.game(presence=0.0)
    assert sn.evaluate(absent, episodes=50) == sn.evaluate(never, episodes=50)
    game = prisoners_dilemma.game()
    alone = sn.intervene(game, move1=game.domains["move1"].choices[0])
    assert [node.name for node in alone.decisions] == ["move2"]
    assert type(alone.level0()["move2"]) is type(game.level0()["move2"])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: sn.intervene(wager(), rian=1), "Did you mean 'rain'"),
        (lambda: sn.intervene(wager(), rain=2), "outside"),
        (lambda: sn.intervene(wager(), rain=lambda wet: wet), "cycle"),
        (lambda: sn.intervene(wager(), pay=sn.Normal()), "cannot be random"),
        (lambda: sn.intervene(tiger.game(), cost=2), "with_parameters"),
        (lambda: sn.value_of_information(wager(), "bet", "pay"), "cycle"),
        (lambda: sn.value_of_information(wager(), "rain", "wet"), "no decision 'rain'"),
        (lambda: sn.sufficient_recall(wager(), "bob"), "no player 'bob'"),
    ],
)
def test_bad_questions_name_their_cause(call, message):
    with pytest.raises(sn.ModelError, match=message):
        call()


@pytest.mark.parametrize(("observation", "worth"), [("rain", 0.3), ("wet", 0.24 + 0.63 - 0.7), ("noise", 0.0)])
def test_the_value_of_information(observation, worth):
    found = sn.value_of_information(wager(), "bet", observation)
    assert (found.value, found.uninformed.value, found.status) == (pytest.approx(worth), pytest.approx(0.7), "exact")
