"""The records that a declaration is made of."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from semnet.errors import Location
from semnet.model.spaces import Finite, Space

Kind = Literal["chance", "deterministic", "decision", "reward", "stop"]

PREVIOUS = "prev_"
RESERVED = ("stage", "horizon", "episode", "subject", "count")

UNKNOWN_SPACE = Finite(object())
"""Stands in for a space whose own mistake is already reported, so that checking can go on."""


class Unresolved(Exception):
    """Raised in place of a function whose own mistake is already reported."""


def unresolved() -> Any:
    raise Unresolved


def source_of(parent: str) -> str:
    """The node that a parent's value comes from: `x` for both `x` and `prev_x`."""
    return parent.removeprefix(PREVIOUS)


@dataclass(frozen=True, eq=False)
class Body:
    """A user's function and the names that it reads. The last of them are passed as `keywords`."""

    function: Callable[..., Any]
    parents: tuple[str, ...]
    where: Location
    keywords: tuple[str, ...] = ()

    def __call__(self, *values: Any) -> Any:
        if not self.keywords:
            return self.function(*values)
        split = len(values) - len(self.keywords)
        return self.function(*values[:split], **dict(zip(self.keywords, values[split:], strict=True)))

    def on(self, values: Mapping[str, Any]) -> Any:
        """The function's result, with its parents looked up by name."""
        return self(*[values[parent] for parent in self.parents])


@dataclass(frozen=True, eq=False)
class Node:
    """One node of a stage. A decision has `observes` where the others have a `body`."""

    name: str
    kind: Kind
    space: Space
    where: Location
    body: Body | None = None
    initial: Body | None = None
    starts_as_none: bool = False
    once: bool = False
    player: str | None = None
    observes: tuple[str, ...] = ()
    legal: Body | None = None
    policy: str | None = None

    @property
    def parents(self) -> tuple[str, ...]:
        """Every name that the node reads, parameters included."""
        return self.body.parents if self.body else self.observes

    def bodies(self) -> Iterator[tuple[str, Body]]:
        """The node's functions, by the field that holds them."""
        for field in ("body", "initial", "legal"):
            if body := getattr(self, field):
                yield field, body


@dataclass(frozen=True)
class Parameter:
    """A named constant. If `value` is a Body, the constant follows other parameters until it is set."""

    name: str
    value: Any
    where: Location
