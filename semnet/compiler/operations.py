"""Python's operators on any traced values."""

import enum
import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from semnet.compiler import arrays, containers, numbers
from semnet.compiler.graph import Op
from semnet.compiler.numbers import OPERATORS, Number, is_scalar
from semnet.compiler.paths import Deferred, Unsupported
from semnet.compiler.values import Array, Cases, Guarded

if TYPE_CHECKING:
    from semnet.compiler.tracer import Tracer

_NEVER_NUMBERS = (str, bytes, type(None), tuple, list, dict)
_OPERATOR_METHODS = [f"__{side}{each.__name__.rstrip('_')}__" for each in OPERATORS.values() for side in ("", "r")]


def natively(function: Callable[..., Any], /, *args: Any, **keywords: Any) -> Any:
    """Let Python itself answer. If it raises, the current path is deferred."""
    try:
        return function(*args, **keywords)
    except Unsupported:
        raise
    except Exception:
        raise Deferred from None


def _as_number(value: Any) -> Any:
    """A member of an IntEnum as its int, unless its class defines operators. Any other value as it is."""
    if not isinstance(value, enum.IntEnum):
        return value
    inherited = all(getattr(type(value), name, None) is getattr(int, name, None) for name in _OPERATOR_METHODS)
    return int(value) if inherited else value


def binary(tracer: Tracer, symbol: str, left: Any, right: Any) -> Any:
    if type(left) is Cases or type(right) is Cases:
        return tracer.per_case(lambda a, b: binary(tracer, symbol, a, b), left, right)
    if tracer.is_known(left) and tracer.is_known(right):
        result = tracer.known_call(OPERATORS[symbol], left, right)
        return tracer.own(result) if type(result) in (list, set) and type(left) in (list, set, int) else result
    left, right = _as_number(left), _as_number(right)
    if is_scalar(left) and is_scalar(right):
        return numbers.binary(tracer, symbol, left, right)
    if {type(left), type(right)} == {int, Number}:  # The int is too large for a double.
        tracer.defers_often = True
        raise Deferred
    if isinstance(left, Array | np.ndarray) or isinstance(right, Array | np.ndarray):
        if symbol == "@":
            return arrays.matmul(tracer, left, right)
        return arrays.each(tracer, lambda a, b: binary(tracer, symbol, a, b), left, right)
    if symbol in ("==", "!="):
        flag = _equal_containers(tracer, left, right)
        return Number.of_flag(flag if symbol == "==" else ~flag)
    if symbol == "+" and type(left) is type(right) is tuple:
        return left + right
    if symbol == "+" and type(left) is type(right) is list:
        return tracer.own([*containers.entries(tracer, left), *containers.entries(tracer, right)])
    if symbol == "*" and type(left) in (list, tuple) and type(right) is int:
        return tracer.call(type(left), tuple(containers.items(tracer, left)) * right)
    if symbol == "*" and type(right) in (list, tuple) and type(left) is int:
        return binary(tracer, symbol, right, left)
    if symbol in numbers.COMPARISONS and type(left) is type(right) is tuple:
        return Number.of_flag(_ordered(tracer, symbol, left, right))
    if left is None or right is None:
        raise Deferred
    raise Unsupported(f"the operator {symbol} on {tracer.describe(left)} and {tracer.describe(right)}")


def in_place(tracer: Tracer, symbol: str, left: Any, right: Any) -> Any:
    """`left += right` and its kin, which change lists and arrays and make new values of the rest."""

    def apply(target: Any) -> Any:
        if type(target) is list and symbol == "+":
            if any(isinstance(option, Array | np.ndarray) for _, option in tracer.options(right)):
                raise Unsupported("it adds an array to a list")
            containers.extend(tracer, target, containers.entries(tracer, right))
        elif type(target) is Array:
            result = arrays.as_array(tracer, binary(tracer, symbol, target, right))
            if result.layout != target.layout:
                raise Deferred
            arrays.put(tracer, target, ..., result)
        elif hasattr(target, f"__i{OPERATORS[symbol].__name__.rstrip('_')}__"):
            raise Unsupported(f"it changes {tracer.describe(target)} in place")
        else:
            return binary(tracer, symbol, target, right)
        return target

    return tracer.per_case(apply, left)


def equal(tracer: Tracer, left: Any, right: Any) -> Op:
    """Whether two entries of containers match. Python would first ask whether they are one object, as NaNs can be."""
    for value in (left, right):
        for _, option in tracer.options(value):
            if type(option) is Number:
                numbers.not_nan(tracer, option)
    return tracer.graph.true if left is right else truth(tracer, binary(tracer, "==", left, right))


def _equal_containers(tracer: Tracer, left: Any, right: Any) -> Op:
    if type(left) is type(right) and type(left) in (tuple, list):
        ours, theirs = containers.items(tracer, left), containers.items(tracer, right)
        if len(ours) != len(theirs):
            return tracer.graph.false
        return ~tracer.graph.any(~equal(tracer, a, b) for a, b in zip(ours, theirs, strict=True))
    plain = [type(v) in _NEVER_NUMBERS or (is_scalar(v) and not _may_be_numpy(tracer, v)) for v in (left, right)]
    if all(plain) and type(left) is not type(right):
        return tracer.graph.false
    raise Unsupported(f"it compares {tracer.describe(left)} with {tracer.describe(right)}")


def _may_be_numpy(tracer: Tracer, scalar: Any) -> bool:
    return not numbers.lift(tracer, scalar).kinds <= {bool, int, float}


def _ordered(tracer: Tracer, symbol: str, left: tuple[Any, ...], right: tuple[Any, ...]) -> Op:
    result = tracer.graph.flag(OPERATORS[symbol](len(left), len(right)))
    for a, b in reversed(list(zip(left, right, strict=False))):
        result = equal(tracer, a, b).choose(result, truth(tracer, binary(tracer, symbol, a, b)))
    return result


def unary(tracer: Tracer, function: Callable[[Any], Any], value: Any) -> Any:
    if type(value) is Cases:
        return tracer.per_case(lambda option: unary(tracer, function, option), value)
    if tracer.is_known(value):
        return tracer.known_call(function, value)
    if type(value) is Array:
        return arrays.each(tracer, lambda cell: unary(tracer, function, cell), value)
    return numbers.unary(tracer, function, numbers.lift(tracer, value))


def truth(tracer: Tracer, value: Any) -> Op:
    if type(value) is Number:
        return value.truth
    if type(value) is Cases:
        return truth(tracer, tracer.per_case(lambda option: Number.of_flag(truth(tracer, option)), value))
    if tracer.is_known(value):
        return tracer.graph.flag(tracer.known_call(operator.truth, value))
    if type(value) in (list, tuple, dict):
        entries = containers.entries(tracer, value)
        return tracer.graph.any(entry.guard if type(entry) is Guarded else tracer.graph.true for entry in entries)
    raise Unsupported(f"it asks whether {tracer.describe(value)} is true")


def identical(tracer: Tracer, left: Any, right: Any) -> Op:
    """Python's `is`."""
    if type(left) is Cases or type(right) is Cases:
        return truth(tracer, tracer.per_case(lambda a, b: Number.of_flag(identical(tracer, a, b)), left, right))
    if type(right) is Number:
        left, right = right, left
    if type(left) is Number and is_scalar(right):
        other = numbers.lift(tracer, right)
        if not left.kinds & other.kinds:
            return tracer.graph.false
        if left.kinds == other.kinds == numbers.BOOL:
            return truth(tracer, binary(tracer, "==", left, right))
        raise Unsupported("it compares numbers with `is`")
    if left is not right and type(left) is type(right) and type(left) in (tuple, Array):
        raise Unsupported("it compares tuples or arrays with `is`")
    return tracer.graph.flag(left is right)
