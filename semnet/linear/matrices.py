"""Build a linear-quadratic game from the matrices of control theory."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from semnet.errors import Location, listing, mistake, suggest
from semnet.linear.bodies import Independent
from semnet.model.declaration import Function
from semnet.model.game import Game
from semnet.model.net import Net, declares
from semnet.model.spaces import Integer, Real, Vector


@declares
def linear_game(
    A: Any,
    B: Mapping[str, Any],
    Q: Mapping[str, Any],
    R: Mapping[str, Any],
    *,
    N: Mapping[str, Any] | None = None,
    final: Mapping[str, Any] | None = None,
    zero_sum: bool = False,
    continuous: bool | None = None,
    step: float = 0.01,
    offset: Any = 0,
    noise: Any = None,
    initial: Any = None,
    horizon: float = math.inf,
    discount: float = 1.0,
    stages: int | None = None,
    order: Sequence[str] | None = None,
    level0: Mapping[str, Mapping[str, Any]] | None = None,
    parameters: Mapping[str, Any] | None = None,
    name: str = "linear game",
) -> Game:
    """The game in which x moves by `A x + sum of B[p] u_p + offset`, and p pays x'Q[p]x + u_p'R[p]u_p + 2 x'N[p]u_p.

    `A` may be a state-space model, such as python-control's; `B[p]` then lists the model's inputs that p sets.
    `R[p]` and `N[p]` may map players to the weights on their inputs. `final[p]` weighs the last state. With
    `zero_sum`, costs are given for one of two players, and the other earns them. Level 0 does nothing, unless
    `level0[p]` has the actions that p responds to. The start is standard normal, unless `initial` says otherwise.

    >>> import semnet as sn
    >>> game = linear_game(0.5, {"pilot": 1}, {"pilot": 3}, {"pilot": 1}, continuous=False)
    >>> sn.evaluate(game)["pilot"].value
    -4.0
    """
    given = {"B": B, "Q": Q, "R": R, "N": N or {}, "final": final or {}, "level0": level0 or {}}
    for argument, entries in given.items():
        _check_players(argument, entries, B)
    if hasattr(A, "B"):
        A, B, continuous = _unpacked(A, B, continuous)
    if not isinstance(continuous, bool):
        what, hint = "the matrices do not say how time passes.", "Add continuous=True or continuous=False."
        raise mistake(what, "True or False", repr(continuous), hint)
    paying = [player for player in B if any(player in given[argument] for argument in ("Q", "R", "N", "final"))]
    if zero_sum and (len(B), len(paying)) != (2, 1):
        found = f"{len(B)} players, and costs for {listing(paying)}"
        raise mistake("zero_sum= does not fit.", "2 players, and costs for one", found, "Give each player's costs.")

    net = Net(name)
    for parameter, value in (parameters or {}).items():
        net.parameter(parameter, value)
    size = (_shape("A", A, parameters) or (1,))[0]
    observes = ["prev_x"] if horizon == math.inf else ["prev_x", "stage"]
    for player, matrix in B.items():
        shape = _shape(f"B[{player!r}]", matrix, parameters)
        width = shape[-1] if len(shape) > 1 or (shape and size == 1) else 1 if shape else size
        net.decision(f"u_{player}", player=player, actions=Vector(width), observes=observes)
        if player in given["level0"]:
            net.level0_response(player, against=given["level0"][player])
        else:
            net.level0_gain(f"u_{player}", 0)
    motion = {"prev_x": A, (): offset} | {f"u_{player}": matrix for player, matrix in B.items()}
    if initial is None:
        initial = Independent(np.zeros(size), np.eye(size), np.ones(size))
    start = np.full(size, initial) if initial in Real() else initial
    net.linear("x", Vector(size), motion, noise=noise, step=step if continuous else None, initial=start)
    for payer in paying:
        running = {("prev_x", "prev_x"): Q.get(payer, 0)} | {(u, u): m for u, m in _by_input("R", R, payer, B).items()}
        cross = {("prev_x", u): matrix for u, matrix in _by_input("N", given["N"], payer, B).items()}
        for player in B if zero_sum else [payer]:
            sign = -1 if player == payer else 1
            net.quadratic(player, running, scale=sign)
            if cross:
                net.quadratic(player, cross, scale=2 * sign, name=f"{player}_cross")
            if payer in given["final"]:
                net.quadratic(player, {("x", "x"): given["final"][payer]}, scale=sign, final=True)
    return net.iterate(horizon, discount=discount, order=order, stages=stages)


def _check_players(argument: str, entries: Any, players: Mapping[str, Any]) -> None:
    if not isinstance(entries, Mapping):
        hint = f'Write it as {{"player": {argument}}}.'
        raise mistake(f"{argument} names no players.", "a dictionary by player", type(entries).__name__, hint)
    for player in (player for player in entries if player not in players):
        hint = suggest(player, map(str, players), "Give it an input in B.")
        raise mistake(f"{argument} names an unknown player.", f"one of {listing(players)}", repr(player), hint)


def _by_input(argument: str, weights: Mapping[str, Any], player: str, players: Mapping[str, Any]) -> dict[str, Any]:
    entry = weights.get(player, {})
    entries = entry if isinstance(entry, Mapping) else {player: entry}
    _check_players(f"{argument}[{player!r}]", entries, players)
    return {f"u_{other}": matrix for other, matrix in entries.items()}


def _shape(title: str, matrix: Any, parameters: Mapping[str, Any] | None) -> tuple[int, ...]:
    try:
        if callable(matrix):
            matrix = Function(matrix, None, Location.of_caller()).resolve(parameters or {}).on(parameters or {})
        return np.shape(matrix)
    except Exception as error:
        hint = "Give an array, or a function of plain values in parameters=."
        raise mistake(f"{title} has no shape.", "a matrix", f"{type(error).__name__}: {error}", hint) from error


def _unpacked(model: Any, owned: Mapping[str, Any], continuous: bool | None) -> tuple[Any, dict[str, Any], bool]:
    """A model's matrices, with its inputs shared out. Its `dt` is 0 or None in continuous time."""
    matrix, labels = np.asarray(model.B), list(getattr(model, "input_labels", ()))
    dt, inputs = getattr(model, "dt", None), {}
    if dt is not None and continuous is not None and continuous == bool(dt):
        raise mistake("continuous= contradicts the model.", f"{not dt}, as dt is {dt}", str(continuous), "Drop it.")
    for player, chosen in owned.items():
        columns = [labels.index(c) if c in labels else c for c in np.array(chosen, dtype=object).ravel()]
        if not columns or not all(c in Integer(0, matrix.shape[1] - 1) for c in columns) or np.ndim(chosen) > 1:
            expected = f"positions below {matrix.shape[1]}" + f", or labels among {listing(labels)}" * bool(labels)
            raise mistake(f"B[{player!r}] names no inputs of the model.", expected, repr(chosen), "List its inputs.")
        inputs[player] = matrix[:, list(map(int, columns))]
    return np.asarray(model.A), inputs, not dt if continuous is None else continuous
