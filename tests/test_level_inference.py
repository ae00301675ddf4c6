"""Posteriors over levels, against closed forms, brute force and frequencies."""

import itertools
import math

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import semnet as sn
from semnet.games import grid, prisoners_dilemma
from semnet.solvers import LevelK

BIT = sn.Finite(0, 1)
COINS = {"low": sn.Categorical({0: 0.8, 1: 0.2}), "high": sn.Categorical({0: 0.3, 1: 0.7})}
RATES = np.array([0.2, 0.7])


def signal_game(real=False, horizon=6, stop=False):
    """A sender who may be absent plays bits, and a watcher gets faulty readings of them."""
    net = sn.Net("signal")
    net.chance(sn.Finite(False, True), name="there", once=True)(lambda: sn.Bernoulli(0.6))
    net.decision("bit", player="sender", actions=BIT, observes=["prev_bit"], initial=0)
    net.deterministic(BIT, name="sent")(lambda bit, there: bit if there else 0)
    if real:
        net.chance(sn.Real(), name="heard", initial=0.0)(lambda sent: sn.Normal(sent, 0.5))
    else:
        sn.memory.noisy(net, "heard", "sent", 0.1, initial=0)
    net.decision("guess", player="watcher", actions=BIT, observes=["prev_heard"])
    net.reward("watcher", name="right")(lambda guess, sent: guess == sent)
    net.reward("sender", name="wrong")(lambda guess, sent: guess != sent)
    if stop:
        net.stop(name="done")(lambda sent: sent == 1)
    return net.iterate(horizon=horizon)


def closed_form(heard, rates, real):
    """The joint posterior `[episode, stage, type, there]` where bits are independent."""

    def given(sent):
        return stats.norm.pdf(heard, sent, 0.5) if real else np.where(heard == sent, 0.9, 0.1)

    rate = np.outer(rates, [0, 1])
    each = given(1)[..., None, None] * rate + given(0)[..., None, None] * (1 - rate)
    joint = np.where(np.isnan(heard)[..., None, None], 1, each).cumprod(axis=1) * [0.4, 0.6]
    return joint / joint.sum(axis=(2, 3), keepdims=True)


@pytest.mark.parametrize("real", [False, True])
def test_hidden_moves_give_the_closed_form_exactly(real):
    game = signal_game(real)
    log = sn.simulate(game, {"bit": COINS["high"]}, episodes=40, seed=1)
    found = sn.infer_levels(game, COINS, log, "sender", observer="watcher", once="there", tremble=0.1)
    assert found.status == "exact"
    expected = closed_form(log["heard"].astype(float), 0.9 * RATES + 0.05, real)
    np.testing.assert_allclose(found.joint, expected, atol=1e-12)
    np.testing.assert_allclose(found.probability("high", there=True), expected[..., 1, 1], atol=1e-12)


def test_sampling_agrees_with_the_closed_form():
    net = sn.Net("drift")
    net.decision("push", player="sender", actions=BIT)
    net.chance(sn.Real(), name="place", initial=0.0)(lambda prev_place, push: sn.Normal(prev_place + push, 0.5))
    net.chance(sn.Real(), name="read")(lambda place: sn.Normal(place, 0.5))
    net.reward("sender", name="pay")(lambda place: place)
    game = net.iterate(horizon=3)
    log = sn.simulate(game, episodes=20, seed=2, nodes="read")
    found = sn.infer_levels(game, {"idle": 0, "busy": 1}, log, "sender", tremble=0.1, particles=20_000)
    covariance = 0.25 * (np.minimum.outer(*[np.arange(1, 4)] * 2) + np.eye(3))
    likelihoods = np.zeros((20, 2))
    for pushes in map(np.array, itertools.product([0, 1], repeat=3)):
        chances = [np.where(pushes == meant, 0.95, 0.05).prod() for meant in (0, 1)]
        likelihoods += np.outer(stats.multivariate_normal(pushes.cumsum(), covariance).pdf(log["read"]), chances)
    assert found.status == "estimate"
    np.testing.assert_allclose(found.probability("busy")[:, -1], likelihoods[:, 1] / likelihoods.sum(axis=1), atol=0.03)


def test_a_hidden_chain_agrees_with_variable_elimination():
    game = signal_game()
    types = {
        "sticky": lambda prev_bit: sn.Categorical({prev_bit: 0.9, 1 - prev_bit: 0.1}),
        "flip": lambda prev_bit: 1 - prev_bit,
    }
    heard = [1, 0, 1, 1, 0, 1]
    log = pd.DataFrame({"episode": 0, "stage": range(6), "heard": heard})
    found = sn.infer_levels(game, types, log, "sender", prior={"sticky": 3, "flip": 1}, tremble=0.05)
    logs = [
        sn.posterior(game, {"bit": t}, "there", {"heard": heard}, tremble=0.05).log_evidence for t in types.values()
    ]
    assert found.probability("flip")[0, -1] == pytest.approx(1 / (1 + 3 * math.exp(logs[0] - logs[1])))


def test_a_file_with_gaps_short_episodes_and_repeats_keeps_its_order(tmp_path):
    path = tmp_path / "log.csv"
    path.write_text("episode,stage,heard\nb,0,1\nb,1,\nb,2,1\na,0,0\nc,0,1\nc,2,1\nd,0,0\n")
    found = sn.infer_levels(signal_game(), COINS, path, "sender", once="there", tremble=0)
    long, short = [1, np.nan, 1], [0, np.nan, np.nan]
    np.testing.assert_allclose(found.joint, closed_form(np.array([long, short, long, short]), RATES, False))
    frame = found.to_frame()
    assert "".join(frame["episode"]) == "bbbacccd"
    assert list(frame) == ["episode", "stage", "low", "high", "there=False", "there=True"]


def test_a_subject_keeps_its_type_across_episodes():
    log = pd.DataFrame({"subject": ["ann", "bo", "ann"], "episode": [0, 0, 1], "stage": 0, "bit": [1, 1, 1]})
    found = sn.infer_levels(signal_game(), COINS, log, "sender", tremble=0)
    np.testing.assert_allclose(found.probability("high")[:, 0], [7 / 9, 7 / 9, 49 / 53])


def test_that_play_goes_on_is_evidence():
    log = pd.DataFrame({"episode": 0, "stage": [0, 1, 2], "guess": 0})
    found = sn.infer_levels(signal_game(stop=True), COINS, log, "sender", observer="watcher", tremble=0)
    survives = 0.4 + 0.6 * (1 - RATES) ** 2
    np.testing.assert_allclose(found.probabilities[0, -1], survives / survives.sum())


def test_an_observer_learns_nothing_from_hidden_columns_or_its_own_policy():
    game = signal_game()
    log = sn.simulate(game, {"guess": lambda prev_heard: prev_heard}, episodes=5).to_frame()
    asked = {"observer": "watcher", "profile": {"guess": 0}, "tremble": 0}
    full = sn.infer_levels(game, COINS, log, "sender", **asked)
    bare = sn.infer_levels(game, COINS, log[["episode", "stage", "heard"]], "sender", tremble=0)
    np.testing.assert_allclose(full.joint, bare.joint)


def test_a_type_may_be_a_mixture():
    game = signal_game()
    parts = [sn.policies.as_profile(game, {"bit": coin})["bit"] for coin in COINS.values()]
    types = {"either": sn.Mixture(game.domains["bit"], (0.25, 0.75), tuple(parts)), "low": COINS["low"]}
    log = pd.DataFrame({"episode": 0, "stage": [0, 1], "bit": 1})
    either = 0.25 * 0.04 + 0.75 * 0.49
    found = sn.infer_levels(game, types, log, "sender", tremble=0)
    assert found.probability("either")[0, -1] == pytest.approx(either / (either + 0.04))


def test_the_tracker_agrees_with_the_whole_log():
    game = signal_game(stop=True)
    log = sn.simulate(game, {"bit": COINS["low"]}, episodes=12, seed=3)
    asked = {"observer": "watcher", "once": "there"}
    found = sn.infer_levels(game, COINS, log, "sender", **asked)
    tracker = sn.LevelTracker(game, COINS, "sender", episodes=12, **asked)
    np.testing.assert_allclose(tracker.probability(there=True), 0.6)
    for stage in range(game.horizon):
        tracker.update({name: log[name][:, stage] for name in log.names})
        np.testing.assert_allclose(tracker.joint, found.joint[:, stage])
    with pytest.raises(sn.ModelError, match="seen them all"):
        tracker.update({})


def test_levels_come_from_a_solution():
    game = prisoners_dilemma.game(horizon=3)
    solution = sn.solve(game, LevelK(1))
    found = sn.infer_levels(game, solution, sn.simulate(game, solution.profile(player2=1)), "player2")
    np.testing.assert_allclose(found.probability(1)[0], [0.5, 0.5, 0.995])


def test_the_posterior_is_calibrated_on_the_grid():
    game = grid.game(sensor_noise=0.01, presence=0.5, q3_max=0.05)
    types = {"drifts": game.level0()["setting"], "still": 1}
    stated, true = [], []
    for seed, (name, policy) in enumerate(types.items()):
        frame = sn.simulate(game, {"setting": policy}, episodes=150, seed=seed).to_frame().query("stage < 3")
        found = sn.infer_levels(game, types, frame, "attacker", observer="defender", once="present", particles=256)
        stated.append(found.probability("drifts", present=True)[:, -1])
        true.append(frame.query("stage == 0")["present"].to_numpy() & (name == "drifts"))
    stated, true = np.concatenate(stated), np.concatenate(true)
    assert np.mean((stated - true) ** 2) < 0.7 * true.var()
    for inside in (stated < 0.3, stated >= 0.3):
        assert abs((true - stated)[inside].sum()) < 3 * math.sqrt((stated * (1 - stated))[inside].sum())


def test_a_log_of_all_that_a_player_sees_is_exact_in_a_continuous_game():
    game = grid.game()
    log = sn.simulate(game, episodes=2, nodes=["V2", "V3", "m", "drift", "reply", "setting"])
    found = sn.infer_levels(
        game, {0: game.level0(), "random": sn.Categorical(dict.fromkeys(range(-5, 6), 1 / 11))}, log, "attacker"
    )
    assert found.status == "exact"
    np.testing.assert_allclose(found.probability("random")[:, 1], 1 / (1 + (11 * 0.99 + 0.01) ** 2))


def test_noiseless_readings_of_hidden_noise_are_refused():
    game = grid.game()
    with pytest.raises(sn.ModelError, match="V2_read|V3_read|P1_read|Q1_read"):
        sn.infer_levels(game, {0: game.level0()}, sn.simulate(game), "attacker", observer="defender")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"types": {"zero": 0}, "tremble": 0}, "No type explains 'bit' at stage 1 of episode 7"),
        ({"types": []}, "dictionary of policies"),
        ({"player": "sendr"}, "sender"),
        ({"observer": "nobody"}, "nobody"),
        ({"observer": "watcher"}, "none of the nodes"),
        ({"once": "heard"}, "keep one value"),
        ({"prior": {"middle": 1}}, "middle"),
        ({"prior": [1, -1]}, "0 or more"),
        ({"tremble": 2}, "probability"),
    ],
)
def test_mistakes_are_named(arguments, message):
    log = pd.DataFrame({"episode": 7, "stage": [0, 1], "bit": [0, 1]})
    with pytest.raises(sn.ModelError, match=message):
        sn.infer_levels(signal_game(), **({"types": COINS, "data": log, "player": "sender"} | arguments))
