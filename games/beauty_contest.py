"""Everyone guesses a whole number, and loses the square of its distance from a fraction of the mean guess.

After Nagel (1995), where only the nearest guess wins. The players are alike, so they share one policy, `guess`.
"""

from typing import Any

import semnet as sn


def game(players: int = 3, highest: int = 100, **parameters: Any) -> sn.Game:
    if players not in sn.Integer(2, 100):
        raise sn.ModelError(f"The beauty contest takes 2 to 100 players, not {players!r}.")
    net, total = sn.Net("beauty_contest"), "guess1"
    net.parameter("fraction", 2 / 3)

    def score(guess: int, total: int, fraction: float) -> float:
        return -((guess - fraction * total / players) ** 2)

    for number in range(1, int(players) + 1):
        guess, player = f"guess{number}", f"player{number}"
        net.decision(guess, player=player, actions=sn.Integer(0, highest), policy="guess")
        net.reward(player, name=f"score{number}", parents=[guess, f"total{int(players)}", "fraction"])(score)
        if number > 1:  # A running total spares the exact engine from listing every combination of guesses.
            parents, total = [total, guess], f"total{number}"
            net.deterministic(sn.Integer(0, number * highest), name=total, parents=parents)(lambda a, b: a + b)
    return net.iterate().with_parameters(**parameters)
