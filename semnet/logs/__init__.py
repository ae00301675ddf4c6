"""Read logs of play and of measurements, as spreadsheets and loggers save them."""

from semnet.logs.log import Log
from semnet.logs.reading import read_log

__all__ = ["Log", "read_log"]
