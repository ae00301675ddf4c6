"""A log whose episodes keep their own labels and order."""

from typing import Any

import numpy as np

from semnet.fitting.records import Records
from semnet.model.game import Game


class EpisodeRecords(Records):
    """`keys` has the subject and the label of each episode, in the order of their first rows."""

    def _keys(self, game: Game) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each episode stands as its own person, so that merging does not lose track of it."""
        _, episode, stage = super()._keys(game)
        firsts = np.sort(np.unique(episode, return_index=True)[1])
        self.keys: dict[str, list[Any]] = {}
        for key in ("subject", "episode"):
            if key in self._sheet.titles:
                labels, kinds = self._labels(key)
                self.keys[key] = [labels[kind] for kind in kinds[firsts].tolist()]
        self.keys.setdefault("episode", list(range(len(firsts))))
        return np.argsort(episode[firsts])[episode], episode, stage

    @property
    def which(self) -> np.ndarray:
        """The distinct episode that each one equals."""
        return self.episode[np.argsort(self.person)]
