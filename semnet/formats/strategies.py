"""The strategic form of a finite game."""

import itertools
import math
from typing import Any

import numpy as np

from semnet.errors import FileError
from semnet.formats.naming import distinct
from semnet.formats.nfg import MAX_PAYOFFS, MAX_STRATEGIES, Table
from semnet.formats.tree import CHANCE, InformationSet
from semnet.formats.unrolling import layered, unroll
from semnet.model.game import Game


def strategic_form(game: Game) -> Table:
    """The expected payoffs of all pure strategies, each of which has an action for every information set."""
    _require_small(layered(game).sets.sizes.tolist(), len(game.players))
    tree = unroll(game)
    owned = [tree.sets_of(number) for number in range(1, len(tree.players) + 1)]
    axes = {entry: axis for axis, entry in enumerate(itertools.chain(*owned))}
    _require_small([len(entry.actions) for entry in axes], len(owned))
    if max(math.prod(len(entry.actions) for entry in sets) for sets in owned) > MAX_STRATEGIES:
        raise FileError(f"A player has more than {MAX_STRATEGIES:,} strategies, the limit. Write an .efg file instead.")
    payoffs = np.zeros([*(len(entry.actions) for entry in axes), len(owned)])
    waiting: list[tuple[float, tuple[Any, ...]]] = [(1.0, (slice(None),) * len(axes))]
    for node in tree.nodes:
        weight, chosen = waiting.pop()
        if not isinstance(node, InformationSet):
            payoffs[chosen] += [weight * payoff for payoff in node]
        elif node.player == CHANCE:
            waiting += [(weight * probability, chosen) for probability in reversed(node.probabilities)]
        elif isinstance(chosen[axis := axes[node]], slice):
            branches = reversed(range(len(node.actions)))
            waiting += [(weight, (*chosen[:axis], branch, *chosen[axis + 1 :])) for branch in branches]
        else:
            raise FileError(
                f"The game has no faithful strategic form: {tree.players[node.player - 1]} can meet {node.label!r} "
                "twice in one play, and may then gain by acting differently. Write an .efg file instead."
            )
    plans = [itertools.product(*(entry.actions for entry in sets)) for sets in owned]
    strategies = [distinct(["/".join(plan) for plan in each]) for each in plans]
    by_player = np.moveaxis(payoffs.reshape([*map(len, strategies), len(owned)]), -1, 0)
    return Table(tree.title, tree.players, strategies, by_player)


def _require_small(actions: list[int], players: int) -> None:
    if sum(map(math.log, [*actions, players])) > math.log(MAX_PAYOFFS + 0.5):
        raise FileError(f"The strategic form is past the limit of {MAX_PAYOFFS:,} payoffs. Write an .efg file instead.")
