"""Jumping over the branches that no episode takes changes no result."""

import math
import operator
import os
import random

import numpy as np
import pytest

import semnet as sn
from semnet.compiler import native, skipping
from semnet.compiler.graph import Graph
from semnet.compiler.kernel import WIDEST, Kernel


def halvings(u):
    count = 0
    while u < 0.5:
        u, count = 2 * u, count + 1
    return count


def first_step(u):
    for step in range(40):
        if u * u > 0.6**step:
            return step + u
    return -u


def two_results(u):
    total, count = 0.0, 0
    while u < 0.8 and count < 30:
        u, total, count = u * 1.3 + 0.01, total + u, count + 1
    return total - count


def rare_branches(u):
    total = u
    if u < 0.05 or u > 0.97:
        total = sum([math.sin(k * u) for k in range(5)])
        if total > 0.2:
            return math.exp(total) * math.cos(u)
    elif 0.5 < u < 0.52:
        return total + math.tan(u) + math.tanh(u)
    return math.atan(total) if u > 0.9 else total


def game_of(function):
    net = sn.Net()
    net.chance(sn.Real(), name="u")(lambda: sn.Uniform())
    net.chance(sn.Real(), name="x")(function)
    net.reward("me", name="pay")(lambda x: x)
    return net.iterate(3)


@pytest.mark.parametrize(
    "function",
    [
        halvings,
        first_step,
        two_results,
        rare_branches,
        lambda u: sn.Gamma(3 * u, 1.0),
        lambda u: sn.Poisson(11 * u),
        lambda: sn.Poisson(2.0),
        lambda u: sn.Poisson(9 * u),
        lambda u: sn.Binomial(9, u),
    ],
)
def test_loops_agree_with_the_interpreter(function):
    game = game_of(function)
    fast, slow = (sn.simulate(game, episodes=500, route=route)["x"] for route in ("compiled", "interpreter"))
    np.testing.assert_allclose(fast, slow, rtol=1e-12)


@pytest.mark.parametrize("function", [rare_branches, lambda: sn.Poisson(2.0), lambda: sn.Gamma(2.0, 1.0)])
def test_rare_branches_and_later_turns_are_skipped(monkeypatch, function):
    found, arranged, load = [], skipping.Regions.arranged, native.load
    monkeypatch.setattr(skipping.Regions, "arranged", lambda *args: found.append(arranged(*args)) or found[-1])
    monkeypatch.setattr(native, "load", lambda key, write: write() and load(key, write))
    sn.simulate(game_of(function), route="compiled")
    assert any(isinstance(entry, skipping.Region) for order in found for entry in order)


def random_graph(rng, inputs):
    """Operations, each beside what NumPy makes of it."""
    graph = Graph()
    reals = [(graph.input(row), values) for row, values in enumerate(inputs)]
    flags = [(reals[0][0] < 0.5, inputs[0] < 0.5)]

    def recent(pairs):
        return pairs[-1 - min(int(rng.expovariate(0.3)), len(pairs) - 1)]

    for _ in range(70):
        (a, x), (b, y), (f, p), (g, q) = recent(reals), rng.choice(reals), recent(flags), recent(flags)
        kind = rng.choice(
            [operator.add, operator.sub, operator.lt, operator.and_, operator.and_, operator.or_, 0, 0, 1]
        )
        if kind == 0:
            reals.append(
                (f.choose(a, b), np.where(p, x, y)) if rng.random() < 0.5 else (f.choose(b, a), np.where(p, y, x))
            )
        elif kind == 1:
            flags.append((~f, ~p))
        elif kind in (operator.and_, operator.or_):
            flags.append((kind(f, g), kind(p, q)))
        else:
            (flags if kind is operator.lt else reals).append((kind(a, b), kind(x, y)))
    return graph, [reals[-1], recent(reals), (flags[-1][0].choose(1, 0), flags[-1][1])]


@pytest.mark.parametrize("seed", range(int(os.environ.get("SEMNET_GAMES", "4"))))
def test_random_graphs_give_the_same_when_all_that_can_be_is_skipped(monkeypatch, seed):
    rng = random.Random(seed)
    for worth in (1, 1, 1, 2, 2, 3, 3, 5):
        monkeypatch.setattr(skipping, "_WORTH_A_TEST", worth)
        # A vector holds one or two kinds of episode, so that it often takes only one side of a branch.
        inputs = np.random.default_rng(seed).uniform(-1, 1, (5, 200)).repeat(WIDEST // 4 + 3, axis=1)[:, : 64 * WIDEST]
        graph, results = random_graph(rng, inputs)
        records = np.empty((1, len(results), inputs.shape[1]))
        changing = {row: graph.input(row) for row in rng.sample(range(5), rng.randint(1, 5))}
        monkeypatch.setattr("semnet.compiler.kernel._lanes", lambda ops: 4)
        Kernel(changing, [op for op, _ in results], graph.false, []).run(inputs.copy(), 1, 0, None, records)
        np.testing.assert_array_equal(records[0], [values for _, values in results])
