"""Tuples, lists, dictionaries and iterators whose entries, or whose keys, are not known yet."""

import builtins
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from semnet.compiler import arrays, numbers, operations
from semnet.compiler.graph import Op
from semnet.compiler.numbers import Number, is_scalar
from semnet.compiler.paths import Deferred, Unsupported
from semnet.compiler.values import MAX_CASES, Array, Cases, Guarded, Stream

if TYPE_CHECKING:
    from semnet.compiler.tracer import Tracer

DICTS = (dict, getattr(builtins, "frozendict", dict))
"""Python 3.14 has no frozendict."""

MAX_ENTRIES = 20_000
_SELECT_UP_TO = 8
"""Picking among this many constants by comparisons is quicker than reading them from memory."""


def guard(flag: Op, entry: Any) -> list[Any]:
    """An entry that is there only where a flag holds, as a list of none or one."""
    flag, value = (flag & entry.guard, entry.value) if type(entry) is Guarded else (flag, entry)
    return [Guarded(flag, value)] if flag.name != "flag" else [value] * flag.data


def guarded(tracer: Tracer, value: Any) -> list[tuple[Op, Any]]:
    """Each entry of an iterable, with the flag of the episodes in which it is there."""
    return [(e.guard, e.value) if type(e) is Guarded else (tracer.graph.true, e) for e in entries(tracer, value)]


def entries(tracer: Tracer, value: Any) -> list[Any]:
    """What iterating over a value gives. Some entries may be `Guarded`."""
    if type(value) is Cases:
        rows = [(flag, row) for flag, option in value.options for _, row in tracer.where(flag, entries, tracer, option)]
        if len({len(row) for _, row in rows}) == 1 and not any(type(e) is Guarded for _, row in rows for e in row):
            return [_one_of(tracer, [(flag, row[at]) for flag, row in rows]) for at in range(len(rows[0][1]))]
        return [kept for flag, row in rows for entry in row for kept in guard(flag, entry)]
    if type(value) is Stream:
        if value.used:
            raise Unsupported("it uses an iterator twice")
        require_fresh(tracer, value)
        value.used = True
        return list(value.entries)
    if type(value) is Array:
        return [arrays.get(tracer, value, position) for position in range(len(value.cells))]
    if type(value) is Number or value is None:
        raise Deferred
    if isinstance(value, Iterator) or not (
        type(value) in (list, dict) or isinstance(value, tuple) or tracer.is_known(value)
    ):
        raise Unsupported(f"it iterates over {tracer.describe(value)}")
    tracer.reads.append(id(value))
    return listed(value)


def listed(iterable: Any) -> list[Any]:
    """The entries of a plain iterable, if they are few enough to unroll."""
    found = operations.natively(lambda: list(itertools.islice(iterable, MAX_ENTRIES + 1)))
    if len(found) > MAX_ENTRIES:
        raise Unsupported(f"it loops more than {MAX_ENTRIES:,} times")
    return found


def items(tracer: Tracer, value: Any) -> list[Any]:
    """The entries of an iterable whose length is the same in every episode."""
    found = entries(tracer, value)
    if any(type(entry) is Guarded for entry in found):
        raise Unsupported("the length of a sequence differs between episodes")
    return found


def stream(tracer: Tracer, produce: Callable[[], Sequence[Any]]) -> Stream:
    """A lazy iterator, worked out now. That is sound while nothing that it reads changes, and it changes nothing."""
    older, reads, writes = set(tracer.births), len(tracer.reads), len(tracer.writes)
    found = produce()
    if not older.isdisjoint(tracer.writes[writes:]):
        raise Unsupported("a generator changes an object outside it")
    return Stream(found, frozenset(tracer.reads[reads:]), len(tracer.writes))


def opened(tracer: Tracer, value: Any) -> Stream:
    """The stream that a loop over a value follows."""
    reads = len(tracer.reads)
    return Stream(entries(tracer, value), frozenset(tracer.reads[reads:]), len(tracer.writes))


def require_fresh(tracer: Tracer, iterator: Stream) -> None:
    if not iterator.watched.isdisjoint(tracer.writes[iterator.writes_before :]):
        raise Unsupported("it changes what it is looping over")
    iterator.writes_before = len(tracer.writes)
    tracer.reads += iterator.watched


def pairs(tracer: Tracer, value: Any) -> list[tuple[Any, Any]]:
    """The keys and values that `dict(value)` would have."""
    if type(value) is Cases:
        raise Unsupported("it unpacks a dictionary that differs between episodes")
    if isinstance(value, Mapping):
        return [(key, value[key]) for key in entries(tracer, value)]
    found = [tuple(items(tracer, entry)) for entry in items(tracer, value)]
    if any(len(pair) != 2 for pair in found):
        raise Deferred
    return [(key, entry) for key, entry in found]


def dictionary(tracer: Tracer, given: Sequence[tuple[Any, Any]]) -> dict[Any, Any]:
    made = tracer.own({})
    for key, value in given:
        insert(tracer, made, key, value)
    return made


def insert(tracer: Tracer, mapping: dict[Any, Any], key: Any, value: Any) -> None:
    """`mapping[key] = value` for a key that is expected to be new. Keys that vary are kept distinct by deferring."""
    if tracer.changing(mapping) is not tracer.graph.true:
        raise Unsupported("the keys of a dictionary differ between episodes")
    require_hashable(tracer, key)
    if not (tracer.is_known(key) and tracer.has_known_keys(mapping)):
        tracer.defers_often = True
        tracer.defer_if(tracer.graph.any(match for match, _ in _matches(tracer, mapping, key)))
    operations.natively(mapping.__setitem__, key, value)


def extend(tracer: Tracer, target: Any, added: Sequence[Any]) -> None:
    flag = tracer.changing(target)
    kept = [each for entry in added for each in guard(flag, entry)]
    if type(target) is list:
        target += kept
    else:
        target.update(tracer.known_call(set, tuple(kept)))


def contains(tracer: Tracer, container: Any, value: Any) -> Op:
    if tracer.is_known(container) and (type(value) is Cases or tracer.is_known(value)):
        return operations.truth(tracer, tracer.per_case(lambda v: _contains_known(tracer, container, v), value))
    if isinstance(container, str | bytes | Array | np.ndarray) or type(container) not in (
        list,
        tuple,
        dict,
        set,
        frozenset,
        range,
        Cases,
        Stream,
    ):
        raise Unsupported(f"it searches {tracer.describe(container)}")
    if type(container) is Cases:
        found = tracer.per_case(lambda option: Number.of_flag(contains(tracer, option, value)), container)
        return operations.truth(tracer, found)
    if type(container) in (dict, set, frozenset):
        require_hashable(tracer, value)
    return tracer.graph.any(flag & operations.equal(tracer, entry, value) for flag, entry in guarded(tracer, container))


def _contains_known(tracer: Tracer, container: Any, value: Any) -> Any:
    if tracer.is_known(value):
        return tracer.known_call(lambda haystack, needle: needle in haystack, container, value)
    return Number.of_flag(contains(tracer, container, value))


def require_hashable(tracer: Tracer, key: Any) -> None:
    for _, option in tracer.options(key):
        if type(option) is tuple:
            for entry in option:
                require_hashable(tracer, entry)
        elif type(option) is not Number and (not tracer.is_known(option) or type(option) in (list, dict, set, Array)):
            raise Unsupported(f"it uses {tracer.describe(option)} as a key")


def position(tracer: Tracer, index: Number, length: int) -> Number:
    """An index as a position from 0, deferring the episodes in which it is out of range."""
    if not index.whole or np.bool_ in index.kinds:
        raise Unsupported("it indexes with what may not be an int")
    op = index.real
    if index.low < -length:
        tracer.defer_if(op < -length)
    if index.high >= length:
        tracer.defer_if(op >= length)
    if index.low < 0:
        return Number((op < 0).choose(op + length, op), numbers.INT, 0, length - 1)
    return Number(op, numbers.INT, index.low, min(index.high, length - 1))


def among(tracer: Tracer, at: Number, values: Sequence[Any]) -> Any:
    """`values[at]`, for a position that is in range."""
    positions = range(int(at.low), int(at.high) + 1)
    if not positions:
        raise Deferred
    if len(positions) > MAX_ENTRIES:
        raise Unsupported(f"it picks among more than {MAX_ENTRIES:,} values")
    chosen = [values[position] for position in positions]
    kinds = frozenset(map(type, chosen))
    if kinds == {int} and chosen == list(range(chosen[0], chosen[0] + len(chosen))) and is_scalar(chosen[0]):
        return numbers.binary(tracer, "+", at, chosen[0] - positions[0])
    if len(chosen) > _SELECT_UP_TO and kinds <= numbers.KINDS and all(map(is_scalar, chosen)):
        return arrays.looked_up(tracer, np.array(chosen, dtype=float), at.real - positions[0], kinds)
    if len(chosen) > MAX_CASES:
        raise Unsupported(f"it picks among more than {MAX_CASES} values")
    flags = [at.real.equals(position) for position in positions]
    return _one_of(tracer, list(zip(flags, chosen, strict=True)))


def _one_of(tracer: Tracer, options: Sequence[tuple[Op, Any]]) -> Any:
    return tracer.cases([(flag & inner, value) for flag, option in options for inner, value in tracer.options(option)])


def get(tracer: Tracer, container: Any, key: Any) -> Any:
    """`container[key]`."""
    if type(container) is Cases or type(key) is Cases:
        return tracer.per_case(lambda option, chosen: get(tracer, option, chosen), container, key)
    if type(container) is Array or (type(container) is np.ndarray and not tracer.is_known(key)):
        return arrays.get(tracer, container, key)
    tracer.reads.append(id(container))
    if type(container) is list and id(container) in tracer.births:
        items(tracer, container)
    plain = type(container) in (list, dict) or isinstance(container, tuple)
    if type(container) is dict and not tracer.has_known_keys(container):
        return look_up(tracer, container, key, None)
    if tracer.is_known(key) and (plain or tracer.is_known(container)):
        found = operations.natively(lambda: container[arrays.plain(key)])
        return tracer.own(found) if type(container) is list and type(key) is slice else found
    if type(container) in DICTS:
        return look_up(tracer, container, key, None)
    if (plain or type(container) in (range, str)) and type(key) is Number:
        return among(tracer, position(tracer, key, len(container)), container)
    if container is None:
        raise Deferred
    raise Unsupported(f"it indexes {tracer.describe(container)} with {tracer.describe(key)}")


def _matches(tracer: Tracer, mapping: dict[Any, Any], key: Any) -> list[tuple[Op, Any]]:
    require_hashable(tracer, key)
    if len(mapping) > MAX_CASES:
        raise Unsupported(f"it searches a dictionary of more than {MAX_CASES} keys")
    return [(operations.equal(tracer, known, key), known) for known in entries(tracer, mapping)]


def look_up(tracer: Tracer, mapping: dict[Any, Any], key: Any, default: tuple[Any] | None) -> Any:
    """`mapping[key]`, or `mapping.get(key, *default)`."""
    options = [(flag, mapping[known]) for flag, known in _matches(tracer, mapping, key)]
    missing = ~tracer.graph.any(flag for flag, _ in options)
    if default is None:
        tracer.defer_if(missing)
    return _one_of(tracer, [*options, *((missing, value) for value in default or ())])


def put(tracer: Tracer, container: Any, key: Any, value: Any) -> None:
    """`container[key] = value`."""
    if type(container) is Cases or type(key) is Cases:
        tracer.per_case(lambda option, chosen: put(tracer, option, chosen, value), container, key)
        return
    if type(container) is Array:
        arrays.put(tracer, container, key, value)
        return
    flag = tracer.changing(container)
    if type(container) is list and type(key) is not slice and len(items(tracer, container)):
        at = position(tracer, numbers.lift(tracer, key), len(container))
        targets = [(operations.equal(tracer, at, slot), slot) for slot in range(len(container))]
    elif type(container) is dict:
        fixed = tracer.has_known_keys(container)
        if not container or not fixed or (tracer.is_known(key) and (flag is tracer.graph.true or key not in container)):
            insert(tracer, container, key, value)
            return
        targets = _matches(tracer, container, key)
        missing = ~tracer.graph.any(match for match, _ in targets)
        tracer.defers_often |= missing is not tracer.graph.false
        tracer.defer_if(missing)
    else:
        raise Unsupported(f"it assigns to a part of {tracer.describe(container)}")
    for match, slot in targets:
        container[slot] = tracer.merge(flag & match, value, container[slot])
