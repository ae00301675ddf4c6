"""Logit and Nash equilibria and regret, against Gambit's answers, closed forms and their definitions."""

import io
import json
import math
import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy.optimize import brentq, linprog
from scipy.special import expit, softmax

import semnet as sn
from semnet.cli.app import run
from semnet.exact import exact_game
from semnet.games import centipede, grid, kuhn, prisoners_dilemma, tiger
from semnet.solvers import QRE, CognitiveHierarchy, Nash, logit_equilibria
from semnet.solvers.equilibrium import logit
from semnet.solvers.equilibrium.sensitivity import Outlook, Play

CASES = Path(__file__).parents[2] / "shared" / "cases"


def cases(folder):
    path = CASES / folder / "expected.json"
    if not path.exists():
        return [pytest.param(None, None, marks=pytest.mark.skip(reason=f"{path} is absent"))]
    return [pytest.param(path.with_name(name), case, id=name) for name, case in json.loads(path.read_text()).items()]


def values(solution):
    return [value.value for value in solution.values().values()]


def mixes(solution):
    return [np.array(list(policy.probabilities().values())) for policy in solution.profile().values()]


def random_payoffs(seed, *shape):
    return np.random.default_rng(seed).normal(size=(len(shape), *shape))


def strategy_values(payoffs, strategies, player):
    table = np.moveaxis(payoffs[player], player, 0)
    for other in reversed(range(len(strategies))):
        table = table if other == player else table @ strategies[other]
    return table


def signalling(seed, discount=1.0, horizon=1):
    """A sender who knows its type and a receiver who does not, neither of whom remembers earlier stages."""
    payoffs, net = np.random.default_rng(seed).integers(-3, 4, size=(2, 3, 3, 3)), sn.Net("signalling")
    three = sn.Integer(0, 2)

    @net.chance(three, initial=0)
    def kind(prev_reply):
        return sn.Categorical(np.roll([0.5, 0.3, 0.2], prev_reply))

    net.decision("signal", player="sender", actions=three, observes=["kind"])
    net.decision("reply", player="receiver", actions=three, observes=["signal"], initial=0)
    net.reward("sender", name="sent")(lambda kind, signal, reply: payoffs[0, kind, signal, reply])
    net.reward("receiver", name="received")(lambda kind, signal, reply: payoffs[1, kind, signal, reply])
    return net.iterate(horizon, discount=discount)


@pytest.mark.parametrize(("path", "case"), cases("gambit"))
def test_logit_equilibria_are_gambits(path, case):
    game = sn.read_game(path)
    for expected in case.get("logit_qre", []):
        solution = sn.solve(game, QRE(expected["lam"]))
        assert values(solution) == pytest.approx(expected["payoffs"], abs=1e-7)
        for records, strategy in zip(solution.policies.values(), expected["profile"], strict=True):
            rows = strategy.values() if isinstance(strategy, dict) else [strategy]
            found = [share for record in records for share in record["probabilities"] if 1e-6 < share < 1 - 1e-6]
            wanted = [share for row in rows for share in row if 1e-6 < share < 1 - 1e-6]
            assert sorted(found) == pytest.approx(sorted(wanted), abs=1e-7)
    model = exact_game(game)
    behaviour = model.behaviour(sn.solve(game, QRE(1.0)).profile())
    assert behaviour == pytest.approx(model.sets.logit(model.action_values(behaviour), 1.0), abs=1e-9)


@pytest.mark.parametrize(("path", "case"), cases("gambit"))
def test_nash_equilibria_are_gambits(path, case):
    game = sn.read_game(path)
    solution = sn.solve(game, Nash())
    assert max(sn.regret(game, solution.profile()).values()) < 1e-9
    if "nash" not in case:
        p = 98 / 198
        optimum = 4 / 3 if case["players"] == 1 else p**2 + 100 * p * (1 - p) + 2 * (1 - p)
        assert values(solution)[0] == pytest.approx(optimum, abs=1e-7)
    elif "one " not in case["nash"]["method"] or case["constant_sum"]:
        assert any(values(solution) == pytest.approx(e["payoffs"], abs=1e-8) for e in case["nash"]["equilibria"])


@pytest.mark.parametrize(("path", "case"), cases("influence"))
def test_one_player_gets_pyagrums_optimum(path, case):
    assert values(sn.solve(sn.read_game(path), Nash())) == pytest.approx([case["meu_pyagrum"]], abs=1e-8)


def test_asymmetric_pennies_meets_its_scalar_equation():
    game = sn.matrix_game([[9, 0], [0, 1]], [[0, 1], [1, 0]])
    for point in logit_equilibria(game, [30, 0, 0.3, 2, 30]):
        lam = point.precision
        top = brentq(lambda p, lam: p - expit(lam * (10 * expit(lam * (1 - 2 * p)) - 1)), 0, 1, (lam,), xtol=1e-15)
        assert point.profile["player1"].probabilities()[0] == pytest.approx(top, abs=1e-10)


def test_a_symmetric_game_stays_on_its_symmetric_branch_and_a_tilted_one_does_not():
    assert mixes(sn.solve(sn.matrix_game(np.eye(2), np.eye(2)), QRE(10)))[0] == pytest.approx([0.5, 0.5])
    for tilt in (1e-2, 1e-4, 1e-6):
        table = np.diag([1 + tilt, 1])
        assert mixes(sn.solve(sn.matrix_game(table, table), QRE(10)))[0][0] > 0.999


def test_the_branch_is_followed_through_turning_points():
    payoffs = random_payoffs(62, 15, 12)
    solution = sn.solve(sn.matrix_game(*payoffs), QRE(40))
    assert (np.diff([point.precision for point in solution.branch]) < 0).any()
    for point in solution.branch:
        played = [np.array(list(policy.probabilities().values())) for policy in point.profile.values()]
        for player, mix in enumerate(played):
            assert mix == pytest.approx(softmax(point.precision * strategy_values(payoffs, played, player)), abs=1e-5)


@pytest.mark.parametrize("concept", [lambda scale: QRE(3 / scale), lambda scale: Nash()], ids=["qre", "nash"])
@pytest.mark.parametrize("zero_sum", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_scale_and_order_change_nothing(concept, zero_sum, seed):
    rng = np.random.default_rng(seed)
    a, b = rng.integers(0, 4, size=(2, 5, 4))
    b = -a if zero_sum else b
    rows, columns = rng.permutation(5), rng.permutation(4)
    first, second = mixes(sn.solve(sn.matrix_game(a, b), concept(1)))
    other = sn.matrix_game(*(1000 * table[rows][:, columns].T for table in (b, a)))
    assert np.concatenate(mixes(sn.solve(other, concept(1000)))) == pytest.approx(
        [*second[columns], *first[rows]], abs=1e-6
    )


@pytest.mark.parametrize("shape", [(2, 2), (7, 5), (3, 3, 3), (2, 2, 2, 2), (1, 3), (1, 1)])
@pytest.mark.parametrize("ties", [False, True])
def test_no_strategy_beats_a_nash_equilibrium(shape, ties):
    for seed in range(4):
        payoffs = np.round(random_payoffs(seed, *shape)) if ties else random_payoffs(seed, *shape)
        solution = sn.solve(sn.matrix_game(*payoffs), Nash())
        for player, value in enumerate(values(solution)):
            assert strategy_values(payoffs, mixes(solution), player).max() - value < 1e-8


@pytest.mark.parametrize("seed", [4, 6])
def test_a_player_with_tiny_stakes_is_in_equilibrium_too(seed):
    first, second = random_payoffs(seed, 6, 6)
    regret = sn.solve(sn.matrix_game(1e6 * first, 1e-3 * second), Nash()).regret
    assert regret["player1"] < 1e-6 and regret["player2"] < 1e-11


@pytest.mark.parametrize("seed", range(6))
def test_signalling_games_reach_an_equilibrium(seed):
    solution = sn.solve(signalling(seed), Nash())
    assert max(solution.regret.values()) < 1e-8 and solution.rung("sender").quality == "optimal"


@pytest.mark.parametrize("seed", range(4))
def test_the_value_of_a_zero_sum_game_is_that_of_scipys_program(seed):
    table = random_payoffs(seed, 20, 15)[0]
    limits, bounds = np.c_[-table.T, np.ones(15)], [(0, None)] * 20 + [(None, None)]
    program = linprog([0] * 20 + [-1], limits, np.zeros(15), [[1] * 20 + [0]], [1], bounds)
    solution = sn.solve(sn.matrix_game(table, 7 - table), Nash())
    assert solution.rung("player1").method == "linear program"
    assert values(solution) == pytest.approx([-program.fun, 7 + program.fun], abs=1e-9)


def test_kuhn_poker_and_the_tiger_have_their_known_values():
    solution = sn.solve(kuhn.game(), Nash())
    assert values(solution) == pytest.approx([-1 / 18, 1 / 18], abs=1e-10)
    assert solution.policy("reply").probabilities(card2="queen", opening="bet")["bet"] == pytest.approx(1 / 3)
    assert values(sn.solve(tiger.game(horizon=3), Nash())) == pytest.approx([2.72])


def test_beliefs_survive_where_probabilities_underflow():
    solution = sn.solve(centipede.game(horizon=3), QRE(1e5))
    assert solution.policy("move2").probabilities(stage=2, move1="pass")["take"] == pytest.approx(1)
    assert values(solution) == pytest.approx([0.4, 0.1], abs=1e-3)


@pytest.mark.parametrize("make", [kuhn.game, lambda: signalling(1, 0.8, 4), lambda: prisoners_dilemma.game(horizon=4)])
def test_action_values_are_the_engines_and_derivatives_are_differences(make):
    model, rng = exact_game(make()), np.random.default_rng(0)
    play = Play(model)
    logs = play.normalised(rng.normal(size=play.size))
    outlook, change = Outlook(play, logs), rng.normal(size=play.size)
    expected = model.action_values(np.exp(play.all_logs(logs)))[play.entries]
    assert outlook.action_values * play.scale == pytest.approx(expected)
    change -= play.total(np.exp(logs) * change)
    up, down = (Outlook(play, play.normalised(logs + h * change)).action_values for h in (1e-5, -1e-5))
    assert outlook.derivative() @ change == pytest.approx((up - down) / 2e-5, abs=1e-7)


def test_a_game_too_large_to_factor_gets_the_same_answer(monkeypatch):
    expected = values(sn.solve(kuhn.game(), QRE(20)))
    monkeypatch.setattr(logit, "MOST_FACTORED", 0)
    assert values(sn.solve(kuhn.game(), QRE(20))) == pytest.approx(expected, abs=1e-9)


def test_regret_by_hand():
    game = sn.matrix_game([[3, 0], [5, 1]], [[3, 5], [0, 1]])
    assert sn.regret(game, {"player1": 0, "player2": 1}) == {"player1": 1, "player2": 0}
    parts = tuple(sn.TablePolicy(game.domains["player2"], [row]) for row in ([1, 0], [0, 1]))
    regret = sn.regret(game, {"player1": 0, "player2": sn.Mixture(game.domains["player2"], (0.25, 0.75), parts)})
    assert regret == pytest.approx({"player1": 1.25, "player2": 0.5}) and regret["player1"].status == "exact"


def test_forgetful_decisions_that_must_match_leave_the_saddle_point():
    net = sn.Net("forgetful")
    for name, player in [("left", "team"), ("right", "team"), ("watch", "rival")]:
        net.decision(name, player=player, actions=sn.Finite(0, 1))
    net.reward("team", name="matched")(lambda left, right: float(left == right))
    net.reward("rival", name="watched")(lambda watch: watch)
    assert values(sn.solve(net.iterate(), Nash())) == pytest.approx([1, 1])


def test_a_game_without_an_equilibrium_says_so():
    net = sn.Net("no equilibrium")
    for name, player in [("left", "team"), ("right", "team"), ("guess", "rival")]:
        net.decision(name, player=player, actions=sn.Finite(0, 1))
    net.reward("team", name="hidden")(lambda left, right, guess: float(left == right != guess))
    net.reward("rival", name="found")(lambda hidden: -hidden)
    solution = sn.solve(net.iterate(), Nash())
    assert solution.rung("team").quality == "not converged" and max(solution.regret.values()) > 0.1


@pytest.mark.parametrize("precision", [-1, math.inf, math.nan, "2", True])
def test_a_bad_precision_is_refused(precision):
    with pytest.raises(sn.SolverError, match="precision must be"):
        QRE(precision)


def test_what_cannot_be_solved_is_refused():
    with pytest.raises(sn.SolverError, match="needs a precision"):
        sn.solve(kuhn.game(), QRE())
    for attempt in (lambda g: sn.solve(g, QRE(1)), lambda g: sn.solve(g, Nash()), sn.regret):
        with pytest.raises(sn.SolverError, match="needs the exact engine"):
            attempt(grid.game())
    with pytest.raises(sn.ModelError, match="no levels"):
        sn.solve(kuhn.game(), QRE(1)).policy("opening", level=2)


def test_an_equilibrium_is_saved_and_loaded(tmp_path):
    solution = sn.solve(kuhn.game(), QRE(2))
    solution.save(tmp_path / "kuhn.semnet")
    loaded = sn.load(tmp_path / "kuhn.semnet", kuhn.game())
    assert str(loaded) == str(solution) and "card1=jack" in loaded._repr_html_()
    assert loaded.regret == solution.regret == pickle.loads(pickle.dumps(solution.regret))
    assert [(p.precision, p.values) for p in loaded.branch] == [(p.precision, p.values) for p in solution.branch]
    assert loaded.branch[0].profile["opening"].probabilities(card1="king")["bet"] == 0.5
    moved = sn.load(tmp_path / "kuhn.semnet", kuhn.game(bet=3.0))
    assert not moved.branch and moved.regret == sn.regret(moved.game, moved.profile()) != solution.regret


def test_a_file_keeps_the_shares_and_bounds_of_a_ladder(tmp_path):
    solution = sn.solve(kuhn.game(), CognitiveHierarchy(1.5, level=2))
    solution.rungs["first", 2] = replace(solution.rung("first"), upper_bound=0.75)
    solution.save(tmp_path / "kuhn.semnet")
    loaded = sn.load(tmp_path / "kuhn.semnet", kuhn.game())
    assert loaded.shares == solution.shares
    assert loaded.rung("first").upper_bound == 0.75 and loaded.rung("second").upper_bound is None


def command(*arguments):
    status = run(["solve", *map(str, arguments), "--json"], out := io.StringIO())
    return status, json.loads(out.getvalue())


def test_the_command_line_solves_by_each_concept(tmp_path):
    _, nash = command("kuhn", "--concept", "nash")
    assert list(nash["values"].items()) == [("first", pytest.approx(-1 / 18)), ("second", pytest.approx(1 / 18))]
    assert max(nash["regret"].values()) < 1e-9 and nash["policies"]["opening"][0]["observation"] == {"card1": "jack"}
    first, again = (command("kuhn", "--concept", "qre", "--precision", 2, "--out", tmp_path) for _ in "12")
    assert first == again and list(first[1]["values"].values()) == values(sn.solve(kuhn.game(), QRE(2)))
    assert "another concept" in command("kuhn", "--concept", "nash", "--out", tmp_path)[1]["error"]
    _, hierarchy = command("kuhn", "--concept", "cognitive-hierarchy", "--tau", 1, "--level", 1)
    assert hierarchy["shares"] == [0.5, 0.5]
    assert "--precision" in command("kuhn", "--concept", "qre")[1]["error"]
