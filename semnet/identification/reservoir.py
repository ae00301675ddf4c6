"""A uniform sample of fixed size from an endless stream (Vitter 1985)."""

import numpy as np


class Reservoir:
    """Holds at most `size` of the rows that it has `seen`, each as likely as any other."""

    def __init__(self, size: int, width: int, rng: np.random.Generator) -> None:
        self.size, self.seen, self.rows, self._rng = size, 0, np.empty((0, width)), rng

    def add(self, rows: np.ndarray) -> None:
        if room := min(self.size - len(self.rows), len(rows)):
            self.rows = np.vstack([self.rows, rows[:room]])
        places = self._rng.integers(self.seen + 1 + np.arange(room, len(rows)))
        taken = np.flatnonzero(places < self.size)
        self.rows[places[taken]] = rows[room + taken]
        self.seen += len(rows)
