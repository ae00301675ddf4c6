"""Assumption 1 and Theorem 1 of the paper on attack identification, as the sufficient conditions that they are."""

from typing import NamedTuple

import numpy as np
import scipy.linalg

from semnet.errors import SolverError, unknown
from semnet.linear import System, system_of
from semnet.model.game import Game
from semnet.solvers.riccati.laws import own_law
from semnet.solvers.riccati.problem import Problem, pose
from semnet.solving.solution import Solution

_RANK = 1e-11


class Assumption(NamedTuple):
    """What the player's input reaches, and what its cost sees. A regulator needs only the last two."""

    controllable: bool
    stabilisable: bool
    detectable: bool

    @property
    def holds(self) -> bool:
        return self.controllable and self.detectable


class Inequality(NamedTuple):
    """Theorem 1 at one level. `margin` is the least eigenvalue of left minus right, and `rank` that of the left."""

    level: int
    holds: bool
    margin: float
    rank: int


def assumption_1(game: Game, player: str | None = None) -> Assumption:
    """Whether (A, B) is controllable and (A, Q^1/2) detectable, for a player, by default the first, left alone.

    >>> from semnet.games import vehicle
    >>> assumption_1(vehicle.game())
    Assumption(controllable=True, stabilisable=True, detectable=True)
    """
    problem = _unopposed(system_of(game), _defender(game, player))
    (dynamics, weight, continuous), n = problem.equation(0), problem.states
    A = dynamics[:, :n]

    def decay(poles: np.ndarray) -> bool:
        return bool((poles.real < -_RANK * abs(A).max() if continuous else abs(poles) < 1 - _RANK).all())

    unreached = _unreached_poles(A, dynamics[:, n:])
    return Assumption(not unreached.size, decay(unreached), decay(_unreached_poles(A.T, weight[:n, :n])))


def theorem_1(solution: Solution, player: str | None = None) -> list[Inequality]:
    """At each level above 0, whether the defender's cost of input exceeds the attacker's at that level and the last.

    With gains L and weights R, the theorem asks that Lu' Ru Lu - Ld' Rd Ld be positive definite. That needs as many
    inputs as states, so it usually fails although every level exists.

    >>> import semnet as sn
    >>> from semnet.games import vehicle
    >>> from semnet.solvers import LevelK
    >>> [(found.holds, found.rank) for found in theorem_1(sn.solve(vehicle.game(), LevelK(2)))]
    [(False, 1), (False, 1)]
    """
    system, defender = system_of(solution.game), _defender(solution.game, player)
    if len(solution.players) != 2 or not system.continuous or system.horizon:
        raise SolverError("Theorem 1 is about two players in continuous time, over an infinite horizon.")
    (attacker,) = set(solution.players) - {defender}
    everyone, n = pose(system, [defender, attacker], {}), len(system.A)
    weight = everyone.costs[0][n:-1, n:-1]

    def effort(index: int, level: int) -> np.ndarray:
        who, block = everyone.players[index], everyone.blocks[index]
        if (law := own_law(system, who, solution.rung(who, level).policies)) is None:
            raise SolverError(f"Theorem 1 needs linear policies, and level {level} of {who!r} has none.")
        return law[:, :-1].T @ weight[block, block] @ law[:, :-1]

    found = []
    for level in range(1, solution.depth + 1):
        left = effort(0, level)
        margin = float(min(np.linalg.eigvalsh(left + effort(1, other))[0] for other in (level - 1, level)))
        found.append(
            Inequality(level, bool(margin > _RANK * abs(left).max()), margin, int(np.linalg.matrix_rank(left)))
        )
    return found


def _defender(game: Game, player: str | None) -> str:
    players = list(dict.fromkeys(system_of(game).owners.values()))
    if player is not None and player not in players:
        raise unknown("deciding player", player, players)
    return player or players[0]


def _unopposed(system: System, player: str) -> Problem:
    idle = np.zeros((system.B.shape[1], len(system.A) + 1))
    return pose(system, [player], {decision: idle[part] for decision, part in system.inputs.items()})


def _unreached_poles(A: np.ndarray, B: np.ndarray) -> np.ndarray:
    """The staircase algorithm: split off what the input reaches, until the rest is cut off from it."""
    floor, size = _RANK * abs(B).max(), abs(A).max()
    while len(A):
        axes, strengths, _ = scipy.linalg.svd(B)
        if not (rank := int((strengths > floor).sum())):
            break
        turned = axes.T @ A @ axes
        A, B, floor = turned[rank:, rank:], turned[rank:, :rank], _RANK * size
    return np.linalg.eigvals(A)
