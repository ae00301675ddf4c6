"""Time maximum-likelihood fits of logit equilibrium against pygambit's, and fits of long logs.

Each side starts from a declared game and counts in its own format, and must reach the same likelihood. pygambit is
credited with the fastest of its step settings that does. There are no trees, because `logit_estimate` of pygambit 16.7
crashes on them.
"""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pygambit

import semnet as sn
from semnet.games import prisoners_dilemma
from semnet.solvers import QRE

STEPS = [(0.03, 1.1), (0.3, 2.0)]
"""pygambit's `first_step` and `max_accel`: its defaults, and bolder ones."""
CHOICES, PRECISION, TOLERANCE, PATIENCE = 500, 2.0, 1e-3, 0.5


def fastest(build: Callable[[], Any], run: Callable[[Any], float]) -> tuple[float, float]:
    """The least CPU time of a few runs, each on a new model, and the log-likelihood."""
    times: list[float] = []
    while len(times) < 5 and sum(times) < PATIENCE:
        model, started = build(), time.process_time()
        answer = run(model)
        times.append(time.process_time() - started)
    return min(times), answer


def their_fit(data: Any, steps: tuple[float, float]) -> float:
    return pygambit.qre.logit_estimate(data, first_step=steps[0], max_accel=steps[1]).log_like


def compare(name: str, payoffs: np.ndarray) -> None:
    rng, truth = np.random.default_rng(0), sn.solve(sn.matrix_game(*payoffs), QRE(PRECISION), progress=False).profile()
    counts = {n: rng.multinomial(CHOICES, list(policy.probabilities().values())) for n, policy in truth.items()}
    frame = pd.concat([pd.DataFrame({n: range(len(c)), "count": c}) for n, c in counts.items()], ignore_index=True)
    ours, best = fastest(partial(sn.matrix_game, *payoffs), lambda game: sn.fit(game, frame, QRE()).log_likelihood)

    def theirs() -> Any:
        return pygambit.Game.from_arrays(*payoffs).mixed_strategy_profile([c.tolist() for c in counts.values()])

    runs = [fastest(theirs, partial(their_fit, steps=steps)) for steps in STEPS]
    if not (agreeing := [seconds for seconds, found in runs if abs(found - best) <= TOLERANCE]):
        raise SystemExit(f"{name}: semnet reaches {best}, and pygambit {[found for _, found in runs]}.")
    usual, tuned = runs[0][0], min(agreeing)
    print(
        f"| {name} | {ours:.4f} | {usual:.4f} | {usual / ours:.1f}x | {tuned:.4f} | {tuned / ours:.1f}x |", flush=True
    )


def long_logs() -> None:
    game, tit_for_tat = prisoners_dilemma.game(horizon=10), prisoners_dilemma.game(horizon=10).level0()
    model = sn.Strategies({"tit for tat": tit_for_tat, "defect": dict.fromkeys(tit_for_tat, "defect")})
    profile = {name: sn.Trembling(policy.domain, policy, 0.3) for name, policy in tit_for_tat.items()}
    print("\n| Rows | Fit, s |\n|---|---|")
    for episodes in (1_000, 10_000, 100_000):
        frame = sn.simulate(game, profile, episodes=episodes, seed=0).to_frame()[["episode", "stage", *profile]]
        frame["subject"] = frame["episode"] // 10
        started = time.process_time()
        sn.fit(game, frame, model)
        print(f"| {len(frame):,} | {time.process_time() - started:.2f} |", flush=True)


if __name__ == "__main__":
    print("| Game | semnet, s | pygambit's defaults, s | Lead | pygambit's best, s | Lead |\n" + "|---" * 6 + "|")
    compare("Ochs, 2 x 2", np.array([[[1.1141, 0], [0, 0.2785]], [[0, 1.1141], [1.1141, 0]]]))
    for shape in [(3, 3), (10, 10), (30, 30), (50, 50), (6, 6, 6), (10, 10, 10)]:
        compare(f"Random {' x '.join(map(str, shape))}", np.random.default_rng(0).normal(size=(len(shape), *shape)))
    long_logs()
