"""A linear-quadratic game as plain matrices."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from semnet.model.members import refuse_population

if TYPE_CHECKING:
    from semnet.model.game import Game


@dataclass(frozen=True, eq=False)
class System:
    """The next state, or in continuous time its derivative, is `A x + B u + c` plus noise.

    `noise` is a covariance per stage, or per unit of time. `inputs` has each decision's part of `u`, and `owners` its
    player. A player maximises `z' rewards[player] z` with z = (x, u, 1), per stage or per unit of time, where x is
    the state before the move. `final` is a form in (x, 1) after the last move, weighted by `discount ** horizon`.
    `horizon` counts stages of length `step`, and is None if infinite. `discount` is per stage.
    """

    continuous: bool
    step: float
    horizon: int | None
    discount: float
    A: np.ndarray
    B: np.ndarray
    c: np.ndarray
    noise: np.ndarray
    inputs: Mapping[str, slice]
    owners: Mapping[str, str]
    rewards: Mapping[str, np.ndarray]
    final: Mapping[str, np.ndarray]
    start_mean: np.ndarray
    start_covariance: np.ndarray

    @property
    def rate(self) -> float:
        """The rate of discounting per unit of time."""
        return -math.log(self.discount) / self.step if self.discount else math.inf


def system_of(game: Game) -> System:
    """The matrices of a game. Raises `SolverError` with the reason if it is not linear-quadratic with state feedback.

    >>> from semnet.games import vehicle
    >>> system_of(vehicle.game()).B.shape
    (4, 2)
    """
    refuse_population(game, "A linear system")
    if System not in game.memo:
        from semnet.linear.extraction import extract

        game.memo[System] = extract(game)
    return game.memo[System]
