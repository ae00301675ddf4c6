"""Python's built-in functions and the `math` module, on traced values."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from semnet.compiler import containers, numbers, operations
from semnet.compiler.graph import Op
from semnet.compiler.numbers import FLOAT, Number, is_scalar
from semnet.compiler.paths import Deferred, Unsupported
from semnet.compiler.values import UNBOUND, Array, Cases, Stream

if TYPE_CHECKING:
    from semnet.compiler.tracer import Tracer

Model = Callable[..., Any]

MODELS: dict[Any, Model] = {}
METHODS: dict[tuple[type, str], Model] = {}

LIBM = ("acos", "acosh", "asin", "asinh", "atan", "atanh", "cos", "cosh", "erf", "erfc", "exp", "expm1", "lgamma",
        "log10", "log1p", "log2", "sin", "sinh", "tan", "tanh")  # fmt: skip
_MAX_RANGE = 256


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

    def rounding(name: str) -> Model:
        return lambda tracer, x: numbers.to_int(tracer, x, name)

    for name in LIBM:
        _on_numbers(getattr(math, name))(one(name))
    for name in ("atan2", "copysign", "fmod", "hypot", "pow"):
        _on_numbers(getattr(math, name))(two(name))
    for function, name in ((int, "trunc"), (math.trunc, "trunc"), (math.floor, "floor"), (math.ceil, "ceil")):
        _on_numbers(function)(rounding(name))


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
_models(abs)(lambda tracer, x: operations.unary(tracer, abs, x))
_models(bool)(lambda tracer, x: Number.of_flag(operations.truth(tracer, x)))
_models(list)(lambda tracer, x=(): tracer.own(containers.entries(tracer, x)))
_models(tuple)(lambda tracer, x=(): tracer.per_case(lambda option: tuple(containers.items(tracer, option)), x))
_models(set)(lambda tracer, x=(): tracer.own(tracer.known_call(set, tuple(containers.items(tracer, x)))))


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
        if type(option) is Stream:
            if any(operations.natively(isinstance, each, classes) for each in (range(0), iter(()), {}.keys())):
                raise Unsupported("it asks for the type of an iterator")
            return False
        samples = [kind(1) for kind in option.kinds] if type(option) is Number else [option]
        samples = [np.zeros(1)] if type(option) is Array else samples
        answers = {operations.natively(isinstance, sample, classes) for sample in samples}
        if len(answers) > 1:
            raise Unsupported("it asks for the type of a number that may have several")
        return answers.pop()

    return tracer.per_case(one, value)


@_models(len)
def _len(tracer: Tracer, value: Any) -> Any:
    if type(value) is Cases:
        return tracer.per_case(functools.partial(_len, tracer), value)
    if type(value) is Array:
        return operations.natively(len, value.cells)
    if tracer.is_known(value) or not isinstance(value, list | tuple | dict):
        return tracer.known_call(len, value)
    return _sum(tracer, tuple(Number.of_flag(flag) for flag, _ in containers.guarded(tracer, value)))


@_models(dict)
def _dict(tracer: Tracer, given: Any = (), /, **keywords: Any) -> Any:
    return containers.dictionary(tracer, [*containers.pairs(tracer, given), *keywords.items()])


@_models(range)
def _range(tracer: Tracer, *ends: Any) -> Any:
    if tracer.is_known(ends) or len(ends) > 2:
        return tracer.known_call(range, *ends)
    start, stop = (numbers.lift(tracer, end) for end in (0, *ends)[-2:])
    if not (start.kinds | stop.kinds <= {bool, int, np.int64} and stop.high - start.low <= _MAX_RANGE):
        raise Unsupported(f"it loops a number of times that has no bound below {_MAX_RANGE}")

    def inside(k: int) -> Op:
        after, before = numbers.binary(tracer, "<=", start, k), numbers.binary(tracer, "<", k, stop)
        return operations.truth(tracer, after) & operations.truth(tracer, before)

    found = [entry for k in range(int(start.low), int(stop.high)) for entry in containers.guard(inside(k), k)]
    return Stream(found, frozenset(), 0)


@_models(zip)
def _zip(tracer: Tracer, *iterables: Any, strict: bool = False) -> Stream:
    def rows() -> list[Any]:
        columns = [containers.items(tracer, iterable) for iterable in iterables]
        return operations.natively(list, zip(*columns, strict=strict))

    return containers.stream(tracer, rows)


@_models(enumerate)
def _enumerate(tracer: Tracer, iterable: Any, start: Any = 0) -> Stream:
    start = tracer.known_call(operator.index, start)
    return containers.stream(tracer, lambda: list(enumerate(containers.items(tracer, iterable), start)))


@_models(reversed)
def _reversed(tracer: Tracer, sequence: Any) -> Stream:
    if not isinstance(sequence, Sequence | Array | np.ndarray):
        raise Unsupported(f"it reverses {tracer.describe(sequence)}")
    return containers.stream(tracer, lambda: containers.entries(tracer, sequence)[::-1])


@_models(map)
def _map(tracer: Tracer, function: Any, *iterables: Any) -> Stream:
    rows = _zip(tracer, *iterables)
    return containers.stream(tracer, lambda: [tracer.call(function, *row) for row in containers.items(tracer, rows)])


def _fold(tracer: Tracer, symbol: str, iterable: Any, start: Any) -> Any:
    for flag, entry in containers.guarded(tracer, iterable):
        for inner, value in tracer.where(flag, operations.binary, tracer, symbol, start, entry):
            start = tracer.merge(flag & inner, value, start)
    return start


@_models(sum)
def _sum(tracer: Tracer, iterable: Any, /, start: Any = 0) -> Any:
    found = tracer.own(containers.entries(tracer, iterable))
    return tracer.known_call(sum, found, start) if tracer.is_known((found, start)) else _fold(tracer, "+", found, start)


@_models(math.prod)
def _product(tracer: Tracer, iterable: Any, /, *, start: Any = 1) -> Any:
    return _fold(tracer, "*", iterable, start)


def _some(tracer: Tracer, iterable: Any, wanted: bool) -> Op:
    truths = ((flag, operations.truth(tracer, entry)) for flag, entry in containers.guarded(tracer, iterable))
    return tracer.graph.any(flag & (truth if wanted else ~truth) for flag, truth in truths)


_models(any)(lambda tracer, iterable: Number.of_flag(_some(tracer, iterable, True)))
_models(all)(lambda tracer, iterable: Number.of_flag(~_some(tracer, iterable, False)))


def extreme(symbol: str, tracer: Tracer, *args: Any, key: Any = None, default: Any = UNBOUND) -> Any:
    """`min` for the symbol "<" and `max` for ">". As in Python, the first of equals wins."""
    if len(args) != 1 and default is not UNBOUND:
        raise Deferred
    best = best_key = UNBOUND
    seen = tracer.graph.false
    for flag, entry in containers.guarded(tracer, args[0] if len(args) == 1 else args):
        score = entry if key is None else tracer.cases(tracer.where(flag, tracer.call, key, entry))
        if best is UNBOUND:
            best, best_key = entry, score
        else:
            wins = flag & (~seen | operations.truth(tracer, operations.binary(tracer, symbol, score, best_key)))
            sure = key is None and flag is seen is tracer.graph.true
            best = _narrowed(tracer, symbol, tracer.merge(wins, entry, best), (entry, best) if sure else ())
            best_key = best if key is None else tracer.merge(wins, score, best_key)
        seen |= flag
    return tracer.bound(tracer.merge(seen, best, default))


def _narrowed(tracer: Tracer, symbol: str, result: Any, sides: tuple[Any, ...]) -> Any:
    """The minimum or maximum of two ints, with the range that follows from theirs."""
    if type(result) is not Number or not result.whole or not sides or not all(map(is_scalar, sides)):
        return result
    end, lifted = min if symbol == "<" else max, [numbers.lift(tracer, side) for side in sides]
    return replace(result, low=end(side.low for side in lifted), high=end(side.high for side in lifted))


MODELS[min], MODELS[max] = functools.partial(extreme, "<"), functools.partial(extreme, ">")


def _matching(tracer: Tracer, sequence: Any, value: Any) -> list[Op]:
    return [operations.equal(tracer, entry, value) for entry in containers.items(tracer, sequence)]


def _count(tracer: Tracer, sequence: Any, value: Any) -> Any:
    return _sum(tracer, tuple(map(Number.of_flag, _matching(tracer, sequence, value))))


def _index(tracer: Tracer, sequence: Any, value: Any) -> Any:
    found = UNBOUND
    for position, match in reversed(list(enumerate(_matching(tracer, sequence, value)))):
        found = tracer.merge(match, position, found)
    return tracer.bound(found)


def _view(name: str, tracer: Tracer, mapping: dict[Any, Any]) -> Any:
    view = getattr(mapping, name)()
    if id(mapping) not in tracer.births:
        return view
    return Stream(list(view), frozenset([id(mapping)]), len(tracer.writes))


def _get(tracer: Tracer, mapping: dict[Any, Any], key: Any, default: Any = None) -> Any:
    def one(chosen: Any) -> Any:
        tracer.reads.append(id(mapping))
        if tracer.is_known(chosen):
            return operations.natively(mapping.get, chosen, default)
        return containers.look_up(tracer, mapping, chosen, (default,))

    return tracer.per_case(one, key)


METHODS |= {(dict, name): functools.partial(_view, name) for name in ("keys", "values", "items")}
METHODS |= {(kind, "count"): _count for kind in (list, tuple)} | {(kind, "index"): _index for kind in (list, tuple)}
METHODS[dict, "get"] = _get
METHODS[dict, "copy"] = _dict
METHODS[list, "copy"] = MODELS[list]
METHODS[list, "append"] = lambda tracer, target, entry: containers.extend(tracer, target, [entry])
METHODS[list, "extend"] = lambda tracer, target, more: containers.extend(
    tracer, target, containers.entries(tracer, more)
)
