"""The exact engine and its responses, against answers worked out elsewhere."""

import itertools
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import semnet as sn
from semnet.engine.routes import routes
from semnet.exact import exact_game
from semnet.games import grid, hide_and_seek, tiger
from semnet.policies import LookupPolicy
from semnet.solvers import Exact, LevelK

ORACLE = Path(__file__).parents[2] / "shared" / "oracles" / "grid_optimum.py"
BIT = sn.Finite(0, 1)


def respond(game, **settings):
    return sn.solve(game, LevelK(1, method=Exact(), **settings))


def chain(horizon, discount=1.0):
    net = sn.Net("chain")

    @net.chance(BIT, initial=sn.Categorical([0.5, 0.5]))
    def z(prev_z):
        return sn.Categorical([0.8, 0.2] if prev_z else [0.7, 0.3])

    net.reward("me", name="pay")(lambda z: z)
    return net.iterate(horizon, discount=discount)


def driver(exits=(0, 4), home=1):
    """Piccione and Rubinstein's absent-minded driver."""
    net = sn.Net("driver")
    net.decision("turn", player="me", actions=sn.Finite("exit", "on"), observes=[])
    net.stop(name="left")(lambda turn: turn == "exit")
    net.reward("me", name="pay")(
        lambda turn, stage: exits[stage] if turn == "exit" else home * (stage == len(exits) - 1)
    )
    return net.iterate(len(exits))


def test_the_chain_has_its_known_marginal():
    assert sn.marginals(chain(2))["z"][1][0] == pytest.approx(0.725)


@pytest.mark.parametrize("horizon", [1, 2, 3, 7, 500])
def test_values_match_matrix_powers(horizon):
    step, state, total = np.array([[0.7, 0.3], [0.8, 0.2]]), np.array([0.5, 0.5]), 0.0
    for stage in range(horizon):
        state = state @ step
        total += 0.99**stage * state[1]
    value = sn.evaluate(chain(horizon, 0.99))["me"]
    assert (value.value, value.stderr, value.status) == (pytest.approx(total, rel=1e-12), 0, "exact")


@pytest.mark.parametrize("horizon", range(1, 12))
def test_stages_that_recur_in_a_cycle_keep_their_phase(horizon):
    net = sn.Net()
    net.deterministic(sn.Integer(0, 2), name="clock", initial=0)(lambda prev_clock: (prev_clock + 1) % 3)
    net.chance(BIT, name="side", initial=sn.Categorical([0.25, 0.75]))(lambda prev_side: 1 - prev_side)
    net.reward("me", name="pay")(lambda clock, side: clock + 10 * side)
    expected = sum((stage + 1) % 3 + (7.5 if stage % 2 else 2.5) for stage in range(horizon))
    assert sn.evaluate(net.iterate(horizon))["me"].value == pytest.approx(expected)


def test_work_is_linear_in_the_horizon_and_memory_is_flat():
    short, long = (exact_game(hide_and_seek.game(3, horizon)) for horizon in (50, 500))
    assert long.pass_work < 11 * short.pass_work
    assert len(set(long.layers)) == len(set(short.layers))


def test_long_evidence_does_not_underflow():
    seen = {stage: {"z": 1} for stage in range(1500) if stage != 700}
    assert sn.marginals(chain(1500), given=seen)["z"][700][1] == pytest.approx(0.04 / (0.04 + 0.24))


def test_impossible_evidence_is_named():
    with pytest.raises(sn.ModelError, match="probability zero"):
        sn.marginals(driver(), {"turn": "exit"}, given={1: {"turn": "on"}})


def test_a_mixture_is_drawn_once_for_the_episode():
    game = driver()
    parts = [sn.TablePolicy(game.domains["turn"], [row]) for row in ([1, 0], [0, 1])]
    assert sn.evaluate(game, {"turn": sn.Mixture(game.domains["turn"], (0.25, 0.75), parts)})["me"].value == 0.75


def test_the_absent_minded_driver_randomises():
    solution = respond(driver())
    assert solution.rung("me").quality == "optimal"
    assert solution.policy("turn").probabilities()["on"] == pytest.approx(2 / 3, abs=1e-6)
    assert solution.values()["me"].value == pytest.approx(4 / 3, abs=1e-10)


@pytest.mark.parametrize("seed", range(12))
def test_a_driver_with_several_peaks_finds_the_highest(seed):
    exits = tuple(np.random.default_rng(seed).uniform(-5, 5, 6).tolist())
    on = np.linspace(0, 1, 200_001)
    best = (sum(pay * on**k * (1 - on) for k, pay in enumerate(exits)) + 0.5 * on**6).max()
    solution = respond(driver(exits, 0.5))
    assert (solution.values()["me"].value, solution.rung("me").quality) == (pytest.approx(best, abs=1e-6), "optimal")


def test_forgetful_decisions_that_must_match_do_not_share_their_ties():
    net = sn.Net()
    for name in "ab":
        net.decision(name, player="me", actions=BIT, observes=[])
    net.decision("idle", player="me", actions=sn.Integer(0, 2), observes=[])
    net.reward("me", name="pay")(lambda a, b, idle: (a == b) - (idle == 2))
    solution = respond(net.iterate())
    assert solution.values()["me"].value == 1
    assert solution.policy("idle").probabilities() == {0: 0.5, 1: 0.5, 2: 0}


@pytest.mark.parametrize("unit", [1e-12, 1, 1e12])
def test_ties_are_judged_by_the_size_of_the_payoffs_behind_them(unit):
    net = sn.Net()
    net.decision("a", player="me", actions=sn.Integer(0, 3), observes=[])
    net.reward("me", name="pay")(lambda a: unit * [0.1 + 0.2, 0.3, 0.2999999, -1e9][a])
    assert respond(net.iterate()).policy("a").probabilities() == {0: 0.5, 1: 0.5, 2: 0, 3: 0}


@pytest.mark.parametrize("seed", range(8))
def test_a_team_without_recall_finds_the_best_of_all_pure_policies(seed):
    pays = np.random.default_rng(seed).normal(size=(2,) * 6)
    net = sn.Net()
    for k in range(3):
        net.chance(BIT, name=f"x{k}")(lambda: sn.Categorical([0.5, 0.5]))
        net.decision(f"a{k}", player="me", actions=BIT, observes=[f"x{k}"])
    net.reward("me", name="pay")(lambda x0, x1, x2, a0, a1, a2: pays[x0, x1, x2, a0, a1, a2])
    worlds = list(itertools.product(range(2), repeat=3))
    best = max(
        np.mean([pays[*world, *(rule[x] for rule, x in zip(rules, world, strict=True))] for world in worlds])
        for rules in itertools.product(itertools.product(range(2), repeat=2), repeat=3)
    )
    solution = respond(net.iterate())
    assert (solution.values()["me"].value, solution.rung("me").quality) == (pytest.approx(best), "optimal")


def test_beliefs_off_the_path_need_the_fewest_trembles():
    """Two alarms: one tremble sets off both in the rare world, and the common world needs two."""
    net = sn.Net()
    net.chance(sn.Finite("rare", "common"), name="world")(lambda: sn.Categorical({"rare": 1e-9, "common": 1 - 1e-9}))
    for name in "ab":
        net.decision(name, player="other", actions=BIT, observes=["world"])
    net.level0("a")(lambda world: int(world == "rare"))
    net.level0("b")(lambda: 0)
    net.decision("guess", player="me", actions=sn.Finite("rare", "common"), observes=["a", "b"])
    net.reward("me", name="pay")(lambda guess, world: guess == world)
    net.reward("other", name="nothing")(lambda: 0)
    game = net.iterate()
    assert sn.action_values(game, None, "guess")[1, 1] == pytest.approx({"rare": 1, "common": 0})
    policy = respond(game).policy("guess")
    assert policy.probabilities(a=1, b=1)["rare"] == 1
    assert policy.is_off_path(a=1, b=1) and not policy.is_off_path(a=1, b=0)


def test_a_logit_response_without_recall_is_a_fixed_point():
    game = hide_and_seek.game(3, 6)
    policy = respond(game, precision=2.0).policy("seeker_move")
    for (cell, sight), values in sn.action_values(game, {"seeker_move": policy}, "seeker_move").items():
        weights = np.exp(2.0 * np.array(list(values.values())))
        played = policy.probabilities(prev_seeker_cell=cell, seeker_sight=sight)
        assert list(played.values()) == pytest.approx(weights / weights.sum(), abs=1e-8)


def test_a_local_optimum_comes_with_a_bound():
    solution = respond(hide_and_seek.game(3, 8))
    rung = solution.rung("seeker")
    assert rung.quality == "local optimum"
    assert solution.values(seeker=0)["seeker"].value < solution.values(seeker=1)["seeker"].value < rung.upper_bound


def test_a_policy_of_perfect_recall_is_compiled_and_stored(tmp_path):
    game = tiger.game(6)
    respond(game).save(tmp_path / "tiger.semnet")
    profile = sn.load(tmp_path / "tiger.semnet", game).profile()
    assert isinstance(profile["act"], LookupPolicy) and routes(game, profile)["act"].kind == "compiled"
    played = sn.evaluate(game, profile, episodes=200_000)["agent"]
    assert abs(played.value - sn.evaluate(game, profile)["agent"].value) < 4 * played.stderr
    assert profile["act"].is_off_path(prev_history=(("left", "left"), *[None] * 5))


def test_a_game_past_the_limit_is_refused_with_the_way_round():
    with pytest.raises(sn.SolverError, match=r"limit is 3e\+09.*sarsa"):
        respond(tiger.game(30))
    with pytest.raises(sn.SolverError, match="'p2' draws from Uniform.*episodes="):
        sn.evaluate(grid.game(), exact=True)
    with pytest.raises(sn.SolverError, match="too large"):
        sn.evaluate(chain(10**8), exact=True)


def test_an_error_counts_only_where_play_reaches_it():
    net = sn.Net()
    net.decision("a", player="me", actions=sn.Integer(0, 2), observes=[])
    net.deterministic(sn.Real(), name="share")(lambda a, stage: 1 / (a + stage - 5))
    net.reward("me", name="pay")(lambda share: share)
    game = net.iterate(4)
    assert sn.evaluate(game, {"a": 1})["me"].value == pytest.approx(-(1 / 4 + 1 / 3 + 1 / 2 + 1))
    with pytest.raises(sn.RunError, match=r"(?s)'share' raised ZeroDivisionError.*stage 3.*a=2"):
        sn.evaluate(game, {"a": 2})


@pytest.mark.skipif(not ORACLE.exists(), reason="the shared oracle is absent")
def test_the_bound_on_the_grid_game_is_the_oracles():
    exact = json.loads(subprocess.check_output([sys.executable, ORACLE, "p3=1.2", "eps=0.045"]))
    game = grid.game(p3=1.2, eps=0.045)
    for player in game.players:
        assert sn.informed_bound(game, None, player).value / 100 == pytest.approx(
            exact[f"{player}_best_vs_0"], rel=5e-3
        )
