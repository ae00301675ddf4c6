"""The writer's vocabulary for a GPU, on which a thread takes the place of a lane."""

from collections.abc import Callable

from llvmlite import ir

from semnet.compiler.writer import INT, INT32, POINTER, Value, Writer

_SHARED, _GLOBAL = 3, 1
_SHARED_BYTES = 48 * 2**10


class ThreadWriter(Writer):
    """Each thread works alone, on scalars."""

    returns, alignment = ir.VoidType(), None

    def __init__(self, *arguments: ir.Type) -> None:
        super().__init__(1, *arguments)
        for argument in self.function.args:
            if argument.type == POINTER:
                argument.add_attribute("noalias")

    def finish(self) -> ir.Module:
        self.ret_void()
        return self.module

    def register(self, name: str) -> Value:
        """`tid` is the thread's number in its block, `ntid` the block's size and `ctaid` the block's number."""
        return self.zext(self.external(f"llvm.nvvm.read.ptx.sreg.{name}.x", INT32), INT)

    def vector(self, scalar: ir.Type) -> ir.Type:
        return scalar

    def spread(self, scalar: Value) -> Value:
        return scalar

    def filled(self, scalar: ir.Type, value: float) -> Value:
        return scalar(value)

    def intrinsic(self, name: str, *args: Value) -> Value:
        return self.external(f"llvm.{name}.{args[0].type.intrinsic_name}", args[0].type, *args)

    def total(self, start: Value, vector: Value) -> Value:
        return self.fadd(start, vector)

    def tile(self, columns: int) -> tuple[int, int]:
        return 8, 1


class BlockWriter(ThreadWriter):
    """The threads of one block share each loop, and its memory. The function must be launched on a single block."""

    def __init__(self, *arguments: ir.Type) -> None:
        Writer.__init__(self, 1, *arguments)  # No argument is noalias, since other threads write to it.
        self._shared = 0

    def scratch(self, scalar: ir.Type, count: int) -> Value:
        """In shared memory while that lasts. Launches follow each other, so they can all use one global array."""
        size = max(count, 1) * (8 if scalar in (INT, ir.DoubleType()) else 4)
        space = _SHARED if self._shared + size <= _SHARED_BYTES else _GLOBAL
        self._shared += size * (space == _SHARED)
        array = ir.ArrayType(scalar, max(count, 1))
        memory = ir.GlobalVariable(self.module, array, self.module.get_unique_name("scratch").replace(".", "_"), space)
        memory.linkage, memory.initializer, memory.type = "internal", array(ir.Undefined), ir.PointerType(None, space)
        return self.addrspacecast(memory, POINTER)

    def each(self, count: int, body: Callable[[Value], None]) -> None:
        def turn(index: Value) -> tuple[Value, list[Value]]:
            body(index)
            following = self.add(index, self.register("ntid"))
            return self.icmp_signed("<", following, INT(count)), [following]

        with self.if_then(self.icmp_signed("<", first := self.register("tid"), INT(count))):
            self.loop(turn, first)
        self.external("llvm.nvvm.barrier0", ir.VoidType())

    def tile(self, columns: int) -> tuple[int, int]:
        return 4, 1
