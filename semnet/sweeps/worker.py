"""The program of a local worker, which answers the jobs on its standard input until that ends."""

import os
import pickle
import queue
import signal
import threading
from typing import BinaryIO


def serve() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the driver's to handle.
    # The pipes move aside, so that a game which prints or reads cannot garble them.
    requests, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    jobs: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(requests, jobs), daemon=True).start()
    from semnet.sweeps.jobs import run_packed

    while True:
        pickle.dump(run_packed(jobs.get()), answers)
        answers.flush()


def _listen(requests: BinaryIO, jobs: queue.SimpleQueue[bytes]) -> None:
    """On a thread of its own, so that the worker of a killed driver stops in the middle of a point."""
    try:
        while True:
            jobs.put(pickle.load(requests))
    finally:
        os._exit(0)
