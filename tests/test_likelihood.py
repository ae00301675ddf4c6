"""The likelihood of a log, against closed forms, a sum over all plays, and the particle filter."""

import itertools
import math

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import semnet as sn
from semnet.fitting.likelihood import episode_log_likelihoods
from semnet.fitting.records import Records
from semnet.games import auction, centipede, grid, prisoners_dilemma, stackelberg, tiger, vehicle
from semnet.policies import as_profile
from semnet.storage.sheets import write_csv

BIT = sn.Integer(0, 1)


def weather(kind, prev_sky):
    return 0.2 + 0.3 * kind + 0.4 * prev_sky


def habit(sky):
    return 0.25 + 0.5 * sky


def walk():
    net = sn.Net()
    net.chance(BIT, name="kind", parents=[], once=True)(lambda: sn.Bernoulli(0.3))
    net.chance(BIT, name="sky", parents=["kind", "prev_sky"], initial=sn.Bernoulli(0.6))(
        lambda *parents: sn.Bernoulli(weather(*parents))
    )
    net.decision("go", player="walker", actions=BIT, observes=["sky"])
    net.level0("go")(lambda sky: sn.Bernoulli(habit(sky)))
    net.reward("walker", name="joy")(lambda sky, go: 1 + 0.3 * go * sky)
    net.stop(name="home")(lambda sky, go: not sky and not go)
    return net.iterate(3)


def plays():
    """Every play of `walk` as rows, with its probability."""

    def chance(p, bit):
        return p if bit else 1 - p

    def extend(kind, before, stage):
        for sky, go in itertools.product((0, 1), repeat=2):
            row = {"kind": kind, "sky": sky, "go": go, "joy": 1 + 0.3 * go * sky, "home": not sky and not go}
            p = chance(weather(kind, before), sky) * chance(habit(sky), go)
            rests = [([], 1.0)] if row["home"] or stage == 2 else extend(kind, sky, stage + 1)
            yield from (([row, *rest], p * q) for rest, q in rests)

    for kind, before in itertools.product((0, 1), repeat=2):
        yield from ((rows, p * chance(0.3, kind) * chance(0.6, before)) for rows, p in extend(kind, before, 0))


def by_brute_force(frame):
    every, total = list(plays()), 0.0
    for _, episode in frame.groupby("episode"):
        rows = episode.drop(columns="episode").set_index("stage").to_dict("index")
        seen = [(stage, name, v) for stage, row in rows.items() for name, v in row.items() if not pd.isna(v)]
        total += math.log(
            sum(p for play, p in every if len(play) > max(rows) and all(play[t][n] == v for t, n, v in seen))
        )
    return total


def with_gaps(frame, seed, share):
    rng, frame = np.random.default_rng(seed), frame.astype(object)
    for name in frame.columns[2:]:
        frame.loc[rng.random(len(frame)) < share, name] = None
    return frame[rng.random(len(frame)) > share / 3].sample(frac=1, random_state=seed)


@pytest.mark.parametrize(("seed", "share"), list(enumerate([0, 0.1, 0.3, 0.5, 0.7, 0.9])))
def test_gaps_are_summed_out(seed, share):
    frame = with_gaps(sn.simulate(game := walk(), episodes=40, seed=seed).to_frame(), seed, share)
    assert sn.log_likelihood(game, None, frame, exact=True) == pytest.approx(by_brute_force(frame), abs=1e-9)


def test_the_filter_agrees_with_the_exact_pass_and_repeats():
    frame = with_gaps(sn.simulate(game := walk(), episodes=20).to_frame(), 0, 0.5)
    first, again, other = (
        sn.log_likelihood(game, None, frame, exact=False, particles=20_000, seed=s) for s in (1, 1, 2)
    )
    assert first == again != other
    assert first == pytest.approx(by_brute_force(frame), abs=0.25)


def test_a_hidden_normal_chain_has_the_likelihood_of_a_normal_vector():
    net = sn.Net()
    net.chance(sn.Real(), name="x", initial=0.0)(lambda prev_x: sn.Normal(prev_x, 1))
    net.chance(sn.Real(), name="y")(lambda x: sn.Normal(x, 0.7))
    frame = sn.simulate(game := net.iterate(5), episodes=4).to_frame()
    covariance = np.minimum.outer(np.arange(1, 6), np.arange(1, 6)) + 0.49 * np.eye(5)
    due = stats.multivariate_normal(cov=covariance).logpdf(frame.y.to_numpy().reshape(4, 5)).sum()
    assert sn.log_likelihood(game, None, frame.drop(columns="x"), particles=30_000) == pytest.approx(due, abs=0.2)
    with pytest.raises(sn.SolverError, match="no exact likelihood"):
        sn.log_likelihood(game, None, frame.drop(columns="x"), exact=True)

    frame = sn.simulate(game, episodes=1000).to_frame()
    steps = np.diff(frame.x.to_numpy().reshape(-1, 5), prepend=0)
    due = stats.norm.logpdf(steps).sum() + stats.norm.logpdf(frame.y - frame.x, scale=0.7).sum()
    assert sn.log_likelihood(game, None, frame) == pytest.approx(due, rel=1e-10)


def test_a_hidden_count_is_listed():
    net = sn.Net()
    net.chance(sn.Integer(0), name="sent", parents=[])(lambda: sn.Poisson(6))
    net.chance(sn.Integer(0), name="got")(lambda sent: sn.Binomial(sent, 0.5))
    found = sn.log_likelihood(net.iterate(), None, pd.DataFrame({"got": [0, 3, 7]}), exact=True)
    assert found == pytest.approx(stats.poisson(3).logpmf([0, 3, 7]).sum())


PENNIES = sn.matrix_game([[1, 0], [0, 1]], [[0, 1], [1, 0]], players=["a", "b"], actions=[["up", "down"]] * 2)


def test_only_greedy_policies_tremble_by_default():
    frame = pd.DataFrame({"a": ["up", "down"], "count": [2.5, 1]})
    coin = {"a": sn.Categorical({"up": 0.8, "down": 0.2})}
    assert sn.log_likelihood(PENNIES, coin, frame) == pytest.approx(math.log(0.8**2.5 * 0.2))
    assert sn.log_likelihood(PENNIES, coin, frame, tremble=0.5) == pytest.approx(math.log(0.65**2.5 * 0.35))
    assert sn.log_likelihood(PENNIES, {"a": "up"}, frame) == pytest.approx(math.log(0.995**2.5 * 0.005))
    assert sn.log_likelihood(PENNIES, {"a": "up"}, frame, tremble=0) == -math.inf
    assert sn.log_likelihood(PENNIES, {"a": "up"}, frame.assign(count=[3, 0]), tremble=0) == 0


def test_a_subject_keeps_its_part_of_a_mixture():
    def mixed(name):
        parts = tuple(as_profile(PENNIES, {name: action})[name] for action in ("up", "down"))
        return sn.Mixture(PENNIES.domains[name], (0.3, 0.7), parts)

    def found(**columns):
        return math.exp(
            sn.log_likelihood(PENNIES, {"a": mixed("a"), "b": mixed("b")}, pd.DataFrame(columns), tremble=0.2)
        )

    once, twice = 0.3 * 0.9 + 0.7 * 0.1, 0.3 * 0.9**2 + 0.7 * 0.1**2
    assert found(a=["up", "up"]) == pytest.approx(once**2)
    assert found(a=["up", "up"], subject=["x", "y"]) == pytest.approx(once**2)
    assert found(a=["up", "up"], subject=["x", "x"]) == pytest.approx(twice)
    assert found(a=["up", None], b=[None, "up"], subject=["x", "x"]) == pytest.approx(twice)
    assert found(a=["up", "up"], b=["up", "up"], subject=["x", "x"]) == pytest.approx(twice**2)


def test_a_hidden_opponent_keeps_its_part_for_an_episode():
    game = prisoners_dilemma.game(horizon=3)
    parts = tuple(as_profile(game, {"move2": move})["move2"] for move in ("cooperate", "defect"))
    profile = {"move2": sn.Mixture(game.domains["move2"], (0.4, 0.6), parts)}
    frame = pd.DataFrame({"stage": [0, 1, 2], "move1": ["cooperate", "defect", "defect"]})
    for exact in (True, False):
        assert sn.log_likelihood(game, profile, frame, tremble=0, exact=exact) == pytest.approx(math.log(0.6))


def test_the_last_recorded_stage_says_nothing_of_later_ones():
    frame = pd.DataFrame({"episode": [0, 1], "stage": [0, 1], "move1": ["pass", "take"]})
    found = episode_log_likelihoods(Records(centipede.game(), frame), None)
    assert np.exp(found) == pytest.approx([1 / 2, 1 / 8])


@pytest.mark.parametrize("module", [tiger, centipede, prisoners_dilemma, stackelberg, grid, vehicle])
def test_a_file_gives_what_its_play_does(module, tmp_path):
    game = module.game()
    played = sn.simulate(game, episodes=2, nodes=[*game.nodes, *game.start_order])
    write_csv(played.to_frame(), path := tmp_path / "log.csv")
    found = sn.log_likelihood(game, None, played)
    assert math.isfinite(found)
    assert sn.log_likelihood(game, None, path) == pytest.approx(found)


def test_rounded_reals_stay_possible():
    frame = sn.simulate(game := grid.game(), episodes=2).to_frame()
    assert sn.log_likelihood(game, None, frame.round(6)) == pytest.approx(sn.log_likelihood(game, None, frame))
    assert math.isfinite(sn.log_likelihood(game, None, frame.round(2)))
    frame.loc[7, "quality"] += 0.01
    with pytest.raises(sn.ModelError, match="row 7: 'quality' is"):
        sn.log_likelihood(game, None, frame.round(6))

    game = auction.game()
    half = {"bid1": lambda value1: value1 / 2}
    frame = sn.simulate(game, half, episodes=9).to_frame()
    assert sn.log_likelihood(game, half, frame.round(4)) == pytest.approx(9 * math.log(0.99))


def test_a_rounded_reward_still_shows_a_hidden_move():
    game = sn.matrix_game([1 / 3, 2 / 3, 2 / 3])
    assert sn.log_likelihood(game, None, pd.DataFrame({"payoff_1": [0.33, 0.67]})) == pytest.approx(math.log(2 / 9))
    with pytest.raises(sn.ModelError, match=r"row 1: 'payoff_1' cannot be 0\.51"):
        sn.log_likelihood(game, None, pd.DataFrame({"payoff_1": [0.33, 0.51]}))


def test_a_real_that_follows_from_hidden_noise_is_named():
    frame = sn.simulate(game := auction.game(), episodes=3).to_frame()
    with pytest.raises(sn.ModelError, match=r"drop the column 'surplus\d'"):
        sn.log_likelihood(game, None, frame.drop(columns=["bid1", "bid2"]), particles=64)


def test_labels_match_as_spreadsheets_save_them(tmp_path):
    net = sn.Net()
    net.decision("size", player="p", actions=sn.Finite(1 / 3, 1, "Big", "=x", None))
    net.decision("sure", player="p", actions=sn.Finite(False, True))
    net.decision("pair", player="p", actions=sn.Product(sn.Finite("a", None), BIT))
    net.reward("p", name="pay")(lambda sure: 1.5 * sure)
    rows = [
        "Results",
        "SIZE;Sure;pair;pay",
        "0,333;TRUE;('A', 1);1,5",
        "1,0;0;(None, 0);0",
        "big;false;;",
        "'=x;1;;",
        ";1;;",
        "?;1;;",
    ]
    (path := tmp_path / "log.csv").write_text("\n".join(rows))
    codes = Records(net.iterate(), path).codes
    np.testing.assert_array_equal(codes["size"][:, 0], [0, 1, 2, 3, 4, np.nan])
    assert codes["sure"][:, 0].tolist() == [1, 0, 0, 1, 1, 1]
    assert codes["pair"][:2].tolist() == [[0, 1], [1, 0]]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("0,0,pass,pass,2,1\n\n0,1,tkae,,,1", "line 4: 'move1' has an unknown action.*Did you mean 'take'"),
        ("0,0,take,take,,1", "line 2: 'take' is not legal for 'move2'"),
        ("0,0,pass,pass,1,1", "line 2: 'passes' is 1, but must be 2"),
        ("0,0,pass,take,,1\n0,1,take,,,1", "line 3: the episode had stopped at stage 0"),
        ("0,0,take,,,1\n0,1,take,,,1", "line 3: the episode had stopped at stage 0"),
        ("0,2,take,,,1", "line 2: the stage is 2, but stages are 0 to 1"),
        ("0,0.5,take,,,1", "line 2: 'stage' has an impossible value"),
        ("0,0,take,,,1\n0,0,take,,,1", "line 3: its episode already has a stage 0"),
        (",0,take,,,1", "line 2: the episode is blank"),
        ("0,0,take,,,-1", "line 2: 'count' has an impossible value"),
        ("0,0,take,,,", "line 2: the count is blank"),
        ("0,0,pass,pass,,1\n0,1,take,,,2", "line 3: the count is 2, but 1 earlier"),
        ("0,0,,take,0,1", "line 2: .* whatever the unobserved values were"),
    ],
)
def test_an_impossible_row_is_reported_with_its_line(rows, message, tmp_path):
    (path := tmp_path / "log.csv").write_text(f"episode,stage,move1,move2,passes,count\n{rows}\n")
    with pytest.raises(sn.FileError, match=message):
        sn.log_likelihood(centipede.game(), None, path)


@pytest.mark.parametrize(("title", "meant"), [("mvoe2", "move2"), ("move 2", "move2"), ("subjects", "subject")])
def test_a_misspelt_column_is_refused(title, meant):
    frame = pd.DataFrame({"stage": [0], "move1": ["pass"], "notes": ["late"]})
    assert sn.log_likelihood(centipede.game(), None, frame) == pytest.approx(math.log(0.5))
    with pytest.raises(sn.ModelError, match=f"none named {meant!r}"):
        sn.log_likelihood(centipede.game(), None, frame.assign(**{title: "pass"}))


def test_records_merge_episodes_and_list_choices():
    frame = pd.DataFrame({"subject": list("xxyy"), "episode": [0, 1, 0, 1], "q1": [3, 3, 3, 2], "q2": [4, 4, 4, 1]})
    records = Records(stackelberg.game(), frame)
    assert [a.tolist() for a in (records.person, records.episode, records.count)] == [[0, 1, 1], [0, 0, 1], [2, 1, 1]]
    assert records.complete("q2") and not records.complete("q1")
    assert [a.tolist() for a in records.choices("q2")] == [[[3], [2]], [4, 1], [0, 1], [1, 1]]
