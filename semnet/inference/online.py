"""Level inference while play goes on."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from semnet.engine import threads
from semnet.errors import ModelError, listing, unknown
from semnet.inference.filtering import PARTICLES, TREMBLE, Beliefs, Filter
from semnet.inference.hypotheses import Hypotheses
from semnet.inference.posterior import TypePosterior
from semnet.inference.sight import Sight, in_sight
from semnet.model.game import Game
from semnet.model.members import refuse_population
from semnet.model.spaces import OutsideSpace
from semnet.queries.evidence import read_evidence


class LevelTracker(TypePosterior):
    """The posterior over a player's type, taking one stage at a time. The arguments are those of `infer_levels`.

    With `episodes`, it follows so many at once, and every value and result has a first axis for them.

    >>> from semnet.games import prisoners_dilemma
    >>> types = {"kind": "cooperate", "harsh": "defect"}
    >>> tracker = LevelTracker(prisoners_dilemma.game(), types, "player2", observer="player1", tremble=0.2)
    >>> tracker.update({"move1": "cooperate", "move2": "defect"}).round(2).tolist()
    [0.1, 0.9]
    """

    def __init__(
        self,
        game: Game,
        types: Any,
        player: str,
        *,
        observer: str | None = None,
        sees: str | Sequence[str] | None = None,
        once: str | Sequence[str] = (),
        prior: Any = None,
        profile: Mapping[str, Any] | None = None,
        tremble: float = TREMBLE,
        particles: int = PARTICLES,
        negligible: float = 0.0,
        seed: int = 0,
        episodes: int | None = None,
    ) -> None:
        refuse_population(game, "Level inference")
        self.hypotheses = Hypotheses.of(game, types, player, prior, once, profile)
        self.sees, self._observer = in_sight(game, observer, sees), observer
        self._single, self._count = episodes is None, threads.count("episodes", 1 if episodes is None else episodes)
        self._settings, self._seed = (tremble, particles, negligible), seed
        self._beliefs = self._begin(())

    def _begin(self, names: Sequence[str]) -> Beliefs:
        self._names, self._playing = names, np.ones(self._count, dtype=bool)
        sight = Sight.of(self.hypotheses, names, names, self._observer)
        return Beliefs(Filter(self.hypotheses, sight, *self._settings), slice(0, self._count), self._seed)

    @property
    def stage(self) -> int:
        """The number of stages taken in."""
        return self._beliefs.stage

    @property
    def status(self) -> str:
        return "exact" if self._beliefs.exact else "estimate"

    @property
    def joint(self) -> np.ndarray:
        return self._beliefs.joint[0 if self._single else slice(None)]

    def update(self, values: Mapping[str, Any]) -> np.ndarray:
        """Take in the next stage's values by node, and give `probabilities`. Nodes that are not seen are ignored.

        Every stage gives the nodes that the first one gave. An episode in which all of them are blank is over.
        """
        game = self.hypotheses.game
        if self.stage >= game.horizon:
            raise ModelError(f"The game has {game.horizon} stages, and the tracker has seen them all.")
        if not hasattr(values, "keys"):
            raise ModelError(f"A stage is a dictionary of values by node, not {values!r}.")
        for name in values.keys():  # noqa: SIM118
            if name not in game.nodes and name not in ("episode", "stage", "subject"):
                raise unknown("node", name, game.nodes)
        seen = {name: self._encoded(name, values[name]) for name in self.sees if name in values}
        if self.stage == 0:
            if not seen:
                raise ModelError(f"The stage has none of the nodes that are seen: {listing(self.sees)}.")
            self._beliefs = self._begin(list(seen))
        if seen.keys() - game.fixed != set(self._names) - game.fixed:
            raise ModelError(f"Every stage gives the same nodes: {listing(self._names)}. This has {listing(seen)}.")
        blank = np.array([np.isnan(codes[0]) for codes in seen.values()])
        if (partial := blank & self._playing & ~blank.all(axis=0)).any():
            name = list(seen)[partial.any(axis=1).argmax()]
            raise ModelError(f"{name!r} is blank at stage {self.stage}. For a record with gaps, use infer_levels.")
        self._playing &= ~blank.all(axis=0)
        self._beliefs.update(seen, self._playing)
        if self._beliefs.lost.any():
            raise self._beliefs.failure(lost := int(self._beliefs.lost.argmax()), f"episode {lost}")
        return self.probabilities

    def _encoded(self, name: str, given: Any) -> np.ndarray:
        """The codes `[slot, episode]` of a node's values."""
        game = self.hypotheses.game
        if not self._single and (isinstance(given, str) or not hasattr(given, "__len__") or len(given) != self._count):
            raise ModelError(f"{name!r} needs a value for each of the {self._count:,} episodes, not {given!r}.")
        space, found = game.space(name), []
        for value in [given] if self._single else given:
            try:
                found.append(space.encode(value))
            except OutsideSpace:
                read_evidence(game, {(name, self.stage): value})  # Refuses all but a blank.
                found.append([np.nan] * len(space.slots))
        return np.array(found, dtype=float).T
