"""The quick ways to intervals, to wide linear games and out of hopeless exact work give the plain answers."""

import math

import numpy as np
import pytest
from scipy import optimize

import semnet as sn
from semnet.engine.routes import routes
from semnet.exact.budget import NETWORK, TooLarge
from semnet.exact.questions import exact_values
from semnet.fitting.intervals import profile_range
from semnet.fitting.model import Free
from semnet.fitting.search import Box, Search
from semnet.linear.bodies import WIDE
from semnet.policies import as_profile
from semnet.policies.network import Network, NetworkPolicy

REACH = 1.959963984540054


def searched(function, size, low=-5, high=5):
    search = Search(
        lambda values: function(np.array(list(values.values()))), Box([Free(str(at), low, high) for at in range(size)])
    )
    return search, search.summit()


@pytest.mark.parametrize("seed", range(3))
def test_correlated_parameters_get_their_marginal_intervals_in_few_trials(seed):
    random = np.random.default_rng(seed)
    root, centre = random.normal(size=(12, 8)), random.uniform(-1, 1, 8)
    precision = root.T @ root + np.eye(8)
    search, summit = searched(lambda x: -(x - centre) @ precision @ (x - centre) / 2, 8)
    before = len(search.tried)
    for axis, variance in enumerate(np.linalg.inv(precision).diagonal()):
        found, half = profile_range(search, summit, axis, 0.95), REACH * math.sqrt(variance)
        assert found[:2] == pytest.approx((centre[axis] - half, centre[axis] + half), abs=2e-3)
        assert found.doubt is None
    assert len(search.tried) - before < 400


@pytest.mark.parametrize("low", [-4.0, -0.2, 0.3])
def test_bent_ridges_that_meet_bounds_end_where_another_optimiser_says(low):
    def height(x):
        return -4 * (math.exp(x[0]) - x[0]) - 10 * (x[1] - x[0] ** 2 / 2) ** 2 - 3 * (x[2] + x[1] - 0.5) ** 2

    def best(bounds):
        starts = [-1, 0.5, 0], [0.5, 0.5, 0.5]
        return -min(optimize.minimize(lambda x: -height(x), start, bounds=bounds, tol=1e-12).fun for start in starts)

    search, summit = searched(height, 3, low, 4)
    for axis in range(3):
        for end in profile_range(search, summit, axis, 0.95)[:2]:
            loss = best([(low, 4)] * 3) - best([(end, end) if at == axis else (low, 4) for at in range(3)])
            assert loss < REACH**2 / 2 + 0.01
            assert end == low or loss > REACH**2 / 2 - 0.01


def test_a_flat_direction_is_still_undetermined():
    search, summit = searched(lambda x: -9 * (x[0] - x[1]) ** 2 - 9 * x[2] ** 2, 3)
    assert [profile_range(search, summit, axis, 0.95).doubt is None for axis in range(3)] == [False, False, True]


def test_wide_diagonal_games_play_as_their_equations_say():
    random, size = np.random.default_rng(0), WIDE + 1
    weights, deviations = random.uniform(1, 2, (2, size))
    costs, noise = {"pilot": np.diag(weights)}, np.diag(deviations**2)
    game = sn.linear_game(
        0.5 * np.eye(size), {"pilot": np.ones(size)}, costs, {"pilot": 1}, noise=noise, continuous=False, horizon=2
    )
    assert {route.kind for route in routes(game).values()} == {"compiled"}
    (reward,) = (node.name for node in game.rewards_of("pilot"))
    play = sn.simulate(game, episodes=5000, nodes=["x", "prev_x", reward])
    assert play[reward] == pytest.approx(-(play["prev_x"] ** 2) @ weights)
    assert np.cov(play["prev_x"][:, 0].T) == pytest.approx(np.eye(size), abs=0.08)
    shocks = (play["x"] - 0.5 * play["prev_x"]).reshape(-1, size) / deviations
    assert np.cov(shocks.T) == pytest.approx(np.eye(size), abs=0.06)


def test_exact_work_counts_the_calls_of_a_network():
    net = sn.Net("guess")
    net.chance(sn.Integer(0, 199), name="seen", parents=[])(lambda: sn.Categorical([1 / 200] * 200))
    net.decision("guess", player="ann", actions=sn.Integer(0, 1), observes=["seen"])
    net.reward("ann", name="paid", parents=["guess"])(lambda guess: float(guess))
    game = net.iterate(horizon=1)
    network = Network.of([(np.array([[0.0, 1.0]]), np.array([149.5, 0.0]))], np.zeros(1), np.ones(1))
    profile = as_profile(game, {"guess": NetworkPolicy(game.domains["guess"], network)})
    assert exact_values(game, profile, 300 * NETWORK)["ann"] == pytest.approx(0.25)
    assert exact_values(game, game.level0(), 150 * NETWORK)["ann"] == pytest.approx(0.5)
    with pytest.raises(TooLarge):
        exact_values(game, profile, 150 * NETWORK)
