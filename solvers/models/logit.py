"""Quantal response equilibrium as a model to fit."""

import bisect
import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from semnet.fitting.matrices import Matrices
from semnet.fitting.model import Free, Model, Types, Values, free_precision
from semnet.model.game import Game
from semnet.solvers.equilibrium.concept import finite_model
from semnet.solvers.equilibrium.sensitivity import Play
from semnet.solvers.equilibrium.tracing import Lost, Tracer
from semnet.solvers.models.dense import DenseTracer, is_dense


@dataclass(frozen=True)
class LogitModel(Model):
    """Everyone plays the logit equilibrium."""

    precision: float | None = None

    def free(self, scale: float) -> Sequence[Free]:
        return [free_precision(scale)] if self.precision is None else []

    def _precision(self, values: Values) -> float:
        return values["precision"] if self.precision is None else self.precision

    def types(self, game: Game, values: Values) -> Types:
        if _Branch not in game.memo:
            play = Play(finite_model(game, "QRE"))
            game.memo[_Branch] = play, _Branch(Tracer(play))
        play, branch = game.memo[_Branch]
        return Types((1.0,), np.exp(play.all_logs(play.normalised(branch.logs(self._precision(values)))))[None])

    def one_shot(self, matrices: Matrices) -> Callable[[Values], Types] | None:
        if not all(map(is_dense, matrices.payoffs)):
            return None
        branches = [_Branch(DenseTracer(payoffs)) for payoffs in matrices.payoffs]

        def types(values: Values) -> Types:
            logs = np.concatenate([branch.logs(self._precision(values)) for branch in branches])
            return Types((1.0,), matrices.sets.normalised(np.exp(logs))[None])

        return types


class _Branch:
    """Gives what `QRE` does at precisions in any order, each from the nearest known point below it."""

    def __init__(self, start: Tracer) -> None:
        self._precisions, self._tracers = [0.0], [start]
        self._lost: tuple[float, str] | None = None

    def logs(self, precision: float) -> np.ndarray:
        if self._lost and precision >= self._lost[0]:
            raise Lost(self._lost[1])
        at = bisect.bisect_right(self._precisions, precision)
        tracer = self._tracers[at - 1]
        if self._precisions[at - 1] < precision:
            tracer = copy.copy(tracer)
            tracer.trail = tracer.trail[-1:]
            try:
                tracer.advance(precision * tracer._play.scale)
            except Lost as lost:
                self._lost = precision, str(lost)
                raise
            self._precisions.insert(at, precision)
            self._tracers.insert(at, tracer)
        return tracer.trail[-1][:-1]
