"""Linear-quadratic games: exact values against SciPy and closed forms, and simulation against exact values."""

import math
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import integrate, linalg

import semnet as sn
from semnet.engine.routes import routes
from semnet.games import vehicle
from semnet.linear import system_of
from semnet.solvers import LevelK, Sarsa

LQR = np.array([[0.019678, -0.170406, 2.766316, -4.276333]])
ATTACK = np.array([[-0.041799, 0.042243, -1.205015, 1.406978]])


def linear(game, **laws):
    return {name: sn.LinearPolicy(game.domains[name], *law) for name, law in laws.items()}


def scalar(a, **options):
    return sn.linear_game(a, {"p": 1}, {"p": 1}, {"p": 1}, **options)


def random_game(seed, step, horizon=12):
    """Two players, with every kind of term."""
    rng = np.random.default_rng(seed)
    net = sn.Net()
    net.decision("u", player="one", actions=sn.Vector(2), observes=["prev_x", "stage"])
    net.decision("v", player="two", actions=sn.Real(), observes=["prev_x"])
    root = rng.normal(size=(3, 3))
    terms = {"prev_x": rng.normal(size=(3, 3)) / 3, "u": rng.normal(size=(3, 2)), "v": [1, 0, 1], (): [1, 0, -1]}
    start = sn.MultivariateNormal([1, 0, 2], np.diag([1, 0.5, 0]))
    net.linear("x", sn.Vector(3), terms, noise=root @ root.T / 4, step=step, initial=start)
    net.quadratic("one", {("x", "x"): -1, ("u", "u"): -2, ("x", "u"): rng.normal(size=(3, 2)), "v": 3, (): 1})
    net.quadratic("two", {("prev_x", "prev_x"): root.T @ root, ("v", "u"): [1, 2], "x": [1, 2, 3]}, scale=-0.5)
    net.quadratic("two", {("x", "x"): -2, "x": [1, 0, 0]}, final=True)
    net.level0_gain("u", rng.normal(size=(2, 3)) / 5, [0.5, 0])
    net.level0_gain("v", [-0.2, 0, 0.1])
    return net.iterate(horizon, discount=0.9), rng


def agree(game, profile, episodes=40_000):
    exact, played = sn.evaluate(game, profile), sn.evaluate(game, profile, episodes=episodes)
    for player in game.players:
        assert (exact[player].status, played[player].status) == ("exact", "estimate")
        assert played[player].stderr < 0.05 * abs(exact[player].value)
        assert played[player].value == pytest.approx(exact[player].value, abs=4 * played[player].stderr)


def test_the_vehicle_has_the_value_of_its_lyapunov_equation_and_simulates_to_it():
    game = vehicle.game()
    profile = linear(game, u=[LQR], d=[ATTACK])
    loop, cost = vehicle.A + vehicle.B @ LQR + vehicle.K @ ATTACK, np.eye(4) + LQR.T @ LQR - 2.05**2 * ATTACK.T @ ATTACK
    expected = np.trace(linalg.solve_continuous_lyapunov(loop.T, -cost)) / 2
    assert sn.evaluate(game, profile)["attacker"].value == pytest.approx(expected, rel=1e-9)
    assert {route.kind for route in routes(game, profile).values()} == {"compiled"}
    agree(game, profile, 4000)


def test_level_0_of_the_vehicle_is_a_chain_of_responses():
    level0 = vehicle.game().level0()
    assert level0["u"].gain == pytest.approx(LQR, abs=1e-5)
    assert level0["d"].gain == pytest.approx(ATTACK, abs=1e-5)


def test_an_intervention_keeps_a_level_0_that_is_a_response():
    assert sn.intervene(vehicle.game(), d=[0.0]).level0()["u"].gain == pytest.approx(LQR, abs=1e-5)


def test_a_level_0_that_does_not_exist_is_refused_only_when_it_is_needed():
    game = vehicle.game(gamma=1.9)
    assert sn.evaluate(game, {"attacker": [0.0]})["defender"].status == "exact"
    with pytest.raises(sn.SolverError, match="Level 0 of 'attacker'"):
        game.level0()


@pytest.mark.parametrize("step", [0.01, 0.5, 20.0])
def test_feedback_acts_throughout_a_step_of_any_length(step):
    start = np.array([1.0, -1, 0.5, 0.2])
    stages = round(100 / step)
    options = {"continuous": True, "step": step, "initial": start, "horizon": stages}
    game = sn.linear_game(vehicle.A, {"p": vehicle.B}, {"p": 1}, {"p": 1}, **options)
    played, loop = sn.simulate(game, linear(game, u_p=[LQR])), vehicle.A + vehicle.B @ LQR
    assert played["x"][0, 0] == pytest.approx(linalg.expm(loop * step) @ start, abs=1e-10)
    cost = start @ linalg.solve_continuous_lyapunov(loop.T, -np.eye(4) - LQR.T @ LQR) @ start
    assert -played["p_reward"].sum() == pytest.approx(cost, rel=1e-8)


def test_other_policies_are_held_over_a_step():
    game = scalar(-1, continuous=True, step=1.0, initial=1.0, horizon=1)
    played = sn.simulate(game, {"p": lambda prev_x: -2 * prev_x})
    assert played["x"][0, 0, 0] == pytest.approx(3 / math.e - 2)
    assert -played["p_reward"][0, 0] == pytest.approx(
        integrate.quad(lambda t: (3 * math.exp(-t) - 2) ** 2 + 4, 0, 1)[0]
    )


def test_noise_and_discount_in_continuous_time_match_the_closed_form():
    rate, step = 0.3, 2.5
    game = scalar(-1, continuous=True, step=step, noise=0.7, initial=2.0, discount=math.exp(-rate * step))
    assert sn.evaluate(game)["p"].value == pytest.approx(-(4 + 0.7 / rate) / (2 + rate), rel=1e-11)


@pytest.mark.parametrize("step", [None, 0.3])
def test_simulation_agrees_with_exact_values_for_every_kind_of_term_and_policy(step):
    game, rng = random_game(0, step)
    agree(game, None)
    varying = sn.LinearPolicy(game.domains["u"], rng.normal(size=(12, 2, 3)) / 8, rng.normal(size=(12, 2)))
    parts = (game.level0()["v"], sn.LinearPolicy(game.domains["v"], [-0.4, 0.1, 0], 1.0))
    agree(game, {"u": varying, "v": sn.Mixture(game.domains["v"], (0.3, 0.7), parts)})


def test_a_mixture_moves_the_state_by_the_policy_that_was_drawn():
    game = scalar(0, continuous=True, step=1.0, initial=1.0, horizon=1)
    parts = tuple(sn.LinearPolicy(game.domains["u_p"], gain) for gain in (-1, -2, -3))
    played = sn.simulate(game, {"p": sn.Mixture(game.domains["u_p"], (0.2, 0.5, 0.3), parts)}, episodes=50)
    assert set(played["u_p"].ravel()) == {-1, -2, -3}
    assert played["x"] == pytest.approx(np.exp(played["u_p"]))


@pytest.mark.parametrize(
    ("a", "options", "value"),
    [
        (1.1, {}, -math.inf),
        (1.0, {}, -math.inf),
        (-1.0, {}, -math.inf),
        (1.1, {"discount": 0.5}, -1 / (1 - 0.5 * 1.21)),
        (1.1, {"initial": 0.0}, 0),
        (0.5, {"noise": 1e-4}, -math.inf),
        (0.5, {"offset": 1}, -math.inf),
        (0.99999, {}, -1 / (1 - 0.99999**2)),
        (3.0, {"horizon": 5000}, -math.inf),
        (0.5, {"horizon": 10**9}, -4 / 3),
    ],
)
def test_a_value_is_infinite_exactly_when_the_sum_is(a, options, value):
    assert sn.evaluate(scalar(a, continuous=False, **options))["p"].value == pytest.approx(value, rel=1e-9)


def test_an_estimate_of_endless_play_goes_on_until_the_rewards_die_out():
    slow = sn.evaluate(scalar(0.999, continuous=False, initial=1.0), episodes=2)["p"]
    assert (slow.value, slow.stderr) == pytest.approx((-1 / (1 - 0.999**2), 0), rel=1e-4)
    assert sn.evaluate(scalar(0.5, continuous=False, noise=1), episodes=100)["p"].stderr == math.inf


def test_tracking_has_a_finite_value_and_an_unseen_unstable_state_does_no_harm():
    net = sn.Net()
    net.linear("x", sn.Vector(2), {"prev_x": np.diag([0.9, 2]), (): [0.3, 0]}, initial=[0.0, 1.0])
    net.quadratic("p", {("prev_x", "prev_x"): np.diag([1, 0]), "prev_x": [-6, 0], (): 9})
    assert sn.evaluate(net.iterate(math.inf))["p"].value == pytest.approx(9 / (1 - 0.81))


def test_matrices_follow_parameters():
    game = scalar(lambda a: a, continuous=False, parameters={"a": 0.5}, initial=1.0, horizon=2)
    changed = game.with_parameters(a=0.25)
    assert (system_of(game).A.item(), system_of(changed).A.item()) == (0.5, 0.25)
    assert sn.simulate(changed)["x"].ravel().tolist() == [0.25, 0.0625]


def test_a_state_space_model_gives_its_matrices_and_its_time():
    model = SimpleNamespace(A=vehicle.A, B=np.hstack([vehicle.B, vehicle.K]), dt=0, input_labels=["u", "d"])
    costs = {"defender": 0.5}, {"defender": {"defender": 0.5, "attacker": -(2.05**2) / 2}}
    built = system_of(sn.linear_game(model, {"defender": 0, "attacker": ["d"]}, *costs, zero_sum=True))
    declared = system_of(vehicle.game())
    assert built.continuous and np.array_equal(built.B, declared.B)
    assert built.rewards["attacker"] == pytest.approx(declared.rewards["attacker"])
    with pytest.raises(sn.ModelError, match="names no inputs"):
        sn.linear_game(model, {"defender": 2}, {"defender": 1}, {"defender": 1})


def test_only_the_attacker_whose_turn_it_is_moves_the_vehicle():
    inputs = [vehicle.K, np.array([[1.0], [2], [0], [0]])]
    game = vehicle.taking_turns(inputs, window=3, turns=6, gamma=4.0)
    level0, played = game.level0(), sn.simulate(game, nodes=["prev_x", "x", "turn", "attacker2_reward"], seed=1)
    turns = played["turn"][0]
    assert set(turns) == {1, 2} and np.ptp(turns.reshape(6, 3), axis=1).max() == 0
    assert np.array_equal(played["attacker2_reward"][0] != 0, turns == 2)
    for turn, before, after in zip(turns, played["prev_x"][0], played["x"][0], strict=True):
        loop = vehicle.A + vehicle.B @ level0["u"].gain + inputs[turn - 1] @ level0[f"d{turn}"].gain
        assert after == pytest.approx(linalg.expm(loop * vehicle.STEP) @ before)
    with pytest.raises(sn.SolverError, match="change with turn"):
        system_of(game)


def test_mistakes_are_reported_together():
    net = sn.Net()
    net.decision("u", player="p", actions=sn.Vector(1), observes=["prev_x"])
    net.linear("x", sn.Vector(2), {"prev_x": np.eye(2), "u": [[1, 0]]}, initial=[0.0, 0.0])
    net.linear("y", sn.Real(), {"xx": [1, 0]})
    net.linear("z", sn.Real(), {"x": [1, 0]}, noise=-1)
    net.quadratic("p", {("x", "x"): [[1, 1], [0, 1]]})
    net.quadratic("p", {("x", "x"): 1}, final=True)
    net.level0_gain("u", [1, 2, 3])
    with pytest.raises(sn.ModelError) as caught:
        net.iterate(math.inf)
    for words in ["Transpose it", "'xx', which is unknown", "no covariance", "not symmetric", "without one", "(3,)"]:
        assert words in str(caught.value)
    assert {problem.where.file for problem in caught.value.problems} == {__file__}


def test_a_matrix_may_be_symmetric_only_up_to_rounding():
    game = sn.linear_game(np.eye(2), {"p": [0, 1]}, {"p": [[1, 0.3], [0.1 + 0.2, 1]]}, {"p": 1}, continuous=False)
    matrix = system_of(game).rewards["p"]
    assert np.array_equal(matrix, matrix.T)


def test_level_0s_may_not_respond_to_each_other():
    players = {"a": 1, "b": 1}
    with pytest.raises(sn.ModelError, match="respond to each other"):
        sn.linear_game(0.5, players, players, players, continuous=False, level0={"a": {}, "b": {}})


def test_level_0_may_be_a_response_in_a_finite_game():
    net = sn.Net()
    for player in ("odd", "even"):
        net.decision(f"{player}_side", player=player, actions=sn.Finite("heads", "tails"))
    net.reward("even", name="same")(lambda odd_side, even_side: odd_side == even_side)
    net.reward("odd", name="other")(lambda odd_side, even_side: odd_side != even_side)
    net.level0_response("odd")
    net.level0_response("even", against={"odd": "tails"})
    level0 = net.iterate().level0()
    assert (level0["even_side"].sample(), level0["odd_side"].sample()) == ("tails", "heads")


def test_a_solution_of_linear_policies_is_stored_and_restored(tmp_path):
    solution = sn.solve(vehicle.game(), LevelK(1))
    solution.save(tmp_path / "vehicle.semnet")
    assert np.array_equal(
        sn.load(tmp_path / "vehicle.semnet", vehicle.game()).policy("u").gain, solution.policy("u").gain
    )


def test_the_learner_comes_within_5_percent_of_the_riccati_value():
    a, b, discount = np.array([[1.0, 0.3], [0, 0.9]]), np.array([[0], [0.5]]), 0.8
    game = sn.linear_game(a, {"p": b}, {"p": 1}, {"p": 1}, continuous=False, noise=0.05, discount=discount)
    cost = linalg.solve_discrete_are(a * discount**0.5, b * discount**0.5, np.eye(2), 1)
    best = np.trace(cost) * (1 + 0.05 * discount / (1 - discount))
    learned = sn.evaluate(game, sn.solve(game, LevelK(1, method=Sarsa()), seed=0).profile(), episodes=200_000)["p"]
    assert -sn.evaluate(game)["p"].value > 1.3 * best
    assert -learned.value == pytest.approx(best, rel=0.05)
