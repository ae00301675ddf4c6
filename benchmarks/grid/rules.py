"""The grid game at its default parameters, written once for NumPy, JAX and plain floats.

`xp` is the array namespace. Taps and settings are whole numbers held as floats, so that no stage converts types.
"""

from typing import Any, NamedTuple

Array = Any

HORIZON = 100
R = X = 0.03
P3 = 1.0
Q3_MAX = 1.0
LOAD_LOW, LOAD_HIGH = 1.35, 1.5
EPS = 0.05
THETA = 0.07

LOWEST_V1, TAP_STEP, TOP_TAP = 0.9, 0.02, 10.0
TOP_SETTING = 5.0
Q3_STEP = Q3_MAX / TOP_SETTING
STRIKE_PUSH = 1000.0
MEMORY_WEIGHT = 0.2
MOVES = (-1, 0, 1)

# Learners see (observation - centre) / spread.
OBSERVATION_CENTRE = (1.03, 1.0, 1.02, 0.425, 0.7, 0.0, 0.0)
OBSERVATION_SPREAD = (0.03, 0.03, 0.04, 0.1, 0.6, 0.5, 0.5)
# Adding this to a learner's rewards puts good play's values near zero, where a new network starts.
REWARD_SHIFT = 0.1


class Grid(NamedTuple):
    """The feeder at the end of a stage."""

    tap: Array
    setting: Array
    v2: Array
    v3: Array


class Watched(NamedTuple):
    """The feeder, with the rest of what a level-1 defender's observation needs."""

    grid: Grid
    load: Array
    tap_memory: Array
    response_memory: Array


def power_flow(tap: Array, setting: Array, load: Array) -> Grid:
    # V2 = V1 - r (p2 - p3) - x (p2 / 2 - q3), with the constants gathered to save passes over the arrays.
    lift = (X * Q3_STEP) * setting
    v2 = TAP_STEP * tap - (R + X / 2) * load + lift + (LOWEST_V1 + R * P3)
    return Grid(tap, setting, v2, v2 + lift + R * P3)


def start(zeros: Array) -> Watched:
    """The values before stage 0, with the shape and type of `zeros`."""
    load = zeros + (LOAD_LOW + LOAD_HIGH) / 2
    return Watched(power_flow(zeros + TOP_TAP / 2, zeros, load), load, zeros, zeros)


def level0_move(xp: Any, grid: Grid) -> Array:
    """The tap move that brings (V2 + V3) / 2 closest to 1."""
    return xp.clip(xp.rint((2 - grid.v2 - grid.v3) * (0.5 / TAP_STEP)), -1.0, 1.0)


def level0_setting(xp: Any, grid: Grid) -> Array:
    """Drift and strike."""
    # The two extreme settings put V2 - 1 at centre +- x q3_max, so the farther one has the sign of centre.
    centre = grid.v2 - 1 - (X * Q3_STEP) * grid.setting
    strikes = abs(centre) > THETA - X * Q3_MAX
    # A strike is a push far past the end, which needs no branch.
    drifted = grid.setting + (grid.v2 < 1) - (grid.v2 >= 1)
    return xp.clip(drifted + strikes * centre * STRIKE_PUSH, -TOP_SETTING, TOP_SETTING)


def step(xp: Any, grid: Grid, move: Array, load: Array) -> Grid:
    """One stage against the level-0 attacker."""
    return power_flow(xp.clip(grid.tap + move, 0.0, TOP_TAP), level0_setting(xp, grid), load)


def defender_reward(grid: Grid) -> Array:
    return ((grid.v2 - 1) ** 2 + (grid.v3 - 1) ** 2) * (-1 / EPS**2)


def attacker_reward(grid: Grid) -> Array:
    return abs(grid.v2 - 1) > EPS


def watched_step(xp: Any, before: Watched, move: Array, load: Array) -> Watched:
    """`step`, keeping the defender's memories up to date."""
    grid = step(xp, before.grid, move, load)
    tap_sign = grid.tap - before.grid.tap
    response = tap_sign * xp.sign(grid.v3 - before.grid.v3)
    return Watched(
        grid,
        load,
        (1 - MEMORY_WEIGHT) * before.tap_memory + MEMORY_WEIGHT * tap_sign,
        (1 - MEMORY_WEIGHT) * before.response_memory + MEMORY_WEIGHT * response,
    )


def observe(state: Watched) -> tuple[Array, ...]:
    """V1, V2, V3, P1, Q1 and the two memories."""
    grid = state.grid
    return (
        LOWEST_V1 + TAP_STEP * grid.tap,
        grid.v2,
        grid.v3,
        state.load - P3,
        state.load / 2 - Q3_STEP * grid.setting,
        state.tap_memory,
        state.response_memory,
    )
