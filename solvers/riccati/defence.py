"""The best linear defence against a mixture of attackers, and what it saves."""

import contextlib
import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from semnet.errors import ModelError, SolverError, unknown
from semnet.linear import System, system_of
from semnet.model.game import Game
from semnet.policies import Profile
from semnet.solvers.riccati.algebraic import NoSolution
from semnet.solvers.riccati.equilibrium import nash_law
from semnet.solvers.riccati.laws import MOST_CASES, policies_of, untimed
from semnet.solvers.riccati.method import best_law
from semnet.solvers.riccati.objective import Objective
from semnet.solvers.riccati.problem import Problem, pose
from semnet.solving.method import Quality


@dataclass(frozen=True, eq=False)
class Defence:
    """action = gain @ state + offset, and the expected rewards of three defences against the same mixture.

    A defence that lets the state grow against some attacker is worth -inf, and one that does not exist has None.
    """

    gain: np.ndarray
    offset: np.ndarray
    policies: Profile
    quality: Quality
    value: float
    lqr_value: float | None
    nash_value: float | None
    upper_bound: float | None
    """What a defender who was told the attacker would earn."""

    @property
    def saving_over_lqr(self) -> float | None:
        return None if self.lqr_value is None else self.value - self.lqr_value

    @property
    def saving_over_nash(self) -> float | None:
        return None if self.nash_value is None else self.value - self.nash_value


def best_defence(
    game: Game, player: str, gains: ArrayLike, shares: ArrayLike | None = None, *, inputs: ArrayLike | None = None
) -> Defence:
    """The best linear response to attackers of whom one is drawn per episode, by `shares` or evenly.

    `gains` is `[attackers, k, n]`, where the k rows are all inputs but the player's. `inputs`, `[attackers, n, k]`,
    gives each attacker an input matrix of its own.

    >>> from semnet.games import vehicle
    >>> defence = best_defence(vehicle.game(), "defender", [[-0.04, 0.08, -0.19, 0.74], [-0.35, 0.38, -0.7, 0.87]])
    >>> defence.quality, defence.saving_over_lqr > 0, defence.saving_over_nash > 0
    ('best linear', True, True)
    """
    system = system_of(game)
    players = list(dict.fromkeys(system.owners.values()))
    if player not in players:
        raise unknown("deciding player", player, players)
    n, m = system.B.shape
    theirs = [row for d, part in system.inputs.items() if system.owners[d] != player for row in range(m)[part]]
    attacks = _stack("gains", gains, (len(theirs), n))
    matrices = [system.B[:, theirs]] * len(attacks) if inputs is None else _stack("inputs", inputs, (n, len(theirs)))
    weights = np.ones(len(attacks)) if shares is None else _stack("shares", shares, ())
    if not len(attacks) == len(matrices) == len(weights) or weights.min() < 0 or not weights.any():
        raise ModelError(f"Each of the {len(attacks)} attackers needs one share of 0 or more, and one input matrix.")
    problems = [_attacked(system, player, theirs, attacks[i], matrices[i]) for i in np.flatnonzero(weights)]
    objective = Objective(problems, list(weights[weights > 0] / weights.sum()))
    if not objective.is_total:
        raise SolverError("With noise or constant terms, total rewards need a discount or a finite horizon.")

    def value(law: np.ndarray) -> float:
        return -math.inf if (slope := objective(law)) is None else -float(slope.cost)

    best = best_law(problems, objective.shares, constant=bool(untimed(game, player)))
    lqr = nash = None
    with contextlib.suppress(NoSolution):
        lqr = value(best_law([_attacked(system, player, theirs, 0 * attacks[0], matrices[0])], [1.0]).law)
    with contextlib.suppress(NoSolution):
        nash = value(nash_law(system)[0][..., pose(system, players, {}).blocks[players.index(player)], :])
    law, policies = best.law, policies_of(game, [player], best.law[0] if system.horizon == 1 else best.law)
    return Defence(law[..., :-1], law[..., -1], policies, best.quality, value(law), lqr, nash, best.upper_bound)


def _attacked(system: System, player: str, theirs: list[int], gain: np.ndarray, matrix: np.ndarray) -> Problem:
    B, law = system.B.copy(), np.zeros((system.B.shape[1], len(system.A) + 1))
    B[:, theirs], law[theirs, :-1] = matrix, gain
    return pose(replace(system, B=B), [player], {decision: law[part] for decision, part in system.inputs.items()})


def _stack(name: str, given: ArrayLike, shape: tuple[int, ...]) -> np.ndarray:
    """An array with a first axis for the attacker. Each attacker's matrix may come flattened."""
    try:
        array = np.array(given, dtype=float, ndmin=1)
    except TypeError, ValueError:
        raise ModelError(f"{name} must be an array of numbers.") from None
    if array.shape[1:] not in (shape, (math.prod(shape),)) or not array.size or not np.isfinite(array).all():
        raise ModelError(f"{name} needs finite numbers in the shape {['attackers', *shape]}, not {list(array.shape)}.")
    if len(array) > MOST_CASES:
        raise SolverError(f"A mixture has at most {MOST_CASES:,} attackers, not {len(array):,}.")
    return array.reshape(-1, *shape)
