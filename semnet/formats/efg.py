"""Read and write Gambit's format for game trees."""

import itertools
import math
import operator
from collections.abc import Iterator

from semnet.formats import numerals
from semnet.formats.naming import distinct
from semnet.formats.tokens import Tokens, braced, quoted
from semnet.formats.tree import CHANCE, MAX_DEPTH, MAX_PLAYERS, InformationSet, Payoffs, Tree
from semnet.model.checks import MAX_LEGAL_ACTIONS

MAX_PAYOFFS = 10_000_000
"""The most nodes times players."""


def parse(tokens: Tokens) -> Tree:
    title, players = tokens.header("EFG", "2", MAX_PLAYERS)
    tokens.comment()
    reader, tree = _Reader(tokens, len(players)), Tree(title, players, [])
    waiting: list[tuple[int, Payoffs]] = [(0, (0.0,) * len(players))]
    while waiting:
        (depth, earned), at = waiting.pop(), tokens.at
        if depth > MAX_DEPTH:
            raise tokens.error(f"the tree is more than {MAX_DEPTH:,} moves deep, which is the limit")
        if (len(tree.nodes) + len(waiting)) * len(players) >= MAX_PAYOFFS:
            raise tokens.error(f"the tree's nodes times its players are past the limit of {MAX_PAYOFFS:,}")
        found = reader.node()
        if outcome := reader.outcome():
            earned = tuple(map(operator.add, earned, outcome, strict=False))
            if not all(map(math.isfinite, earned)):
                raise tokens.error("the payoffs on the way to this node add up to infinity", at)
        tree.nodes.append(found or earned)
        if found:
            waiting += [(depth + 1, earned)] * len(found.actions)
    tokens.end("the last node of the tree")
    return tree


class _Reader:
    """Reads the parts of a node. An information set or an outcome that was met before need not be described again."""

    def __init__(self, tokens: Tokens, players: int) -> None:
        self.tokens, self.players = tokens, players
        self.sets: dict[tuple[int, int], tuple[InformationSet, int]] = {}
        self.outcomes: dict[int, tuple[Payoffs, int]] = {}

    def node(self) -> InformationSet | None:
        """All of a node but its outcome: its information set, or None for a leaf."""
        tokens = self.tokens
        if tokens.next not in ("c", "p", "t"):
            raise tokens.unexpected("a node (c, p or t), as the tree is not complete")
        at, kind = tokens.at, tokens.take()
        tokens.label("the node's name")
        if kind == "t":
            return None
        player = CHANCE if kind == "c" else tokens.whole("a player's number")
        if kind == "p" and not 1 <= player <= self.players:
            raise tokens.error(f"there is no player {player}; they are numbered from 1 to {self.players}", at)
        return self._information_set(player, at)

    def _information_set(self, player: int, at: int) -> InformationSet:
        tokens = self.tokens
        number = tokens.whole("the number of an information set")
        label = tokens.label("a name") if tokens.at_label else ""
        subject = f"information set {number} of {f'player {player}' if player else 'chance'}"
        if tokens.skip("{"):
            given = InformationSet(player, number, label, *self._actions(player, subject, at))
            known, first = self.sets.setdefault((player, number), (given, at))
            if (given.actions, given.probabilities) != (known.actions, known.probabilities):
                what = "probabilities" if given.actions == known.actions else "actions"
                raise tokens.error(f"{subject} has other {what} on line {tokens.line(first)}", at)
        elif (player, number) not in self.sets:
            raise tokens.error(f"{subject} is new, so it needs a list of actions", at)
        return self.sets[player, number][0]

    def _actions(self, player: int, subject: str, at: int) -> tuple[tuple[str, ...], tuple[float, ...]]:
        tokens, actions, weights = self.tokens, [], []
        while not tokens.skip("}"):
            actions.append(tokens.label("'}' or an action"))
            if player == CHANCE:
                weights.append(tokens.number())
            elif len(actions) >= MAX_LEGAL_ACTIONS:
                raise tokens.error(f"{subject} has more than {MAX_LEGAL_ACTIONS - 1:,} actions, the limit", at)
        if not actions:
            raise tokens.error(f"{subject} has no actions", at)
        try:
            return tuple(actions), numerals.normalised(weights) if weights else ()
        except ValueError as reason:
            raise tokens.error(f"in {subject}, {reason}", at) from None

    def outcome(self) -> Payoffs | None:
        tokens = self.tokens
        at, number = tokens.at, tokens.whole("the number of an outcome")
        tokens.comment()
        if tokens.skip("{"):
            given = tokens.payoffs(self.players)
            if not number and any(given):
                raise tokens.error("outcome 0 stands for no outcome, so it cannot have payoffs", at)
            known, first = self.outcomes.setdefault(number, (given, at))
            if known != given:
                raise tokens.error(f"outcome {number} has other payoffs on line {tokens.line(first)}", at)
        elif number and number not in self.outcomes:
            raise tokens.error(f"outcome {number} is new, so it needs payoffs", at)
        return self.outcomes[number][0] if number else None


def lines(tree: Tree) -> Iterator[str]:
    yield f"EFG 2 R {quoted(tree.title)} {braced(map(quoted, tree.players))}"
    yield '""\n'
    written: dict[InformationSet | Payoffs, str] = {}
    for player in range(1, len(tree.players) + 1):
        sets = tree.sets_of(player)
        labels = distinct([entry.label for entry in sets])  # Gambit refuses a label that a player uses twice.
        for entry, label in zip(sets, labels, strict=True):
            written[entry] = f'p "" {player} {entry.number} {quoted(label)} {braced(map(quoted, entry.actions))} 0'
    for entry in tree.sets_of(CHANCE):
        pairs = zip(map(quoted, entry.actions), numerals.ratios(entry.probabilities), strict=True)
        written[entry] = braced(map(" ".join, pairs))
    for number, leaf in enumerate(dict.fromkeys(node for node in tree.nodes if isinstance(node, tuple)), start=1):
        written[leaf] = f't "" {number} "Outcome {number}" {{ {", ".join(map(numerals.decimal, leaf))} }}'
    draws = itertools.count(1)
    for node in tree.nodes:
        if isinstance(node, InformationSet) and node.player == CHANCE:
            # Each gets a set of its own, since Gambit expects perfect recall of chance too.
            yield f'c "" {(number := next(draws))} {quoted(f"{node.label} #{number}")} {written[node]} 0'
        else:
            yield written[node]
