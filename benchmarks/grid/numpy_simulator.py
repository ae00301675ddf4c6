"""Simulate level 0 against level 0 in hand-vectorised NumPy.

The stage restates `rules.step` with in-place operations, because temporary arrays cost NumPy a third of its speed.
"""

import numpy as np

from . import batches, rules
from .rules import EPS, LOAD_HIGH, LOAD_LOW, LOWEST_V1, P3, Q3_MAX, Q3_STEP, TAP_STEP, THETA, TOP_SETTING, TOP_TAP, R, X


def episode_totals(generator: np.random.Generator, size: int, dtype: type) -> tuple[np.ndarray, np.ndarray]:
    tap, setting, v2, v3 = rules.start(np.zeros(size, dtype)).grid
    error2, error3, lift = v2 - 1, v3 - 1, X * Q3_STEP * setting
    squares, violations = np.zeros(size, dtype), np.zeros(size, np.int8)
    work, distance, flag = np.empty(size, dtype), np.empty(size, dtype), np.empty(size, bool)
    flag_as_number = flag.view(np.int8)

    for _ in range(rules.HORIZON):
        # The defender's move.
        np.add(error2, error3, out=work)
        work *= -0.5 / TAP_STEP
        tap += np.rint(work, out=work).clip(-1, 1, out=work)
        tap.clip(0, TOP_TAP, out=tap)

        # The attacker's strike, as a push far past the end, and its drift.
        np.subtract(error2, lift, out=work)
        work *= np.greater(np.abs(work, out=distance), THETA - X * Q3_MAX, out=flag)
        work *= rules.STRIKE_PUSH
        setting += work
        np.less(error2, 0, out=flag)
        flag_as_number += flag_as_number
        flag_as_number -= 1
        setting += flag_as_number
        setting.clip(-TOP_SETTING, TOP_SETTING, out=setting)

        # The load and the power flow.
        generator.random(dtype=dtype, out=error2)
        error2 *= -(R + X / 2) * (LOAD_HIGH - LOAD_LOW)
        error2 += LOWEST_V1 - 1 + R * P3 - (R + X / 2) * LOAD_LOW
        error2 += np.multiply(tap, TAP_STEP, out=work)
        error2 += np.multiply(setting, X * Q3_STEP, out=lift)
        np.add(error2, lift, out=error3)
        error3 += R * P3

        # The rewards.
        squares += np.square(error2, out=work)
        np.greater(work, EPS**2, out=flag)
        violations += flag_as_number
        squares += np.square(error3, out=work)

    return squares / -(EPS**2), violations


def mean_rewards(
    episodes: int, seed: int = 0, *, dtype: type = np.float64, batch: int = 65_536, threads: int = batches.CORES
) -> dict[str, float]:
    """Each player's mean total reward. Smaller batches contend for the GIL, and larger ones leave the cache."""

    def play(number: int, size: int) -> tuple[np.ndarray, np.ndarray]:
        return episode_totals(np.random.Generator(np.random.SFC64([seed, number])), size, dtype)

    return batches.mean_rewards(play, episodes, batch, threads)
