"""Finds the tails of unrolled loops, which a kernel can jump over when no episode of a vector has got that far."""

from __future__ import annotations

import heapq
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from semnet.compiler.emit import Line

_TESTED_TURNS = frozenset(round(4 * 1.5**k) for k in range(14))
"""A test costs a branch, so the tests thin out as a loop goes on."""
_FEWEST_LINES = 40


class Tail(NamedTuple):
    """Lines that matter only where the flag `guard` holds. If it holds nowhere, zero will do for their `results`."""

    guard: int
    body: Sequence[int | Tail]
    results: Sequence[int]


class Tails:
    """Each turn of an unrolled loop is reached under the flag of the last turn and one more condition."""

    def __init__(self, lines: Sequence[Line], outputs: Iterable[int]) -> None:
        self._lines, self._outputs = lines, set(outputs)
        self._users: dict[int, list[int]] = defaultdict(list)
        self._turns: dict[int, int] = {}
        self._following: dict[int, list[int]] = defaultdict(list)
        for at, line in enumerate(lines):
            for arg in line.args:
                self._users[arg].append(at)
            if line.name == "and" and line.type == "flag":
                self._turns[at] = 1 + self._turns.get(line.args[0], 1)
                self._following[line.args[0]].append(at)
        self._guards = self._guards_of_lines()
        self._guarded: dict[int, list[int]] = defaultdict(list)
        for at, guard in self._guards.items():
            self._guarded[guard].append(at)

    def _guards_of_lines(self) -> dict[int, int]:
        """For each line that is read only as one side of one choice, a flag that holds wherever it matters."""
        flags = {(line.name, line.args): at for at, line in enumerate(self._lines) if line.name in ("and", "not")}
        guards: dict[int, int] = {}
        for at, line in reversed(list(enumerate(self._lines))):
            if line.name != "select":
                continue
            condition, *sides = line.args
            for side, flag in zip(sides, (condition, flags.get(("not", (condition,)))), strict=True):
                if flag is not None and self._users[side] == [at] and side not in self._outputs:
                    guards[side] = flags.get(("and", (guards.get(at, flag), flag)), flag)
        return guards

    def arranged(self, order: Sequence[int]) -> list[int | Tail]:
        """The same lines in an order in which they can run, with tails gathered."""
        places = {at: place for place, at in enumerate(order)}
        found: list[int | Tail] = []
        place = 0
        while place < len(order):
            found.append(guard := order[place])
            place += 1
            if self._turns.get(guard) in _TESTED_TURNS and len(tail := self._tail(guard, places)) >= _FEWEST_LINES:
                span = order[place : places[max(tail)] + 1]
                if gathered := self._gathered(guard, tail, span):
                    found += gathered
                    place += len(span)
        return found

    def _tail(self, guard: int, places: dict[int, int]) -> set[int]:
        """The flags that are false without the guard, and the lines that nothing reads unless one of them holds."""
        lines, implying, waiting = self._lines, {guard}, [guard]
        while waiting:
            later = {flag for flag in self._following[waiting.pop()] if flag in places}
            implying |= later
            waiting += later
        certain = implying.union(*(self._guarded[flag] for flag in implying))
        tail: set[int] = set()
        seen = set()
        heap = sorted(-at for at in certain)  # Latest first, so that a line's users are settled before it is.
        while heap and (at := -heapq.heappop(heap)) > guard:
            if at in seen or at not in places or lines[at].type == "several" or lines[at].name == "part":
                continue
            seen.add(at)
            if at in certain or (at not in self._outputs and tail.issuperset(self._users[at])):
                tail.add(at)
                for arg in lines[at].args:
                    heapq.heappush(heap, -arg)
        return tail

    def _gathered(self, guard: int, tail: set[int], span: Sequence[int]) -> list[int | Tail]:
        """The span with the tail in one piece, or nothing if another line must run in the middle of it."""
        before: list[int | Tail] = []
        after: set[int] = set()
        for at in span:
            args = self._lines[at].args
            if at in tail:
                if not after.isdisjoint(args):
                    return []
            elif tail.isdisjoint(args) and after.isdisjoint(args):
                before.append(at)
            else:
                after.add(at)
        results = [at for at in sorted(tail) if at in self._outputs or not tail.issuperset(self._users[at])]
        return [*before, Tail(guard, self.arranged(sorted(tail)), results), *sorted(after)]
