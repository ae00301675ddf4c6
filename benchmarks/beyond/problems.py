"""Two learning problems, each as semnet's game, as a JAX environment, and with an exact evaluator that uses neither."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from scipy import stats

import semnet as sn
from benchmarks import pqn
from tests import learning_games

from .jax_simulators import poisson_quantile

ROOM, ORDERS, RATE, INVENTORY_STAGES = 20, 11, 4.0, 30
OFFERS, SELLING_STAGES = 1000, 10


class Problem(NamedTuple):
    """`observations` has a row for each stage and state. `value` takes the probability of each action in each row."""

    game: sn.Game
    best: float
    observations: np.ndarray
    value: Callable[[np.ndarray], float]
    environment: pqn.Environment

    def gain(self, actions: np.ndarray) -> float:
        """The share of the way from level 0, which is uniform over the legal actions, to the optimum."""
        options, mask = np.eye(self.environment.actions), self.environment.legal
        legal = mask(self.observations) if mask else np.ones((len(actions), len(options)), bool)
        if not legal[np.arange(len(actions)), actions].all():
            raise ValueError("The policy chooses an illegal action.")
        level0 = self.value(legal / legal.sum(axis=1, keepdims=True))
        return (self.value(options[actions]) - level0) / (self.best - level0)


def rows(states: np.ndarray, stages: int) -> np.ndarray:
    return np.column_stack([np.tile(states, stages), np.repeat(np.arange(stages), len(states))]).astype(float)


def profit(shelved: jax.Array, order: jax.Array, left: jax.Array) -> jax.Array:
    return 3 * (shelved - left) - order - 2 * (order > 0) - 0.2 * left


def inventory() -> Problem:
    stock, order, demand = np.ogrid[: ROOM + 1, :ORDERS, :40]
    shelved, mass = np.minimum(stock + order, ROOM), stats.poisson.pmf(demand.ravel(), RATE)
    left = np.maximum(shelved - demand, 0)
    rewards, moves = profit(shelved, order, left) @ mass, mass @ np.eye(ROOM + 1)[left]

    def value(policy: np.ndarray) -> float:
        to_go = np.zeros(ROOM + 1)
        for chances in policy.reshape(INVENTORY_STAGES, ROOM + 1, ORDERS)[::-1]:
            to_go = (chances * (rewards + moves @ to_go)).sum(axis=1)
        return to_go[0]

    def step(stock: jax.Array, order: jax.Array, uniform: jax.Array) -> tuple:
        left = jnp.maximum(stock + order - poisson_quantile(uniform, RATE), 0)
        return left, profit(stock + order, order, left), False

    environment = pqn.Environment(
        start=jnp.zeros_like,
        observe=lambda stock, stage: (stock, stage),
        step=step,
        actions=ORDERS,
        horizon=INVENTORY_STAGES,
        centre=(5.0, 14.5),
        spread=(4.0, 8.7),
        legal=lambda seen: seen[:, :1] + np.arange(ORDERS) <= ROOM,
    )
    game, best = learning_games.inventory(INVENTORY_STAGES, ROOM, RATE)
    return Problem(game, best, rows(np.arange(ROOM + 1), INVENTORY_STAGES), value, environment)


def selling() -> Problem:
    offers = (np.arange(OFFERS) + 0.5) / OFFERS

    def value(policy: np.ndarray) -> float:
        to_go = 0.0
        for keep, sell in policy.reshape(SELLING_STAGES, OFFERS, 2).swapaxes(1, 2)[::-1]:
            to_go = (keep * to_go + sell * offers).mean()
        return to_go

    environment = pqn.Environment(
        start=lambda uniform: uniform,
        observe=lambda offer, stage: (offer, stage),
        step=lambda offer, sell, uniform: (uniform, offer * sell, sell == 1),
        actions=2,
        horizon=SELLING_STAGES,
        centre=(0.5, 4.5),
        spread=(0.29, 2.9),
    )
    game, best = learning_games.selling(SELLING_STAGES)
    return Problem(game, best, rows(offers, SELLING_STAGES), value, environment)
