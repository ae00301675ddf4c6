"""The method that responds by Riccati equations."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from semnet.errors import SolverError, listing
from semnet.linear import system_of
from semnet.model.game import Game
from semnet.policies import level0_policy
from semnet.solvers.riccati import horizon, stationary
from semnet.solvers.riccati.algebraic import NoSolution, is_positive
from semnet.solvers.riccati.descent import best_linear
from semnet.solvers.riccati.laws import facing, law_of, own_law, policies_of, untimed
from semnet.solvers.riccati.limits import SEARCHING, rounded_up, threshold
from semnet.solvers.riccati.objective import Objective
from semnet.solvers.riccati.problem import Problem, decisions_of
from semnet.solving.method import Assessment, Method, Quality, Response, Task


@dataclass(frozen=True)
class Riccati(Method):
    """The optimal response in a linear-quadratic game, or against a mixture of opponents the best linear one.

    >>> import semnet as sn
    >>> from semnet.games import vehicle
    >>> from semnet.solvers import LevelK
    >>> sn.solve(vehicle.game(), LevelK(2, method=Riccati())).policy("u").gain.round(4)
    array([[ 0.0441, -0.1825,  3.6658, -4.8454]])
    """

    name = "riccati"
    closed_form = True

    def assess(self, game: Game, player: str) -> Assessment:
        try:
            for decision, owner in system_of(game).owners.items():
                if owner != player and game.level0_owner(decision):
                    law_of(level0_policy(game, decision))
        except SolverError as refusal:
            return Assessment(None, str(refusal))
        decisions = game.decisions_of(player)
        if 0 < len(blind := untimed(game, player)) < len(decisions):
            return Assessment(None, f'{listing(blind)} must observe "stage", as the other decisions of {player!r} do')
        return Assessment(0.0, "the dynamics are linear and the rewards quadratic")

    def respond(self, task: Task) -> Response:
        if task.precision is not None:
            raise SolverError("it has no logit response, which would be Gaussian noise on the action. Drop precision=.")
        game, player, system = task.game, task.player, system_of(task.game)
        problems, shares = facing(system, player, task.believed)
        start = own_law(system, player, task.believed)
        best = best_law(problems, shares, start, bool(untimed(game, player)))
        if start is not None and best.law.shape == start.shape and (abs(best.law - start) <= 1e-12 * abs(start)).all():
            # Handing back the same policies lets the ladder see that it has reached a fixed point.
            kept = {decision: task.believed[decision] for decision in decisions_of(system, [player])}
            return Response(kept, best.quality, upper_bound=best.upper_bound)
        law = best.law[0] if system.horizon == 1 and best.law.ndim == 3 else best.law
        return Response(policies_of(game, [player], law), best.quality, upper_bound=best.upper_bound)


class Best(NamedTuple):
    """A response as one joint law."""

    law: np.ndarray
    quality: Quality
    upper_bound: float | None = None


def best_law(
    problems: Sequence[Problem], shares: Sequence[float], start: np.ndarray | None = None, constant: bool = False
) -> Best:
    """The best linear law when one of the problems is drawn by the shares. A `constant` one serves all stages."""
    try:
        laws = [_optimal(problem, start) for problem in problems]
    except NoSolution as refusal:
        if SEARCHING.get():
            raise
        whom = "" if len(problems) == 1 else " to one of the opponents in the mixture"
        raise NoSolution(f"there is no best response{whom}: {refusal}.{_remedy(problems)}") from None
    if not constant and all(np.allclose(law, laws[0], rtol=1e-12, atol=0) for law in laws[1:]):
        return Best(laws[0], "optimal")
    objective, system = Objective(problems, shares), problems[0].system
    starts = [np.tensordot(shares, laws, 1), *(laws[index] for index in np.argsort(shares)[::-1][:8])]
    if constant:
        starts = [law for staged in starts for law in (staged[0], staged.mean(axis=0))] + [0 * starts[0][0]]
    found, bound = best_linear(objective, starts), None
    if objective.is_total and not (system.continuous and system.horizon):
        informed = [Objective([problem], [1.0])(law) for problem, law in zip(problems, laws, strict=True)]
        if all(informed):
            bound = -float(np.dot(shares, [slope.cost for slope in informed if slope]))
    return Best(found.law, "best linear" if found.converged else "not converged", bound)


def _optimal(problem: Problem, start: np.ndarray | None) -> np.ndarray:
    return horizon.backward(problem) if problem.system.horizon else stationary.respond(problem, start)


def _remedy(problems: Sequence[Problem]) -> str:
    """How much dearer the player's own input must be for a response to exist against the same opponents."""
    first = problems[0]
    own, player = slice(first.states, -1), first.players[0]

    def works(scale: float) -> bool:
        try:
            for problem in problems:
                cost = problem.costs[0].copy()
                cost[..., own, own] *= scale
                _optimal(problem._replace(costs=[cost]), None)
        except NoSolution:
            return False
        return True

    weight = first.costs[0][..., own, own].reshape(-1, first.inputs, first.inputs)[0]
    if not is_positive(weight):
        return f"\n  Give {player!r} a cost on its own input."
    if math.isinf(scale := threshold(works, 1.0, 1e-6)):
        return f"\n  No larger weight on the input of {player!r} helps: it may be unable to steer an unstable mode."
    return (
        f"\n  Its reward is unbounded. Against these opponents, the weight on the input of {player!r} must be "
        f"{rounded_up(scale)} times as large."
    )
