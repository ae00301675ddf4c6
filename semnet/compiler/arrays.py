"""NumPy arrays with entries that are not known yet, held as arrays of traced scalars."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from semnet.compiler import containers, numbers, operations
from semnet.compiler.graph import Op
from semnet.compiler.numbers import Number, is_scalar
from semnet.compiler.paths import Deferred, Unsupported
from semnet.compiler.values import Array, as_kind

if TYPE_CHECKING:
    from semnet.compiler.tracer import Tracer

MAX_CELLS = 20_000
DTYPES = (np.bool_, np.int64, np.float64)


def plain(value: Any) -> Any:
    """A known value as Python would hold it. Arrays are read-only, so that no library call changes one unseen."""
    if type(value) is Array:
        value = value.cells.astype(value.dtype)
    if type(value) is np.ndarray:
        value = value.view()
        value.flags.writeable = False
    return value


def _boxed(values: Sequence[Any], shape: tuple[int, ...]) -> np.ndarray:
    if len(values) > MAX_CELLS:
        raise Unsupported(f"an array has more than {MAX_CELLS:,} entries")
    return np.fromiter(values, dtype=object, count=len(values)).reshape(shape)


def dtype_of(tracer: Tracer, scalars: Sequence[Any]) -> type:
    """The type that NumPy gives an array of these scalars."""
    ranks = [
        [0 if kind in numbers.BOOLS else 2 if kind in numbers.FLOATS else 1 for kind in kinds]
        for kinds in (scalar.kinds if type(scalar) is Number else [type(scalar)] for scalar in scalars)
    ]
    if not ranks:
        raise Unsupported("it computes an empty array")
    surely, possibly = (max(map(end, ranks)) for end in (min, max))
    if surely == possibly:
        return DTYPES[surely]
    raise Unsupported("the type of an array differs between episodes; give it dtype=float")


def of_scalars(tracer: Tracer, scalars: Sequence[Any], shape: tuple[int, ...], dtype: type | None = None) -> Array:
    """A new array."""
    if not all(map(is_scalar, scalars)):
        raise Unsupported("an array has entries that are not plain numbers")
    dtype = dtype or dtype_of(tracer, scalars)
    return tracer.own(Array(_boxed([as_kind(tracer, scalar, dtype) for scalar in scalars], shape), dtype))


def _flattened(tracer: Tracer, value: Any) -> tuple[list[Any], tuple[int, ...]]:
    if type(value) is Array:
        tracer.reads.append(id(value.owner))
        return list(value.cells.flat), value.cells.shape
    if type(value) is np.ndarray and value.size <= MAX_CELLS:
        return list(value.flat), value.shape
    if not isinstance(value, list | tuple | range):
        return [value], ()
    rows = [_flattened(tracer, row) for row in containers.items(tracer, value)]
    if len({shape for _, shape in rows}) > 1:
        raise Deferred
    return [scalar for row, _ in rows for scalar in row], (len(rows), *(rows[0][1] if rows else ()))


def new(tracer: Tracer, value: Any, dtype: type | None = None) -> Array:
    """`np.array(value, dtype)`."""
    return of_scalars(tracer, *_flattened(tracer, value), dtype)


def as_array(tracer: Tracer, value: Any) -> Array:
    if type(value) is Array:
        tracer.reads.append(id(value.owner))
        return value
    return new(tracer, value)


def _result(tracer: Tracer, cells: Any) -> Any:
    cells = np.asarray(cells, dtype=object)
    made = of_scalars(tracer, list(cells.flat), cells.shape)
    return made if cells.ndim else made.cells[()]


def operand(tracer: Tracer, value: Any) -> np.ndarray:
    """The cells of an operand. A lone number may be an int in some episodes and a float in others."""
    if type(value) is Number:
        return _boxed([replace(value, kinds=frozenset(np.dtype(kind).type for kind in value.kinds))], ())
    return as_array(tracer, value).cells


def each(tracer: Tracer, function: Callable[..., Any], *values: Any) -> Any:
    """A function of scalars, broadcast over arrays."""
    grids = operations.natively(np.broadcast_arrays, *(operand(tracer, value) for value in values))
    results = [function(*scalars) for scalars in zip(*(grid.flat for grid in grids), strict=True)]
    return _result(tracer, _boxed(results, grids[0].shape)) if grids[0].ndim else results[0]


def reduce(tracer: Tracer, function: Callable[[list[Any]], Any], value: Any, axis: int | None = None) -> Any:
    """A function of a list of scalars, applied to the whole array or along one axis."""
    cells = as_array(tracer, value).cells
    if not cells.size or not (axis is None or type(axis) is int):
        raise Unsupported("it reduces an empty array, or several axes")
    cells = cells.ravel() if axis is None else operations.natively(np.moveaxis, cells, axis, -1)
    rows = cells.reshape(-1, cells.shape[-1])
    return _result(tracer, _boxed([function(list(row)) for row in rows], cells.shape[:-1]))


def total(tracer: Tracer, scalars: Sequence[Any], symbol: str = "+") -> Any:
    """The sum or product of scalars, which counts bools as ints."""
    start = np.int64(symbol == "*")
    return functools.reduce(lambda a, b: operations.binary(tracer, symbol, a, b), scalars, start)


def matmul(tracer: Tracer, left: Any, right: Any) -> Any:
    a, b = as_array(tracer, left), as_array(tracer, right)
    if {a.cells.ndim, b.cells.ndim} - {1, 2} or a.dtype is b.dtype is np.bool_:
        raise Unsupported("it multiplies arrays that are not vectors or matrices of numbers")
    if a.cells.shape[-1] != len(b.cells):
        raise Deferred
    sums = [
        total(tracer, [operations.binary(tracer, "*", x, y) for x, y in zip(row, column, strict=True)])
        for row in np.atleast_2d(a.cells)
        for column in np.atleast_2d(b.cells.T)
    ]
    return _result(tracer, _boxed(sums, a.cells.shape[:-1] + b.cells.shape[1:]))


def looked_up(tracer: Tracer, table: np.ndarray, index: Op, kinds: frozenset[type]) -> Number:
    """An entry of a flat float64 table that stands for numbers of these types."""
    op = tracer.graph.gather(table, index)
    if kinds <= numbers.FLOATS:
        return Number(op, kinds)
    bounded = table[np.isfinite(table)]
    return Number(~op.equals(0) if kinds <= numbers.BOOLS else op, kinds, int(bounded.min()), int(bounded.max()))


def _leading(tracer: Tracer, shape: tuple[int, ...], key: Any) -> tuple[Number, tuple[int, ...]]:
    """For a key of ints, the position of the block that it picks, and the shape of a block."""
    indices = key if type(key) is tuple else (key,)
    if len(indices) > len(shape) or any(
        not is_scalar(i) or numbers.lift(tracer, i).kinds & numbers.BOOLS for i in indices
    ):
        raise Unsupported("it indexes an array with something other than ints")
    block: Any = 0
    for index, length in zip(indices, shape, strict=False):
        at = containers.position(tracer, numbers.lift(tracer, index), length)
        block = numbers.binary(tracer, "+", numbers.binary(tracer, "*", block, length), at)
    return block, shape[len(indices) :]


def get(tracer: Tracer, array: Array | np.ndarray, key: Any) -> Any:
    """`array[key]`."""
    if isinstance(array, np.ndarray):
        block, shape = _leading(tracer, array.shape, key)
        if array.dtype.type not in DTYPES or not array.size or not is_scalar(abs(array).max()):
            raise Unsupported(f"it indexes an array of {array.dtype}")
        table, size = tracer.flat(array), int(np.prod(shape))
        kinds = frozenset([array.dtype.type])
        cells = [looked_up(tracer, table, block.real * size + offset, kinds) for offset in range(size)]
        return Array(_boxed(cells, shape), array.dtype.type) if shape else cells[0]
    tracer.reads.append(id(array.owner))
    if tracer.is_known(key):
        found = operations.natively(array.cells.__getitem__, plain(key))
        return Array(found, array.dtype, array.owner) if isinstance(found, np.ndarray) else found
    block, shape = _leading(tracer, array.cells.shape, key)
    columns = array.cells.reshape(-1, int(np.prod(shape))).T
    cells = [containers.among(tracer, block, column) for column in columns]
    if shape:
        tracer.births.pop(id(array.owner), None)  # The result is a view, but of which row is not known.
    return Array(_boxed(cells, shape), array.dtype) if shape else cells[0]


def put(tracer: Tracer, array: Array, key: Any, value: Any) -> None:
    """`array[key] = value`."""
    flag, cells = tracer.changing(array.owner), array.cells
    given = tracer.per_case(lambda option: new(tracer, option, array.dtype), value)
    if type(given) is not Array:
        raise Unsupported("it stores what may not be a number in an array")
    stored = given.cells if given.cells.ndim else given.cells[()]
    if tracer.is_known(key):
        targets = [(flag, plain(key))]
    else:
        block, shape = _leading(tracer, cells.shape, key)
        slots = np.ndindex(cells.shape[: cells.ndim - len(shape)])
        targets = [(flag & operations.equal(tracer, block, at), slot) for at, slot in enumerate(slots)]
    for where, slot in targets:
        if given.cells.ndim > np.ndim(operations.natively(np.empty(cells.shape).__getitem__, slot)):
            raise Deferred
        changed = cells.copy()
        operations.natively(changed.__setitem__, slot, stored)
        merged = [tracer.merge(where, after, before) for after, before in zip(changed.flat, cells.flat, strict=True)]
        cells[...] = _boxed(merged, cells.shape)
