"""Learn the level-1 defender with Stable-Baselines3's DQN on a Gymnasium environment."""

import copy
import time
from collections.abc import Iterator
from functools import partial
from types import SimpleNamespace
from typing import Any, NamedTuple

import gymnasium
import numpy as np
import torch
from stable_baselines3 import DQN
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.vec_env import DummyVecEnv

from . import rules
from .scoring import Checkpoint

CENTRE, SPREAD = np.array(rules.OBSERVATION_CENTRE), np.array(rules.OBSERVATION_SPREAD)

# NumPy's functions are several times slower than these on single numbers.
SCALARS = SimpleNamespace(clip=lambda x, low, high: min(max(x, low), high), sign=lambda x: (x > 0) - (x < 0))


class Settings(NamedTuple):
    """Defaults are the best of those tried for the time to 99% of the gain, on seeds from 100 up."""

    environments: int = 16
    train_frequency: int = 1
    batch: int = 128
    hidden: tuple[int, ...] = (64, 64)
    learning_rate: float = 0.01
    discount: float = 0.9
    target_interval: int = 128
    final_exploration: float = 0.3
    exploration_steps: int = 2000
    reward_floor: float = -3.0
    buffer: int = 100_000
    steps_per_checkpoint: int = 256
    steps: int = 100_000


TUNED = Settings()


def scaled(observations: rules.Array) -> np.ndarray:
    return ((observations - CENTRE) / SPREAD).astype(np.float32)


class DefenderEnv(gymnasium.Env):
    """The defender's side of the game against the level-0 attacker."""

    def __init__(self, reward_floor: float) -> None:
        self.observation_space = gymnasium.spaces.Box(-10.0, 10.0, CENTRE.shape)
        self.action_space = gymnasium.spaces.Discrete(len(rules.MOVES))
        self.reward_floor = reward_floor

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[np.ndarray, dict]:
        super().reset(seed=seed)
        self.state = rules.start(0.0)
        self.loads = self.np_random.uniform(rules.LOAD_LOW, rules.LOAD_HIGH, rules.HORIZON).tolist()
        return scaled(rules.observe(self.state)), {}

    def step(self, action: int) -> tuple[np.ndarray, float, bool, bool, dict]:
        self.state = rules.watched_step(SCALARS, self.state, rules.MOVES[action], self.loads.pop())
        reward = max(rules.defender_reward(self.state.grid), self.reward_floor) + rules.REWARD_SHIFT
        return scaled(rules.observe(self.state)), reward, False, not self.loads, {}


def greedy_moves(network: torch.nn.Module, observations: np.ndarray) -> np.ndarray:
    with torch.no_grad():
        return network(torch.from_numpy(scaled(observations))).argmax(-1).numpy() - 1


def build(seed: int, settings: Settings) -> DQN:
    model = DQN(
        "MlpPolicy",
        DummyVecEnv([partial(DefenderEnv, settings.reward_floor)] * settings.environments),
        learning_rate=settings.learning_rate,
        buffer_size=settings.buffer,
        learning_starts=settings.batch,
        batch_size=settings.batch,
        gamma=settings.discount,
        train_freq=settings.train_frequency,
        target_update_interval=settings.target_interval,
        policy_kwargs={"net_arch": list(settings.hidden), "optimizer_kwargs": {"fused": True}},
        seed=seed,
        device="cpu",
    )
    # Each call of `learn` restarts the progress that the built-in schedule follows, so count steps instead.
    model.exploration_schedule = lambda _: max(
        settings.final_exploration, 1 - model.num_timesteps / settings.exploration_steps
    )
    model.set_logger(Logger(folder=None, output_formats=[]))
    return model


def checkpoints(seed: int, settings: Settings = TUNED) -> Iterator[Checkpoint]:
    """Train, yielding the seconds spent so far and the greedy policy. Building the model is not timed."""
    model = build(seed, settings)
    seconds = 0.0
    while model.num_timesteps < settings.steps:
        threads = torch.get_num_threads()
        torch.set_num_threads(1)  # A second thread slows a network this small.
        resumed = time.perf_counter()
        model.learn(settings.steps_per_checkpoint, reset_num_timesteps=False, log_interval=None)
        seconds += time.perf_counter() - resumed
        torch.set_num_threads(threads)
        yield seconds, partial(greedy_moves, copy.deepcopy(model.q_net))
