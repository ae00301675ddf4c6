"""How a kernel plays one vector of episodes after another, and reaches its constants, the C library and Python."""

from collections.abc import Sequence

from llvmlite import ir

from semnet.compiler.emit import Emitter, Listing
from semnet.compiler.writer import BIT, DOUBLE, INT, INT32, POINTER, Value, Writer


class _Vectors(Emitter):
    def __init__(self, listing: Listing) -> None:
        super().__init__(listing, Writer(listing.lanes, POINTER, INT, INT, INT, POINTER, POINTER, POINTER, POINTER))
        self.pool, self.exchange, self.host = self.w.function.args[5:]

    def write(self) -> ir.Module:
        self.w.repeat(self.w.udiv(self.stride, INT(self.w.lanes)), self._episodes)
        self.w.ret(INT(0))
        return self.w.module

    def _pooled(self, scalar: ir.Type, slot: int) -> Value:
        return self.w.read(self.pool, scalar, slot)

    def _bits(self, flags: Value) -> Value:
        return self.w.zext(self.w.bitcast(flags, ir.IntType(self.w.lanes)), INT)

    def _any(self, flags: Value) -> Value:
        return self.w.icmp_unsigned("!=", self._bits(flags), INT(0))

    def _gather(self, slot: int, index: Value) -> Value:
        w = self.w
        offsets = w.shl(self._word(index), w.filled(INT, 3))
        places = w.inttoptr(w.add(w.spread(w.read(self.pool, INT, slot)), offsets), w.vector(POINTER))
        args = (places, INT32(8), w.filled(BIT, 1), w.vector(DOUBLE)(None))
        return w.external(f"llvm.masked.gather.v{w.lanes}f64.v{w.lanes}p0", w.vector(DOUBLE), *args)

    def _libm(self, name: str, wanted: Value, *args: Value) -> Value:
        w = self.w

        def lane(bits: Value) -> tuple[Value, list[Value]]:
            at = w.cttz(bits, BIT(1))
            scalars = [w.read(self.exchange, DOUBLE, w.add(at, INT(row * w.lanes))) for row in range(len(args))]
            w.write(w.external(name, DOUBLE, *scalars), self.exchange, at)
            bits = w.and_(bits, w.sub(bits, INT(1)))
            return w.icmp_unsigned("!=", bits, INT(0)), [bits]

        def lanes() -> list[Value]:
            self._hand_over(args)
            w.loop(lane, self._bits(wanted))
            return [w.read_vector(self.exchange, DOUBLE)]

        return w.only_if(self._any(wanted), lanes, [args[0]])[0]

    def _hand_over(self, values: Sequence[Value]) -> None:
        for row, value in enumerate(values):
            self.w.write(value, self.exchange, row * self.w.lanes)

    def _replay(self, data: tuple[int, int], faulty: Value, *args: Value) -> list[Value]:
        """The host corrects the faulty lanes."""
        w, (rule, count) = self.w, data

        def ask() -> list[Value]:
            self._hand_over(args)
            host = w.inttoptr(w.ptrtoint(self.host, INT), ir.FunctionType(INT, [INT, INT]).as_pointer())
            with w.if_then(w.icmp_signed("!=", w.call(host, [INT(rule), self._bits(faulty)]), INT(0)), likely=False):
                w.ret(INT(1))
            return [w.read_vector(self.exchange, DOUBLE, row * w.lanes) for row in range(len(args) - count, len(args))]

        return w.only_if(self._any(faulty), ask, args[len(args) - count :], rare=True)


def module(listing: Listing) -> ir.Module:
    """The module whose function is described at `Kernel.run`."""
    return _Vectors(listing).write()
