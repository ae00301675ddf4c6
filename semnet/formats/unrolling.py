"""Unroll a finite game into its tree."""

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from semnet.engine import rules
from semnet.errors import FileError
from semnet.exact import ExactGame, NotFinite, TooLarge, exact_game
from semnet.formats.naming import distinct
from semnet.formats.tree import CHANCE, MAX_DEPTH, InformationSet, Payoffs, Tree
from semnet.model import graphs
from semnet.model.distributions import weighted_values
from semnet.model.game import Game
from semnet.model.nodes import PREVIOUS, source_of

MAX_NODES = 2_000_000


class _Position(NamedTuple):
    """Play just before a step of a stage. `known` has the values so far."""

    stage: int
    step: int
    known: dict[str, Any]
    earned: Payoffs
    depth: int


class _Move(NamedTuple):
    values: Sequence[Any]
    information: InformationSet | None = None


def unroll(game: Game) -> Tree:
    """The tree of all play. A move with only one possibility has no node, and neither has chance that nothing reads."""
    paths, nodes = np.ones(1), 1.0
    # Histories merge in the layers, so they tell at once how many nodes there would be.
    for layer in layered(game).layers:
        following = paths[layer.source]
        if (nodes := nodes + following[np.bincount(layer.source)[layer.source] > 1].sum()) > MAX_NODES:
            raise _too_large(game)
        paths = layer.arrive(following)
    return _Unroller(game).tree()


def layered(game: Game) -> ExactGame:
    """The exact engine's form of a game. Raises `FileError` if it has none, and so no tree."""
    try:
        return exact_game(game)
    except NotFinite as obstacle:
        raise FileError(f"{game.name!r} has no finite tree, because {obstacle.cause}.") from None
    except TooLarge as obstacle:
        raise FileError(f"{game.name!r} is too large to unroll: {obstacle.cause}. Shorten the horizon.") from None


class _Unroller:
    def __init__(self, game: Game) -> None:
        self.game = game
        self.numbers = {player: number for number, player in enumerate(game.players, start=1)}
        self.stops = [name for name, node in game.nodes.items() if node.kind == "stop"]
        needed = graphs.ancestors(game, [name for name, node in game.nodes.items() if node.player] + self.stops)
        self.start = [name for name in game.start_order if name in needed]
        self.stage = [name for name in game.nodes if name in needed and name not in game.fixed]
        self.carried = [name for name in self.start if name.startswith(PREVIOUS)]
        self.rules = {
            name: rules.legal_rule(game, game.domains[name]) if name in game.domains else rules.node_rule(game, name)
            for name in [*self.start, *self.stage]
            if name not in game.domains or game.nodes[name].legal
        }
        self.counters = [itertools.count(1) for _ in range(len(game.players) + 1)]
        self.moves: dict[Any, _Move] = {}

    def tree(self) -> Tree:
        tree = Tree(self.game.name, self.game.players, [])
        waiting = [_Position(rules.BEFORE_PLAY, 0, dict(self.game.constant_values), (0.0,) * len(self.numbers), 0)]
        while waiting:
            if len(tree.nodes) + len(waiting) > MAX_NODES or waiting[-1].depth > MAX_DEPTH:
                raise _too_large(self.game)
            node, following = self._advance(*waiting.pop())
            tree.nodes.append(node)
            waiting += reversed(following)
        return tree

    def _advance(
        self, stage: int, step: int, known: dict[str, Any], earned: Payoffs, depth: int
    ) -> tuple[InformationSet | Payoffs, list[_Position]]:
        """Play on to the next node of the tree. Returns it, with the positions after each of its moves."""
        game, totals = self.game, list(earned)
        while True:
            plan = self.start if stage == rules.BEFORE_PLAY else self.stage
            for at in range(step, len(plan)):
                name = plan[at]
                values, information = self._choice(name, known) if name in game.domains else self._draw(name, known)
                if information:
                    after = [known | {name: value} for value in values]
                    return information, [_Position(stage, at + 1, one, tuple(totals), depth + 1) for one in after]
                known[name] = values[0]
                if stage != rules.BEFORE_PLAY and (node := game.nodes[name]).kind == "reward":
                    totals[self.numbers[str(node.player)] - 1] += game.discount**stage * values[0]
            if stage != rules.BEFORE_PLAY:
                if stage + 1 == game.horizon or any(known[name] for name in self.stops):
                    return tuple(totals), []
                known |= {name: known[source_of(name)] for name in self.carried}
            stage, step = stage + 1, 0
            known["stage"] = stage

    def _choice(self, name: str, known: dict[str, Any]) -> _Move:
        domain = self.game.domains[name]
        observation = [known[seen] for seen in domain.names]
        legal = self._draw(name, known).values[0] if name in self.rules else None
        key = (domain.player, domain.policy, tuple(domain.observations.encode(observation)), legal)
        if key not in self.moves:
            actions = list(itertools.compress(domain.choices, legal)) if legal else domain.choices
            seen = ", ".join(f"{name}={value}" for name, value in zip(domain.names, observation, strict=True))
            label = f"{domain.policy}: {seen}" if seen else domain.policy
            self.moves[key] = self._move(self.numbers[domain.player], label, actions)
        return self.moves[key]

    def _draw(self, name: str, known: dict[str, Any]) -> _Move:
        """What a rule gives, which for a decision is its mask of legal actions."""
        rule = self.rules[name]
        codes = [code for parent, space in rule.inputs.items() for code in space.encode(known[parent])]
        if (key := (name, *codes)) not in self.moves:
            outcome = rule.outcome(*rule.decode(codes))
            weighted = weighted_values(outcome, 1) if rule.random else [(outcome, 1.0)]
            values = [rule.space.canonical(value) for value, _ in weighted]
            self.moves[key] = self._move(CHANCE, name, values, [weight for _, weight in weighted])
        return self.moves[key]

    def _move(self, player: int, label: str, values: Sequence[Any], weights: Sequence[float] = ()) -> _Move:
        if len(values) == 1:
            return _Move(values)
        actions = distinct([str(value) for value in values])
        return _Move(values, InformationSet(player, next(self.counters[player]), label, actions, tuple(weights)))


def _too_large(game: Game) -> FileError:
    return FileError(
        f"The tree of {game.name!r} is past the limit of {MAX_NODES:,} nodes or {MAX_DEPTH:,} moves in a row. "
        "Shorten the horizon, or solve the game as it is, which needs no tree."
    )
