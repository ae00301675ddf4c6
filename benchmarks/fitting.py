"""Time maximum-likelihood fits of logit equilibrium against pygambit's, and fits of long logs.

Each side starts from a declared game and counts in its own format, and must reach the same likelihood. pygambit is
credited with the fastest of its step settings that does.
"""

import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pygambit

import semnet as sn
from semnet.games import centipede, prisoners_dilemma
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

    row(name, ours, best, theirs)


def compare_centipede(horizon: int, folder: str) -> None:
    """A tree. Each move's count is the sum over the episodes that make it."""
    declare, moves = partial(centipede.game, horizon), 2 * horizon
    ends = np.random.default_rng(0).multinomial(CHOICES, np.full(moves + 1, 1 / (moves + 1)))
    rows = [
        (passes, stage, *[*["pass"] * passes, "take", None][2 * stage : 2 * stage + 2], count)
        for passes, count in enumerate(ends)
        for stage in range(min(passes // 2 + 1, horizon))
    ]
    frame = pd.DataFrame(rows, columns=["episode", "stage", "move1", "move2", "count"])
    ours, best = fastest(declare, lambda game: sn.fit(game, frame, QRE()).log_likelihood)
    lines = ['EFG 2 R "centipede" { "first" "second" }', '""']
    for move in range(moves + 1):
        lines += [f'p "" {move % 2 + 1} {move // 2 + 1} "" {{ "take" "pass" }} 0'] * (move < moves)
        piles = [0.4 * 2**move, 0.1 * 2**move][:: -1 if move % 2 else 1]
        lines.append(f't "" {move + 1} "" {{ {piles[0]}, {piles[1]} }}')
    (path := Path(folder, "centipede.efg")).write_text("\n".join(lines))
    counts = [[int(ends[move]), int(ends[move + 1 :].sum())] for move in range(moves)]
    by_player = [counts[::2], counts[1::2]]
    row(f"Centipede, {moves} moves", ours, best, lambda: pygambit.read_efg(str(path)).mixed_behavior_profile(by_player))


def row(name: str, ours: float, best: float, theirs: Callable[[], Any]) -> None:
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
    with tempfile.TemporaryDirectory() as folder:
        for horizon in (2, 3):
            compare_centipede(horizon, folder)
    long_logs()
