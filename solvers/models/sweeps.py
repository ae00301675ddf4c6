"""All logit levels of a finite game on one set of layers, which a fit builds once and sweeps many times."""

from __future__ import annotations

import itertools
import math
from collections.abc import Hashable

import numpy as np

from semnet.errors import SolverError
from semnet.exact import ExactGame, exact_game
from semnet.exact.budget import CHEAP
from semnet.exact.layers import log_or_tremble
from semnet.model.game import Game
from semnet.solvers.ladder import Ladder

_MOST_SWEEPS, _SETTLED = 500, 1e-11
_MOST_CELLS = 20_000_000
_KEPT = 4


def logit_levels(game: Game, ladder: Ladder) -> np.ndarray | None:
    """The behaviour of each level, for players who respond at once. None where the general solver is needed."""
    if _Sweeper not in game.memo:
        game.memo[_Sweeper] = _Sweeper.of(game)
    sweeper: _Sweeper | None = game.memo[_Sweeper]
    if sweeper is None or ladder.precision is None:
        return None
    # A search often moves only the shares or a tremble, which leaves the levels as they were.
    key = ladder.precision, tuple(tuple(ladder.belief(highest)) for highest in range(ladder.height))
    if key not in sweeper.recent:
        sweeper.recent = dict(list(sweeper.recent.items())[1 - _KEPT :])
        sweeper.recent[key] = _levels(sweeper, ladder, ladder.precision)
    plays = sweeper.recent[key]
    return None if plays is None else plays.copy()


def _levels(sweeper: _Sweeper, ladder: Ladder, precision: float) -> np.ndarray | None:
    model, players = sweeper.model, np.unique(sweeper.owner).tolist()
    plays = np.tile(sweeper.level0, (ladder.height + 1, 1))
    for level in range(1, ladder.height + 1):
        belief = {lower: share for lower, share in enumerate(ladder.belief(level - 1)) if share > 0}
        if len(belief) ** (len(players) - 1) * model.pass_work > _MOST_CELLS:
            return None
        lineups = np.array(list(itertools.product(belief, repeat=len(players) - 1)), dtype=np.intp)
        weights = np.array([sum(math.log(belief[lower]) for lower in lineup) for lineup in lineups.tolist()], float)
        for at, player in enumerate(players):
            faced = np.insert(lineups, at, 0, axis=1)[:, np.searchsorted(players, sweeper.owner)]
            response = sweeper.response(player, np.take_along_axis(plays, faced, 0), weights, precision)
            if response is None:
                return None
            plays[level, sweeper.owner == player] = response
    return plays


class _Sweeper:
    """Passes over the layers with a row for each lineup of opponents, since those keep their levels for an episode."""

    def __init__(self, model: ExactGame) -> None:
        self.model, self.owner = model, model.sets.player[model.sets.of]
        self.level0 = model.behaviour(model.game.level0())
        self.recent: dict[Hashable, np.ndarray | None] = {}
        self._arrivals, self._choices = {}, {}
        for layer in set(model.layers):
            order = np.argsort(layer.target, kind="stable")[: np.count_nonzero(layer.target < layer.size)]
            self._arrivals[layer] = order, np.searchsorted(layer.target[order], np.arange(layer.size))
            if layer.entry is not None:
                entries, part = model.sets.part(layer.fresh)
                of = model.sets_of(layer) - layer.fresh.start
                self._choices[layer] = entries, part, of, layer.entry - entries.start

    @classmethod
    def of(cls, game: Game) -> _Sweeper | None:
        if any(len({use.player for use in uses}) > 1 for uses in game.policy_uses.values()):
            return None
        try:
            model = exact_game(game, CHEAP)
            return None if model.recurring.any() else cls(model)
        except SolverError:
            return None

    def response(self, player: int, faced: np.ndarray, log_weights: np.ndarray, precision: float) -> np.ndarray | None:
        """The player's entries of the logit response. One who forgets needs several sweeps, which may not settle."""
        mine, last = self.owner == player, np.zeros(1)
        guess = self.model.sets.uniform()[mine]
        for _ in range(_MOST_SWEEPS):
            faced[:, mine] = guess
            self._sweep(player, faced, self._reach(player, faced, log_weights), precision)
            if abs(change := faced[0, mine] - guess).max() <= _SETTLED:
                return faced[0, mine]
            # Where the changes alternate in direction, part of a step lands between them.
            turn = min(0.0, (change * last).sum() / ((last * last).sum() or 1.0))
            guess, last = guess + change / (1 - max(turn, -4.0)), change
        return None

    def _reach(self, player: int, faced: np.ndarray, log_weights: np.ndarray) -> list[np.ndarray]:
        """The log-probability of each lineup together with each state, layer by layer."""
        sets, layers = self.model.sets, self.model.layers
        logs, found = log_or_tremble(faced, sets.sizes[sets.of]), [log_weights[:, None]]
        for layer in layers[: max(at for at, layer in enumerate(layers) if layer.player == player)]:
            flows = found[-1][:, layer.source] + (layer.log_weight if layer.entry is None else logs[:, layer.entry])
            order, firsts = self._arrivals[layer]
            found.append(np.logaddexp.reduceat(flows[:, order], firsts, axis=1))
        return found

    def _sweep(self, player: int, faced: np.ndarray, reach: list[np.ndarray], precision: float) -> None:
        """Backward induction, which writes the player's new choices into `faced`."""
        later, ended = np.zeros((len(faced), 0)), np.zeros((len(faced), 1))
        first = next(at for at, layer in enumerate(self.model.layers) if layer.player == player)
        for at, layer in reversed(list(enumerate(self.model.layers))[first:]):
            worth = np.concatenate([later * layer.discount, ended], axis=1)[:, layer.target]
            if layer.rewards is not None:
                worth += layer.rewards[player]
            if layer.player == player and layer.entry is not None:
                entries, part, of, entry = self._choices[layer]
                top = np.full(len(part), -np.inf)
                np.maximum.at(top, of, reach[at].max(axis=0))
                beliefs = np.exp(reach[at] - top[of])
                beliefs /= np.bincount(of, beliefs.sum(axis=0))[of]
                values = np.bincount(entry, (worth * beliefs[:, layer.source]).sum(axis=0))
                faced[:, entries] = part.logit(values, precision)
            chances = layer.weight if layer.entry is None else faced[:, layer.entry]
            later = np.add.reduceat(worth * chances, layer.starts, axis=1)
