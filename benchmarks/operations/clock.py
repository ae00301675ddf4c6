"""Processor time, which other work on the machine hardly changes."""

import resource
import time


def clock() -> float:
    """The seconds used by all threads of this process, and by the processes that it has waited for."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime
