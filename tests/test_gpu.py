"""A GPU plays the episodes that the processor plays. Tests run on an emulated one, and on a real one if present."""

import importlib
import itertools
import math
import re
import sys
import types

import learning_games
import numpy as np
import pytest
import typical_games
from random_games import random_game

import semnet as sn
from semnet.compiler import devices, regression
from semnet.compiler.cuda import card, episodes, ptx
from semnet.compiler.library import LIBM
from semnet.games import grid, highway, money_request
from semnet.policies import Network, NetworkPolicy
from semnet.solvers import LevelK, Sarsa


def assert_same_play(game, profile=None, *, episodes=70, rounding=0.0, **options):
    ours, theirs = (sn.simulate(game, profile, episodes=episodes, device=d, **options) for d in ("cpu", "cuda"))
    assert ours.names == theirs.names and (ours.lengths == theirs.lengths).all()
    for name in ours.names:
        np.testing.assert_allclose(theirs.codes[name], ours.codes[name], rounding, rounding, err_msg=name)
    values = [sn.evaluate(game, profile, episodes=episodes, device=d, **options) for d in ("cpu", "cuda")]
    for player, value in values[0].items():
        assert (values[1][player].value, values[1][player].stderr) == pytest.approx((value.value, value.stderr), 1e-9)


def one_node(body, space=None, horizon=3):
    net = sn.Net()
    net.chance(sn.Integer(0, 30), name="n")(lambda: sn.Categorical([1 / 31] * 31))
    net.chance(sn.Real(), name="u")(lambda: sn.Uniform(0.1, 0.9))
    net.deterministic(space or sn.Real(), name="x")(body)
    net.reward("ann", name="pay")(lambda x: x)
    return net.iterate(horizon)


@pytest.mark.parametrize("name", ["grid", "hide_and_seek", "tiger", "kuhn", "centipede", "prisoners_dilemma"])
def test_games_of_plain_arithmetic_agree_to_the_last_bit(gpu, name):
    assert_same_play(importlib.import_module(f"semnet.games.{name}").game(), seed=3)


@pytest.mark.parametrize("name", ["queue", "inventory", "pursuit", "auction", "vehicle"])
def test_typical_games_agree(gpu, name):
    assert_same_play(getattr(typical_games, name)(), rounding=1e-9)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("route", ["compiled", "table"])
def test_random_games_agree(gpu, seed, route):
    assert_same_play(random_game(seed), route=route)


@pytest.mark.parametrize(("name", "size"), [("highway", {"cars": 12, "horizon": 8}), ("feeder", {"horizon": 8})])
def test_many_players_agree(gpu, name, size):
    assert_same_play(importlib.import_module(f"semnet.games.{name}").game(**size), episodes=5, rounding=1e-9)


def test_a_network_plays_the_same(gpu):
    game, rng = grid.game(), np.random.default_rng(1)
    layers = [(rng.normal(size=shape), rng.normal(0, 0.1, shape[1])) for shape in ((7, 19), (19, 32), (32, 3))]
    shift, scale = np.array([1, 1, 1, 0.425, 0.7, 0, 0]), np.array([1, 1, 1, 99, 1, 1, 1])
    policy = NetworkPolicy(game.domains["move"], Network.of(layers, shift, scale))
    assert len(np.unique(sn.simulate(game, {"move": policy}, episodes=70)["move"])) > 1
    assert_same_play(game, {"move": policy})


def test_the_c_librarys_functions_agree_but_for_rounding(gpu):
    functions = tuple(getattr(math, name) for name in LIBM if name != "acosh")

    def body(u, n):
        total = math.acosh(1 + u) + math.log(u) + math.atan2(u, n + 1) + math.copysign(u, n - 9.5) + n % u + u**u
        return total + sum([function(u) for function in functions])

    assert_same_play(one_node(body), rounding=1e-13)


def test_powers_of_whole_numbers_are_exact(gpu):
    assert_same_play(
        one_node(lambda n, u: (n - 15) ** int(u * 14) + (1 << n), sn.Integer(-(2**52), 2**52)), episodes=999
    )


def test_python_answers_the_episodes_that_compiled_code_cannot(gpu):
    game = one_node(lambda n, u: (n**12 + 1) % 1000 if u < 0.3 else 0, sn.Integer(0, 999))
    assert sn.engine.routes.routes(game)["x"].kind == "compiled"
    assert_same_play(game, episodes=4000)


def test_a_table_that_fills_during_play_is_read_again(gpu):
    game = one_node(lambda n: int(str(n * 7)[::-1]), sn.Integer(0, 999))
    on_gpu = sn.simulate(game, episodes=3000, device="cuda")
    assert (on_gpu["x"] == np.vectorize(lambda n: int(str(n * 7)[::-1]))(on_gpu["n"])).all()


def test_more_constants_than_a_launch_holds(gpu):
    terms = tuple(np.linspace(0.1, 0.9, 600).tolist())
    assert_same_play(one_node(lambda u: sum([abs(u - term) for term in terms])))


def test_an_error_in_a_node_names_its_cause(gpu):
    with pytest.raises(sn.RunError, match=r"(?s)the node 'x' raised ValueError.*in episode \d+"):
        sn.evaluate(one_node(lambda u: math.log(u - 0.101)), episodes=5000, device="cuda")


def test_a_node_that_needs_python_is_refused_by_name(gpu):
    with pytest.raises(sn.SemnetError, match="cannot run on a GPU, because the node 'x' runs in Python"):
        sn.evaluate(one_node(lambda u: len(str(u))), episodes=5, device="cuda")


def test_sums_by_bin_do_not_depend_on_the_order(gpu):
    rng = np.random.default_rng(0)
    bins, values = rng.integers(0, 5, 50_000), rng.normal(size=50_000) * 10.0 ** rng.integers(-8, 3, 50_000)
    sums = [gpu.fetched(gpu.bin_sums(*(gpu.xp.asarray(a[::way]) for a in (bins, values)))) for way in (1, -1)]
    assert (sums[0] == sums[1]).all()
    assert sums[0] == pytest.approx([math.fsum(values[bins == at]) for at in range(5)], rel=1e-15)


@pytest.mark.parametrize(("sizes", "outputs"), [((5, 32, 32, 16), 3), ((70, 128, 128, 48), 37)])
def test_a_network_trains_as_on_the_processor(gpu, sizes, outputs):
    rng = np.random.default_rng(0)
    start = rng.normal(0, 0.1, sum((a + 1) * b for a, b in itertools.pairwise(sizes))).astype(np.float32)
    samples = [rng.random((200, width), dtype=np.float32) for width in (sizes[0], sizes[-1], sizes[-1])]
    samples[2][:, outputs:] = 0
    ends = []
    for device in (devices.CPU, gpu):
        trainer = regression.Regression(sizes, outputs, True, start.copy())
        for _ in range(2):
            trainer.run(*map(device.xp.asarray, samples), np.array([0, 7, 100]), np.full(3, 0.01))
        ends.append(trainer.weights)
    assert abs(ends[0] - start).max() > 0.03 and ends[1] == pytest.approx(ends[0], abs=3e-4)


@pytest.mark.parametrize("name", ["lock", "inventory", "selling", "matching"])
def test_the_learner_reaches_the_known_optimum(gpu, name):
    game, best = getattr(learning_games, name)()
    profile = sn.solve(game, LevelK(1, method=Sarsa()), device="cuda").profile(1)
    start, value = (sn.evaluate(game, each, episodes=50_000)["me"].value for each in (None, profile))
    assert (value - start) / (best - start) > 0.96


def test_a_seed_gives_the_same_policies_again(gpu):
    concept = LevelK(1, method=Sarsa(max_stages=300_000))
    first, second = (sn.solve(grid.game(), concept, device="cuda") for _ in range(2))
    assert (first.policy("move").network.weights == second.policy("move").network.weights).all()
    assert first.values(defender=1)["defender"].value > first.values(0)["defender"].value + 20


def test_the_learner_finds_the_logit_response(gpu):
    game = money_request.game()
    exact, learned = (sn.solve(game, LevelK(1, method=m, precision=0.3), device="cuda") for m in ("exact", "sarsa"))
    decision = game.decisions[0].name
    assert learned.policy(decision).table == pytest.approx(exact.policy(decision).table, abs=0.02)


def test_a_member_of_a_population_learns(gpu):
    solution = sn.solve(highway.game(cars=16, horizon=10), LevelK(1, method=Sarsa(max_stages=1.5e6)), device="cuda")
    lowest, first = solution.levels
    assert first["value"] > lowest["value"] + 3 * math.hypot(first["stderr"], lowest["stderr"])


def test_what_would_learn_on_the_processor_is_refused(gpu):
    with pytest.raises(sn.SolverError, match="'best-of-m': the method cannot run on a GPU"):
        sn.solve(money_request.game(), LevelK(1, method="best-of-m"), device="cuda")
    with pytest.raises(sn.SemnetError, match="cannot run on a GPU, because 'driver' has real actions"):
        sn.solve(typical_games.vehicle(), LevelK(1), device="cuda")


def test_the_ptx_rounds_each_operation_as_python_does(monkeypatch):
    listings = []
    monkeypatch.setattr(sn.compiler.kernel.Kernel, "run", lambda kernel, *_: listings.append(kernel.listing))
    sn.simulate(grid.game())
    text = ptx.assembled(episodes._Threads(listings[-1], episodes._DIRECT).write()).decode()
    assert ".entry" in text and "mul.rn.f64" in text and not re.search(r"fma|(mul|add|sub)\.f64|approx", text)


@pytest.mark.parametrize("call", [sn.evaluate, sn.simulate])
def test_a_gpu_that_is_not_there_is_a_clear_error(monkeypatch, call):
    def empty(size):
        raise RuntimeError("cudaErrorNoDevice")

    card.card.cache_clear()
    monkeypatch.setitem(sys.modules, "cupy", None)
    with pytest.raises(sn.SemnetError, match=r'pip install "semnet\[cuda\]"'):
        call(grid.game(), device="cuda")
    monkeypatch.setitem(sys.modules, "cupy", types.SimpleNamespace(empty=empty))
    with pytest.raises(sn.SemnetError, match="needs an NVIDIA GPU.*cudaErrorNoDevice"):
        call(grid.game(), device="cuda")
    with pytest.raises(sn.SemnetError, match="'cpu' or 'cuda', not 'gpu'"):
        call(grid.game(), device="gpu")
