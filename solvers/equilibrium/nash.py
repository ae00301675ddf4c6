"""Nash equilibrium, by the surest method that the game allows."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from semnet.exact import ExactGame
from semnet.model.game import Game
from semnet.solvers.equilibrium import limit
from semnet.solvers.equilibrium.concept import EquilibriumConcept, Found, finite_model, trail
from semnet.solvers.equilibrium.regrets import regrets_of
from semnet.solvers.equilibrium.sensitivity import Play
from semnet.solvers.equilibrium.sequence_form import minimax
from semnet.solvers.equilibrium.tracing import Tracer
from semnet.solvers.exact.search import best_response
from semnet.solving.equilibrium import Regret

# Regrets count in units of the largest reward.
_AIMED_REGRET, _ACCEPTED_REGRET = 1e-12, 1e-9
_MOST_ROUNDS = 20


@dataclass(frozen=True)
class Nash(EquilibriumConcept):
    """One profile from which no player gains by changing its own policies, with the regret that shows it.

    >>> import semnet as sn
    >>> from semnet.games import kuhn
    >>> solution = sn.solve(kuhn.game(), Nash())
    >>> round(18 * solution.values()["first"].value, 6), max(solution.regret.values()) < 1e-9
    (-1.0, True)
    """

    name: ClassVar[str] = "nash"

    def find(self, game: Game) -> Found:
        model = finite_model(game, "Nash")
        deciding = [index for index, player in enumerate(game.players) if game.decisions_of(player)]
        if len(deciding) == 1:
            return _optimum(game, model, deciding[0])
        scale = max((np.abs(layer.rewards).max() for layer in model.layers if layer.rewards is not None), default=0.0)
        tried: list[tuple[float, Found]] = []
        for found in _candidates(game, model, deciding, tried):
            regret = regrets_of(game, model, found.behaviour)
            tried.append((max(regret.values()), found._replace(regret=regret)))
            tried[:] = [min(tried, key=lambda pair: pair[0])]
            if tried[0][0] <= _AIMED_REGRET * scale:
                break
        worst, found = tried[0]
        if worst > _ACCEPTED_REGRET * scale:
            reason = f"no equilibrium was found, and this profile came closest, with a regret of {worst:.3g}"
            return found._replace(quality="not converged", reason=reason)
        if any(regret.status != "exact" for regret in (found.regret or {}).values()):
            return found._replace(quality="local optimum")
        return found


def _optimum(game: Game, model: ExactGame, player: int) -> Found:
    best = best_response(model, model.sets.uniform(), player)
    regret = dict.fromkeys(game.players, Regret(0.0))
    if best.quality != "optimal":
        regret[game.players[player]] = Regret(0.0, best.upper_bound - best.value)
    return Found(best.behaviour, best.quality, "best response", "only one player decides", regret=regret)


def _candidates(game: Game, model: ExactGame, deciding: list[int], best: list[tuple[float, Found]]) -> Iterator[Found]:
    """Profiles to try, surest first. `best` holds the best so far, with its regret."""
    if len(deciding) == 2 and (solved := minimax(model, (deciding[0], deciding[1]))):
        behaviour, reached = solved
        for player in deciding:
            # The program is silent where a player's own plan never leads.
            if (silent := ~reached & (model.sets.player[model.sets.of] == player)).any():
                behaviour = np.where(silent, best_response(model, behaviour, player).behaviour, behaviour)
        yield Found(behaviour, "optimal", "linear program", "two players of perfect recall share a constant sum")
    play = Play(model, impatient=True)
    tracer = Tracer(play)
    for behaviour in limit.candidates(play, tracer):
        branch = trail(game, play, tracer.trail)
        yield Found(behaviour, "optimal", "path following", "the limit of the logit branch, refined", branch)
    # At that limit no single decision can be bettered, but a forgetful player may gain by changing several.
    found = best[0][1]._replace(reason="best responses in turn, from the limit of the logit branch")
    for _ in range(_MOST_ROUNDS):
        behaviour = found.behaviour
        for player in deciding:
            response = best_response(model, behaviour, player)
            if response.value > model.values(behaviour)[player] + _ACCEPTED_REGRET * play.scale:
                behaviour = response.behaviour
        if behaviour is found.behaviour:
            return
        yield (found := found._replace(behaviour=behaviour))
