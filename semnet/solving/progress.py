"""Show how a solve is going, on one line of a terminal or a notebook."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from semnet.solving.method import Point
from semnet.solving.tables import with_error

Listener = Callable[[str, int, Point], None]
"""Takes a player, a level and a new point of that response's learning curve. It may be called from any thread."""

_REDRAW_SECONDS = 0.1


@contextmanager
def reporting(progress: bool | Listener) -> Iterator[Listener]:
    """The listener that `progress=` asks for."""
    if callable(progress):
        yield progress
    elif progress and sys.stderr and (sys.stderr.isatty() or "ipykernel" in sys.modules):
        line = _Line()
        try:
            yield line.show
        finally:
            line.draw("")
    else:
        yield lambda player, level, point: None


class _Line:
    """Redraws with a carriage return, the one cursor movement that notebooks follow too."""

    def __init__(self) -> None:
        from rich.console import Console

        self._console = Console(stderr=True, force_jupyter=False)
        self._lock = threading.Lock()
        self._level = 0
        self._points: dict[str, Point] = {}
        self._next_draw = 0.0

    def show(self, player: str, level: int, point: Point) -> None:
        with self._lock:
            if level != self._level:
                self._level, self._points, self._next_draw = level, {}, 0.0
            self._points[player] = point
            if time.monotonic() >= self._next_draw:
                self._next_draw = time.monotonic() + _REDRAW_SECONDS
                stages = sum(seen.stages for seen in self._points.values())
                values = [f"{name} {with_error(p.value, p.stderr)}" for name, p in reversed(self._points.items())]
                self.draw(" | ".join([f"level {level}", f"{stages:,} stages", *values]))

    def draw(self, words: str) -> None:
        from rich.text import Text

        text = Text(words)
        text.highlight_regex(r"^level \d+", "bold")
        text.truncate(self._console.width - 1, overflow="crop", pad=True)
        self._console.print(text, end="\r", soft_wrap=True)
