"""A GPU as a device."""

import functools
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from semnet.compiler import native
from semnet.compiler.cuda import ptx
from semnet.compiler.devices import Device, Workspace
from semnet.errors import SemnetError
from semnet.extras import require


class _Pooled(Workspace):
    """CuPy reuses memory by itself."""

    def array(self, name: str, *shape: int, dtype: type = np.float64) -> np.ndarray:
        return card().xp.empty(shape, dtype)


class Card(Device):
    room = 512

    def __init__(self, cupy: Any) -> None:
        self.xp = cupy

    def workspace(self) -> Workspace:
        return _Pooled()

    def threads(self, wanted: int | None) -> int:
        return 1

    def fetched(self, array: np.ndarray) -> np.ndarray:
        return self.xp.asnumpy(array)

    def columns(self, source: np.ndarray, chosen: np.ndarray, out: np.ndarray) -> None:
        out[:] = source[:, chosen]

    def row_sums(self, rows: np.ndarray) -> np.ndarray:
        """One by one, because a sum along an axis gives each row to a single block of threads."""
        sums = self.xp.empty(len(rows))
        for at, row in enumerate(rows):
            sums[at] = row.sum()
        return sums

    def bin_sums(self, bins: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Threads add in any order. So each value is cut into parts, on grids so coarse that no sum of them rounds."""
        sums, values = [], values.astype(float)
        for _ in range(2):
            grid = np.ldexp(1.0, max(np.frexp(float(abs(values).max()))[1] + len(values).bit_length() - 52, -1074))
            part = np.rint(values / grid) * grid
            sums.append(np.bincount(bins, part))
            values -= part
        return sums[0] + sums[1]

    def refuse(self, obstacle: str) -> None:
        raise SemnetError(f'This cannot run on a GPU, because {obstacle}. Use device="cpu".')

    def function(self, description: object, write: Callable[[], Any]) -> Any:
        """The CuPy kernel of the LLVM module that `write` returns. `description` must determine that module."""
        return native.kept((ptx.TARGET, description), lambda: ptx.assembled(write()), self._loaded)

    def _loaded(self, code: bytes) -> Any:
        with tempfile.TemporaryDirectory() as folder:
            (path := Path(folder, "kernel.ptx")).write_bytes(code)
            return self.xp.RawModule(path=str(path)).get_function(native.ENTRY)


@functools.cache
def card() -> Card:
    """The first GPU that this process may use."""
    cupy = require("cupy", extra="cuda", purpose='device="cuda"')
    try:
        cupy.empty(1)
    except RuntimeError as error:
        raise SemnetError(
            f'device="cuda" needs an NVIDIA GPU and its driver, and none answers: {error}. Use device="cpu".'
        ) from error
    return Card(cupy)
