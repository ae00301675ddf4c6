"""The learner of Lee et al., section 3.1: epsilon-greedy SARSA with a neural Q-function, updated once per epoch."""

import importlib.util
import math
import numbers
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from semnet.errors import SolverError
from semnet.model.streams import run_key
from semnet.policies import NetworkPolicy, Profile, Trembling, UniformPolicy
from semnet.solvers.experience import Experience, experience, nodes_needed, returns
from semnet.solving.concept import require_whole
from semnet.solving.method import Assessment, Method, Point, Response, Task

if TYPE_CHECKING:
    from semnet.engine.trajectories import Trajectories
    from semnet.model.game import Game
    from semnet.solvers.q_function import QFunction

MAX_ACTIONS = 4096
_SHORT_HORIZON = 10
_LONG_GAME_DISCOUNT = 0.9
_SECONDS_PER_EPOCH = 0.05


@dataclass(frozen=True, kw_only=True)
class PaperSarsa(Method):
    """The paper's learner. It fixes `epsilon` and the shape of the schedule; the other numbers are ours.

    An epoch plays `episodes` with one frozen epsilon-greedy policy, then fits the network to their SARSA targets.
    The answer is the greedy policy of the last epoch.

    >>> [round(PaperSarsa(epochs=10, segments=(0.2, 0.6)).exploration(epoch), 3) for epoch in (0, 2, 4, 6, 9)]
    [0.95, 0.95, 0.525, 0.1, 0.1]
    """

    name: ClassVar[str] = "paper-sarsa"
    automatic: ClassVar[bool] = False

    epochs: int = 150
    episodes: int | None = None
    """Episodes per epoch. By default, enough for 5,000 stages."""
    epsilon: float = 0.1
    initial_epsilon: float = 0.95
    segments: tuple[float, float] = (0.1, 0.5)
    """The shares of training at which epsilon starts to fall, and at which it has fallen."""
    hidden: Sequence[int] = (64, 64)
    learning_rate: float = 0.003
    batch_size: int = 256
    discount: float | None = None
    """By default the game's, but at most 0.9 beyond ten stages, where undiscounted targets hardly settle."""

    def __post_init__(self) -> None:
        for name in ("hidden", "segments"):
            if not isinstance(getattr(self, name), Sequence):
                raise SolverError(f"{name} must be a sequence of numbers, not {getattr(self, name)!r}.")
            object.__setattr__(self, name, tuple(getattr(self, name)))
        counts = [("epochs", self.epochs), ("batch_size", self.batch_size), *(("hidden", n) for n in self.hidden)]
        for name, count in counts + [("episodes", self.episodes)] * (self.episodes is not None):
            require_whole(name, count, 1)
        shares = [
            ("epsilon", self.epsilon),
            ("initial_epsilon", self.initial_epsilon),
            ("discount", self.discount or 0),
        ]
        for name, share in [*shares, ("learning_rate", self.learning_rate), *(("segments", s) for s in self.segments)]:
            if not (isinstance(share, numbers.Real) and 0 <= float(share) <= 1):
                raise SolverError(f"{name} must be from 0 to 1, not {share!r}.")
        if len(self.segments) != 2 or self.segments[0] > self.segments[1]:
            raise SolverError(f"segments must be two shares, the smaller first, not {self.segments!r}.")

    def exploration(self, epoch: int) -> float:
        """Epsilon in an epoch: near 1, then falling in a straight line, then at its final value."""
        return float(np.interp(epoch / self.epochs, self.segments, (self.initial_epsilon, self.epsilon)))

    def assess(self, game: Game, player: str) -> Assessment:
        for node in game.decisions_of(player):
            if node.space.size > MAX_ACTIONS:
                return Assessment(None, f"{node.name!r} has {node.space!r}, not {MAX_ACTIONS:,} actions or fewer.")
        if not importlib.util.find_spec("torch"):
            return Assessment(None, 'it needs PyTorch. Install the torch extra: pip install "semnet[torch]".')
        return Assessment(self.epochs * _SECONDS_PER_EPOCH, "the actions are finite")

    def respond(self, task: Task) -> Response:
        if (assessment := self.assess(task.game, task.player)).cost is None:
            raise SolverError(assessment.reason)
        if task.precision is not None:
            raise SolverError("the paper's learner is greedy, and has no logit response. With precision=, use Sarsa.")
        from semnet.solvers.q_function import QFunction

        started, game = time.perf_counter(), task.game
        discount = min(game.discount, 1.0 if game.horizon <= _SHORT_HORIZON else _LONG_GAME_DISCOUNT)
        discount = discount if self.discount is None else self.discount
        rng = np.random.default_rng(run_key(task.seed, self.name))
        domains = [game.domains[node.name] for node in game.decisions_of(task.player)]

        def gather(played: Trajectories) -> dict[str, Experience]:
            names = dict.fromkeys(domain.policy for domain in domains)
            return {name: experience(played, [d for d in domains if d.policy == name]) for name in names}

        played = self._play(task, {domain.decision: UniformPolicy(domain) for domain in domains}, "scaling")
        outputs = {domain.policy: len(domain.choices) for domain in domains}
        functions = {
            name: QFunction(sample, (*self.hidden, outputs[name]), self.learning_rate, discount, rng)
            for name, sample in gather(played).items()
        }
        stages, curve = int(played.lengths.sum()), []
        greedy = _greedy(task, functions)
        for epoch in range(self.epochs):
            exploring: Profile = {d: Trembling(p.domain, p, self.exploration(epoch)) for d, p in greedy.items()}
            played = self._play(task, exploring, f"epoch {epoch}")
            stages += int(played.lengths.sum())
            for name, sample in gather(played).items():
                functions[name].fit(sample, self.batch_size)
            greedy = _greedy(task, functions)
            earned = returns(self._play(task, greedy, "curve"), task.player)
            stderr = float(earned.std(ddof=1)) / math.sqrt(len(earned)) if len(earned) > 1 else math.inf
            curve.append(Point(stages, time.perf_counter() - started, float(earned.mean()), stderr))
            task.watch(curve[-1], greedy)
        return Response(greedy, "learned", tuple(curve))

    def _play(self, task: Task, own: Profile, purpose: str) -> Trajectories:
        from semnet.engine.trajectories import simulate

        return simulate(
            task.game,
            task.believed | own,
            episodes=self.episodes or max(8, 5000 // task.game.horizon),
            seed=task.seed,
            nodes=nodes_needed(task.game, task.player),
            threads=task.threads,
            purpose=f"{self.name} {purpose}",
        )


def _greedy(task: Task, functions: dict[str, QFunction]) -> Profile:
    networks = {name: function.network() for name, function in functions.items()}
    domains = [task.game.domains[node.name] for node in task.game.decisions_of(task.player)]
    return {domain.decision: NetworkPolicy(domain, networks[domain.policy]) for domain in domains}
