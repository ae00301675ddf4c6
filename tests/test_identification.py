"""The pipeline from states or a log to profiles, and its command."""

import io
import json

import numpy as np
import pandas as pd
import pytest
from scipy import linalg

import semnet as sn
from semnet.cli.app import run
from semnet.games import vehicle
from semnet.identification import Experiment, Plant
from semnet.policies import LinearPolicy

NASH = np.array([[0.044081, -0.182476, 3.665827, -4.845440]])
LEVELS = np.array([[-0.041799, 0.042243, -1.205015, 1.406978], [-0.034464, 0.038872, -0.942421, 1.244450]])
GAINS, SPREADS = vehicle.TABLE_1
PLANT = Plant(vehicle.A + vehicle.B @ NASH, vehicle.K)


def command(*arguments):
    out = io.StringIO()
    status = run(list(map(str, arguments)), out)
    return status, json.loads(out.getvalue()) if "--json" in arguments else out.getvalue()


def table(windows, columns=("x[0]", "x[1]", "x[2]", "x[3]")):
    frames = [pd.DataFrame(x, columns=columns).assign(time=t, window=i) for i, (t, x) in enumerate(windows)]
    return pd.concat(frames, ignore_index=True)


def by_third_entry(found):
    return np.array(sorted((profile.gain[0] for profile in found.profiles), key=lambda gain: -gain[2]))


def test_the_experiment_follows_the_matrix_exponential():
    experiment = Experiment(PLANT, GAINS, SPREADS / 3, windows=3, samples=50)
    for (times, states), gain in zip(experiment, experiment.gains, strict=True):
        loop = vehicle.A + vehicle.B @ NASH + vehicle.K @ gain
        np.testing.assert_allclose(states[-1], linalg.expm(loop * times[-1]) @ states[0], atol=1e-10)
    assert experiment.worst_error(GAINS[1:]) == pytest.approx(0.51)


def test_the_command_finds_the_five_attackers_of_table_1(tmp_path):
    status, found = command("identify", "vehicle", "--samples", 60, "--out", tmp_path, "--json")
    gains = np.array([profile["gain"] for profile in found["profiles"]])
    assert (status, gains.shape) == (0, (5, 4))
    assert abs(gains[:, None] - GAINS).max(axis=2).min(axis=0).max() < 0.03
    assert all(abs(profile["share"] - 0.2) < 0.05 for profile in found["profiles"])
    assert all(sum(profile["levels"].values()) == pytest.approx(1) for profile in found["profiles"])
    best = found["best_defence"]
    assert best["value"] > best["nash_value"] > best["lqr_value"]
    assert all((tmp_path / name).read_bytes().startswith(b"\x89PNG") for name in ("annealing.png", "similarity.png"))
    assert len(pd.read_csv(tmp_path / "windows.csv")) == 1000


@pytest.mark.parametrize("estimator", ["prediction-error", "rls"])
def test_attackers_who_play_levels_are_recognised(estimator):
    experiment = Experiment(PLANT, LEVELS, [0.02, 0.02], windows=40, samples=200, seed=1)
    found = sn.identify(vehicle.game(), experiment, estimator=estimator)
    assert [max(p.levels, key=p.levels.get) for p in sorted(found.profiles, key=lambda p: p.gain[0, 2])] == ["0", "1-4"]
    assert len({(window.profile, active) for window, active in zip(found.windows, experiment.active, strict=True)}) == 2


@pytest.mark.parametrize("marks", ["clock set back", "none"])
def test_a_log_with_uneven_times_and_gaps(tmp_path, marks):
    experiment = Experiment(PLANT, GAINS[[0, 4]], [0.02, 0.02], windows=16, samples=200, step=0.004, sensor_noise=1e-4)
    frame = table(experiment, ["lean rate", "steer rate", "lean", "steer"])
    frame = frame[(frame.index % 200 == 0) | (np.random.default_rng(0).random(len(frame)) < 0.7)].drop(
        range(100, 130), errors="ignore"
    )
    frame.iloc[20, 1] = np.nan
    if marks == "none":
        frame["time"] += frame["window"] * 0.8
    frame.drop(columns="window").to_csv(tmp_path / "log.csv", index=False)
    found = sn.identify(vehicle.game(), tmp_path / "log.csv")
    np.testing.assert_allclose(by_third_entry(found), GAINS[[0, 4]], atol=0.03)
    assert sum(window.estimate.determined for window in found.windows) in (16, 17)
    assert "1 of" in " ".join(found.notes)


def test_a_log_from_simulate_shows_which_defence_was_played(tmp_path):
    log = tmp_path / "log.csv"
    assert command("simulate", "vehicle", "--episodes", 3, "--csv", log)[0] == 0
    status, text = command("identify", "vehicle", log, "--out", tmp_path)
    assert status == 0
    assert "1 profile in 3 windows, against the defence 0.01968, -0.1704, 2.766, -4.276" in text
    assert "-0.0418, 0.04224, -1.205, 1.407" in text
    assert "0 (1.00)" in text


@pytest.mark.parametrize("attackers", [GAINS[[0, 2, 4]], np.zeros((1, 4))])
def test_attackers_who_never_vary(attackers):
    experiment = Experiment(PLANT, attackers, [0] * len(attackers), windows=20, samples=60, step=0.01)
    found = sn.identify(vehicle.game(), experiment)
    np.testing.assert_allclose(by_third_entry(found), attackers, atol=1e-4)
    assert not found.notes


def test_a_wrong_defence_is_pointed_out():
    windows = list(Experiment(PLANT, GAINS[:1], [0.01], windows=3, samples=300, sensor_noise=1e-4))
    assert not any("defence" in note for note in sn.identify(vehicle.game(), windows).notes)
    assert any("do not fit" in note for note in sn.identify(vehicle.game(), windows, defence="level 0").notes)


def test_attackers_with_their_own_input_are_told_apart(tmp_path):
    game = vehicle.taking_turns([vehicle.K, [[1], [0], [0], [0]], vehicle.K / 2], window=100, turns=1)
    plant = Plant(PLANT.drift, np.hstack([vehicle.K, [[1], [0], [0], [0]]]))
    attackers = [[GAINS[0], np.zeros(4)], [np.zeros(4), GAINS[1]]]
    windows = Experiment(plant, attackers, [0, 0], windows=40, samples=300, step=0.003, sensor_noise=1e-5)
    first, second = sorted(sn.identify(game, windows, defence=NASH).profiles, key=lambda profile: min(profile.alone))
    assert (list(first.alone), list(second.alone)) == (["d1", "d3"], ["d2"])
    np.testing.assert_allclose([first.alone["d3"][0], second.alone["d2"][0]], [2 * GAINS[0], GAINS[1]], atol=0.01)


def test_turns_are_found_inside_simulated_episodes(tmp_path):
    game = vehicle.taking_turns([vehicle.K, [[1], [0], [0], [0]]], window=30, turns=3)
    frame = sn.simulate(game, game.level0(), episodes=10, seed=0).to_frame()
    frame.to_csv(tmp_path / "log.csv", index=False)
    found = sn.identify(game, tmp_path / "log.csv")
    assert len(found.windows) == (frame.groupby("episode")["turn"].diff() != 0).sum()
    alone = {name: gain for profile in found.profiles for name, gain in profile.alone.items()}
    assert len(found.profiles) == len(alone) == 2
    for name, gain in alone.items():
        np.testing.assert_allclose(gain, game.level0()[name].gain, atol=1e-4)


def test_a_noisy_discrete_game_with_two_attack_inputs(tmp_path):
    B = {"guard": [[1.0], [0.0]], "thief": np.eye(2)}
    weights = {"guard": 1.0, "thief": 20 * np.eye(2)}
    game = sn.linear_game(
        [[0.8, 0.3], [-0.3, 0.8]],
        B,
        {"guard": np.eye(2), "thief": -np.eye(2)},
        weights,
        continuous=False,
        noise=0.01 * np.eye(2),
        discount=0.95,
    )
    gains, frames = np.array([[[0.2, 0], [0, -0.1]], [[-0.3, 0.1], [0.2, -0.5]]]), []
    for number, gain in enumerate(gains):
        laws = {"u_guard": [[-0.4, 0.1]], "u_thief": gain}
        profile = {decision: LinearPolicy(game.domains[decision], law) for decision, law in laws.items()}
        frame = sn.simulate(game, profile, episodes=20 + 20 * number, seed=number).to_frame()
        frames.append(frame.assign(window=frame["episode"] + 100 * number))
    pd.concat(frames).to_csv(tmp_path / "log.csv", index=False)
    found = sn.identify(game, tmp_path / "log.csv")
    np.testing.assert_allclose([profile.gain for profile in found.profiles], gains[::-1], atol=0.05)
    np.testing.assert_allclose([profile.share for profile in found.profiles], [2 / 3, 1 / 3], atol=0.02)
    assert found.best_defence.saving_over_nash > 0


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("x1,x2,x3,x4\n1,2,3,4\n", "needs a column named one of time"),
        ("time,a,b\n0,1,2\n", "--states"),
        ("time,x1,x2,x3,x4\n", "no rows"),
        ("time,x1,x2,x3,x4\n0,1,2,3,4\n0,1,2,3,4\n", "line 3: the time 0 does not come after 0"),
        ("time,x1,x2,x3,x4\n0,1,2,3,4\n,1,2,3,4\n", "line 3: 'time' is blank"),
        ("time,x1,x2,x3,x4\n0,1,2,3,4\n1,1,two,3,4\n", "line 3: in 'x2'"),
        ("time,x1,x2,x3,x4\n0,1,2,3,4\n1,1,2,3,4\n", "No window determines .* too few samples"),
    ],
)
def test_a_bad_log_is_refused_with_its_cause(tmp_path, text, words):
    (tmp_path / "log.csv").write_text(text)
    with pytest.raises(sn.SemnetError, match=words):
        sn.identify(vehicle.game(), tmp_path / "log.csv", defence=NASH)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["grid"], "needs a log"),
        (["grid", "log.csv"], "net.linear"),
        (["vehicle", "log.csv", "--windows", 5], "not a log"),
        (["vehicle", "--defence", "1,2"], "must have the shape"),
        (["vehicle", "--defence", "best"], "'level 0', or a gain"),
        (["vehicle", "--estimator", "rsl"], "rls"),
    ],
)
def test_a_bad_command_is_refused_with_its_cause(arguments, words):
    status, result = command("identify", *arguments, "--json")
    assert status != 0
    assert words in json.dumps(result)
