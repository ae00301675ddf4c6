"""The number of profiles: the mixture with the best BIC near an annealing path."""

from collections.abc import Iterable

import numpy as np

from semnet.identification.mixture import Expectation, Gaussians, maximise, moments


class Search:
    """Looks for the best mixture of points [d, n], whose `trust` is lower where their `errors` are large."""

    def __init__(self, points: np.ndarray, errors: np.ndarray | None, trust: np.ndarray, most: int) -> None:
        self.points, self.errors, self.trust, self.most = points, errors, trust, most
        variances = np.diag(moments(points, trust[None])[2][0]) / trust.sum()
        self.variances = np.where(variances > 0, variances, 1.0)

    def best(self, partitions: Iterable[np.ndarray]) -> Gaussians:
        """Start from each labelling of the points, and then add and remove components while that helps."""
        found: list[tuple[float, Gaussians]] = []
        for labels in partitions:
            fit = self._refine(self._start(np.unique(labels)[:, None] == labels), 6)
            found.append((fit.score, fit.mixture))
        # A wide profile splits many times before two narrow ones part, so the cold end is also thinned out.
        while len(fit.mixture) > 1:
            fit = self._refine(self._without(fit, 0), 2)
            found.append((fit.score, fit.mixture))
        leaders = {len(mixture): (score, mixture) for score, mixture in sorted(found, key=lambda each: each[0])}
        finalists = sorted(leaders.values(), key=lambda each: -each[0])[:3]
        fit = max((self._refine(mixture, 30) for _, mixture in finalists), key=lambda each: each.score)
        for _ in range(2 * self.most):
            trials = (self._refine(mixture, 20, fit.score) for mixture in self._neighbours(fit))
            if (better := next((each for each in trials if each.score > fit.score + 0.5), None)) is None:
                break
            fit = self._refine(better.mixture, 20)
        return self._refine(fit.mixture, 100, tolerance=1e-3).mixture

    def _start(self, chances: np.ndarray) -> Gaussians:
        return maximise(*moments(self.points, chances * self.trust + 1e-100), self.variances)

    def _refine(self, mixture: Gaussians, steps: int, goal: float = -np.inf, tolerance: float = 0.05) -> Expectation:
        """EM, which gives up once its pace would not reach `goal`."""
        fit = Expectation(mixture, self.points, self.errors)
        for step in range(steps):
            counts, means, scatters = fit.moments()
            kept, before = counts > 0.5, fit.score
            mixture = maximise(counts[kept], means[kept], scatters[kept], self.variances)
            fit = Expectation(mixture, self.points, self.errors)
            pace = abs(fit.score - before)
            if pace < tolerance or (step > 1 and fit.score + pace * (steps - step) < goal):
                break
        return fit

    def _without(self, fit: Expectation, rank: int) -> Gaussians:
        """The mixture less the component whose loss costs the least (rank 0), or the next least."""
        losses = -np.log(np.maximum(1 - fit.chances, 1e-12)).sum(axis=1)
        losses += len(self.trust) * np.log(np.maximum(1 - fit.mixture.weights, 1e-12))
        return fit.mixture.only(np.arange(len(losses)) != np.argsort(losses)[rank])

    def _neighbours(self, fit: Expectation) -> Iterable[Gaussians]:
        k = len(fit.mixture)
        for rank in range(min(k - 1, 3)):
            yield self._without(fit, rank)
        cuts = [(*self._cut(row * self.trust), i) for i, row in enumerate(fit.chances)] if k < self.most else []
        for _, side, i in sorted(cuts, key=lambda cut: cut[0])[:6]:
            if side.any():
                halves = [fit.chances[i] * side, fit.chances[i] * ~side]
                yield self._start(np.vstack([np.delete(fit.chances, i, axis=0), *halves]))

    def _cut(self, members: np.ndarray) -> tuple[float, np.ndarray]:
        """The plane that best parts a component: the part of the variance that it leaves, and each point's side."""
        inside = members > 0.05 * members.max()
        points, weights = self.points[:, inside], members[inside] / members[inside].sum()
        if len(weights) < 4:
            return 1.0, np.zeros_like(inside)
        _, (mean,), (covariance,) = moments(points, weights[None])
        values, vectors = np.linalg.eigh(covariance + np.diag(1e-12 * self.variances))
        whitening = vectors / np.sqrt(np.maximum(values, 1e-16 * values[-1]))
        white = whitening.T @ (points - mean[:, None])
        # Two groups show in the fourth moments even where the widest direction runs along both.
        peaked = np.linalg.eigh((white * weights * (white**2).sum(axis=0)) @ white.T)[1]
        axes = np.hstack([vectors[:, ::-1], whitening @ peaked, np.eye(len(mean))]).T
        along = axes @ (points - mean[:, None])
        order = along.argsort(axis=1)
        along = np.take_along_axis(along, order, axis=1)
        mass, moment = weights[order].cumsum(axis=1)[:, :-1], (weights[order] * along).cumsum(axis=1)[:, :-1]
        explained = moment**2 / (mass * (1 - mass)) / ((weights[order] * along**2).sum(axis=1)[:, None] + 1e-100)
        axis, place = np.unravel_index(explained.argmax(), explained.shape)
        threshold = along[axis, place : place + 2].mean()
        return 1 - explained[axis, place], axes[axis] @ (self.points - mean[:, None]) > threshold
