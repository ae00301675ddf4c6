"""Learn the level-1 defender by parallel Q-learning (PQN), hand-written in JAX."""

import time
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from . import rules
from .scoring import Checkpoint

Layers = list[dict[str, jax.Array]]


class Settings(NamedTuple):
    """Defaults come from a random search for the time to 99% of the gain, on seeds from 100 up."""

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
    reward_floor: float = -0.3  # Unclipped, the cost of overshooting V1 = 1.06 keeps the learner at 1.04.
    updates_per_checkpoint: int = 5
    updates: int = 2000


class Run(NamedTuple):
    layers: Layers
    optimiser_state: optax.OptState
    state: rules.Watched
    stage: jax.Array
    updates: jax.Array
    key: jax.Array


# TUNED touches 99% soonest but falls back below it; STEADY takes a little longer and stays there.
TUNED = Settings()
STEADY = Settings(environments=64, minibatches=4, final_learning_rate=0.003, reward_floor=-1.0)
# PLAIN has usual settings and leaves the rewards as they are: a first attempt, before any search.
PLAIN = Settings(
    environments=128,
    minibatches=4,
    learning_rate=0.01,
    final_learning_rate=0.01,
    trace=0.65,
    exploration_updates=50,
    reward_floor=-jnp.inf,
)


def scaled(observations: jax.Array) -> jax.Array:
    return (observations - jnp.array(rules.OBSERVATION_CENTRE)) / jnp.array(rules.OBSERVATION_SPREAD)


def features(state: rules.Watched) -> jax.Array:
    return scaled(jnp.stack(rules.observe(state), axis=-1))


def q_values(layers: Layers, x: jax.Array) -> jax.Array:
    *hidden, output = layers
    for layer in hidden:
        x = jax.nn.standardize(x @ layer["weight"] + layer["bias"])
        x = jax.nn.relu(x * layer["scale"] + layer["shift"])
    return x @ output["weight"] + output["bias"]


@jax.jit
def greedy_moves(layers: Layers, observations: jax.Array) -> jax.Array:
    return q_values(layers, scaled(observations)).argmax(-1) - 1


def optimiser(settings: Settings) -> optax.GradientTransformation:
    steps = settings.learning_rate_updates * settings.minibatches
    rate = optax.linear_schedule(settings.learning_rate, settings.final_learning_rate, steps)
    return optax.flatten(optax.chain(optax.clip_by_global_norm(10.0), optax.adam(rate)))


def begin(settings: Settings, seed: int) -> Run:
    key, *layer_keys = jax.random.split(jax.random.key(seed), len(settings.hidden) + 1)
    layers, inputs = [], len(rules.OBSERVATION_CENTRE)
    for layer_key, width in zip(layer_keys, settings.hidden, strict=True):
        weight = jax.random.normal(layer_key, (inputs, width)) / inputs**0.5
        layers.append({"weight": weight, "bias": jnp.zeros(width), "scale": jnp.ones(width), "shift": jnp.zeros(width)})
        inputs = width
    layers.append({"weight": jnp.zeros((inputs, len(rules.MOVES))), "bias": jnp.zeros(len(rules.MOVES))})
    # Staggered clocks put the opening stages in every rollout.
    stage = jnp.arange(settings.environments) * rules.HORIZON // settings.environments
    state = rules.start(jnp.zeros(settings.environments))
    return Run(layers, optimiser(settings).init(layers), state, stage, jnp.int32(0), key)


def update(settings: Settings, run: Run) -> Run:
    """Play one rollout, then take one pass over its lambda-returns."""
    key, play_key = jax.random.split(run.key)
    exploration = optax.linear_schedule(1.0, settings.final_exploration, settings.exploration_updates)(run.updates)
    fresh = rules.start(jnp.zeros(settings.environments))

    def play(carry: tuple, uniforms: jax.Array) -> tuple[tuple, tuple]:
        state, stage = carry
        coin, load = uniforms
        seen = features(state)
        q = q_values(run.layers, seen)
        # Given that it falls below the exploration rate, the coin is again uniform.
        action = jnp.where(coin < exploration, (coin / exploration * 3).astype(int).clip(max=2), q.argmax(-1))
        state = rules.watched_step(jnp, state, action - 1, rules.LOAD_LOW + (rules.LOAD_HIGH - rules.LOAD_LOW) * load)
        reward = jnp.maximum(rules.defender_reward(state.grid), settings.reward_floor) + rules.REWARD_SHIFT
        stage = (stage + 1) % rules.HORIZON
        state = jax.tree.map(partial(jnp.where, stage == 0), fresh, state)
        return (state, stage), (seen, action, reward, q.max(-1), stage == 0)

    uniforms = jax.random.uniform(play_key, (settings.rollout, 2, settings.environments))
    (state, stage), (seen, actions, rewards, values, ended) = jax.lax.scan(play, (run.state, run.stage), uniforms)

    def look_back(ahead: jax.Array, played: tuple) -> tuple[jax.Array, jax.Array]:
        reward, value, end = played
        # The clock is not observed, so the time limit is no terminal state: the last value stands in for the next.
        target = reward + settings.discount * jnp.where(end, value, ahead)
        return settings.trace * target + (1 - settings.trace) * value, target

    last_value = q_values(run.layers, features(state)).max(-1)
    _, targets = jax.lax.scan(look_back, last_value, (rewards, values, ended), reverse=True)

    def loss(layers: Layers, x: jax.Array, action: jax.Array, target: jax.Array) -> jax.Array:
        chosen = (q_values(layers, x) * jax.nn.one_hot(action, len(rules.MOVES))).sum(-1)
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


def advance(settings: Settings, run: Run) -> Run:
    return jax.lax.fori_loop(0, settings.updates_per_checkpoint, lambda _, run: update(settings, run), run)


class Program(NamedTuple):
    begin: Callable[[int], Run]
    advance: Callable[[Run], Run]
    compile_seconds: float


@cache
def compiled(settings: Settings) -> Program:
    started = time.perf_counter()
    first = jax.jit(partial(begin, settings)).lower(0).compile()
    rest = jax.jit(partial(advance, settings)).lower(first(0)).compile()
    jax.block_until_ready(rest(first(0)))
    return Program(first, rest, time.perf_counter() - started)


def compile_seconds(settings: Settings = TUNED) -> float:
    """What compiling cost this process, once for all seeds. `checkpoints` leaves it out."""
    return compiled(settings).compile_seconds


def checkpoints(seed: int, settings: Settings = TUNED) -> Iterator[Checkpoint]:
    """Train, yielding the seconds spent so far and the greedy policy."""
    program = compiled(settings)
    seconds, resumed = 0.0, time.perf_counter()
    run = program.begin(seed)
    for _ in range(settings.updates // settings.updates_per_checkpoint):
        run = jax.block_until_ready(program.advance(run))
        seconds += time.perf_counter() - resumed
        yield seconds, lambda observations, layers=run.layers: np.asarray(greedy_moves(layers, observations))
        resumed = time.perf_counter()
