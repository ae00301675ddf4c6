"""A fixed set of profiles: which one a sample belongs to, and running estimates of each."""

import numpy as np
from scipy.special import chdtri

from semnet.identification.cooling import Stage
from semnet.identification.divergences import Euclidean
from semnet.identification.mixture import Expectation, moments
from semnet.identification.peaks import peaks
from semnet.identification.selection import Search

DIMENSIONS = 12
"""Longer vectors are compared by at most this many principal components."""
FEWEST = 2.5
"""Fewer samples than this are outliers, not a profile."""


def trust(samples: np.ndarray, errors: np.ndarray | None) -> np.ndarray:
    """Near 1 for a sample whose error is small beside the scatter of all, and near 0 for one that says little."""
    if errors is None:
        return np.ones(len(samples))
    sizes = np.einsum("nii->n", errors)
    # The most precise tenth sets the scale, since most samples may be far too vague to show the profiles.
    small = np.quantile(sizes, np.clip(20 / len(sizes), 0.1, 0.5))
    precise = samples[sizes <= small]
    scale = np.mean(((precise - np.median(precise, axis=0)) ** 2).sum(axis=1)) + small
    return (scale / (scale + sizes)) ** 2 if scale else np.where(sizes > 0, 1e-9, 1.0)


class Profiles:
    """The profiles that BIC finds along a path. Their estimates start empty, and grow with `add`."""

    def __init__(
        self, samples: np.ndarray, errors: np.ndarray | None, path: list[Stage], divergence: Euclidean, most: int
    ) -> None:
        weights = trust(samples, errors)
        # KL is locally the squared distance between square roots.
        self._rooted = type(divergence) is not Euclidean and errors is None
        features = np.sqrt(samples) if self._rooted else samples
        self._origin = features[weights.argmax()] + weights @ (features - features[weights.argmax()]) / weights.sum()
        self._basis = _principal_axes((features - self._origin) * np.sqrt(weights)[:, None])
        points, blurs, leftover = self._embed(samples, errors)
        shift = path[0].centers[0] * (type(divergence) is Euclidean)
        partitions = [
            divergence.nearness(stage.centers - shift, samples - shift).argmax(axis=0)
            for stage in {len(stage.centers): stage for stage in path}.values()
        ]
        self.mixture = Search(points, blurs, weights, most).best(partitions)
        rank, width = len(points), samples.shape[1]
        fit = Expectation(self.mixture, points, blurs)
        self._groups = peaks(fit, self._resolution(samples, blurs, weights), FEWEST / len(samples))
        self._far = chdtri(rank, 1e-6), 1.5 * leftover.max() + 1e-12 * (points**2).sum(axis=0).mean()
        members = self.chances(samples, errors)[0] * weights
        self._anchors = members @ samples / members.sum(axis=1)[:, None]
        self._spreads = None
        if errors is not None:
            inner = np.array([self.mixture.only(group).pooled()[1] for group in self._groups])
            outer = weights @ leftover / weights.sum() / max(width - rank, 1) + 1e-12 * np.trace(inner[0])
            self._spreads = self._basis @ inner @ self._basis.T + outer * (np.eye(width) - self._basis @ self._basis.T)
        self.forget()

    def _resolution(self, samples: np.ndarray, blurs: np.ndarray | None, weights: np.ndarray) -> np.ndarray:
        """The covariance below which detail is not evidence of another profile."""
        width, rank = self._basis.shape
        blur = np.zeros((rank, rank))
        if blurs is not None:
            blur += blurs[..., np.argsort(-weights)[len(weights) // 10]]
        if self._rooted:
            # Counts and histograms jump from zero to their least step.
            steps = np.where(samples > 0, samples, samples.max(axis=0)).min(axis=0) * (samples == 0).any(axis=0)
            blur += (self._basis.T * steps / 4) @ self._basis
        if width > DIMENSIONS or self._rooted:
            # Signals without noise lie on thin curves, whose straight pieces would each pass for a profile.
            lengths = np.linalg.eigvalsh(self.mixture.covariances)[:, -1]
            # The small pieces at the sparse ends lie further apart.
            parts = np.where(self.mixture.weights < 0.2 * self.mixture.weights.max(), 1.5, 0.05)
            return blur + parts[:, None, None] * np.exp(self.mixture.weights @ np.log(lengths)) * np.eye(rank)
        return blur

    def forget(self) -> None:
        """Empty the running estimates."""
        k, width = self._anchors.shape
        self.shares, self._counts, self._certain = np.zeros((3, k))
        self._first, self._second = np.zeros((k, width)), np.zeros((k, width, width))

    def _embed(
        self, samples: np.ndarray, errors: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray | None, np.ndarray]:
        """Points [d, n], their errors [d, d, n], and the squared length that the embedding leaves out."""
        offsets = (np.sqrt(samples) if self._rooted else samples) - self._origin
        points = self._basis.T @ offsets.T
        leftover = np.maximum((offsets**2).sum(axis=1) - (points**2).sum(axis=0), 0)
        if errors is None or self._rooted:
            return points, None, leftover
        return points, np.ascontiguousarray((self._basis.T @ errors @ self._basis).transpose(1, 2, 0)), leftover

    def chances(self, samples: np.ndarray, errors: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        """Each profile's probability [k, n], short of 1 in all for an outlier, and which samples nothing explains."""
        points, blurs, leftover = self._embed(samples, errors)
        fit = Expectation(self.mixture, points, blurs)
        nearest = fit.distances[self._groups.any(axis=0)].min(axis=0)
        return self._groups @ fit.chances, (nearest > self._far[0]) | (leftover > self._far[1])

    def posterior(self, samples: np.ndarray, errors: np.ndarray | None) -> np.ndarray:
        """Each profile's probability [k, n], given that the sample belongs to one."""
        used = np.flatnonzero(self._groups.any(axis=0))
        return self._groups[:, used] @ Expectation(self.mixture.only(used), *self._embed(samples, errors)[:2]).chances

    def add(self, samples: np.ndarray, errors: np.ndarray | None, chances: np.ndarray, stands_for: float = 1.0) -> None:
        """Equation (13) with a step of 1/n. In the shares, each sample counts `stands_for` times."""
        self.shares += stands_for * chances.sum(axis=1)
        self._counts += chances.sum(axis=1)
        self._certain += (chances**2).sum(axis=1)
        for i, row in enumerate(chances):
            near = row > 1e-9
            offsets, weights = samples[near] - self._anchors[i], row[near]
            if self._spreads is None:
                self._first[i] += weights @ offsets
                self._second[i] += (offsets.T * weights) @ offsets
            else:
                blurs = np.zeros((len(offsets), 1, 1)) if errors is None else errors[near]
                precisions = np.linalg.inv(self._spreads[i] + blurs) * weights[:, None, None]
                self._first[i] += np.einsum("nij,nj->i", precisions, offsets)
                self._second[i] += precisions.sum(axis=0)

    def estimates(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The centres, the spreads, and the covariance of each centre's error."""
        counts = self._counts[:, None, None] + 1e-100
        # A sample that two profiles share tells less about either.
        doubt = counts / (self._certain[:, None, None] + 1e-100)
        if self._spreads is None:
            shifts = self._first[..., None] / counts
            spreads = (self._second - counts * shifts * shifts.mT) / np.maximum(counts - 1, 1)
            return self._anchors + shifts[..., 0], spreads, spreads / counts * doubt**2
        uncertainty = np.linalg.inv(self._second)
        return self._anchors + (uncertainty @ self._first[..., None])[..., 0], self._spreads, uncertainty * doubt**2


def _principal_axes(offsets: np.ndarray) -> np.ndarray:
    """Orthonormal columns that span what varies, cut for long vectors to the directions that stand above noise."""
    count, width = offsets.shape
    lengths = np.linalg.norm(offsets, axis=0)
    if not lengths.any():
        return np.eye(width, 1)
    if width <= DIMENSIONS:
        varying = lengths > 0
        rank = np.linalg.matrix_rank(offsets[:, varying] / lengths[varying], tol=1e-6)
        if rank == varying.sum():
            return np.eye(width)[:, varying]
    values, vectors = np.linalg.eigh(moments(offsets.T, np.ones((1, count)))[2][0])
    values, vectors = values[::-1][: count - 1], vectors[:, ::-1]
    if width > DIMENSIONS:
        # The largest variance that white noise gives, over about the median one (Marchenko and Pastur 1967).
        ratio = min(count, width) / max(count, width)
        rank = (values > np.median(values) * (1 + np.sqrt(ratio)) ** 2 / (1 - ratio / 3)).sum()
    return vectors[:, : np.clip(min(rank, (values > 1e-12 * values[0]).sum()), 1, DIMENSIONS)]
