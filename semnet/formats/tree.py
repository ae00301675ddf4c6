"""A game tree with information sets, as plain data."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

CHANCE = 0
"""The number of the chance player. The others count from 1."""

MAX_DEPTH = 100_000
MAX_PLAYERS = 100


@dataclass(frozen=True, eq=False)
class InformationSet:
    """Nodes that their player cannot tell apart. Only those of chance have `probabilities`."""

    player: int
    number: int
    label: str
    actions: tuple[str, ...]
    probabilities: tuple[float, ...] = ()


Payoffs = tuple[float, ...]


class Tree(NamedTuple):
    """`nodes` are in prefix order. An inner node stands as its information set, and a leaf as its total payoffs."""

    title: str
    players: tuple[str, ...]
    nodes: list[InformationSet | Payoffs]

    def sets_of(self, player: int) -> list[InformationSet]:
        """A player's information sets, in the order of their numbers."""
        found = {node for node in self.nodes if isinstance(node, InformationSet) and node.player == player}
        return sorted(found, key=lambda entry: entry.number)

    def edges(self) -> Iterator[tuple[int, int, int]]:
        """The parent, the position of the action and the child, for each child in order."""
        waiting: list[tuple[int, int]] = []
        for position, node in enumerate(self.nodes):
            if waiting:
                yield *waiting.pop(), position
            if isinstance(node, InformationSet):
                waiting += [(position, branch) for branch in reversed(range(len(node.actions)))]
