"""Work out the cells of a log that follow from others, and find the rows that no play can produce."""

from collections.abc import Callable, Iterable
from functools import cache

import numpy as np

from semnet.engine import rules
from semnet.engine.rules import BEFORE_PLAY, Rule
from semnet.errors import SemnetError, listing
from semnet.fitting import rounding
from semnet.fitting.atoms import certain_rule
from semnet.fitting.rowwise import Columns, Rowwise
from semnet.model.game import Game
from semnet.model.nodes import PREVIOUS
from semnet.model.probing import describe


def positions(game: Game, decision: str, codes: np.ndarray) -> np.ndarray:
    """Where actions, given by their codes in the node's space, stand in `domain.choices`."""
    space, actions = game.space(decision), game.domains[decision].actions
    ranks = np.asarray(space.rank(list(codes.T)), dtype=np.intp)
    return ranks if space == actions else np.array([actions.index(value) for value in space.values()])[ranks]


class Cells:
    """What is known of each name in each row. An episode has a row for every stage up to its last recorded one.

    A name that is set before play has its value in every row, and its rule runs in the episode's first row.
    """

    def __init__(self, game: Game, stages: np.ndarray, error: Callable[[int, str], SemnetError]) -> None:
        self.game, self.stages, self.error = game, stages, error
        self.names = list(dict.fromkeys([*game.start_order, *game.nodes]))
        self.starts = np.flatnonzero(stages == 0)
        self.lengths = np.diff(self.starts, append=len(stages))
        self.continues = np.append(stages[1:] > 0, False)
        self.codes = {name: np.full((len(stages), len(game.space(name).slots)), np.nan) for name in self.names}
        self.codes["stage"] = stages[:, None].astype(float)
        self.errors: dict[str, np.ndarray] = {}
        """How far rounding may have moved each code, for the names where it may have."""
        self.maybe_none: dict[str, np.ndarray] = {}
        """The blank cells of names that can be None."""
        self.implied = {name: np.zeros(len(stages), dtype=bool) for name in self.names}
        """The cells that could have had no other value, given other known cells."""
        self._examined = {name: np.zeros(len(stages), dtype=bool) for name in self.names}
        self.rule = cache(self._rule)

    def known(self, name: str, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        return ~np.isnan(self.codes[name][rows, 0])

    def all_known(self, names: Iterable[str], rows: np.ndarray) -> np.ndarray:
        found = np.ones(len(rows), dtype=bool)
        for name in names:
            found &= self.known(name, rows)
        return found

    def at(self, rows: np.ndarray) -> Columns:
        return cache(lambda name: self.codes[name].take(rows, axis=0))

    def errors_at(self, names: Iterable[str], rows: np.ndarray) -> dict[str, np.ndarray]:
        return {name: self.errors[name][rows] for name in names if name in self.errors}

    def when(self, name: str, rows: np.ndarray) -> np.ndarray:
        return np.full(len(rows), BEFORE_PLAY) if name in self.game.start_order else self.stages[rows]

    def own(self, name: str) -> np.ndarray:
        """The rows in which a name's rule runs."""
        return self.starts if name in self.game.start_order else np.arange(len(self.stages))

    def is_random(self, name: str) -> bool:
        return name not in self.game.nodes or self.game.nodes[name].kind in ("chance", "decision")

    def _rule(self, name: str) -> Rowwise | None:
        """What can be said of a name without a profile: its value, whether that is certain, or its legal actions."""
        game = self.game
        if name in game.domains:
            return Rowwise(game, rules.legal_rule(game, game.domains[name])) if game.nodes[name].legal else None
        rule: Rule = rules.node_rule(game, name)
        return Rowwise(game, certain_rule(rule) if rule.random else rule)

    def deduce(self) -> None:
        """Each sweep after the first visits only the rows whose previous row has changed."""
        everything = np.arange(len(self.stages))
        for name in self.game.nodes:
            self._pass_on(name, everything[self.known(name)])
        self._settle(everything)
        if blanks := {name: rows for name, mask in self.maybe_none.items() if len(rows := np.flatnonzero(mask))}:
            for name, rows in blanks.items():
                self._set(name, rows, np.array(self.game.space(name).encode(None)))
            self._settle(everything)

    def _settle(self, rows: np.ndarray) -> None:
        while len(rows):
            later = []
            for name in self.names:
                mine = rows[self.stages[rows] == 0] if name in self.game.start_order else rows
                if len(mine := mine[~self._examined[name][mine]]) and len(changed := self._examine(name, mine)):
                    later += [changed[self.continues[changed]] + 1] * (PREVIOUS + name in self.codes)
            rows = np.unique(np.concatenate(later)) if later else rows[:0]

    def _examine(self, name: str, rows: np.ndarray) -> np.ndarray:
        """Check or fill a name's cells where its parents are known. Returns the rows that were filled."""
        rule = self.rule(name)
        rows = rows[self.all_known(rule.rule.inputs if rule else (), rows)]
        if not len(rows):
            return rows
        self._examined[name][rows] = True
        blank, none = ~self.known(name, rows), np.zeros(len(rows), dtype=bool)
        if name in self.maybe_none:
            none, self.maybe_none[name][rows] = self.maybe_none[name][rows], False
        if rule is None:
            sure, values = np.zeros(len(rows), dtype=bool), self.codes[name][rows]
        elif name in self.game.domains:
            sure, values = self._obey(name, rule, rows, blank, none)
        else:
            sure, values = self._follow(name, rule, rows, blank)
        self.implied[name][rows[sure]] = True
        if (none := none & ~sure).any():
            values[none] = self.game.space(name).encode(None)
        filled = blank & (sure | none)
        self._set(name, rows[filled], values[filled])
        return rows[filled]

    def _obey(
        self, name: str, rule: Rowwise, rows: np.ndarray, blank: np.ndarray, none: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Refuse illegal actions. Gives where only one action is legal, and its codes."""
        legal, domain = rule(self.at(rows), self.stages[rows]) > 0, self.game.domains[name]
        played = positions(self.game, name, self.codes[name][rows[~blank]])
        if not (allowed := legal[np.flatnonzero(~blank), played]).all():
            at = int(np.flatnonzero(~blank)[allowed.argmin()])
            options = listing(repr(a) for a, ok in zip(domain.choices, legal[at], strict=True) if ok)
            action, parents = domain.choices[played[allowed.argmin()]], self.parents(name, rows[at])
            raise self.error(rows[at], f"{action!r} is not legal for {name!r}{parents}. Legal: {options}.")
        if none.any():
            none &= legal[:, domain.actions.index(None)]
        table = np.array([self.game.space(name).encode(action) for action in domain.choices], dtype=float)
        return legal.sum(axis=1) == 1, table[legal.argmax(axis=1)]

    def _follow(self, name: str, rule: Rowwise, rows: np.ndarray, blank: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Refuse values that contradict their parents. Gives where the parents leave one value, and its codes."""
        space, width = self.game.space(name), self.codes[name].shape[1]
        found, recorded = rule(self.at(rows), self.when(name, rows)), self.codes[name][rows]
        sure, values = found[:, 0] > 0 if self.is_random(name) else np.ones(len(rows), dtype=bool), found[:, -width:]
        differs = sure & ~blank & ~rounding.close(space, values, recorded)
        real = not all(slot.whole for slot in space.slots)
        slack = self.errors[name][rows] if name in self.errors else np.zeros(values.shape)
        doubts = {n: 2 * e for n, e in self.errors_at(rule.rule.inputs, rows).items() if e.any()}
        if doubts and (asked := differs | (sure & blank & real)).any():
            some = rows[asked]
            moved = rounding.carried(
                rule, self.at(some), self.when(name, some), {n: e[asked] for n, e in doubts.items()}
            )
            slack[asked] += moved[:, -width:]
            if real and (sure & blank).any():
                self._errors_of(name)[rows[sure & blank]] = slack[sure & blank] / 2
        if differs.any() and (wrong := differs & ~rounding.close(space, values, recorded, slack)).any():
            at = int(wrong.argmax())
            seen, due = (space.decode(codes[at].tolist()) for codes in (recorded, values))
            row, parents = rows[at], self.parents(name, rows[at])
            if self.game.nodes.get(name) and self.game.nodes[name].kind == "stop" and due and self.continues[row]:
                raise self.error(row + 1, f"the episode had stopped at stage {self.stages[row]}{parents}.")
            raise self.error(row, f"{name!r} is {seen!r}, but must be {due!r}{parents}.")
        if real and not doubts and name in self.errors:
            self.errors[name][rows[sure]] = 0
            self._set(name, rows[sure & ~blank], values[sure & ~blank])
        return sure, values

    def parents(self, name: str, row: int) -> str:
        """The values that a name's rule reads in a row, as the end of a sentence."""
        inputs = rule.rule.inputs if (rule := self.rule(name)) else {}
        values = {parent: space.decode(self.codes[parent][row].tolist()) for parent, space in inputs.items()}
        return f", given {describe(values)}" if values else ""

    def _set(self, name: str, rows: np.ndarray, values: np.ndarray) -> None:
        if not len(rows):
            return
        self.codes[name][rows] = values
        if name in self.game.fixed:
            firsts, rows = np.repeat(self.starts, self.lengths), np.arange(len(self.stages))
            for table in (table for table in (self.codes, self.errors) if name in table):
                table[name] = table[name][firsts]
        self._pass_on(name, rows)

    def _pass_on(self, name: str, rows: np.ndarray) -> None:
        """Copy a node's cells to `prev_<node>` in the next rows."""
        if (previous := PREVIOUS + name) not in self.codes:
            return
        rows, target = rows[self.continues[rows] & self.known(name, rows)], self.codes[previous]
        flag = target.shape[1] - self.codes[name].shape[1]
        target[rows + 1, :flag], target[rows + 1, flag:] = 1, self.codes[name][rows]
        if name in self.errors:
            self._errors_of(previous)[rows + 1, flag:] = self.errors[name][rows]

    def _errors_of(self, name: str) -> np.ndarray:
        if name not in self.errors:
            self.errors[name] = np.zeros(self.codes[name].shape)
        return self.errors[name]
