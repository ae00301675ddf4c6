"""The settings of the default learner."""

import numbers
from dataclasses import dataclass

from semnet.errors import SolverError
from semnet.model.game import Game
from semnet.solvers import continuous
from semnet.solving.method import Assessment, Method, Response, Task

MAX_ACTIONS = 1024


@dataclass(frozen=True, kw_only=True)
class Sarsa(Method):
    """Learn a response by n-step SARSA that restarts from visited states and tries every action. No setting is needed.

    The learner explores with probability `epsilon`, and the others `tremble`, so that it also has an answer where
    the believed play never goes. It stops when three rounds in a row, or four small ones, have each added less than
    `tolerance` of its gain, or else after `max_stages` simulated stages, as `not converged`. With a precision it
    learns the logit response, and stops when three rounds in a row have each moved the probabilities by less than
    twice `tolerance`.
    """

    name = "sarsa"
    handles_populations = True

    epsilon: float = 0.1
    tremble: float = 0.01
    tolerance: float = 0.003
    max_stages: float | None = None

    def __post_init__(self) -> None:
        for setting in ("epsilon", "tremble", "tolerance"):
            if not (isinstance(value := getattr(self, setting), numbers.Real) and 0 <= float(value) <= 1):
                raise SolverError(f"{setting} must be a number from 0 to 1, not {value!r}.")
        if not (self.max_stages is None or (isinstance(self.max_stages, int | float) and self.max_stages > 0)):
            raise SolverError(f"max_stages must be a positive number, not {self.max_stages!r}.")

    def assess(self, game: Game, player: str) -> Assessment:
        for node in game.decisions_of(player):
            if game.population and node.space.size > MAX_ACTIONS:
                return Assessment(None, f"in a population the learner needs at most {MAX_ACTIONS:,} finite actions")
            if node.space.size > MAX_ACTIONS and not continuous.is_learnable(game, node.name):
                reason = (
                    f"{node.name!r} chooses from {node.space!r}, and the learner tries at most {MAX_ACTIONS:,} actions"
                )
                return Assessment(None, f"{reason}, or {continuous.MAX_NUMBERS} reals")
        if not all(node.space.finite for node in game.decisions_of(player)):
            return Assessment(2.0, "the actions are real or finite, and the game can be simulated")
        return Assessment(1.0, "the actions are finite, and the game can be simulated")

    def respond(self, task: Task) -> Response:
        from semnet.solvers.sarsa.rollouts import Exploration
        from semnet.solvers.sarsa.settling import settle
        from semnet.solvers.sarsa.training import Training

        if task.game.population:
            from semnet.solvers.sarsa.members import MemberTraining

            return MemberTraining(task, self.max_stages).run()
        if not all(node.space.finite for node in task.game.decisions_of(task.player)):
            return continuous.respond(self, task)
        settings = Exploration(self.epsilon, self.tremble), self.tolerance, self.max_stages
        return Training(task, *settings).run() if task.precision is None else settle(task, *settings)
