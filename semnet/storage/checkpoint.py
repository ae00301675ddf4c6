"""Keep the finished levels of a solve in a file, and resume from them."""

import os

from semnet.errors import FileError
from semnet.solving.rung import Rungs
from semnet.solving.solution import Solution
from semnet.storage import container, solutions
from semnet.storage.digests import Opaque, digest
from semnet.storage.fingerprint import fingerprint


class Checkpoint:
    """A solution file that belongs to one game, seed and set of settings. Any other file is left as it is.

    `start` is the solution before any response. Whatever would keep a level from being stored is refused here,
    before the time to compute one is spent.
    """

    def __init__(self, path: str | os.PathLike[str], start: Solution, settings: object) -> None:
        self._path, self._start = container.as_path(path), start
        try:
            self.settings = digest(settings)
            if obstacle := fingerprint(start.game).obstacle:
                raise Opaque(obstacle)
        except Opaque as obstacle:
            what = f"This solve reaches {obstacle}, so a later run could not tell whether a checkpoint is its own."
            raise FileError(f"{what} Solve without checkpoint=.") from None
        solutions.pack(start)

    def resume(self, depth: int) -> Rungs:
        """The finished rungs up to a level."""
        finished = self._stored()
        if finished.depth < depth:
            container.require_writable(self._path)
        return {key: rung for key, rung in finished.rungs.items() if rung.level <= depth}

    def keep(self, solution: Solution) -> None:
        """Store the solution, unless another run of the same solve has come as far."""
        if self._stored().depth < solution.depth:
            solutions.write(solution, self._path)

    def _stored(self) -> Solution:
        if not os.path.exists(self._path):
            return self._start
        try:
            stored, difference = solutions.read(self._path, self._start.game)
        except FileError as error:
            raise self._refusal(str(error)) from error
        if difference:
            raise self._refusal(f"{self._path} was solved for {difference}.")
        if stored.seed != self._start.seed:
            raise self._refusal(f"{self._path} was solved with the seed {stored.seed}, not {self._start.seed}.")
        if stored.settings is None:
            raise self._refusal(f"{self._path} is a saved solution, not a checkpoint.")
        if stored.settings != self.settings:
            raise self._refusal(f"{self._path} was solved with another concept, order, method or method settings.")
        return stored

    def _refusal(self, cause: str) -> FileError:
        return FileError(f"{cause}\n  It is left as it is. Give checkpoint= another path, or delete the file.")
