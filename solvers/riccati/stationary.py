"""A best response over an infinite horizon, and the offsets that go with optimal gains."""

from collections.abc import Sequence

import numpy as np

from semnet.solvers.riccati.algebraic import NoSolution, is_positive, solve
from semnet.solvers.riccati.problem import Problem


def respond(problem: Problem, start: np.ndarray | None = None) -> np.ndarray:
    """The one player's best law among those that keep the state from growing."""
    equation, n = problem.equation(0), problem.states
    if equation.continuous:
        require_convex(equation.weight[n:, n:])
    P, gain, *_ = solve(equation, None if start is None else start[:, :-1])
    if not equation.continuous:
        require_convex(equation.slopes(P)[:, n:])
    return with_offsets(problem, gain, [P])


def require_convex(weight: np.ndarray, whose: str = "its") -> None:
    """Refuse an input that could grow without costing more than it earns."""
    if not is_positive(weight):
        raise NoSolution(f"the weight on {whose} own input is not definite, so no finite action is best")


def with_offsets(problem: Problem, gain: np.ndarray, curvatures: Sequence[np.ndarray]) -> np.ndarray:
    """The joint law in which every player's offset is its best. Without a discount that is its best per unit of time.

    A player's cost to go is x'Px + 2p'x + a constant. Its p and its slope are affine in the offsets k, and are
    worked out here as matrices that multiply (k, 1).
    """
    (m, n), system = gain.shape, problem.system
    law = np.zeros((m, n + 1))
    law[:, :n] = gain
    if not problem.affine:
        return law
    pushed, B = problem.dynamics[:, n:], problem.dynamics[:, n:-1]
    loop, beta = problem.dynamics[:, :n] + B @ gain, system.discount
    slopes = np.empty((m, m + 1))
    for cost, P, block in zip(problem.costs, curvatures, problem.blocks, strict=True):
        now = cost[:n, n:] + gain.T @ cost[n:-1, n:]
        if system.continuous:
            ahead = _solved(system.rate * np.eye(n) - loop.T, now + P @ pushed)
        else:
            ahead = beta * _solved(np.eye(n) - beta * loop.T, now + P @ pushed)
        slopes[block] = (cost[n:-1, n:] + B.T @ ahead)[block]
    law[:, n] = -_solved(slopes[:, :m], slopes[:, m])
    return law


def _solved(matrix: np.ndarray, right: np.ndarray) -> np.ndarray:
    try:
        return np.linalg.solve(matrix, right)
    except np.linalg.LinAlgError:
        raise NoSolution("the constant and linear terms leave no single best offset. A discount may give one") from None
