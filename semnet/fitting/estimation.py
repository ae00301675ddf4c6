"""Fit a model of play to logs by maximum likelihood."""

import contextlib
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from semnet.errors import ModelError, RunError, SolverError, unknown
from semnet.exact import exact_game
from semnet.exact.budget import CHEAP
from semnet.fitting.matrices import payoff_array
from semnet.fitting.model import Free, Model, Values
from semnet.fitting.named import Solved
from semnet.fitting.objective import Objective, as_pairs
from semnet.fitting.result import Fit
from semnet.fitting.search import WORST, Box, Search
from semnet.model.game import Game
from semnet.model.members import refuse_population
from semnet.model.spaces import Real
from semnet.plugins import installed
from semnet.solving.concept import Concept

_EPISODES = 200
_FAILURES = SolverError, RunError, ModelError


def fit(
    game: Any,
    data: Any = None,
    model: Model | Concept | None = None,
    *,
    parameters: Mapping[str, tuple[float, float]] | None = None,
    players: str | Sequence[str] | None = None,
    seed: int = 0,
) -> Fit:
    """Fit a model to a game's log, or with `fit([(game, data), ...], model)` to several at once.

    A model is a concept with its free parameters left out, such as `QRE()`, or a `Model`. `parameters` gives a range
    for each parameter of the game that is fitted too. With `players`, only their moves are explained.

    >>> import pandas as pd
    >>> import semnet as sn
    >>> from semnet.solvers import QRE
    >>> game = sn.matrix_game([1, 0], players=["ann"])
    >>> fitted = fit(game, pd.DataFrame({"ann": [0, 1], "count": [75, 25]}), QRE())
    >>> round(fitted.parameters["precision"], 4), round(math.log(3), 4)
    (1.0986, 1.0986)
    """
    refuse_population(game, "Fitting")
    if not isinstance(game, Game) and model is None and isinstance(data, Model | Concept | type):
        data, model = None, data
    pairs, chosen = as_pairs(game, data), as_model(model)
    games = [game for game, _ in pairs]
    of_games = _game_parameters(games, parameters)
    named = [players] if isinstance(players, str) else players
    everyone = dict.fromkeys(player for game in games for player in game.players)
    for player in named or ():
        if player not in everyone:
            raise unknown("player", player, everyone)
    objective = Objective(pairs, chosen, [free.name for free in of_games], named, seed)
    if not objective.choices:
        raise ModelError("The data record no move of a modelled player, so there is nothing to fit.")
    scales = [scale for scale in map(_payoff_scale, games) if scale > 0]
    box = Box([*chosen.free(float(np.exp(np.log(scales).mean())) if scales else 1.0), *of_games])
    failures: list[Exception] = []

    def height(values: Values) -> float:
        try:
            return objective(values, forgiving=True) + chosen.log_prior(values)
        except _FAILURES as failure:
            failures[:] = failures[:1] or [failure]
            return WORST

    def prepare(trials: Iterable[Values]) -> None:
        with contextlib.suppress(*_FAILURES):  # `height` meets the same failure, at the trial that causes it.
            objective.prepare(trials)

    def sketch(trials: Sequence[Values]) -> list[float] | None:
        with contextlib.suppress(*_FAILURES):
            if rough := objective.sketch(trials):
                return [each + chosen.log_prior(values) for each, values in zip(rough, trials, strict=True)]
        return None

    search = Search(height, box, prepare)
    summit = box.tidy(search.summit(sketch))
    if search.height(summit) <= WORST and failures:
        raise failures[0]
    values = box.values(summit)
    best = objective(values)
    if not best > -math.inf:
        raise objective.impossible(values)
    return Fit(chosen, values, best, objective.choices, objective, search, summit)


def as_model(model: Any) -> Model:
    """The model that a concept stands for. None stands for the installed default."""
    if model is None:
        if "default" not in (models := installed("models")):
            raise SolverError("No default model is installed. Give one, such as QRE() or CognitiveHierarchy().")
        model = models["default"].load()()
    if isinstance(model, Concept):
        return model.as_model() if hasattr(model, "as_model") else Solved(model)
    if not isinstance(model, Model):
        raise SolverError(f"fit() needs a model, such as QRE() or CognitiveHierarchy(), not {model!r}.")
    return model


def _game_parameters(games: Sequence[Game], ranges: Any) -> list[Free]:
    if not isinstance(ranges, Mapping | None):
        raise ModelError(f'parameters= needs a range for each name, as in {{"risk": (0, 1)}}, not {ranges!r}.')
    known = {name: value for game in reversed(games) for name, value in game.parameters.items()}
    found = []
    for name, ends in (ranges or {}).items():
        if name not in known:
            raise unknown("parameter", name, known)
        if not (isinstance(ends, Sequence) and len(ends) == 2 and all(end in Real() for end in ends)):
            raise ModelError(f"The range of {name!r} is two finite numbers, (low, high), not {ends!r}.")
        if isinstance(known[name], bool) or known[name] not in Real():
            raise ModelError(f"Only a number can be fitted, and {name!r} is {known[name]!r}.")
        found.append(Free(name, float(ends[0]), float(ends[1]), start=float(known[name])))
    return found


def _payoff_scale(game: Game) -> float:
    """The widest range of one player's rewards."""
    if (table := payoff_array(game)) is not None:
        return float(np.ptp(table.reshape(len(table), -1), axis=1).max())
    try:
        paid = [layer.rewards for layer in set(exact_game(game, CHEAP).layers) if layer.rewards is not None]
    except SolverError:
        from semnet.engine.trajectories import simulate

        play = simulate(game, game.level0(), episodes=_EPISODES, seed=0)
        paid = [play[name][play.played][None] for name, node in game.nodes.items() if node.kind == "reward"]
    return max((float(np.ptp(rewards, axis=1).max()) or float(abs(rewards).max()) for rewards in paid), default=0.0)
