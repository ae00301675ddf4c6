"""A table of action values in which neighbouring observations share their evidence through a network."""

import numpy as np

from semnet.model.domains import Domain
from semnet.solvers.sarsa.values import NetworkValues, TableValues, by_group, closeness, has_long_scale

_FEW_ROWS = 128
"""One batch visits each row of so small a table many times."""
_MOST_TRUST = 300
"""The most visits to an observation that a network's opinion of it may count for."""


def needs_a_guide(domain: Domain) -> bool:
    return domain.observations.size > _FEW_ROWS and has_long_scale(domain.observations)


class GuidedValues(TableValues):
    """A table along a scale, whose averages lean on a network where they have few visits.

    The network lets neighbours share their evidence. It counts for as many visits as its errors deserve beside the
    noise, so for none where the values are rough and the returns are exact.
    """

    def __init__(self, domain: Domain, rng: np.random.Generator) -> None:
        super().__init__(domain, None)
        space = domain.observations
        self._codes = np.array([space.encode(each) for each in space.values()], dtype=float).T
        self._guide, self._trust = NetworkValues(domain, rng, None, replays=True), 0.0
        self._guesses = np.zeros(self._sums.T.shape)

    def forget(self) -> None:
        super().forget()
        self._guide.forget()

    def forget_batches(self) -> None:
        self._guide.forget_batches()

    def calibrate(self, observations: np.ndarray) -> None:
        self._guide.calibrate(observations)

    def learn(self, observations: np.ndarray, advantages: np.ndarray, legal: np.ndarray, pace: float) -> None:
        self._guide.learn(observations, advantages, legal, pace)
        self._guesses, rows = self._guide.predict(self._codes), self.rows(observations)
        guesses = self._guesses[:, rows]
        self._trust = trust(rows, advantages - guesses, legal * closeness(np.where(legal, guesses, -np.inf)))
        super().learn(observations, advantages, legal, pace)
        self.rows_seen = int(self.rows_seen / (1 + self._trust))

    def _follow(self, rows: np.ndarray, tie: float) -> None:
        """The network moves every row. Actions whose own averages tie with the best's share its probability."""
        tried, means = self._counts > 0, self._means(slice(None))
        # The legal actions of a row have equal counts, so sums rank them as averages would.
        values = np.where(tried, self._sums + self._trust * self._guesses.T, -np.inf)
        unseen = ~tried.any(axis=1)
        values[unseen] = self._guesses.T[unseen]
        best = np.arange(values.shape[1]) == values.argmax(axis=1)[:, None]
        chosen = np.where(unseen, 0, means[best])
        best |= abs(means - chosen[:, None]) <= tie
        self.policy.table[:] = best / best.sum(axis=1, keepdims=True)


def trust(groups: np.ndarray, errors: np.ndarray, weights: np.ndarray) -> float:
    """The visits that a guess is worth: the variance of its errors within a group, over that between groups.

    Only differences within a column count, and `weights` is the same throughout a group.

    >>> groups, weights = np.array([0, 0, 1, 1]), np.ones((2, 4))
    >>> trust(groups, np.array([[0, 0, 0, 0], [1, 1, -2, -2]]), weights)
    0.0
    >>> round(trust(groups, np.array([[0, 0, 0, 0], [1, 3, -1, -3]]), weights), 2)
    0.67
    """
    _, groups, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    errors = (errors - (weights * errors).sum(axis=0) / weights.sum(axis=0)) * np.sqrt(weights)
    means = (by_group(groups, errors) / sizes)[:, groups]
    noise = float(((errors - means) ** 2).sum()) / max(len(groups) - len(sizes), 1)
    misfit = (float((means**2).sum()) - len(sizes) * noise) / len(groups)
    return noise / max(misfit, noise / _MOST_TRUST) if noise else 0.0
