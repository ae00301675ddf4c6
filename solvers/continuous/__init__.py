"""The learner for real actions, to which `Sarsa` hands the players who have any."""

from typing import TYPE_CHECKING

from semnet.model.game import Game
from semnet.policies.actor import is_continuous
from semnet.solving.method import Response, Task

if TYPE_CHECKING:
    from semnet.solvers.sarsa import Sarsa

MAX_NUMBERS = 32
"""The most numbers in one action."""


def is_learnable(game: Game, decision: str) -> bool:
    """Whether a decision's action is made of reals, and few enough for the learner."""
    space = game.space(decision)
    return is_continuous(space) and len(space.slots) <= MAX_NUMBERS


def respond(settings: Sarsa, task: Task) -> Response:
    """The response of a player who has a real action."""
    from semnet.solvers.continuous.training import Training
    from semnet.solvers.sarsa.rollouts import Exploration

    return Training(
        task, Exploration(settings.epsilon, settings.tremble), settings.tolerance, settings.max_stages
    ).run()
