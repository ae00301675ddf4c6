"""Everyone guesses a whole number, and those nearest to a fraction of the mean guess share a prize.

After Nagel (1995). The players are alike, so they share one policy, `guess`.
"""

from typing import Any

import semnet as sn


def winnings(fraction: float, prize: float, *guesses: int) -> float:
    """What the first of the guesses wins."""
    target = fraction * sum(guesses) / len(guesses)
    lead = [abs(guess - target) - abs(guesses[0] - target) for guess in guesses]
    return (min(lead) > -1e-9) * prize / sum([gap < 1e-9 for gap in lead])


def game(players: int = 3, highest: int = 100, **parameters: Any) -> sn.Game:
    if players not in sn.Integer(2, 100):
        raise sn.ModelError(f"The beauty contest takes 2 to 100 players, not {players!r}.")
    net = sn.Net("beauty_contest")
    net.parameter("fraction", 2 / 3)
    net.parameter("prize", 1.0)
    guesses = [f"guess{number + 1}" for number in range(int(players))]
    for number, guess in enumerate(guesses, 1):
        net.decision(guess, player=f"player{number}", actions=sn.Integer(0, highest), policy="guess")
        parents = ["fraction", "prize", guess, *(other for other in guesses if other != guess)]
        net.reward(f"player{number}", name=f"winnings{number}", parents=parents)(winnings)
    return net.iterate().with_parameters(**parameters)
