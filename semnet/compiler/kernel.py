"""A graph as a callable kernel: its code, and the constants and arrays that the code reads."""

import ctypes
import math
import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from semnet.compiler import emit, native
from semnet.compiler.graph import Op, needed
from semnet.compiler.writer import has_wide_registers

WIDEST = 32
"""The most episodes that one vector holds."""

_Host = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int64, ctypes.c_int64)
_Entry = ctypes.CFUNCTYPE(
    ctypes.c_int64, ctypes.c_void_p, *[ctypes.c_int64] * 2, ctypes.c_uint64, *[ctypes.c_void_p] * 3, _Host
)

Replay = Callable[[int, list[float]], Sequence[float]]
"""Given a replay's number and its arguments in one episode, the true values of its last arguments."""


def padded(episodes: int) -> int:
    """The number of columns that a state needs for so many episodes."""
    return -(-episodes // WIDEST) * WIDEST


class Workspace(threading.local):
    """Arrays that each thread reuses, because the page faults of fresh memory can cost more than a kernel does."""

    def array(self, name: str, *shape: int, dtype: type = np.float64) -> np.ndarray:
        """An array in place of the last with this name. It starts on a cache line, so no vector straddles two."""
        size = math.prod(shape) * np.dtype(dtype).itemsize
        if len(vars(self).get(name, ())) < size or name not in vars(self):
            raw = np.empty(size + 64, dtype=np.uint8)
            vars(self)[name] = raw[-raw.ctypes.data % 64 :]
        return vars(self)[name][:size].view(dtype).reshape(shape)


def _lanes(ops: Sequence[Op]) -> int:
    """A short stage needs many episodes in flight to hide its latency. A long one would only compile more slowly."""
    size = sum(10 if op.name == "replay" else op.name != "constant" for op in ops)
    lanes = WIDEST if size < 500 else WIDEST // 2 if size < 2000 else WIDEST // 4
    return max(lanes if has_wide_registers() else lanes // 2, 16 if any(op.name == "network" for op in ops) else 4)


class Kernel:
    """One step of many episodes. The graph's real inputs name rows of the state, and its word input is the key.

    A step sets each row in `updates` and writes out `records`. Steps follow each other while `goes_on` holds in
    some episode of a vector, so the graph itself must ignore the episodes that are over. `checks` run even if
    nothing reads them.
    """

    def __init__(self, updates: Mapping[int, Op], records: Sequence[Op], goes_on: Op, checks: Sequence[Op]) -> None:
        ops = needed([*updates.values(), *records, goes_on, *checks])
        positions = {op: at for at, op in enumerate(ops)}
        self._arrays: list[np.ndarray] = []
        self._widths = {op.data[0]: len(op.args) - 1 for op in ops if op.name == "replay"}
        pool: list[int] = []
        lines = []
        for op in ops:
            name, data = op.name, op.data
            if name == "constant" and op.type == "real" and type(data) is int and abs(data) <= 1:
                name = "literal"  # LLVM has shorter code for these. Other numbers are data, and share their code.
            elif name in ("constant", "gather", "array"):
                data = len(pool)
                pool.append(self._pooled(op))
            lines.append(emit.Line(name, op.type, tuple([positions[arg] for arg in op.args]), data))
        self._pool = np.array(pool, dtype=np.uint64)
        self._rows = 1 + max(
            [*updates, *(op.data for op in ops if op.name in ("input", "first") and op.type == "real")]
        )
        self._listing = emit.Listing(
            tuple(lines),
            tuple((row, positions[op]) for row, op in updates.items()),
            tuple(positions[op] for op in records),
            positions[goes_on],
            _lanes(ops),
        )
        self._native = native.load(self._listing.description, lambda: emit.module(self._listing))
        self._entry = _Entry(self._native.address)

    def _pooled(self, op: Op) -> int:
        if op.name == "constant":
            return op.data if op.type == "word" else int(np.float64(op.data).view(np.uint64))
        self._arrays.append(op.data)
        return op.data.ctypes.data

    def run(self, state: np.ndarray, steps: int, key: int, replay: Replay, records: np.ndarray | None = None) -> None:
        """Advance `state[row, episode]` in place by up to `steps` steps, filling `records[step, record, episode]`.

        The interpreter lock is released, except while `replay` runs. What that raises is raised here.
        """
        episodes, lanes, width = state.shape[1], self._listing.lanes, len(self._listing.records)
        assert state.flags.c_contiguous and state.dtype == float and len(state) >= self._rows
        assert steps > 0 and episodes > 0 and episodes % WIDEST == 0
        assert records is None or (records.flags.c_contiguous and records.shape == (steps, width, episodes))
        exchange: Any = (ctypes.c_double * (lanes * max([2, *self._widths.values()])))()
        raised: list[BaseException] = []

        def host(number: int, faulty: int) -> int:
            try:
                end = self._widths[number] * lanes
                for lane in range(lanes):
                    if faulty >> lane & 1:
                        results = replay(number, exchange[lane:end:lanes])
                        exchange[end - len(results) * lanes + lane : end : lanes] = results
            except BaseException as error:  # It cannot pass through the machine code.
                raised.append(error)
            return len(raised)

        place = None if records is None else records.ctypes.data
        self._entry(state.ctypes.data, episodes, steps, key, place, self._pool.ctypes.data, exchange, _Host(host))
        if raised:
            raise raised[0]
