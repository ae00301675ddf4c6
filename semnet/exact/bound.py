"""What a fully informed player could earn, which no policy on its observations can beat."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

from semnet.exact.budget import TooLarge
from semnet.exact.building import Question
from semnet.exact.model import ExactGame
from semnet.model.game import Game
from semnet.model.members import refuse_population
from semnet.policies import Profile, as_profile

_FIRST_POINTS, _ENOUGH_POINTS, _MOST_POINTS, _REFINEMENT = 5, 256, 1025, 3.75
_AGREEMENT, _WORK = 1e-2, 1.2e9


class Bound(NamedTuple):
    """No response is worth more than `value`, up to the error of `points` quadrature points, if any were needed.

    A `loose` bound has the others play for this player too, because their policies remember too much to list.
    """

    value: float
    points: int | None
    loose: bool


def informed_bound(game: Game, profile: Mapping[str, Any] | None, player: str) -> Bound:
    """What a player could earn against the others in a profile if it knew the whole state at each decision.

    It knows all earlier stages and all that leads to its observations, but not the moves that are made at the same
    time, nor later chance. Continuous chance is put on the finest grid that takes a few seconds.

    >>> from semnet.games import tiger
    >>> informed_bound(tiger.game(5), None, "agent")
    Bound(value=50.0, points=None, loose=False)
    """
    refuse_population(game, "The informed bound")
    own = {node.name for node in game.decisions_of(player)}
    others = {name: policy for name, policy in as_profile(game, profile).items() if name not in own}
    try:
        return _against(game, others, player)
    except TooLarge:
        if not others:
            raise
        return _against(game, {}, player)._replace(loose=True)


def _against(game: Game, others: Profile, player: str) -> Bound:
    """Refine the grid until two agree. The counts are odd, so that no grid shares its cell walls with the last."""
    bound, points, work = None, _FIRST_POINTS, 0.0
    while True:
        try:
            model = ExactGame(game, Question(others, [player], informed=True, points=points), _WORK)
        except TooLarge:
            if bound is None:
                raise
            return bound
        value = model.informed_value(game.players.index(player))
        if not model.store.gridded:
            return Bound(value, None, False)
        power = len(model.store.gridded)
        if bound and bound.points:
            power = max(1, round(math.log(model.work / work) / math.log(points / bound.points)))
            if points >= _ENOUGH_POINTS and abs(value - bound.value) <= _AGREEMENT * abs(value):
                return Bound(value, points, False)
        bound, work = Bound(value, points, False), model.work
        finer = min(int(points * min(_REFINEMENT, (_WORK / 2 / work) ** (1 / power))) | 1, _MOST_POINTS)
        if finer < 1.3 * points:
            return bound
        points = finer
