"""The reward still to come from a state, which stands in for the rest of an episode when a rollout is cut short."""

from collections.abc import Mapping

import numpy as np

from semnet.engine.stage import STAGE, Layout
from semnet.model.spaces import Product
from semnet.solvers.sarsa.fitting import Fit, Replay, inputs_of, passes_over

_RATE, _PASSES, _REPLAYING_PASSES, _RECALL = 0.025, 5, 8, 0.5


class Critic:
    """It sees the whole state and the time that is left, so what a player cannot observe biases no return."""

    def __init__(
        self,
        layout: Layout,
        states: np.ndarray,
        rng: np.random.Generator,
        seen: Mapping[str, range] | None = None,
        *,
        replays: bool = False,
    ) -> None:
        seen = layout.rows if seen is None else seen
        self._horizon, self._rows = layout.game.horizon, [row for rows in seen.values() for row in rows]
        self._space = Product(*map(layout.game.space, seen))
        inputs = self._inputs(states)
        self._replays = replays
        self._fit, self._replay = Fit(len(inputs), 1, False, rng), Replay(_RECALL * replays, rng)
        self._fit.calibrate(inputs)

    def _inputs(self, states: np.ndarray) -> np.ndarray:
        left = np.maximum(self._horizon - states[STAGE], 1)
        return np.vstack([inputs_of(self._space, states[self._rows]), left, 1 / np.sqrt(left)])

    def predict(self, states: np.ndarray) -> np.ndarray:
        """The estimate for each column, which is 0 once its episode is over."""
        with np.errstate(all="ignore"):  # The state of a finished episode may hold anything.
            return np.where(states[STAGE] < self._horizon, self._fit.predict(self._inputs(states))[0], 0)

    def forget_batches(self) -> None:
        self._replay.forget()

    def learn(self, states: np.ndarray, returns: np.ndarray, pace: float) -> None:
        inputs, targets = self._replay.mixed(self._inputs(states), returns[None])
        passes = passes_over(len(returns), _REPLAYING_PASSES) if self._replays else _PASSES
        self._fit.update(inputs, targets, np.ones(targets.shape), passes * len(returns) / targets.size, _RATE * pace)
