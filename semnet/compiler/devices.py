"""Where arrays live and kernels run: the processor, or a GPU. A kernel runs on the device that holds its state."""

import math
import threading
from typing import Any

import numpy as np

from semnet.errors import SemnetError


class Workspace(threading.local):
    """Arrays that each thread reuses, because the page faults of fresh memory can cost more than a kernel does."""

    def array(self, name: str, *shape: int, dtype: type = np.float64) -> np.ndarray:
        """An array in place of the last with this name. It starts on a cache line, so no vector straddles two."""
        size = math.prod(shape) * np.dtype(dtype).itemsize
        if len(vars(self).get(name, ())) < size or name not in vars(self):
            raw = np.empty(size + 64, dtype=np.uint8)
            vars(self)[name] = raw[-raw.ctypes.data % 64 :]
        return vars(self)[name][:size].view(dtype).reshape(shape)


class Device:
    """The processor. NumPy's functions work on the arrays of any device, and `xp` makes new ones."""

    xp: Any = np
    room = 1
    """How many times more episodes than the processor it needs at once to be kept busy."""

    def workspace(self) -> Workspace:
        return Workspace()

    def threads(self, wanted: int | None) -> int | None:
        """The threads that should feed it."""
        return wanted

    def fetched(self, array: np.ndarray) -> np.ndarray:
        """The array in the processor's memory."""
        return array

    def columns(self, source: np.ndarray, chosen: np.ndarray, out: np.ndarray) -> None:
        """Copy `source[:, chosen]` to `out`."""
        source.take(chosen, axis=1, out=out, mode="clip")

    def row_sums(self, rows: np.ndarray) -> np.ndarray:
        return rows.sum(axis=1)

    def bin_sums(self, bins: np.ndarray, values: np.ndarray) -> np.ndarray:
        """The sum of the values in each bin. The same input always gives the same result."""
        return np.bincount(bins, values)

    def refuse(self, obstacle: str) -> None:
        """Raise an error if this is a GPU."""


CPU = Device()


def named(name: str) -> Device:
    if name == "cpu":
        return CPU
    if name != "cuda":
        raise SemnetError(f"device is 'cpu' or 'cuda', not {name!r}. CUDA_VISIBLE_DEVICES chooses among GPUs.")
    from semnet.compiler.cuda.card import card

    return card()


def holding(array: np.ndarray) -> Device:
    return CPU if isinstance(array, np.ndarray) else named("cuda")


def fetched(array: np.ndarray) -> np.ndarray:
    """An array of any device, in the processor's memory."""
    return holding(array).fetched(array)


def beside(other: np.ndarray, array: Any) -> np.ndarray:
    """`array`, on the device that holds `other`."""
    return holding(other).xp.asarray(array)
