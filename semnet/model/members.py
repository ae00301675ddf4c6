"""The nodes by which a member of a population reads the others, and the checks on a population.

Called as a function, each node gives what a member sees when it is alone. Only the checks use that.
"""

import numbers
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from semnet.errors import Location, Problem, SolverError, listing, mistake
from semnet.model.nodes import Node

if TYPE_CHECKING:
    from semnet.model.game import Game

MAX_MEMBERS = 1_000_000


@dataclass(frozen=True)
class Index:
    """The member's own number."""

    def __call__(self) -> int:
        return 0


@dataclass(frozen=True)
class Total:
    """Its parents are the stage, what is added up, and the group if it is `grouped`."""

    averaged: bool
    grouped: bool

    def __call__(self, stage: int, value: float, *group: Any) -> float:
        return float(value)


@dataclass(frozen=True)
class Nearest:
    """Its parents are the stage, the position, what it reads, and the group if it is `grouped`."""

    reach: float
    behind: bool
    grouped: bool
    offset: int
    ring: float | None

    def __call__(self, stage: int, position: float, *rest: Any) -> tuple[float, ...]:
        return (self.reach, *map(float, rest[: len(rest) - self.grouped]))


def reading_of(node: Node) -> Index | Total | Nearest | None:
    """How a node reads the population, if it does."""
    function = node.body and node.body.function
    return function if isinstance(function, Index | Total | Nearest) else None


def refuse_population(game: object, feature: str) -> None:
    """Stop a feature that would answer for one member as if it were alone."""
    if size := getattr(game, "population", None):
        raise SolverError(
            f"{feature} cannot handle a population, and this game has one of {size:,}. Populations work with "
            "evaluate(), simulate() and level-k solving by the method 'sarsa'."
        )


def checked_size(population: Any, where: Location) -> int | None:
    if population is None:
        return None
    if isinstance(population, numbers.Integral) and population is not True and 1 <= int(population) <= MAX_MEMBERS:
        return int(population)
    expected, hint = f"a whole number from 1 to {MAX_MEMBERS:,}", "Give the number of members."
    raise mistake("the population is not a number of members.", expected, repr(population), hint, where)


def problems(game: Game, declared: bool) -> Iterator[Problem]:
    """What a population cannot have, or a game without one. `declared` is whether `population=` was given."""
    for node in game.declared_nodes.values():
        if not declared and reading_of(node):
            hint = "Give net.iterate() the number of members as population=."
            yield Problem(node.where, f"{node.name!r} reads a population, and the game has none.", (), hint)
        if declared and node.kind == "stop":
            hint = "Keep a node that says whether the member is still active, and pay no reward once it is not."
            yield Problem(node.where, f"{node.name!r} stops the episode, which one member cannot do.", (), hint)
    if declared and len(game.players) > 1:
        hint = "For several roles, declare the players in a loop and give their decisions one policy=."
        yield Problem(game.where, "a population has one role.", (f"given: {listing(game.players)}",), hint)
    if declared and (game.endless or game.level0_responses):
        what = "a population needs a finite horizon, and a level 0 that is no response."
        yield Problem(game.where, what, (), "Give a number of stages, and declare level 0 with @net.level0.")
