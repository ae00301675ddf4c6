"""The columns of a log, from a file or a frame, as the codes of a game's nodes."""

import difflib
import os
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd

from semnet.engine.trajectories import Trajectories
from semnet.errors import FileError, ModelError, SemnetError, listing
from semnet.fitting.cells import Matcher
from semnet.logs import Log, read_log
from semnet.logs.reading import folded
from semnet.model.game import Game
from semnet.model.spaces import Integer, OutsideSpace, Real, Space, Vector

KEYS = ("episode", "stage", "subject", "count")
_ALIKE = 0.75


def columns_of(game: Game) -> dict[str, list[str]]:
    """The columns that hold each name that a log may record."""
    found = {}
    for name in dict.fromkeys([*game.nodes, *game.start_order]):
        space = game.space(name)
        split = isinstance(space, Vector) and space.is_array
        found[name] = [f"{name}[{slot}]" for slot in range(len(space.slots))] if split else [name]
    return found


def _is_plain(column: pd.Series) -> bool:
    """Whether a column is a NumPy array of numbers, which is quicker to read without pandas."""
    return isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf"


class Sheet:
    """A table whose titles are matched to a game. `names` are the nodes that it records, apart from `ignored`."""

    def __init__(self, game: Game, data: Any, ignored: Collection[str] = ()) -> None:
        self.game, self.columns = game, columns_of(game)
        expected = list(dict.fromkeys([*KEYS, *self.columns, *(t for ts in self.columns.values() for t in ts)]))
        if isinstance(data, Trajectories):
            data = data.to_frame()
        elif isinstance(data, str | os.PathLike):
            data = read_log(data, expected)
        elif isinstance(data, pd.DataFrame):
            levels = [name for name in data.index.names if name in KEYS and name not in data.columns]
            data = data.reset_index(levels) if levels else data
        elif not isinstance(data, Log):
            raise ModelError(f"A log is a DataFrame, a CSV file or what simulate returns, not {type(data).__name__}.")
        self.data: Any = data
        self.log = data if isinstance(data, Log) else None
        if not len(data):
            raise self.refusal("has no rows.")
        self.titles = self._match(list(self.log.cells if self.log else self.data.columns), expected)
        self.names = [n for n, titles in self.columns.items() if n not in ignored and self.titles.keys() & {n, *titles}]

    def __len__(self) -> int:
        return len(self.data)

    def refusal(self, message: str) -> SemnetError:
        return FileError(f"{self.log.path} {message}") if self.log else ModelError(f"The log {message}")

    def error(self, row: int, message: str) -> SemnetError:
        if self.log:
            return self.log.error(row, message)
        return ModelError(f"The log, row {self.data.index[row]}: {message}")

    def _match(self, titles: Sequence[Any], expected: Sequence[str]) -> dict[str, Any]:
        known = {folded(name): name for name in expected} | {name: name for name in expected}
        found, others = {}, []
        for title in titles:
            name = known.get(title) or known.get(folded(str(title)).removeprefix("'"))
            if name is None:
                others.append(title)
            elif name in found:
                raise self.refusal(f"has two columns for {name!r}. Rename or remove one.")
            else:
                found[name] = title
        absent = {folded(name): name for name in expected if name not in found and not name.startswith("prev_")}
        for title in (title for title in others if title not in self.game.constants):
            text = folded(str(title))
            near = difflib.get_close_matches(text, absent, 1, _ALIKE) or [
                n for n in absent if sorted(n) == sorted(text)
            ]
            if near:
                raise self.refusal(
                    f"has a column {title!r} and none named {absent[near[0]]!r}. "
                    "Correct its name, or remove it if it is something else."
                )
        if not found.keys() - KEYS:
            raise self.refusal(f"has no column for a node: {listing(self.game.nodes)}. It has {listing(titles)}.")
        return found

    def distinct(self, name: str) -> tuple[list[Any], np.ndarray]:
        """The distinct cells of a column, with None for a blank, and which of them each row has."""
        if self.log:
            cells, kinds = self.log.labels(self.titles[name])
        else:
            column = self.data[self.titles[name]]
            try:
                kinds, uniques = pd.factorize(column.to_numpy() if _is_plain(column) else column)
            except TypeError:
                kinds, uniques = pd.factorize(column.map(lambda c: tuple(c) if isinstance(c, list | np.ndarray) else c))
            cells = uniques.tolist() + [None] * bool((kinds < 0).any())
            kinds = kinds % len(cells)
        return [None if isinstance(cell, str) and not cell.strip() else cell for cell in cells], kinds

    def read(self, title: str, space: Space) -> tuple[np.ndarray, np.ndarray]:
        """The codes `[row, slot]` of one column, NaN where it has no value, and which of its cells are blank."""
        if isinstance(space, Real | Integer) and (values := self._numbers(title)) is not None:
            (low, high, whole), blank = space.slots[0], np.isnan(values)
            if (blank | (values >= low) & (values <= high) & (not whole or values == np.rint(values))).all():
                return values[:, None], blank
        cells, kinds = self.distinct(title)
        matcher = Matcher(space, self.log.number if self.log else float)
        table = np.full((len(cells), len(space.slots)), np.nan)
        for kind, cell in enumerate(cells):
            try:
                if cell is not None or "" in space:
                    table[kind] = matcher.codes("" if cell is None else cell)
            except OutsideSpace as error:
                what = "an unknown action" if title in self.game.domains else "an impossible value"
                message = f"{title!r} has {what}: {error}"
                raise self.error(int(np.argmax(kinds == kind)), message + "." * (message[-1] != "?")) from None
        return table[kinds], np.array([cell is None for cell in cells])[kinds] & np.isnan(table[kinds, 0])

    def _numbers(self, title: str) -> np.ndarray | None:
        """A column that has only numbers and blanks."""
        if self.log:
            try:
                return self.log.numbers(self.titles[title])
            except FileError:
                return None
        column = self.data[self.titles[title]]
        if _is_plain(column):
            return column.to_numpy(float)
        return column.to_numpy(float, na_value=np.nan) if column.dtype.kind in "biuf" else None

    def node(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        """What `read` gives, for a node in one column or in one for each entry."""
        space: Any = self.game.space(name)
        if name in self.titles:
            return self.read(name, space)
        if absent := [title for title in self.columns[name] if title not in self.titles]:
            raise self.refusal(f"lacks {listing(absent)}. A vector is recorded whole or not at all.")
        codes = np.hstack([self.read(title, space.parts[0])[0] for title in self.columns[name]])
        blank = np.isnan(codes)
        if (partial := blank.any(axis=1) & ~blank.all(axis=1)).any():
            raise self.error(int(partial.argmax()), f"{name!r} is partly blank. Record a vector whole or not at all.")
        return codes, blank[:, 0]
