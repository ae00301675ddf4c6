"""The errors that semnet raises, and the pieces their messages are made of."""

import difflib
import itertools
import os
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from types import FrameType


class SemnetError(Exception):
    """The base of every error that semnet raises on purpose."""


class ModelError(SemnetError):
    """A mistake in a declaration. `problems` lists all that were found."""

    def __init__(self, *problems: Problem | str) -> None:
        super().__init__(*problems)
        self.problems = problems

    def __str__(self) -> str:
        return "\n\n".join(map(str, self.problems))


class RunError(ModelError):
    """A node failed during play. The exception that it raised is the `__cause__`."""


class SolverError(SemnetError):
    """A game that a method cannot solve, or a request that is past a limit."""


class FileError(SemnetError):
    """A file that cannot be read or written, or that belongs to another game."""


@dataclass(frozen=True)
class Location:
    """A line of the user's source."""

    file: str
    line: int

    @classmethod
    def of_caller(cls) -> Location:
        """The innermost line on the stack that is outside the model and its policies."""
        frame = sys._getframe(1)
        while frame.f_back and _is_declaring(frame):
            frame = frame.f_back
        return cls(frame.f_code.co_filename, frame.f_lineno)

    def __str__(self) -> str:
        return f"{self.file.removeprefix(os.path.join(os.getcwd(), ''))}:{self.line}"


def _is_declaring(frame: FrameType) -> bool:
    # By module and not by file, because the methods that `dataclass` writes have no file.
    module = str(frame.f_globals.get("__name__"))
    inside = module.startswith(("semnet.errors", "semnet.linear.", "semnet.model.", "semnet.policies."))
    return inside and frame.f_code.co_name != "<module>"


@dataclass(frozen=True)
class Problem:
    """One mistake: where it is, what is wrong, the facts that show it, and what to do."""

    where: Location
    what: str
    facts: tuple[str, ...]
    hint: str

    def __str__(self) -> str:
        return "\n  ".join([f"{self.where}: {self.what}", *self.facts, self.hint])


def mistake(what: str, expected: str, given: str, hint: str, where: Location | None = None) -> ModelError:
    """The error for one problem, which is at the caller's line unless `where` says otherwise."""
    return ModelError(Problem(where or Location.of_caller(), what, (f"expected: {expected}", f"given: {given}"), hint))


def suggest(name: object, known: Iterable[str], otherwise: str = "") -> str:
    """A question offering the nearest known name, or `otherwise` if none is near."""
    near = difflib.get_close_matches(str(name), list(known), n=1)
    return f"Did you mean {near[0]!r}?" if near else otherwise


def listing(names: Iterable[object], most: int = 12) -> str:
    """Names joined by commas, cut short if there are many."""
    words = [str(name) for name in itertools.islice(names, most + 1)]
    return ", ".join(words[:most] + ["..."] * (len(words) > most)) or "nothing"


def unknown(kind: str, name: object, known: Iterable[str]) -> ModelError:
    """The error for a name that a game does not have."""
    known = list(known)
    return ModelError(f"There is no {kind} {name!r}. Known: {listing(known)}. {suggest(name, known)}".strip())
