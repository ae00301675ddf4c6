"""Choosing among candidate actions by their weighted mean reward in imagined worlds, for many observations at once."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from semnet.compiler.kernel import padded
from semnet.engine.rules import BEFORE_PLAY
from semnet.engine.stage import EPISODE, STAGE, Layout, Program
from semnet.model import streams
from semnet.model.distributions import realise
from semnet.model.game import Game
from semnet.model.nodes import PREVIOUS
from semnet.model.spaces import Product
from semnet.policies import Policy, Profile
from semnet.solvers.best_of_m.method import MAX_PLAYS
from semnet.solvers.best_of_m.worlds import CONTRADICTION, TREMBLE, UNREACHED, Rows, WorldStep

_PLAYS_AT_ONCE = 2**13
_MOST_DRAWS, _FEWEST_DRAWS, _WORLDS_TRIED = 50, 4, 500
_KEY = streams.run_key(0, "best of m")


class _Machine(NamedTuple):
    layout: Layout
    rows: Rows
    start: Program | None
    stage: Program
    forgetful: bool
    """Whether no stage bears on another, so that a world needs only the stage of the decision."""


@dataclass(frozen=True, eq=False)
class Deliberation:
    """How the decision of `satisficing` is made in a game, where all else follows `believed`."""

    game: Game
    believed: Profile
    satisficing: Policy
    m: int
    samples: int

    @functools.cached_property
    def observations(self) -> Product:
        return Product(*map(self.game.space, self.satisficing.domain.names))

    @functools.cached_property
    def _machine(self) -> _Machine:
        game, domain = self.game, self.satisficing.domain
        wanted = [domain.decision, *domain.names, *(node.name for node in game.rewards_of(domain.player))]
        layout = Layout(game, self.believed, wanted)
        forgetful = not layout.stops and not any(name.startswith(PREVIOUS) for name in layout.rows)
        if forgetful or game.horizon == 1:
            layout = Layout(game, self.believed | {domain.decision: self.satisficing}, wanted)
        rows = Rows(layout, domain.names, len(domain.actions.slots))
        start = WorldStep(layout, rows, self.satisficing, BEFORE_PLAY).start() if layout.rows else None
        return _Machine(layout, rows, start, WorldStep(layout, rows, self.satisficing).stage_program(), forgetful)

    @functools.cached_property
    def cost(self) -> int:
        """About how many stages one decision imagines, with those that the imagined players imagine."""
        layout, stages = self._machine.layout, 1 if self._machine.forgetful else self.game.horizon
        inner = sum(each.cost for name, p in layout.profile.items() if name in layout.during for each in _within(p))
        return self.samples * stages * (self.m + inner * (self.m if stages > 1 else 1))

    def choose(self, seeds: np.ndarray, observations: np.ndarray) -> np.ndarray:
        """The codes of an action for each seed and column of codes."""
        actions, doubts, _ = self.deliberate(seeds, observations)
        for column in np.flatnonzero(doubts >= CONTRADICTION):  # Without a world, the candidates are tied.
            seen, domain = self.observations.decode(observations[:, column].tolist()), self.satisficing.domain
            stream = streams.stream(_KEY, int(seeds[column] * 2**52), 0, 0)
            action = realise(self.satisficing.distribution(seen, domain.legal(seen)), stream)
            actions[:, column] = self.game.space(domain.decision).encode(action)
        return actions

    def deliberate(
        self, seeds: np.ndarray, observations: np.ndarray, patience: int = 1
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The actions, with the `doubt` and `missed` of the best world. Where none agrees, worlds are drawn again."""
        found = self._draw(seeds, observations, 0)
        for attempt in range(1, patience * min(max(_WORLDS_TRIED // self.samples, _FEWEST_DRAWS), _MOST_DRAWS)):
            if not len(left := np.flatnonzero(found[0] >= TREMBLE)):
                break
            again = self._draw(seeds[left], observations[:, left], attempt)
            better = again[0] < found[0, left]
            found[:, left[better]] = again[:, better]
        return found[2:], found[0], found[1]

    def _draw(self, seeds: np.ndarray, observations: np.ndarray, attempt: int) -> np.ndarray:
        size = max(1, _PLAYS_AT_ONCE // (self.m * self.samples))
        if len(seeds) <= size:
            return self._batch(seeds, observations, attempt)
        cuts = (slice(start, start + size) for start in range(0, len(seeds), size))
        return np.hstack([self._batch(seeds[cut], observations[:, cut], attempt) for cut in cuts])

    def _batch(self, seeds: np.ndarray, observations: np.ndarray, attempt: int) -> np.ndarray:
        """The rows `doubt`, `missed` and then the action, with a column for each seed."""
        rows, plays = self._machine.rows, self._play(seeds, observations, attempt)
        doubts, each = plays[rows.doubt, ..., 0], np.arange(len(seeds))
        logs = np.where(doubts == doubts.min(axis=1, keepdims=True), plays[rows.log_weight, ..., 0], -np.inf)
        likeliest = logs.argmax(axis=1)
        weights = np.exp(logs - logs[each, likeliest, None])
        best = np.einsum("nw,nwc->nc", weights, plays[rows.total]).argmax(axis=1)
        return plays[:, each, likeliest, best][[rows.doubt, rows.missed, *rows.action]]

    def _play(self, seeds: np.ndarray, observations: np.ndarray, attempt: int) -> np.ndarray:
        """The final state `[row, seed, world, candidate]`."""
        (layout, rows, start, stage, forgetful), horizon = self._machine, self.game.horizon
        count, key = len(seeds) * self.samples * self.m, streams.salt(_KEY, attempt) if attempt else _KEY
        state = layout.workspace.array("state", layout.height, padded(count))
        state[:] = 0
        state[STAGE, count:] = horizon
        plays = state[:, :count].reshape(layout.height, len(seeds), self.samples, self.m)
        first, worlds = (seeds * 2**30 // 1 * (2 * MAX_PLAYS))[:, None, None], np.arange(self.samples)[:, None]
        plays[EPISODE], plays[rows.candidate] = first + worlds, first + np.arange(MAX_PLAYS, MAX_PLAYS + self.m)
        plays[rows.doubt] = UNREACHED
        plays[rows.action.start - len(observations) : rows.action.start] = observations[..., None, None]
        if "stage" in rows.observation:
            plays[rows.moment] = plays[rows.observation["stage"].start]
        elif horizon > 1:  # Worlds are spread evenly over the stages, from a start that each attempt moves.
            offsets = (seeds * 2**30 + attempt * (5**0.5 - 1) / 2)[:, None, None] % 1
            plays[rows.moment] = np.minimum((worlds + offsets) * horizon // self.samples, horizon - 1)
        if start:
            start.run(state, 1, key)
        if forgetful:
            plays[STAGE] = plays[rows.moment]
        stage.run(state, 1 if forgetful else horizon, key)
        return plays


def _within(policy: Policy) -> Iterator[Deliberation]:
    """The deliberations that playing a policy may need."""
    if hasattr(policy, "deliberation"):
        yield policy.deliberation
    for part in getattr(policy, "policies", ()):
        yield from _within(part)
