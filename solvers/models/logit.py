"""Quantal response equilibrium as a model to fit."""

from __future__ import annotations

import bisect
import copy
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from semnet.fitting.model import Free, Model, Types, Values, free_precision
from semnet.model.game import Game
from semnet.solvers.equilibrium.concept import finite_model
from semnet.solvers.equilibrium.sensitivity import Play
from semnet.solvers.equilibrium.tracing import Lost, Tracer


@dataclass(frozen=True)
class LogitModel(Model):
    """Everyone plays the logit equilibrium."""

    precision: float | None = None

    def free(self, scale: float) -> Sequence[Free]:
        return [free_precision(scale)] if self.precision is None else []

    def types(self, game: Game, values: Values) -> Types:
        if _Branch not in game.memo:
            game.memo[_Branch] = _Branch(Play(finite_model(game, "QRE")))
        precision = values["precision"] if self.precision is None else self.precision
        return Types((1.0,), game.memo[_Branch].behaviour(precision)[None])


class _Branch:
    """Gives what `QRE` does at precisions in any order, each from the nearest known point below it."""

    def __init__(self, play: Play) -> None:
        self._play, self._precisions, self._tracers = play, [0.0], [Tracer(play)]
        self._lost: tuple[float, str] | None = None

    def behaviour(self, precision: float) -> np.ndarray:
        if self._lost and precision >= self._lost[0]:
            raise Lost(self._lost[1])
        at = bisect.bisect_right(self._precisions, precision)
        tracer = copy.copy(self._tracers[at - 1])
        if self._precisions[at - 1] < precision:
            tracer.trail = tracer.trail[-1:]
            try:
                tracer.advance(precision * self._play.scale)
            except Lost as lost:
                self._lost = precision, str(lost)
                raise
            self._precisions.insert(at, precision)
            self._tracers.insert(at, tracer)
        return np.exp(self._play.all_logs(self._play.normalised(tracer.trail[-1][:-1])))
