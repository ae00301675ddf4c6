"""Properties of the exact engine and of the learner on random finite games. SEMNET_GAMES sets how many are tried."""

import os

import pytest
from random_games import check_deviations, check_invariance, check_simulation, learned_share

SEEDS = range(int(os.environ.get("SEMNET_GAMES", "4")))
games = pytest.mark.parametrize(("seed", "recall"), [(seed, recall) for seed in SEEDS for recall in (False, True)])


@games
def test_exact_values_agree_with_simulation(seed, recall):
    check_simulation(seed, recall)


@games
def test_no_deviation_beats_an_optimal_response_or_a_bound(seed, recall):
    assert check_deviations(seed, recall)


@games
def test_units_and_orders_change_nothing(seed, recall):
    check_invariance(seed, recall)


@pytest.mark.parametrize("seed", SEEDS)
def test_the_learner_reaches_97_percent_of_the_exact_gain(seed):
    if (share := learned_share(seed)) is None:
        pytest.skip("level 0 is already a best response")
    assert 0.97 <= share <= 1 + 1e-6
