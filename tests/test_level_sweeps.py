"""The levels that a fit sweeps are the solver's, alone or side by side, and its shortcuts leave the fit as it is."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from random_games import random_game

import semnet as sn
from semnet.exact import exact_game
from semnet.fitting.curvature import Ridges
from semnet.fitting.model import Free, Model, Types
from semnet.fitting.rowwise import distinct_rows
from semnet.fitting.search import Box, Search
from semnet.games import hide_and_seek, kuhn, prisoners_dilemma, tiger
from semnet.solvers import CognitiveHierarchy, Exact, LevelK, Levels
from semnet.solvers.models import passes, sweeps

GAMES = {
    "recall": kuhn.game,
    "one player": lambda: tiger.game(3, discount=0.8),
    "forgetting, and sets off the path": lambda: prisoners_dilemma.game(4, memory=2, discount=0.9),
    "one policy for all stages": lambda: hide_and_seek.game(2, 3),
    **{f"random {seed}": lambda seed=seed: random_game(seed) for seed in range(4)},
}
LADDERS = [CognitiveHierarchy(1.5, level=3, precision=0.4), CognitiveHierarchy(0.5, level=2, precision=2.0)]


@pytest.mark.parametrize("dense", [passes._DENSE, 0])
@pytest.mark.parametrize("name", GAMES)
def test_ladders_side_by_side_are_the_solvers(name, dense, monkeypatch):
    monkeypatch.setattr(passes, "_DENSE", dense)
    game, ladders = GAMES[name](), [*LADDERS, LevelK(2, precision=1.0)]
    sweeps.prepare_levels(game, ladders)
    monkeypatch.delattr(sweeps, "_levels")
    for ladder in ladders:
        solution = sn.solve(game, type(ladder)(**{**vars(ladder), "method": Exact()}))
        expected = [exact_game(game).behaviour(solution.profile(level)) for level in range(ladder.height + 1)]
        assert sweeps.logit_levels(game, ladder) == pytest.approx(np.array(expected), abs=1e-8)


@pytest.mark.parametrize("name", GAMES)
def test_rough_levels_are_close_and_are_not_kept(name):
    game, other = GAMES[name](), GAMES[name]()
    for ladder, rough in zip(LADDERS, sweeps.rough_levels(game, LADDERS), strict=True):
        full = sweeps.logit_levels(other, ladder)
        assert rough == pytest.approx(full, abs=5e-3)
        assert (sweeps.logit_levels(game, ladder) == full).all()


def test_a_fit_is_the_same_without_working_ahead(monkeypatch):
    game = prisoners_dilemma.game(3)
    truth = sn.solve(game, CognitiveHierarchy(1.5, level=2, precision=1.0)).population()
    log, model = sn.simulate(game, truth, episodes=200, seed=0).to_frame(), CognitiveHierarchy(level=2)
    quick = sn.fit(game, log, model).to_dict()
    for method in ("prepare", "sketch"):
        monkeypatch.delattr(Levels, method)
    plain = sn.fit(prisoners_dilemma.game(3), log, model)
    assert quick["log_likelihood"] == pytest.approx(plain.log_likelihood, abs=1e-6)
    assert quick["parameters"] == pytest.approx(plain.parameters, rel=1e-4)
    for name, ends in plain.intervals.items():
        assert quick["intervals"][name] == pytest.approx(ends, rel=1e-3)


@dataclass(frozen=True)
class Misleading(Model):
    """Plays the first action with probability a x b, sketches the opposite, and fails to prepare."""

    def free(self, scale):
        return [Free("a", 0.01, 0.99), Free("b", 0.01, 0.99)]

    def types(self, game, values):
        return Types([1.0], np.array([[(first := values["a"] * values["b"]), 1 - first]]))

    def sketch(self, game, trials):
        return (Types([1.0], self.types(game, values).plays[:, ::-1]) for values in trials)

    def prepare(self, game, trials):
        raise sn.SolverError("Not these.")


def test_neither_a_wrong_sketch_nor_a_failed_preparation_enters_the_result():
    fit = sn.fit(
        sn.matrix_game([1, 0], players=["ann"]), pd.DataFrame({"ann": [0, 1], "count": [75, 25]}), Misleading()
    )
    assert fit.parameters["a"] * fit.parameters["b"] == pytest.approx(0.75, abs=1e-4)
    assert fit.log_likelihood == pytest.approx(75 * np.log(0.75) + 25 * np.log(0.25))


def test_a_slope_of_zero_at_the_top_is_not_taken_for_a_flat(monkeypatch):
    def height(values):
        return -1000 - 100 * sum((value - 0.4) ** 2 for value in values.values())

    search = Search(height, Box([Free(name, 0, 1) for name in "abc"]))
    start = np.array([0.5, 0.4 - 5e-7, 0.45])
    assert search.height(start) == search.height(start + np.array([0, 1e-6, 0]))
    monkeypatch.delattr(Search, "climb")
    assert Ridges(search, np.full(3, 0.4)).climb(start, 0) == pytest.approx([0.5, 0.4, 0.4], abs=1e-4)


@pytest.mark.parametrize("repeats", [1, 100])
def test_few_rows_and_many_are_told_apart_alike(repeats):
    left = np.tile([[0.0], [-0.0], [np.nan], [np.nan], [np.nan]], (repeats, 1))
    right = np.tile([[1, 2], [1, 2], [1, 2], [2, 1], [1, 2]], (repeats, 1))
    firsts, kinds = distinct_rows([left, right], 5 * repeats)
    assert (firsts.tolist(), kinds.tolist()) == ([0, 2, 3], [0, 0, 1, 2, 1] * repeats)
