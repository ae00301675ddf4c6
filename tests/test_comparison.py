"""Cross-validated comparison of models."""

import math

import numpy as np
import pandas as pd
import pytest

import semnet as sn
from semnet.fitting.folds import splits
from semnet.games import centipede
from semnet.solvers import QRE


def lone(gap, better, worse):
    return sn.matrix_game([gap, 0]), pd.DataFrame({"player1": [0, 1], "count": [better, worse]})


def binomial(p, hits, misses):
    return hits * math.log(p) + misses * math.log(1 - p)


def test_two_games_worked_by_hand(tmp_path):
    comparison = sn.compare([lone(1, 75, 25), lone(1, 30, 20)], {"random": QRE(0), "$logit$": QRE()})
    held_out, whole = binomial(0.6, 75, 25) + binomial(0.75, 30, 20), binomial(0.7, 105, 45)
    uniform, best = 150 * math.log(0.5), binomial(0.75, 75, 25) + binomial(0.6, 30, 20)
    assert comparison.table.index.tolist() == ["$logit$", "random"]
    row = comparison.table.iloc[0]
    assert row[["log_likelihood", "completeness", "aic", "bic"]].tolist() == pytest.approx(
        [held_out, (held_out - uniform) / (best - uniform), 2 - 2 * whole, math.log(150) - 2 * whole], abs=1e-3
    )
    dots = comparison.predictions.query("model == '$logit$' and action == 0")
    assert dots[["observed", "predicted"]].to_numpy() == pytest.approx(np.array([[0.75, 0.6], [0.6, 0.75]]), abs=1e-4)
    comparison.plot(tmp_path / "plot.svg")
    assert "$logit$" in (tmp_path / "plot.svg").read_text()
    assert f"{held_out:.2f}" in str(comparison)


def test_logs_of_one_game_or_with_one_label_stay_together():
    a, b, c = lone(1, 3, 1), lone(2, 3, 1), lone(3, 3, 1)
    assert sorted(len(out) for _, out in splits([a, b, a], "game", 10, 0)) == [1, 2]
    assert sorted(len(out) for _, out in splits([a, b, c], ["x", "y", "x"], 10, 0)) == [1, 2]


def test_a_subject_is_held_out_once_and_from_all_games():
    log = pd.DataFrame({"subject": list("abcdeabcde"), "player1": 0})
    held = []
    for fitted, predicted in splits([(lone(1, 0, 0)[0], log), (lone(2, 0, 0)[0], log[::-1])], "subject", 3, 0):
        seen, unseen = ({s for _, f in side for s in f.query("count > 0")["subject"]} for side in (fitted, predicted))
        assert not seen & unseen
        held += unseen
    assert sorted(held) == list("abcde")


def test_leaving_out_subjects_of_a_spreadsheet(tmp_path):
    (path := tmp_path / "log.csv").write_text("Subject;Player1;Count\na;0;7,5\na;1;2,5\nb;0;3\nb;1;2\n")
    table = sn.compare((sn.matrix_game([1, 0]), path), [QRE()], by="subject").table
    assert table.loc["QRE", "log_likelihood"] == pytest.approx(binomial(0.6, 7.5, 2.5) + binomial(0.75, 3, 2), abs=1e-3)


def test_unnamed_people_in_a_multi_stage_game_are_each_predicted_once():
    game = centipede.game()
    log = sn.simulate(game, sn.solve(game, QRE(1.5)).profile(), episodes=2000, seed=0)
    comparison = sn.compare((game, log), {"true": QRE(1.5), "random": QRE(0)}, by="subject", folds=3)
    table = comparison.table
    assert table["log_likelihood"].tolist() == pytest.approx(table["in_sample"].tolist())
    assert table["completeness"].tolist() == pytest.approx([0.99, 0], abs=0.01)
    dots = comparison.predictions.query("model == 'true'")
    assert dots["predicted"].tolist() == pytest.approx(dots["observed"].tolist(), abs=0.03)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, 'by="subject"'),
        ({"by": "study"}, "a label for each"),
        ({"folds": 1}, "folds="),
        ({"models": []}, "at least one model"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(sn.ModelError, match=message):
        sn.compare([lone(1, 3, 1)], **{"models": [QRE()]} | options)
