"""The method that responds by exact inference."""

import contextlib
import time
from collections.abc import Sequence
from dataclasses import dataclass

from semnet.errors import SolverError
from semnet.exact import ExactGame, NotFinite, TooLarge
from semnet.exact.bound import informed_bound
from semnet.exact.budget import CHEAP, LIMIT, SECONDS
from semnet.exact.building import Question
from semnet.model.game import Game
from semnet.policies import Profile, UniformPolicy
from semnet.solvers.exact.logit import logit_response
from semnet.solvers.exact.search import best_response
from semnet.solving.method import Assessment, Method, Point, Response, Task

_ELSE = "The method 'sarsa' needs only to simulate it."


class _Attentive(UniformPolicy):
    """The opponent who makes a game largest: it reads all that it observes, and may do anything."""

    @property
    def reads(self) -> Sequence[str]:
        return self.domain.names


def _facing(game: Game, player: str, believed: Profile, limit: float) -> ExactGame:
    others = {name: policy for name, policy in believed.items() if game.domains[name].player != player}
    return ExactGame(game, Question(others, [player], trembling=True), limit)


@dataclass(frozen=True)
class Exact(Method):
    """A true best response where the player has enough recall or the search is small, and else a local optimum."""

    name = "exact"

    def assess(self, game: Game, player: str) -> Assessment:
        with contextlib.suppress(SolverError):
            costliest = _facing(
                game, player, {name: _Attentive(domain) for name, domain in game.domains.items()}, CHEAP
            )
            return Assessment(costliest.work * SECONDS, "the game is finite and small")
        try:
            _facing(game, player, game.level0(), CHEAP)
        except NotFinite as refusal:
            return Assessment(None, f"{refusal.cause}. {_ELSE}")
        except TooLarge as refusal:
            if refusal.work > LIMIT:
                return Assessment(None, f"{TooLarge(refusal.work, LIMIT, refusal.where).cause}. {_ELSE}")
        except SolverError as refusal:
            return Assessment(None, str(refusal))
        return Assessment(LIMIT * SECONDS, "the game may be finite, but is not small")

    def respond(self, task: Task) -> Response:
        started, player = time.perf_counter(), task.game.players.index(task.player)
        model = _facing(task.game, task.player, task.believed, LIMIT)

        def watch(value: float) -> None:
            task.watch(Point(0, time.perf_counter() - started, value, 0.0), task.believed)

        if task.precision is not None:
            behaviour, quality = logit_response(model, player, task.precision, watch)
            return Response(model.profile(behaviour), quality)
        start = model.sets.uniform()
        if model.recurring.any():
            with contextlib.suppress(SolverError):
                start = model.behaviour(task.believed)
        best = best_response(model, start, player, watch=watch)
        bound = best.upper_bound
        if best.quality != "optimal":
            with contextlib.suppress(TooLarge):
                bound = max(best.value, min(bound, informed_bound(task.game, task.believed, task.player).value))
        quality = "optimal" if bound - best.value <= 1e-10 * abs(bound) else best.quality
        return Response(model.profile(best.behaviour), quality, upper_bound=None if quality == "optimal" else bound)
