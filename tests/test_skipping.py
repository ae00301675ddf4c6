"""Jumping over the tails of unrolled loops changes no result."""

import numpy as np
import pytest

import semnet as sn
from semnet.compiler import native, skipping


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
        lambda: sn.Poisson(2.0),
        lambda u: sn.Poisson(9 * u),
        lambda u: sn.Binomial(9, u),
    ],
)
def test_loops_agree_with_the_interpreter(function):
    game = game_of(function)
    fast, slow = (sn.simulate(game, episodes=500, route=route)["x"] for route in ("compiled", "interpreter"))
    np.testing.assert_allclose(fast, slow, rtol=1e-12)


def test_the_tail_of_a_poisson_draw_is_skipped(monkeypatch):
    found, arranged, load = [], skipping.Tails.arranged, native.load
    monkeypatch.setattr(skipping.Tails, "arranged", lambda *args: found.append(arranged(*args)) or found[-1])
    monkeypatch.setattr(native, "load", lambda key, write: write() and load(key, write))
    sn.simulate(game_of(lambda: sn.Poisson(2.0)), route="compiled")
    assert any(isinstance(entry, skipping.Tail) for order in found for entry in order)
