"""The example games solve, and their values agree with calculations made without semnet."""

import functools
import itertools
import runpy
from pathlib import Path

import numpy as np
import pytest

import semnet as sn
from semnet.solvers import QRE, LevelK, Nash, Sarsa


def example(name):
    return runpy.run_path(str(Path(__file__).parents[1] / "examples" / f"{name}.py"))


def test_the_auction_solves():
    @functools.cache
    def uniform_play(rounds, mine, theirs):
        pairs = list(itertools.product(range(min(mine, 3) + 1), range(min(theirs, 3) + 1))) if rounds else []
        total = 0.0
        for bid, rival in pairs:
            wins = (1 + np.sign(bid - rival)) / 2
            total += wins * (3 - bid + uniform_play(rounds - 1, mine - bid, theirs)) / len(pairs)
            total += (1 - wins) * uniform_play(rounds - 1, mine, theirs - rival) / len(pairs)
        return total

    game = example("auction_rounds")["game"]
    assert sn.evaluate(game)["ann"].value == pytest.approx(uniform_play(3, 4, 4))
    assert max(sn.solve(game, Nash()).regret.values()) < 1e-7


def test_the_inspection_game_solves():
    @functools.cache
    def best(saving, rounds, strikes):
        if not rounds:
            return 0.0
        more = min(strikes + 1, 2)
        caught, free = best(saving, rounds - 1, more) - 5 * more, best(saving, rounds - 1, strikes)
        return max(gain + risk * caught + (1 - risk) * free for gain, risk in [(0, 0.1 / 2), (saving, 0.8 / 2)])

    game = example("inspection")["game"]
    found = sn.solve(game, LevelK(1)).values(firm=1)["firm"].value
    assert found == pytest.approx(0.6 * best(0.5, 4, 0) + 0.4 * best(3.0, 4, 0))
    assert "not an equilibrium" not in str(sn.solve(game, QRE(1)))
    # The agency forgets its own inspections, and gains by a deviation from every profile that the search finds.
    assert "not an equilibrium" in str(sn.solve(game, Nash())).splitlines()[0]


def test_the_supply_chain_solves():
    rng, size = np.random.default_rng(0), 20_000
    shelf, depot, order, making, transit, cost = 4, 2, 2, 2, [2, 2], 0
    for _ in range(20):
        demand = rng.poisson(2.0, size)
        shipped = np.minimum(np.maximum(depot, 0) + making, np.maximum(-depot, 0) + order)
        shelf, depot, transit = shelf + transit[0] - demand, depot + making - order, [transit[1], shipped]
        making, order = order, np.minimum(demand, 5)
        cost += np.where(shelf > 0, shelf, -4 * shelf)

    game = example("supply_chain")["game"]
    passive = sn.evaluate(game, episodes=size)["retailer"]
    assert passive.value == pytest.approx(-cost.mean(), abs=6 * passive.stderr)
    solution = sn.solve(game, LevelK(1, method=Sarsa(max_stages=300_000)))
    assert sn.evaluate(game, solution.profile(retailer=1), episodes=size)["retailer"].value > passive.value + 3
