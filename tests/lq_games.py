"""Small linear-quadratic games, and the outside cases, for the tests of the Riccati solvers."""

import json
import math
from pathlib import Path

import numpy as np
import pytest

import semnet as sn
from semnet.policies import LinearPolicy

CASES = Path(__file__).parents[2] / "shared" / "cases" / "riccati"


def cases(name):
    if not CASES.exists():
        pytest.skip("../shared/cases is absent")
    return json.loads((CASES / f"{name}.json").read_text())


def declare(A, inputs, costs, *, horizon=math.inf, discount=1.0, timed=True, final=None, drift=None, **linear):
    """The player `p<name>` owns the input `<name>` and minimises `costs[name]`. Level 0 does nothing."""
    net, n = sn.Net(), len(A)
    net.parameter("gamma", 1.0)
    observes = ["prev_x", *["stage"] * (timed and horizon < math.inf)]
    for name, B in inputs.items():
        width = np.shape(B)[1]
        net.decision(name, player=f"p{name}", actions=sn.Vector(width), observes=observes)
        net.level0_gain(name, np.zeros((width, n)))
        net.quadratic(f"p{name}", costs[name], scale=-1)
        if final:
            net.quadratic(f"p{name}", final[name], scale=-1, final=True)
    linear.setdefault("initial", sn.MultivariateNormal(np.zeros(n), np.eye(n)))
    net.linear("x", sn.Vector(n), {"prev_x": A, **inputs, **({} if drift is None else {(): drift})}, **linear)
    return net.iterate(horizon, discount=discount)


def attacked(A, B, E, **settings):
    """The cost x'x + u'u - gamma^2 d'd, in continuous time unless `step` is None."""

    def cost(sign):
        return {
            ("prev_x", "prev_x"): sign * np.eye(len(A)),
            ("u", "u"): sign * np.eye(len(B[0])),
            ("d", "d"): lambda gamma: -sign * gamma**2 * np.eye(len(E[0])),
        }

    return declare(A, {"u": B, "d": E}, {"u": cost(1), "d": cost(-1)}, **{"step": 0.1, **settings})


def random_game(seed, continuous, horizon=math.inf, players="uv", **settings):
    """Stable dynamics with noise, and convex costs with cross and linear terms."""
    rng, n = np.random.default_rng(seed), 3
    A = rng.normal(size=(n, n))
    A *= 0.8 / abs(np.linalg.eigvals(A)).max()
    widths = {"prev_x": n} | {name: 1 + index % 2 for index, name in enumerate(players)}
    costs = {}
    for player in players:
        rows = {name: rng.normal(size=(8, width)) / 4 for name, width in widths.items()}
        costs[player] = {(a, b): rows[a].T @ rows[b] for a in rows for b in rows}
        costs[player][player, player] += np.eye(widths[player])
        costs[player] |= {name: rng.normal(size=width) for name, width in widths.items()}
    inputs = {name: rng.normal(size=(n, widths[name])) / 2 for name in players}
    final = {name: {("x", "x"): np.eye(n), "x": np.ones(n)} for name in players} if horizon < math.inf else None
    settings = {"discount": 0.9, "noise": 0.1 * np.eye(n), "drift": rng.normal(size=n), **settings}
    step = 0.1 if continuous else None
    return declare(A - continuous * np.eye(n), inputs, costs, horizon=horizon, final=final, step=step, **settings)


def best_deviation(game, profile, decision, size=1e-3):
    """The most that a few small changes of a linear policy gain, by the evaluator, which knows no Riccati equation."""
    rng, policy, player = np.random.default_rng(0), profile[decision], game.domains[decision].player
    earned, gains = sn.evaluate(game, profile)[player].value, []
    for _ in range(2):
        gain, offset = size * rng.normal(size=policy.gain.shape), size * rng.normal(size=policy.offset.shape)
        for sign in (1, -1):
            changed = LinearPolicy(policy.domain, policy.gain + sign * gain, policy.offset + sign * offset)
            gains.append(sn.evaluate(game, {**profile, decision: changed})[player].value - earned)
    return max(gains)
