"""What draws people to an action of a one-shot game, for any number of players."""

import math
import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from semnet.fitting.matrices import Matrices

RULES = ("maxmax", "maxmin", "fair", "efficient")
LONG_LIST = 10
"""With more actions than this, people favour round numbers and the ends of the list."""
_TIE = 1e-10
_NUMBER = re.compile(r"-?\d+(?:\.\d+)?(?:e[-+]?\d+)?")


def rules(matrices: Matrices) -> np.ndarray:
    """The behaviour of each of `RULES`. Tied actions share evenly.

    They take the action with the best best case, the best worst case, the outcome with the least gap between the
    players' payoffs, and the outcome with the greatest total.

    >>> import semnet as sn
    >>> stag_hunt = sn.matrix_game([[4, 0], [3, 2]], [[4, 3], [0, 2]])
    >>> rules(Matrices([stag_hunt]))[:, :2].tolist()
    [[1.0, 0.0], [0.0, 1.0], [0.5, 0.5], [1.0, 0.0]]
    """

    def scores(payoffs: np.ndarray, chooser: int) -> np.ndarray:
        own, gaps, totals = payoffs[chooser], np.ptp(payoffs, axis=0), payoffs.sum(axis=0)
        found = np.array([own.max(axis=1), own.min(axis=1), -gaps.min(axis=1), totals.max(axis=1)])
        return found / (np.array([[abs(own).max()]] * 2 + [[abs(payoffs).max()]] * 2) + np.finfo(float).tiny)

    return np.array([matrices.sets.greedy(row, _TIE) for row in _by_action(matrices, scores)])[:, matrices.sources]


def spreads(matrices: Matrices) -> np.ndarray:
    """At each entry, the standard deviation of its chooser's payoffs; infinite if they are all the same."""
    return _by_action(matrices, lambda payoffs, chooser: np.full(payoffs.shape[1], _spread(payoffs[chooser])))


def kindness(matrices: Matrices) -> np.ndarray:
    """The mean payoff that each action leaves the other players, in standard deviations of their payoffs."""

    def given(payoffs: np.ndarray, chooser: int) -> np.ndarray:
        others = [(each.mean(axis=1) - each.mean()) / _spread(each) for each in np.delete(payoffs, chooser, axis=0)]
        return np.mean(others, axis=0) if others else np.zeros(payoffs.shape[1])

    return _by_action(matrices, given)


def prominence(matrices: Matrices) -> np.ndarray:
    """1 for the actions that stand out in a long list, and else 0."""
    return np.concatenate([_prominent(domain.choices) for game in matrices.games for domain in game.domains.values()])


def _prominent(labels: Sequence[Any]) -> np.ndarray:
    """The least and greatest numbers, and multiples of the power of ten that cuts their range into 3 to 30 steps."""
    if len(labels) <= LONG_LIST:
        return np.zeros(len(labels))
    found = [_NUMBER.findall(str(label)) for label in labels]
    numbers = np.array([float(each[0]) if len(each) == 1 else math.nan for each in found])
    if not (np.isfinite(numbers).all() and np.ptp(numbers) > 0):
        return 1.0 * np.isin(np.arange(len(labels)), [0, len(labels) - 1])
    steps = numbers / 10.0 ** math.floor(math.log10(np.ptp(numbers) / 3))
    return 1.0 * ((abs(steps - steps.round()) < 1e-6) | (numbers == numbers.min()) | (numbers == numbers.max()))


def _spread(payoffs: np.ndarray) -> float:
    size = float(abs(payoffs).max())
    return float((payoffs / size).std()) * size if np.ptp(payoffs) > _TIE * size else math.inf


def _by_action(matrices: Matrices, feature: Callable[[np.ndarray, int], np.ndarray]) -> np.ndarray:
    """A feature at every entry. It is given each chooser with the payoffs as `[player, its action, all the rest]`."""
    found = [
        feature(np.moveaxis(table, chooser + 1, 1).reshape(len(table), size, -1), chooser)
        for table in matrices.payoffs
        for chooser, size in enumerate(table.shape[1:])
    ]
    return np.concatenate(found, axis=-1)
