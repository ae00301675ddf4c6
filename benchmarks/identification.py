"""How the error of identification grows with sensor noise, and whether its intervals cover the truth.

Run as `python benchmarks/identification.py`. With `--seeds 20 --noise 0` it counts the seeds that find five profiles.
"""

import argparse
import itertools
import time

import numpy as np
from scipy.stats import chi2

import semnet as sn
from semnet.games import vehicle
from semnet.identification import Experiment, FilteredLeastSquares, Setting

FILTERED_WINDOWS = 200


def measure(noise: float, seed: int) -> dict[str, float]:
    game = vehicle.game()
    setting = Setting(game)
    plant, (gains, spreads) = setting.plant(setting.defence("nash")), vehicle.TABLE_1
    experiment = Experiment(plant, gains, spreads / 3, sensor_noise=noise, seed=seed)
    start = time.process_time()
    found = sn.identify(game, experiment, seed=seed)
    seconds = time.process_time() - start

    pairs = [
        (w.estimate, gain) for w, gain in zip(found.windows, experiment.gains, strict=True) if w.estimate.determined
    ]
    errors = np.array([(estimate.gain - gain).ravel() for estimate, gain in pairs])
    covariances = np.array([estimate.covariance for estimate, _ in pairs])
    squares = np.einsum("wi,wi->w", errors, np.linalg.solve(covariances, errors[..., None])[..., 0])
    first = itertools.islice(zip(experiment, experiment.gains, strict=True), FILTERED_WINDOWS)
    filtered = [np.abs(FilteredLeastSquares(plant).update(*window).estimate().gain - g).max() for window, g in first]
    centres = np.array([profile.gain[0] for profile in found.profiles])
    misses = centres - gains[np.linalg.norm(centres[:, None] - gains, axis=2).argmin(axis=1)]
    return {
        "profiles": len(found.profiles),
        "worst error": experiment.worst_error(centres),
        "profile 95%": np.mean(np.abs(misses) < 1.96 * np.array([profile.stderr[0] for profile in found.profiles])),
        "undetermined": len(found.windows) - len(pairs),
        "window error": np.median(np.abs(errors).max(axis=1)),
        "rls error": np.nanmedian(filtered),
        "entry 95%": np.mean(np.abs(errors) < 1.96 * np.sqrt(np.einsum("wii->wi", covariances))),
        "region 95%": np.mean(squares < chi2.ppf(0.95, errors.shape[1])),
        "cpu seconds": seconds,
    }


def main() -> None:
    import pandas as pd

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--noise", type=float, nargs="+", default=[0, 0.0001, 0.001, 0.01])
    options = parser.parse_args()
    runs = {(noise, seed): measure(noise, seed) for noise in options.noise for seed in range(options.seeds)}
    table = pd.DataFrame(runs).T.rename_axis(["noise", "seed"])
    print(table.to_string(float_format="{:.3g}".format))
    print("\nMeans:", table.groupby("noise").mean().to_string(float_format="{:.3g}".format), sep="\n")
    good = ((table["profiles"] == 5) & (table["worst error"] <= 0.03)).groupby("noise").sum()
    print(f"\nSeeds of {options.seeds} with five profiles and a worst error of 0.03 or less:\n{good.to_string()}")


if __name__ == "__main__":
    main()
