"""The NumPy functions that the compiler knows, on traced values."""

import functools
import math
import operator
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from semnet.compiler import arrays, containers, iteration, library, numbers, operations
from semnet.compiler.library import Model
from semnet.compiler.numbers import Number
from semnet.compiler.paths import Deferred, Unsupported
from semnet.compiler.values import Array, Builtin, as_kind

if TYPE_CHECKING:
    from semnet.compiler.tracer import Tracer

MODELS: dict[Any, Model] = {}

MAX_MUTABLE = 1024
"""The most entries of a new constant array that traced code may go on to change."""

_MAKERS = {np.arange, np.array, np.copy, np.empty, np.eye, np.full, np.full_like, np.ones, np.ones_like, np.zeros,
           np.zeros_like}  # fmt: skip

_FUNCTION_METHODS = ("all", "any", "argmax", "argmin", "clip", "copy", "cumsum", "dot", "max", "mean", "min", "prod",
                     "round", "sum")  # fmt: skip
READING_METHODS = {*_FUNCTION_METHODS, "astype", "flatten", "item", "ravel", "reshape", "std", "tolist"}


def makes_arrays(function: Any, args: list[Any]) -> bool:
    """Whether an array that a function returns for these arguments is surely new."""
    is_arithmetic = isinstance(function, np.ufunc) or function in numbers.OPERATORS.values()
    return function in _MAKERS or (is_arithmetic and any(type(arg) is Array for arg in args))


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
            kinds = numbers.result_kinds(ufunc, *[number.kinds for number in lifted])
        result = scalar(tracer, *lifted)
        if len(kinds) == 1:
            return as_kind(tracer, result, *kinds)
        if np.bool_ in kinds:
            raise Unsupported(f"it calls {ufunc.__name__} on what may be a bool")
        result = numbers.lift(tracer, result)
        return replace(result, op=result.real, kinds=kinds)

    def one(tracer: Tracer, x: Any, /) -> Any:
        return arrays.each(tracer, functools.partial(on_scalars, tracer), x)

    def two(tracer: Tracer, x: Any, y: Any, /) -> Any:
        return arrays.each(tracer, functools.partial(on_scalars, tracer), x, y)

    _models(ufunc)(one if ufunc.nin == 1 else two)


def _extreme(symbol: str, tracer: Tracer, *scalars: Any) -> Any:
    """NumPy's minimum spreads a NaN, where Python's may drop it."""
    return iteration.extreme(symbol, tracer, tuple(numbers.not_nan(tracer, scalar) for scalar in scalars))


def _sign(tracer: Tracer, x: Number) -> Number:
    numbers.not_nan(tracer, x)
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
for _name, _symbol in {"add": "+", "subtract": "-", "multiply": "*", "divide": "/", "mod": "%", "power": "**"}.items():
    _elementwise(getattr(np, _name), library.MODELS[numbers.OPERATORS[_symbol]])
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
    dtype = arrays.dtype_of(tracer, [cell for side in (then, otherwise) for cell in arrays.operand(tracer, side).flat])

    def one(flag: Any, a: Any, b: Any) -> Any:
        return tracer.merge(operations.truth(tracer, flag), as_kind(tracer, a, dtype), as_kind(tracer, b, dtype))

    return arrays.each(tracer, one, condition, then, otherwise)


def _position_of(symbol: str, tracer: Tracer, scalars: list[Any]) -> Any:
    key = Builtin(lambda position: numbers.not_nan(tracer, scalars[position]))
    return iteration.extreme(symbol, tracer, range(len(scalars)), key=key)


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
def _norm(tracer: Tracer, value: Any, /, ord: Any = None, axis: Any = None) -> Any:
    array = arrays.new(tracer, value, np.float64)
    of_vectors = array.cells.ndim == 1 or axis is not None
    if ord is None or (of_vectors and ord == 2):
        return tracer.call(np.sqrt, tracer.call(np.sum, tracer.call(np.square, array), axis))
    if not of_vectors or ord not in (1, math.inf):
        raise Unsupported("it takes a norm other than a vector's 1, 2 or inf")
    return tracer.call(np.sum if ord == 1 else np.max, tracer.call(np.abs, array), axis)


def _vector(tracer: Tracer, value: Any) -> list[Any]:
    if (array := arrays.as_array(tracer, value)).cells.ndim != 1:
        raise Unsupported("it gives a matrix or a number where the compiler knows only vectors")
    return list(array.cells)


@_models(np.cumsum)
def _running_sums(tracer: Tracer, value: Any, /) -> Any:
    cells = _vector(tracer, value)
    return arrays.new(tracer, tuple(arrays.total(tracer, cells[: end + 1]) for end in range(len(cells))))


@_models(np.outer)
def _outer(tracer: Tracer, left: Any, right: Any, /) -> Any:
    column = arrays.new(tracer, tuple((cell,) for cell in _vector(tracer, left)))
    return operations.binary(tracer, "*", column, tuple(_vector(tracer, right)))


@_models(np.round)
def _round(tracer: Tracer, value: Any, /) -> Any:
    def one(cell: Any) -> Any:
        number = numbers.lift(tracer, cell)
        if number.kinds & numbers.BOOLS:
            raise Unsupported("it rounds what may be a bool")
        return _rounded("roundeven", tracer, number)

    return arrays.each(tracer, one, value)


_models(np.sort)(lambda tracer, value, /: arrays.new(tracer, iteration.sort(tracer, tuple(_vector(tracer, value)))))


def _rearranged(function: Any, tracer: Tracer, parts: Any, /, *options: Any, **keywords: Any) -> Any:
    """The result of a function that only copies the entries of a list of arrays."""
    given = [arrays.as_array(tracer, part) for part in containers.items(tracer, parts)]
    if keywords.keys() - {"axis", "shift"} or not tracer.is_known((*options, *keywords.values())):
        raise Unsupported("it rearranges arrays with options that the compiler does not know")
    cells = operations.natively(function, [array.cells for array in given], *options, **keywords)
    return arrays.of_scalars(tracer, list(cells.flat), cells.shape, np.result_type(*(a.dtype for a in given)).type)


for _function in (np.concatenate, np.stack, np.hstack, np.vstack):
    _models(_function)(functools.partial(_rearranged, _function))


@_models(np.append)
def _append(tracer: Tracer, array: Any, more: Any, /, axis: Any = None) -> Any:
    return _rearranged(lambda pair, axis: np.append(pair[0], pair[1], axis), tracer, (array, more), axis)


@_models(np.roll)
def _roll(tracer: Tracer, array: Any, /, shift: Any, axis: Any = None) -> Any:
    return _rearranged(lambda one, *options: np.roll(one[0], *options), tracer, (array,), shift, axis)


@_models(np.full)
def _full(tracer: Tracer, shape: Any, value: Any, /) -> Any:
    return _rearranged(lambda one, shape: np.full(shape, one[0]), tracer, (value,), shape)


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
    if name == "flatten":
        return Builtin(lambda: arrays.new(tracer, replace(array, cells=array.cells.ravel())))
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
