"""What a model of play implements so that it can be fitted."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from semnet.errors import ModelError
from semnet.model.game import Game

if TYPE_CHECKING:
    from semnet.fitting.matrices import Matrices

Values = Mapping[str, float]
"""The value of each free parameter, by name."""


@dataclass(frozen=True)
class Free:
    """A number to fit, from `low` to `high`. With a `unit`, the search is even in log(1 + (value - low) / unit).

    >>> Free("tau", 0, 10, start=1.5).start
    1.5
    """

    name: str
    low: float
    high: float
    start: float | None = None
    unit: float | None = None
    open_ended: bool = False
    """Whether `high` only ends the search, so that an interval that reaches it has no upper end."""

    def __post_init__(self) -> None:
        if not -math.inf < self.low < self.high < math.inf:
            raise ModelError(f"{self.name!r} needs a finite range, low to high, not ({self.low!r}, {self.high!r}).")


@dataclass(frozen=True)
class Simplex:
    """Numbers to fit that are at least 0 and add up to 1. Each name is a parameter."""

    names: tuple[str, ...]


TREMBLE = Free("tremble", 0.0, 1.0, start=0.1, unit=0.05)


def free_precision(scale: float, name: str = "precision") -> Free:
    """A logit precision, for games whose payoffs differ by about `scale`."""
    return Free(name, 0.0, 1e4 / scale, start=5 / scale, unit=0.5 / scale, open_ended=True)


class Types(NamedTuple):
    """The kinds of people. A person is of one type throughout, and plays that type's part in whichever role.

    `plays` has a profile for each type. Or it is an array `[type, entry]` of probabilities: the behaviours of
    `exact_game(game)`, or from `Model.one_shot` those of the batch.
    With probability `tremble` a move is drawn evenly from the legal actions instead.
    """

    shares: Sequence[float] | np.ndarray
    plays: Any
    tremble: float = 0.0


class Model(ABC):
    """A prediction of play with free parameters. All games of one fit must get the same shares of types."""

    @abstractmethod
    def free(self, scale: float) -> Sequence[Free | Simplex]:
        """What is fitted. `scale` is the typical range of a player's payoffs in the games of the fit."""

    @abstractmethod
    def types(self, game: Game, values: Values) -> Types:
        """The types in any game, each with a profile. A profile that is returned again is not evaluated again."""

    def prepare(self, game: Game, trials: Sequence[Values]) -> None:
        """Optionally, work ahead for several values whose `types` are asked for next, if that is quicker together."""
        return

    def sketch(self, game: Game, trials: Sequence[Values]) -> Iterator[Types] | None:
        """Optionally, quick approximations of the `types`. They only choose where the search starts to climb."""
        return None

    def one_shot(self, matrices: Matrices) -> Callable[[Values], Types] | None:
        """Optionally, a quick way to the types in many one-shot games at once, which is then used for such games.

        This is called once for a batch, so what does not depend on the values is worked out here.
        """
        return None

    def players(self, game: Game) -> Sequence[str]:
        """Whose moves the model explains."""
        return game.players

    def log_prior(self, values: Values) -> float:
        """What the search and the intervals add to the log-likelihood, for a model that shrinks its parameters."""
        return 0.0

    def left_to_prior(self, name: str, low: float, high: float) -> bool:
        """Whether a parameter with this 95% interval owes it to the prior and not to the data."""
        return False

    def notes(self, game: Game) -> Sequence[str]:
        """What a printed fit should say of how this game was modelled."""
        return ()
