"""The LLVM function of a kernel: for each vector of episodes, a loop over stages with the state in registers."""

import itertools
import struct
from collections.abc import Sequence
from typing import Any, NamedTuple

from llvmlite import ir

from semnet.compiler.skipping import Region, Regions
from semnet.compiler.writer import BIT, DOUBLE, INT, INT32, POINTER, SINGLE, Value, Writer

_SCALARS = {"real": DOUBLE, "word": INT, "flag": BIT}
_BINARY = {
    "real": {"add": "fadd", "sub": "fsub", "mul": "fmul", "div": "fdiv"},
    "word": {"add": "add", "mul": "mul", "and": "and_", "or": "or_", "xor": "xor"},
    "flag": {"and": "and_", "or": "or_"},
}


def _bits_of(number: float) -> int:
    return int.from_bytes(struct.pack("<d", number), "little")


class Line(NamedTuple):
    """An operation, with its arguments as positions of earlier lines."""

    name: str
    type: str
    args: tuple[int, ...]
    data: Any


class Listing(NamedTuple):
    """All that determines a kernel's code. `updates` pairs a column of the state with the line of its next value."""

    lines: tuple[Line, ...]
    updates: tuple[tuple[int, int], ...]
    records: tuple[int, ...]
    goes_on: int
    lanes: int

    @property
    def description(self) -> object:
        """The same as plain tuples, which are quicker to print."""
        return [[*map(tuple, self.lines)], *self[1:]]


class _Kernel:
    def __init__(self, listing: Listing) -> None:
        self.listing = listing
        self.w = w = Writer(listing.lanes, POINTER, INT, INT, INT, POINTER, POINTER, POINTER, POINTER)
        self.state, self.stride, self.steps, self.key = w.function.args[:4]
        self.records, self.pool, self.exchange, self.host = w.function.args[4:]
        self.values: dict[int, Value] = {}

    def write(self) -> ir.Module:
        self.w.repeat(self.w.udiv(self.stride, INT(self.w.lanes)), self._episodes)
        self.w.ret(INT(0))
        return self.w.module

    def _episodes(self, index: Value) -> None:
        w, (lines, updates, records, goes_on, _) = self.w, self.listing
        self._first = first = w.mul(index, INT(w.lanes))
        changing = dict(updates)
        read = {line.data: at for at, line in enumerate(lines) if line.name == "input" and line.type == "real"}
        varying: set[int] = set()
        steady = []
        for at, line in enumerate(lines):
            if (
                line.name in ("gather", "replay", "network", "steps")
                or not varying.isdisjoint(line.args)
                or (read.get(line.data) == at and line.data in changing)
            ):
                varying.add(at)
            elif read.get(line.data) == at:
                self.values[at] = w.read_vector(self.state, DOUBLE, w.offset((line.data, self.stride), (first, 1)))
            else:
                steady.append(at)
        regions = Regions(lines, [*changing.values(), *records, goes_on], set(steady))
        self._run(regions.arranged(steady))
        places = [w.offset((column, self.stride), (first, 1)) for column in changing]

        def stage(step: Value, *carried: Value) -> tuple[Value, list[Value]]:
            self._step = step
            self.values |= {
                read[column]: value for column, value in zip(changing, carried, strict=True) if column in read
            }
            self._run(regions.arranged(sorted(varying - set(read.values()))))
            if records:
                w.only_if(w.icmp_unsigned("!=", self.records, POINTER(None)), lambda: self._record(step, first), [])
            step = w.add(step, INT(1))
            again = w.and_(w.icmp_signed("<", step, self.steps), self._any(self._value(goes_on)))
            return again, [step, *map(self._value, changing.values())]

        results = w.loop(stage, INT(0), *[w.read_vector(self.state, DOUBLE, place) for place in places])
        for value, place in zip(results[1:], places, strict=True):
            w.write(value, self.state, place)

    def _run(self, order: Sequence[int | Region], reached: Value | None = None) -> None:
        for entry in order:
            if isinstance(entry, Region):
                self._run_if_reached(entry, reached)
            else:
                self._compute(entry)

    def _run_if_reached(self, region: Region, reached: Value | None) -> None:
        w, lines = self.w, self.listing.lines
        for at, truth in region.conditions:
            holds = self.values[at] if truth else w.not_(self.values[at])
            reached = holds if reached is None else w.and_(reached, holds)

        def body() -> list[Value]:
            self._run(region.body, reached)
            return [self.values[at] for at in region.results]

        skipped = [
            w.vector(_SCALARS[lines[at].type])(None) if same is None else self._value(same)
            for at, same in region.results.items()
        ]
        self.values |= zip(region.results, w.only_if(self._any(reached), body, skipped), strict=True)

    def _record(self, step: Value, first: Value) -> list[Value]:
        w, records = self.w, self.listing.records
        start = w.at(self.records, DOUBLE, w.offset((w.mul(step, INT(len(records))), self.stride), (first, 1)))
        for row, at in enumerate(records):
            w.write(self._value(at), start, w.offset((row, self.stride)))
        return []

    def _value(self, at: int) -> Value:
        """A line's result. Constants are read where they are used, which keeps them out of the registers."""
        line = self.listing.lines[at]
        if line.name == "constant":
            return self.w.spread(self.w.read(self.pool, _SCALARS[line.type], line.data))
        return self.values[at]

    def _compute(self, at: int) -> None:
        if (line := self.listing.lines[at]).name != "constant":
            self.values[at] = self._result(line, *map(self._value, line.args))

    def _result(self, line: Line, *args: Value) -> Value:
        w, name = self.w, line.name
        if method := _BINARY.get(line.type, {}).get(name):
            return getattr(w, method)(*args)
        match name:
            case "<" | "<=" | "==":
                return w.fcmp_ordered(name, *args)
            case "flag":
                return w.filled(BIT, line.data)
            case "literal":
                return w.filled(DOUBLE, float(line.data))
            case "not":
                return w.not_(*args)
            case "neg":
                return w.fneg(*args)
            case "select":
                return w.select(*args)
            case "shift":
                return w.lshr(args[0], w.filled(INT, line.data))
            case "to_word":
                return w.fptosi(args[0], w.vector(INT))
            case "count_to_word":
                return self._word(*args)
            case "to_real":
                return w.sitofp(args[0], w.vector(DOUBLE))
            case "unit":  # (bits + 1/2) / 2**52, exactly.
                above_one = w.bitcast(w.or_(args[0], w.filled(INT, _bits_of(1.0))), w.vector(DOUBLE))
                return w.fsub(above_one, w.filled(DOUBLE, 1 - 2.0**-53))
            case "usually":  # So often true that no code is skipped without it.
                return args[0]
            case "first":  # A row of the state as the call found it.
                return w.read_vector(self.state, DOUBLE, w.offset((line.data, self.stride), (self._first, 1)))
            case "steps":  # Those taken in this call, times a word.
                return w.spread(w.mul(self._step, INT(line.data)))
            case "input":
                return w.spread(self.key)
            case "array":
                return w.read(self.pool, POINTER, line.data)
            case "part":
                return args[0][line.data]
            case "gather" | "libm" | "replay" | "network":
                return getattr(self, f"_{name}")(line.data, *args)
        return w.intrinsic(name, *args)

    def _word(self, whole: Value) -> Value:
        """A whole number within 2**51 of zero as a word. Only AVX-512 has a vector instruction for this."""
        w, bias = self.w, 1.5 * 2.0**52
        return w.sub(w.bitcast(w.fadd(whole, w.filled(DOUBLE, bias)), w.vector(INT)), w.filled(INT, _bits_of(bias)))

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
        """The last `count` arguments, once the host has corrected them in the faulty lanes."""
        w, (rule, count) = self.w, data

        def ask() -> list[Value]:
            self._hand_over(args)
            host = w.inttoptr(w.ptrtoint(self.host, INT), ir.FunctionType(INT, [INT, INT]).as_pointer())
            with w.if_then(w.icmp_signed("!=", w.call(host, [INT(rule), self._bits(faulty)]), INT(0)), likely=False):
                w.ret(INT(1))
            return [w.read_vector(self.exchange, DOUBLE, row * w.lanes) for row in range(len(args) - count, len(args))]

        return w.only_if(self._any(faulty), ask, args[len(args) - count :], rare=True)

    def _network(
        self, sizes: tuple[int, ...], weights: Value, shift: Value, scale: Value, *inputs: Value
    ) -> list[Value]:
        w = self.w
        signal = w.scratch(SINGLE, sizes[0] * w.lanes)
        for row, value in enumerate(inputs):
            value = w.fmul(w.fsub(value, w.spread(w.read(shift, DOUBLE, row))), w.spread(w.read(scale, DOUBLE, row)))
            w.write(w.fptrunc(value, w.vector(SINGLE)), signal, row * w.lanes)
        for depth, (before, after) in enumerate(itertools.pairwise(sizes), start=2):
            signal = self._layer(weights, signal, before, after, hidden=depth < len(sizes))
            weights = w.at(weights, SINGLE, (before + 1) * after)
        return [w.fpext(w.read_vector(signal, SINGLE, row * w.lanes), w.vector(DOUBLE)) for row in range(sizes[-1])]

    def _layer(self, weights: Value, signal: Value, before: int, after: int, *, hidden: bool) -> Value:
        w = self.w
        result = w.scratch(SINGLE, after * w.lanes)

        def weight(unit: Value, k: Any) -> Value:
            return w.read(weights, SINGLE, w.offset((k, after), (unit, 1)))

        def finish(unit: Value, _: Value, total: Value) -> None:
            total = w.fadd(total, w.spread(weight(unit, before)))
            w.write(w.rectified(total) if hidden else total, result, w.offset((unit, w.lanes)))

        w.product(
            (after, before, 1), weight, lambda k, _: w.read_vector(signal, SINGLE, w.offset((k, w.lanes))), finish
        )
        return result


def module(listing: Listing) -> ir.Module:
    """The module whose function is described at `Kernel.run`."""
    return _Kernel(listing).write()
