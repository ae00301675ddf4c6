"""The prediction errors of a batch of windows, whitened, and their derivatives by the gain.

With sensor noise v and process noise w, the one-step error y' - M y is w + v' - M v. Its covariance is block
tridiagonal, so one banded Cholesky factorisation does the work of a Kalman filter for every window at once.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from semnet.identification.plant import Plant
from semnet.identification.transitions import Transition, transitions


class Noise(NamedTuple):
    """The `sensor` variances [n] and the `process` covariance [n, n], up to a factor that each window finds."""

    sensor: np.ndarray
    process: np.ndarray


class Batch(NamedTuple):
    """Windows [windows, samples, n] that share their steps in time, which are `steps[which]`."""

    states: np.ndarray
    steps: np.ndarray
    which: np.ndarray

    @classmethod
    def of(cls, times: np.ndarray, states: np.ndarray) -> Batch:
        steps = np.diff(times)
        if is_even(times):
            return cls(states, steps.mean(keepdims=True), np.zeros(len(steps), dtype=np.intp))
        return cls(states, *np.unique(steps, return_inverse=True))

    def only(self, windows: np.ndarray) -> Batch:
        return self._replace(states=self.states[windows])

    def apply(self, matrices: np.ndarray, vectors: np.ndarray) -> np.ndarray:
        """Multiply the vector [windows, samples - 1, b] of each step by its matrix [windows, steps, a, b]."""
        if len(self.steps) == 1:
            return vectors @ matrices[:, 0].mT
        return np.einsum("wtab,wtb->wta", matrices[:, self.which], vectors)


def is_even(times: np.ndarray) -> bool:
    """Whether the steps are equal, up to the rounding of the times."""
    return bool(np.ptp(np.diff(times)) <= 4 * np.spacing(max(abs(times[0]), abs(times[-1]))))


class Innovations:
    """`errors` [windows, samples - 1, n] are the one-step errors, and `white` the same with unit covariance."""

    def __init__(
        self, plant: Plant, batch: Batch, gains: np.ndarray, noise: Noise, known: Transition | None = None
    ) -> None:
        self.plant, self.batch, self.noise = plant, batch, noise
        n = len(plant.drift)
        move, slopes, spread = known or transitions(plant, gains, batch.steps, noise.process)
        self.move, self.spread = move[:, :, 0, :n, :n], spread[:, :, 0, :n, :n]
        self._slopes = slopes[..., :n, :].reshape(*slopes.shape[:2], -1, slopes.shape[-1])
        self.errors = batch.states[:, 1:] - batch.apply(move[:, :, 0, :n], plant.lifted(batch.states[:, :-1]))
        self._factor = self._factorised()
        self.white = _solve(self._factor, self.errors)

    def _factorised(self) -> np.ndarray:
        """The Cholesky factor [windows, samples - 1, n, 2n], by columns in LAPACK's band storage."""
        sensor, which, n = self.noise.sensor, self.batch.which, len(self.plant.drift)
        carried = self.move * sensor
        own = self.spread + np.diag(sensor) + carried @ self.move.mT
        own = own + np.diag(np.ones(n)) * own * 1e-13
        zero, column = np.zeros_like(own), np.arange(n)[:, None]
        rows = column + np.arange(2 * n)
        band = np.concatenate([own, zero, zero], axis=-2)[..., rows, column].take(which, axis=1)
        band[:, :-1] -= np.concatenate([zero, carried, zero], axis=-2)[..., rows, column].take(which[1:], axis=1)
        factor, failed = lapack.dpbtrf(band.reshape(-1, 2 * n).T, lower=1, overwrite_ab=1)
        if failed:
            raise np.linalg.LinAlgError("The covariance of the prediction errors is not positive definite.")
        return factor.T.reshape(band.shape)

    @property
    def log_determinant(self) -> np.ndarray:
        return 2 * np.log(self._factor[..., 0]).sum(axis=(1, 2))

    def slopes(self) -> np.ndarray:
        """How much each entry of the gain lowers `white`: [entries, windows, samples - 1, n]."""
        states, sensor, n = self.batch.states[:, :-1].copy(), self.noise.sensor, len(self.plant.drift)
        if self.noise.process.any():
            # Filtered states know nothing of the noise to come, which would bias the fit.
            inside = np.arange(n)[:, None] + np.arange(2 * n) < n
            states[:, 1:] -= sensor * _solve(self._factor * inside, self.white, "T")[:, :-1]
        else:
            # Smoothed states are the noise-free trajectory that fits best, which makes this an output-error fit.
            pull = _solve(self._factor, self.white, "T")
            states += sensor * self.batch.apply(self.move.mT, pull)
            states[:, 1:] -= sensor * pull[:, :-1]
        raw = self.batch.apply(self._slopes, self.plant.lifted(states))
        return _solve(self._factor, np.moveaxis(raw.reshape(*raw.shape[:2], -1, n), 2, 0))


def _solve(factor: np.ndarray, sides: np.ndarray, transposed: str = "N") -> np.ndarray:
    band = factor.reshape(-1, factor.shape[-1])
    solved, _ = lapack.dtbtrs(band.T, sides.reshape(-1, len(band)).T, uplo="L", trans=transposed)
    return np.asarray(solved.T.reshape(sides.shape))
