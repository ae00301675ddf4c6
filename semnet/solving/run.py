"""Compute independent responses at the same time."""

import os
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from typing import Any, NamedTuple

from semnet.errors import SolverError, listing
from semnet.model.game import Game
from semnet.model.streams import run_key
from semnet.policies import Profile
from semnet.solving.method import Method, Point, Response, Task
from semnet.solving.progress import Listener


class Request(NamedTuple):
    """One response that a concept needs."""

    game: Game
    player: str
    level: int
    believed: Profile
    method: Method
    precision: float | None = None


class _LogitTask(Task):
    """Notes whether its precision was read, so that a method which knows none cannot pass off a greedy response."""

    heeded = False

    def __getattribute__(self, name: str) -> Any:
        if name == "precision":
            object.__setattr__(self, "heeded", True)
        return super().__getattribute__(name)


class _Abandoned(BaseException):
    """Unwinds a method whose answer is no longer wanted, past any `except Exception` in it."""


@dataclass(frozen=True)
class Run:
    """One call of `solve`: all that a concept is given."""

    game: Game
    seed: int
    threads: int
    listener: Listener
    checkpoint: str | os.PathLike[str] | None

    def respond(self, requests: Sequence[Request]) -> list[Response]:
        """The responses, in the order asked. An error in one, or Ctrl-C, stops the others at their next `watch`."""
        stop = threading.Event()
        workers = min(self.threads, len(requests))
        if workers <= 1:
            return [self._respond(request, self.threads, stop) for request in requests]
        share = 2 * self.threads // workers  # Twice the fair share, so that a slow response takes up idle cores.
        pool = ThreadPoolExecutor(workers, thread_name_prefix="semnet-response")
        try:
            futures = [pool.submit(self._respond, request, share, stop) for request in requests]
            for future in as_completed(futures):
                future.result()
            return [future.result() for future in futures]
        finally:
            stop.set()
            pool.shutdown(cancel_futures=True)

    def _respond(self, request: Request, threads: int, stop: threading.Event) -> Response:
        game, player, level, believed, method, precision = request

        def watch(point: Point, policies: Profile) -> None:
            if stop.is_set():
                raise _Abandoned
            self.listener(player, level, point)

        seed = run_key(self.seed, "response", player, level) >> 1
        where = f"Level {level} of {player!r}, by {method.name!r}"
        task = (Task if precision is None else _LogitTask)(game, player, believed, seed, threads, watch, precision)
        try:
            response = method.respond(task)
        except SolverError as error:
            raise SolverError(f"{where}: {error}") from error
        if isinstance(task, _LogitTask) and not task.heeded:
            raise SolverError(f"{where}: the method has no logit response. Drop precision=, or choose another method.")
        if missing := [node.name for node in game.decisions_of(player) if node.name not in response.policies]:
            raise SolverError(f"{where}: the method returned no policy for {listing(missing)}.")
        return response
