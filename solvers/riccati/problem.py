"""What some players minimise, once the others' linear laws are put into the dynamics and the costs."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from semnet.linear import System
from semnet.solvers.riccati.algebraic import Equation

Laws = Mapping[str, np.ndarray]
"""[gain, offset] by decision, which gives the action from (x, 1). One that varies has a first axis for the stage."""


class Problem(NamedTuple):
    """`dynamics` and each of the `costs` are in z = (x, u, 1), where `blocks` has each player's part of u.

    Where another's law varies with the stage, they have a first axis for it.
    """

    system: System
    players: Sequence[str]
    blocks: Sequence[slice]
    dynamics: np.ndarray
    costs: Sequence[np.ndarray]

    @property
    def states(self) -> int:
        return self.dynamics.shape[-2]

    @property
    def inputs(self) -> int:
        return self.blocks[-1].stop

    @property
    def affine(self) -> bool:
        """Whether a best law may need an offset."""
        return any(map(np.count_nonzero, [self.dynamics[..., -1], *(cost[..., :-1, -1] for cost in self.costs)]))

    def equation(self, index: int) -> Equation:
        """The quadratic part of a player's problem over all of u, with the discount put into the dynamics."""
        system, dynamics = self.system, self.dynamics[:, :-1]
        if system.discount != 1:
            shift = system.rate / 2 * np.eye(*dynamics.shape) if system.continuous else 0.0
            dynamics = dynamics - shift if system.continuous else math.sqrt(system.discount) * dynamics
        return Equation(dynamics, self.costs[index][:-1, :-1], system.continuous)

    def lifted(self, index: int, stage: int) -> Equation:
        """A player's undiscounted problem in one stage, with (x, 1) as the state."""
        n, m = self.states, self.inputs
        dynamics, cost = (a[stage] if a.ndim == 3 else a for a in (self.dynamics, self.costs[index]))
        order = [*range(n), n + m, *range(n, n + m)]
        constant = np.zeros(n + m + 1)
        constant[n] = not self.system.continuous
        return Equation(np.vstack([dynamics[:, order], constant]), cost[order][:, order], self.system.continuous)

    def alone(self, index: int, law: np.ndarray) -> Problem:
        """One player's problem while the rest of these players follow a joint law."""
        block = self.blocks[index]
        fixed = [(other, law[..., other, :]) for other in self.blocks if other != block]
        basis = _basis(self.states, self.inputs, fixed, [block])
        cost = basis.mT @ self.costs[index] @ basis
        own = [slice(0, block.stop - block.start)]
        return Problem(self.system, [self.players[index]], own, self.dynamics @ basis, [cost])


def decisions_of(system: System, players: Sequence[str]) -> list[str]:
    """The decisions of these players, in the order of their problem's inputs."""
    return [decision for player in players for decision, owner in system.owners.items() if owner == player]


def pose(system: System, players: Sequence[str], laws: Laws) -> Problem:
    """The problem of these players, when every other decision follows its law."""
    free, blocks, width = [], [], 0
    for player in players:
        own = [system.inputs[decision] for decision in decisions_of(system, [player])]
        free += own
        blocks.append(slice(width, width := width + sum(part.stop - part.start for part in own)))
    fixed = [(system.inputs[d], laws[d]) for d, owner in system.owners.items() if owner not in players]
    basis = _basis(len(system.A), system.B.shape[1], fixed, free)
    dynamics = np.concatenate([system.A, system.B, system.c[:, None]], axis=1) @ basis
    return Problem(system, players, blocks, dynamics, [-(basis.mT @ system.rewards[p] @ basis) for p in players])


def _basis(n: int, m: int, fixed: Sequence[tuple[slice, np.ndarray]], free: Sequence[slice]) -> np.ndarray:
    """The matrix that gives (x, u, 1) from (x, the free inputs, 1)."""
    stages = max((law.shape[:-2] for _, law in fixed), default=())
    columns = [*range(n), *(n + row for part in free for row in range(part.start, part.stop)), n + m]
    basis = np.eye(n + m + 1).take(columns, axis=1)
    basis = np.repeat(basis[None], stages[0], axis=0) if stages else basis
    for part, law in fixed:
        rows = slice(n + part.start, n + part.stop)
        basis[..., rows, :n], basis[..., rows, -1] = law[..., :-1], law[..., -1]
    return basis
