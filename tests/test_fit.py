"""Fits agree with sums written out by hand and with the solvers, and recover what was simulated."""

import io
import itertools
import json
import math

import numpy as np
import pandas as pd
import pytest

import semnet as sn
from semnet.cli.app import run
from semnet.fitting.matrices import payoff_array
from semnet.games import beauty_contest, centipede, cournot, kuhn, money_request, prisoners_dilemma, stackelberg
from semnet.solvers import QRE, CognitiveHierarchy, LevelK, Levels, Nash

CHOICE = sn.matrix_game([1, 0], players=["ann"])


def played(game, profile, episodes, seed=0):
    return sn.simulate(game, profile, episodes=episodes, seed=seed).to_frame()


def test_a_binomial_has_its_textbook_estimate_interval_and_criteria():
    fit = sn.fit(CHOICE, pd.DataFrame({"ann": [0, 1], "count": [75, 25]}), QRE())

    def binomial(precision):
        return 75 * precision - 100 * math.log1p(math.exp(precision))

    best = binomial(math.log(3))
    assert fit.log_likelihood == pytest.approx(best)
    assert [best - binomial(end) for end in fit.intervals["precision"]] == pytest.approx([1.9207] * 2, abs=0.01)
    assert (fit.aic, fit.bic) == pytest.approx((2 - 2 * best, math.log(100) - 2 * best))
    assert fit.predict(sn.matrix_game([2, 0]))["player1"].probabilities()[0] == pytest.approx(0.9, abs=1e-4)
    assert fit.score(CHOICE, pd.DataFrame({"ann": [1]})) == pytest.approx(math.log(0.25), abs=1e-4)
    assert not fit.undetermined


@pytest.mark.parametrize("scale", [1e-6, 1e6])
def test_the_search_follows_the_payoffs_scale(scale):
    fit = sn.fit(sn.matrix_game([scale, 0]), pd.DataFrame({"player1": [0, 0, 0, 1]}), QRE())
    assert fit.parameters["precision"] * scale == pytest.approx(math.log(3), rel=1e-4)


def test_what_the_data_cannot_determine_is_reported():
    flawless = sn.fit(CHOICE, pd.DataFrame({"ann": [0] * 20}), QRE())
    assert flawless.intervals["precision"][1] == math.inf
    assert "do not determine precision" in str(flawless)
    frame = pd.DataFrame({"ann": [0, 1], "count": [70, 30]})
    assert "every value" in sn.fit(sn.matrix_game([1, 1], players=["ann"]), frame, QRE()).undetermined["precision"]
    twins = sn.fit(CHOICE, frame, sn.Strategies({"a": {"ann": 0}, "twin": {"ann": 0}, "b": {"ann": 1}}, tremble=0))
    assert set(twins.undetermined) == {"a", "twin"}
    assert twins.parameters["b"] == pytest.approx(0.3, abs=1e-4)


@pytest.mark.parametrize("shape", [(2, 2), (7, 5), (12, 12), (3, 4, 2), (2, 1, 3, 2)])
def test_the_batched_logit_equilibrium_is_the_solvers(shape):
    game = sn.matrix_game(*np.random.default_rng(len(shape)).normal(size=(len(shape), *shape)))
    for precision in (0.7, 12.0):
        profile = sn.solve(game, QRE(precision)).profile()
        frame = played(game, profile, 30)
        assert sn.fit(game, frame, QRE(precision)).log_likelihood == pytest.approx(
            sn.log_likelihood(game, profile, frame)
        )


def gusty():
    net = sn.Net("gusty")
    net.parameter("wind", 0.3)
    for player in ("a", "b"):
        net.decision(f"aim_{player}", player=player, actions=sn.Integer(0, 2))
    net.chance(sn.Finite(0, 1), name="gust")(lambda aim_a, wind: sn.Categorical({1: wind * aim_a, 0: 1 - wind * aim_a}))
    net.reward("a", name="hit")(lambda aim_a, aim_b, gust: 3.0 * (aim_a - gust == aim_b))
    net.reward("b", name="miss")(lambda hit, aim_b: aim_b - hit)
    return net.iterate()


def test_chance_is_averaged_out_of_a_payoff_array():
    game = gusty()
    for aims in itertools.product(range(3), repeat=2):
        values = sn.evaluate(game, dict(zip(game.domains, aims, strict=True)))
        assert payoff_array(game)[:, aims[0], aims[1]] == pytest.approx([values[p].value for p in "ab"])


GAMES = {
    "gusty": gusty,
    "money": money_request.game,
    "beauty": lambda: beauty_contest.game(highest=6),
    "kuhn": kuhn.game,
    "cournot": cournot.game,
    "stackelberg": stackelberg.game,
    "centipede": centipede.game,
    "dilemma": lambda: prisoners_dilemma.game(horizon=3),
}


@pytest.mark.parametrize("name", GAMES)
def test_a_hierarchy_has_the_likelihood_of_its_solution(name):
    game, concept = GAMES[name](), CognitiveHierarchy(1.2, level=3, precision=0.6)
    population = sn.solve(game, concept).population()
    frame = played(game, population, 40)
    for log in (frame, frame[["episode", "stage", game.decisions[-1].name]]):
        fit = sn.fit(game, log, concept)
        assert fit.log_likelihood == pytest.approx(sn.log_likelihood(game, population, log, tremble=0))
        assert fit.log_likelihood == pytest.approx(sn.log_likelihood(game, fit.predict(game), log, tremble=0))


@pytest.mark.parametrize("columns", [None, ["opening", "reply"], ["reply"]])
def test_a_subject_keeps_one_level_across_episodes_and_games(columns):
    games, concept = [kuhn.game(), kuhn.game(bet=3)], CognitiveHierarchy(shares=[2, 5, 3], precision=2.0)
    solutions = [sn.solve(game, concept) for game in games]
    frames = [played(game, game.level0(), 4, seed) for seed, game in enumerate(games)]
    frames = [(frame[["episode", *columns]] if columns else frame).assign(subject=list("abab")) for frame in frames]
    expected, shares = 0.0, solutions[0].shares
    for subject in "ab":
        total = 0.0
        for first, second in itertools.product(range(3), repeat=2):
            logs = 0.0
            for game, solution, frame in zip(games, solutions, frames, strict=True):
                profile = solution.profile(first=first, second=second)
                if columns == ["reply"]:
                    profile = {**solution.population(), "reply": profile["reply"]}
                logs += sn.log_likelihood(game, profile, frame[frame.subject == subject].drop(columns="subject"))
            total += shares[first] * shares[second] * math.exp(logs)
        expected += math.log(total)
    assert sn.fit(list(zip(games, frames, strict=True)), concept).log_likelihood == pytest.approx(expected)


def test_a_hierarchy_is_recovered_from_multi_stage_play():
    game = centipede.game(horizon=3)
    frame = played(game, sn.solve(game, CognitiveHierarchy(1.5, level=3, precision=2.0)).population(), 3000)
    fit = sn.fit(game, frame, CognitiveHierarchy(level=3))
    assert fit.parameters == pytest.approx({"tau": 1.5, "precision": 2.0}, rel=0.25)


def test_free_shares_of_levels_are_recovered():
    game = money_request.game()
    frame = pd.DataFrame({"request1": [20, 19, 18, 17, 11], "count": [10, 20, 40, 30, 0]})
    fit = sn.fit(game, frame, Levels(LevelK(3), best_responses=True))
    expected = {"level0": 0.1, "level1": 0.2, "level2": 0.4, "level3": 0.3, "tremble": 0}
    assert fit.parameters == pytest.approx(expected, abs=1e-4)
    assert fit.degrees_of_freedom == 4
    free = sn.fit(game, frame, Levels(CognitiveHierarchy(level=3), free_shares=True))
    assert free.log_likelihood >= sn.fit(game, frame, CognitiveHierarchy(level=3)).log_likelihood - 1e-6


def lottery(**parameters):
    net = sn.Net("lottery")
    net.parameter("risk", 1.0)
    net.parameter("luck", 0.5)
    net.chance(sn.Integer(1, 8), name="offer")(lambda: sn.Categorical(dict.fromkeys(range(1, 9), 1 / 8)))
    net.chance(sn.Finite(False, True), name="won")(lambda luck: sn.Bernoulli(luck))
    net.decision("gamble", player="ann", actions=sn.Finite(False, True), observes=["offer"])
    net.reward("ann", name="utility")(lambda gamble, won, offer, risk: (10 * won if gamble else offer) ** risk)
    return net.iterate().with_parameters(**parameters)


def test_parameters_of_the_game_are_recovered():
    truth = lottery(risk=0.6, luck=0.4)
    frame = played(truth, sn.solve(truth, QRE(2.0)).profile(), 4000)
    fit = sn.fit(lottery(luck=0.4), frame, QRE(), parameters={"risk": (0.1, 2)})
    assert fit.parameters == pytest.approx({"precision": 2.0, "risk": 0.6}, rel=0.15)
    assert fit.score(lottery(luck=0.4), frame) == pytest.approx(fit.log_likelihood)
    sure = sn.fit(lottery(risk=0.6), frame, sn.Strategies({"any": {}}, tremble=0), parameters={"luck": (0, 1)})
    assert sure.parameters["luck"] == pytest.approx(frame["won"].mean(), abs=1e-3)


def test_a_stepped_likelihood_gives_the_best_step():
    truth = lottery(risk=0.6)
    frame = played(truth, sn.solve(truth, Nash()).profile(epsilon=0.2), 500)
    fit = sn.fit(lottery(), frame, Nash(), parameters={"risk": (0.4, 1)})
    # The gamble beats an offer of 3, and not of 4, between these exponents.
    step = [math.log(0.5) / math.log(offer / 10) for offer in (3, 4)]
    assert step[0] < fit.parameters["risk"] < step[1]
    assert fit.interval("risk") == pytest.approx(step, abs=0.01)


def test_intervals_cover_the_truth():
    rng, share = np.random.default_rng(0), 1 / (1 + math.exp(-1))
    fits = [
        sn.fit(CHOICE, pd.DataFrame({"ann": [0, 1], "count": [wins, 200 - wins]}), QRE())
        for wins in rng.binomial(200, share, 100)
    ]
    assert 89 <= sum(low <= 1 <= high for low, high in (fit.interval("precision") for fit in fits)) <= 99


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ((QRE,), {}, "needs a model"),
        ((QRE(),), {"parameters": {"risk": (0, 1)}}, "no parameter 'risk'"),
        ((QRE(),), {"players": "bob"}, "no player 'bob'"),
        ((sn.Strategies({"top": {"ann": 0}}, tremble=0),), {}, "row 1: the model gives this episode probability zero"),
    ],
)
def test_mistakes_are_named(arguments, options, message):
    with pytest.raises(sn.SemnetError, match=message):
        sn.fit(CHOICE, pd.DataFrame({"ann": [0, 1]}), *arguments, **options)


def test_the_command_fits_a_spreadsheets_file(tmp_path):
    game = centipede.game()
    frame = played(game, sn.solve(game, QRE(1.5)).profile(), 200)
    frame.to_csv(path := tmp_path / "log.csv", sep=";", decimal=",", index=False, encoding="utf-8-sig")
    assert run(["fit", "centipede", str(path), "--model", "qre", "--json"], out := io.StringIO()) == 0
    assert json.loads(out.getvalue())["parameters"] == pytest.approx(sn.fit(game, frame, QRE()).parameters)


def test_a_game_in_continuous_time_is_sent_to_identify():
    from semnet.games import vehicle

    with pytest.raises(sn.SolverError, match=r"sn\.identify"):
        sn.fit(vehicle.game(), sn.simulate(vehicle.game()).to_frame())
