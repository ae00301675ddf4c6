"""The default model of people: a cognitive hierarchy with leanings, beside followers of simple rules."""

import functools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from semnet.engine.trajectories import simulate
from semnet.errors import SolverError
from semnet.exact import exact_game
from semnet.fitting.matrices import Matrices, payoff_array
from semnet.fitting.model import Free, Model, Types, Values
from semnet.model.checks import is_bounded
from semnet.model.game import Game
from semnet.policies import Trembling
from semnet.solvers.cognitive_hierarchy import CognitiveHierarchy
from semnet.solvers.models.levels import Levels
from semnet.solvers.predictor import features
from semnet.solvers.predictor.priors import PARAMETERS

HEIGHT = 4
TYPICAL_ACTIONS = 3
_HIERARCHY = Levels(CognitiveHierarchy(level=HEIGHT))
_OF_LEVELS = ("tau", "precision", "size_exponent", "believed_precision", "kindness", "prominence")
_EPISODES, _LADDERS = 2000, 32
_RESOLVED_WORK = 2e6
"""The largest game whose ladder is solved again at each of the hundreds of steps of a search."""
_VAGUE = 0.8 * 2 * 1.96
"""Four fifths of the width of the prior's own 95% interval, in standard deviations."""


@dataclass(frozen=True, kw_only=True)
class Predictor(Model):
    """What `sn.fit` uses when no model is given. Its predictions do not depend on the unit of the payoffs.

    The types are the levels 0 to 4, and then the followers of maxmax, maxmin, fair and efficient. The parameters shrink
    towards estimates from 91 published games, or with `informed=False` towards round guesses, as a test on those
    games needs.

    >>> import pandas as pd
    >>> import semnet as sn
    >>> game = sn.matrix_game([[4, 0], [3, 2]], [[4, 3], [0, 2]], actions=[["stag", "hare"]] * 2)
    >>> fitted = sn.fit(game, pd.DataFrame({"player1": ["stag", "hare"], "count": [30, 70]}), Predictor())
    >>> round(fitted.predict(game)["player1"].probabilities()["stag"], 1)
    0.3
    """

    informed: bool = True

    def free(self, scale: float) -> Sequence[Free]:
        return [parameter.free(self.informed) for parameter in PARAMETERS]

    def log_prior(self, values: Values) -> float:
        """The log-density of the prior, up to a constant."""
        return sum(parameter.log_prior(values[parameter.name], self.informed) for parameter in PARAMETERS)

    def left_to_prior(self, name: str, low: float, high: float) -> bool:
        """Whether a parameter's 95% interval is hardly narrower than the prior makes it."""
        return any(each.name == name and each.distance(low, high) > _VAGUE for each in PARAMETERS)

    def notes(self, game: Game) -> Sequence[str]:
        """What a result should say of how this game was modelled."""
        if payoff_array(game) is not None:
            return []
        once = " Its levels were solved once, at the prior's tau and precision, and only their shares are fitted."
        return [
            f"{game.name} is not a one-shot game of payoff tables, so the model there is quantal cognitive hierarchy. "
            "Followers of rules play level 0." + ("" if _is_cheap(game) else once)
        ]

    def one_shot(self, matrices: Matrices) -> Callable[[Values], Types]:
        sets, sources, spreads = matrices.sets, matrices.sources, features.spreads(matrices)
        rules, kindness = features.rules(matrices), features.kindness(matrices)
        prominence, log_size = features.prominence(matrices), np.log(sets.sizes / TYPICAL_ACTIONS)[sets.of]

        # A step in a rule's weight leaves the levels as they were.
        @functools.lru_cache(maxsize=len(_OF_LEVELS) + 2)
        def levels(
            tau: float, precision: float, size: float, believed: float, kind: float, marked: float
        ) -> np.ndarray:
            weights = _level_shares(tau)
            sharpness = precision * np.exp(size * log_size) / spreads
            leaning = kind * kindness + marked * prominence
            plays = [sets.normalised(matrices.level0 * np.exp(marked * prominence))]
            imagined = weights[0] * plays[0]
            for level in range(1, HEIGHT + 1):
                appeal = sharpness * matrices.expected(imagined / sum(weights[:level])) + leaning
                plays.append(sets.logit(appeal)[sources])
                if level < HEIGHT:
                    imagined = imagined + weights[level] * sets.logit(appeal, believed)[sources]
            return np.vstack([*plays, rules])

        return lambda values: Types(_shares(values), levels(*(values[name] for name in _OF_LEVELS)), values["tremble"])

    def types(self, game: Game, values: Values) -> Types:
        if payoff_array(game) is not None:
            found = self.one_shot(batch := Matrices([game]))(values)
            return found._replace(plays=[batch.profile(0, behaviour) for behaviour in found.plays])
        if _plain_levels not in game.memo:
            # Steps in the other parameters come back to the same few ladders.
            game.memo[_plain_levels] = functools.lru_cache(maxsize=_LADDERS)(functools.partial(_plain_levels, game))
        ladder = values if _is_cheap(game) else {each.name: each.centre(self.informed) for each in PARAMETERS}
        return _with_followers(game, values, game.memo[_plain_levels](ladder["tau"], ladder["precision"]))

    def prepare(self, game: Game, trials: Sequence[Values]) -> None:
        if _is_cheap(game):
            distinct = {(values["tau"], values["precision"]): values for values in trials}
            _HIERARCHY.prepare(game, [_in_payoffs(game, values) for values in distinct.values()])

    def sketch(self, game: Game, trials: Sequence[Values]) -> Iterator[Types] | None:
        rough = _HIERARCHY.sketch(game, [_in_payoffs(game, values) for values in trials]) if _is_cheap(game) else None
        return rough and (_with_followers(game, v, levels.plays) for v, levels in zip(trials, rough, strict=True))


def _in_payoffs(game: Game, values: Values) -> Values:
    """The hierarchy's values, with the precision per unit of the game's own payoffs."""
    return {"tau": values["tau"], "precision": values["precision"] / _spread(game)}


def _with_followers(game: Game, values: Values, levels: Any) -> Types:
    """All the types, from what the levels play."""
    order = [*range(HEIGHT + 1), *[0] * len(features.RULES)]
    tremble = values["tremble"] if all(is_bounded(domain.actions) for domain in game.domains.values()) else 0.0
    plays = levels[order] if isinstance(levels, np.ndarray) else [levels[at] for at in order]
    return Types(_shares(values), plays, tremble)


def _is_cheap(game: Game) -> bool:
    """Whether the levels can be solved again at each step of a search."""
    if _is_cheap not in game.memo:
        try:
            game.memo[_is_cheap] = exact_game(game, _RESOLVED_WORK).work <= _RESOLVED_WORK
        except SolverError:
            game.memo[_is_cheap] = False
    return bool(game.memo[_is_cheap])


def _plain_levels(game: Game, tau: float, precision: float) -> Any:
    """What each level plays under quantal cognitive hierarchy, or with continuous actions under best responses."""
    finite = all(domain.actions.finite for domain in game.domains.values())
    ladder = CognitiveHierarchy(tau, level=HEIGHT, precision=precision / _spread(game) if finite else None)
    return Levels(ladder, best_responses=not finite).types(game, {"tremble": 0.0}).plays


@functools.lru_cache(maxsize=_LADDERS)
def _level_shares(tau: float) -> Sequence[float]:
    return CognitiveHierarchy(tau).belief(HEIGHT)


def _shares(values: Values) -> np.ndarray:
    """A rule's weight is its number of followers for each person in the hierarchy."""
    weights = np.array([*_level_shares(values["tau"]), *(values[r] for r in features.RULES)])
    return weights / weights.sum()


def _spread(game: Game) -> float:
    """The standard deviation of a chooser's total reward in an episode of aimless play."""
    if _spread not in game.memo:
        aimless = {n: Trembling(p.domain, p, 1.0) if p.domain.actions.finite else p for n, p in game.level0().items()}
        play, discounts = simulate(game, aimless, episodes=_EPISODES, seed=0), game.discount ** np.arange(game.horizon)
        totals = [
            sum(np.nan_to_num(play.codes[node.name][:, :, 0]) @ discounts for node in game.rewards_of(player))
            for player in game.players
            if game.decisions_of(player)
        ]
        game.memo[_spread] = math.sqrt(np.mean([np.var(total) for total in totals])) or 1.0
    return game.memo[_spread]
