"""Solve one point, and carry it to another process."""

import pickle
import sys
import threading
import traceback
from collections.abc import Sequence
from dataclasses import replace
from types import ModuleType
from typing import Any, NamedTuple

import cloudpickle

from semnet.errors import SemnetError, SolverError
from semnet.model.game import Game
from semnet.model.references import is_library
from semnet.solving.concept import Concept, solve
from semnet.solving.equilibrium import Equilibrium
from semnet.storage.fingerprint import fingerprint

FIELDS = ("player", "level", "value", "stderr", "status", "quality")

_registry_lock = threading.Lock()


class Outcome(NamedTuple):
    """The `FIELDS` of each level of each player, or the error that came in their place."""

    rows: Sequence[Sequence[Any]] = ()
    error: str | None = None

    @classmethod
    def of_error(cls, error: BaseException) -> Outcome:
        if isinstance(error, SemnetError):
            return cls(error=f"{type(error).__name__}: {error}")
        return cls(error="".join(traceback.format_exception_only(error)).strip())


class Immovable(SolverError):
    """A job that another process cannot be given as it is."""


class Job(NamedTuple):
    point: int
    game: Game
    concept: Concept
    seed: int

    def run(self, threads: int | None = 1) -> Outcome:
        try:
            solution = solve(self.game, self.concept, seed=self.seed, threads=threads, progress=False)
            if isinstance(solution, Equilibrium):
                quality = solution.rung(solution.players[0]).quality
                values = solution.values().items()
                return Outcome([(p, None, float(v.value), float(v.stderr), v.status, quality) for p, v in values])
            return Outcome([[record[field] for field in FIELDS] for record in solution.levels])
        except (Exception, SystemExit) as error:
            return Outcome.of_error(error)

    def packed(self) -> bytes:
        """The job with the user's code by value, so that a worker needs none of the user's files."""
        bare = self._replace(game=replace(self.game))  # Without what engines have derived, such as machine code.
        with _registry_lock:
            registered = cloudpickle.list_registry_pickle_by_value()
            own = [module for name, module in [*sys.modules.items()] if name not in registered and _own(name, module)]
            try:
                for module in own:
                    cloudpickle.register_pickle_by_value(module)
                return cloudpickle.dumps((bare, fingerprint(self.game)))
            except Exception as error:
                raise Immovable(f"The game cannot be sent to another process: {error}.") from error
            finally:
                for module in own:
                    cloudpickle.unregister_pickle_by_value(module)


def run_packed(packed: bytes) -> Outcome | Immovable:
    """What a worker does. It solves only the very game that was sent."""
    try:
        job, sent = pickle.loads(packed)
    except Exception as error:
        return Immovable(f"A worker cannot load the game: {Outcome.of_error(error).error}.")
    if not sent.obstacle and (difference := fingerprint(job.game).difference(sent)):
        return Immovable(f"On a worker, the game has {difference}.")
    return job.run()


def _own(name: str, module: Any) -> bool:
    """Whether a module is the user's Python source."""
    if type(module) is not ModuleType or vars(module).get("__name__") != name or name.partition(".")[0] == "semnet":
        return False
    return str(vars(module).get("__file__")).endswith(".py") and not is_library(name)
