"""A fitted model: its parameters, how sure they are, and what it predicts."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from semnet.errors import ModelError, unknown
from semnet.fitting.intervals import Range, profile_range
from semnet.fitting.model import Model
from semnet.fitting.objective import Objective, as_pairs, with_values
from semnet.fitting.populations import population, type_profiles
from semnet.fitting.search import Search
from semnet.model.game import Game
from semnet.model.spaces import Real
from semnet.policies import Profile
from semnet.solving.tables import Table, as_html, as_text


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """What `sn.fit` returns. Intervals are computed when first asked for, and then kept."""

    model: Model
    parameters: dict[str, float]
    log_likelihood: float
    choices: float
    """How many recorded moves the model explains."""
    _objective: Objective
    _search: Search
    _summit: np.ndarray
    _ranges: dict[tuple[str, float], Range] = field(default_factory=dict)

    @property
    def degrees_of_freedom(self) -> int:
        """The number of free parameters. Shares that add up to 1 count one fewer."""
        return self._search.box.dimensions

    @property
    def aic(self) -> float:
        return 2 * self.degrees_of_freedom - 2 * self.log_likelihood

    @property
    def bic(self) -> float:
        return self.degrees_of_freedom * math.log(self.choices) - 2 * self.log_likelihood

    def interval(self, name: str, confidence: float = 0.95) -> tuple[float, float]:
        """The profile-likelihood interval of one parameter."""
        return self._range(name, confidence)[:2]

    @cached_property
    def intervals(self) -> dict[str, tuple[float, float]]:
        """The 95% interval of each parameter."""
        return {name: self.interval(name) for name in self.parameters}

    @property
    def undetermined(self) -> dict[str, str]:
        """The parameters that the data do not determine, each with the reason."""
        return {name: doubt for name in self.parameters if (doubt := self._range(name, 0.95).doubt)}

    def _range(self, name: str, confidence: float) -> Range:
        if name not in self.parameters:
            raise unknown("fitted parameter", name, self.parameters)
        if confidence not in Real(0, 1) or confidence in (0, 1):
            raise ModelError(f"confidence= lies between 0 and 1, as 0.95 does, and {confidence!r} does not.")
        if (name, confidence) not in self._ranges:
            axis = self._search.box.names.index(name)
            found = profile_range(self._search, self._summit, axis, confidence)
            if not found.doubt and self.model.left_to_prior(name, found.low, found.high):
                found = found._replace(doubt="the estimate is mostly the model's prior")
            self._ranges[name, confidence] = found
        return self._ranges[name, confidence]

    def types(self, game: Game) -> list[tuple[float, Profile]]:
        """The share and the profile of each type of person in any game, trembles included."""
        if not isinstance(game, Game):
            raise ModelError(f"A prediction needs a game, as net.iterate(horizon=...) returns, not {game!r}.")
        game = with_values(game, self._objective.game_parameters, self.parameters)
        return type_profiles(self.model, game, self.parameters)

    def predict(self, game: Game) -> Profile:
        """The predicted play in any game, in which each player draws its type once per episode."""
        return {name: policy.on(game.domains[name]) for name, policy in population(self.types(game)).items()}

    def score(self, game: Any, data: Any = None) -> float:
        """The log-likelihood of other data at the fitted values. It also takes a list of `(game, data)`."""
        return self._objective.of(as_pairs(game, data))(self.parameters)

    def to_dict(self) -> dict[str, Any]:
        """The results as plain data."""
        keys = ("parameters", "intervals", "undetermined", "log_likelihood", "aic", "bic", "choices")
        return {key: dict(value) if isinstance(value := getattr(self, key), Mapping) else value for key in keys}

    def _report(self) -> tuple[str, list[Table], list[str]]:
        rows = [
            [name, *(f"{number:.5g}" for number in (value, *self.intervals[name]))]
            for name, value in self.parameters.items()
        ]
        tables = [Table("parameters", [["", "estimate", "95% from", "to"], *rows])] if rows else []
        games = self._objective.games
        where = games[0].name if len(games) == 1 else f"{len(games)} games"
        heading = (
            f"{where}: {self.choices:,.10g} choices. "
            f"Log-likelihood {self.log_likelihood:.3f}, AIC {self.aic:.2f}, BIC {self.bic:.2f}."
        )
        doubts = [f"The data do not determine {name}: {why}." for name, why in self.undetermined.items()]
        return heading, tables, [*doubts, *dict.fromkeys(note for game in games for note in self.model.notes(game))]

    def __str__(self) -> str:
        return as_text(*self._report())

    def _repr_html_(self) -> str:
        return as_html(*self._report())

    def __repr__(self) -> str:
        values = "".join(f"{name}={value:.5g}, " for name, value in self.parameters.items())
        return f"<Fit: {values}log-likelihood {self.log_likelihood:.3f}>"
