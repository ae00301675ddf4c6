"""Gaussian mixtures by EM, for samples that may each have a known error covariance."""

from dataclasses import dataclass

import numpy as np

from semnet.identification.divergences import gibbs

_CONDITION = 1e-10
_FLOOR = 1e-12
"""The least variance, as a part of that of all the samples."""


@dataclass(frozen=True, eq=False)
class Gaussians:
    """Weights [k], means [k, d] and covariances [k, d, d], and how many free numbers they hold."""

    weights: np.ndarray
    means: np.ndarray
    covariances: np.ndarray
    parameters: float = 0

    def __len__(self) -> int:
        return len(self.weights)

    def only(self, kept: np.ndarray) -> Gaussians:
        weights = self.weights[kept]
        parameters = self.parameters * len(weights) / len(self)
        return Gaussians(weights / weights.sum(), self.means[kept], self.covariances[kept], parameters)

    def pooled(self) -> tuple[np.ndarray, np.ndarray]:
        """The mean and the covariance of the whole mixture."""
        mean = self.weights @ self.means
        offsets = self.means - mean
        return mean, np.tensordot(self.weights, self.covariances, 1) + (offsets.T * self.weights) @ offsets


class Expectation:
    """What a mixture makes of points [d, n] with error covariances [d, d, n]. Other arrays are [k, ..., n]."""

    def __init__(self, mixture: Gaussians, points: np.ndarray, errors: np.ndarray | None) -> None:
        self.mixture, self.errors, self.offsets = mixture, errors, points - mixture.means[:, :, None]
        if errors is None:
            self.precisions = None
            self.pulls = np.linalg.inv(mixture.covariances) @ self.offsets
            volumes = np.linalg.slogdet(mixture.covariances)[1][:, None]
        else:
            self.precisions, volumes = _invert(mixture.covariances[..., None] + errors)
            self.pulls = np.einsum("kijn,kjn->kin", self.precisions, self.offsets)
        self.distances = np.einsum("kin,kin->kn", self.pulls, self.offsets)
        self.chances, likelihoods = gibbs(np.log(mixture.weights)[:, None] - (self.distances + volumes) / 2)
        self.score = float(likelihoods.sum() - mixture.parameters / 2 * np.log(points.shape[1]))
        """Minus half of the BIC, up to a constant."""

    def moments(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The count, the mean and the scatter of each component, with the errors taken out (Bovy et al. 2011)."""
        chances, spreads = self.chances, self.mixture.covariances
        if self.precisions is None:
            counts, shifts, scatters = moments(self.offsets, chances)
            return counts, self.mixture.means + shifts, scatters
        counts, weighted = chances.sum(axis=1), self.pulls * chances[:, None]
        information = np.einsum("kijn,kn->kij", self.precisions, chances)
        shifts = np.linalg.solve(information, weighted.sum(axis=2)[..., None])[..., 0]
        change = spreads @ (weighted @ self.pulls.mT - information) @ spreads
        return counts, self.mixture.means + shifts, definite(counts[:, None, None] * spreads + change)


def definite(matrices: np.ndarray) -> np.ndarray:
    """Covariances whose variances are positive, and in no direction less than rounding can keep beside the largest."""
    variances, axes = np.linalg.eigh((matrices + matrices.mT) / 2)
    variances = np.maximum(variances, _CONDITION * abs(variances[..., -1:]))
    return (axes * variances[..., None, :]) @ axes.mT


def moments(points: np.ndarray, chances: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The count, the mean and the scatter of points [d, n] or [k, d, n] under each row of `chances`."""
    counts = chances.sum(axis=1)
    means = (points @ chances[:, :, None]) / counts[:, None, None]
    offsets = points - means
    return counts, means[..., 0], (offsets * chances[:, None]) @ offsets.mT


def _invert(matrices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Inverses, in place, and log determinants of [k, d, d, n]. LAPACK is far slower on many tiny matrices."""
    volumes = np.zeros_like(matrices[:, 0, 0])
    for i in range(matrices.shape[1]):
        pivot, column = np.maximum(matrices[:, i, i], 1e-100), matrices[:, :, i].copy()
        volumes += np.log(pivot)
        matrices[:, :, i], matrices[:, i, i] = 0, 1
        row = matrices[:, i] / pivot[:, None]
        for j in range(matrices.shape[1]):
            matrices[:, j] -= column[:, j, None] * row
        matrices[:, i] = row
    return matrices, volumes


def maximise(counts: np.ndarray, means: np.ndarray, scatters: np.ndarray, variances: np.ndarray) -> Gaussians:
    """The mixture for these moments, with whichever of eight forms of covariance has the best BIC.

    The forms are: round, diagonal or full, shared as it is or up to a factor, and each component's own diagonal or
    full matrix. `variances` are those of all the samples.
    """
    (k, d), total = means.shape, counts.sum()
    identity, entries = np.eye(d), d * (d + 1) // 2
    scatters = scatters + counts[:, None, None] * np.diag(_FLOOR * variances)
    own = scatters / counts[:, None, None]
    pooled = scatters.sum(axis=0) / total
    sizes = np.einsum("ij,kij->k", np.linalg.inv(pooled), own) / d
    # One imagined sample of a typical spread keeps a component from closing on a few points.
    informative = np.maximum(counts - 1, 1e-9)
    typical = pooled * np.exp(informative @ np.log(sizes) / informative.sum())
    smoothed = (scatters + typical) / np.maximum(counts, 1)[:, None, None]
    shape = np.tensordot(counts / np.maximum(sizes, 1e-3), own, 1) / total
    shapes = np.array([identity, shape * identity, shape])
    factors = np.einsum("fij,kij->fk", np.linalg.inv(shapes), smoothed) / d
    shared = np.array([identity * np.trace(pooled) / d, pooled * identity, pooled]) * total / max(total - k, 1)
    forms = np.concatenate(
        [shared[:, None].repeat(k, 1), factors[..., None, None] * shapes[:, None], [smoothed * identity, smoothed]]
    )
    free = np.array([1, d, entries, k, k + d - 1, k + entries - 1, k * d, k * entries])
    costs = np.linalg.slogdet(forms)[1] @ counts + np.einsum("fkij,kij->f", np.linalg.inv(forms), scatters)
    best = np.argmin(costs + free * np.log(max(total, 2)))
    return Gaussians(counts / total, means, forms[best], free[best] + k * (d + 1) - 1)
