"""The components of a mixture, grouped into profiles: a spread that is not Gaussian takes several."""

import itertools

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.special import ndtr

from semnet.identification.mixture import Expectation

_VALLEY = 0.85
"""Two components are one profile unless the density between them falls below this part of the lower peak."""


def peaks(fit: Expectation, blur: np.ndarray, least: float) -> np.ndarray:
    """Which components (columns) make up each profile (rows), the largest profile first.

    Detail finer than the covariance `blur` is ignored. A group with a share below `least` is outliers, and has no row.
    """
    mixture, owners = fit.mixture, fit.chances.argmax(axis=0)
    spreads = mixture.covariances + blur
    heights = np.log(mixture.weights) - np.linalg.slogdet(spreads)[1] / 2
    links = np.zeros((len(mixture),) * 2, dtype=bool)
    slopes = []
    for low, high in itertools.combinations(np.argsort(heights), 2):
        pair, gap = [low, high], mixture.means[high] - mixture.means[low]
        axis = np.linalg.solve(spreads[pair].sum(axis=0), gap)
        if not (length := axis @ gap) > 0:
            slopes.append((0.0, low, high))
            continue
        # Along this axis the two means are at 0 and 1.
        axis /= length
        shares, widths = mixture.weights[pair] / mixture.weights[pair].sum(), np.sqrt(spreads[pair] @ axis @ axis)
        density = _density(np.linspace(0, 1, 101), shares, widths)
        rims = np.minimum(np.maximum.accumulate(density), np.maximum.accumulate(density[::-1])[::-1])
        if (density >= _VALLEY * rims).all():
            slopes.append((length, low, high))
        elif widths.sum() > 0.2:
            members = (owners == low) | (owners == high)
            if fit.errors is not None:
                members &= np.einsum("i,ijn,j->n", axis, fit.errors, axis) < 0.1 * widths.min() ** 2
            places = axis @ fit.offsets[low][:, members]
            links[low, high] = _is_flat(places, shares, np.sqrt(mixture.covariances[pair] @ axis @ axis))
    # A component joins only its nearest higher neighbour, so that a broad one cannot bridge two peaks.
    for low, high in {low: high for _, low, high in sorted(slopes, reverse=True)}.items():
        links[low, high] = True
    count, labels = connected_components(links, directed=False)
    groups = np.arange(count)[:, None] == labels
    shares = groups @ mixture.weights
    order = np.argsort(-shares, kind="stable")
    return groups[order[shares[order] >= min(least, shares.max())]]


def _density(places: np.ndarray, shares: np.ndarray, widths: np.ndarray) -> np.ndarray:
    """That of two Gaussians, at 0 and at 1."""
    scores = (places - np.arange(2)[:, None]) / widths[:, None]
    return shares / widths @ np.exp(-(scores**2) / 2) / np.sqrt(2 * np.pi)


def _is_flat(places: np.ndarray, shares: np.ndarray, widths: np.ndarray) -> bool:
    """Whether one plateau with soft edges fits better than the two Gaussians, whose valley is then not in the data."""
    if len(places) < 40 or not (deviation := places.std()):
        return False
    edges = deviation * np.array([0.03, 0.06, 0.12, 0.25, 0.4])[:, None]
    halves, offsets = np.sqrt(3 * (deviation**2 - edges**2)), abs(places - places.mean())
    plateaus = (ndtr((halves - offsets) / edges) - ndtr((-halves - offsets) / edges)) / (2 * halves)
    # The floor keeps a few far points from deciding.
    floor = 1e-4 / deviation
    return np.log(plateaus + floor).sum(axis=1).max() > np.log(_density(places, shares, widths) + floor).sum() + 2
