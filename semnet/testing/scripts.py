"""Scripts: the choices that fix an episode, as whole numbers of which smaller means simpler."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import quote, unquote

from semnet.errors import SemnetError
from semnet.model import sampling, streams
from semnet.model.distributions import Stream
from semnet.model.spaces import Slot, Space

Place = tuple[int, str]
"""A stage, which is -1 before play, and a name."""

LANDMARKS = (0.5, 0.1, 0.9, 1e-3, 1 - 1e-3, 1e-6, 1 - 1e-6)
"""The quantiles that the first picks stand for."""
MOST_ROUNDS = 100_000

_REACH = (0, 1, 1, 10, 10)
_TEXT = re.compile(r"(\d{1,12})(?:x(\d{1,6}))?(w?)((?:,-?\d{1,12}:[^,=]+=-?\d{1,18})*)")


@dataclass(frozen=True)
class Script:
    """`stages` are played, and each call is repeated `rounds` times.

    A missing pick is 0, and a negative one leaves a decision to level 0.

    >>> Script.read("3,0:move=2,2:p2=1").picks
    {(0, 'move'): 2, (2, 'p2'): 1}
    """

    stages: int
    picks: Mapping[Place, int]
    rounds: int = 1
    wiped: bool = False
    """Whether the functions start with their state wiped. Only hidden state then counts as a fault."""

    def __str__(self) -> str:
        picks = [f"{stage}:{quote(name, safe='')}={pick}" for (stage, name), pick in self.picks.items() if pick]
        return ",".join([f"{self.stages}{f'x{self.rounds}' * (self.rounds > 1)}{'w' * self.wiped}", *picks])

    @classmethod
    def read(cls, text: str) -> Script:
        if not (found := _TEXT.fullmatch(str(text))) or not 1 <= int(found[2] or 1) <= MOST_ROUNDS:
            raise SemnetError(f"{text!r} is not a case to replay. Copy it whole from the failure's last line.")
        entries = re.findall(r",(-?\d+):([^=]+)=(-?\d+)", found[4])
        picks = {(int(stage), unquote(name)): int(pick) for stage, name, pick in entries}
        return cls(int(found[1]), picks, int(found[2] or 1), bool(found[3]))

    @property
    def size(self) -> tuple[int, ...]:
        picks = [2 * abs(pick) + (pick < 0) * 2**40 for pick in self.picks.values() if pick]
        return self.stages, self.rounds, len(picks), sum(picks)

    def without(self, first: int, count: int) -> Script:
        """The script in which later stages take the place of `count` stages."""
        kept = {(t, name): pick for (t, name), pick in self.picks.items() if not first <= t < first + count}
        moved = {(t - count * (t >= first), name): pick for (t, name), pick in kept.items()}
        return replace(self, stages=self.stages - count, picks=moved)

    def with_picks(self, changed: Mapping[Place, int]) -> Script:
        return replace(self, picks={**self.picks, **changed})


def halves(count: int) -> Iterator[int]:
    while count > 0:
        yield count
        count //= 2


def stream_of(pick: int, width: int) -> Stream:
    """Uniform numbers. Only the first `width` sit at a landmark, so that a rejection sampler still ends."""
    scattered = streams.stream(pick, 0, 0, 0)
    return lambda draw: LANDMARKS[pick] if pick < len(LANDMARKS) and draw < width else scattered(draw)


def value_of(space: Space, pick: int) -> Any:
    """A value of a space: the one nearest zero, its ends, its centre, and then scattered ones."""
    return space.decode([_number(slot, pick, at) for at, slot in enumerate(space.slots)])


def _number(slot: Slot, pick: int, at: int) -> float:
    low, high, whole = slot
    middle, bounded = min(max(0, low), high), high - low < 2**52
    if pick < len(_REACH):
        reach = high - low if bounded and pick > 2 else _REACH[pick]
        number = middle + (reach if pick % 2 else -reach)
    elif pick == len(_REACH) and bounded:
        number = (low + high) / 2
    else:
        u = streams.stream(pick, 0, 0, 0)(at)
        spread = sampling.normal_quantile(u) * (1, 10)[pick % 2]
        number = low + u * (high - low) if bounded else middle + (spread if low <= middle + spread <= high else -spread)
    return min(max(round(number) if whole else number, low), high)
