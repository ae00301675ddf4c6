"""The bundled classic games, against published answers and closed forms."""

import json
from pathlib import Path

import numpy as np
import pytest

import semnet as sn
from semnet import solvers
from semnet.games import (
    beauty_contest,
    centipede,
    cournot,
    hide_and_seek,
    kuhn,
    money_request,
    prisoners_dilemma,
    stackelberg,
    tiger,
)
from semnet.solvers import LevelK

CASES = Path(__file__).parents[2] / "shared" / "cases"


def earned(game, profile=None):
    return [value.value for value in sn.evaluate(game, profile, exact=True).values()]


def played(policy, **observation):
    return {action: chance for action, chance in policy.probabilities(**observation).items() if chance}


def test_stackelberg():
    solution = sn.solve(stackelberg.game(), LevelK(2))
    leader, follower = solution.policy("q1", 1), solution.policy("q2", 1)
    assert [played(leader, market=market) for market in stackelberg.MARKETS.labels] == [{3: 1}, {3: 1}, {2: 1}]
    assert [played(follower, q1=q1) for q1 in range(6)] == [{q2: 1} for q2 in (4, 4, 3, 3, 2, 2)]
    assert earned(solution.game, solution.profile(1)) == pytest.approx([25 / 3, 8.5], abs=1e-9)
    assert [q1 for q1 in range(6) if solution.policy("q2", 2).is_off_path(q1=q1)] == [0, 1, 4, 5]
    assert [solution.policy("q2", 2).mean(q1=q1) for q1 in (0, 1, 4, 5)] == [4, 4, 2, 2]


def test_cournot_reaches_the_bayesian_equilibrium():
    """A firm's best quantity is half its expected margin: (E[intercept] - cost - E[rival's quantity]) / 2."""
    solution = sn.solve(cournot.game(), LevelK(2))
    assert [solution.policy("q1", 1).mean(signal1=signal) for signal in ("weak", "strong")] == [4, 8]
    # The signals agree with probability 5/8, so the equilibrium is 6 -+ 4 / (2 + 1/4), which rounds to 4 and 8.
    assert solution.repetition == (1, 1)
    assert earned(solution.game, solution.profile()) == pytest.approx([39, 39])


def test_in_the_11_20_game_level_k_asks_for_20_less_k():
    solution = sn.solve(money_request.game(), LevelK(10))
    assert [solution.policy("request2", level).mean() for level in range(11)] == [*range(20, 10, -1), 20]
    assert solution.cycle == tuple(range(10))


def test_beauty_contest_falls_by_the_closed_form():
    """With n players and the fraction p, the best guess is p (n - 1) / (n - p) of the others' mean: here 4/7."""
    solution = sn.solve(beauty_contest.game(), LevelK(3))
    assert [solution.policy("guess", level).mean() for level in range(4)] == pytest.approx([50, 29, 17, 10])
    assert solution.values(1, player3=2)["player3"].value == pytest.approx(-((17 - 2 / 9 * 75) ** 2))


@pytest.mark.parametrize(
    ("taken", "piles"), list(enumerate([(0.4, 0.1), (0.2, 0.8), (1.6, 0.4), (0.8, 3.2), (6.4, 1.6)]))
)
def test_centipede_pays_as_in_the_experiment(taken, piles):
    profile = {
        "move1": lambda stage: "take" if 2 * stage == taken else "pass",
        "move2": lambda stage: "take" if 2 * stage + 1 == taken else "pass",
    }
    assert earned(centipede.game(), profile) == pytest.approx(piles)


def test_centipede_unravels():
    solution = sn.solve(centipede.game(), LevelK(6))
    assert solution.converged
    assert earned(solution.game, solution.profile()) == pytest.approx([0.4, 0.1])


@pytest.mark.skipif(not CASES.exists(), reason="the outside cases are absent")
def test_centipede_has_the_logit_equilibrium_that_gambit_finds():
    fit = json.loads(next(CASES.glob("human/centipede_*.json")).read_text())["four_move"]["aqre_fit_computed_here"]
    solution = sn.solve(centipede.game(), LevelK(5, precision=fit["lambda_per_dollar"]))
    first, second = solution.policy("move1"), solution.policy("move2")
    moves = [p for t in (0, 1) for p in (first.probabilities(stage=t), second.probabilities(stage=t, move1="pass"))]
    assert [move["take"] for move in moves] == pytest.approx(fit["take_probabilities"], abs=3e-5)


def test_prisoners_dilemma_unravels_from_the_end():
    solution = sn.solve(prisoners_dilemma.game(), LevelK(1))
    assert [row["value"] for row in solution.levels] == pytest.approx([30, 30, 32, 32])
    play = sn.simulate(solution.game, solution.profile(player1=1))
    assert list(play["move1"][0]) == ["cooperate"] * 9 + ["defect"]
    assert earned(solution.game, solution.profile()) == pytest.approx([28, 28])


def test_kuhn_poker_costs_the_first_player_an_eighteenth():
    game = kuhn.game()
    assert earned(game) == pytest.approx([1 / 8, -1 / 8])
    assert earned(game, sn.solve(game, solvers.Nash()).profile()) == pytest.approx([-1 / 18, 1 / 18], abs=1e-7)


@pytest.mark.parametrize(("horizon", "best"), list(enumerate([-1, -2, 2.72, 2.42125, 3.60915], start=1)))
def test_tiger(horizon, best):
    top = sn.solve(tiger.game(horizon), LevelK(1)).levels[-1]
    assert (top["value"], top["status"], top["quality"]) == (pytest.approx(best, abs=1e-6), "exact", "optimal")


def test_the_seeker_walks_straight_to_a_hider_who_stays():
    game = hide_and_seek.game(size=3, horizon=8, noise=0.0)
    chase = {"seeker_move": lambda seeker_sight: seeker_sight, "hider_move": "stay"}
    assert earned(game, chase) == pytest.approx([-3, 3])


def test_hide_and_seek_at_random_is_a_pair_of_random_walks():
    walk = np.array([[3, 1, 1, 0], [1, 3, 0, 1], [1, 0, 3, 1], [0, 1, 1, 3]]) / 5
    apart, total = np.outer(np.eye(4)[0], np.eye(4)[3]), 0
    for _ in range(6):
        apart = walk.T @ apart @ walk * (1 - np.eye(4))
        total += apart.sum()
    assert earned(hide_and_seek.game(size=2, horizon=6)) == pytest.approx([-total, total])


def test_a_chain():
    net = sn.Net("chain")
    net.chance(sn.Integer(0, 1), name="z", initial=sn.Categorical([0.5, 0.5]))(
        lambda prev_z: sn.Categorical([0.8, 0.2] if prev_z else [0.7, 0.3])
    )
    assert sn.marginals(net.iterate(2))["z"][1][0] == pytest.approx(0.725)


@pytest.mark.parametrize(
    "mistake", [lambda: beauty_contest.game(players=1), lambda: hide_and_seek.game(size=1), lambda: kuhn.game(anti=2)]
)
def test_bad_settings_are_refused(mistake):
    with pytest.raises(sn.ModelError):
        mistake()
