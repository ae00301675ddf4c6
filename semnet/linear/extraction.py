"""Read the matrices of a linear-quadratic game off its declaration, or say why it is not one."""

import math
from typing import NoReturn

import numpy as np

from semnet.errors import SolverError, listing
from semnet.linear.bodies import padded
from semnet.linear.system import System
from semnet.model.distributions import Distribution, MultivariateNormal, Normal
from semnet.model.forms import Columns, Form, forms, is_real
from semnet.model.game import Game
from semnet.model.nodes import PREVIOUS, Node


def _refuse(reason: str) -> NoReturn:
    raise SolverError(f"the game is not linear-quadratic with full state feedback: {reason}.")


def state_of(game: Game) -> str:
    """The one linear node that carries the state from stage to stage."""
    declared = {name: form for name, form in forms(game).items() if form.kind == "linear"}
    states = [name for name, form in declared.items() if form.step or PREVIOUS + name in form.names]
    states = states or [name for name in declared if game.nodes[name].initial]
    if len(states) != 1:
        _refuse(f"it needs one state declared with net.linear, and has {listing(states)}")
    return states[0]


def extract(game: Game) -> System:
    declared, known = forms(game), game.constant_values
    state, decisions = state_of(game), [node.name for node in game.decisions]
    before, motion = PREVIOUS + state, declared[state]
    for node in game.nodes.values():
        _check(game, node, state, declared.get(node.name), {before, *decisions})

    columns, size = Columns.of(game, [before, *decisions]), len(game.space(state).slots)
    move, noise = motion.linear(size, columns, known), motion.covariance(size, known)
    rewards = {player: np.zeros((columns.width, columns.width)) for player in game.players}
    final = {player: np.zeros((size + 1, size + 1)) for player in game.players}
    for player in game.players:
        for form in (declared[node.name] for node in game.rewards_of(player)):
            if form.final:
                final[player] += form.quadratic(Columns.of(game, [state]), known)
            elif motion.step or state not in form.names:
                rewards[player] += form.quadratic(columns.alias(state, before), known)
            else:
                wide = form.quadratic(Columns.of(game, [state, before, *decisions]), known)
                moved = np.vstack([move, np.eye(columns.width)])
                rewards[player] += moved.T @ wide @ moved
                rewards[player][-1, -1] += np.vdot(wide, padded(noise, len(wide)))
    return System(
        bool(motion.step),
        motion.step or 1.0,
        None if game.endless else game.horizon,
        game.discount,
        move[:, :size],
        move[:, size:-1],
        move[:, -1],
        noise,
        {name: slice(columns[name].start - size, columns[name].stop - size) for name in decisions},
        {node.name: str(node.player) for node in game.decisions},
        {player: (matrix + matrix.T) / 2 for player, matrix in rewards.items()},
        final,
        *_start(game, before, size),
    )


def _check(game: Game, node: Node, state: str, form: Form | None, inputs: set[str]) -> None:
    name = node.name
    if node.kind == "stop":
        _refuse(f"{name!r} may stop it early")
    if name == state or node.kind == "decision":
        free = all(slot.low < -1e308 and slot.high > 1e308 for slot in node.space.slots)
        if not (is_real(node.space) and free):
            _refuse(f"{name!r} takes values in {node.space!r}, not in all real numbers")
    if node.kind == "decision":
        if [seen for seen in game.domains[name].names if seen != "stage"] != [PREVIOUS + state]:
            _refuse(f"{name!r} observes {listing(node.observes)}, not {PREVIOUS + state} alone")
        if sum(use.player == node.player for use in game.policy_uses[str(node.policy)]) > 1:
            _refuse(f"{name!r} shares its policy with another decision of the same player")
    elif name == state or node.kind == "reward":
        if form is None:
            _refuse(f"the reward {name!r} is a function, not declared with net.quadratic")
        if switches := [parent for parent in form.follows if parent not in game.constants]:
            _refuse(f"the matrices of {name!r} change with {listing(switches)}")
        if others := [read for read in form.names if read != state and (form.final or read not in inputs)]:
            _refuse(f"{name!r} reads {listing(others)}, beside the state" + " and the decisions" * (not form.final))


def _start(game: Game, before: str, size: int) -> tuple[np.ndarray, np.ndarray]:
    body = game.start_body(before)
    if varying := [parent for parent in body.parents if parent not in game.constants]:
        _refuse(f"the initial state reads {listing(varying)}")
    start = body.on(game.constant_values)
    if isinstance(start, Normal):
        return np.array([start.mean], dtype=float), np.array([[math.pow(start.sd, 2)]])
    if isinstance(start, MultivariateNormal):
        return np.array(start.mean, dtype=float), np.array(start.covariance, dtype=float)
    if isinstance(start, Distribution):
        _refuse(f"the initial state is {type(start).__name__}, not fixed or normal")
    return np.array(start, dtype=float, ndmin=1), np.zeros((size, size))
