"""Level inference on the grid game: is the posterior calibrated, and does the adaptive defender beat every level?

Run as `python benchmarks/level_inference.py [SEED ...]`. The attacker is absent or of level 0, 1 or 2, equally often.
"""

import itertools
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor

import numpy as np

import semnet as sn
from semnet.games import grid
from semnet.inference.filtering import TREMBLE
from semnet.solvers import LevelK, adapt

LEVELS, PRIOR = (0, 1, 2), {0: 1, 1: 1, 2: 1}
EPISODES, CALIBRATION_EPISODES, CALIBRATION_STAGES = 1000, 300, 6
ERRATIC = 0.8
EDGES = (0, 0.01, 0.1, 0.2, 0.4, 0.6, 0.8, 0.9, 0.99, 1.0001)


def forecasts(game: sn.Game, solution: sn.Solution, seed: int, erratic: bool) -> tuple[np.ndarray, np.ndarray]:
    """The probability and the truth of "absent" and of each level, as `[episode, stage, hypothesis]`.

    Only the first stages count, since later posteriors are all but certain and would flatter the table. An
    `erratic` attacker mostly moves at random, which keeps the defender in doubt.
    """
    stated, true, tremble = [], [], ERRATIC if erratic else TREMBLE
    for level in LEVELS:
        profile = solution.profile(attacker=level, defender=1)
        if erratic:
            profile["setting"] = sn.Trembling(game.domains["setting"], profile["setting"], ERRATIC)
        log = sn.simulate(game, profile, episodes=CALIBRATION_EPISODES // len(LEVELS), seed=100 * seed + level)
        start = log.to_frame().query(f"stage < {CALIBRATION_STAGES}")
        found = sn.infer_levels(
            game, solution, start, "attacker", observer="defender", once="present", prior=PRIOR, tremble=tremble
        )
        present = log["present"][:, :CALIBRATION_STAGES]
        stated.append(
            np.dstack([found.probability(present=False), *(found.probability(k, present=True) for k in LEVELS)])
        )
        true.append(np.dstack([~present, *(present & (k == level) for k in LEVELS)]))
    return np.concatenate(stated), np.concatenate(true)


def reliability(stated: np.ndarray, true: np.ndarray) -> None:
    print("posterior     forecasts    mean  frequency ± error (by episode)")
    gaps = 0.0
    for low, high in itertools.pairwise(EDGES):
        if count := (inside := (stated >= low) & (stated < high)).sum():
            misses = ((true - stated) * inside).sum(axis=(1, 2))
            gaps += abs(misses.sum())
            error = np.sqrt((misses**2).sum()) / count
            row = f"{count:12,} {stated[inside].mean():7.4f} {true[inside].mean():10.4f} ± {error:.4f}"
            print(f"{low:.2f} to {high:.2f}{row}")
    print(f"expected calibration error {gaps / stated.size:.4f}")
    right = np.take_along_axis(true, stated.argmax(axis=2)[..., None], axis=2).mean(axis=(0, 2))
    print("share right after each stage:", right.round(3).tolist())


def contest(game: sn.Game, solution: sn.Solution, seed: int) -> Iterator[str]:
    """Every defender plays the same episodes, so the lead's error is that of paired differences."""
    started = time.process_time()
    policy = adapt(game, solution, "defender", once="present", prior=PRIOR, seed=seed)
    built = time.process_time()
    adaptive = policy.returns(episodes=EPISODES, seed=seed)["defender"]
    times = f"built in {built - started:.1f} s, {EPISODES:,} episodes in {time.process_time() - built:.1f} s"
    yield (f"\nseed {seed}: adaptive {adaptive.mean():.1f} ± {adaptive.std(ddof=1) / EPISODES**0.5:.1f} ({times})")
    rivals = {f"level {k}": solution.rung("defender", k).policies for k in range(solution.depth + 1)}
    for name, rival in (rivals | {"fixed response to the mixture": policy.responses["to the population"]}).items():
        log = sn.simulate(game, policy.population() | rival, episodes=EPISODES, seed=seed, nodes="quality")
        lead = adaptive - (fixed := log["quality"].sum(axis=1))
        yield (f"  {name:30}{fixed.mean():7.1f}   lead {lead.mean():6.1f} ± {lead.std(ddof=1) / EPISODES**0.5:.1f}")


def study(seed: int) -> tuple[list[str], list[tuple[np.ndarray, np.ndarray]]]:
    game = grid.game(sensor_noise=0.01, presence=0.75)
    solution = sn.solve(game, LevelK(3), seed=seed)
    return list(contest(game, solution, seed)), [forecasts(game, solution, seed, erratic) for erratic in (False, True)]


def main(seeds: list[int]) -> None:
    with ProcessPoolExecutor() as pool:
        reports, found = zip(*pool.map(study, seeds), strict=True)
    print(*itertools.chain(*reports), sep="\n")
    titles = "Greedy attackers", f"Attackers who move at random {ERRATIC:.0%} of the time"
    for title, by_seed in zip(titles, zip(*found, strict=True), strict=True):
        print(f"\n{title}")
        reliability(*map(np.concatenate, zip(*by_seed, strict=True)))


if __name__ == "__main__":
    main([int(seed) for seed in sys.argv[1:]] or [0, 1, 2])
