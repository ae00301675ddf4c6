"""A graph of machine operations on one episode's numbers, without branches."""

from collections.abc import Hashable, Iterable, Sequence
from typing import Any, Literal

import numpy as np

Type = Literal["real", "flag", "word", "several"]

_COSTS = {
    "constant": 0,
    "literal": 0,
    "flag": 0,
    "input": 0,
    "div": 4,
    "sqrt": 6,
    "gather": 10,
    "libm": 30,
    "network": 300,
}


class Op:
    """One operation. Its operators are the machine's: IEEE on reals, logic on flags, wrapping on 64-bit words."""

    __slots__ = ("args", "data", "graph", "name", "serial", "type")

    def __init__(self, graph: Graph, name: str, type: Type, args: tuple[Op, ...], data: Any) -> None:
        self.graph, self.name, self.type, self.args, self.data = graph, name, type, args, data
        self.serial = len(graph.ops)

    def _like(self, other: Any) -> Op:
        if isinstance(other, Op):
            return other
        return self.graph.word(other) if self.type == "word" else self.graph.constant(other)

    def _with(self, name: str, other: Any, type: Type | None = None) -> Op:
        return self.graph.make(name, type or self.type, self, self._like(other))

    def __add__(self, other: Any) -> Op:
        return self if type(other) is int and other == 0 else self._with("add", other)

    def __mul__(self, other: Any) -> Op:
        return self if type(other) is int and other == 1 else self._with("mul", other)

    __radd__, __rmul__ = __add__, __mul__

    def __sub__(self, other: Any) -> Op:
        return self if type(other) is int and other == 0 else self._with("sub", other)

    def __rsub__(self, other: Any) -> Op:
        return self._like(other) - self

    def __truediv__(self, other: Any) -> Op:
        return self._with("div", other)

    def __neg__(self) -> Op:
        return self.apply("neg")

    def __abs__(self) -> Op:
        return self.apply("fabs")

    def __lt__(self, other: Any) -> Op:
        return self._with("<", other, "flag")

    def __le__(self, other: Any) -> Op:
        return self._with("<=", other, "flag")

    def __gt__(self, other: Any) -> Op:
        return self._like(other) < self

    def __ge__(self, other: Any) -> Op:
        return self._like(other) <= self

    def equals(self, other: Any) -> Op:
        return self._with("==", other, "flag")

    def __and__(self, other: Any) -> Op:
        if self.type == "flag":
            return self._logic("and", other, self.graph.false)
        return self if other == 2**64 - 1 else self._with("and", other)

    def __or__(self, other: Any) -> Op:
        return self._logic("or", other, self.graph.true) if self.type == "flag" else self._with("or", other)

    def __xor__(self, other: Any) -> Op:
        return self._with("xor", other)

    def __rshift__(self, places: int) -> Op:
        return self.graph.make("shift", "word", self, data=places)

    def __invert__(self) -> Op:
        if self.name == "flag":
            return self.graph.flag(not self.data)
        return self.args[0] if self.name == "not" else self.apply("not")

    def _logic(self, name: str, other: Op, absorbing: Op) -> Op:
        if absorbing is self or absorbing is other or (other.name == "not" and other.args[0] is self):
            return absorbing
        if self.name == "flag" or self is other:
            return other
        return self if other.name == "flag" else self._with(name, other)

    def choose(self, then: Any, otherwise: Any) -> Op:
        """`then` where this flag holds, and `otherwise` elsewhere."""
        a, b = (value if isinstance(value, Op) else self.graph.constant(value) for value in (then, otherwise))
        if self.name == "flag" or a is b:
            return a if a is b or self.data else b
        if self.name == "not":
            return self.args[0].choose(b, a)
        if a.type == "flag":
            return self | b if a is self.graph.true else ~self | a if b is self.graph.true else (self & a) | (~self & b)
        return self.graph.make("select", a.type, self, a, b)

    def apply(self, name: str, type: Type | None = None) -> Op:
        """An operation with this one argument."""
        return self.graph.make(name, type or self.type, self)

    def __bool__(self) -> bool:
        raise TypeError("An operation has no truth value until it runs.")


class Graph:
    """Operations in the order they were made. Making the same one twice gives the same object."""

    def __init__(self) -> None:
        self.ops: list[Op] = []
        self._made: dict[Hashable, Op] = {}
        self.false, self.true = self.flag(False), self.flag(True)

    def make(self, name: str, type: Type, *args: Op, data: Any = None) -> Op:
        # Arrays and floats count by identity: two parameters that happen to be equal must not change the code.
        key = (name, type, args, id(data) if isinstance(data, float | np.ndarray) else data)
        if key not in self._made:
            self._made[key] = Op(self, name, type, args, data)
            self.ops.append(self._made[key])
        return self._made[key]

    def flag(self, value: bool) -> Op:
        return self.make("flag", "flag", data=bool(value))

    def constant(self, value: float) -> Op:
        """A real that is known now. It reaches the machine code as data, so other values reuse that code."""
        return self.make("constant", "real", data=value if isinstance(value, float) else int(value))

    def word(self, value: int) -> Op:
        return self.make("constant", "word", data=value % 2**64)

    def input(self, name: Hashable, type: Type = "real") -> Op:
        return self.make("input", type, data=name)

    def gather(self, array: np.ndarray, index: Op) -> Op:
        """An entry of a contiguous float64 array, which is read when the code runs. Any index is safe."""
        inside = (index >= 0) & (index < array.size)
        return self.make("gather", "real", inside.choose(index, 0), data=array)

    def parts(self, several: Op, count: int) -> list[Op]:
        """The results of an operation that has several."""
        return [self.make("part", "real", several, data=position) for position in range(count)]

    def any(self, flags: Iterable[Op]) -> Op:
        found = self.false
        for flag in flags:
            found |= flag
        return found

    def copy(self, ops: Sequence[Op], inputs: dict[Hashable, Op], results: Iterable[Op]) -> list[Op]:
        """Repeat another graph's operations here, with its inputs replaced, and return the copies of `results`."""
        copies: dict[Op, Op] = {}
        for op in ops:
            if op.name == "input":
                copies[op] = inputs[op.data]
            else:
                copies[op] = self.make(op.name, op.type, *[copies[arg] for arg in op.args], data=op.data)
        return [copies[op] for op in results]


def needed(results: Iterable[Op]) -> list[Op]:
    """The operations that the results depend on, in an order in which they can run."""
    found: set[Op] = set()
    waiting = list(results)
    while waiting:
        if (op := waiting.pop()) not in found:
            found.add(op)
            waiting += op.args
    return sorted(found, key=lambda op: op.serial)


def cost(ops: Iterable[Any]) -> int:
    """The time that operations take, in additions."""
    return sum(_COSTS.get(op.name, 1) for op in ops)
