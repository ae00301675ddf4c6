"""Nash equilibrium, by the surest method that the game allows."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from semnet.errors import SolverError
from semnet.exact import ExactGame
from semnet.model.game import Game
from semnet.policies import LinearPolicy
from semnet.solvers.equilibrium import limit
from semnet.solvers.equilibrium.concept import EquilibriumConcept, Found, finite_model, trail
from semnet.solvers.equilibrium.regrets import is_linear_quadratic, regrets_of
from semnet.solvers.equilibrium.sensitivity import Play, largest_rewards
from semnet.solvers.equilibrium.sequence_form import minimax
from semnet.solvers.equilibrium.tracing import Tracer
from semnet.solvers.exact.search import best_response
from semnet.solving.equilibrium import Equilibrium, Regret
from semnet.solving.run import Run
from semnet.solving.rung import lowest_rungs

_ROUNDING, _ACCEPTED_REGRET = 1e-13, 1e-9
"""Shares of the largest reward."""
_AIMED_REGRET = 1e-7
_ALIKE = 1e-3
"""A profile is not worth trying if its distance from the best so far is below this share of that one's regret."""
_MOST_ROUNDS, _PATIENCE = 30, 3


@dataclass(frozen=True)
class Nash(EquilibriumConcept):
    """One profile from which no player gains by changing its own policies, with the regret that shows it.

    In a linear-quadratic game it is a feedback equilibrium.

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
        search = _Search(game, model, deciding)
        for found in search.candidates():
            if search.settled_by(found):
                break
        return search.result()

    def solve(self, run: Run) -> Equilibrium:
        if not is_linear_quadratic(run.game):
            return super().solve(run)
        # A level 0 that is a response may not exist where the equilibrium does, so a copy of the game does without.
        copy = replace(run.game)
        copy.memo["level0"] = {decision: LinearPolicy.constant(domain) for decision, domain in copy.domains.items()}
        return replace(super().solve(replace(run, game=copy)), game=run.game)

    def _solved(self, declared: Equilibrium) -> Equilibrium:
        if not is_linear_quadratic(game := declared.game):
            return super()._solved(declared)
        from semnet.solvers.riccati.equilibrium import feedback_nash
        from semnet.solvers.riccati.limits import name_gamma

        try:
            profile, reason = feedback_nash(game)
        except SolverError as error:
            name_gamma(error, game, self)
            raise
        rungs = {
            key: replace(rung, quality="optimal", method="riccati", reason=reason)
            for key, rung in lowest_rungs(game, profile).items()
        }
        return replace(declared, rungs=rungs)


def _optimum(game: Game, model: ExactGame, player: int) -> Found:
    best = best_response(model, model.sets.uniform(), player)
    regret = dict.fromkeys(game.players, Regret(0.0))
    if best.quality != "optimal":
        regret[game.players[player]] = Regret(0.0, best.upper_bound - best.value)
    return Found(best.behaviour, best.quality, "best response", "only one player decides", regret=regret)


class _Search:
    """Tries profiles, surest first, and keeps the one of the least regret in shares of each player's largest reward."""

    def __init__(self, game: Game, model: ExactGame, deciding: list[int]) -> None:
        self._game, self._model, self._deciding = game, model, deciding
        self._scales = largest_rewards(model)
        self._best, self._least = Found(model.sets.uniform(), "not converged", "", ""), np.inf

    def settled_by(self, found: Found) -> bool:
        """Consider a profile, and say whether it is good enough to stop."""
        if np.isfinite(self._least) and np.abs(found.behaviour - self._best.behaviour).max() < _ALIKE * self._least:
            return False
        regret = regrets_of(self._game, self._model, found.behaviour)
        shares = np.array(list(regret.values())) / self._scales
        if shares.max() < self._least:
            self._best, self._least = found._replace(regret=regret), shares.max()
        return bool((shares <= np.clip(_AIMED_REGRET / self._scales, _ROUNDING, _ACCEPTED_REGRET)).all())

    def result(self) -> Found:
        regrets = (self._best.regret or {}).values()
        if self._least > _ACCEPTED_REGRET:
            reason = f"no equilibrium was found, and this profile came closest, with a regret of {max(regrets):.3g}"
            return self._best._replace(quality="not converged", reason=reason)
        if any(regret.status != "exact" for regret in regrets):
            return self._best._replace(quality="local optimum")
        return self._best

    def candidates(self) -> Iterator[Found]:
        yield from self._programmed()
        play = Play(self._model, impatient=True)
        tracer = Tracer(play)
        for behaviour in limit.candidates(play, tracer):
            branch = trail(self._game, play, tracer.trail)
            yield Found(behaviour, "optimal", "path following", "the limit of the logit branch, refined", branch)
        if np.ptp(np.log10(self._scales[self._deciding])) > 2:
            play = Play(self._model, impatient=True, own_units=True)
            reason = "the limit of the logit branch with each player's rewards scaled alike, refined"
            for behaviour in limit.candidates(play, Tracer(play)):
                yield Found(behaviour, "optimal", "path following", reason)
        yield from self._in_turn()

    def _programmed(self) -> Iterator[Found]:
        model, deciding = self._model, self._deciding
        for behaviour, reached in minimax(model, (deciding[0], deciding[1])) if len(deciding) == 2 else ():
            for player in deciding:
                # The program is silent where a player's own plan never leads.
                if (silent := ~reached & (model.sets.player[model.sets.of] == player)).any():
                    behaviour = np.where(silent, best_response(model, behaviour, player).behaviour, behaviour)
            yield Found(behaviour, "optimal", "linear program", "two players of perfect recall share a constant sum")

    def _in_turn(self) -> Iterator[Found]:
        """At the limit no single decision can be bettered, but a forgetful player may gain by changing several."""
        model, found, patience = self._model, self._best, _PATIENCE
        for _ in range(_MOST_ROUNDS):
            behaviour, least = found.behaviour, self._least
            for player in self._deciding:
                response = best_response(model, behaviour, player)
                if response.value > model.values(behaviour)[player] + _ACCEPTED_REGRET * self._scales[player]:
                    behaviour = response.behaviour
            if behaviour is found.behaviour:
                return
            yield (found := found._replace(behaviour=behaviour, reason="best responses in turn, from the logit limit"))
            if not (patience := _PATIENCE if self._least < least else patience - 1):
                return
