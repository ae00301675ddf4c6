"""Run a sweep: build each point's game, hand it to a worker, and keep what comes back."""

import contextlib
import functools
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import semnet as sn
from semnet.engine import threads
from semnet.errors import ModelError, SolverError, unknown
from semnet.model.game import Game
from semnet.solving.concept import Concept
from semnet.sweeps import cluster, local
from semnet.sweeps.folder import FAILURES, RESULTS, SUMMARY, Folder, mark
from semnet.sweeps.jobs import Job, Outcome
from semnet.sweeps.plan import Plan, plan_of
from semnet.sweeps.result import Sweep

_MOST_TRIED = 1000
"""If none of the first so many settings gives a game, the sweep is a mistake and the first error is raised."""


def sweep(
    game: Game | Callable[..., Game],
    concept: Concept | None = None,
    *,
    vary: Mapping[Any, Iterable[Any]],
    seeds: int | Iterable[int] = 1,
    out: str | os.PathLike[str] | None = None,
    workers: int | None = None,
    scheduler: Any = None,
    progress: bool | Callable[[int, int], None] = True,
) -> Sweep:
    """Solve a game, by default to level 1, at every combination of the values in `vary` and with every seed.

    `game` may be a function that takes the varied names. A tuple of names varies those together. `seeds` is a
    count or a list. The folder `out` keeps each point as it finishes, and the same call resumes from it. Points run
    in `workers` processes, by default one for each core, or on the Dask `scheduler`: an address, cluster or client.
    A function given as `progress` is called with the numbers of finished and of all points.

    >>> from semnet.games import money_request
    >>> table = sweep(money_request.game(), vary={"bonus": [0, 20]}).to_frame()
    >>> table.query("player == 'player1' and level == 1")["value"].tolist()
    [20.0, 39.0]
    """
    plan = plan_of(vary, seeds)
    concept = sn.solvers.LevelK(1) if concept is None else concept
    if not isinstance(concept, Concept):
        raise SolverError(f"sweep() needs a concept, such as LevelK(2), not {concept!r}.")
    if workers is not None and scheduler is not None:
        raise SolverError("The number of workers is for local cores, so it cannot go with a scheduler.")
    workers = threads.available() if workers is None else threads.count("workers", workers)
    game_at, first = _games(game, plan)
    folder = None if out is None else Folder(out, first, concept, plan)
    outcomes = folder.finished(game_at) if folder else {}
    resumed = len(outcomes)
    marks: dict[int, str | None] = {}

    def keep(point: int, outcome: Outcome) -> None:
        if folder:
            folder.keep(point, marks.pop(point, None), outcome)
        outcomes[point] = outcome
        report(len(outcomes), len(plan))

    def jobs() -> Iterator[Job]:
        for point in (point for point in range(len(plan)) if point not in outcomes):
            if isinstance(built := game_at(plan.setting(point)), Outcome):
                keep(point, built)
            else:
                marks[point] = mark(built)
                yield Job(point, built, concept, plan.seed(point))

    with contextlib.ExitStack() as stack:
        if scheduler is None or resumed == len(plan):
            arriving = local.on_cores(jobs(), max(1, min(workers, len(plan) - resumed)))
        else:
            arriving = cluster.on_cluster(jobs(), stack.enter_context(cluster.connected(scheduler)))
        if folder:
            folder.claim()
        report = stack.enter_context(_reporting(progress))
        report(resumed, len(plan))
        for point, outcome in stack.enter_context(contextlib.closing(arriving)):
            keep(point, outcome)
    result = Sweep(first.name, plan, outcomes, resumed)
    if folder:
        for name, table in ((SUMMARY, result.summary()), (FAILURES, result.failures()), (RESULTS, result.to_frame())):
            folder.write_table(name, table)
    return result


def _games(game: Game | Callable[..., Game], plan: Plan) -> tuple[Callable[[int], Game | Outcome], Game]:
    """What gives a setting's game or its failure, and the first game that there is."""
    if isinstance(game, Game):
        for name in (name for name in plan.names if name not in game.parameters):
            hint = f"{unknown('parameter', name, game.parameters)}"
            raise ModelError(f"{hint}\n  To vary anything else, give sweep() a function that returns the game.")
    elif not callable(game):
        raise SolverError(f"sweep() needs a game, or a function that returns one, not {game!r}.")
    build = game.with_parameters if isinstance(game, Game) else game

    def built(setting: int) -> Game:
        if not isinstance(found := build(**plan.parameters(setting)), Game):
            raise ModelError(f"The function gives {type(found).__name__}, where a Game is needed.")
        return found

    @functools.lru_cache(maxsize=1)
    def game_at(setting: int) -> Game | Outcome:
        try:
            return built(setting)
        except Exception as error:
            return Outcome.of_error(error)

    tried = map(game_at, range(min(len(plan) // len(plan.seeds), _MOST_TRIED)))
    return game_at, next((found for found in tried if isinstance(found, Game)), None) or built(0)


@contextlib.contextmanager
def _reporting(progress: bool | Callable[[int, int], None]) -> Iterator[Callable[[int, int], None]]:
    if callable(progress):
        yield progress
    elif progress and sys.stderr and (sys.stderr.isatty() or "ipykernel" in sys.modules):
        try:
            yield lambda done, total: print(f"{done:,} of {total:,} points", end="\r", file=sys.stderr, flush=True)
        finally:
            print(file=sys.stderr)
    else:
        yield lambda done, total: None
