"""Helpers that declare the usual memories as ordinary nodes.

A memory includes the current value of its source. A decision made before the source is known observes `prev_<name>`.
"""

from __future__ import annotations

import numbers
from collections.abc import Callable, Sequence
from typing import Any

from semnet.errors import Location, ModelError, Problem
from semnet.model.declaration import Function
from semnet.model.distributions import Bernoulli, Categorical, Normal
from semnet.model.net import NO_INITIAL, Net, names
from semnet.model.nodes import PREVIOUS, Body, Derived, Kind, Node
from semnet.model.spaces import BOOLEAN, Product, Real, Space, Vector, or_none


def window(net: Net, name: str, of: str | Sequence[str], length: int | None, *, initial: Any = None) -> None:
    """The last `length` values of a node, oldest first, padded with `initial`. Several nodes give tuples."""
    sources, where = names(of), Location.of_caller()

    def build(spaces: Sequence[Space], horizon: int) -> Node:
        entry = spaces[0] if isinstance(of, str) else Product(*spaces)
        size = horizon if length is None else length

        def shift(earlier: Any, *now: Any) -> tuple[Any, ...]:
            return (*earlier[1:], now[0] if isinstance(of, str) else now)

        space = Vector(size, or_none(entry) if initial is None else entry)
        return _node(name, "deterministic", space, where, shift, (PREVIOUS + name, *sources), (initial,) * size)

    net.derive(Derived(name, sources, where, build))


def perfect_recall(net: Net, name: str, of: str | Sequence[str]) -> None:
    """Every value so far of one node or several, padded to the horizon with None."""
    window(net, name, of, None)


def moving_average(net: Net, name: str, of: str, weight: float | str, *, initial: Any = 0.0) -> None:
    """An average that gives the newest value the share `weight`: a number, or the name of a parameter."""
    if not isinstance(weight, str):
        _require(0 <= weight <= 1, name, f"a weight from 0 to 1, not {weight!r}")

    def average(earlier: float, now: float, share: Any = weight) -> float:
        return (1 - share) * earlier + share * now

    net.deterministic(Real(), initial=initial, name=name, parents=[PREVIOUS + name, of, *_named(weight)])(average)


def noisy(net: Net, name: str, of: str, noise: float | str, *, initial: Any = NO_INITIAL) -> None:
    """A faulty reading of a node. `noise` is a number, or the name of a parameter.

    For a real node it is the standard deviation. For a finite node it is the probability that the reading is one
    of the other values, all equally likely.
    """
    where = Location.of_caller()

    def build(spaces: Sequence[Space], horizon: int) -> Node:
        labels = tuple(spaces[0].values()) if spaces[0].finite else ()

        def blur(value: float, sd: Any = noise) -> Normal:
            return Normal(value, sd)

        def confuse(value: Any, error: Any = noise) -> Categorical:
            return Categorical({label: 1 - error if label == value else error / (len(labels) - 1) for label in labels})

        space, function = (spaces[0], confuse) if labels else (Real(), blur)
        return _node(name, "chance", space, where, function, (of, *_named(noise)), initial)

    net.derive(Derived(name, (of,), where, build))


def sampled(net: Net, name: str, of: str, *, every: int | None = None, probability: float | str | None = None) -> None:
    """The value that a node had when last looked at: `every` so many stages, or with a `probability` at each.

    It is None until the first look. With `probability`, the node `<name>_looks` says whether the player looks.
    """
    _require((every is None) != (probability is None), name, "either every= or probability=")
    _require(every is None or (isinstance(every, numbers.Integral) and every > 0), name, "every= of 1 or more")
    where = Location.of_caller()
    trigger = "stage" if every else f"{name}_looks"
    if probability is not None:
        net.chance(BOOLEAN, name=trigger, parents=_named(probability))(lambda p=probability: Bernoulli(p))

    def hold(earlier: Any, now: Any, cue: Any) -> Any:
        return now if (cue % every == 0 if every else cue) else earlier

    def build(spaces: Sequence[Space], horizon: int) -> Node:
        space = spaces[0] if every else or_none(spaces[0])
        return _node(name, "deterministic", space, where, hold, (PREVIOUS + name, of, trigger), None)

    net.derive(Derived(name, (of,), where, build))


def _named(setting: float | str) -> list[str]:
    return [setting] if isinstance(setting, str) else []


def _require(holds: bool, name: str, needs: str) -> None:
    if not holds:
        raise ModelError(Problem(Location.of_caller(), f"the memory {name!r} needs {needs}.", (), "Correct it."))


def _node(
    name: str,
    kind: Kind,
    space: Space,
    where: Location,
    function: Callable[..., Any],
    parents: tuple[str, ...],
    initial: Any,
) -> Node:
    start = None if initial is NO_INITIAL else Function.giving(initial, where).resolve(())
    return Node(name, kind, space, where, Body(function, parents, where), start, starts_as_none=initial is None)
