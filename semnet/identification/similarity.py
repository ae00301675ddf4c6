"""How like each level a profile is, with levels that the estimate cannot tell apart grouped."""

import numbers
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import chdtri, ndtri

from semnet.errors import ModelError
from semnet.identification.arrays import covariance_matrices, finite_array
from semnet.identification.divergences import divergence_named, gibbs


@dataclass(frozen=True, eq=False)
class Similarity:
    """`values[profile, group]` sums to 1 over the `groups` of levels.

    `distances[profile, group]` is the number of standard errors to the group's nearest level, and `matches` says
    whether that level lies in the profile's confidence region: the most similar level may still be a poor fit.
    """

    groups: tuple[tuple[Hashable, ...], ...]
    values: np.ndarray
    distances: np.ndarray
    matches: np.ndarray
    temperatures: np.ndarray

    @property
    def labels(self) -> list[str]:
        """A name for each group, such as "0" or "1-4"."""
        return [_label(group) for group in self.groups]

    def of(self, profile: int) -> dict[str, float]:
        """One profile's similarity to each group."""
        return dict(zip(self.labels, self.values[profile].tolist(), strict=True))


def similarity(
    profile_gains: ArrayLike,
    covariances: ArrayLike,
    level_gains: ArrayLike | Mapping[Hashable, ArrayLike],
    *,
    temperature: float | None = None,
    divergence: str = "euclidean",
    confidence: float = 0.95,
) -> Similarity:
    """Equation (12) of Mavridis et al. (2023), over groups of levels.

    `covariances` are those of the profiles' errors, such as `Annealing.center_covariances_`. `level_gains` is a
    sequence from level 0, or a mapping from names. By default a profile's temperature is its divergence from
    the nearest level, widened by its error, so that one far from every level is not given to any with confidence.

    >>> found = similarity([[1.02, 0.0]], [[1e-3, 1e-3]], [[0.0, 0.0], [1.0, 0.0], [1.001, 0.0]])
    >>> found.labels, found.values.round(3).tolist(), found.matches.tolist()
    (['0', '1-2'], [[0.0, 1.0]], [[False, True]])
    """
    measure = divergence_named(divergence)
    named = isinstance(level_gains, Mapping)
    profiles = _rows("profile_gains", profile_gains)
    levels = _rows("level_gains", list(level_gains.values()) if isinstance(level_gains, Mapping) else level_gains)
    names: list[Hashable] = list(level_gains) if named else list(range(len(levels)))
    count, width = profiles.shape
    if levels.shape[1] != width:
        raise ModelError(f"A profile's gain has {width} entries, but a level's has {levels.shape[1]}.")
    if divergence == "kl" and min(profiles.min(), levels.min()) < 0:
        raise ModelError("The KL divergence needs gains that are not negative.")
    if not 0 < confidence < 1:
        raise ModelError(f"confidence must be between 0 and 1, not {confidence!r}.")
    if temperature is not None and not 0 < temperature < np.inf:
        raise ModelError(f"temperature must be positive and finite, not {temperature!r}.")
    # Gains are known to rounding at best.
    rounding = (1e-9 * (max(abs(levels).max(), abs(profiles).max()) or 1.0)) ** 2
    errors = covariance_matrices(covariances, count, width) + rounding * np.eye(width)
    variances, axes = np.linalg.eigh(errors)
    white = (levels - profiles[:, None]) @ axes / np.sqrt(np.maximum(variances, rounding))[:, None]

    # The nearer of two levels is the true one with the given confidence once they are this far apart.
    groups = _groups(white, apart=2 * ndtri(max(confidence, 0.5)))
    divergences = np.array([measure.between(profile, levels) for profile in profiles])
    divergences, distances = (
        np.array([each[:, group].min(axis=1) for group in groups]).T
        for each in (divergences, np.linalg.norm(white, axis=2))
    )
    noise = [measure.curvature(profile) @ np.diag(error) for profile, error in zip(profiles, errors, strict=True)]
    temperatures = divergences.min(axis=1) + noise if temperature is None else np.full(count, float(temperature))
    return Similarity(
        tuple(tuple(names[level] for level in group) for group in groups),
        gibbs(-divergences.T / temperatures)[0].T,
        distances,
        distances**2 <= chdtri(width, 1 - confidence),
        temperatures,
    )


def _rows(name: str, gains: Any) -> np.ndarray:
    array = finite_array(name, gains)
    if array.ndim < 2 or not array.size:
        raise ModelError(f"{name} must be a sequence of one or more gains, not shape {array.shape}.")
    return array.reshape(len(array), -1)


def _groups(white: np.ndarray, apart: float) -> list[list[int]]:
    """Sets of levels that are all within `apart` of each other, for a profile that is near them."""
    if white.shape[1] == 1:
        return [[0]]
    from scipy.cluster.hierarchy import fcluster, linkage

    # The profile nearest to a pair judges it, so that a vague profile elsewhere does not blur a sharp one.
    first, second = np.triu_indices(white.shape[1], 1)
    lengths = np.linalg.norm(white, axis=2)
    judges = np.minimum(lengths[:, first], lengths[:, second]).argmin(axis=0)
    gaps = np.linalg.norm(white[judges, first] - white[judges, second], axis=1)
    labels = fcluster(linkage(gaps, "complete"), apart, "distance")
    return [np.flatnonzero(labels == label).tolist() for label in dict.fromkeys(labels)]


def _label(group: Sequence[Hashable]) -> str:
    runs: list[list[Hashable]] = []
    for name in group:
        if runs and isinstance(name, numbers.Integral) and runs[-1][-1] == int(name) - 1:
            runs[-1].append(name)
        else:
            runs.append([name])
    return ", ".join(str(run[0]) if len(run) == 1 else f"{run[0]}-{run[-1]}" for run in runs)
