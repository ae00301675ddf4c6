"""Learning a real action: Newton steps from actions tried near the policy's own, and jumps to better ones far away.

Arrays have a row per number of the action or per action tried, and a column per visit. Actions are measured in
spreads from the centre, so a bounded one runs from -1 to 1.
"""

from dataclasses import replace

import numpy as np

from semnet.compiler.regression import BATCH, Forward
from semnet.engine.trajectories import simulate
from semnet.errors import SolverError
from semnet.model.checks import is_bounded
from semnet.model.domains import Domain
from semnet.model.spaces import Real
from semnet.policies import Network, Policy
from semnet.policies.actor import ActorPolicy, actor_inputs
from semnet.solvers.continuous.smoothing import Smoother
from semnet.solvers.continuous.trials import MIDDLE, OWN
from semnet.solvers.sarsa.fitting import Fit
from semnet.solving.method import Task

_WIDEST, _NARROWEST = 0.4, 0.01
"""The range of the distance at which near actions are tried."""
_NARROWING, _WIDENING = 0.8, 1.3
_CLEAR, _UNCLEAR = 3.5, 1.5
"""In standard errors of the curvature: above the first that distance narrows, and below the second it widens."""
_TRUST = 2.0
"""The longest expected Newton step, in such distances."""
_DAMPING, _LEAST_DAMPING = 0.6, 0.3
_FAR_ACTIONS, _FAR_VISITS = 16, 1024
_MOST_COUPLED, _FLATTEST = 8, 0.01
"""Up to so many numbers, pairs of them are tried together. No direction counts as flatter than this share."""
_RATE, _STEPS = 0.02, 400
_SCALE_STAGES = 2000
_DRIFT, _SHRINKING = 3.0, 0.85
_FURTHEST = 1e15


def _units(task: Task, domain: Domain) -> tuple[tuple[float, ...], tuple[float, ...]]:
    """The centre and spread of each number: from its bounds, or else from the player's play so far."""
    slots = domain.actions.slots
    played = np.zeros((1, len(slots)))
    if not is_bounded(domain.actions):
        name, episodes = domain.decision, max(8, _SCALE_STAGES // task.game.horizon)
        record = simulate(task.game, task.believed, episodes=episodes, seed=task.seed, nodes=[name], purpose="scale")
        played = record.codes[name][record.played]
    centres, spreads = [], []
    for (low, high, _), column in zip(slots, played.T, strict=True):
        bounded, mean, sd = is_bounded(Real(low, high)), float(column.mean()), float(column.std())
        centres.append(low / 2 + high / 2 if bounded else mean)
        spreads.append((high / 2 - low / 2 if bounded else 2 * sd if sd > 1e-9 * abs(mean) else abs(mean)) or 1.0)
    return tuple(centres), tuple(spreads)


def _scattered(count: int, size: int) -> np.ndarray:
    """A Latin hypercube from -1 to 1 that reaches both ends of every axis, a row per point."""
    rng = np.random.default_rng(0)
    return np.array([rng.permutation(np.linspace(-1, 1, count)) for _ in range(size)]).T


class Actor:
    """Stands in for action values where actions are real.

    At each visit it tries its own action, the middle of the near ones, a near one to either side on each axis, one
    for each pair of axes, and at some visits also the far ones.
    The hidden layers learn by gradient steps, and the last by a `Smoother`.
    """

    def __init__(self, task: Task, domain: Domain, rng: np.random.Generator) -> None:
        self._space, self._size = domain.observations, len(domain.actions.slots)
        inputs = len(self._inputs(np.zeros((len(self._space.slots), 1))))
        self._far = _scattered(_FAR_ACTIONS * min(self._size, 3), self._size)
        self._pairs, axes = np.triu_indices(self._size * (self._size <= _MOST_COUPLED), 1), np.eye(self._size)
        self._directions = np.vstack([axes, -axes, axes[self._pairs[0]] + axes[self._pairs[1]]])
        self._near = 2 + len(self._directions)
        self.tries = self._near + len(self._far)
        self._features, self._prospects = (Fit(inputs, n, False, rng) for n in (self._size, len(self._far)))
        network = replace(self._features.network, weights=self._features.network.weights.copy())
        trend = Network.of([(np.zeros((inputs, self._size)), np.zeros(self._size))], network.shift, network.scale)
        self.policy = ActorPolicy(domain, trend, network, *_units(task, domain))
        self._forwards = Forward(trend), Forward(network)
        self._centre, self._spread = (np.array(part)[:, None] for part in (self.policy.centre, self.policy.spread))
        self._ends = np.array([slot[:2] for slot in domain.actions.slots]).T[..., None]
        self._bounded = np.array([[is_bounded(Real(*slot[:2]))] for slot in domain.actions.slots])
        with np.errstate(over="ignore"):
            self._low, self._high = (self._ends - self._centre) / self._spread
        self.affine = False
        self.table = np.zeros((self.tries, 3 * self._size))
        self._width = np.full((self._size, 1), _WIDEST)
        self._reach = np.ones((self._size, 1))
        self._publish()

    def _inputs(self, observations: np.ndarray) -> np.ndarray:
        return np.array(actor_inputs(self._space, list(observations), np.zeros(observations.shape[1])), dtype=float)

    def _publish(self) -> None:
        """Write the trials where kernels read them."""
        low, high, offset = self.table.reshape(self.tries, self._size, 3).transpose(2, 0, 1)
        step = self._spread * self._width
        low[:], high[:] = (self._ends[0] + step).T, (self._ends[1] - step).T
        low[OWN], high[OWN] = self._ends[..., 0]
        offset[MIDDLE + 1 : self._near] = self._directions * step.T
        low[self._near :] = high[self._near :] = (self._centre + self._spread * self._reach * self._far.T).T

    def calibrate(self, observations: np.ndarray) -> None:
        for fit in (self._features, self._prospects):  # The policy's networks share the first one's scaling.
            fit.calibrate(self._inputs(observations))

    def rescale(self, observations: np.ndarray) -> None:
        """Fit the reach of unbounded actions to play without exploration, which would else feed its own growth."""
        own, _ = self._actions(self._inputs(observations))
        reach = np.maximum(_SHRINKING * self._reach, 2 * _root_mean_square(own))
        self._reach = np.where(self._bounded, 1, reach.clip(1 / _FURTHEST))
        if not self._reach.max() < _FURTHEST:
            raise SolverError(f"The action of {self.policy.domain.decision!r} grows without limit. Give it bounds.")
        self._publish()

    def _has_moved(self, inputs: np.ndarray) -> bool:
        """Whether play has left the scale that the networks were set for, as when it learns to steady a system."""
        network = self.policy.network
        standard = (inputs - network.shift[:, None]) * network.scale[:, None]
        spread = standard.std(axis=1)
        return bool((np.abs(standard.mean(axis=1)) > _DRIFT).any() or (abs(np.log(spread[spread > 1e-9])) > 1).any())

    def _actions(self, inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The policy's actions, and the closest ones that have room for a near action to either side."""
        own = (self._forwards[0](inputs) + self._forwards[1](inputs)).clip(self._low, self._high)
        return own, own.clip(self._low + self._width, self._high - self._width)

    def trials(self, observations: np.ndarray) -> np.ndarray:
        """Which trials are worth playing at each visit."""
        own, middle = self._actions(self._inputs(observations))
        tried = np.ones((self.tries, own.shape[1]), dtype=bool)
        tried[MIDDLE] = (own != middle).any(axis=0)
        far = 0 if self.affine else min(max(_FAR_VISITS, own.shape[1] // 16), own.shape[1] // 4)
        tried[self._near :, far:] = False
        return tried

    def choices(self, observations: np.ndarray, legal: np.ndarray) -> np.ndarray:
        return np.arange(len(legal))[:, None] == OWN

    def learn(self, observations: np.ndarray, advantages: np.ndarray, legal: np.ndarray, pace: float) -> None:
        inputs = self._inputs(observations)
        own, middle = self._actions(inputs)
        if self._has_moved(inputs):
            self.calibrate(observations)
        # The size of the rewards drops out here, so that no square of them can overflow.
        advantages = advantages / (np.abs(advantages).max() or 1)
        up, down, both = np.split(advantages[2 : self._near] - advantages[MIDDLE], [self._size, 2 * self._size])
        twists = up[self._pairs[0]] + up[self._pairs[1]] - both
        slopes, bends = (up - down) / 2, -(up + down)
        damping = (_DAMPING if self._size <= _MOST_COUPLED else 1.5 / self._size) * min(
            1, max(_LEAST_DAMPING, 10 * pace)
        )
        smoother = self._smoother(inputs)
        steps, moves = self._newton(smoother, slopes, bends, twists, (own - middle) / self._width)
        targets = own + damping * self._width * steps
        if not self.affine:
            jumps, landings = self._jumps(inputs, advantages[self._near :], legal[-1], pace)
            targets = np.where(jumps & (np.abs(landings - own) > self._width).any(axis=0), landings, targets)
        self._follow(smoother, inputs, targets, pace)
        self._adapt(slopes, bends, (own + self._width * moves).clip(self._low, self._high) - own)
        self._publish()

    def _newton(
        self, smoother: Smoother, slopes: np.ndarray, bends: np.ndarray, twists: np.ndarray, offsets: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each visit's own noisy step, and the step expected at its observation, in widths.

        A step is linear in the returns, so it is unbiased. Its curvature is raised wherever that is in doubt.
        """
        slope, bend = np.split(smoother.smoothed(np.vstack([slopes, bends]).T).T, 2)
        doubt = 2 * (_error(bends) + _error(slopes)) + 1e-12
        least = 0.3 * np.maximum(bends.mean(axis=1, keepdims=True), _root_mean_square(slope) / _TRUST)
        curvature = np.maximum(np.maximum(bend, np.abs(slope) / _TRUST), least) + doubt
        back = offsets * bend.clip(0)
        root, uncouple = np.sqrt(curvature), self._uncoupling(twists, curvature.mean(axis=1))
        noisy, expected = (uncouple @ ((each - back) / root) / root for each in (slopes, slope))
        excess = np.maximum(np.abs(expected).max(axis=0) / (_TRUST + 1), 1)
        return noisy / excess, expected / excess

    def _uncoupling(self, twists: np.ndarray, curvatures: np.ndarray) -> np.ndarray:
        """The inverse of the mean matrix of second derivatives, scaled to a diagonal of ones."""
        if not len(twists):
            return np.eye(self._size)
        scales, matrix = np.sqrt(curvatures[self._pairs[0]] * curvatures[self._pairs[1]]), np.eye(self._size)
        matrix[self._pairs] = twists.mean(axis=1) / scales
        values, axes = np.linalg.eigh(matrix, UPLO="U")
        return axes / np.maximum(np.abs(values), _FLATTEST + 2 * (_error(twists)[:, 0] / scales).max()) @ axes.T

    def _jumps(
        self, inputs: np.ndarray, advantages: np.ndarray, tried: np.ndarray, pace: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """Where a far action promises more, and which. The promise must hold at visits that it was not fitted to."""
        fitted, held_out = np.array_split(np.flatnonzero(tried), 2)
        targets = advantages[:, fitted]
        self._prospects.update(inputs[:, fitted], targets, np.ones(targets.shape), 12, _RATE * max(pace, 0.2))
        promises = self._prospects.predict(inputs[:, held_out])
        best = promises.max(axis=0)
        bar = best[best > 0].mean() / 2 if (best > 0).any() else np.inf
        gains = advantages[promises.argmax(axis=0), held_out][None, best > bar]
        if gains.size < 8 or gains.mean() <= 3 * _error(gains).item():
            return np.array(False), np.array(0.0)
        promises = self._prospects.predict(inputs)
        landings = self._far[promises.argmax(axis=0)].T * self._reach
        return promises.max(axis=0) > bar, landings.clip(self._low, self._high)

    def _smoother(self, inputs: np.ndarray) -> Smoother:
        """Its features were learned from earlier batches, so they have not fitted this one's noise."""
        network = self._features.network
        standard = signal = ((inputs.T - network.shift) * network.scale).astype(np.float32)
        for matrix, bias in network.layers[:-1]:
            signal = signal @ matrix
            np.maximum(np.add(signal, bias, out=signal), 0, out=signal)
        return Smoother(standard, 0 * signal if self.affine else signal)

    def _follow(self, smoother: Smoother, inputs: np.ndarray, targets: np.ndarray, pace: float) -> None:
        """Make the policy the smooth function that is closest to the targets, and learn features for the next."""
        trend, network = self.policy.trend, self.policy.network
        network.weights[:] = self._features.network.weights
        fitted = smoother.coefficients(targets.T)
        (slopes, constant), (last, bias) = trend.layers[0], network.layers[-1]
        constant[:], slopes[:], last[:], bias[:] = fitted[0], fitted[1 : 1 + len(inputs)], fitted[1 + len(inputs) :], 0
        if not self.affine:
            inputs, targets = inputs[:, : _STEPS * BATCH], targets[:, : _STEPS * BATCH]
            self._features.update(inputs, targets, np.ones_like(targets), _STEPS * BATCH / len(inputs.T), _RATE * pace)

    def _adapt(self, slopes: np.ndarray, bends: np.ndarray, moves: np.ndarray) -> None:
        """Try nearer actions while their curvature stands out from the noise, and the policy has little way to go."""
        bend, error = np.abs(bends.mean(axis=1, keepdims=True)), _error(bends) + _error(slopes)
        travelling = _root_mean_square(moves) > self._width
        factor = np.where(bend > _CLEAR * error, _NARROWING, 1.0)
        factor[travelling | (bend <= _UNCLEAR * error)] = _WIDENING
        self._width = (self._width * factor).clip(_NARROWEST * self._reach.clip(0, 1), _WIDEST * self._reach)

    def frozen(self) -> Policy:
        trend, network = (
            Network.of(n.layers, n.shift.copy(), n.scale.copy()) for n in (self.policy.trend, self.policy.network)
        )
        return replace(self.policy, trend=trend, network=network)


def _root_mean_square(rows: np.ndarray) -> np.ndarray:
    return np.sqrt((rows**2).mean(axis=1, keepdims=True))


def _error(rows: np.ndarray) -> np.ndarray:
    """The standard error of each row's mean."""
    return rows.std(axis=1, keepdims=True) / np.sqrt(rows.shape[1])
