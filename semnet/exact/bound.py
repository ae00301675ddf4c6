"""What a fully informed player could earn, which no policy on its observations can beat."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

from semnet.exact.budget import TooLarge
from semnet.exact.building import Question
from semnet.exact.model import ExactGame
from semnet.model.game import Game
from semnet.policies import Profile, as_profile

_POINTS, _ENOUGH_POINTS = (4, 16, 64, 256, 1024), 256
_WORK = 1.2e9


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
    own = {node.name for node in game.decisions_of(player)}
    others = {name: policy for name, policy in as_profile(game, profile).items() if name not in own}
    try:
        return _against(game, others, player)
    except TooLarge:
        if not others:
            raise
        return _against(game, {}, player)._replace(loose=True)


def _against(game: Game, others: Profile, player: str) -> Bound:
    found: list[Bound] = []
    work = 0.0
    for points in _POINTS:
        try:
            model = ExactGame(game, Question(others, [player], informed=True, points=points), _WORK)
        except TooLarge:
            if not found:
                raise
            break
        found.append(
            Bound(model.informed_value(game.players.index(player)), points if model.store.gridded else None, False)
        )
        expected = model.work * max(4, model.work / (work or model.work))
        if not model.store.gridded or expected > _WORK / (2 if points < _ENOUGH_POINTS else 10):
            break
        work = model.work
    return found[-1]
