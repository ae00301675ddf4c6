"""Fits to human play reproduce published and independently computed answers."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import semnet as sn
from semnet.games import centipede
from semnet.solvers import QRE, CognitiveHierarchy

CASES = Path(__file__).parents[2] / "shared" / "cases" / "human"
pytestmark = pytest.mark.skipif(not CASES.exists(), reason="the human data are not beside this checkout")


def case(name):
    return json.loads((CASES / f"{name}.json").read_text())


def counted(*counts):
    parts = [pd.DataFrame({f"player{n}": range(len(one)), "count": one}) for n, one in enumerate(counts, start=1)]
    return pd.concat(parts, ignore_index=True)


def test_ochs():
    data = case("ochs_1995_matching_pennies")
    frame = counted(*(np.multiply(data[f"{side}_frequencies"], data["n_per_role"]) for side in ("row", "col")))
    fit = sn.fit(sn.matrix_game(data["row_payoffs"], data["col_payoffs"]), frame, QRE())
    assert fit.parameters["precision"] == pytest.approx(data["logit_qre_pygambit"]["lam"], abs=1e-4)
    assert fit.log_likelihood == pytest.approx(data["logit_qre_pygambit"]["loglik"], abs=1e-6)


def test_centipede():
    rows = []
    for passes, count in enumerate(case("centipede_mckelvey_palfrey_1992")["four_move"]["end_counts"]):
        moves = [*["pass"] * passes, "take", None]
        rows += [(passes, t, *moves[2 * t : 2 * t + 2], count) for t in range(1 + (passes >= 2))]
    frame = pd.DataFrame(rows, columns=["episode", "stage", "move1", "move2", "count"])
    fit = sn.fit(centipede.game(), frame, QRE())
    assert fit.parameters["precision"] == pytest.approx(1.7125, abs=1e-4)
    assert fit.log_likelihood == pytest.approx(-424.915, abs=1e-3)


def matrix_pairs():
    return [
        (
            sn.matrix_game(*(np.multiply(one[f"{side}_payoffs"], one["cents_per_point"]) for side in ("row", "col"))),
            counted(one["row_counts"], one["col_counts"]),
        )
        for one in case("matrix_games")
    ]


def test_quantal_cognitive_hierarchy_on_91_games():
    fit = sn.fit(matrix_pairs(), CognitiveHierarchy(level=7))
    assert fit.log_likelihood == pytest.approx(-7324.97, abs=0.01)
    assert fit.parameters == pytest.approx({"tau": 1.400, "precision": 0.1852}, abs=1e-3)


def punishing_twice(prev_punish):
    return "d" if prev_punish else "c"


STRATEGIES = {
    "ALLD": "d",
    "ALLC": "c",
    "GRIM": lambda prev_spoiled: "d" if prev_spoiled else "c",
    "TFT": lambda prev_other_choice: prev_other_choice,
    "WSLS": lambda prev_choice, prev_other_choice: "c" if prev_choice == prev_other_choice else "d",
    "T2": punishing_twice,
}


def dilemma(horizon):
    net, moves = sn.Net("dilemma"), sn.Finite("c", "d")
    seen = ["prev_choice", "prev_other_choice", "prev_spoiled", "prev_punish"]
    net.decision("choice", player="subject1", actions=moves, observes=seen, initial="c")
    net.decision("other_choice", player="partner", actions=moves, initial="c")

    @net.deterministic(sn.Finite(False, True), initial=False)
    def spoiled(prev_spoiled, choice, other_choice):
        return prev_spoiled or "d" in (choice, other_choice)

    @net.deterministic(sn.Integer(0, 2), initial=0)
    def punish(prev_punish, other_choice):
        return prev_punish - 1 if prev_punish else 2 * (other_choice == "d")

    for player in ("subject1", "partner"):
        net.reward(player, name=f"paid_{player}", parents=["choice", "other_choice"])(lambda a, b: float(a == b))
    return net.iterate(horizon)


@pytest.mark.parametrize("treatment", ["D5R32", "D5R40", "D5R48", "D75R32", "D75R40", "D75R48"])
def test_strategy_shares_in_the_prisoners_dilemma(treatment):
    expected = case("repeated_pd_expected")["strategy_frequency_fit_computed_here"][treatment]
    data = pd.read_csv(CASES / "repeated_pd_dal_bo_frechette_2011.csv").query("treatment == @treatment")
    frame = data.assign(episode=data.supergame, stage=data.period - 1).drop(
        columns=["treatment", "supergame", "period"]
    )
    model = sn.Strategies({name: {"choice": policy} for name, policy in STRATEGIES.items()})
    fit = sn.fit(dilemma(int(data.period.max())), frame, model)
    assert {name: fit.parameters[name] for name in STRATEGIES} == pytest.approx(expected["shares"], abs=0.01)
    assert fit.log_likelihood == pytest.approx(expected["loglik"], abs=0.01)
    # The source counts only the trembles that change the move, which are half of them.
    assert fit.parameters["tremble"] / 2 == pytest.approx(expected["tremble"], abs=1e-3)
