"""The points of a sweep: every combination of the varied values, with every seed."""

import itertools
import math
from collections import Counter
from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from semnet.errors import ModelError, SolverError
from semnet.solving.concept import require_whole
from semnet.storage.digests import Opaque, label_key

MAX_POINTS = 100_000


class Axis(NamedTuple):
    """Parameters that take each of the values together."""

    names: tuple[str, ...]
    values: tuple[Any, ...]

    @property
    def title(self) -> str:
        return " = ".join(self.names)


@dataclass(frozen=True)
class Plan:
    """Points are numbered as the digits of a counter are: seeds change fastest, and the first axis slowest."""

    axes: tuple[Axis, ...]
    seeds: tuple[int, ...]

    @property
    def names(self) -> list[str]:
        return [name for axis in self.axes for name in axis.names]

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(len(axis.values) for axis in self.axes)

    def __len__(self) -> int:
        return math.prod(self.shape) * len(self.seeds)

    def setting(self, point: int) -> int:
        """The number that the points with the same parameters share."""
        return point // len(self.seeds)

    def seed(self, point: int) -> int:
        return self.seeds[point % len(self.seeds)]

    def parameters(self, setting: int) -> dict[str, Any]:
        places = zip(self.axes, np.unravel_index(setting, self.shape), strict=True)
        return {name: axis.values[place] for axis, place in places for name in axis.names}


def plan_of(vary: Mapping[Any, Iterable[Any]], seeds: int | Iterable[int]) -> Plan:
    """The checked plan for the arguments of `sweep`."""
    if not isinstance(vary, Mapping) or not vary:
        raise ModelError(f"A sweep needs values by parameter, such as {{'p3': [0.5, 1.0]}}, not {vary!r}.")
    if not isinstance(seeds, Iterable):
        require_whole("seeds", seeds, 1)
        seeds = range(seeds)
    listed = _distinct("seeds", seeds)
    for seed in listed:
        require_whole("A seed", seed, 0)
    plan = Plan(tuple(_axis(key, values) for key, values in vary.items()), listed)
    for name in _repeated(plan.names):
        raise ModelError(f"{name!r} is varied twice.")
    if (count := math.prod(plan.shape) * len(listed)) > MAX_POINTS:
        raise SolverError(f"A sweep has at most {MAX_POINTS:,} points, and this has {count:,}.")
    return plan


def _axis(key: Any, values: Iterable[Any]) -> Axis:
    names = key if isinstance(key, tuple) else (key,)
    if not names or not all(isinstance(name, str) for name in names):
        raise ModelError(f"What is varied must be a parameter's name, or a tuple of names, not {key!r}.")
    return Axis(names, _distinct(repr(key), values))


def _distinct(what: str, given: Any) -> tuple[Any, ...]:
    if isinstance(given, str | bytes | Set | Mapping) or not np.iterable(given):
        raise ModelError(f"{what} needs a list of values, not {given!r}.")
    values = tuple(v.item() if isinstance(v, np.generic) else v for v in itertools.islice(given, MAX_POINTS + 1))
    if not values:
        raise ModelError(f"{what} has no values.")
    if len(values) > MAX_POINTS:
        raise SolverError(f"A sweep has at most {MAX_POINTS:,} points, and {what} alone has more values.")
    try:
        keys = [label_key(value) for value in values]
    except Opaque as obstacle:
        raise ModelError(f"The values of {what} cannot be told apart, as they reach {obstacle}.") from None
    for key in _repeated(keys):
        raise ModelError(f"{what} has the value {values[keys.index(key)]!r} twice.")
    return values


def _repeated(words: list[str]) -> list[str]:
    return [word for word, times in Counter(words).items() if times > 1]
