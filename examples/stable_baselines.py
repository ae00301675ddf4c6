"""Train the grid game's defender with Stable-Baselines3, and evaluate it in semnet.

Needs: pip install "semnet[gymnasium]" stable-baselines3
"""

from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecNormalize

import semnet as sn
from semnet.envs import gymnasium_env, wrap_policy
from semnet.games import grid
from semnet.solvers import LevelK

game = grid.game()

# The attacker plays level 0. Voltages differ by hundredths, so the network needs them scaled.
env = VecNormalize(make_vec_env(lambda: gymnasium_env(game, "defender"), n_envs=16, seed=1), gamma=0.9)
model = PPO("MlpPolicy", env, gamma=0.9, n_steps=128, batch_size=256, learning_rate=1e-3, seed=1).learn(60_000)

defenders = {
    "level 0": game.level0()["move"],
    "PPO": wrap_policy(game, "defender", lambda batch: model.predict(env.normalize_obs(batch), deterministic=True)[0]),
    "level 1": sn.solve(game, LevelK(1), seed=0).policy("move", level=1),
}
for name, policy in defenders.items():
    found = sn.evaluate(game, {"defender": policy}, episodes=5_000, seed=1234)["defender"]
    print(f"{name:8} {found.value:8.2f} +/- {found.stderr:.2f}")
