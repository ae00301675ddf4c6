"""Helpers that declare the usual memories as ordinary nodes.

A memory includes the current value of its source. A decision made before the source is known observes `prev_<name>`.
"""

import numbers
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from semnet.errors import Location, mistake
from semnet.model.declaration import NO_INITIAL, Derived, Draft, Function, as_now, names
from semnet.model.distributions import Bernoulli, Categorical, MultivariateNormal, Normal
from semnet.model.net import Net, declares
from semnet.model.nodes import PREVIOUS, Kind, Node
from semnet.model.spaces import BOOLEAN, Finite, Integer, Product, Real, Space, Vector, or_none

MAX_LENGTH = 10_000
MAX_CONFUSED_VALUES = 4096


@declares
def window(net: Net, name: str, of: str | Sequence[str], length: int | None, *, initial: Any = None) -> None:
    """The last `length` values of a node, oldest first, padded with `initial`. Several nodes give tuples.

    >>> net = Net()
    >>> @net.chance(BOOLEAN)
    ... def rain():
    ...     return Bernoulli(0.5)
    >>> window(net, "week", "rain", 7)
    >>> net.iterate(horizon=30).space("week")
    Vector(7, Finite(False, True, None))
    """
    memory, single, of = _Memory(net, name), isinstance(of, str), as_now(of)

    def shift(earlier: Any, *now: Any) -> tuple[Any, ...]:
        return (*earlier[1:], now[0] if single else now)

    def draft(spaces: Sequence[Space], horizon: int) -> Draft:
        size = horizon if length is None else length
        memory.require(size in Integer(1, MAX_LENGTH), f"a length from 1 to {MAX_LENGTH:,}", size)
        entry = spaces[0] if single else Product(*spaces)
        space = Vector(int(size), or_none(entry) if initial is None else entry)
        return memory.node("deterministic", space, shift, [PREVIOUS + name, *names(of)], (initial,) * int(size))

    memory.declare(of, draft)


@declares
def perfect_recall(net: Net, name: str, of: str | Sequence[str]) -> None:
    """Every value so far of one node or several, oldest first, after as many `None` as fill it to the horizon."""
    window(net, name, of, None)


@declares
def moving_average(net: Net, name: str, of: str, weight: float | str, *, initial: Any = 0.0) -> None:
    """An average that gives the newest value the share `weight`: a number, or the name of a parameter."""
    memory = _Memory(net, name)

    def average(earlier: Any, now: Any, share: Any = weight) -> Any:
        return (1 - share) * earlier + share * now

    def draft(spaces: Sequence[Space], horizon: int) -> Draft:
        memory.require(isinstance(weight, str) or weight in Real(0, 1), "a weight from 0 to 1", weight)
        memory.require(initial is not None, "an initial number", initial)
        space, start = memory.numbers_like(spaces[0]), initial
        if isinstance(space, Vector) and initial in Real():
            start = (initial,) * len(space.parts)
        return memory.node("deterministic", space, average, [PREVIOUS + name, of, *_named(weight)], start)

    memory.declare([of], draft)


@declares
def noisy(net: Net, name: str, of: str, noise: float | str, *, initial: Any = NO_INITIAL) -> None:
    """A faulty reading of a node. `noise` is a number, or the name of a parameter.

    For a finite node it is the probability that the reading is one of the other values, all equally likely. For
    any other it is the standard deviation of a normal error in each number.
    """
    memory = _Memory(net, name)

    def blur(value: float, sd: Any = noise) -> Normal:
        return Normal(value, sd)

    def blur_each(value: Any, sd: Any = noise) -> MultivariateNormal:
        return MultivariateNormal(value, sd * sd * np.eye(len(value)))

    def draft(spaces: Sequence[Space], horizon: int) -> Draft:
        source, parents = spaces[0], [of, *_named(noise)]
        levels = Real(0, 1) if source.finite else Real(0)
        memory.require(isinstance(noise, str) or noise in levels, f"noise in {levels!r}", noise)
        if not source.finite:
            space = memory.numbers_like(source)
            return memory.node("chance", space, blur_each if isinstance(space, Vector) else blur, parents, initial)
        memory.require(2 <= source.size <= MAX_CONFUSED_VALUES, f"2 to {MAX_CONFUSED_VALUES:,} values", source)
        labels = tuple(source.values())

        def confuse(value: Any, error: Any = noise) -> Categorical:
            return Categorical({label: 1 - error if label == value else error / (len(labels) - 1) for label in labels})

        return memory.node("chance", source, confuse, parents, initial)

    memory.declare([of], draft)


@declares
def sampled(net: Net, name: str, of: str, *, every: int | None = None, probability: float | str | None = None) -> None:
    """The value that a node had when last looked at: `every` so many stages, or with a `probability` at each.

    It is None until the first look. With `probability`, the node `<name>_looks` says whether the player looks.
    """
    memory = _Memory(net, name)
    trigger = "stage" if probability is None else f"{name}_looks"
    if probability is not None:
        net.chance(BOOLEAN, name=trigger, parents=_named(probability))(lambda p=probability: Bernoulli(p))

    def hold(earlier: Any, now: Any, cue: Any) -> Any:
        return now if (cue % every == 0 if every else cue) else earlier

    def draft(spaces: Sequence[Space], horizon: int) -> Draft:
        memory.require((every is None) != (probability is None), "either every= or probability=", (every, probability))
        memory.require(every is None or every in Integer(1), "every= of 1 or more", every)
        space = spaces[0] if every else or_none(spaces[0])
        return memory.node("deterministic", space, hold, [PREVIOUS + name, of, trigger], None)

    memory.declare([of], draft)


def _named(setting: float | str) -> list[str]:
    return [setting] if isinstance(setting, str) else []


@dataclass
class _Memory:
    """One call of a helper."""

    net: Net
    name: str

    def __post_init__(self) -> None:
        self.where = Location.of_caller()
        self.require(isinstance(self.net, Net), "the net as its first argument", self.net)

    def require(self, holds: bool, expected: str, given: object) -> None:
        if not holds:
            what = f"the memory {self.name!r} cannot be built."
            raise mistake(what, expected, repr(given), "Correct it, or write the memory as a node.", self.where)

    def numbers_like(self, source: Space) -> Space:
        """The real numbers, or real vectors, that hold averages of a source's values."""
        if isinstance(source, Vector) and source.is_array:
            return Vector(len(source.parts))
        numeric = isinstance(source, Finite) and all(isinstance(label, numbers.Real) for label in source.labels)
        self.require(numeric or isinstance(source, Real | Integer), "a source of numbers or real vectors", source)
        return Real()

    def declare(self, sources: str | Sequence[str], draft: Callable[[Sequence[Space], int], Draft]) -> None:
        self.net.derive(Derived(self.name, sources, self.where, draft))

    def node(self, kind: Kind, space: Space, function: Callable[..., Any], parents: list[str], initial: Any) -> Draft:
        return Draft.of(Node(self.name, kind, space, self.where), initial, body=Function(function, parents, self.where))
