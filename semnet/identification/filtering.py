"""The filter (9) and recursive least squares (10) of Mavridis et al. (2023), on samples as they arrive."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import lapack

from semnet.errors import ModelError
from semnet.identification.estimation import AMBIGUOUS, GainEstimate, fewest_samples
from semnet.identification.fitting import inverted
from semnet.identification.plant import Plant, Window


class FilteredLeastSquares:
    """Regress x on w, where dw/dt = -pole w + x; in discrete time, w' = exp(-pole) w + x.

    The estimate after any sample is the solution of (10) for gamma = 1 and an unbounded P(0), kept as a triangular
    factor. Unless `transient` is false, the filter's own decaying response to the first state is taken out of x.
    Sensor noise biases this estimate, and its covariance, which treats the errors as independent, is too small.

    >>> times = np.linspace(0, 2, 2001)
    >>> squares = FilteredLeastSquares(Plant([[-2.0]], [[1.0]]))
    >>> squares.update(times, np.exp(-1.5 * times)).estimate().gain.round(4)
    array([[0.5]])
    """

    def __init__(self, plant: Plant, *, pole: float = 1.0, transient: bool = True) -> None:
        if not 0 < pole < np.inf:
            raise ModelError(f"The filter is stable only for a finite pole above 0, not {pole!r}.")
        self.plant, self.pole, self.transient = plant, pole, transient
        size = plant.gain_shape[1]
        self._last: Window | None = None
        self._memory: np.ndarray | None = None
        self._factor, self._samples = np.zeros((2 * size, 2 * size)), 0
        # Over a longer step the trapezoid rule is meaningless, so the filter starts afresh.
        rate = max(float(np.abs(np.linalg.eigvals(plant.drift)).max()), pole)
        self._longest = 0.5 / rate if plant.continuous else 1.5

    def update(self, times: ArrayLike, states: ArrayLike) -> FilteredLeastSquares:
        """Take in one sample, or several."""
        window = self.plant.checked((np.atleast_1d(times), np.atleast_2d(states) if np.ndim(times) == 0 else states))
        if self._last is not None:
            pairs = zip(self._last, window, strict=True)
            window = self.plant.checked(Window(*(np.concatenate(pair) for pair in pairs)))
        if len(window.times):
            self._last = window.part(len(window.times) - 1, len(window.times))
        if len(window.times) > 1:
            self._regress(np.diff(window.times), self.plant.lifted(window.states))
        return self

    def _regress(self, steps: np.ndarray, x: np.ndarray) -> None:
        size, followed = x.shape[1], steps <= self._longest
        if self.plant.continuous:
            half = self.pole * steps / 2
            decay, inflow = (1 - half) / (1 + half), (x[:-1] + x[1:]) * (steps / 2 / (1 + half))[:, None]
        else:
            decay, inflow = np.full(len(steps), np.exp(-self.pole)), x[:-1]
        # Each row is w beside the transient. Both follow y' = decay y + inflow, which is a bidiagonal system.
        first = np.concatenate([np.zeros(size), x[0]]) if self._memory is None else self._memory
        sides = np.vstack([first, np.hstack([inflow * followed[:, None], x[1:] * ~followed[:, None]])])
        band = np.array([np.ones(len(sides)), [*(-decay * followed), 0]])
        solved = lapack.dtbtrs(band, sides, uplo="L")[0][1:]
        rows = np.hstack([solved[:, :size], x[1:] - self.transient * solved[:, size:]]) * np.sqrt(steps)[:, None]
        self._factor = np.asarray(np.linalg.qr(np.vstack([self._factor, rows[followed]]), mode="r"))
        self._memory, self._samples = solved[-1], self._samples + int(followed.sum())

    def estimate(self) -> GainEstimate:
        plant, size, n = self.plant, self.plant.gain_shape[1], len(self.plant.drift)
        if self._samples < max(fewest_samples(plant), size + 1):
            return GainEstimate.undetermined(plant, "too few samples close enough for the filter")
        own, mixed, left = self._factor[:size, :size], self._factor[:size, size:], self._factor[size:, size:]
        inverse, regular = inverted(own.T @ own)
        if not regular:
            return GainEstimate.undetermined(plant, AMBIGUOUS)
        loop = np.linalg.solve(own, mixed).T + np.eye(size) * (-self.pole if plant.continuous else np.exp(-self.pole))
        undo = np.linalg.pinv(plant.attack)
        errors = undo @ left[:, :n].T
        gain = undo @ (loop - plant.closed_loop(np.zeros(plant.gain_shape)))[:n]
        return GainEstimate(gain, np.kron(errors @ errors.T / (self._samples - size), inverse))
