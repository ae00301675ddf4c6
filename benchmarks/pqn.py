"""Parallel Q-learning (PQN), hand-written in JAX, for any game of one player with finite actions."""

import time
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

Layers = list[dict[str, jax.Array]]
Checkpoint = tuple[float, Callable[[np.ndarray], np.ndarray]]
"""Seconds of training so far, and the policy they bought, from rows of raw observations to positions of actions."""


class Environment(NamedTuple):
    """A batch of episodes. `step(state, action, uniform)` gives the next state, the reward and whether play stopped."""

    start: Callable[[jax.Array], Any]
    observe: Callable[[Any, jax.Array], tuple]
    step: Callable[[Any, jax.Array, jax.Array], tuple]
    actions: int
    horizon: int
    centre: tuple[float, ...]
    spread: tuple[float, ...]
    sees_clock: bool = True
    legal: Callable[[jax.Array], jax.Array] | None = None


class Settings(NamedTuple):
    """Defaults come from a random search on the grid game, for the time to 99% of the gain, on seeds from 100 up."""

    environments: int = 32
    rollout: int = 8
    minibatches: int = 2
    hidden: tuple[int, ...] = (32, 32)
    learning_rate: float = 0.04
    final_learning_rate: float = 0.01
    learning_rate_updates: int = 200
    discount: float = 0.9
    trace: float = 0.3
    final_exploration: float = 0.1
    exploration_updates: int = 5
    reward_floor: float = -jnp.inf
    reward_shift: float = 0.0
    reward_scale: float = 1.0
    updates_per_checkpoint: int = 5
    updates: int = 2000


class Run(NamedTuple):
    layers: Layers
    optimiser_state: optax.OptState
    state: Any
    stage: jax.Array
    updates: jax.Array
    key: jax.Array


def q_values(layers: Layers, x: jax.Array) -> jax.Array:
    *hidden, output = layers
    for layer in hidden:
        x = jax.nn.standardize(x @ layer["weight"] + layer["bias"])
        x = jax.nn.relu(x * layer["scale"] + layer["shift"])
    return x @ output["weight"] + output["bias"]


def scaled(game: Environment, observations: jax.Array) -> jax.Array:
    return (observations - jnp.array(game.centre)) / jnp.array(game.spread)


def legal_values(game: Environment, layers: Layers, observations: jax.Array) -> jax.Array:
    q = q_values(layers, scaled(game, observations))
    return jnp.where(game.legal(observations), q, -jnp.inf) if game.legal else q


@partial(jax.jit, static_argnums=0)
def greedy(game: Environment, layers: Layers, observations: jax.Array) -> jax.Array:
    return legal_values(game, layers, observations).argmax(-1)


def at_random(game: Environment, observations: jax.Array, uniform: jax.Array) -> jax.Array:
    """Any legal action. The legal actions must be the first ones."""
    count = game.legal(observations).sum(-1) if game.legal else game.actions
    return (uniform * count).astype(int).clip(max=count - 1)


def optimiser(settings: Settings) -> optax.GradientTransformation:
    steps = settings.learning_rate_updates * settings.minibatches
    rate = optax.linear_schedule(settings.learning_rate, settings.final_learning_rate, steps)
    return optax.flatten(optax.chain(optax.clip_by_global_norm(10.0), optax.adam(rate)))


def begin(game: Environment, settings: Settings, seed: int) -> Run:
    key, *layer_keys = jax.random.split(jax.random.key(seed), len(settings.hidden) + 1)
    layers, inputs = [], len(game.centre)
    for layer_key, width in zip(layer_keys, settings.hidden, strict=True):
        weight = jax.random.normal(layer_key, (inputs, width)) / inputs**0.5
        layers.append({"weight": weight, "bias": jnp.zeros(width), "scale": jnp.ones(width), "shift": jnp.zeros(width)})
        inputs = width
    layers.append({"weight": jnp.zeros((inputs, game.actions)), "bias": jnp.zeros(game.actions)})
    # Staggered clocks put the opening stages in every rollout.
    stage = jnp.arange(settings.environments) * game.horizon // settings.environments
    state = game.start(jax.random.uniform(jax.random.fold_in(key, 2), (settings.environments,)))
    return Run(layers, optimiser(settings).init(layers), state, stage, jnp.int32(0), key)


def update(game: Environment, settings: Settings, run: Run) -> Run:
    """Play one rollout, then take one pass over its lambda-returns."""
    key, play_key = jax.random.split(run.key)
    exploration = optax.linear_schedule(1.0, settings.final_exploration, settings.exploration_updates)(run.updates)

    def play(carry: tuple, uniforms: jax.Array) -> tuple[tuple, tuple]:
        state, stage = carry
        coin, chance = uniforms
        seen = jnp.stack(game.observe(state, stage), axis=-1)
        q = legal_values(game, run.layers, seen)
        # Given that it falls below the exploration rate, the coin is again uniform.
        action = jnp.where(coin < exploration, at_random(game, seen, coin / exploration), q.argmax(-1))
        state, reward, stopped = game.step(state, action, chance)
        reward = (jnp.maximum(reward, settings.reward_floor) + settings.reward_shift) * settings.reward_scale
        ended = stopped | (stage + 1 == game.horizon)
        state = jax.tree.map(partial(jnp.where, ended), game.start(chance), state)
        return (state, jnp.where(ended, 0, stage + 1)), (scaled(game, seen), action, reward, q.max(-1), ended)

    uniforms = jax.random.uniform(play_key, (settings.rollout, 2, settings.environments))
    (state, stage), (seen, actions, rewards, values, ended) = jax.lax.scan(play, (run.state, run.stage), uniforms)

    def look_back(ahead: jax.Array, played: tuple) -> tuple[jax.Array, jax.Array]:
        reward, value, end = played
        # A time limit that is not observed is no terminal state: the last value stands in for the next.
        target = reward + settings.discount * jnp.where(end, 0.0 if game.sees_clock else value, ahead)
        return settings.trace * target + (1 - settings.trace) * value, target

    last_value = legal_values(game, run.layers, jnp.stack(game.observe(state, stage), axis=-1)).max(-1)
    _, targets = jax.lax.scan(look_back, last_value, (rewards, values, ended), reverse=True)

    def loss(layers: Layers, x: jax.Array, action: jax.Array, target: jax.Array) -> jax.Array:
        chosen = (q_values(layers, x) * jax.nn.one_hot(action, game.actions)).sum(-1)
        return optax.l2_loss(chosen, target).mean()

    def descend(carry: tuple, minibatch: tuple) -> tuple[tuple, None]:
        layers, optimiser_state = carry
        change, optimiser_state = optimiser(settings).update(jax.grad(loss)(layers, *minibatch), optimiser_state)
        return (optax.apply_updates(layers, change), optimiser_state), None

    def deal(array: jax.Array) -> jax.Array:
        # Environments are independent, so splitting by environment needs no shuffle.
        return array.swapaxes(0, 1).reshape(settings.minibatches, -1, *array.shape[2:])

    minibatches = deal(seen), deal(actions), deal(targets)
    (layers, optimiser_state), _ = jax.lax.scan(descend, (run.layers, run.optimiser_state), minibatches)
    return Run(layers, optimiser_state, state, stage, run.updates + 1, key)


def advance(game: Environment, settings: Settings, run: Run) -> Run:
    return jax.lax.fori_loop(0, settings.updates_per_checkpoint, lambda _, run: update(game, settings, run), run)


class Program(NamedTuple):
    begin: Callable[[int], Run]
    advance: Callable[[Run], Run]
    compile_seconds: float


@cache
def compiled(game: Environment, settings: Settings) -> Program:
    started = time.perf_counter()
    first = jax.jit(partial(begin, game, settings)).lower(0).compile()
    rest = jax.jit(partial(advance, game, settings)).lower(first(0)).compile()
    jax.block_until_ready(rest(first(0)))
    return Program(first, rest, time.perf_counter() - started)


def checkpoints(game: Environment, settings: Settings, seed: int) -> Iterator[Checkpoint]:
    """Train, yielding the seconds spent so far and the greedy policy. Compiling is left out."""
    program = compiled(game, settings)
    seconds, resumed = 0.0, time.perf_counter()
    run = program.begin(seed)
    for _ in range(settings.updates // settings.updates_per_checkpoint):
        run = jax.block_until_ready(program.advance(run))
        seconds += time.perf_counter() - resumed
        yield seconds, lambda observations, layers=run.layers: np.asarray(greedy(game, layers, observations))
        resumed = time.perf_counter()
