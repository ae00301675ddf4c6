"""Information sets, and arithmetic on arrays with an entry for each of their legal actions."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from semnet.errors import SolverError
from semnet.exact.outcomes import States
from semnet.model.domains import Domain


@dataclass(frozen=True, eq=False)
class Sets:
    """The entries of set i are `starts[i]:starts[i + 1]`. `action` is by entry, and `player` by set."""

    starts: np.ndarray
    action: np.ndarray
    player: np.ndarray

    def __len__(self) -> int:
        return len(self.player)

    @cached_property
    def sizes(self) -> np.ndarray:
        return np.diff(self.starts)

    @cached_property
    def of(self) -> np.ndarray:
        """The set of each entry."""
        return np.repeat(np.arange(len(self)), self.sizes)

    def part(self, sets: range) -> tuple[slice, Sets]:
        """The entries of some sets, and those sets alone."""
        entries = slice(int(self.starts[sets.start]), int(self.starts[sets.stop]))
        starts = self.starts[sets.start : sets.stop + 1] - entries.start
        return entries, Sets(starts, self.action[entries], self.player[sets.start : sets.stop])

    def among(self, sets: np.ndarray) -> tuple[np.ndarray, Sets]:
        """The same for any sets, given in rising order."""
        starts = np.append(0, np.cumsum(sizes := self.sizes[sets]))
        entries = np.repeat(self.starts[sets] - starts[:-1], sizes) + np.arange(starts[-1])
        return entries, Sets(starts, self.action[entries], self.player[sets])

    def total(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.of, values, len(self))

    def greatest(self, values: np.ndarray) -> np.ndarray:
        top = np.full(len(self), -np.inf)
        np.maximum.at(top, self.of, values)
        return top

    def normalised(self, weights: np.ndarray) -> np.ndarray:
        return weights / self.total(weights)[self.of]

    def uniform(self) -> np.ndarray:
        return 1 / self.sizes[self.of]

    def logit(self, values: np.ndarray, precision: float = 1.0) -> np.ndarray:
        with np.errstate(over="ignore"):
            return self.normalised(np.exp(precision * (values - self.greatest(values)[self.of])))

    def greedy(self, values: np.ndarray, slack: np.ndarray | float = 0.0) -> np.ndarray:
        """Even shares for the actions that are within `slack` of the best."""
        return self.normalised(1.0 * (values + slack >= self.greatest(values)[self.of]))


@dataclass(frozen=True, eq=False)
class Meeting:
    """The observations that a decision meets in one layer, with their codes, legal actions and sets."""

    domain: Domain
    states: States
    codes: np.ndarray
    legal: np.ndarray
    sets: np.ndarray
    entries: np.ndarray
    """The entry of each legal action, row by row."""


class Register:
    """Numbers the information sets as they are met. Each player has its own copy of a shared policy."""

    def __init__(self, players: tuple[str, ...]) -> None:
        self._players = {player: position for position, player in enumerate(players)}
        self._known: dict[tuple[str, str], dict[bytes, int]] = {}
        self._starts: list[int] = [0]
        self._legal: list[bytes] = []
        self._actions: list[np.ndarray] = [np.zeros(0, dtype=np.intp)]
        self._owners: list[int] = []
        self.meetings: list[Meeting] = []

    def meet(self, domain: Domain, states: States, codes: np.ndarray, legal: np.ndarray) -> tuple[Meeting, range]:
        """Record distinct observations. The range holds the sets that are new."""
        known, first = self._known.setdefault((domain.player, domain.policy), {}), len(self._owners)
        shift = first - len(known)
        sets = np.array([known.setdefault(key, len(known) + shift) for key in _keys(codes + 0.0)], dtype=np.intp)
        new, masks = sets >= first, _keys(np.packbits(legal, axis=1))
        self._legal += [mask for mask, is_new in zip(masks, new.tolist(), strict=True) if is_new]
        if masks != [self._legal[at] for at in sets.tolist()]:
            raise SolverError(
                f"The uses of the policy {domain.policy!r} allow different actions at one observation. "
                "Give them the same legal=, or another policy=."
            )
        self._starts += (self._starts[-1] + np.cumsum(legal[new].sum(axis=1))).tolist()
        self._actions.append(np.nonzero(legal[new])[1])
        self._owners += [self._players[domain.player]] * int(new.sum())
        starts = np.array([self._starts[at] for at in sets.tolist()], dtype=np.intp)
        entries = (starts[:, None] + np.cumsum(legal, axis=1) - 1)[legal]
        self.meetings.append(Meeting(domain, states, codes, legal, sets, entries))
        return self.meetings[-1], range(first, len(self._owners))

    def sets(self) -> Sets:
        return Sets(np.array(self._starts), np.concatenate(self._actions), np.array(self._owners, dtype=np.intp))


def _keys(rows: np.ndarray) -> list[bytes]:
    width = rows.shape[1] * rows.itemsize
    return np.ascontiguousarray(rows).view(f"V{width}").ravel().tolist() if width else [b""] * len(rows)
