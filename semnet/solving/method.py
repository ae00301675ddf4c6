"""What a best-response method implements."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, Literal, NamedTuple

from semnet.model.game import Game
from semnet.policies import Profile

Quality = Literal["optimal", "local optimum", "best linear", "learned", "not converged"]


class Point(NamedTuple):
    """One point of a learning curve: the greedy policy's value after so many simulated stages."""

    stages: int
    seconds: float
    value: float
    stderr: float


@dataclass(frozen=True)
class Task:
    """Find a player's best response to what it believes.

    `believed` has a policy for every decision. An opponent's may be a `Mixture`, and the player's own are only a
    starting point. `watch` is called with each new point of the curve and the best policies so far; it may raise
    to abandon the task. The answer must not depend on `threads`. With a `precision`, the response is the logit one.
    """

    game: Game
    player: str
    believed: Profile
    seed: int = 0
    threads: int = 1
    watch: Callable[[Point, Profile], None] = lambda point, policies: None
    precision: float | None = None


@dataclass(frozen=True)
class Response:
    """A policy for each of the player's decisions, and how far it can be trusted.

    No response that the player could make is worth more than `upper_bound`, if there is one.
    """

    policies: Profile
    quality: Quality
    curve: tuple[Point, ...] = ()
    upper_bound: float | None = None


@dataclass(frozen=True)
class Assessment:
    """Whether a method applies, and why. `cost` is a guess in seconds, or None if it does not apply."""

    cost: float | None
    reason: str


class Method(ABC):
    """A way to compute one response. A subclass is a frozen dataclass of settings."""

    name: ClassVar[str]
    automatic: ClassVar[bool] = True
    """Whether the method may be chosen when the user names none."""
    handles_populations: ClassVar[bool] = False
    """Whether the method can respond for one member of a population, whose believed policies are `OneAmong`."""
    closed_form: ClassVar[bool] = False
    """Whether responses come from a formula. No other method is then asked, and none is worked out twice."""

    @abstractmethod
    def assess(self, game: Game, player: str) -> Assessment:
        """Whether the method can find this player's responses. It must be quick."""

    @abstractmethod
    def respond(self, task: Task) -> Response:
        """The response. Raises `SolverError` if there is none that the method can stand behind."""
