"""Run jobs on a Dask cluster."""

import contextlib
import itertools
from collections.abc import Generator, Iterator
from concurrent.futures import CancelledError
from typing import Any

from semnet.errors import SolverError
from semnet.extras import require
from semnet.sweeps.jobs import Immovable, Job, Outcome, run_packed

_QUEUED = 16
"""Jobs beyond two for each of the cluster's threads. A cluster that adapts grows only when it sees a queue."""


@contextlib.contextmanager
def connected(scheduler: Any) -> Iterator[Any]:
    """A client of an address or a cluster. A client that is given stays open."""
    distributed = require("distributed", extra="dask", purpose="A sweep on a cluster")
    if isinstance(scheduler, distributed.Client):
        yield scheduler
        return
    if not scheduler:
        raise SolverError(f"The scheduler needs an address, such as tcp://HOST:8786, not {scheduler!r}.")
    try:
        client = distributed.Client(scheduler, set_as_default=False)
    except (OSError, TypeError, ValueError) as error:
        raise SolverError(f"There is no Dask scheduler at {scheduler!r}: {error}") from error
    with contextlib.closing(client):
        yield client


def on_cluster(jobs: Iterator[Job], client: Any) -> Generator[tuple[int, Outcome]]:
    """Each point's outcome, as it finishes. Dask itself gives the jobs of a lost worker to others."""
    from distributed import as_completed

    running = as_completed(loop=client.loop)
    points: dict[Any, int] = {}
    try:
        while True:
            room = 2 * sum(client.nthreads().values()) + _QUEUED - len(points)
            for job in itertools.islice(jobs, max(room, 0)):
                future = client.submit(run_packed, job.packed(), pure=False)
                points[future] = job.point
                running.add(future)
                if running.has_ready():
                    break
            if not points:
                return
            for future in running.next_batch():
                outcome = _outcome(future)
                yield points.pop(future), outcome
                future.release()
    except (CancelledError, OSError) as error:
        raise SolverError(f"The Dask cluster was lost: {error}") from error
    finally:
        for future in points:
            future.release()


def _outcome(future: Any) -> Outcome:
    try:
        answer = future.result()
    except CancelledError, OSError:
        raise
    except Exception as error:
        return Outcome.of_error(error)
    if isinstance(answer, Immovable):
        raise Immovable(f"{answer}\n  Workers need the same versions of Python, semnet and what the game imports.")
    return answer
