"""Two players in turn take the larger of two piles, or pass and let both piles grow.

The defaults are the four-move game of McKelvey and Palfrey (1992), in dollars. A stage is one move by each player.
"""

from typing import Any

import semnet as sn

MOVES = sn.Finite("take", "pass")

net = sn.Net("centipede")
net.parameter("large", 0.4)
net.parameter("small", 0.1)
net.parameter("growth", 2.0)


def still_open(move1: str) -> list[str]:
    return ["take", "pass"] if move1 == "pass" else ["pass"]


net.decision("move1", player="first", actions=MOVES, observes=["stage"])
net.decision("move2", player="second", actions=MOVES, observes=["stage", "move1"], legal=still_open)


@net.deterministic(sn.Integer(0, 2))
def passes(move1: str, move2: str) -> int:
    return 0 if move1 == "take" else 1 if move2 == "take" else 2


@net.stop
def over(passes: int, stage: int, horizon: int) -> bool:
    return passes < 2 or stage == horizon - 1


def pile(passes: int, over: bool, stage: int, growth: float, usual: float, otherwise: float) -> float:
    """A player's pile, which is `otherwise` if the second player takes. If nobody takes, the first gets the larger."""
    return (otherwise if passes == 1 else usual) * growth ** (2 * stage + passes) if over else 0.0


net.reward("first", name="pile1", parents=["passes", "over", "stage", "growth", "large", "small"])(pile)
net.reward("second", name="pile2", parents=["passes", "over", "stage", "growth", "small", "large"])(pile)


def game(horizon: int = 2, **parameters: Any) -> sn.Game:
    return net.iterate(horizon).with_parameters(**parameters)
