"""A small vocabulary for writing LLVM functions on vectors: loops, loads, stores and matrix products."""

from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir

from semnet.compiler.native import ENTRY, processor

Value = Any
BIT, INT32, INT = ir.IntType(1), ir.IntType(32), ir.IntType(64)
SINGLE, DOUBLE, POINTER = ir.FloatType(), ir.DoubleType(), ir.PointerType()


def has_wide_registers() -> bool:
    return "+avx512f" in processor()[1]


class Writer(ir.IRBuilder):
    """Writes the one function of a new module, on vectors of `lanes` scalars. Offsets count scalars."""

    def __init__(self, lanes: int, *arguments: ir.Type) -> None:
        self.lanes = lanes
        function = ir.Function(ir.Module(), ir.FunctionType(INT, arguments), ENTRY)
        super().__init__(function.append_basic_block())

    def vector(self, scalar: ir.Type) -> ir.VectorType:
        return ir.VectorType(scalar, self.lanes)

    def integer(self, value: Any) -> Value:
        return INT(value) if isinstance(value, int) else value

    def offset(self, *terms: tuple[Any, Any]) -> Value:
        """A sum of products."""
        total = INT(0)
        for index, stride in terms:
            total = self.add(total, self.mul(self.integer(index), self.integer(stride)))
        return total

    def at(self, base: Value, scalar: ir.Type, offset: Any) -> Value:
        return self.gep(base, [self.integer(offset)], source_etype=scalar)

    def scratch(self, scalar: ir.Type, count: int) -> Value:
        """Memory on the stack."""
        block = self.block
        self.position_at_start(self.function.entry_basic_block)
        memory = self.alloca(scalar, INT(max(count, 1)))
        memory.align, memory.type = 64, POINTER
        self.position_at_end(block)
        return memory

    def read(self, base: Value, scalar: ir.Type, offset: Any = 0) -> Value:
        return self.load(self.at(base, scalar, offset), typ=scalar)

    def read_vector(self, base: Value, scalar: ir.Type, offset: Any = 0) -> Value:
        return self.load(self.at(base, scalar, offset), typ=self.vector(scalar), align=4)

    def write(self, value: Value, base: Value, offset: Any = 0) -> None:
        self.store(value, self.at(base, getattr(value.type, "element", value.type), offset), align=4)

    def spread(self, scalar: Value) -> Value:
        """A vector with the scalar in every lane."""
        first = self.insert_element(self.vector(scalar.type)(ir.Undefined), scalar, INT32(0))
        return self.shuffle_vector(first, first, self.vector(INT32)(None))

    def filled(self, scalar: ir.Type, value: float) -> Value:
        return self.vector(scalar)([value] * self.lanes)

    def external(self, name: str, result: ir.Type, *args: Value) -> Value:
        """Call an LLVM intrinsic or a function of the C library."""
        if name not in self.module.globals:
            ir.Function(self.module, ir.FunctionType(result, [arg.type for arg in args]), name)
        return self.call(self.module.globals[name], args)

    def intrinsic(self, name: str, *args: Value) -> Value:
        return self.external(f"llvm.{name}.v{self.lanes}{args[0].type.element.intrinsic_name}", args[0].type, *args)

    def repeat(self, count: Any, body: Callable[..., Sequence[Value] | None], *carried: Value) -> Sequence[Value]:
        """Run `carried = body(index, *carried)` for each index below `count`, which is at least 1."""

        def turn(index: Value, *values: Value) -> tuple[Value, Sequence[Value]]:
            results = body(index, *values) or ()
            following = self.add(index, INT(1))
            return self.icmp_signed("<", following, self.integer(count)), [following, *results]

        return self.loop(turn, INT(0), *carried)[1:]

    def loop(self, body: Callable[..., tuple[Value, Sequence[Value]]], *carried: Value) -> Sequence[Value]:
        """Run `again, carried = body(*carried)` once, and then for as long as `again` holds."""
        before, start, after = self.block, self.append_basic_block(), self.append_basic_block()
        self.branch(start)
        self.position_at_end(start)
        variables = [self.phi(value.type) for value in carried]
        again, results = body(*variables)
        for variable, first, later in zip(variables, carried, results, strict=True):
            variable.add_incoming(first, before)
            variable.add_incoming(later, self.block)
        self.cbranch(again, start, after)
        self.position_at_end(after)
        return results

    def only_if(
        self, condition: Value, body: Callable[[], Sequence[Value]], otherwise: Sequence[Value], *, rare: bool = False
    ) -> list[Value]:
        """The results of `body` if the condition holds, and otherwise the given values."""
        before = self.block
        with self.if_then(condition, likely=False if rare else None):
            results, inside = body(), self.block
        merged = [self.phi(value.type) for value in otherwise]
        for variable, taken, skipped in zip(merged, results, otherwise, strict=True):
            variable.add_incoming(taken, inside)
            variable.add_incoming(skipped, before)
        return merged

    def product(
        self,
        shape: tuple[int, int, int],
        left: Callable[[Value, Value], Value],
        right: Callable[[Value, Value], Value],
        finish: Callable[[Value, Value, Value], None],
    ) -> None:
        """A float32 matrix product of `shape` (rows, inner, vectors per row), in tiles that fit the registers.

        It calls `finish(row, column, sum over k of left(row, k) * right(k, column))`. `left` gives a scalar and
        `right` a vector.
        """
        rows, inner, columns = shape
        sums = (256 if has_wide_registers() else 64) // self.lanes
        width = next(n for n in (4, 2, 1) if columns % n == 0 and n * n <= sums)
        height = min(sums // width, 8)

        def tile(top: Value, count: int, block: Value) -> None:
            tile_rows = [self.add(top, INT(row)) for row in range(count)]
            tile_columns = [self.offset((block, width), (column, 1)) for column in range(width)]

            def accumulate(k: Value, *totals: Value) -> list[Value]:
                vectors = [right(k, column) for column in tile_columns]
                pairs = [(x, y) for x in [self.spread(left(row, k)) for row in tile_rows] for y in vectors]
                return [self.intrinsic("fmuladd", x, y, total) for (x, y), total in zip(pairs, totals, strict=True)]

            zeros = [self.vector(SINGLE)(None)] * (count * width)
            totals = iter(self.repeat(inner, accumulate, *zeros) if inner else zeros)
            for row in tile_rows:
                for column in tile_columns:
                    finish(row, column, next(totals))

        def band(top: Value, count: int) -> None:
            self.repeat(columns // width, lambda block: tile(top, count, block))

        if rows >= height:
            self.repeat(rows // height, lambda index: band(self.mul(index, INT(height)), height))
        if rows % height:
            band(INT(rows - rows % height), rows % height)

    def rectified(self, value: Value) -> Value:
        zero = value.type(None)
        return self.select(self.fcmp_ordered(">", value, zero), value, zero)
