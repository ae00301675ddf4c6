"""A kernel on a GPU: each thread plays an episode, and leaves it to the processor if Python must answer."""

from typing import Any

import numpy as np
from llvmlite import ir

from semnet.compiler.cuda.card import card
from semnet.compiler.cuda.ptx import MATHS
from semnet.compiler.cuda.writers import ThreadWriter
from semnet.compiler.emit import Emitter, Listing
from semnet.compiler.kernel import Kernel, Replay, padded
from semnet.compiler.writer import DOUBLE, INT, POINTER, Value

_BLOCK = 128
_DIRECT = 448
"""So many entries of the pool fit among a launch's arguments, where reading them is free."""
_BYTE = ir.IntType(8)
_FIRST_SHARE = 1024


class _Threads(Emitter):
    """`held` has the rest of the pool, and then the arrays. In place of an address the pool has an offset there."""

    def __init__(self, listing: Listing, direct: int) -> None:
        writer = ThreadWriter(POINTER, INT, INT, INT, POINTER, POINTER, POINTER, ir.ArrayType(INT, direct))
        super().__init__(listing, writer)
        self.faults, self.held, self.pool = writer.function.args[5:]
        self.episode = writer.offset((writer.register("ctaid"), writer.register("ntid")), (writer.register("tid"), 1))

    def write(self) -> ir.Module:
        with self.w.if_then(self.w.icmp_signed("<", self.episode, self.stride)):
            self._episodes(self.episode)
        return self.w.finish()

    def _pooled(self, scalar: ir.Type, slot: int) -> Value:
        w = self.w
        word = w.extract_value(self.pool, slot) if slot < _DIRECT else w.read(self.held, INT, slot - _DIRECT)
        return w.at(self.held, _BYTE, word) if scalar == POINTER else w.bitcast(word, scalar)

    def _any(self, flags: Value) -> Value:
        return flags

    def _gather(self, slot: int, index: Value) -> Value:
        return self.w.read(self._pooled(POINTER, slot), DOUBLE, self._word(index))

    def _libm(self, name: str, wanted: Value, *args: Value) -> Value:
        def call() -> list[Value]:
            result = self.w.external(MATHS + name, DOUBLE, *args)
            return [self._exact_power(result, *args) if name == "pow" else result]

        return self.w.only_if(wanted, call, [args[0]])[0]

    def _exact_power(self, estimate: Value, base: Value, exponent: Value) -> Value:
        """CUDA's `pow` may be wrong in its last bits, and a power of whole numbers must not be."""
        w = self.w

        def turn(product: Value, left: Value) -> tuple[Value, list[Value]]:
            left = w.fsub(left, DOUBLE(1))
            return w.fcmp_ordered(">", left, DOUBLE(0)), [w.fmul(product, base), left]

        exact = w.fcmp_ordered("<=", w.intrinsic("fabs", estimate), DOUBLE(2.0**54))
        for number in (base, exponent):
            exact = w.and_(exact, w.fcmp_ordered("==", number, w.intrinsic("trunc", number)))
        exact = w.and_(exact, w.fcmp_ordered(">=", exponent, DOUBLE(1)))
        exact = w.and_(exact, w.fcmp_ordered("<=", exponent, DOUBLE(54)))
        return w.only_if(exact, lambda: w.loop(turn, DOUBLE(1), exponent)[:1], [estimate])[0]

    def _replay(self, data: tuple[int, int], faulty: Value, *args: Value) -> list[Value]:
        """The thread gives up before it has written any state. The last flag says that some thread has."""
        w = self.w
        with w.if_then(faulty, likely=False):
            for place in (self.episode, self.stride):
                w.write(_BYTE(1), self.faults, place)
            w.ret_void()
        return list(args[len(args) - data[1] :])


class Launcher:
    """Runs one `Kernel`. Its arrays may change between runs, so each launch takes a copy of them."""

    def __init__(self, listing: Listing, pooled: int) -> None:
        self._direct = direct = max(1, min(pooled, _DIRECT))
        self._function = card().function(listing.description, lambda: _Threads(listing, direct).write())
        self._may_fault = any(line.name == "replay" for line in listing.lines)

    def run(
        self,
        kernel: Kernel,
        state: np.ndarray,
        steps: int,
        key: int,
        replay: Replay,
        records: np.ndarray | None,
        share: int = _FIRST_SHARE,
    ) -> None:
        """See `Kernel.run`. The processor takes a growing share of the faulty episodes, and the rest try again.

        That is because Python's answers fill tables, after which most of the others no longer need it.
        """
        gpu, faulty = card(), self._launched(kernel, state, steps, key, records)
        for columns, on_processor in ((faulty[:share], True), (faulty[share:], False)):
            if not len(columns):
                continue
            lanes = gpu.xp.asarray(np.pad(columns, (0, padded(len(columns)) - len(columns)), "edge"))
            parts = [each[..., lanes].copy() for each in (state, records) if each is not None]
            if on_processor:
                parts = [*map(gpu.fetched, parts)]
                kernel.run(parts[0], steps, key, replay, *parts[1:])
            else:
                self.run(kernel, parts[0], steps, key, replay, None if records is None else parts[1], 4 * share)
            for whole, part in zip((state, records), parts, strict=False):
                whole[..., lanes] = gpu.xp.asarray(part)  # type: ignore[index]

    def _launched(
        self, kernel: Kernel, state: np.ndarray, steps: int, key: int, records: np.ndarray | None
    ) -> np.ndarray:
        """Launch the kernel, and return the columns that it gave up."""
        gpu, episodes, none = card(), state.shape[1], np.uint64(0)
        pool = np.pad(kernel.pool, (0, max(0, self._direct - len(kernel.pool))))
        parts, places, size = [pool[_DIRECT:]], {}, pool[_DIRECT:].nbytes
        for slot, array in kernel.arrays.items():
            if id(array) not in places:
                parts += [array.reshape(-1), np.zeros(-array.nbytes % 8, np.uint8)]
                places[id(array)], size = size, size + array.nbytes + parts[-1].nbytes
            pool[slot] = places[id(array)]
        held = gpu.xp.asarray(np.concatenate([part.view(np.uint8) for part in parts])) if size else none
        faults: Any = gpu.xp.zeros(episodes + 1, np.uint8) if self._may_fault else none
        direct = pool[: self._direct].view([("words", np.uint64, (self._direct,))])
        counts = np.int64(episodes), np.int64(steps), np.uint64(key)
        arguments = state, *counts, none if records is None else records, faults, held, direct
        self._function((-(-episodes // _BLOCK),), (_BLOCK,), arguments)
        if self._may_fault and int(faults[episodes]):
            return gpu.fetched(np.flatnonzero(faults[:episodes]))
        return np.zeros(0, int)
