"""Helpers that declare what one member of a population reads of the others.

The net declares one member, and `net.iterate(horizon, population=n)` makes n of them.
"""

import numbers
from collections.abc import Callable, Sequence
from typing import Any

from semnet.errors import Location, mistake
from semnet.model.declaration import Derived, Draft, checked_names
from semnet.model.members import MAX_MEMBERS, Index, Nearest, Total
from semnet.model.net import Net, declares
from semnet.model.nodes import Body, Node
from semnet.model.spaces import Finite, Integer, Real, Space, Vector

MAX_GROUPS = 2**20


@declares
def index(net: Net, name: str) -> None:
    """The member's own number, from 0. It is fixed, so initial values may read it.

    >>> import semnet as sn
    >>> net = Net()
    >>> index(net, "seat")
    >>> net.reward("guest", name="view")(lambda seat: seat) and None
    >>> sn.evaluate(net.iterate(population=5))["guest"].value
    2.0
    """
    where = Location.of_caller()
    node = Node(name, "deterministic", Integer(0, MAX_MEMBERS - 1), where, Body(Index(), (), where))
    net.derive(Derived(name, "stage", where, lambda spaces, horizon: Draft(node, {})))


@declares
def total(net: Net, name: str, of: str, *, group: str | None = None) -> None:
    """The sum of a node over all members, this one included. With `group`, over those who share that node's value."""
    _declare(net, name, Total(False, group is not None), Real(), [of], group)


@declares
def mean(net: Net, name: str, of: str, *, group: str | None = None) -> None:
    """The mean of a node over the members that `total` adds up."""
    _declare(net, name, Total(True, group is not None), Real(), [of], group)


@declares
def nearest(
    net: Net,
    name: str,
    along: str,
    *,
    reach: float,
    behind: bool = False,
    reads: str | Sequence[str] = (),
    group: str | None = None,
    offset: int = 0,
    ring: float | None = None,
) -> None:
    """A vector: the distance to the next member by the node `along`, and then that member's values of `reads`.

    With `group`, only those count whose value of that node is `offset` places on from this member's. `ring` is the
    length after which positions repeat. With nobody within `reach`, it is `reach` and this member's own values.
    """
    where = Location.of_caller()
    require = _requiring(name, where)
    require(reach in Real(0) and reach > 0, "a positive, finite reach", reach)
    require(ring is None or (ring in Real(0) and ring > 0), "a ring of positive, finite length", ring)
    require(offset in Integer(-MAX_GROUPS, MAX_GROUPS), "a whole number as its offset", offset)
    require(not offset or group is not None, "group= to go with its offset", group)
    read = checked_names(reads, "reads=", where)
    reading = Nearest(float(reach), bool(behind), group is not None, int(offset), ring and float(ring))
    _declare(net, name, reading, Vector(1 + len(read)), [along, *read], group)


def _requiring(name: str, where: Location) -> Callable[[bool, str, Any], None]:
    def require(holds: bool, needed: str, given: Any) -> None:
        if not holds:
            raise mistake(f"{name!r} needs {needed}.", needed, repr(given), "Give it that.", where)

    return require


def _is_numeric(space: Space) -> bool:
    if isinstance(space, Finite):
        return all(isinstance(label, numbers.Real) for label in space.labels)
    return isinstance(space, Real | Integer)


def _declare(net: Net, name: str, reading: Total | Nearest, space: Space, read: list[str], group: str | None) -> None:
    where = Location.of_caller()
    require, sources = _requiring(name, where), read if group is None else [*read, group]

    def draft(spaces: Sequence[Space], horizon: int) -> Draft:
        for source, held in zip(read, spaces, strict=False):
            require(_is_numeric(held), f"a number in {source!r}", held)
        if group is not None:
            few = isinstance(spaces[-1], Finite | Integer) and spaces[-1].size <= MAX_GROUPS
            require(few, f"a Finite or Integer group of at most {MAX_GROUPS:,} values", spaces[-1])
        # Reading the stage keeps the node from being worked out before play, when the others are not yet known.
        return Draft(Node(name, "deterministic", space, where, Body(reading, ("stage", *sources), where)), {})

    net.derive(Derived(name, sources, where, draft))
