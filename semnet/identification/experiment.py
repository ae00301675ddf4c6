"""Simulated attacks whose truth is known, on which identification can be tried."""

import itertools
from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from semnet.errors import ModelError
from semnet.identification.arrays import finite_array
from semnet.identification.plant import Plant, Window, shaped
from semnet.identification.transitions import transitions

MOST_WINDOWS = 1_000_000
MOST_SAMPLES = 1_000_000
_HELD = 2_000_000


class Experiment:
    """Windows that each start from a standard normal state, under one of the equally likely `attackers`.

    A window's gain is its attacker's plus normal noise of that attacker's standard deviation. The truth is in
    `.active` and `.gains`. Iterating makes the windows anew, the same each time.

    >>> experiment = Experiment(Plant([[-2.0]], [[1.0]]), [0.5, -1.0], [0.01, 0.01], windows=3, samples=10)
    >>> [window.states.shape for window in experiment]
    [(10, 1), (10, 1), (10, 1)]
    """

    def __init__(
        self,
        plant: Plant,
        attackers: ArrayLike,
        deviations: ArrayLike,
        *,
        windows: int = 1000,
        samples: int = 2001,
        step: float = 0.001,
        sensor_noise: float = 0.0,
        seed: int = 0,
    ) -> None:
        for name, value, least, most in (("windows", windows, 1, MOST_WINDOWS), ("samples", samples, 2, MOST_SAMPLES)):
            if not least <= value <= most:
                raise ModelError(f"An experiment takes from {least} to {most:,} {name}, not {value:,}.")
        if not (0 <= sensor_noise < np.inf and 0 < step < np.inf):
            raise ModelError(f"Sensor noise must be finite and the step above 0, not {sensor_noise!r} and {step!r}.")
        count = len(finite_array("attackers", attackers))
        self.plant, self.sensor_noise, self.seed = plant, sensor_noise, seed
        self.times = np.arange(samples) * (step if plant.continuous else 1.0)
        self.attackers = shaped(attackers, (count, *plant.gain_shape), "attackers")
        rng = np.random.default_rng([seed, 0])
        self.active = rng.integers(count, size=windows)
        spread = shaped(deviations, (count,), "deviations")[self.active, None, None]
        self.gains = self.attackers[self.active] + spread * rng.normal(size=(windows, *plant.gain_shape))

    def __iter__(self) -> Iterator[Window]:
        plant, times, n = self.plant, self.times, len(self.plant.drift)
        starts, shocks, sensors = (np.random.default_rng([self.seed, purpose]) for purpose in (1, 2, 3))
        most = max(_HELD // (n * max(len(times), 16 * n * self.gains[0].size)), 1)
        for first in range(0, len(self.gains), most):
            gains = self.gains[first : first + most]
            exact = transitions(plant, gains, times[1:2], np.zeros((n, n)) if plant.noise is None else plant.noise)
            states = np.zeros((len(times), len(gains), n))
            states[0] = starts.normal(size=(len(gains), n))
            if plant.noise is not None:
                values, axes = np.linalg.eigh(exact.noise[:, 0, 0, :n, :n])
                roots = axes * np.sqrt(values.clip(0))[:, None]
                states[1:] = np.einsum("wij,twj->twi", roots, shocks.normal(size=states[1:].shape))
            move = np.ascontiguousarray(exact.move[:, 0, 0, :n])
            for before, after in itertools.pairwise(states):
                after += np.einsum("wij,wj->wi", move, plant.lifted(before))
            states = np.ascontiguousarray(states.swapaxes(0, 1))
            if self.sensor_noise:
                states += self.sensor_noise * sensors.normal(size=states.shape)
            yield from (Window(times, window) for window in states)

    def worst_error(self, profiles: ArrayLike) -> float:
        """The largest error in any entry, from each profile to its nearest attacker and the other way round."""
        found = finite_array("profiles", profiles).reshape(-1, 1, *self.plant.gain_shape)
        errors = np.abs(found - self.attackers).max(axis=(2, 3))
        return float(max(errors.min(axis=0).max(), errors.min(axis=1).max()))
