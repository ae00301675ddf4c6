"""Which episodes are running the code being traced, and which have been handed to the interpreter."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from semnet.compiler.graph import Graph, Op


class Unsupported(Exception):
    """Code whose meaning the compiler cannot be sure to keep. The whole function takes a slower route."""


class Deferred(Exception):
    """Python raises an error on the current path, so the episodes that take it go to the interpreter."""


@dataclass(eq=False)
class Arm:
    """One side of a branch."""

    parent: Path | None
    condition: Op
    holds: Op
    sibling: Arm | None = None
    abandoned: bool = False


@dataclass(frozen=True)
class Path:
    """A set of episodes, as a union of arms. Both arms of a branch together are the path that it split."""

    arms: frozenset[Arm]

    @classmethod
    def everywhere(cls, graph: Graph) -> Path:
        return cls(frozenset([Arm(None, graph.true, graph.true)]))

    @cached_property
    def holds(self) -> Op:
        flags = sorted((arm.holds for arm in self.arms), key=lambda flag: flag.serial)
        return flags[0].graph.any(flags)

    def split(self, condition: Op) -> tuple[Path, Path]:
        yes, no = (Arm(self, side, self.holds & side) for side in (condition, ~condition))
        yes.sibling, no.sibling = no, yes
        return Path(frozenset([yes])), Path(frozenset([no]))

    def abandon(self) -> None:
        """Note that these episodes go to the interpreter, so that it no longer matters what the code gives them."""
        for arm in self.arms:
            arm.abandoned = True
            if arm.parent and arm.sibling and arm.sibling.abandoned:
                arm.parent.abandon()

    def apart_from(self, other: Path) -> Op:
        """A flag that holds on this path and not on the other."""
        if len(self.arms) == 1 and {(arm := next(iter(self.arms))).sibling} == other.arms:
            return arm.condition
        return self.holds


def union(paths: Iterable[Path]) -> Path:
    arms = {arm for path in paths for arm in path.arms}
    waiting = list(arms)
    while waiting:
        arm = waiting.pop()
        if arm in arms and arm.parent and arm.sibling and (arm.sibling in arms or arm.sibling.abandoned):
            arms -= {arm, arm.sibling}
            arms |= arm.parent.arms
            waiting += arm.parent.arms
    return Path(frozenset(arms))


class Flow:
    """The graph being built, the path being followed, and the flag of the episodes that Python must answer."""

    def __init__(self) -> None:
        self.graph = Graph()
        self.path = Path.everywhere(self.graph)
        self.fault = self.graph.false
        self.defers_often = False
        """Whether sound code may be deferred in many episodes, so that a table is the better route."""

    def defer_if(self, condition: Op) -> None:
        self.fault |= self.path.holds & condition

    def defer(self) -> None:
        self.defer_if(self.graph.true)
        self.path.abandon()
