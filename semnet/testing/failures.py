"""What a check gives back: a summary if it passes, and an error with the smallest case if it fails."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from semnet.errors import ModelError, Problem
from semnet.model.game import Game
from semnet.model.nodes import PREVIOUS, source_of
from semnet.model.probing import describe

Row = Mapping[str, Any]
"""The values of one stage by name, with `stage` and each `prev_x`."""

_ENDS = 6


@dataclass(frozen=True)
class Passed:
    """What was tried without finding a fault, and what could not be tried."""

    subject: str
    tried: tuple[str, ...]
    skipped: tuple[str, ...] = ()

    def __str__(self) -> str:
        lines = [*self.tried, *(f"not checked: {line}" for line in self.skipped)]
        return "\n  ".join([f"{self.subject}: no fault found.", *lines])


class Fault(Exception):
    """A fault while it is still being shrunk. Two faults are the same if their kind and source line are."""

    def __init__(self, kind: str, subject: str, problem: Problem, trajectory: Sequence[Row] = ()) -> None:
        super().__init__(kind, subject, problem)
        self.kind, self.subject, self.problem, self.trajectory = kind, subject, problem, list(trajectory)


class CheckFailed(ModelError, AssertionError):
    """A fault of some `kind` in `subject`. `case` is the text that replays it, and `trajectory` leads up to it."""

    kind: str
    subject: str
    case: str
    trajectory: list[Row]
    game: Game

    @classmethod
    def of(cls, fault: Fault, game: Game, case: str, *paragraphs: str) -> CheckFailed:
        failed = cls(fault.problem, *filter(None, paragraphs))
        failed.kind, failed.subject, failed.trajectory = fault.kind, fault.subject, fault.trajectory
        failed.case, failed.game, failed.__cause__ = case, game, fault.__cause__
        return failed


def shown(trajectory: Sequence[Row], heading: str, names: Collection[str]) -> str:
    """Some names of a trajectory, with a line for each stage. A long one loses its middle."""
    lines = []
    for number, row in enumerate(trajectory):
        values = {name: _short(value) for name, value in row.items() if source_of(name) in names}
        now = {name: value for name, value in values.items() if not name.startswith(PREVIOUS)}
        if number == 0 and (initial := {name: value for name, value in values.items() if name not in now}):
            lines.append(f"start: {describe(initial)}")
        if now:
            lines.append(f"stage {number}: {describe(now)}")
    if len(lines) > 2 * _ENDS + 1:
        lines[_ENDS:-_ENDS] = [f"... {len(lines) - 2 * _ENDS} more stages"]
    return "\n  ".join([heading, *lines]) if lines else ""


def _short(value: Any) -> Any:
    return float(f"{value:.6g}") if isinstance(value, float) else value


def causes(game: Game, subject: str) -> Collection[str]:
    """The nodes that a node's value comes from, back to the decisions. For any other subject, all nodes."""
    if subject not in game.nodes:
        return game.nodes
    found, waiting = set(), [subject]
    while waiting:
        if (name := source_of(waiting.pop())) in game.nodes and name not in found:
            found.add(name)
            waiting += game.nodes[name].parents if name == subject or name not in game.domains else ()
    return found
