"""Riccati responses under the ladders, the limits of gamma, and the best defence."""

import io
import json
import math
import re

import numpy as np
import pytest
import scipy.linalg
import scipy.optimize
from lq_games import attacked, best_deviation, declare, random_game

import semnet as sn
from semnet.cli.app import run
from semnet.games import vehicle
from semnet.policies import LinearPolicy, Mixture
from semnet.solvers import CognitiveHierarchy, LevelK, Nash
from semnet.solvers.riccati import assumption_1, best_defence, smallest_gamma, theorem_1
from semnet.solving.rung import only, playing

DEFENDER = [
    [0.019678, -0.170406, 2.766316, -4.276333],
    [0.040355, -0.180764, 3.532504, -4.762907],
    [0.044080, -0.182476, 3.665823, -4.845437],
]
ATTACKER = [
    [-0.041799, 0.042243, -1.205015, 1.406978],
    [-0.034513, 0.038895, -0.944177, 1.245538],
    [-0.034464, 0.038872, -0.942421, 1.244450],
]


def believed(solution, player):
    rung = solution.rung(player)
    return playing(solution.rungs, {**rung.believes, player: only(rung.level)})


def test_the_vehicle_ladder_reaches_nash():
    game = vehicle.game()
    solution, nash = sn.solve(game, LevelK(10)), sn.solve(game, Nash())
    for decision, gains in (("u", DEFENDER), ("d", ATTACKER)):
        np.testing.assert_allclose([solution.policy(decision, k).gain[0] for k in range(3)], gains, atol=1e-6)
        np.testing.assert_allclose(solution.policy(decision).gain, nash.policy(decision).gain, atol=1e-10)
    assert (solution.rung("attacker").method, solution.rung("attacker").quality) == ("riccati", "optimal")
    assert solution.rung("attacker").believes == {"defender": only(10)}
    assert solution.converged
    assert not any(found.holds for found in theorem_1(solution))


def test_players_may_respond_at_once():
    solution = sn.solve(vehicle.game(), LevelK(2, order=()))
    np.testing.assert_allclose([solution.policy("d", k).gain[0] for k in (1, 2)], ATTACKER[:2], atol=1e-6)


def test_the_limits_of_gamma():
    assert smallest_gamma(vehicle.game(), Nash()) == pytest.approx(1.07595, abs=1e-5)
    assert smallest_gamma(vehicle.game(), LevelK(3)) == pytest.approx(2.02159, abs=1e-5)


def test_a_missing_response_names_what_would_work():
    with pytest.raises(sn.SolverError, match="Level 0 of 'attacker'") as caught:
        sn.solve(vehicle.game(gamma=1.9), LevelK(1))
    scale, gamma = (float(re.search(words, str(caught.value))[1]) for words in (r"be (\S+) times", r">= (\S+),"))
    assert 1.9 * scale**0.5 == pytest.approx(2.02159, abs=1e-4)
    assert gamma == pytest.approx(2.02159, abs=1e-4)
    assert sn.solve(vehicle.game(gamma=gamma), LevelK(1)).depth == 1


def test_a_finite_horizon_can_be_too_long():
    """P' = 1 + P^2 is tan(t), which escapes at pi / 2."""
    solution = sn.solve(attacked([[0]], [[1]], [[1]], horizon=15), LevelK(1))
    np.testing.assert_allclose(solution.policy("d").gain.ravel(), np.tan(1.45 - 0.1 * np.arange(15)), rtol=1e-10)
    with pytest.raises(sn.SolverError, match=r"(?s)Level 1 of 'pd'.*escapes.*gamma >= 1\.018"):
        sn.solve(attacked([[0]], [[1]], [[1]], horizon=16), LevelK(1))


def test_precision_is_refused():
    with pytest.raises(sn.SolverError, match="precision="):
        sn.solve(vehicle.game(), LevelK(1, precision=2))


@pytest.mark.parametrize("concept", [LevelK(2), CognitiveHierarchy(1.5, level=2)], ids=["single", "mixture"])
@pytest.mark.parametrize(("horizon", "timed"), [(math.inf, False), (5, True), (5, False)])
@pytest.mark.parametrize("continuous", [False, True])
def test_no_small_change_gains(concept, horizon, timed, continuous):
    game = random_game(1, continuous, horizon, timed=timed)
    solution = sn.solve(game, concept)
    exact = isinstance(concept, LevelK) and (timed or horizon == math.inf)
    rung, profile = solution.rung("pv"), believed(solution, "pv")
    assert rung.quality == ("optimal" if exact else "best linear")
    assert best_deviation(game, profile, "v", 0.05 if exact and continuous and timed else 1e-3) < 0
    if rung.upper_bound is not None:
        assert sn.evaluate(game, profile)["pv"].value < rung.upper_bound


@pytest.mark.parametrize("continuous", [False, True])
@pytest.mark.parametrize("concept", [LevelK(2), CognitiveHierarchy(1.5, level=2)], ids=["single", "mixture"])
def test_no_discount_is_the_limit_of_small_ones(concept, continuous):
    limit, near = (sn.solve(random_game(2, continuous, discount=d), concept).policy("u") for d in (1, 1 - 1e-6))
    np.testing.assert_allclose(limit.gain, near.gain, atol=1e-3)
    np.testing.assert_allclose(limit.offset, near.offset, atol=1e-3)


def test_a_free_input_in_discrete_time():
    game = declare([[2.0]], {"u": [[1.0]]}, {"u": {("prev_x", "prev_x"): 1}})
    np.testing.assert_allclose(sn.solve(game, LevelK(1)).policy("u").gain, [[-2]])


def test_the_best_defence_matches_a_direct_search():
    game, attacks, shares = vehicle.game(), vehicle.TABLE_1[0], [0.1, 0.2, 0.3, 0.2, 0.2]

    def cost(gain):
        loops = [vehicle.A + vehicle.B * gain + vehicle.K * attack for attack in attacks]
        if np.linalg.eigvals(loops).real.max() >= 0:
            return 1e6
        weights = [np.eye(4) + np.outer(gain, gain) - 2.05**2 * np.outer(attack, attack) for attack in attacks]
        totals = [scipy.linalg.solve_continuous_lyapunov(a.T, -w).trace() for a, w in zip(loops, weights, strict=True)]
        return np.dot(shares, totals) / 2

    defence = best_defence(game, "defender", attacks, shares)
    searched = scipy.optimize.minimize(cost, DEFENDER[2], jac="3-point")
    np.testing.assert_allclose(defence.gain[0], searched.x, atol=1e-4)
    expected = [-searched.fun, -cost(DEFENDER[0]), -cost(DEFENDER[2])]
    np.testing.assert_allclose([defence.value, defence.lqr_value, defence.nash_value], expected, rtol=1e-6)
    domain = game.domains["d"]
    mixture = Mixture(domain, shares, [LinearPolicy(domain, attack) for attack in attacks])
    assert sn.evaluate(game, {**defence.policies, "d": mixture})["defender"].value == pytest.approx(defence.value)


def test_a_defence_may_differ_from_every_single_response():
    """Each attacker pays so much that the response to it alone is barely stable, and unstable against the other."""
    A, B = [[0, 1], [0, 0]], [[0], [1]]
    defence = best_defence(attacked(A, B, B).with_parameters(gamma=0.1), "pu", [[6, 0], [0, 6]])
    assert defence.quality == "best linear"
    assert (defence.gain < -6).all()
    assert defence.lqr_value == -math.inf


def test_attackers_may_have_inputs_of_their_own():
    gain = vehicle.TABLE_1[0][:1]
    own = best_defence(vehicle.game(), "defender", gain, inputs=[vehicle.K / 2])
    assert own.value == pytest.approx(best_defence(vehicle.game(K=vehicle.K / 2), "defender", gain).value)
    with pytest.raises(sn.ModelError, match="gains needs"):
        best_defence(vehicle.game(), "defender", [[1, 2, 3]])


def test_the_diagnostics_can_go_either_way():
    assert assumption_1(vehicle.game()).holds
    cost = {"u": {("prev_x", "prev_x"): np.diag([0, 1]), ("u", "u"): 1}}
    assert assumption_1(declare(np.diag([1, -1]), {"u": [[1], [0]]}, cost, step=0.1)) == (False, True, False)
    solution = sn.solve(attacked([[-1]], [[1]], [[1]]).with_parameters(gamma=3), LevelK(2, order=["pu", "pd"]))
    assert [found.holds for found in theorem_1(solution)] == [True, True]


def test_the_command_line_gives_gains():
    printed = io.StringIO()
    assert run(["solve", "vehicle", "--level", "2", "--json"], printed) == 0
    levels = json.loads(printed.getvalue())["levels"]
    gains = [entry["gain"][0] for entry in levels if entry["player"] == "attacker"]
    np.testing.assert_allclose(gains, ATTACKER, atol=1e-6)
