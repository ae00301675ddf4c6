"""Python's functions of numbers, built in or from `math` and `operator`, on traced values."""

import functools
import math
import typing
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from semnet.compiler import containers, numbers, operations
from semnet.compiler.graph import Op
from semnet.compiler.numbers import FLOAT, Number
from semnet.compiler.paths import Deferred, Unsupported
from semnet.compiler.values import Array, Builtin, Closure, Stream

if TYPE_CHECKING:
    from semnet.compiler.tracer import Tracer

Model = Callable[..., Any]

MODELS: dict[Any, Model] = {}

LIBM = ("acos", "acosh", "asin", "asinh", "atan", "atanh", "cos", "cosh", "erf", "erfc", "exp", "expm1", "lgamma",
        "log10", "log1p", "log2", "sin", "sinh", "tan", "tanh")  # fmt: skip


def _models(function: Any) -> Callable[[Model], Model]:
    return lambda model: MODELS.setdefault(function, model)


def _on_numbers(function: Any) -> Callable[[Model], Model]:
    """Register a model whose arguments are Numbers. Python itself answers if they are all known."""

    def register(model: Model) -> Model:
        def on_case(tracer: Tracer, *args: Any) -> Any:
            if tracer.is_known(args):
                return tracer.known_call(function, *args)
            if any(arg is None for arg in args):
                raise Deferred
            return model(tracer, *[numbers.lift(tracer, arg) for arg in args])

        @functools.wraps(model)
        def on_values(tracer: Tracer, *args: Any, **keywords: Any) -> Any:
            if keywords:
                return tracer.known_call(function, *args, **keywords)
            return tracer.per_case(functools.partial(on_case, tracer), *args)

        return _models(function)(on_values)

    return register


def _libm(name: str, tracer: Tracer, *args: Number) -> Number:
    return Number(numbers.libm(tracer, name, *[arg.real for arg in args]), FLOAT)


def _register_families() -> None:
    def one(name: str) -> Model:
        return lambda tracer, x: _libm(name, tracer, x)

    def two(name: str) -> Model:
        return lambda tracer, x, y: _libm(name, tracer, x, y)

    def rounding(function: Any, name: str) -> Model:
        return lambda tracer, x: replace(numbers.to_int(tracer, x, name), kinds=numbers.result_kinds(function, x.kinds))

    def operation(symbol: str) -> Model:
        return lambda tracer, x, y, /: operations.binary(tracer, symbol, x, y)

    for name in LIBM:
        _on_numbers(getattr(math, name))(one(name))
    for name in ("fmod", "pow"):
        _on_numbers(getattr(math, name))(two(name))
    for function, name in ((int, "trunc"), (math.trunc, "trunc"), (math.floor, "floor"), (math.ceil, "ceil")):
        _on_numbers(function)(rounding(function, name))
    for symbol, function in numbers.OPERATORS.items():
        _models(function)(operation(symbol))


_register_families()
_on_numbers(float)(lambda tracer, x: Number(x.real, FLOAT))
_on_numbers(math.fabs)(lambda tracer, x: Number(abs(x.real), FLOAT))
_on_numbers(math.radians)(lambda tracer, x: Number(x.real * (math.pi / 180), FLOAT))
_on_numbers(math.degrees)(lambda tracer, x: Number(x.real * (180 / math.pi), FLOAT))
_on_numbers(math.isnan)(lambda tracer, x: Number.of_flag(~x.real.equals(x.real)))
_on_numbers(math.isinf)(lambda tracer, x: Number.of_flag(abs(x.real).equals(math.inf)))
_on_numbers(math.isfinite)(lambda tracer, x: Number.of_flag(abs(x.real) < math.inf))
_on_numbers(pow)(lambda tracer, x, y: numbers.binary(tracer, "**", x, y))
_on_numbers(divmod)(lambda tracer, x, y: (numbers.binary(tracer, "//", x, y), numbers.binary(tracer, "%", x, y)))
_models(functools.partial)(
    lambda tracer, function, /, *args, **keywords: Builtin(
        lambda *more, **named: tracer.call(function, *args, *more, **keywords | named)
    )
)
_models(abs)(lambda tracer, x: operations.unary(tracer, abs, x))
_models(bool)(lambda tracer, x: Number.of_flag(operations.truth(tracer, x)))


def _sign_matters(tracer: Tracer, number: Number, where: Op) -> None:
    """Defer a zero whose sign is read: one that was an int in some episodes may have lost it."""
    if not number.whole:
        tracer.defer_if(number.real.equals(0) & where)


@_on_numbers(math.copysign)
def _copysign(tracer: Tracer, x: Number, y: Number) -> Number:
    _sign_matters(tracer, y, tracer.graph.true)
    return _libm("copysign", tracer, x, numbers.not_nan(tracer, y))


@_on_numbers(math.atan2)
def _atan2(tracer: Tracer, y: Number, x: Number) -> Number:
    _sign_matters(tracer, y, x.real <= 0)
    _sign_matters(tracer, x, y.real.equals(0))
    return _libm("atan2", tracer, y, x)


@_on_numbers(math.hypot)
def _hypot(tracer: Tracer, *sides: Number) -> Number:
    squares = sum(side.real * side.real for side in sides[1:]) + sides[0].real * sides[0].real
    # Outside this range a square may have overflowed or underflowed.
    tracer.defer_if(~((squares < 1e300) & (squares > 1e-280)) & tracer.graph.any(side.truth for side in sides))
    return Number(squares.apply("sqrt"), FLOAT)


@_models(math.dist)
def _distance(tracer: Tracer, p: Any, q: Any, /) -> Any:
    ends = [[Number(numbers.lift(tracer, x).real, FLOAT) for x in containers.items(tracer, point)] for point in (p, q)]
    pairs = operations.natively(list, zip(*ends, strict=True))
    return tracer.call(math.hypot, *[operations.binary(tracer, "-", a, b) for a, b in pairs])


@_models(math.isclose)
def _is_close(tracer: Tracer, a: Any, b: Any, *, rel_tol: Any = 1e-9, abs_tol: Any = 0.0) -> Any:
    if tracer.is_known((a, b, rel_tol, abs_tol)):
        return tracer.known_call(math.isclose, a, b, rel_tol=rel_tol, abs_tol=abs_tol)
    x, y, relative, absolute = (numbers.lift(tracer, value).real for value in (a, b, rel_tol, abs_tol))
    tracer.defer_if((relative < 0) | (absolute < 0))
    gap = abs(numbers.finite(tracer, x - y))
    return Number.of_flag(gap.equals(0) | (gap <= abs(relative * x)) | (gap <= abs(relative * y)) | (gap <= absolute))


@_on_numbers(math.sqrt)
def _sqrt(tracer: Tracer, x: Number) -> Number:
    tracer.defer_if(x.real < 0)
    return Number(x.real.apply("sqrt"), FLOAT)


@_on_numbers(math.log)
def _log(tracer: Tracer, x: Number, base: Number | None = None) -> Number:
    logarithm = _libm("log", tracer, x)
    return logarithm if base is None else numbers.binary(tracer, "/", logarithm, _libm("log", tracer, base))


@_on_numbers(round)
def _round(tracer: Tracer, x: Number, digits: Number | None = None) -> Number:
    kinds = numbers.result_kinds(round, x.kinds, *([] if digits is None else [digits.kinds]))
    if digits is None:
        return numbers.to_int(tracer, x, "roundeven")
    if not 0 <= digits.low == digits.high <= 15:
        raise Unsupported("it rounds to a number of digits that varies or is negative")
    scale = 10 ** int(digits.low)
    scaled = x.real * scale
    nearest = scaled.apply("roundeven")
    # Python rounds the exact decimal value, which differs from this only near a tie.
    tracer.defer_if(~((abs(scaled - nearest) < 0.499999) & (abs(scaled) < 1e9)))
    return Number(nearest / scale, kinds, x.low, x.high)


@_models(isinstance)
def _isinstance(tracer: Tracer, value: Any, classes: Any) -> Any:
    def one(option: Any) -> bool:
        if type(option) in (Stream, Closure, Builtin):
            if not set(typing.get_args(classes) or (classes if type(classes) is tuple else [classes])) <= {
                bool,
                dict,
                float,
                int,
                list,
                str,
                tuple,
            }:
                raise Unsupported("it asks for the type of an iterator or a function")
            return False
        samples = [kind(1) for kind in option.kinds] if type(option) is Number else [option]
        samples = [np.zeros(1)] if type(option) is Array else samples
        answers = {operations.natively(isinstance, sample, classes) for sample in samples}
        if len(answers) > 1:
            raise Unsupported("it asks for the type of a number that may have several")
        return answers.pop()

    return tracer.per_case(one, value)
