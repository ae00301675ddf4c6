"""Least squares that departs from an affine function only as far as the data support."""

import numpy as np

_PENALTIES = np.append(10.0 ** np.arange(-6, 1.1, 0.5), np.inf)
"""Ridge penalties, relative to the variance of the features' main direction."""
_CAUTION = 3.0
"""How many times a degree of freedom counts. Plain cross-validation often fits noise (Kim and Gu 2004)."""
_LEAST_VARIANCE = 1e-6


class Smoother:
    """Regressions on `[1, inputs, features]` with a ridge on the features, set by generalised cross-validation.

    Arrays have a row per sample.
    """

    def __init__(self, inputs: np.ndarray, features: np.ndarray) -> None:
        self._design = np.hstack([np.ones((len(inputs), 1)), inputs, features])
        gram, free = self._design.T @ self._design / len(inputs), 1 + inputs.shape[1]
        self._inverse = np.linalg.inv(gram[:free, :free] + _LEAST_VARIANCE * np.diag(np.arange(free) > 0))
        self._explained = self._inverse @ gram[:free, free:]
        variances, self._axes = np.linalg.eigh(gram[free:, free:] - gram[free:, :free] @ self._explained)
        self._variances = variances.clip(0)[:, None]
        self._ridges = _PENALTIES[:, None, None] * max(variances[-1], _LEAST_VARIANCE)

    def coefficients(self, targets: np.ndarray) -> np.ndarray:
        """A row for the constant, each input and each feature, and a column for each column of targets."""
        count, free = len(targets), len(self._inverse)
        moments = self._design.T @ targets / count
        affine = self._inverse @ moments[:free]
        left = (targets**2).mean(axis=0) - (affine * moments[:free]).sum(axis=0)
        along = self._axes.T @ (moments[free:] - self._explained.T @ moments[:free])
        gains = 1 / (self._variances + self._ridges)
        errors = left - (along**2 * gains * (2 - self._variances * gains)).sum(axis=1)
        freedom = free + _CAUTION * (self._variances * gains).sum(axis=1)
        best = (errors / np.maximum(1 - freedom / count, 1e-3) ** 2).argmin(axis=0)
        curved = self._axes @ (gains[best, :, 0].T * along)
        return np.vstack([affine - self._explained @ curved, curved])

    def smoothed(self, targets: np.ndarray) -> np.ndarray:
        """The fitted value of each target."""
        return self._design @ self.coefficients(targets)
