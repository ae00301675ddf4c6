"""Each player's expected reward under a profile, in memory that does not grow with the number of episodes."""

import contextlib
import functools
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from semnet.engine import threads as parallel
from semnet.engine.batches import batches, spans
from semnet.engine.crowds import Crowd
from semnet.engine.pauses import PausingStep
from semnet.engine.routes import Kind
from semnet.engine.stage import Layout
from semnet.errors import RunError, SolverError
from semnet.exact.budget import CHEAP, LIMIT, NotFinite, TooLarge
from semnet.exact.questions import exact_values
from semnet.linear.bodies import flowing
from semnet.linear.feedback import closed_loop
from semnet.linear.values import linear_values
from semnet.model import streams
from semnet.model.forms import forms
from semnet.model.game import Game
from semnet.model.members import refuse_population
from semnet.policies import Profile, as_profile

DEFAULT_STAGES, DEFAULT_INTERPRETED_STAGES = 1_000_000, 50_000
"""Without `episodes=`, about this many stages are played, in at least `FEWEST_EPISODES` episodes."""
FEWEST_EPISODES, FEWEST_WORLDS = 100, 32
PILOT_EPISODES, MOST_DOUBLINGS, SETTLED = 32, 5, 3e-3
"""Endless play is long enough once its second half adds this share, so that a geometric tail is about its square."""


@dataclass(frozen=True)
class Value:
    """A player's expected total reward, discounted. An estimate has a standard error."""

    value: float
    stderr: float
    status: Literal["exact", "estimate"]
    episodes: int

    def __float__(self) -> float:
        return self.value


@dataclass(frozen=True)
class _Moments:
    count: int
    mean: np.ndarray
    squares: np.ndarray

    @classmethod
    def of(cls, totals: np.ndarray) -> _Moments:
        offsets = totals - totals[:, :1]
        mean = offsets.mean(axis=1)
        offsets -= mean[:, None]
        return cls(totals.shape[1], totals[:, 0] + mean, np.einsum("pe,pe->p", offsets, offsets))

    def __add__(self, other: _Moments) -> _Moments:
        """The update of Chan, Golub and LeVeque (1979), which loses no precision to a large mean."""
        count, gap = self.count + other.count, other.mean - self.mean
        squares = self.squares + other.squares + gap**2 * (self.count * other.count / count)
        return _Moments(count, self.mean + gap * (other.count / count), squares)


def evaluate(
    game: Game,
    profile: Mapping[str, Any] | None = None,
    *,
    episodes: int | None = None,
    seed: int = 0,
    threads: int | None = None,
    route: Kind | None = None,
    exact: bool = False,
) -> dict[str, Value]:
    """Each player's value when everyone follows `profile`, which is level 0 wherever it is silent.

    The values are exact if that is cheap, or if `exact` insists. Otherwise, and with `episodes` or `route`, they are
    estimates. The episodes are those that `simulate` gives for the same seed. `route` makes nodes take that
    route if they can. Linear policies in a linear-quadratic game have exact values, which may be infinite.

    >>> from semnet.games import grid
    >>> round(evaluate(grid.game(), episodes=20_000)["attacker"].value)
    14
    """
    key, policies = streams.run_key(seed, "evaluation"), as_profile(game, profile)
    if threads is not None:
        parallel.count("threads", threads)
    if exact and (episodes is not None or route):
        raise SolverError("episodes= and route= ask for a simulation, so exact=True cannot go with them.")
    if game.population and not exact:
        return _member_value(*closed_loop(game, policies), episodes, key, threads, route)
    refuse_population(game, "Exact evaluation")
    if episodes is None and not route and forms(game):
        try:
            return {player: Value(value, 0.0, "exact", 0) for player, value in linear_values(game, policies).items()}
        except SolverError as error:
            if exact and (game.endless or flowing(game)):
                raise SolverError(f"There is no exact value, because {error}") from None
    if episodes is None and not route and not (game.endless or flowing(game)):
        try:
            values = exact_values(game, policies, LIMIT if exact else CHEAP)
            return {player: Value(value, 0.0, "exact", 0) for player, value in values.items()}
        except NotFinite, TooLarge:
            if exact:
                raise
    game, policies = closed_loop(game, policies)
    return (_endless if game.endless else _estimates)(game, policies, episodes, key, threads, route)


def _endless(
    game: Game, profile: Profile, episodes: int | None, key: int, threads: int | None, route: Kind | None
) -> dict[str, Value]:
    """Estimates from play that goes on until the rewards die out. If they do not, the error is infinite."""
    if any({"stage", "horizon"} & set(node.parents) for node in game.nodes.values()):
        return _estimates(game, profile, episodes, key, threads, route)  # Its rules end at the declared stage.

    def over(stages: int, count: int | None) -> dict[str, Value]:
        longer = replace(game, horizon=stages)
        return _estimates(longer, as_profile(longer, profile), count, key, threads, route)

    shorter = over(game.horizon // 2 or 1, PILOT_EPISODES)
    with contextlib.suppress(RunError):  # An unstable loop overflows.
        for stages in (max(game.horizon, 2) << doublings for doublings in range(MOST_DOUBLINGS + 1)):
            pilot = over(stages, PILOT_EPISODES)
            if all(abs(v.value - shorter[p].value) <= SETTLED * (abs(v.value) + v.stderr) for p, v in pilot.items()):
                return over(stages, episodes)
            shorter = pilot
    return {player: replace(value, stderr=math.inf) for player, value in over(game.horizon, episodes).items()}


def _estimates(
    game: Game, profile: Profile, episodes: int | None, key: int, threads: int | None, route: Kind | None
) -> dict[str, Value]:
    rewards = [node.name for node in game.nodes.values() if node.kind == "reward"]
    layout = Layout(game, profile, rewards, route)
    step = PausingStep(layout)
    step.play()
    rows, weight = layout.reserve(len(game.players)), None
    if game.discount != 1:
        (decay,) = layout.reserve()
        weight = step.stage.equals(0).choose(1, step.graph.input(decay))
        step.updates[decay] = weight * game.discount
    for row, player in zip(rows, game.players, strict=True):
        step.add_up(row, step.reward(player), weight)
    program = step.program()
    if episodes is None:
        episodes = max(
            FEWEST_EPISODES, (DEFAULT_INTERPRETED_STAGES if program.interpreted else DEFAULT_STAGES) // game.horizon
        )
    total = parallel.count("episodes", episodes)
    firsts = batches(layout, total, program)

    def play(first: int) -> _Moments:
        count = min(firsts.step, total - first)
        state = layout.start(first, count, key)
        for _, length in spans(layout, state):
            program.run(state, length, key)
        with np.errstate(all="ignore"):
            return _Moments.of(state[rows.start : rows.stop, :count])

    return _values(game, play, firsts, 1 if program.interpreted else threads)


def _member_value(
    game: Game, profile: Profile, episodes: int | None, key: int, threads: int | None, route: Kind | None
) -> dict[str, Value]:
    """The value of a member of a population. Members of one world are not independent, so a world is one sample."""
    crowd = Crowd(game, profile, [node.name for node in game.nodes.values() if node.kind == "reward"], route)
    if episodes is None:
        stages = DEFAULT_INTERPRETED_STAGES if crowd.interpreted else DEFAULT_STAGES
        episodes = max(FEWEST_WORLDS, stages // (game.horizon * crowd.size))
    total = parallel.count("episodes", episodes)
    firsts = crowd.batches(total)

    def play(first: int) -> _Moments:
        with np.errstate(all="ignore"):
            return _Moments.of(crowd.returns(first, min(firsts.step, total - first), key)[None][: len(game.players)])

    return _values(game, play, firsts, 1 if crowd.interpreted else threads)


def _values(game: Game, play: Callable[[int], _Moments], firsts: range, threads: int | None) -> dict[str, Value]:
    with np.errstate(all="ignore"):
        moments = functools.reduce(_Moments.__add__, parallel.in_order(play, firsts, threads))
    values, total = {}, moments.count
    for player, mean, squares in zip(game.players, moments.mean.tolist(), moments.squares.tolist(), strict=True):
        if not math.isfinite(mean):
            raise RunError(f"The rewards of {player!r} add up to more than a float can hold. Scale them down.")
        values[player] = Value(
            mean, math.sqrt(squares / (total - 1) / total) if total > 1 else math.inf, "estimate", total
        )
    return values
