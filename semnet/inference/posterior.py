"""A posterior over a player's types, by episode and stage."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from semnet.errors import ModelError, listing, unknown
from semnet.inference.hypotheses import Hypotheses

if TYPE_CHECKING:
    import pandas as pd

_ANY: Any = object()


class TypePosterior:
    """What can be read from `joint`, whose last two axes are the type and the combination of `values`."""

    hypotheses: Hypotheses
    joint: np.ndarray

    @property
    def types(self) -> tuple[Hashable, ...]:
        return tuple(self.hypotheses.types)

    @property
    def values(self) -> list[dict[str, Any]]:
        """Each combination of the values of the nodes in `once`."""
        return [dict(zip(self.hypotheses.once, values, strict=True)) for values in self.hypotheses.values]

    @property
    def probabilities(self) -> np.ndarray:
        """The probability of each type, along the last axis."""
        return self.joint.sum(axis=-1)

    def probability(self, type: Hashable = _ANY, /, **once: Any) -> np.ndarray:
        """The probability of a type, of some values that were drawn once, or of both."""
        if type is not _ANY and type not in self.types:
            raise ModelError(f"There is no type {type!r}. The types are {listing(self.types)}.")
        for name, value in once.items():
            if name not in self.hypotheses.once:
                raise unknown("node in once=", name, self.hypotheses.once)
            if value not in (space := self.hypotheses.game.space(name)):
                raise ModelError(f"{name!r} is never {value!r}: its space is {space!r}.")
        types = [type is _ANY or type == each for each in self.types]
        values = [all(each[name] == value for name, value in once.items()) for each in self.values]
        return self.joint[..., np.outer(types, values)].sum(axis=-1)


@dataclass(frozen=True, eq=False, repr=False)
class LevelPosterior(TypePosterior):
    """What `infer_levels` returns. `joint[episode, stage]` is the posterior once that stage has been seen.

    After its `lengths` stages, an episode keeps its last posterior. `keys` has each episode's labels in the log.
    """

    hypotheses: Hypotheses
    joint: np.ndarray
    lengths: np.ndarray
    keys: Mapping[str, Sequence[Any]]
    status: Literal["exact", "estimate"]

    def to_frame(self) -> pd.DataFrame:
        """A row for each stage played, with a column for each type and for each value of a node in `once`."""
        import pandas as pd

        played, game = np.arange(self.joint.shape[1]) < self.lengths[:, None], self.hypotheses.game
        episode, stage = np.nonzero(played)
        columns = [(key, pd.Series(labels).to_numpy()[episode]) for key, labels in self.keys.items()]
        columns += [("stage", stage)]
        columns += [(f"level {t}" if isinstance(t, int) else str(t), self.probability(t)[played]) for t in self.types]
        for name in self.hypotheses.once:
            columns += [(f"{name}={v}", self.probability(**{name: v})[played]) for v in game.space(name).values()]
        return pd.concat([pd.Series(values, name=title) for title, values in columns], axis=1)

    def __repr__(self) -> str:
        what = f"{len(self.lengths):,} episodes, types {listing(self.types)}"
        return f"<LevelPosterior of {self.hypotheses.player!r}: {what} ({self.status})>"
