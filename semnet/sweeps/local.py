"""Run jobs in processes on this machine.

The processes are started afresh and never import the caller's script, which `multiprocessing` would run again.
"""

import contextlib
import os
import pickle
import queue
import subprocess
import sys
import threading
from collections.abc import Generator, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait

from semnet.sweeps.jobs import Immovable, Job, Outcome

_PROGRAM = "import sys; sys.path[:] = sys.argv[1:]; from semnet.sweeps.worker import serve; serve()"
_ONE_THREAD = {
    **dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"], "1"),
    "PYTHONUNBUFFERED": "1",
}
_ATTEMPTS = 2


class _Worker:
    """A process that is started when first needed, and again after it dies."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._lock, self._dismissed = threading.Lock(), False

    def run(self, packed: bytes) -> Outcome | Immovable:
        status = None
        for _ in range(_ATTEMPTS):
            with self._lock:
                if self._dismissed:
                    break
                self._process = process = self._process or subprocess.Popen(
                    [sys.executable, "-c", _PROGRAM, *map(str, sys.path)],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    env=os.environ | _ONE_THREAD,
                )
            assert process.stdin and process.stdout
            try:
                pickle.dump(packed, process.stdin)
                process.stdin.flush()
                return pickle.load(process.stdout)
            except EOFError, OSError, pickle.UnpicklingError:
                status = self.close()
        return Outcome(error=f"The worker died {_ATTEMPTS} times on this point, last with the exit status {status}.")

    def dismiss(self) -> None:
        with self._lock:
            self._dismissed = True
            if self._process:
                self._process.kill()

    def close(self) -> int | None:
        process, self._process = self._process, None
        if process is None:
            return None
        with contextlib.suppress(OSError):
            process.communicate()
        return process.wait()


def on_cores(jobs: Iterator[Job], count: int) -> Generator[tuple[int, Outcome]]:
    """Each point's outcome, as it finishes. A job that cannot move is run in this process."""
    workers = [_Worker() for _ in range(count)]
    idle: queue.LifoQueue[_Worker] = queue.LifoQueue()
    for worker in workers:
        idle.put(worker)
    running: dict[Future[Outcome | Immovable], Job] = {}

    def run(packed: bytes) -> Outcome | Immovable:
        worker = idle.get()
        try:
            return worker.run(packed)
        finally:
            idle.put(worker)

    def finished(timeout: float | None) -> Iterator[tuple[int, Outcome]]:
        for future in wait(running, timeout, FIRST_COMPLETED).done:
            job, answer = running.pop(future), future.result()
            yield job.point, job.run(count) if isinstance(answer, Immovable) else answer

    pool = ThreadPoolExecutor(count, thread_name_prefix="semnet-sweep")
    try:
        for job in jobs:
            try:
                running[pool.submit(run, job.packed())] = job
            except Immovable:
                yield job.point, job.run(count)
            yield from finished(None if len(running) > count else 0)
        while running:
            yield from finished(None)
    finally:
        for worker in workers:
            worker.dismiss()
        pool.shutdown(cancel_futures=True)
        for worker in workers:
            worker.close()
