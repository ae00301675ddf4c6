"""Logit equilibria, against pygambit. The answer is each player's value."""

import itertools
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pygambit

import semnet as sn
from semnet.exact import ExactGame
from semnet.solvers import QRE

from .timing import Entry, compiled, heading, row

STEPS = [(0.03, 1.1), (0.3, 2.0), (1.0, 4.0)]
"""pygambit's `first_step` and `max_accel`: its defaults, and bolder ones."""


def poker(cards: int) -> str:
    """Kuhn poker with this many cards, as the text of an .efg file."""
    deals = list(itertools.permutations(range(cards), 2))
    lines = ['EFG 2 R "poker" { "first" "second" }', '""']
    lines.append('c "" 1 "" { ' + " ".join(f'"{a}-{b}" 1/{len(deals)}' for a, b in deals) + " } 0")
    for a, b in deals:
        won = 1 if a > b else -1
        opening, closing, checked, raised = (1, a + 1), (1, cards + a + 1), (2, b + 1), (2, cards + b + 1)
        for node in (opening, checked, won, closing, -1, 2 * won, raised, 1, 2 * won):
            if isinstance(node, tuple):
                lines.append(f'p "" {node[0]} {node[1]} "" {{ "pass" "bet" }} 0')
            else:
                lines.append(f't "" {node + 3} "" {{ {node}, {-node} }}')
    return "\n".join(lines)


def _ours(model: ExactGame, precision: float) -> list[float]:
    return [value.value for value in sn.solve(model.game, QRE(precision), progress=False).values().values()]


def _theirs(game: Any, precision: float, steps: tuple[float, float]) -> list[float]:
    (found,) = pygambit.qre.logit_solve_lambda(game, precision, first_step=steps[0], max_accel=steps[1])
    if game.is_tree:
        # In pygambit 16.7, `.profile` raises an error for a tree, so the probabilities are read one by one.
        shares = (found[at] for at in range(len(found)))
        rows = [[[next(shares) for _ in one.actions] for one in player.infosets] for player in game.players]
        profile = game.mixed_behavior_profile(rows)
    else:
        profile = found.profile
    return [profile.payoff(player) for player in game.players]


def _row(name: str, precision: float, ours: Callable[[], sn.Game], theirs: Callable[[], Any]) -> None:
    ways = [Entry(theirs, partial(_theirs, precision=precision, steps=steps)) for steps in STEPS]
    row(f"{name}, precision {precision}", Entry(compiled(ours), partial(_ours, precision=precision)), ways)


def compare() -> None:
    heading("Logit equilibrium", "pygambit")
    for shape, precision in [((50, 50), 10), ((100, 100), 10), ((24, 24, 24), 10), ((6,) * 5, 10)]:
        payoffs = np.random.default_rng(0).normal(size=(len(shape), *shape))
        name = f"Random {' x '.join(map(str, shape))}"
        _row(name, precision, partial(sn.matrix_game, *payoffs), partial(pygambit.Game.from_arrays, *payoffs))
    with tempfile.TemporaryDirectory() as folder:
        for cards in (5, 7):
            path = Path(folder, f"poker{cards}.efg")
            path.write_text(poker(cards))
            _row(f"Poker, {cards} cards", 20, partial(sn.read_game, path), partial(pygambit.read_efg, str(path)))
