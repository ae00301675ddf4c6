"""The default model and the salient level 0."""

import json
import math
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import semnet as sn
from semnet.fitting.matrices import Matrices
from semnet.games import centipede
from semnet.solvers import CognitiveHierarchy, Predictor, Salient
from semnet.solvers.predictor import features
from semnet.solvers.predictor.priors import PARAMETERS

HUMAN = Path(__file__).parents[2] / "shared/cases/human/matrix_games.json"
LEARNED = {parameter.name: parameter.learned for parameter in PARAMETERS}


def play(*payoffs, **options):
    types = Predictor().one_shot(Matrices([sn.matrix_game(*payoffs, **options)]))(LEARNED)
    return types.shares @ types.plays


@pytest.fixture(scope="module")
def human():
    if not HUMAN.exists():
        pytest.skip("the human data are not beside the repository")
    pairs = []
    for entry in json.loads(HUMAN.read_text()):
        game = sn.matrix_game(*(entry["cents_per_point"] * np.array(entry[f"{s}_payoffs"]) for s in ("row", "col")))
        sides = {"player1": entry["row_counts"], "player2": entry["col_counts"]}
        pairs.append((game, pd.DataFrame([{p: a, "count": n} for p in sides for a, n in enumerate(sides[p]) if n])))
    return pairs


def test_each_rule_picks_its_own_action_for_either_player():
    own = np.array([[9, 0], [4, 3], [1, 0], [8, 0]])
    other = np.array([[0, 2], [0, 0], [1, 5], [7, 4]])
    assert features.rules(Matrices([sn.matrix_game(own, other)]))[:, :4].tolist() == np.eye(4).tolist()
    assert features.rules(Matrices([sn.matrix_game(other.T, own.T)]))[:, 2:].tolist() == np.eye(4).tolist()


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (range(178, 213), [178, 180, 190, 200, 210, 212]),
        ([k * 0.02 for k in range(21)], [k * 0.02 for k in (0, 5, 10, 15, 20)]),
        ([f"${k}" for k in range(31)], ["$0", "$10", "$20", "$30"]),
        ("abcdefghijkl", ["a", "l"]),
        (range(10), []),
    ],
)
def test_prominent_actions(labels, expected):
    marks = features.prominence(Matrices([sn.matrix_game(np.zeros(len(labels)), actions=[list(labels)])]))
    assert [label for label, mark in zip(labels, marks, strict=True) if mark] == expected


def test_a_lone_choice_worked_by_hand():
    # Payoffs 1 and 0 are two standard deviations apart. Fair ties, and the other rules take the better action.
    v = LEARNED
    poisson = np.array([v["tau"] ** k / math.factorial(k) for k in range(5)])
    naive = poisson[0] / poisson.sum()
    logit = 1 / (1 + math.exp(-2 * v["precision"] * (2 / 3) ** v["size_exponent"]))
    sure = v["maxmax"] + v["maxmin"] + v["efficient"]
    assert play([1, 0])[0] == pytest.approx(
        (naive / 2 + (1 - naive) * logit + sure + v["fair"] / 2) / (1 + sure + v["fair"])
    )


@pytest.mark.parametrize("shape", [(2, 4), (3, 2, 4), (1, 3)])
def test_units_and_the_order_of_players_do_not_matter(shape):
    tables = np.random.default_rng(0).integers(0, 9, (len(shape), *shape))
    found = play(*tables)
    assert found.sum() == pytest.approx(len(shape))
    assert play(*(0.01 * tables - 7)) == pytest.approx(found)
    rotated = play(*(np.moveaxis(table, 0, -1) for table in np.roll(tables, -1, axis=0)))
    assert rotated == pytest.approx(np.roll(found, -shape[0]))


def test_equal_payoffs_give_even_play():
    assert play(np.zeros((2, 2)), np.full((2, 2), 0.1)) == pytest.approx([0.5] * 4)


def test_a_multi_stage_game_gets_quantal_cognitive_hierarchy():
    game = centipede.game()
    log = sn.simulate(game, sn.solve(game, CognitiveHierarchy(1.5, precision=2.0)).profile(), episodes=300, seed=0)
    fitted, plain = sn.fit(game, log), sn.fit(game, log, CognitiveHierarchy(level=4))
    assert isinstance(fitted.model, Predictor)
    assert fitted.log_likelihood == pytest.approx(plain.log_likelihood, abs=3)
    assert "quantal cognitive hierarchy" in fitted.model.notes(game)[0]
    with pytest.raises(sn.SolverError, match="one-shot"):
        sn.fit(game, log, Salient())


def test_the_salient_level_0_reaches_the_published_completeness(human):
    fitted = sn.fit(human, Salient(CognitiveHierarchy(level=7)))
    # Plain cognitive hierarchy has -7324.97, and the gap from uniform play to the observed frequencies is 3436.87.
    assert 0.670 + (fitted.log_likelihood + 7324.97) / 3436.87 == pytest.approx(0.721, abs=0.001)


def test_the_default_model_beats_cognitive_hierarchy_on_unseen_games(human):
    scores = [sn.fit(human[::2], m).score(human[1::2]) for m in (Predictor(informed=False), CognitiveHierarchy())]
    assert scores[0] > scores[1] + 100


def test_with_little_data_the_fit_stays_near_the_prior():
    fitted = sn.fit(sn.matrix_game([[3, 0], [5, 1]], [[3, 5], [0, 1]]), pd.DataFrame({"player1": [0, 1, 1]}))
    assert fitted.parameters == pytest.approx(LEARNED, rel=0.3)
    low, high = fitted.interval("prominence")
    assert (low, high) == pytest.approx((3.76 - 1.96 * 1.5, 3.76 + 1.96 * 1.5), abs=0.01)
    assert fitted.model.left_to_prior("prominence", low, high)
    assert not fitted.model.left_to_prior("prominence", 3.0, 4.0)
