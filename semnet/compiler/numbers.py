"""Python's arithmetic on numbers that are not known yet.

Ints, bools and floats are all held as doubles. A number knows which Python types it may have and, if it may be an
int, its range. Where a double could differ from Python's answer, the operation raises the fault flag.
"""

import functools
import itertools
import math
import operator
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from semnet.compiler.graph import Op
from semnet.compiler.paths import Flow, Unsupported
from semnet.model.spaces import LARGEST_INTEGER

BOOL, INT, FLOAT = frozenset([bool]), frozenset([int]), frozenset([float])
BOOLS = frozenset([bool, np.bool_])
FLOATS = frozenset([float, np.float64])
KINDS = BOOLS | FLOATS | {int, np.int64}

COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge, "==": operator.eq,
               "!=": operator.ne}  # fmt: skip
OPERATORS: dict[str, Callable[..., Any]] = {
    "+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv, "//": operator.floordiv,
    "%": operator.mod, "**": operator.pow, "&": operator.and_, "|": operator.or_, "^": operator.xor,
    "<<": operator.lshift, ">>": operator.rshift, "@": operator.matmul, **COMPARISONS,
}  # fmt: skip


@dataclass(frozen=True, eq=False)
class Number:
    """`op` is a flag if the number is surely a bool. `low` and `high` bound it whenever it is not a float."""

    op: Op
    kinds: frozenset[type]
    low: float = math.inf
    high: float = -math.inf

    @classmethod
    def of_flag(cls, flag: Op) -> Any:
        """The bool with this flag: a plain one if it is known."""
        return flag.data if flag.name == "flag" else cls(flag, BOOL, 0, 1)

    @property
    def real(self) -> Op:
        return self.op.choose(1, 0) if self.op.type == "flag" else self.op

    @property
    def truth(self) -> Op:
        return self.op if self.op.type == "flag" else ~self.op.equals(0)

    @property
    def whole(self) -> bool:
        """Whether it is surely an int or a bool."""
        return not self.kinds & FLOATS

    def __bool__(self) -> bool:
        raise Unsupported("a library function needs the value of a number")

    def __eq__(self, other: object) -> bool:
        return bool(self)

    __hash__ = object.__hash__


def is_scalar(value: Any) -> bool:
    return type(value) is Number or (type(value) in KINDS and (type(value) in FLOATS or abs(value) <= LARGEST_INTEGER))


def lift(flow: Flow, value: Any) -> Number:
    """A scalar as a Number."""
    if type(value) is Number:
        return value
    if not is_scalar(value):
        raise Unsupported(f"arithmetic on {type(value).__name__}")
    kinds = frozenset([type(value)])
    if kinds <= FLOATS:
        return Number(flow.graph.constant(value), kinds)
    op = flow.graph.flag(value) if kinds <= BOOLS else flow.graph.constant(value)
    return Number(op, kinds, int(value), int(value))


def choose(flow: Flow, condition: Op, then: Any, otherwise: Any) -> Number:
    a, b = lift(flow, then), lift(flow, otherwise)
    op = condition.choose(a.op, b.op) if a.op.type == b.op.type else condition.choose(a.real, b.real)
    return Number(op, a.kinds | b.kinds, min(a.low, b.low), max(a.high, b.high))


@functools.cache
def result_kinds(function: Callable[..., Any], *kinds: frozenset[type]) -> frozenset[type]:
    """The types that Python gives, found by asking it."""
    try:
        found = frozenset(type(function(*[kind(1) for kind in row])) for row in itertools.product(*kinds))
    except TypeError:
        found = frozenset([object])
    if not found <= KINDS:
        raise Unsupported(f"{function.__name__} on {' and '.join(min(k.__name__ for k in each) for each in kinds)}")
    return found


def finite(flow: Flow, op: Op) -> Op:
    flow.defer_if(~(abs(op) <= sys.float_info.max))
    return op


def _exact(flow: Flow, op: Op, kinds: frozenset[type], low: float, high: float) -> Number:
    """A result that may be an int, which is deferred if a double cannot hold it."""
    if kinds <= FLOATS:
        return Number(op, kinds)
    if max(-low, high) > LARGEST_INTEGER:
        flow.defer_if(~(abs(op) <= LARGEST_INTEGER))
    return Number(op, kinds, max(low, -LARGEST_INTEGER), min(high, LARGEST_INTEGER))


def _unsigned_zero(op: Op) -> Op:
    """Ints have no -0, which a later float could reveal."""
    return op + 0.0


def not_nan(flow: Flow, value: Any) -> Any:
    """A scalar, deferring the episodes in which it is NaN."""
    if not (number := lift(flow, value)).whole:
        flow.defer_if(~number.op.equals(number.op))
    return value


def libm(flow: Flow, name: str, *args: Op) -> Op:
    """A function of the C library, called only for the episodes on the current path."""
    return finite(flow, flow.graph.make("libm", "real", flow.path.holds, *args, data=name))


def binary(flow: Flow, symbol: str, left: Any, right: Any) -> Any:
    a, b = lift(flow, left), lift(flow, right)
    kinds = result_kinds(OPERATORS[symbol], a.kinds, b.kinds)
    if symbol in COMPARISONS:
        flag = _compare(symbol, a, b)
        return next(iter(kinds))(flag.data) if flag.name == "flag" and len(kinds) == 1 else Number(flag, kinds, 0, 1)
    if symbol in "&|^":
        return _bitwise(flow, symbol, a, b, kinds)
    if np.bool_ in kinds or symbol not in _ARITHMETIC:
        raise Unsupported(f"the operator {symbol} on these types")
    return _ARITHMETIC[symbol](flow, a, b, kinds)


def _compare(symbol: str, a: Number, b: Number) -> Op:
    if symbol == "!=":
        return ~_compare("==", a, b)
    if symbol[0] == ">":
        return _compare(symbol.replace(">", "<"), b, a)
    graph = a.op.graph
    if a.whole and b.whole:
        if symbol == "==" and (a.high < b.low or b.high < a.low):
            return graph.false
        if (
            OPERATORS[symbol](a.high, b.low)
            and OPERATORS[symbol](a.low, b.high)
            and (symbol != "==" or a.low == a.high)
        ):
            return graph.true
        if symbol != "==" and not OPERATORS[symbol](a.low, b.high):
            return graph.false
    if symbol == "==":
        return a.op.choose(b.op, ~b.op) if a.op.type == b.op.type == "flag" else a.real.equals(b.real)
    return OPERATORS[symbol](a.real, b.real)


def _is(number: Number, value: int) -> bool:
    return number.whole and number.low == number.high == value


def _add(flow: Flow, a: Number, b: Number, kinds: frozenset[type]) -> Number:
    op = b.real if _is(a, 0) and b.whole else a.real if _is(b, 0) and a.whole else a.real + b.real
    return _exact(flow, op, kinds, a.low + b.low, a.high + b.high)


def _subtract(flow: Flow, a: Number, b: Number, kinds: frozenset[type]) -> Number:
    return _exact(flow, a.real if _is(b, 0) else a.real - b.real, kinds, a.low - b.high, a.high - b.low)


def _multiply(flow: Flow, a: Number, b: Number, kinds: frozenset[type]) -> Number:
    op = b.real if _is(a, 1) else a.real if _is(b, 1) else a.real * b.real
    if kinds <= FLOATS:
        return Number(op, kinds)
    ends = [x * y for x in (a.low, a.high) for y in (b.low, b.high)]
    signed_zero = (a.low < 0 and b.low <= 0 <= b.high) or (b.low < 0 and a.low <= 0 <= a.high)
    return _exact(flow, _unsigned_zero(op) if signed_zero else op, kinds, min(ends), max(ends))


def _nonzero(flow: Flow, b: Number) -> Op:
    if b.op.name == "constant":
        flow.defer_if(flow.graph.flag(b.op.data == 0))
    elif not b.whole or b.low <= 0 <= b.high:
        flow.defer_if(~b.truth)
    return b.real


def _divide(flow: Flow, a: Number, b: Number, kinds: frozenset[type]) -> Number:
    if b.whole and b.low == b.high and abs(math.frexp(b.low)[0]) == 0.5:
        return Number(a.real * (1 / b.low), kinds)
    return Number(a.real / _nonzero(flow, b), kinds)


def _divmod(flow: Flow, a: Number, b: Number) -> tuple[Op, Op]:
    x, y = a.real, _nonzero(flow, b)
    for number in (a, b):
        if number.kinds - FLOATS and max(-number.low, number.high) > 2**51:
            flow.defer_if(~(abs(number.real) <= 2**51))
    if a.whole and b.whole:
        quotient = _unsigned_zero((x / y).apply("floor"))
        return quotient, x - quotient * y
    remainder = libm(flow, "fmod", x, y)
    wraps = ~remainder.equals(0) & (y < 0).choose(remainder > 0, remainder < 0)
    quotient = (x - remainder) / y
    flow.defer_if(~(abs(quotient) <= 2**40))
    quotient, remainder = (
        wraps.choose(quotient - 1, quotient).apply("roundeven"),
        wraps.choose(remainder + y, remainder),
    )
    if a.kinds - FLOATS and b.kinds - FLOATS:
        return _unsigned_zero(quotient), _unsigned_zero(remainder)
    return quotient.equals(0).choose(0.0 * (x / y), quotient), remainder.equals(0).choose(
        (y < 0).choose(-0.0, 0.0), remainder
    )


def _floor_divide(flow: Flow, a: Number, b: Number, kinds: frozenset[type]) -> Number:
    size = max(-a.low, a.high)
    low, high = (min(a.low, 0), max(a.high, 0) // max(b.low, 1)) if b.low >= 0 and size >= 0 else (-size, size)
    return _exact(flow, _divmod(flow, a, b)[0], kinds, low, high)


def _modulo(flow: Flow, a: Number, b: Number, kinds: frozenset[type]) -> Number:
    return _exact(flow, _divmod(flow, a, b)[1], kinds, min(0, b.low + 1), max(0, b.high - 1))


def _power(flow: Flow, a: Number, b: Number, kinds: frozenset[type]) -> Number:
    if b.whole and b.low == b.high and 1 <= b.low <= (2 if a.kinds & FLOATS else 8):
        result = replace(a, op=a.real, kinds=kinds)
        for _ in range(int(b.low) - 1):
            result = _multiply(flow, result, a, kinds)
        return result if a.whole else replace(result, op=finite(flow, result.op))
    if b.low < 0 and kinds - FLOATS:
        if np.int64 in kinds:
            flow.defer_if(b.real < 0)
        kinds |= FLOAT if int in kinds else frozenset()
    return _exact(flow, libm(flow, "pow", a.real, b.real), kinds, -math.inf if a.low < 0 else 0, math.inf)


def _bitwise(flow: Flow, symbol: str, a: Number, b: Number, kinds: frozenset[type]) -> Number:
    if kinds <= BOOLS:
        return Number(a.op.choose(~b.op, b.op) if symbol == "^" else OPERATORS[symbol](a.op, b.op), kinds, 0, 1)
    word = OPERATORS[symbol](a.real.apply("to_word", "word"), b.real.apply("to_word", "word"))
    size = 2 ** int(max(-a.low, a.high, -b.low, b.high)).bit_length()
    return _exact(flow, word.apply("to_real", "real"), kinds, -size if min(a.low, b.low) < 0 else 0, size - 1)


def _shift(multiply: Callable[..., Number]) -> Callable[..., Number]:
    def shift(flow: Flow, a: Number, b: Number, kinds: frozenset[type]) -> Number:
        flow.defer_if(_compare("<", b, lift(flow, 0)))
        factor = lift(flow, 2 ** int(b.low)) if 0 <= b.low == b.high < 53 else _power(flow, lift(flow, 2), b, INT)
        return multiply(flow, a, replace(factor, kinds=INT), kinds)

    return shift


_ARITHMETIC = {"+": _add, "-": _subtract, "*": _multiply, "/": _divide, "//": _floor_divide, "%": _modulo,
               "**": _power, "<<": _shift(_multiply), ">>": _shift(_floor_divide)}  # fmt: skip


def unary(flow: Flow, function: Callable[[Any], Any], a: Number) -> Number:
    """`operator.neg`, `operator.pos`, `operator.invert` or `abs`."""
    kinds = result_kinds(function, a.kinds)
    if np.bool_ in kinds:
        if len(kinds) > 1:
            raise Unsupported(f"{function.__name__} on what may be a NumPy bool")
        return replace(a, op=~a.op) if function is operator.invert else a
    if function is operator.invert:
        return _exact(flow, -1 - a.real, kinds, -1 - a.high, -1 - a.low)
    if function is operator.neg:
        return Number(-a.real if kinds <= FLOATS else 0 - a.real, kinds, -a.high, -a.low)
    if function is abs:
        return Number(abs(a.real), kinds, *((0, max(-a.low, a.high)) if kinds - FLOATS else ()))
    return replace(a, op=a.real, kinds=kinds)


def to_int(flow: Flow, a: Number, rounding: str) -> Number:
    """`int`, `round`, `math.floor` and `math.ceil`, by the name of the machine's rounding."""
    if a.whole:
        return replace(a, op=a.real, kinds=INT)
    return _exact(flow, _unsigned_zero(a.real.apply(rounding)), INT, -math.inf, math.inf)
