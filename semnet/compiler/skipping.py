"""Finds the code on one side of a branch, which a kernel can jump over when no episode of a vector takes that side.

A condition is a flag's line and a truth value. A set of conditions is an int, with two bits for each flag.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from semnet.compiler.graph import cost

if TYPE_CHECKING:
    from semnet.compiler.emit import Line

_WORTH_A_TEST = 24
"""The least cost of the code that a test skips, and of the code between two tests that lie inside each other."""
_DEEPEST = 32


class Region(NamedTuple):
    """Lines that are needed only where all `conditions` hold, and those of the regions around it.

    If that is nowhere, each of its `results` equals the line that it maps to. For None, zero will do.
    """

    conditions: Sequence[tuple[int, bool]]
    body: Sequence[int | Region]
    results: dict[int, int | None]


class Regions:
    """A line may be skipped without a condition if it is then not read, is false, or passes on an argument.

    The `steady` lines run before all others, so only their own flags can skip them.
    """

    def __init__(self, lines: Sequence[Line], outputs: Iterable[int], steady: Collection[int]) -> None:
        self._lines, self._outputs = lines, set(outputs)
        self._flags: list[int] = []
        self._implied: dict[tuple[int, bool], int] = {}
        self._earlier = []
        """For each line, the number of flags before it."""
        for at, line in enumerate(lines):
            self._earlier.append(len(self._flags))
            if line.type == "flag":
                self._add_flag(at, line)
        self._read_under = self._demands()
        self._paths: list[list[int]] = []
        self._inputs: list[list[int]] = []
        self._users: dict[int, list[int]] = defaultdict(list)
        steady_flags = sum(3 << 2 * rank for rank, at in enumerate(self._flags) if at in steady)
        for at, line in enumerate(lines):
            self._paths.append(self._path(at, steady_flags if at in steady else -1))
            self._inputs.append([*line.args, *(self._flags[bit // 2] for bit in self._paths[at])])
            for source in self._inputs[at]:
                self._users[source].append(at)

    def _add_flag(self, at: int, line: Line) -> None:
        for truth in (False, True):
            parts = [self._implied[arg, truth] for arg in line.args] if line.name in ("and", "or") else [0, 0]
            if line.name == "not":
                found = self._implied[line.args[0], not truth]
            elif line.name == ("and" if truth else "or"):
                found = parts[0] | parts[1]
            else:
                found = parts[0] & parts[1] | (line.name not in ("flag", "usually")) << (2 * len(self._flags) + truth)
            self._implied[at, truth] = found
        self._flags.append(at)

    def _demands(self) -> dict[int, int]:
        """For each line, the conditions that hold wherever its value matters."""
        found, implied = dict.fromkeys(self._outputs, 0), self._implied
        for at, (name, kind, args, data) in reversed(list(enumerate(self._lines))):
            own = found.setdefault(at, -1 if name == "replay" else 0)
            demands = [own] * len(args)
            if name == "select":
                demands[1:] = own | implied[args[0], True], own | implied[args[0], False]
            elif name == "and" and kind == "flag":
                demands[args[0] < args[1]] |= implied[min(args), True]
            elif name == "libm":
                demands[1:] = [own | implied[args[0], True]] * (len(args) - 1)
            elif name == "replay":
                faulty = implied[args[0], True]
                demands = [0, *[faulty] * (len(args) - 1 - data[1]), *[faulty & own] * data[1]]
            for arg, demand in zip(args, demands, strict=True):
                found[arg] = found.get(arg, -1) & demand
        return found

    def _shortcut(self, at: int) -> tuple[int, int | None]:
        """Conditions without which a line's value is known, and the argument that it then is, or None for false."""
        name, kind, args, _ = self._lines[at]
        if name == "select":
            return self._implied[args[0], True], args[2]
        if name == "or" and kind == "flag":
            return self._implied[max(args), True], min(args)
        return self._implied.get((at, True), 0), None

    def _path(self, at: int, known: int) -> list[int]:
        """The conditions of the regions in which a line may lie, from the outermost."""
        line = self._lines[at]
        if line.name in ("part", "replay", "array", "constant", "literal"):
            return self._paths[line.args[0]] if line.name == "part" else []
        found = (self._read_under[at] | self._shortcut(at)[0]) & known & ((1 << 2 * self._earlier[at]) - 1)
        path: list[int] = []
        while found and len(path) < _DEEPEST:
            path.append((found & -found).bit_length() - 1)
            found &= found - 1
        return path

    def arranged(self, order: Sequence[int]) -> list[int | Region]:
        """The same lines in an order in which they can run, with regions gathered."""
        return list(self._nested(order, 0, 0, None))

    def _cost(self, lines: Iterable[int]) -> int:
        return cost(self._lines[at] for at in lines)

    def _nested(self, order: Sequence[int], depth: int, tested: int, outer: int | None) -> Iterator[int | Region]:
        """These lines share `depth` conditions, of which `tested` are those of a region that costs `outer`."""
        for slot, group in enumerate(self._grouped(order, depth)):
            if slot % 2 == 0 or (size := self._cost(group)) < _WORTH_A_TEST:
                yield from group
            elif outer is not None and outer - size < _WORTH_A_TEST:
                yield from self._nested(group, depth + 1, tested, outer)
            else:
                path, inside = self._paths[group[0]][: depth + 1], set(group)
                shown = [at for at in group if at in self._outputs or not inside.issuperset(self._users[at])]
                yield Region(
                    [(self._flags[bit // 2], bool(bit % 2)) for bit in path[tested:]],
                    list(self._nested(group, depth + 1, depth + 1, size)),
                    {at: self._skipped(at, inside, sum(1 << bit for bit in path)) for at in shown},
                )

    def _skipped(self, at: int | None, inside: set[int], conditions: int) -> int | None:
        while at is not None and at in inside:
            needs, at = self._shortcut(at)
            at = at if needs & conditions else None
        return at

    def _grouped(self, order: Sequence[int], depth: int) -> list[list[int]]:
        """Groups that can run one after another. Those at odd places share one more condition."""
        labels = {at: path[depth] for at in order if len(path := self._paths[at]) > depth}
        last = {label: at for at, label in labels.items()}
        worth: dict[int, int] = defaultdict(int)
        for at, label in labels.items():
            worth[label] += self._cost([at])
        groups: list[list[int]] = [[]]
        places: dict[int, int] = {}
        latest: dict[int, int] = {}
        for at in order:
            after = max([places.get(source, 0) for source in self._inputs[at]], default=0)
            if at in labels and worth[labels[at]] >= _WORTH_A_TEST:
                if latest.get(labels[at], -1) < after:
                    latest[labels[at]] = len(groups)
                    groups += [[], []]
                places[at] = latest[labels[at]]
            else:  # It goes before the latest group if that is to grow, and may need it.
                growing = len(groups) > 1 and last[labels[groups[-2][0]]] > at
                places[at] = max(after + after % 2, len(groups) - (3 if growing else 1))
            groups[places[at]].append(at)
        return groups
