"""The path of online deterministic annealing: equations (11) to (14) of Mavridis et al. (2023)."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from semnet.identification.divergences import Euclidean, gibbs

BATCH = 256
BATCHES = 24
"""The updates at each temperature."""

_MERGED_BELOW = 0.05
"""The divergence between two prototypes, as a part of the temperature, below which they are one."""
_COLDEST = 1e-12
_RUNGS = 400

Update = Callable[[Euclidean, np.ndarray, np.ndarray, np.ndarray, float], tuple[np.ndarray, np.ndarray]]


@dataclass(frozen=True, eq=False)
class Stage:
    """The prototypes at one temperature, their shares, and the mean divergence to the nearest."""

    temperature: float
    centers: np.ndarray
    weights: np.ndarray
    distortion: float

    @property
    def lagrange(self) -> float:
        """The paper's lambda, for which the temperature is lambda / (1 - lambda)."""
        return self.temperature / (1 + self.temperature)


def associations(
    divergence: Euclidean, centers: np.ndarray, weights: np.ndarray, samples: np.ndarray, temperature: float
) -> np.ndarray:
    """Equation (14): the probability of each prototype (rows) given each sample (columns)."""
    return gibbs(divergence.nearness(centers, samples) / temperature + np.log(weights)[:, None])[0]


def step_size(batch: int) -> float:
    return 3 / (batch + 4)


def update(
    divergence: Euclidean, centers: np.ndarray, weights: np.ndarray, stream: np.ndarray, temperature: float
) -> tuple[np.ndarray, np.ndarray]:
    """Equation (13), with each step averaged over a batch of the stream."""
    sums = centers * weights[:, None]
    for number, start in enumerate(range(0, len(stream), BATCH)):
        batch, step = stream[start : start + BATCH], step_size(number)
        chances = associations(divergence, centers, weights, batch, temperature)
        weights = (1 - step) * weights + step / len(batch) * chances.sum(axis=1)
        sums = (1 - step) * sums + step / len(batch) * (chances @ batch)
        centers = sums / weights[:, None]
    return centers, weights


def anneal(
    samples: np.ndarray,
    emphasis: np.ndarray,
    divergence: Euclidean,
    rng: np.random.Generator,
    *,
    most: int,
    cooling: float,
    coldest: float = 0.0,
    update: Update = update,
) -> list[Stage]:
    """Cool from above the first split until there are `most` prototypes, or nothing splits above `coldest`."""
    emphasis = emphasis / emphasis.sum()
    mean = emphasis @ samples
    # Distances come from products, which lose their digits far from the origin.
    origin = mean if type(divergence) is Euclidean else np.zeros_like(mean)
    samples, centers, weights = samples - origin, (mean - origin)[None], np.ones(1)
    first = _instability(divergence, centers[0], samples, emphasis, rng)[0] if np.ptp(samples, axis=0).any() else 0.0
    temperature, coldest = max(first / cooling, coldest) or 1.0, max(coldest, first * _COLDEST)
    path: list[Stage] = []
    while True:
        nearest = centers[divergence.nearness(centers, samples).argmax(axis=0)]
        distortion = float(emphasis @ divergence.between(samples, nearest))
        path.append(Stage(temperature, centers + origin, weights, distortion))
        if not first or len(centers) >= most or len(path) >= _RUNGS:
            return path
        members = associations(divergence, centers, weights, samples, temperature) * emphasis
        critical, axes = zip(
            *(
                _instability(divergence, center, samples, row, rng)
                for center, row in zip(centers, members, strict=True)
            ),
            strict=True,
        )
        # Nothing happens until the next critical temperature, however far down that is.
        temperature = min(temperature, max(critical)) * cooling
        if temperature <= coldest:
            return path
        splitting = [i for i in np.argsort(critical)[::-1][: most - len(centers)] if critical[i] > temperature]
        centers, weights = _split(divergence, centers, weights, {i: axes[i] for i in splitting})
        stream = samples[_draw(emphasis, BATCH * BATCHES, rng)]
        centers, weights = update(divergence, centers, weights, stream, temperature)
        centers, weights = _tidy(divergence, centers, weights, temperature, least=0.1 / len(samples))


def _draw(chances: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Indices in random order, each as near to its expected number of times as can be."""
    marks = (np.arange(count) + rng.random()) / count
    return rng.permutation(np.searchsorted(np.cumsum(chances)[:-1], marks))


def _instability(
    divergence: Euclidean, center: np.ndarray, samples: np.ndarray, members: np.ndarray, rng: np.random.Generator
) -> tuple[float, np.ndarray]:
    """The temperature below which a prototype splits (Rose 1998), and one standard deviation along the split."""
    near = members > 1e-4 * members.max()
    root = np.sqrt(divergence.curvature(center))
    scaled = (samples[near] - center) * root * np.sqrt(members[near] / members.sum())[:, None]
    if len(center) > 16:
        basis = rng.standard_normal((len(center), 4))
        for _ in range(3):
            basis = np.linalg.qr(scaled.T @ (scaled @ basis))[0]
        scaled = scaled @ basis
    else:
        basis = np.eye(len(center))
    values, vectors = np.linalg.eigh(scaled.T @ scaled)
    return float(values[-1]), basis @ vectors[:, -1] * np.sqrt(abs(values[-1])) / root


def _split(
    divergence: Euclidean, centers: np.ndarray, weights: np.ndarray, axes: dict[int, np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    parents, shifts = list(axes), np.array(list(axes.values())) / 2
    if type(divergence) is not Euclidean:
        shifts = np.clip(shifts, -0.9 * centers[parents], 0.9 * centers[parents])
    centers, weights = np.vstack([centers, centers[parents] + shifts]), np.append(weights, weights[parents] / 2)
    centers[parents] -= shifts
    weights[parents] /= 2
    return centers, weights


def _tidy(
    divergence: Euclidean, centers: np.ndarray, weights: np.ndarray, temperature: float, least: float
) -> tuple[np.ndarray, np.ndarray]:
    """Prune idle prototypes, and merge those that coincide."""
    kept = weights >= min(least, weights.max())
    for i in np.flatnonzero(kept):
        if kept[i]:
            same = kept & (divergence.between(centers[i], centers) < _MERGED_BELOW * temperature)
            same[i] = True
            centers[i], weights[i] = weights[same] @ centers[same] / weights[same].sum(), weights[same].sum()
            kept[same], kept[i] = False, True
    return centers[kept], weights[kept] / weights[kept].sum()
