"""Read and write Gambit's format for games in strategic form."""

import array
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from semnet.formats import numerals
from semnet.formats.matrix import MAX_PLAYERS
from semnet.formats.naming import distinct
from semnet.formats.tokens import Tokens, braced, quoted

MAX_PAYOFFS = 10_000_000
"""The most profiles of strategies times players."""
MAX_STRATEGIES = 1_000_000


class Table(NamedTuple):
    """`payoffs` is indexed [player][strategy of player 1][strategy of player 2]..."""

    title: str
    players: tuple[str, ...]
    strategies: Sequence[Sequence[str]]
    payoffs: np.ndarray


def parse(tokens: Tokens) -> Table:
    title, players = tokens.header("NFG", "1", MAX_PLAYERS - 1)
    at = tokens.at
    tokens.expect("{", "before the strategies")
    given: list[list[str] | int] = []
    while not tokens.skip("}"):
        given.append(
            tokens.labels("strategies", MAX_STRATEGIES)
            if tokens.next == "{"
            else tokens.whole("a number of strategies")
        )
        if len(given) > len(players):
            break
    sizes = [entry if isinstance(entry, int) else len(entry) for entry in given]
    if len(sizes) != len(players) or not all(1 <= size <= MAX_STRATEGIES for size in sizes):
        raise tokens.error(f"each of the {len(players)} players needs from 1 to {MAX_STRATEGIES:,} strategies", at)
    if (profiles := math.prod(sizes)) * len(players) > MAX_PAYOFFS:
        raise tokens.error(f"the game has {profiles * len(players):,} payoffs, and the limit is {MAX_PAYOFFS:,}", at)
    tokens.comment()
    read = _by_outcomes if tokens.skip("{") else _by_payoffs
    flat = read(tokens, profiles, len(players))
    tokens.end(f"all {profiles:,} profiles of strategies")
    strategies = [distinct([""] * entry if isinstance(entry, int) else entry) for entry in given]
    # Players vary fastest, and then the strategy of player 1.
    return Table(title, players, strategies, flat.ravel().reshape([len(players), *sizes], order="F"))


def _by_payoffs(tokens: Tokens, profiles: int, players: int) -> np.ndarray:
    found = array.array("d")
    while len(found) < profiles * players:
        if not tokens.next:
            raise tokens.error(f"the file ends after {len(found):,} of {profiles * players:,} payoffs")
        found.append(tokens.number())
    return np.array(found)


def _by_outcomes(tokens: Tokens, profiles: int, players: int) -> np.ndarray:
    outcomes = [(0.0,) * players]
    while not tokens.skip("}"):
        tokens.expect("{", "before an outcome")
        tokens.label("the outcome's name")
        outcomes.append(tokens.payoffs(players))
    chosen = []
    for _ in range(profiles):
        at, number = tokens.at, tokens.whole(f"the number of an outcome for each of {profiles:,} profiles")
        if number >= len(outcomes):
            raise tokens.error(f"there is no outcome {number}; the file lists {len(outcomes) - 1}", at)
        chosen.append(number)
    return np.array(outcomes)[chosen]


def lines(table: Table) -> Iterator[str]:
    yield f"NFG 1 R {quoted(table.title)} {braced(map(quoted, table.players))}"
    yield braced(braced(map(quoted, labels)) for labels in table.strategies)
    yield '""\n'
    for profile in table.payoffs.ravel(order="F").reshape(-1, len(table.players)).tolist():
        yield " ".join(map(numerals.decimal, profile))
