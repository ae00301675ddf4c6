"""Run independent pieces of work on several cores."""

import collections
import itertools
import numbers
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

from semnet.errors import SemnetError


def available() -> int:
    """The number of cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def count(name: str, given: object) -> int:
    """A setting that must be a positive whole number, such as `episodes=1e6`."""
    if (
        isinstance(given, bool)
        or not isinstance(given, numbers.Real)
        or not (float(given) >= 1 and float(given) % 1 == 0)
    ):
        raise SemnetError(f"{name} must be a whole number, 1 or more, not {given!r}.")
    return int(float(given))


def in_order[A, B](work: Callable[[A], B], pieces: Sequence[A], threads: int | None) -> Iterator[B]:
    """Like `map`, on several threads, holding only a few results at a time. The first piece to fail raises."""
    threads = min(available() if threads is None else count("threads", threads), len(pieces))
    if threads <= 1:
        yield from map(work, pieces)
        return
    pool = ThreadPoolExecutor(threads)
    try:
        submitted = (pool.submit(work, piece) for piece in pieces)
        running: collections.deque[Future[B]] = collections.deque(itertools.islice(submitted, 3 * threads))
        while running:
            yield running.popleft().result()
            running.extend(itertools.islice(submitted, 1))
    finally:
        pool.shutdown(cancel_futures=True)
