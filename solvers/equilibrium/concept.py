"""What the equilibrium concepts share: the exact game, the checkpoint, and the making of a solution."""

import os
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from semnet.engine.evaluation import Value
from semnet.errors import SolverError
from semnet.exact import ExactGame, exact_game
from semnet.model.game import Game
from semnet.policies import Profile
from semnet.solvers.equilibrium.sensitivity import Play
from semnet.solving.concept import Concept
from semnet.solving.equilibrium import BranchPoint, Equilibrium, Regret
from semnet.solving.method import Quality
from semnet.solving.run import Run
from semnet.solving.rung import lowest_rungs, only


class Found(NamedTuple):
    """An equilibrium of an exact game, and how it came about."""

    behaviour: np.ndarray
    quality: Quality
    method: str
    reason: str
    branch: Sequence[BranchPoint] = ()
    regret: Mapping[str, Regret] | None = None


class EquilibriumConcept(Concept):
    """A concept in which everyone responds to everyone's actual play."""

    @abstractmethod
    def find(self, game: Game) -> Found:
        """The equilibrium."""

    def solve(self, run: Run) -> Equilibrium:
        declared = Equilibrium(
            run.game, self.name, run.seed, lowest_rungs(run.game, run.game.level0()), threads=run.threads
        )
        if run.checkpoint is None:
            return self._solved(declared)
        from semnet.storage import container, solutions
        from semnet.storage.checkpoint import Checkpoint

        checkpoint, path = Checkpoint(run.checkpoint, declared, self), container.as_path(run.checkpoint)
        checkpoint.resume(0)
        if os.path.exists(path) and isinstance(stored := solutions.read(path, run.game)[0], Equilibrium):
            return stored
        container.require_writable(path)
        solution = self._solved(replace(declared, settings=checkpoint.settings))
        solution.save(path)
        return solution

    def _solved(self, declared: Equilibrium) -> Equilibrium:
        game = declared.game
        found, model = self.find(game), exact_game(game)
        profile = model.profile(found.behaviour)
        rungs = {
            key: replace(rung, quality=found.quality, method=found.method, reason=found.reason)
            for key, rung in lowest_rungs(game, profile).items()
        }
        earned = zip(game.players, model.values(found.behaviour).tolist(), strict=True)
        match = frozenset((player, only(0)) for player in declared.players)
        evaluated = {match: {player: Value(value, 0.0, "exact", 0) for player, value in earned}}
        return replace(
            declared, rungs=rungs, evaluated=evaluated, branch=tuple(found.branch), regrets=dict(found.regret or {})
        )


def finite_model(game: Game, purpose: str) -> ExactGame:
    """The exact game, or an error that says what needed it."""
    if not isinstance(game, Game):
        raise SolverError(f"{purpose} needs a game, as net.iterate(horizon=...) returns, not {game!r}.")
    try:
        return exact_game(game)
    except SolverError as error:
        raise SolverError(f"{purpose} needs the exact engine. {error}") from error


def branch_point(game: Game, play: Play, logs: np.ndarray, precision: float) -> BranchPoint:
    """The point with these log-probabilities of the variables of `play`."""
    return BranchPoint(precision, partial(_play_at, game, play.all_logs(play.normalised(logs))))


def trail(game: Game, play: Play, points: Sequence[np.ndarray]) -> list[BranchPoint]:
    """The points that a tracer passed."""
    return [branch_point(game, play, point[:-1], float(point[-1]) / play.scale) for point in points]


def _play_at(game: Game, logs: np.ndarray) -> tuple[Profile, dict[str, float]]:
    model, behaviour = exact_game(game), np.exp(logs)
    return model.profile(behaviour), dict(zip(game.players, model.values(behaviour).tolist(), strict=True))
