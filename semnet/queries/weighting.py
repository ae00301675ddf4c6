"""Likelihood weighting: play in which observed nodes take their observed values, and each episode is weighted."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from semnet.compiler.graph import Op
from semnet.engine.routes import Fragment, Kind
from semnet.engine.rules import BEFORE_PLAY
from semnet.engine.stage import EPISODE, Layout, Program, Step
from semnet.model import streams
from semnet.model.game import Game
from semnet.policies import Profile
from semnet.queries.likelihood import IMPOSSIBLE, OBSERVED, agree, likelihood_rule

Observed = Mapping[str, Any]
"""The codes of some names: a number per slot, or an array `[slot, episode]` with NaN where nothing is observed."""


class Weighting:
    """Weighted play of one profile. What is observed is data in the state, so it may differ by episode and stage.

    `observed` names all that may ever be observed: nodes, and `prev_x` for an initial value. These rows of the state
    hold the results:

    - `log_weight`: the sum of the log-likelihoods, or minus infinity.
    - `densities`: how many of those were densities. Only the possible episodes with the fewest carry any weight.
    - `missed`: 1 + the position in `observed` of the name that made the episode impossible, or 0.
    - `latest[name]`: the codes of each `wanted` name in the stage just played.

    To resample, copy columns with `copy`.
    """

    def __init__(
        self,
        game: Game,
        profile: Profile,
        observed: Iterable[str],
        wanted: Iterable[str] = (),
        route: Kind | None = None,
    ) -> None:
        self.observed, wanted = tuple(dict.fromkeys(observed)), tuple(dict.fromkeys(wanted))
        self.layout = layout = Layout(game, profile, [*self.observed, *wanted], route)
        self.log_weight, self.densities, self.missed, self.origin = layout.reserve(4)
        self.latest = {name: layout.reserve(len(game.space(name).slots)) for name in wanted}
        self.given = {name: layout.reserve(1 + len(game.space(name).slots)) for name in self.observed}
        step = WeightingStep(self)
        step.play()
        for name, rows in self.latest.items():
            step.updates |= zip(rows, step.values[name], strict=True)
        self.program = step.program()
        self._first = self._before_play() if layout.before.intersection(self.observed) else None

    def _before_play(self) -> Program:
        layout, step = self.layout, WeightingStep(self, BEFORE_PLAY)
        for name in filter(layout.before.__contains__, layout.game.start_order):
            step.values[name] = step.apply(layout.router.node(name))
        for name, rows in layout.rows.items():
            step.updates |= zip(rows, step.values[name], strict=True)
        return step.program()

    def start(self, first: int, episodes: int, key: int, observed: Observed) -> np.ndarray:
        """The state before the first stage, given some fixed nodes and initial values. See `Layout.start`."""
        state = self.layout.start(first, episodes, key)
        state[self.origin] = state[EPISODE]
        if self._first and observed:
            self._observe(state, observed)
            self._first.run(state, 1, key)
        return state

    def advance(self, state: np.ndarray, key: int, observed: Observed, stages: int = 1) -> None:
        """Play some stages in place, with the same observed at each. An episode that is over can show nothing."""
        self._observe(state, observed)
        self.program.run(state, stages, key)

    def _observe(self, state: np.ndarray, observed: Observed) -> None:
        for name, rows in self.given.items():
            state[rows.start] = 0
            if name in observed:
                codes = np.reshape(observed[name], (len(rows) - 1, -1))
                episodes = slice(codes.shape[1] if codes.shape[1] > 1 else None)
                state[rows.start, episodes] = ~np.isnan(codes[0])
                state[rows.start + 1 : rows.stop, episodes] = np.nan_to_num(codes)

    def copy(self, state: np.ndarray, parents: np.ndarray) -> None:
        """Make each episode a copy of the one numbered in `parents`. It goes on with its own random numbers."""
        inputs = {row for rows in self.given.values() for row in rows}
        for row in set(range(len(state))) - {EPISODE, *inputs}:
            state[row, : len(parents)] = state[row].take(parents)


class WeightingStep(Step):
    """An observed value replaces the draw only where it is possible, so no function meets impossible parents."""

    def __init__(self, rows: Weighting, stage: int | None = None) -> None:
        self._origin: Op | None = None
        super().__init__(rows.layout, stage)
        self._rows, self._origin = rows, self.graph.input(rows.origin)
        self.updates |= {row: self.graph.input(row) for row in (rows.log_weight, rows.densities, rows.missed)}

    def _position(self, stage: Op) -> Op:
        """A mixture's part is drawn by the number of the first ancestor, so that copies keep it."""
        if self._origin is None:
            return super()._position(stage)
        words = (op.apply("to_word", "word") for op in (self._origin, stage))
        return streams.position(self.graph.input("key", "word"), *words)

    def apply(self, fragment: Fragment, wanted: Op | None = None, **given: Sequence[Op]) -> Sequence[Op]:
        drawn, rule, rows = super().apply(fragment, wanted, **given), fragment.rule, self._rows
        if rule.name not in rows.given or (rule.name in self.game.domains and not rule.random):
            return drawn
        flag, *codes = map(self.graph.input, rows.given[rule.name])
        seen = flag > 0 if wanted is None else (flag > 0) & wanted
        if rule.random:
            scored = self.layout.router.made(likelihood_rule, rule)
            log, dense = super().apply(scored, seen, **given, **{OBSERVED: codes})
            possible = self.alive & (log > IMPOSSIBLE)
        else:
            log = dense = self.graph.constant(0)
            possible = self.alive & ~self.graph.any(~same for same in agree(rule.space, drawn, codes))
        so_far = self.updates
        so_far[rows.log_weight] += seen.choose(possible.choose(log, -np.inf), 0)
        so_far[rows.densities] += (seen & possible).choose(dense, 0)
        first_miss = seen & ~possible & so_far[rows.missed].equals(0)
        so_far[rows.missed] = first_miss.choose(1 + rows.observed.index(rule.name), so_far[rows.missed])
        return [(seen & possible).choose(code, own) for code, own in zip(codes, drawn, strict=True)]
