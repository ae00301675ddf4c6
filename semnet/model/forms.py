"""Linear and quadratic node bodies as they are declared."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from semnet.model.spaces import Real, Space, Vector


def is_real(space: Space) -> bool:
    """Whether a space holds a real number or an array of them."""
    return isinstance(space, Real) or (isinstance(space, Vector) and space.is_array)


def stacked(values: Sequence[Any]) -> np.ndarray:
    """Numbers and vectors as one vector."""
    return np.concatenate([v if isinstance(v, np.ndarray) else np.array([v]) for v in values]) if values else np.zeros(0)
