"""Python's functions of iterables, and the methods of lists, tuples and dictionaries, on traced values."""

import functools
import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from semnet.compiler import containers, numbers, operations
from semnet.compiler.graph import Op
from semnet.compiler.library import Model
from semnet.compiler.numbers import Number, is_scalar
from semnet.compiler.paths import Deferred, Unsupported
from semnet.compiler.values import UNBOUND, Array, Cases, Stream

if TYPE_CHECKING:
    from semnet.compiler.tracer import Tracer

MODELS: dict[Any, Model] = {}
METHODS: dict[tuple[type, str], Model] = {}

_MAX_RANGE, _MAX_SORTED = 256, 32


def _models(function: Any) -> Callable[[Model], Model]:
    return lambda model: MODELS.setdefault(function, model)


_models(list)(lambda tracer, x=(): tracer.own(containers.entries(tracer, x)))
_models(tuple)(lambda tracer, x=(): tracer.per_case(lambda option: tuple(containers.items(tracer, option)), x))
_models(set)(lambda tracer, x=(): tracer.own(tracer.known_call(set, tuple(containers.items(tracer, x)))))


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


@_models(dict.fromkeys)
def _from_keys(tracer: Tracer, keys: Any, value: Any = None, /) -> Any:
    return containers.dictionary(tracer, [(key, value) for key in containers.items(tracer, keys)])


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
    return Stream(found, frozenset(), 0, is_iterator=False)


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


@_models(filter)
def _filter(tracer: Tracer, function: Any, iterable: Any) -> Stream:
    def kept() -> list[Any]:
        found = []
        for flag, entry in containers.guarded(tracer, iterable):
            for inner, verdict in tracer.where(flag, tracer.call, bool if function is None else function, entry):
                found += containers.guard(flag & inner & operations.truth(tracer, verdict), entry)
        return found

    return containers.stream(tracer, kept)


@_models(next)
def _next(tracer: Tracer, iterator: Any, default: Any = UNBOUND, /) -> Any:
    if type(iterator) is not Stream or not iterator.is_iterator:
        raise Unsupported(f"it calls next on {tracer.describe(iterator)}")
    return _first(tracer, containers.guarded(tracer, iterator), default)


def _first(tracer: Tracer, options: Sequence[tuple[Op, Any]], default: Any = UNBOUND) -> Any:
    for flag, value in reversed(options):
        default = tracer.merge(flag, value, default)
    return tracer.bound(default)


@_models(functools.reduce)
def _reduce(tracer: Tracer, function: Any, iterable: Any, /, *initial: Any) -> Any:
    found = containers.stream(tracer, lambda: containers.items(tracer, iterable))
    if len(initial) > 1 or not (values := [*initial, *found.entries]):
        raise Deferred
    result = functools.reduce(functools.partial(tracer.call, function), values)
    containers.require_fresh(tracer, found)
    return result


@_models(sorted)
def sort(tracer: Tracer, iterable: Any, /, *, key: Any = None, reverse: Any = False) -> list[Any]:
    """`sorted`, by swapping neighbours, which is stable as Python's is."""
    values = containers.items(tracer, iterable)
    keys = values if key is None else [tracer.call(key, value) for value in values]
    descending = tracer.known_call(operator.index, reverse)
    if tracer.is_known(tuple(keys)):
        order = operations.natively(sorted, range(len(keys)), key=keys.__getitem__, reverse=descending)
        return tracer.own([values[position] for position in order])
    if len(values) > _MAX_SORTED:
        raise Unsupported(f"it sorts more than {_MAX_SORTED} values")
    _require_order(tracer, tuple(keys))
    columns = [values] if key is None else [values, keys]
    for end in range(1, len(values)):
        for at in range(end, 0, -1):
            swap = operations.truth(
                tracer, operations.binary(tracer, ">" if descending else "<", keys[at], keys[at - 1])
            )
            for column in columns:
                a, b = column[at - 1 : at + 1]
                column[at - 1 : at + 1] = tracer.merge(swap, b, a), tracer.merge(swap, a, b)
    return tracer.own(values)


def _require_order(tracer: Tracer, key: Any) -> None:
    """Where values have no total order, the result would depend on the algorithm."""
    for _, option in tracer.options(key):
        if type(option) is tuple:
            for entry in option:
                _require_order(tracer, entry)
        elif type(option) is not str:
            numbers.not_nan(tracer, option)


def _fold(tracer: Tracer, symbol: str, iterable: Any, start: Any) -> Any:
    for flag, entry in containers.guarded(tracer, iterable):
        for inner, value in tracer.where(flag, operations.binary, tracer, symbol, start, entry):
            start = tracer.merge(flag & inner, value, start)
    return start


@_models(sum)
def _sum(tracer: Tracer, iterable: Any, /, start: Any = 0) -> Any:
    found = tracer.own(containers.entries(tracer, iterable))
    if tracer.is_known((found, start)):
        return tracer.known_call(sum, found, start)
    total = _fold(tracer, "+", found, start)
    rounds_twice = len(found) + bool(type(start) is not int or start) > 2
    if rounds_twice and type(total) is Number and float in total.kinds:
        return _compensated(tracer, found, start, total)
    return total


def _compensated(tracer: Tracer, found: list[Any], start: Any, total: Number) -> Number:
    """The sum with the rounding errors of its floats added back, as Python does."""
    running, lost = numbers.lift(tracer, start), tracer.graph.constant(0)
    for flag, entry in containers.guarded(tracer, found):
        term = numbers.lift(tracer, entry)
        a, b = running.real, flag.choose(term.real, 0)
        lost += (abs(a) < abs(b)).choose(b - (a + b) + a, a - (a + b) + b)
        running = Number(a + b, running.kinds | term.kinds)
    return replace(total, op=total.real + numbers.finite(tracer, lost))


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
    return _first(tracer, [(match, position) for position, match in enumerate(_matching(tracer, sequence, value))])


def _reshaping(method: Callable[..., Any], tracer: Tracer, target: list[Any], /, *args: Any) -> Any:
    """A method that moves the entries of a list without looking at them. Only its first argument is a position."""
    if tracer.changing(target) is not tracer.graph.true or not tracer.is_known(args[:1]):
        raise Unsupported(f"it calls .{method.__name__} of a list in a way that differs between episodes")
    containers.items(tracer, target)
    return operations.natively(method, target, *args)


def _sort_in_place(tracer: Tracer, target: list[Any], /, *, key: Any = None, reverse: Any = False) -> None:
    for position, value in enumerate(sort(tracer, target, key=key, reverse=reverse)):
        containers.put(tracer, target, position, value)


def _view(name: str, tracer: Tracer, mapping: dict[Any, Any]) -> Any:
    view = getattr(mapping, name)()
    if id(mapping) not in tracer.births:
        return view
    return Stream(list(view), frozenset([id(mapping)]), len(tracer.writes), is_iterator=False)


def _get(tracer: Tracer, mapping: dict[Any, Any], key: Any, default: Any = None) -> Any:
    def one(chosen: Any) -> Any:
        tracer.reads.append(id(mapping))
        containers.require_hashable(tracer, chosen)
        if tracer.is_known(chosen) and tracer.has_known_keys(mapping):
            return operations.natively(mapping.get, chosen, default)
        return containers.look_up(tracer, mapping, chosen, (default,))

    return tracer.per_case(one, key)


for _kind in containers.DICTS:
    METHODS |= {(_kind, name): functools.partial(_view, name) for name in ("keys", "values", "items")}
    METHODS[_kind, "get"] = _get
METHODS |= {(kind, "count"): _count for kind in (list, tuple)} | {(kind, "index"): _index for kind in (list, tuple)}
METHODS |= {(list, name): functools.partial(_reshaping, getattr(list, name)) for name in ("insert", "pop", "reverse")}
METHODS[list, "sort"] = _sort_in_place
METHODS[dict, "copy"] = _dict
METHODS[list, "copy"] = MODELS[list]
METHODS[list, "append"] = lambda tracer, target, entry: containers.extend(tracer, target, [entry])
METHODS[list, "extend"] = lambda tracer, target, more: containers.extend(
    tracer, target, containers.entries(tracer, more)
)
