"""Hypothesis strategies for values, policies, profiles, parameters, episodes and whole games."""

import functools
import math
import numbers
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from semnet.errors import ModelError, unknown
from semnet.extras import require
from semnet.model.game import Game
from semnet.model.spaces import Finite, Integer, OrNone, Product, Real, Space
from semnet.policies import Policy, Profile
from semnet.testing.episodes import Episode
from semnet.testing.failures import Fault, Row
from semnet.testing.games import replay
from semnet.testing.makers import PLAYERS, Maker
from semnet.testing.scripts import Script

if TYPE_CHECKING:
    import hypothesis
    from hypothesis import strategies as st
else:
    hypothesis = require("hypothesis", extra="testing", purpose="Generating test cases")
    st = hypothesis.strategies


__all__ = [
    "continuous_games",
    "episodes",
    "finite_games",
    "games",
    "linear_games",
    "parameters",
    "policies",
    "profiles",
    "values",
]


def values(space: Space, *, largest: float = 1e6) -> st.SearchStrategy[Any]:
    """Values of a space, as functions receive them. Where it has no bound, they reach `largest` past its simplest.

    >>> hypothesis.find(values(Integer(-5, 5)), lambda n: n > 2, settings=hypothesis.settings(database=None))
    3
    """
    if isinstance(space, Finite):
        return st.sampled_from(space.labels)
    if isinstance(space, OrNone):
        return st.none() | values(space.inner, largest=largest)
    if isinstance(space, Product):
        return st.tuples(*(values(part, largest=largest) for part in space.parts)).map(space.canonical)
    if not isinstance(space, Integer | Real):
        raise ModelError(f"values() takes a space, such as game.space(name), not {space!r}.")
    middle = min(max(0, space.low), space.high)
    low = middle - largest if space.low == -math.inf else space.low
    high = middle + largest if space.high == math.inf else space.high
    return st.integers(int(low), int(high)) if isinstance(space, Integer) else st.floats(float(low), float(high))


def made[T](build: Callable[[Maker], T]) -> st.SearchStrategy[T]:
    """What a maker builds from Hypothesis's numbers. A failing test also prints its description."""

    @st.composite
    def building(draw: st.DrawFn) -> T:
        built = build(maker := Maker(lambda most: draw(st.integers(0, most))))
        if hypothesis.currently_in_test_context():
            hypothesis.note("\n".join(maker.lines))
        return built

    return building()


def policies(game: Game, decision: str) -> st.SearchStrategy[Policy]:
    """Policies for a decision, which play only legal actions. They shrink to always playing the first."""
    if decision not in game.domains:
        raise unknown("decision", decision, game.domains)
    return made(lambda maker: maker.policy(game.domains[decision]))


def profiles(game: Game, players: Sequence[str] | None = None) -> st.SearchStrategy[Profile]:
    """Profiles in which these players, by default all, have random policies and the rest play level 0."""
    chosen = game.players if players is None else [players] if isinstance(players, str) else players
    for player in set(chosen).difference(game.players):
        raise unknown("player", player, game.players)
    return made(lambda maker: game.level0() | maker.profile(game, chosen))


def parameters(game: Game, /, **ranges: Any) -> st.SearchStrategy[dict[str, Any]]:
    """Values for `with_parameters`. A range is a space, a pair of bounds or a strategy; the rest stay as they are.

    With no ranges, each plain number lies within half of its value either way and each flag takes both values, except
    where the game refuses them. These shrink to the game's own values.
    """
    for name in ranges.keys() - game.parameters.keys():
        raise unknown("parameter", name, game.parameters)
    if ranges:
        return st.fixed_dictionaries({name: _within(game.parameters[name], given) for name, given in ranges.items()})
    declared = {name: each.value for name, each in game.declared_parameters.items()}
    near = {name: _near(value) for name, value in declared.items() if value in Real()}
    return st.fixed_dictionaries(near).filter(functools.partial(_accepted, game))


def _within(current: Any, given: Any) -> st.SearchStrategy[Any]:
    if isinstance(given, tuple) and len(given) == 2:
        given = (Integer if isinstance(current, numbers.Integral) else Real)(*given)
    return given if isinstance(given, st.SearchStrategy) else values(given)


def _near(value: Any) -> st.SearchStrategy[Any]:
    if isinstance(value, bool):
        return st.sampled_from([value, not value])
    kind: Any = round if isinstance(value, numbers.Integral) else float
    return st.integers(-50, 50).map(lambda percent: kind(value * (1 + percent / 100)))


def _accepted(game: Game, changed: Mapping[str, Any]) -> bool:
    try:
        game.with_parameters(**changed)
    except ModelError:
        return False
    return True


def episodes(game: Game, *, stages: int = 20) -> st.SearchStrategy[list[Row]]:
    """The first stages of any possible play, each a dictionary by node. A fault on the way raises `CheckFailed`."""
    _require_count("stages", stages, math.inf)

    @st.composite
    def playing(draw: st.DrawFn) -> list[Row]:
        script = Script(draw(st.integers(1, min(stages, game.horizon))), {})
        episode = Episode(game, script, lambda place: draw(st.integers(0, 2**16)))
        try:
            return episode.play()
        except Fault:
            return replay(game, str(episode.played))

    return playing()


def _require_count(name: str, given: Any, most: float) -> None:
    if not isinstance(given, numbers.Integral) or given not in Integer(1, most):
        raise ModelError(f"{name} must be a whole number from 1 to {most}, not {given!r}.")


def finite_games(*, players: int = 3, horizon: int = 3, recall: bool | None = None) -> st.SearchStrategy[Game]:
    """Finite games with at most so many players and stages. `recall` fixes whether players remember their past."""
    _require_count("players", players, len(PLAYERS))
    _require_count("horizon", horizon, math.inf)
    return made(lambda maker: maker.finite_game(players, horizon, recall))


def continuous_games(*, players: int = 2, horizon: int = 3) -> st.SearchStrategy[Game]:
    """Games with a real state, real actions and Gaussian noise, with at most so many players and stages."""
    _require_count("players", players, len(PLAYERS))
    _require_count("horizon", horizon, math.inf)
    return made(lambda maker: maker.continuous_game(players, horizon))


def linear_games(*, players: int = 2, states: int = 3) -> st.SearchStrategy[Game]:
    """Stable linear-quadratic games with at most so many players and states."""
    _require_count("players", players, len(PLAYERS))
    _require_count("states", states, 20)
    return made(lambda maker: maker.linear_game(players, states))


def games() -> st.SearchStrategy[Game]:
    """Games of all three kinds."""
    return finite_games() | continuous_games() | linear_games()
