"""The NumPy functions that the compiler knows, on traced values."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from semnet.compiler import arrays, containers, library, numbers, operations
from semnet.compiler.library import Model
from semnet.compiler.numbers import Number
from semnet.compiler.paths import Deferred, Unsupported
from semnet.compiler.values import Array, Builtin, as_kind

if TYPE_CHECKING:
    from semnet.compiler.tracer import Tracer

MODELS: dict[Any, Model] = {}

MAKERS = {np.array, np.copy, np.eye, np.full, np.full_like, np.ones, np.ones_like, np.zeros, np.zeros_like}
"""Functions whose result is new, so that traced code may fill it in if it has at most `MAX_MUTABLE` entries."""
MAX_MUTABLE = 1024

_FUNCTION_METHODS = ("all", "any", "argmax", "argmin", "clip", "copy", "dot", "max", "mean", "min", "prod", "sum")
READING_METHODS = {*_FUNCTION_METHODS, "astype", "cumsum", "flatten", "item", "ravel", "reshape", "std", "tolist"}


def _models(*functions: Any) -> Callable[[Model], Model]:
    """Register a model of functions that NumPy itself answers when their arguments are all known."""

    def register(model: Model) -> Model:
        for function in functions:
            MODELS[function] = functools.wraps(model)(functools.partial(_dispatch, function, model))
        return model

    return register


def _dispatch(function: Any, model: Model, tracer: Tracer, *args: Any, **keywords: Any) -> Any:
    def on_case(*chosen: Any) -> Any:
        if all(map(tracer.is_known, (*chosen, *keywords.values()))):
            return tracer.known_call(function, *chosen, **keywords)
        return model(tracer, *chosen, **keywords)

    return tracer.per_case(on_case, *args)


def _elementwise(ufunc: Any, scalar: Callable[..., Any]) -> None:
    """Register a ufunc by what it does to Numbers. The type of its result is NumPy's own choice."""

    def on_scalars(tracer: Tracer, *cells: Any) -> Any:
        if tracer.is_known(cells):
            return tracer.known_call(ufunc, *cells)
        lifted = [numbers.lift(tracer, cell) for cell in cells]
        with np.errstate(all="ignore"):
            (kind,) = numbers.result_kinds(ufunc, *[number.kinds for number in lifted])
        return as_kind(tracer, scalar(tracer, *lifted), kind)

    def one(tracer: Tracer, x: Any, /) -> Any:
        return arrays.each(tracer, functools.partial(on_scalars, tracer), x)

    def two(tracer: Tracer, x: Any, y: Any, /) -> Any:
        return arrays.each(tracer, functools.partial(on_scalars, tracer), x, y)

    _models(ufunc)(one if ufunc.nin == 1 else two)


def _not_nan(tracer: Tracer, scalars: Any) -> tuple[Any, ...]:
    """NumPy's minimum spreads a NaN, where Python's may drop it."""
    for number in map(functools.partial(numbers.lift, tracer), scalars):
        if not number.whole:
            tracer.defer_if(~number.op.equals(number.op))
    return tuple(scalars)


def _extreme(symbol: str, tracer: Tracer, *scalars: Any) -> Any:
    return library.extreme(symbol, tracer, _not_nan(tracer, scalars))


def _sign(tracer: Tracer, x: Number) -> Number:
    _not_nan(tracer, [x])
    return Number((x.real > 0).choose(1, (x.real < 0).choose(-1, 0)), numbers.INT, -1, 1)


def _rounded(name: str, tracer: Tracer, x: Number) -> Number:
    return x if x.whole else replace(x, op=x.op.apply(name))


for _name in (*library.LIBM, "atan2", "copysign", "fabs", "hypot", "isfinite", "isinf", "isnan", "log", "sqrt"):
    if hasattr(np, _name):
        _elementwise(getattr(np, _name), library.MODELS[getattr(math, _name)])
for _ufunc, _name in ((np.floor, "floor"), (np.ceil, "ceil"), (np.trunc, "trunc"), (np.rint, "roundeven")):
    _elementwise(_ufunc, functools.partial(_rounded, _name))
_elementwise(np.abs, library.MODELS[abs])
_elementwise(np.sign, _sign)
_elementwise(np.square, lambda tracer, x: numbers.binary(tracer, "*", x, x))
_elementwise(np.power, lambda tracer, x, y: numbers.binary(tracer, "**", x, y))
_elementwise(np.minimum, functools.partial(_extreme, "<"))
_elementwise(np.maximum, functools.partial(_extreme, ">"))
_elementwise(np.logical_not, lambda tracer, x: Number.of_flag(~x.truth))
_elementwise(np.logical_and, lambda tracer, x, y: Number.of_flag(x.truth & y.truth))
_elementwise(np.logical_or, lambda tracer, x, y: Number.of_flag(x.truth | y.truth))


def _dtype(tracer: Tracer, given: Any) -> type | None:
    kind = None if given is None else tracer.known_call(np.dtype, given).type
    if kind not in (None, *arrays.DTYPES):
        raise Unsupported(f"it makes an array of {given}")
    return kind


@_models(np.array, np.copy)
def _array(tracer: Tracer, value: Any, /, dtype: Any = None) -> Any:
    made = arrays.new(tracer, value, _dtype(tracer, dtype))
    if not made.cells.ndim:
        raise Unsupported("it makes an array of no dimensions")
    return made


@_models(np.asarray)
def _asarray(tracer: Tracer, value: Any, /, dtype: Any = None) -> Any:
    fits = type(value) is Array and _dtype(tracer, dtype) in (None, value.dtype)
    return value if fits else _array(tracer, value, dtype)


_models(np.shape)(lambda tracer, value, /: arrays.as_array(tracer, value).cells.shape)
_models(np.float64)(lambda tracer, value, /: as_kind(tracer, numbers.lift(tracer, value), np.float64))
_models(np.dot, np.matmul)(lambda tracer, left, right, /: arrays.matmul(tracer, left, right))
_models(np.zeros_like)(
    lambda tracer, a, /: tracer.call(np.zeros, tracer.call(np.shape, a), arrays.as_array(tracer, a).dtype)
)


@_models(np.clip)
def _clip(tracer: Tracer, value: Any, low: Any, high: Any, /) -> Any:
    value = value if low is None else tracer.call(np.maximum, value, low)
    return value if high is None else tracer.call(np.minimum, value, high)


@_models(np.where)
def _where(tracer: Tracer, condition: Any, then: Any, otherwise: Any, /) -> Any:
    dtype = np.result_type(*(arrays.as_array(tracer, side).dtype for side in (then, otherwise))).type

    def one(flag: Any, a: Any, b: Any) -> Any:
        return tracer.merge(operations.truth(tracer, flag), as_kind(tracer, a, dtype), as_kind(tracer, b, dtype))

    return arrays.each(tracer, one, condition, then, otherwise)


def _position_of(symbol: str, tracer: Tracer, scalars: list[Any]) -> Any:
    key = Builtin(lambda position: _not_nan(tracer, scalars)[position])
    return library.extreme(symbol, tracer, range(len(scalars)), key=key)


def _reduction(function: Any, on_list: Callable[[Tracer, list[Any]], Any]) -> None:
    def model(tracer: Tracer, value: Any, /, axis: int | None = None) -> Any:
        return arrays.reduce(tracer, functools.partial(on_list, tracer), value, axis)

    _models(function)(model)


_reduction(np.sum, arrays.total)
_reduction(np.prod, lambda tracer, scalars: arrays.total(tracer, scalars, "*"))
_reduction(np.mean, lambda tracer, scalars: operations.binary(tracer, "/", arrays.total(tracer, scalars), len(scalars)))
_reduction(np.min, lambda tracer, scalars: _extreme("<", tracer, *scalars))
_reduction(np.max, lambda tracer, scalars: _extreme(">", tracer, *scalars))
_reduction(np.argmin, functools.partial(_position_of, "<"))
_reduction(np.argmax, functools.partial(_position_of, ">"))
_reduction(np.any, lambda tracer, scalars: tracer.call(any, tuple(scalars)))
_reduction(np.all, lambda tracer, scalars: tracer.call(all, tuple(scalars)))


@_models(np.linalg.norm)
def _norm(tracer: Tracer, value: Any, /) -> Any:
    return tracer.call(np.sqrt, tracer.call(np.sum, tracer.call(np.square, arrays.new(tracer, value, np.float64))))


def _rearranging(function: Any) -> None:
    """Register a function that only moves the entries of a sequence of arrays."""

    def model(tracer: Tracer, parts: Any, /, **keywords: Any) -> Any:
        grids = [arrays.as_array(tracer, part).cells for part in containers.items(tracer, parts)]
        if keywords.keys() - {"axis"} or not tracer.is_known(keywords.get("axis")):
            raise Unsupported(f"it gives {function.__name__} options")
        cells = operations.natively(function, grids, **keywords)
        return arrays.of_scalars(tracer, list(cells.flat), cells.shape)

    _models(function)(model)


for _function in (np.concatenate, np.stack, np.hstack, np.vstack):
    _rearranging(_function)


def _to_list(tracer: Tracer, value: Any) -> Any:
    if type(value) is Array:
        return tracer.own([_to_list(tracer, row) for row in containers.items(tracer, value)])
    kind = next(iter(numbers.lift(tracer, value).kinds))
    return tracer.call(type(kind(0).item()), value)


def attribute(tracer: Tracer, array: Array, name: str) -> Any:
    """`array.name`."""
    if name in ("shape", "size", "ndim"):
        return getattr(array.cells, name)
    if name == "T":
        return replace(array, cells=array.cells.T)
    if name in _FUNCTION_METHODS and not (name == "clip" and tracer.is_known(array)):
        return Builtin(functools.partial(tracer.call, getattr(np, name), array))
    if name in ("reshape", "ravel"):
        return Builtin(lambda *shape: replace(array, cells=_moved(tracer, array, name, shape)))
    if name in ("astype", "tolist"):
        return Builtin(functools.partial(_array if name == "astype" else _to_list, tracer, array))
    if name in READING_METHODS:
        return Builtin(lambda *args: tracer.known_call(lambda a, *rest: getattr(a, name)(*rest), array, *args))
    return tracer.known_call(operator.attrgetter(name), array)


def _moved(tracer: Tracer, array: Array, name: str, shape: tuple[Any, ...]) -> np.ndarray:
    cells = tracer.known_call(getattr(array.cells, name), *shape)
    if not cells.ndim:
        raise Deferred
    return cells
