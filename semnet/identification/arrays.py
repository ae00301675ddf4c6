"""Checks on the arrays that annealing and similarity are given."""

import numpy as np
from numpy.typing import ArrayLike

from semnet.errors import ModelError

LARGEST = 1e60


def finite_array(name: str, values: ArrayLike) -> np.ndarray:
    try:
        array = np.asarray(values, dtype=float)
    except (TypeError, ValueError) as error:
        raise ModelError(f"{name} must be an array of numbers: {error}") from error
    if array.size and not -LARGEST < array.min() <= array.max() < LARGEST:
        place = np.argwhere(~(abs(np.atleast_1d(array)) < LARGEST))[0]
        raise ModelError(
            f"{name} must hold finite numbers below {LARGEST:g}, but has {np.atleast_1d(array)[tuple(place)]} at "
            f"{place.tolist()}."
        )
    return array


def covariance_matrices(values: ArrayLike, count: int, width: int) -> np.ndarray:
    """[count, width, width], from that shape or from variances [count, width]."""
    array = finite_array("covariances", values)
    if array.shape == (count, width):
        array = array[:, :, None] * np.eye(width)
    if array.shape != (count, width, width):
        raise ModelError(
            f"covariances must have shape {(count, width, width)}, or {(count, width)} for variances, "
            f"not {array.shape}."
        )
    sizes = abs(array).max(axis=(1, 2))
    lowest = np.linalg.eigvalsh(array)[:, 0]
    if (wrong := (abs(array - array.mT).max(axis=(1, 2)) > 1e-4 * sizes) | (lowest < -1e-6 * sizes)).any():
        raise ModelError(f"covariances[{wrong.argmax()}] is not symmetric and positive semidefinite.")
    # Rounding may have left an eigenvalue just below zero.
    return (array + array.mT) / 2 + np.maximum(1e-14 * sizes - 2 * lowest, 0)[:, None, None] * np.eye(width)
