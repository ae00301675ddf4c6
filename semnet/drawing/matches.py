"""Choose the meetings of levels whose play is worth showing."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from semnet.errors import listing

if TYPE_CHECKING:
    from semnet.solving.solution import Solution

MAX_FEATURED = 8


def featured(solution: Solution) -> list[str]:
    """The first few players who respond for themselves."""
    return [player for player in solution.players if not solution.rung(player).shared_from][:MAX_FEATURED]


def match(solution: Solution, player: str, level: int) -> dict[str, int]:
    """Everyone's level when a player meets the level below its own. Level 0 meets level 0."""
    return {player: level} | {other: max(level - 1, 0) for other in solution.players if other != player}


def matches(solution: Solution) -> Iterator[tuple[str | None, dict[str, int]]]:
    """Everyone at level 0, then each featured player with its match at each higher level."""
    yield None, dict.fromkeys(solution.players, 0)
    for level in range(1, solution.depth + 1):
        for player in featured(solution):
            yield player, match(solution, player, level)


def lineup(levels: Mapping[str, int]) -> str:
    """Who plays which level, in words."""
    return listing((f"{player} at level {level}" for player, level in levels.items()), most=4)
