"""Action values at each observation, in a table or a network, and the policy that follows them in place.

Arrays have a row per action or code, and a column per visit. An advantage is a return less that of the policy's choice.
The policy is greedy, or with a `precision` it is the logit choice.
"""

from dataclasses import replace

import numpy as np

from semnet.model.domains import Domain
from semnet.model.spaces import Integer, OrNone, Product, Space
from semnet.policies import Network, NetworkPolicy, Policy, TablePolicy
from semnet.policies.logit import LogitNetworkPolicy
from semnet.solvers.sarsa.fitting import Fit, Replay, inputs_of, passes_over

FEW_OBSERVATIONS, MAX_TABLE = 2**12, 2**22
_TIE = 1e-9
_FORGETTING = 0.4
"""The share of a table's evidence that a new batch displaces at first."""
_PASSES = 12
_PLAIN, _REPLAYING = (0.02, 0.6, 0.0), (0.014, 0.1, 0.3)
"""A network's learning rate, inertia and recall. Inertia is the share of its old values in its targets. Without it,
one bad step makes it forget a good policy. A network that replays old batches needs less."""
_CONTENDERS, _CLOSE = 0.3, 0.5
"""A gap between values is close if it is a share `_CLOSE` of the quantile `_CONTENDERS` of all gaps."""


def has_long_scale(space: Space) -> bool:
    """Whether some part counts through so many integers that neighbours are likely to be alike."""
    if isinstance(space, Product | OrNone):
        return any(map(has_long_scale, space.parts if isinstance(space, Product) else [space.inner]))
    return isinstance(space, Integer) and space.size > 16


def suits_a_table(domain: Domain) -> bool:
    """Few observations do. So do many made of labels, between which a network has nothing to interpolate."""
    size = domain.observations.size
    return size * domain.actions.size <= MAX_TABLE and (
        size <= FEW_OBSERVATIONS or not has_long_scale(domain.observations)
    )


def logit(values: np.ndarray, precision: float) -> np.ndarray:
    """Probabilities in proportion to exp(precision x value), where a value of minus infinity rules an action out.

    >>> logit(np.array([[0.0], [np.log(3) / 2], [-np.inf]]), 2).ravel().round(2)
    array([0.25, 0.75, 0.  ])
    """
    possible = values > -np.inf
    with np.errstate(over="ignore"):
        weights = possible * np.exp(precision * np.where(possible, values - values.max(axis=0), 0).astype(float))
    return weights / weights.sum(axis=0)


def by_group(groups: np.ndarray, array: np.ndarray) -> np.ndarray:
    """The sum of the columns in each group."""
    return np.array([np.bincount(groups, row) for row in array])


class TableValues:
    """Averages of each action's advantage, in which older batches fade."""

    def __init__(self, domain: Domain, precision: float | None) -> None:
        self._precision = precision
        shape = (int(domain.observations.size), int(domain.actions.size))
        self.policy = TablePolicy(domain, np.full(shape, 1 / shape[1]))
        self._sums, self._counts = np.zeros(shape), np.zeros(shape)
        self.rows_seen = 0

    def forget(self) -> None:
        self._sums[:] = self._counts[:] = 0
        self.policy.table[:] = 1 / self.policy.table.shape[1]

    def forget_batches(self) -> None:
        """A table replays none."""

    def rows(self, observations: np.ndarray) -> np.ndarray:
        rank = self.policy.domain.observations.rank(list(observations))
        return np.broadcast_to(rank, observations.shape[1]).astype(np.intp)

    def calibrate(self, observations: np.ndarray) -> None:
        self.rows_seen = len(np.unique(self.rows(observations)))

    def choices(self, observations: np.ndarray, legal: np.ndarray) -> np.ndarray:
        """The policy's probability of each action."""
        weights = self.policy.table[self.rows(observations)].T * legal
        weights += legal * (weights.sum(axis=0) == 0)
        return weights / weights.sum(axis=0)

    def learn(self, observations: np.ndarray, advantages: np.ndarray, legal: np.ndarray, pace: float) -> None:
        rows, inverse = np.unique(self.rows(observations), return_inverse=True)
        for totals, new in ((self._sums, advantages * legal), (self._counts, legal)):
            totals[rows] = (1 - _FORGETTING * pace) * totals[rows] + by_group(inverse, new).T
        self.rows_seen = len(rows)
        self._follow(rows, _TIE * np.abs(advantages * legal).max())

    def _means(self, rows: np.ndarray | slice) -> np.ndarray:
        counts = self._counts[rows]
        return np.divide(self._sums[rows], counts, out=np.full(counts.shape, -np.inf), where=counts > 0)

    def _follow(self, rows: np.ndarray, tie: float) -> None:
        """Set the policy after these rows have changed. Values that differ by at most `tie` are equal."""
        values = self._means(rows)
        if self._precision is None:
            best = values >= values.max(axis=1, keepdims=True) - tie
            self.policy.table[rows] = best / best.sum(axis=1, keepdims=True)
        else:
            self.policy.table[rows] = logit(values.T, self._precision).T

    def frozen(self) -> Policy:
        return replace(self.policy, table=self.policy.table.copy())


class NetworkValues:
    """A network of advantages, fitted most closely where the choice is close."""

    rows_seen = 0

    def __init__(
        self, domain: Domain, rng: np.random.Generator, precision: float | None, *, replays: bool = False
    ) -> None:
        self._space, self._precision = domain.observations, precision
        self._rate, self._inertia, recall = _REPLAYING if replays else _PLAIN
        self._replay = Replay(recall, rng)
        inputs = len(inputs_of(self._space, np.zeros((len(self._space.slots), 1))))
        self._fit = Fit(inputs, int(domain.actions.size), True, rng)
        network = self._fit.network
        self.policy = NetworkPolicy(domain, network)
        if precision is not None:
            self.policy = LogitNetworkPolicy(domain, replace(network, weights=network.weights.copy()), precision)

    def forget(self) -> None:
        self._fit.forget()
        self.forget_batches()

    def forget_batches(self) -> None:
        self._replay.forget()

    def calibrate(self, observations: np.ndarray) -> None:
        self._fit.calibrate(inputs_of(self._space, observations))

    def crowding(self, observations: np.ndarray) -> np.ndarray:
        """For each observation, how many of these are like it."""
        cells = self._fit.cells(inputs_of(self._space, observations))
        return np.bincount(cells)[cells]

    def predict(self, observations: np.ndarray) -> np.ndarray:
        """The value of each action, up to a constant for each observation."""
        return self._fit.predict(inputs_of(self._space, observations))

    def choices(self, observations: np.ndarray, legal: np.ndarray) -> np.ndarray:
        values = np.where(legal, self.predict(observations), -np.inf)
        if self._precision is not None:
            return logit(values, self._precision)
        return np.arange(len(legal))[:, None] == values.argmax(axis=0)

    def learn(self, observations: np.ndarray, advantages: np.ndarray, legal: np.ndarray, pace: float) -> None:
        inputs, advantages, legal = self._replay.mixed(inputs_of(self._space, observations), advantages, legal)
        values = np.where(legal, self._fit.predict(inputs), -np.inf)
        before = np.where(legal, values - values.max(axis=0), 0)
        targets = (1 - self._inertia) * advantages + self._inertia * before
        new = observations.shape[1]
        passes = passes_over(new, _PASSES) * (new / inputs.shape[1])
        self._fit.update(inputs, targets, legal * closeness(values), passes, self._rate * pace)
        if self._precision is not None:
            self._fit.export(self.policy.network)

    def frozen(self) -> Policy:
        network = self.policy.network
        copy = Network(network.sizes, network.weights.copy(), network.shift.copy(), network.scale.copy())
        return replace(self.policy, network=copy)


def closeness(values: np.ndarray) -> np.ndarray:
    """A weight for each action that falls with its distance from the best, and for the best, from the second.

    It depends on the observation alone, so it moves the network's effort without biasing what it estimates.

    >>> closeness(np.array([[0.0], [-1.0], [-3.0]])).ravel().round(2)
    array([0.33, 0.33, 0.14])
    """
    gaps = values.max(axis=0) - values
    margins = np.where(gaps > 0, gaps, np.inf).min(axis=0)
    # Margins alone would set too fine a scale where some actions are twins, and the others would never be corrected.
    behind = gaps[(gaps > 0) & (gaps < np.inf)]
    if not len(behind):
        return np.ones_like(values)
    usual = _CLOSE * np.partition(behind, place := int(_CONTENDERS * len(behind)))[place]
    return usual / (usual + np.maximum(gaps, np.where(margins < np.inf, margins, 0)))


Values = TableValues | NetworkValues
