"""Feedback Nash equilibria and regrets of linear-quadratic games."""

import math

import numpy as np
import pytest
from lq_games import attacked, best_deviation, cases, declare, random_game

import semnet as sn
from semnet.games import vehicle
from semnet.solvers import Nash
from semnet.solvers.riccati import smallest_gamma


def test_the_duopoly():
    (case,) = cases("lq_nash_discrete")
    costs = {f"u{i}": {("prev_x", "prev_x"): case[f"R{i}"], (f"u{i}", f"u{i}"): case[f"Q{i}"]} for i in (1, 2)}
    game = declare(case["A"], {"u1": case["B1"], "u2": case["B2"]}, costs, discount=case["beta"], initial=[1, 1, 1])
    solution = sn.solve(game, Nash())
    for i in (1, 2):
        np.testing.assert_allclose(-solution.policy(f"u{i}").gain, case[f"F{i}"], rtol=0, atol=1e-10)
    assert solution.values()["pu1"].value == pytest.approx(-np.sum(case["P1_lyapunov"]))


def test_scalar_games_reach_one_of_their_equilibria():
    for case in cases("lq_nash_continuous_scalar"):
        a, b, q, r = (case[name] for name in "abqr")
        costs = {name: {("x", "x"): q, (name, name): r} for name in "uv"}
        solution = sn.solve(declare([[a]], {"u": [[b]], "v": [[b]]}, costs, step=0.1), Nash())
        found = [-solution.policy(name).gain.item() * r / b for name in "uv"]
        assert abs(np.array(case["all_stabilising_feedback_nash_k"]) - found).max(axis=1).min() < 1e-9


def test_attenuation_levels():
    for case in cases("hinf_state_feedback"):
        limit = smallest_gamma(attacked(case["A"], case["B"], case["E"]), Nash())
        assert limit == pytest.approx(case["gamma_closed_form"], abs=1e-6)


def test_a_game_with_no_value_is_refused():
    with pytest.raises(sn.SolverError, match=r"(?s)no value.*-7\.99.*gamma >= 1"):
        sn.solve(attacked([[1]], [[1]], [[1]]).with_parameters(gamma=0.9), Nash())


def test_a_discrete_attacker_needs_a_definite_weight():
    """With A = 0 the cost to go is x^2, which the attacker's input earns a stage later."""
    assert smallest_gamma(attacked([[0]], [[1]], [[1]], step=None), Nash()) == pytest.approx(1, abs=1e-6)


@pytest.mark.parametrize("horizon", [math.inf, 5])
@pytest.mark.parametrize("continuous", [False, True])
def test_none_of_three_players_gains_by_a_change(continuous, horizon):
    game = random_game(3, continuous, horizon, "uvw")
    solution = sn.solve(game, Nash())
    sampled = continuous and horizon < math.inf
    assert max(solution.regret.values()) < (1e-4 if sampled else 1e-9)
    assert all(best_deviation(game, solution.profile(), name, 0.05 if sampled else 1e-3) < 0 for name in "uvw")


def test_nash_needs_no_level_0(tmp_path):
    game = vehicle.game(gamma=1.5)
    solved, resumed = (sn.solve(game, Nash(), checkpoint=tmp_path / "nash.semnet") for _ in range(2))
    assert resumed.gains == solved.gains
    assert max(resumed.regret.values()) < 1e-9


def test_regrets_away_from_equilibrium():
    regrets = sn.regret(vehicle.game())
    assert regrets["defender"] > 1
    assert regrets["attacker"] < 1e-9
    assert sn.regret(vehicle.game(gamma=1.9), vehicle.game().level0())["attacker"] == math.inf


def test_infinite_totals_do_not_pass_for_no_regret():
    game = random_game(1, False, discount=1)
    assert sn.regret(game)["pu"].upper_bound == math.inf
    assert sn.solve(game, Nash()).regret["pu"].upper_bound == 0


def test_an_equilibrium_is_stored_where_no_level_0_exists(tmp_path):
    game = vehicle.game(gamma=1.5)
    solution = sn.solve(game, Nash())
    solution.save(tmp_path / "nash.semnet")
    np.testing.assert_array_equal(sn.load(tmp_path / "nash.semnet", game).policy("u").gain, solution.policy("u").gain)
