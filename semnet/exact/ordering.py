"""The order in which a stage's nodes are added and summed out, chosen to keep few values alive at once."""

import collections
import math
import random
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

_SMALL_COST = 20_000
_NODES_TRIED = 20_000


@dataclass(frozen=True)
class Elimination:
    """`parents` has the nodes to add, parents first, and all that each reads. `bits` is the log2 of each name's size.

    Only the nodes that are `branching` multiply the states. `kept` names outlive the stage. Each list of `leading`
    nodes is added before any other that branches.
    """

    parents: Mapping[str, Sequence[str]]
    bits: Mapping[str, float]
    branching: Collection[str]
    kept: Collection[str]
    leading: Sequence[str] = ()

    @cached_property
    def _readers(self) -> Mapping[str, list[str]]:
        readers = collections.defaultdict(list)
        for name, parents in self.parents.items():
            for parent in parents:
                readers[parent].append(name)
        return readers

    def steps(self) -> list[tuple[str, list[str]]]:
        """Each node, and the names that are dead after it. A seeded search moves one target at a time."""
        targets, rng = list(self.parents), random.Random(0)
        best = _Attempt(self, targets)
        backwards = _Attempt(self, targets[::-1]) if best.cost > _SMALL_COST else best
        if backwards.cost < best.cost:
            best, targets = backwards, targets[::-1]
        for tried in range(_NODES_TRIED // max(len(targets), 1) if len(self.branching) > 2 else 0):
            if best.cost < _SMALL_COST + 300 * tried * len(targets) or tried > len(targets) ** 2:
                break
            moved = list(targets)
            name = moved.pop(rng.randrange(len(moved)))
            moved.insert(rng.randrange(len(moved) + 1), name)
            if (attempt := _Attempt(self, moved)).cost <= best.cost:
                best, targets = attempt, moved
        return best.steps


class _Attempt:
    """Adds each target after its ancestors, and in between any node that cannot make the states more."""

    def __init__(self, problem: Elimination, targets: Sequence[str]) -> None:
        self.problem, self.cost = problem, 0.0
        self.steps: list[tuple[str, list[str]]] = []
        self._unread = collections.Counter({name: len(readers) for name, readers in problem._readers.items()})
        self._waiting = {name: sum(p in problem.parents for p in ps) for name, ps in problem.parents.items()}
        self._alive = math.fsum(
            problem.bits[name] for name in {*self._unread, *problem.kept} if name not in problem.parents
        )
        self._states, self._done, self._opportune = self._alive, set[str](), False
        self._add_cheap(list(problem.parents)[::-1])
        rank = {name: position for position, name in enumerate(targets)}
        for position, target in enumerate([*problem.leading, *targets]):
            self._opportune, path = position >= len(problem.leading), [target]
            while path:
                if path[-1] in self._done:
                    path.pop()
                elif self._waiting[path[-1]]:
                    path += sorted((p for p in problem.parents[path[-1]] if p in rank), key=lambda p: -rank[p])
                else:
                    self._add_cheap(self._add(path.pop()))

    def _dead_after(self, name: str) -> list[str]:
        dead = [parent for parent in self.problem.parents[name] if self._unread[parent] == 1]
        return [each for each in dead + [name] * (not self._unread[name]) if each not in self.problem.kept]

    def _add_cheap(self, candidates: list[str]) -> None:
        bits = self.problem.bits
        while candidates:
            name = candidates.pop()
            if name not in self._done and not self._waiting[name]:
                shrinks = self._opportune and bits[name] <= sum(bits[dead] for dead in self._dead_after(name))
                if shrinks or name not in self.problem.branching:
                    candidates += self._add(name)

    def _add(self, name: str) -> list[str]:
        """Add a node, and return those that may have become cheap."""
        problem, dead = self.problem, self._dead_after(name)
        self.steps.append((name, dead))
        self._done.add(name)
        self._states += problem.bits[name] * (name in problem.branching)
        self.cost += 2.0 ** min(self._states, 900)
        self._alive += problem.bits[name] - sum(problem.bits[each] for each in dead)
        self._states = min(self._states, self._alive)
        candidates = list(problem._readers.get(name, ()))
        for reader in candidates:
            self._waiting[reader] -= 1
        for parent in problem.parents[name]:
            self._unread[parent] -= 1
            candidates += problem._readers[parent] if self._unread[parent] == 1 else []
        return candidates
