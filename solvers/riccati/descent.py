"""The best linear law where no Riccati equation gives it: against a mixture, or with one gain for all stages."""

from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from semnet.solvers.riccati.algebraic import NoSolution
from semnet.solvers.riccati.objective import Objective, Slope

_MOST_STEPS, _MOST_HALVINGS, _MOST_DAMPINGS, _MEMORY, _MOST_STARTS = 300, 30, 80, 12, 4
_AIMED, _AIMED_IN_STAGES, _ACCEPTED = 1e-15, 1e-10, 1e-7
"""What another step promises to save, as a share of the cost."""


class Descent(NamedTuple):
    """Where a descent ended."""

    law: np.ndarray
    cost: float
    converged: bool


def best_linear(objective: Objective, starts: Sequence[np.ndarray]) -> Descent:
    """The best of the descents from the most promising starts. The cost need not be convex in the law."""
    tried = [(slope.cost, law) for law in starts if (slope := objective(law))]
    if objective.problems[0].system.horizon:
        if not tried:
            raise NoSolution("the cost of every law that was tried grows past the range of floating point")
        return _descend(objective, min(tried, key=lambda pair: pair[0])[1])
    chosen = [law for _, law in sorted(tried, key=lambda pair: pair[0])[:_MOST_STARTS]]
    ends = [_descend(objective, law) for law in chosen or [_stabilising(objective, min(starts, key=objective.growth))]]
    return min(ends, key=lambda end: end.cost)


def _stabilising(objective: Objective, law: np.ndarray) -> np.ndarray:
    """Discount until the law's cost is finite, improve the law, and discount less."""
    damping = 1.5 * objective.growth(law) + 1e-6
    for _ in range(_MOST_DAMPINGS):
        law = _descend(objective, law, damping, steps=20).law
        if objective(law):
            return law
        growth = objective.growth(law)
        damping = max(growth + 0.2 * (damping - growth), growth * (1 + 1e-6))
    raise NoSolution("no linear law was found that keeps the state from growing against all of the opponents")


def _descend(objective: Objective, law: np.ndarray, damping: float = 0.0, steps: int = _MOST_STEPS) -> Descent:
    """Limited-memory BFGS, on top of Anderson and Moore's step, which for one opponent is Newton's."""
    if (here := objective(law, damping)) is None:
        return Descent(law, np.inf, False)
    memory: deque[tuple[np.ndarray, np.ndarray]] = deque(maxlen=_MEMORY)
    # Once the fast modes have died out, a late stage's gain on them hardly matters, and must not be chased.
    aimed, ridge = (_AIMED_IN_STAGES, 1e-5) if law.ndim == 3 else (_AIMED, 0.0)
    for _ in range(steps):
        direction = -_scaled(here, memory, ridge)
        promise = -np.vdot(here.gradient, direction)
        size = abs(here.cost) + abs(np.vdot(law, here.weight @ law @ here.moments))
        if promise <= aimed * size:
            break
        for length in 0.5 ** np.arange(_MOST_HALVINGS):
            there = objective(law + length * direction, damping)
            if there and there.cost <= here.cost - 1e-4 * length * promise:
                break
        else:
            break
        if here.cost - there.cost <= aimed * size:
            break
        if np.vdot(direction, change := there.gradient - here.gradient) > 0:
            memory.append((length * direction, change))
        law, here = law + length * direction, there
    return Descent(law, float(here.cost), bool(abs(promise) <= _ACCEPTED * size))


def _scaled(here: Slope, memory: deque[tuple[np.ndarray, np.ndarray]], ridge: float) -> np.ndarray:
    step, shares = here.gradient, []
    for moved, change in reversed(memory):
        shares.append(np.vdot(moved, step) / np.vdot(moved, change))
        step = step - shares[-1] * change
    step = _inverse(here.weight) @ step @ _inverse(here.moments, ridge)
    for (moved, change), share in zip(memory, reversed(shares), strict=True):
        step = step + moved * (share - np.vdot(change, step) / np.vdot(moved, change))
    return step


def _inverse(matrix: np.ndarray, ridge: float = 0.0) -> np.ndarray:
    """A positive pseudo-inverse that does not depend on the units of the rows."""
    units = np.sqrt(abs(np.diagonal(matrix, axis1=-2, axis2=-1)))
    units = np.divide(1, units, out=np.zeros_like(units), where=units > 0)
    units = units[..., None] * units[..., None, :]
    sizes, axes = np.linalg.eigh(matrix * units)
    inverted = np.divide(1, abs(sizes) + ridge, out=np.zeros_like(sizes), where=abs(sizes) > 1e-12)
    return (axes * inverted[..., None, :]) @ axes.mT * units
