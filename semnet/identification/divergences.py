"""Bregman divergences, and the Gibbs distribution over them."""

import numpy as np

from semnet.errors import unknown

TINY = 1e-300


class Euclidean:
    """The squared distance."""

    def nearness(self, centers: np.ndarray, samples: np.ndarray) -> np.ndarray:
        """Minus the divergence, [centers, samples], up to a term of each sample's own."""
        return (2 * centers) @ samples.T - (centers * centers).sum(axis=1)[:, None]

    def between(self, sample: np.ndarray, centers: np.ndarray) -> np.ndarray:
        return ((sample - centers) ** 2).sum(axis=-1)

    def curvature(self, center: np.ndarray) -> np.ndarray:
        """The diagonal of the Hessian."""
        return np.full_like(center, 2.0)


class KullbackLeibler(Euclidean):
    """The sum of x log(x / mu) - x + mu, for vectors that are not negative and need not sum to 1."""

    def nearness(self, centers: np.ndarray, samples: np.ndarray) -> np.ndarray:
        return np.log(centers + TINY) @ samples.T - centers.sum(axis=1)[:, None]

    def between(self, sample: np.ndarray, centers: np.ndarray) -> np.ndarray:
        return (sample * (np.log(sample + TINY) - np.log(centers + TINY)) - sample + centers).sum(axis=-1)

    def curvature(self, center: np.ndarray) -> np.ndarray:
        return 1 / (center + 1e-12 * center.max() + TINY)


DIVERGENCES = {"euclidean": Euclidean(), "kl": KullbackLeibler()}


def divergence_named(name: str) -> Euclidean:
    if not isinstance(name, str) or name not in DIVERGENCES:
        raise unknown("divergence", name, DIVERGENCES)
    return DIVERGENCES[name]


def gibbs(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Probabilities in proportion to exp(scores) down each column, and the log of each column's total."""
    top = scores.max(axis=0)
    # The bound keeps clear of subnormal numbers, which are slow.
    weights = np.exp(np.maximum(scores - top, -200.0))
    total = weights.sum(axis=0)
    weights /= total
    return weights, top + np.log(total)
