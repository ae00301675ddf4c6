"""What a solution concept implements, and the function that runs one."""

import numbers
import os
from abc import ABC, abstractmethod
from typing import ClassVar

from semnet.errors import SolverError
from semnet.model.game import Game
from semnet.solving.progress import Listener, reporting
from semnet.solving.run import Run
from semnet.solving.solution import Solution


class Concept(ABC):
    """Says who responds to whom. A subclass is a frozen dataclass of settings."""

    name: ClassVar[str]

    @abstractmethod
    def solve(self, run: Run) -> Solution:
        """The solution of `run.game`, with any responses computed by `run.respond`."""


def require_whole(name: str, value: object, least: int | None = None) -> None:
    """Refuse a setting that is not a whole number, or is below `least`."""
    whole = isinstance(value, numbers.Integral) and not isinstance(value, bool)
    if not whole or (least is not None and value < least):  # type: ignore[operator]
        bound = "" if least is None else f" of {least} or more"
        raise SolverError(f"{name} must be a whole number{bound}, not {value!r}.")


def solve(
    game: Game,
    concept: Concept,
    *,
    seed: int = 0,
    threads: int | None = None,
    progress: bool | Listener = True,
    checkpoint: str | os.PathLike[str] | None = None,
) -> Solution:
    """Solve a game by a concept, such as `LevelK(2)`. The result depends on `seed` and not on `threads`.

    Progress shows on a terminal or in a notebook unless `progress` is False. A function given there is called with
    `(player, level, point)` instead. The file `checkpoint` keeps each finished level, and the same call resumes
    from it.
    """
    from semnet.engine.threads import available

    if not isinstance(game, Game):
        raise SolverError(f"solve() needs a game, as net.iterate(horizon=...) returns, not {game!r}.")
    if not isinstance(concept, Concept):
        raise SolverError(f"solve() needs a concept, such as LevelK(2), not {concept!r}.")
    if not game.decisions:
        raise SolverError(f"The game {game.name!r} has no decisions, so there is nothing to solve. Use sn.evaluate.")
    require_whole("seed", seed)
    threads = available() if threads is None else threads
    require_whole("threads", threads, 1)
    with reporting(progress) as listener:
        return concept.solve(Run(game, int(seed), int(threads), listener, checkpoint))
