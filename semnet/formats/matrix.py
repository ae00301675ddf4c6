"""Build a one-shot game from arrays of payoffs."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from semnet.errors import ModelError
from semnet.formats.naming import node_names
from semnet.model.game import Game
from semnet.model.net import Net, declares
from semnet.model.spaces import Finite

MAX_PLAYERS = 32
"""Each player is an axis, and NumPy 1 allows no more."""


@declares
def matrix_game(
    *payoffs: Any,
    players: Sequence[str] | None = None,
    actions: Sequence[Iterable[Any]] | Mapping[str, Iterable[Any]] | None = None,
    name: str = "matrix game",
) -> Game:
    """The game in which all players choose at once, from an array of payoffs for each player.

    Every array is indexed `[action of player 1][action of player 2]...`. Players are `player1`, `player2`... unless
    `players` names them, and each one's decision has the player's name. Actions count from 0 unless `actions` has
    labels for each player, in order or by name.

    >>> import semnet as sn
    >>> game = matrix_game([[3, 0], [5, 1]], [[3, 5], [0, 1]], players=["ann", "bob"], actions=[["C", "D"]] * 2)
    >>> sn.evaluate(game, {"ann": "D", "bob": "C"})["ann"].value
    5.0
    """
    tables = _tables(payoffs)
    players = _players(players, len(tables))
    spaces = _spaces(actions, players, tables[0].shape)
    rewards = [f"payoff_{number}" for number in range(1, len(tables) + 1)]
    net, decisions = Net(name), node_names(players, rewards)
    for player, decision, space, reward, table in zip(players, decisions, spaces, rewards, tables, strict=True):
        net.decision(decision, player=player, actions=space)
        net.reward(player, name=reward, parents=decisions)(cell_of(table.ravel(), spaces))
    return net.iterate()


def cell_of(rows: np.ndarray, spaces: Sequence[Finite]) -> Callable[..., Any]:
    """The function from a label of each space to the entry of a table with a row for each combination, in order."""
    positions = tuple(space.positions for space in spaces)

    def cell(*labels: Any) -> Any:
        row = 0
        for axis, label in enumerate(labels):
            row = row * len(positions[axis]) + positions[axis][label]
        return rows[row]

    return cell


def _tables(payoffs: Sequence[Any]) -> list[np.ndarray]:
    if not 1 <= len(payoffs) <= MAX_PLAYERS:
        raise ModelError(f"matrix_game needs an array for each of 1 to {MAX_PLAYERS} players, not {len(payoffs)}.")
    tables: list[np.ndarray] = []
    for number, given in enumerate(payoffs, start=1):
        subject = f"The payoffs of player {number}"
        try:
            if np.iscomplexobj(given):
                raise TypeError("they are complex")
            tables.append(table := np.array(given, dtype=float))
        except (TypeError, ValueError, OverflowError) as error:
            raise ModelError(f"{subject} are not a rectangular array of real numbers: {error}") from None
        if table.ndim != len(payoffs) or not table.size:
            raise ModelError(
                f"{subject} have the shape {table.shape}, but need an axis for each of the {len(payoffs)} players, "
                "with one or more actions. Give each player's array as an argument of its own."
            )
        if table.shape != tables[0].shape:
            raise ModelError(
                f"{subject} have the shape {table.shape}, and those of player 1 have {tables[0].shape}. "
                "Index every array as [action of player 1][action of player 2]..."
            )
        if not np.isfinite(table).all():
            raise ModelError(f"{subject} are not finite at {np.argwhere(~np.isfinite(table))[0].tolist()}.")
    return tables


def _players(given: Any, count: int) -> tuple[str, ...]:
    if given is None:
        return tuple(f"player{number}" for number in range(1, count + 1))
    players = tuple(given) if isinstance(given, Iterable) and not isinstance(given, str | set | frozenset) else ()
    if not (
        all(isinstance(player, str) and player for player in players) and len(set(players)) == len(players) == count
    ):
        raise ModelError(f"players= needs a list of {count} different names, one for each array, not {given!r}.")
    return tuple(map(str, players))


def _spaces(given: Any, players: Sequence[str], shape: Sequence[int]) -> list[Finite]:
    if given is None:
        return [Finite(range(size)) for size in shape]
    if isinstance(given, Mapping):
        lists = [given[player] for player in players] if set(given) == set(players) else []
    else:
        lists = list(given) if isinstance(given, Iterable) else []
    ordered = all(isinstance(one, Iterable) and not isinstance(one, str | set | frozenset) for one in lists)
    if len(lists) != len(players) or not ordered:
        raise ModelError(f"actions= needs a list of labels for each of {', '.join(players)}, not {given!r}.")
    spaces = [Finite(labels if isinstance(labels, np.ndarray) else list(labels)) for labels in lists]
    for player, space, size in zip(players, spaces, shape, strict=True):
        if space.size != size:
            raise ModelError(f"actions= has {space.size} labels for {player!r}, whose axis has {size} payoffs.")
    return spaces
