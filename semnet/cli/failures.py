"""What the user is told when a command fails."""

import traceback
from dataclasses import dataclass, field
from typing import Any, ClassVar

import typer

from semnet.errors import ModelError, Problem, SemnetError


@dataclass(frozen=True)
class Failure:
    INTERRUPTED: ClassVar[int] = 130

    kind: str
    message: str
    status: int = 1
    problems: list[Problem] = field(default_factory=list)

    @property
    def data(self) -> dict[str, Any]:
        problems = [
            {"file": p.where.file, "line": p.where.line, "what": p.what, "facts": p.facts, "hint": p.hint}
            for p in self.problems
        ]
        return {"error": self.message, "kind": self.kind, "problems": problems}


def explain(error: BaseException) -> Failure:
    kind = type(error).__name__
    if isinstance(error, SemnetError):
        problems = error.problems if isinstance(error, ModelError) else ()
        return Failure(kind, str(error), problems=[problem for problem in problems if isinstance(problem, Problem)])
    if isinstance(error, KeyboardInterrupt | typer.Abort):
        return Failure("Interrupted", "Interrupted.", Failure.INTERRUPTED)
    # Typer's usage errors have no public base class that all its releases share.
    if hasattr(error, "format_message"):
        command = getattr(getattr(error, "ctx", None), "command_path", "semnet")
        return Failure("UsageError", f"{error.format_message()}\nSee '{command} --help'.", 2)
    if isinstance(error, OSError) and error.filename:
        return Failure("FileError", f"Cannot use {error.filename}: {error.strerror}.")
    return Failure(kind, f"{summary(error)}\nSet SEMNET_TRACEBACK=1 to see where it came from.")


def summary(error: BaseException) -> str:
    """An exception's type and message."""
    return traceback.format_exception_only(error)[-1].strip()
