"""The feedback Nash equilibrium of a linear-quadratic game, and the regret of any linear profile."""

import math

import numpy as np

from semnet.engine.evaluation import evaluate
from semnet.errors import SolverError, listing
from semnet.linear import System, system_of
from semnet.model.game import Game
from semnet.policies import Mixture, Policy, Profile
from semnet.solvers.riccati import coupled, horizon, stationary
from semnet.solvers.riccati.algebraic import NoSolution
from semnet.solvers.riccati.laws import law_of, policies_of, untimed
from semnet.solvers.riccati.method import Riccati
from semnet.solvers.riccati.problem import pose
from semnet.solving.equilibrium import Regret
from semnet.solving.method import Task


def nash_law(system: System) -> tuple[np.ndarray, str]:
    """The joint law of all deciding players, in the order in which they own inputs, and how it was found."""
    problem = pose(system, list(dict.fromkeys(system.owners.values())), {})
    if system.horizon:
        return horizon.backward(problem), "backward from the last stage"
    if len(problem.players) == 1:
        return stationary.respond(problem), "only one player decides"
    if rate := coupled.exchange_rate(problem):
        return coupled.saddle_point(problem, rate), "the saddle point of a zero-sum game"
    return coupled.general_sum(problem), "a stabilising solution of the coupled equations, which may have others"


def feedback_nash(game: Game) -> tuple[Profile, str]:
    """The policies of an equilibrium, and how it was found."""
    system = system_of(game)
    players = list(dict.fromkeys(system.owners.values()))
    if blind := [decision for player in players for decision in untimed(game, player)]:
        raise SolverError(f'Equilibrium gains vary over a finite horizon, so {listing(blind)} must observe "stage".')
    try:
        law, reason = nash_law(system)
    except NoSolution as refusal:
        raise NoSolution(f"Nash on {game.name!r}: {refusal}.") from None
    profile = policies_of(game, players, law[0] if system.horizon == 1 else law)
    for first, *rest in game.policy_uses.values():
        if not all(_alike(profile[node.name], profile[first.name]) for node in rest):
            raise SolverError(f"The equilibrium needs different gains where the policy {first.policy!r} is shared.")
    return profile, reason


def linear_regrets(game: Game, profile: Profile) -> dict[str, Regret]:
    """What each player gains by its best response. It is infinite where the player's reward is unbounded."""
    regrets, values = dict.fromkeys(game.players, Regret(0.0)), evaluate(game, profile)
    for player in filter(game.decisions_of, game.players):
        try:
            response = Riccati().respond(Task(game, player, profile))
        except NoSolution:
            regrets[player] = Regret(math.inf)
            continue
        earned, found = values[player].value, evaluate(game, {**profile, **response.policies})[player].value
        if not math.isnan(found - earned):
            regrets[player] = Regret.between(earned, found, response.quality, response.upper_bound)
        elif not all(_alike(policy, profile[decision]) for decision, policy in response.policies.items()):
            regrets[player] = Regret(0.0, math.inf)  # Two infinite totals have no difference.
    return regrets


def _alike(policy: Policy, other: Policy) -> bool:
    if isinstance(other, Mixture):
        return False
    law = law_of(policy)
    return bool(abs(law - law_of(other)).max() <= 1e-8 * abs(law).max())
