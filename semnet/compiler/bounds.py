"""Interval arithmetic on a graph, which proves that many faults cannot happen and so removes their checks."""

import math
import operator
from collections.abc import Callable, Iterable
from typing import Any

from semnet.compiler.graph import Graph, Op

Interval = tuple[float, float]
"""For a real, finite bounds that also rule out NaN. For a flag, its least and greatest value."""

_EITHER = (False, True)
_ARITHMETIC: dict[str, Callable[[float, float], float]] = {
    "add": operator.add, "sub": operator.sub, "mul": operator.mul, "div": operator.truediv,
}  # fmt: skip
_RISING: dict[str, Callable[[float], float]] = {
    "floor": math.floor, "ceil": math.ceil, "trunc": math.trunc, "roundeven": round,
}  # fmt: skip


class Bounds:
    """The intervals of a growing graph. Rounding is monotonic, so the ends need no margin."""

    def __init__(self, graph: Graph) -> None:
        self._graph, self._done = graph, 0
        self._found: dict[Op, Interval | None] = {}

    def assume(self, ops: Iterable[Op], slots: Iterable[tuple[float, ...]]) -> None:
        """State the ranges of inputs, or of results that have been checked."""
        self._found |= {op: (float(slot[0]), float(slot[1])) for op, slot in zip(ops, slots, strict=True)}

    def may_hold(self, flag: Op) -> bool:
        for op in self._graph.ops[self._done :]:
            if op not in self._found:
                found = _interval(op, *[self._found[arg] for arg in op.args])
                finite = found is not None and math.isfinite(found[0]) and math.isfinite(found[1])
                self._found[op] = found if finite else _EITHER if op.type == "flag" else None
        self._done = len(self._graph.ops)
        return self._found[flag] != (False, False)


def _interval(op: Op, *args: Interval | None) -> Interval | None:
    name = op.name
    if name == "unit":
        return 2.0**-53, 1 - 2.0**-53
    if None in args or op.type not in ("real", "flag"):
        return None
    row: list[Any] = [name, *args]
    match row:
        case ("constant" | "flag",):
            return float(op.data), float(op.data)
        case "select", _, (a, b), (c, d):
            return min(a, c), max(b, d)
        case "and", (a, b), (c, d):
            return a and c, b and d
        case "or", (a, b), (c, d):
            return a or c, b or d
        case "not", (a, b):
            return not b, not a
        case "<", (a, b), (c, d):
            return b < c, a < d
        case "<=", (a, b), (c, d):
            return b <= c, a <= d
        case "==", (a, b), (c, d):
            return op.args[0] is op.args[1] or a == b == c == d, a <= d and c <= b
        case "neg", (a, b):
            return -b, -a
        case "fabs", (a, b):
            return max(a, -b, 0.0), max(-a, b)
        case "sqrt", (a, b) if a >= 0:
            return math.sqrt(a), math.sqrt(b)
        case _, (a, b) if name in _RISING:
            return float(_RISING[name](a)), float(_RISING[name](b))
        case _, first, (c, d) if name in _ARITHMETIC and not (name == "div" and c <= 0 <= d):
            ends = [_ARITHMETIC[name](x, y) for x in first for y in (c, d)]
            return (max(min(ends), 0.0) if name == "mul" and op.args[0] is op.args[1] else min(ends)), max(ends)
    return None
