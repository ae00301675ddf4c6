"""All logit levels of a finite game on one set of layers, which a fit builds once and sweeps many times."""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from semnet.errors import SolverError
from semnet.exact import ExactGame, exact_game
from semnet.exact.budget import CHEAP
from semnet.model.game import Game
from semnet.solvers.exact.logit import strides
from semnet.solvers.ladder import Ladder
from semnet.solvers.models.passes import Passes, logit
from semnet.solving.rung import Shares

_FINE, _ROUGH = (500, 1e-11), (30, 1e-4)
"""The most sweeps of a response, and the change in a probability at which it has settled."""
_MOST_CELLS = 20_000_000
_BATCH, _BATCH_CELLS = 32, 1_000_000
"""The most ladders in a pass, and the most edges in all their lineups. Beyond, there is no overhead left to share."""
_KEPT = 4


class _Setting(NamedTuple):
    """All that decides the levels of a ladder. `beliefs[k]` is what level k + 1 believes of an opponent."""

    precision: float
    beliefs: tuple[Shares, ...]


def logit_levels(game: Game, ladder: Ladder) -> np.ndarray | None:
    """The behaviour of each level, for players who respond at once. None where the general solver is needed."""
    if (sweeper := _Sweeper.of(game)) is None or (setting := _setting(ladder)) is None:
        return None
    sweeper.solve([setting])
    plays = sweeper.recent[setting]
    return None if plays is None else plays.copy()


def prepare_levels(game: Game, ladders: Sequence[Ladder]) -> None:
    """Solve ladders side by side, if that is quicker than in turn, and keep them for `logit_levels`."""
    if (sweeper := _Sweeper.of(game)) and sweeper.width(max(ladder.height for ladder in ladders)) > 1:
        sweeper.solve([setting for setting in map(_setting, ladders) if setting])


def rough_levels(game: Game, ladders: Sequence[Ladder]) -> Iterator[np.ndarray | None] | None:
    """About what `logit_levels` gives for each ladder, in bounded time. None if there is nothing to save."""
    settings = [setting for setting in map(_setting, ladders) if setting]
    if len(settings) < len(ladders) or len(set(settings)) == 1 or (sweeper := _Sweeper.of(game)) is None:
        return None
    return sweeper.batches(settings, rough=True)


def _setting(ladder: Ladder) -> _Setting | None:
    if ladder.precision is None:
        return None
    return _Setting(ladder.precision, tuple(tuple(ladder.belief(highest)) for highest in range(ladder.height)))


def _levels(
    sweeper: _Sweeper, rough: bool, beliefs: Sequence[Sequence[Shares]], *precisions: float
) -> list[np.ndarray | None]:
    """`[level, entry]` for each of several ladders."""
    players, owner = sweeper.players, sweeper.owner
    heights, solved = np.array([len(ladder) for ladder in beliefs]), np.ones(len(beliefs), dtype=bool)
    plays = np.tile(sweeper.level0[:, None, None], (1, heights.max() + 1, len(beliefs)))
    for level in range(1, heights.max() + 1):
        climbing = np.flatnonzero(solved & (heights >= level))
        shares = np.zeros((level, len(climbing)))
        for column, ladder in enumerate(climbing.tolist()):
            belief = beliefs[ladder][level - 1]
            shares[: len(belief), column] = belief
        believed = np.flatnonzero(shares.any(axis=1))
        if not len(climbing) or len(believed) ** (len(players) - 1) * sweeper.model.pass_work > _MOST_CELLS:
            solved[climbing] = False
            break
        lineups = np.array(list(itertools.product(believed, repeat=len(players) - 1)), dtype=np.intp)
        with np.errstate(divide="ignore"):
            log_weights = np.log(shares)[lineups].sum(axis=1)
        for at, player in enumerate(players):
            levels = np.insert(lineups, at, 0, axis=1).T[np.searchsorted(players, owner)]
            faced = plays[np.arange(len(owner))[:, None], levels].take(climbing, axis=-1)
            response, settled = sweeper.response(player, faced, log_weights, np.take(precisions, climbing), rough=rough)
            plays[np.flatnonzero(owner == player)[:, None], level, climbing] = response
            solved[climbing] &= settled
    return [plays[:, : height + 1, at].T.copy() if solved[at] else None for at, height in enumerate(heights)]


class _Sweeper:
    """A game's logit responses, and the ladders that were last made of them."""

    def __init__(self, model: ExactGame) -> None:
        self.model, self.owner = model, model.sets.player[model.sets.of]
        self.players: list[int] = np.unique(self.owner).tolist()
        self.level0 = model.behaviour(model.game.level0())
        self.recent: dict[_Setting, np.ndarray | None] = {}
        self._passes, self._edges = Passes(model), sum(len(layer.source) for layer in model.layers)

    @classmethod
    def of(cls, game: Game) -> _Sweeper | None:
        if cls not in game.memo:
            game.memo[cls] = cls._built(game)
        return game.memo[cls]

    @classmethod
    def _built(cls, game: Game) -> _Sweeper | None:
        if any(len({use.player for use in uses}) > 1 for uses in game.policy_uses.values()):
            return None
        try:
            return cls(exact_game(game, CHEAP))
        except SolverError:
            return None

    def width(self, height: int) -> int:
        """How many ladders of this height share a pass."""
        return max(1, min(_BATCH, _BATCH_CELLS // (self._edges * max(height, 1) ** (len(self.players) - 1))))

    def batches(self, settings: Sequence[_Setting], *, rough: bool = False) -> Iterator[np.ndarray | None]:
        """The levels of each ladder."""
        width = self.width(max(len(setting.beliefs) for setting in settings))
        for first in range(0, len(settings), width):
            precisions, beliefs = zip(*settings[first : first + width], strict=True)
            yield from _levels(self, rough, beliefs, *precisions)

    def solve(self, settings: Sequence[_Setting]) -> None:
        """Put these ladders in `recent`. A search often moves only shares or a tremble, and finds them there."""
        if new := [setting for setting in dict.fromkeys(settings) if setting not in self.recent]:
            kept = [each for each in [*[*self.recent][1 - _KEPT :], *settings] if each in self.recent]
            self.recent = {each: self.recent[each] for each in kept} | dict(zip(new, self.batches(new), strict=True))

    def response(
        self, player: int, faced: np.ndarray, log_weights: np.ndarray, precisions: np.ndarray, *, rough: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        """`[own entry, ladder]` of the logit response to `faced[entry, lineup, ladder]`, and which ladders have one.

        A player who forgets needs several sweeps. Each ladder leaves when it settles, as it would have alone.
        """
        if self.model.recurring.any() and not rough and player not in self._passes.recalling:
            return self._by_strides(player, faced, log_weights, precisions), np.ones(len(precisions), dtype=bool)
        (mine, sets), left = self._passes.own[player], np.arange(len(precisions))
        guess, (sweeps, tolerance) = np.repeat(sets.uniform()[:, None], len(left), axis=1), _ROUGH if rough else _FINE
        found, last, settled = guess.copy(), np.zeros_like(guess), np.full(len(left), rough)
        for _ in range(sweeps):
            faced[mine] = guess[:, None]
            with np.errstate(over="ignore"):
                response = logit(sets, self._passes.values(player, faced, log_weights, precisions), precisions)
            if player in self._passes.recalling:
                return response, np.ones(len(left), dtype=bool)
            change = response - guess
            if (done := abs(change).max(axis=0) <= tolerance).any():
                found[:, left[done]], settled[left[done]] = response[:, done], True
                if done.all():
                    return found, settled
                left, precisions, log_weights, faced, guess, last, change = _columns(
                    ~done, left, precisions, log_weights, faced, guess, last, change
                )
            # Where the changes alternate in direction, part of a step lands between them.
            turn = (change * last).sum(axis=0) / np.maximum((last * last).sum(axis=0), np.finfo(float).tiny)
            guess, last = guess + change / (1 - turn.clip(-4.0, 0.0)), change
        found[:, left] = guess
        return found, settled

    def _by_strides(
        self, player: int, faced: np.ndarray, log_weights: np.ndarray, precisions: np.ndarray
    ) -> np.ndarray:
        """A policy that serves several stages may have many fixed points. This finds the one that `Exact` does."""
        mine, sets = self._passes.own[player]
        searches = [strides(sets, each, len(log_weights) * self.model.pass_work) for each in precisions.tolist()]
        asked, found = dict(enumerate(map(next, searches))), np.empty((len(mine), len(searches)))
        while asked:
            behaviours, sharpness = map(np.array, zip(*asked.values(), strict=True))
            faced[mine] = behaviours.T[:, None]
            ladders, values = list(asked), self._passes.values(player, faced, log_weights, sharpness)
            for ladder, column in zip(ladders, values.T.copy(), strict=True):
                try:
                    asked[ladder] = searches[ladder].send(column)
                except StopIteration as end:
                    found[:, ladder] = end.value[0]
                    del asked[ladder]
            if len(asked) < len(ladders):
                faced, log_weights = _columns(np.isin(ladders, list(asked)), faced, log_weights)
        return found


def _columns(kept: np.ndarray, *arrays: np.ndarray) -> list[np.ndarray]:
    return [each.compress(kept, axis=-1) for each in arrays]
