"""What each player would gain by a best response to a profile."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from semnet.engine.evaluation import evaluate
from semnet.errors import SolverError
from semnet.exact import ExactGame
from semnet.linear import system_of
from semnet.model.forms import forms
from semnet.model.game import Game
from semnet.policies import Mixture, as_profile
from semnet.solvers.equilibrium.concept import finite_model
from semnet.solvers.exact.search import best_response
from semnet.solving.equilibrium import Regret
from semnet.solving.method import Task


def regret(game: Game, profile: Mapping[str, Any] | None = None) -> dict[str, Regret]:
    """The most that each player could gain by changing its own policies. Level 0 plays where `profile` is silent.

    >>> from semnet.games import kuhn
    >>> {player: round(gain, 4) for player, gain in regret(kuhn.game()).items()}
    {'first': 0.375, 'second': 0.5417}
    """
    if is_linear_quadratic(game):
        from semnet.solvers.riccati.equilibrium import linear_regrets

        return linear_regrets(game, as_profile(game, profile))
    model = finite_model(game, "regret()")
    policies = as_profile(game, profile)
    if not any(isinstance(policy, Mixture) for policy in policies.values()):
        return regrets_of(game, model, model.behaviour(policies))
    from semnet.solvers import Exact

    regrets, values = dict.fromkeys(game.players, Regret(0.0)), evaluate(game, policies, exact=True)
    for player in filter(game.decisions_of, game.players):
        response = Exact().respond(Task(game, player, policies))
        value = evaluate(game, {**policies, **response.policies}, exact=True)[player].value
        regrets[player] = Regret.between(values[player].value, value, response.quality, response.upper_bound)
    return regrets


def is_linear_quadratic(game: Game) -> bool:
    """Whether Riccati equations apply. Linear dynamics that they cannot solve are refused with the reason."""
    if not isinstance(game, Game) or all(form.kind != "linear" for form in forms(game).values()):
        return False
    try:
        system_of(game)
    except SolverError:
        if all(node.space.finite for node in game.decisions):
            return False
        raise
    return True


def regrets_of(game: Game, model: ExactGame, behaviour: np.ndarray) -> dict[str, Regret]:
    """The regrets of a behaviour of the exact game."""
    regrets, values = dict.fromkeys(game.players, Regret(0.0)), model.values(behaviour)
    for index, player in enumerate(game.players):
        if game.decisions_of(player):
            best = best_response(model, behaviour, index, ties=False)
            regrets[player] = Regret.between(values[index], best.value, best.quality, best.upper_bound)
    return regrets
