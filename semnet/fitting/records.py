"""A log of play, checked against a game and encoded, with equal episodes merged."""

import copy
from collections.abc import Collection
from typing import Any

import numpy as np

from semnet.engine import rules
from semnet.errors import SemnetError, SolverError, unknown
from semnet.exact.pools import distinct
from semnet.fitting import rounding
from semnet.fitting.deduction import Cells, positions
from semnet.fitting.rowwise import Rowwise, distinct_rows
from semnet.fitting.sheet import Sheet
from semnet.model.game import Game
from semnet.model.nodes import PREVIOUS, source_of
from semnet.model.spaces import Integer, Real

MAX_BYTES = 4 * 2**30


class Records:
    """The distinct episodes of a log: a DataFrame, a CSV file, a `Log` or what `simulate` returns.

    The subject `person[i]`, or -1, played the distinct episode `episode[i]`, `count[i]` times. `subjects` has their
    names. `codes[name]` is `[row, slot]`, with NaN where a value is neither recorded nor follows from what is, and
    `recorded[name]` marks the rows that give it. The columns of the nodes in `ignore` are left out.

    >>> import pandas as pd, semnet as sn
    >>> game = sn.matrix_game([[1, 0], [0, 1]], [[0, 1], [1, 0]], actions=[["up", "down"], ["left", "right"]])
    >>> records = Records(game, pd.DataFrame({"player1": ["up", "Down", "UP"]}))
    >>> records.episodes, records.count.tolist()
    (2, [2.0, 1.0])
    """

    def __init__(self, game: Game, data: Any, ignore: Collection[str] = ()) -> None:
        self._sheet = sheet = Sheet(game, data, ignore)
        person, episode, stage = self._keys(game)
        lengths = np.zeros(episode.max() + 1, dtype=np.intp)
        np.maximum.at(lengths, episode, stage + 1)
        width = sum(len(game.space(name).slots) for name in sheet.columns)
        if 8 * width * lengths.sum(dtype=float) > MAX_BYTES:
            raise SolverError(f"This log would take more than {MAX_BYTES >> 30} GiB, absent stages included. Split it.")
        starts, lines = np.cumsum(lengths) - lengths, np.arange(len(sheet))
        source = np.full(lengths.sum(), -1)
        source[(place := starts[episode] + stage)[::-1]] = lines[::-1]
        if (repeated := source[place] != lines).any():
            hint = "" if "episode" in sheet.titles else " Add a column 'episode'."
            raise sheet.error(row := int(repeated.argmax()), f"its episode already has a stage {stage[row]}.{hint}")

        read = {name: sheet.node(name) for name in sheet.names}
        none = {name: blank for name, (_, blank) in read.items() if None in game.space(name)}
        blocks = [codes for codes, _ in read.values()] + [blank[:, None] * 1.0 for blank in none.values()]
        kinds = np.where(source < 0, -1, distinct_rows(blocks, len(sheet))[1][source])
        models, merged = _equal_episodes(kinds, starts, lengths)
        self.episodes = len(models)
        self.row_episode = np.repeat(np.arange(self.episodes), lengths[models])
        self.row_stage = (
            np.arange(len(self.row_episode)) - (np.cumsum(lengths[models]) - lengths[models])[self.row_episode]
        )
        self._source = source = source[starts[models][self.row_episode] + self.row_stage]
        self._read = {name: np.where(source[:, None] < 0, np.nan, codes[source]) for name, (codes, _) in read.items()}
        self._none = {name: blank[source] & (source >= 0) for name, blank in none.items()}

        owner = np.empty(len(lengths), dtype=np.intp)
        owner[episode] = person
        firsts, pairs = distinct([owner + 1, merged], len(lengths))
        self.person, self.episode = owner[firsts], merged[firsts]
        self.count = np.bincount(pairs, self._counts(episode, len(lengths)))
        self._check(game)

    def under(self, game: Game) -> Records:
        """The same log, checked against the same game with other parameters."""
        if game is self.game:
            return self
        other = copy.copy(self)
        other._check(game)
        return other

    def error(self, row: int, message: str) -> SemnetError:
        """The error for one of these rows, or for the next that the log holds, named as the user knows it."""
        return self._sheet.error(int(self._source[row + np.argmax(self._source[row:] >= 0)]), message)

    def complete(self, decision: str) -> bool:
        """Whether all that a decision observes is known wherever it is recorded."""
        return bool(self.cells.all_known(self._observer(decision).rule.inputs, self._chosen(decision)).all())

    def choices(self, decision: str) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """The codes of an observation, an action's position, a distinct episode, and how often the three meet."""
        if not self.complete(decision):
            raise SolverError(f"The log does not record all that {decision!r} observes.")
        rows = self._chosen(decision)
        seen = self._observer(decision)(self.cells.at(rows), self.row_stage[rows])
        actions, episodes = positions(self.game, decision, self.codes[decision][rows]), self.row_episode[rows]
        firsts, kinds = distinct_rows([seen, np.column_stack([actions, episodes]) * 1.0], len(rows))
        return seen[firsts], actions[firsts], episodes[firsts], np.bincount(kinds, minlength=len(firsts)) * 1.0

    def _observer(self, decision: str) -> Rowwise:
        if decision not in self.game.domains:
            raise unknown("decision", decision, self.game.domains)
        return Rowwise(self.game, rules.observation_rule(self.game, self.game.domains[decision]))

    def _chosen(self, decision: str) -> np.ndarray:
        return np.flatnonzero(self.recorded[decision])

    def _keys(self, game: Game) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The subject, the episode and the stage of each row, each counted from 0."""
        sheet, rows = self._sheet, len(self._sheet)
        self.subjects, person = self._labels("subject") if "subject" in sheet.titles else ([], np.full(rows, -1))
        if "stage" in sheet.titles:
            stage = sheet.read("stage", Integer())[0][:, 0]
            if not (fits := (stage >= 0) & (stage < game.horizon)).all():
                given = "blank" if np.isnan(value := stage[fits.argmin()]) else f"{value:.0f}"
                raise sheet.error(int(fits.argmin()), f"the stage is {given}, but stages are 0 to {game.horizon - 1}.")
        elif game.horizon > 1:
            raise sheet.refusal(f"needs a column 'stage', because the game has {game.horizon} stages.")
        else:
            stage = np.zeros(rows)
        if "episode" in sheet.titles:
            episode = distinct([person + 1, self._labels("episode")[1]], rows)[1]
        else:
            episode = np.arange(rows) if game.horizon == 1 else np.maximum(person, 0)
        return person, episode, stage.astype(np.intp)

    def _labels(self, key: str) -> tuple[list[Any], np.ndarray]:
        labels, kinds = self._sheet.distinct(key)
        if None in labels:
            raise self._sheet.error(int(np.argmax(kinds == labels.index(None))), f"the {key} is blank.")
        return labels, kinds

    def _counts(self, episode: np.ndarray, episodes: int) -> np.ndarray:
        """An episode's count may stand in all of its rows or in some."""
        sheet = self._sheet
        if "count" not in sheet.titles:
            return np.ones(episodes)
        given, counts = sheet.read("count", Real(0))[0][:, 0], np.full(episodes, np.nan)
        shown = ~np.isnan(given)
        counts[episode[shown][::-1]] = given[shown][::-1]
        if (blank := np.isnan(counts[episode])).any():
            raise sheet.error(int(blank.argmax()), "the count is blank.")
        if (other := shown & (given != counts[episode])).any():
            row = int(other.argmax())
            raise sheet.error(row, f"the count is {given[row]:g}, but {counts[episode[row]]:g} earlier in its episode.")
        return counts

    def _check(self, game: Game) -> None:
        self.game, self.cells = game, (cells := Cells(game, self.row_stage, self.error))
        self.codes = cells.codes
        self.memo: dict[Any, Any] = {}
        """Where likelihoods keep what they derive from these records."""
        cells.codes |= {name: codes.copy() for name, codes in self._read.items()}
        cells.maybe_none = {name: blank.copy() for name, blank in self._none.items()}
        for name in self._read:
            if name != source_of(name):
                self._move_back(name)
        for name in game.fixed:
            self._hold(name)
        for name in (name for name, node in game.nodes.items() if node.kind == "stop"):
            if (late := cells.continues & (cells.codes[name][:, 0] > 0)).any():
                row = int(late.argmax())
                raise self.error(row + 1, f"the episode had stopped at stage {self.row_stage[row]}.")
            cells.codes[name][cells.continues] = 0
        self.recorded = {name: cells.known(name) for name in cells.names}
        for name in cells.names:
            if (
                self.recorded[name].any()
                and (units := rounding.half_units(game.space(name), cells.codes[name])) is not None
            ):
                cells.errors[name] = units
        cells.deduce()
        for name, blank in self._none.items():
            self.recorded[name] |= blank & cells.known(name) & ~cells.implied[name]

    def _move_back(self, previous: str) -> None:
        """A column `prev_x` records the initial value in an episode's first row, and else the row before."""
        cells, name = self.cells, previous.removeprefix(PREVIOUS)
        rows = np.flatnonzero(cells.known(previous) & (self.row_stage > 0))
        given, codes, space = cells.codes[previous][rows], cells.codes[name], self.game.space(name)
        flag = given.shape[1] - codes.shape[1]
        wrong = cells.known(name, rows - 1) & ~rounding.close(space, given[:, flag:], codes[rows - 1])
        wrong |= given[:, 0] == 0 if flag else given[:, 0] > space.slots[0].high
        if wrong.any():
            raise self.error(rows[wrong.argmax()], f"{previous!r} differs from {name!r} in the stage before.")
        codes[rows - 1] = given[:, flag:]
        if previous in cells.maybe_none:
            cells.maybe_none[previous] &= self.row_stage == 0

    def _hold(self, name: str) -> None:
        """Give a node that is fixed for an episode its value in every row."""
        cells, codes = self.cells, self.cells.codes[name]
        rows, held = np.flatnonzero(cells.known(name)), np.full((self.episodes, codes.shape[1]), np.nan)
        held[self.row_episode[rows[::-1]]] = codes[rows[::-1]]
        cells.codes[name] = held[self.row_episode]
        if not (same := rounding.close(self.game.space(name), codes[rows], cells.codes[name][rows])).all():
            raise self.error(rows[same.argmin()], f"{name!r} changes, but it is fixed for an episode.")
        if name in cells.maybe_none:
            cells.maybe_none[name] &= (self.row_stage == 0) & ~cells.known(name)


def _equal_episodes(kinds: np.ndarray, starts: np.ndarray, lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The first episode with each sequence of kinds of rows, and which of those each episode equals."""
    if len(kinds) == len(starts):
        return distinct([kinds], len(kinds))
    text, numbers = kinds.astype(np.int64).tobytes(), dict[bytes, int]()
    spans = zip((8 * starts).tolist(), (8 * (starts + lengths)).tolist(), strict=True)
    return distinct([np.array([numbers.setdefault(text[a:b], len(numbers)) for a, b in spans])], len(starts))
