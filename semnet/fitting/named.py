"""Models whose types play fixed policies with a tremble: the user's own, or a concept's solution."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from semnet.errors import ModelError
from semnet.fitting.model import TREMBLE, Free, Model, Simplex, Types, Values
from semnet.model.game import Game
from semnet.model.spaces import Real
from semnet.policies import Profile, as_profile
from semnet.policies.declared import decisions_named
from semnet.solving.concept import Concept, solve


@dataclass(frozen=True, eq=False)
class Strategies(Model):
    """Each person follows one of some named profiles. Their shares are fitted, and the `tremble` unless it is given.

    A profile is what `sn.evaluate` takes. Only the players whom the profiles name are modelled.

    >>> Strategies({"hawk": {"move1": "defect"}, "dove": {"move1": "cooperate"}}, tremble=0.1).free(1.0)
    [Simplex(names=('hawk', 'dove'))]
    """

    profiles: Mapping[str, Mapping[str, Any]]
    tremble: float | None = None

    def __post_init__(self) -> None:
        given = self.profiles
        if not (isinstance(given, Mapping) and given and all(isinstance(one, Mapping) for one in given.values())):
            raise ModelError(
                f'Strategies() needs profiles by name, as in {{"hawk": {{"move": "fight"}}}}, not {given!r}.'
            )
        if self.tremble is not None and self.tremble not in Real(0, 1):
            raise ModelError(f"tremble= is a probability, from 0 to 1, not {self.tremble!r}.")
        object.__setattr__(self, "profiles", {str(name): dict(profile) for name, profile in given.items()})

    def free(self, scale: float) -> Sequence[Free | Simplex]:
        return [Simplex(tuple(self.profiles)), *([TREMBLE] if self.tremble is None else [])]

    def players(self, game: Game) -> Sequence[str]:
        keys = {key for profile in self.profiles.values() for key in profile}
        named = {game.domains[decision].player for key in keys for decision in decisions_named(game, key)}
        return [player for player in game.players if player in named or not named]

    def types(self, game: Game, values: Values) -> Types:
        if self not in game.memo:
            game.memo[self] = [as_profile(game, profile) for profile in self.profiles.values()]
        tremble = values["tremble"] if self.tremble is None else self.tremble
        return Types([values[name] for name in self.profiles], game.memo[self], tremble)

    def __repr__(self) -> str:
        return f"Strategies({', '.join(self.profiles)})"


@dataclass(frozen=True, eq=False)
class Solved(Model):
    """Everyone plays a concept's solution, such as a Nash equilibrium, with a fitted tremble."""

    concept: Concept

    def free(self, scale: float) -> Sequence[Free]:
        return [TREMBLE]

    def types(self, game: Game, values: Values) -> Types:
        if self not in game.memo:
            profile: Profile = solve(game, self.concept, progress=False).profile()
            game.memo[self] = [profile]
        return Types((1.0,), game.memo[self], values["tremble"])
