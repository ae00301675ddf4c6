"""Feedback laws over a finite horizon, backward from the last stage."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from scipy.linalg import expm

from semnet.errors import SolverError
from semnet.solvers.riccati.algebraic import Equation, NoSolution, greedy
from semnet.solvers.riccati.problem import Problem
from semnet.solvers.riccati.stationary import require_convex

MOST_SUBSTEPS = 2_000_000


def backward(problem: Problem) -> np.ndarray:
    """The joint law of each stage, in which each player's part is its best: for several players, Nash's.

    In continuous time a stage has one law, which is that of the Riccati differential equation at its middle.
    """
    system = problem.system
    assert system.horizon is not None
    ends = [-system.final[player] for player in problem.players]
    with np.errstate(all="ignore"):
        if not system.continuous:
            laws = list(_recursion(problem, ends, system.horizon))
        elif len(ends) == 1:
            laws = list(_flow(problem, ends[0], system.horizon))
        else:
            laws = _integrated(problem, ends, system.horizon)
    if not np.isfinite(laws).all():
        raise NoSolution("the cost to go grows past the range of floating point")
    return np.array(laws[::-1])


def joint_gain(
    problem: Problem, equations: Sequence[Equation], ahead: Sequence[np.ndarray], *, check: bool = False
) -> np.ndarray:
    """The gain at which each player's slope in its own input vanishes, given its cost to go."""
    rows = [e.slopes(P)[block] for e, P, block in zip(equations, ahead, problem.blocks, strict=True)]
    for player, own, block in zip(problem.players, rows, problem.blocks, strict=True) if check else ():
        require_convex(own[:, -problem.inputs :][:, block], "its" if len(rows) == 1 else f"{player}'s")
    try:
        return greedy(np.vstack(rows))
    except np.linalg.LinAlgError:
        raise NoSolution("the players' first-order conditions have no single solution") from None


def substeps(problem: Problem, speed: float) -> int:
    """Into how many parts half a stage is cut, so that a mode of this speed changes little in each."""
    count = max(1, math.ceil(speed * problem.system.step))
    if 2 * count * (problem.system.horizon or 1) > MOST_SUBSTEPS:
        raise SolverError(f"the dynamics are too fast for this horizon: they need over {MOST_SUBSTEPS:,} steps.")
    return count


def _recursion(problem: Problem, costs: Sequence[np.ndarray], stages: int) -> Iterator[np.ndarray]:
    for stage in reversed(range(stages)):
        equations = [problem.lifted(index, stage) for index in range(len(costs))]
        ahead = [problem.system.discount * P for P in costs]
        try:
            law = joint_gain(problem, equations, ahead, check=True)
        except NoSolution as refusal:
            raise NoSolution(f"at stage {stage}, {refusal}") from None
        costs = [P + e.defect(P, *e.closed(law)) for e, P in zip(equations, ahead, strict=True)]
        costs = [(P + P.T) / 2 for P in costs]
        yield law


def _discounted(problem: Problem, index: int, stage: int) -> Equation:
    equation = problem.lifted(index, stage)
    return equation._replace(dynamics=equation.dynamics - problem.system.rate / 2 * np.eye(*equation.dynamics.shape))


def _flow(problem: Problem, P: np.ndarray, stages: int) -> Iterator[np.ndarray]:
    """Exact steps, by the exponential of each stage's Hamiltonian."""
    n, step = len(P), problem.system.step
    for stage in reversed(range(stages)):
        if stage == stages - 1 or problem.dynamics.ndim == 3:
            equation = _discounted(problem, 0, stage)
            B, R = equation.dynamics[:, n:], equation.weight[n:, n:]
            require_convex(R)
            (A, Q), G = equation.closed(greedy(equation.weight[n:])), B @ np.linalg.solve(R, B.T)
            speed = abs(np.linalg.eigvals(A)).max() + math.sqrt(np.linalg.norm(G) * np.linalg.norm(Q[:-1, :-1]))
            count = substeps(problem, speed)
            moved = expm(np.block([[-A, G], [Q, A.T]]) * (step / 2 / count))
            carry = np.linalg.inv(moved[:n, :n])
            reach, paid = carry @ moved[:n, n:], moved[n:, :n] @ carry
        for part in range(2 * count):
            if part == count:
                yield greedy(equation.slopes(P))
            room = np.eye(n) + reach @ P
            if not np.isfinite(room).all() or np.linalg.eigvals(room).real.min() <= 0:
                raise NoSolution(f"at stage {stage}, the Riccati differential equation escapes to infinity")
            P = paid + carry.T @ P @ np.linalg.solve(room, carry)
            P = (P + P.T) / 2


def _integrated(problem: Problem, ends: Sequence[np.ndarray], stages: int) -> list[np.ndarray]:
    """Coupled equations have no Hamiltonian, so they are integrated."""
    from scipy.integrate import solve_ivp

    equations, step = [_discounted(problem, index, 0) for index in range(len(ends))], problem.system.step
    joint_gain(problem, equations, ends, check=True)

    def change(_: float, flat: np.ndarray) -> np.ndarray:
        costs = list(flat.reshape(np.shape(ends)))
        law = joint_gain(problem, equations, costs)
        return np.ravel([e.defect(P, *e.closed(law)) for e, P in zip(equations, costs, strict=True)])

    sizes = [abs(P).max() + step * abs(e.weight).max() for e, P in zip(equations, ends, strict=True)]
    times = step * np.append(np.arange(stages) + 0.5, stages)
    floor = 1e-13 * np.repeat(sizes, ends[0].size)
    path = solve_ivp(change, (0, times[-1]), np.ravel(ends), "DOP853", times, rtol=1e-10, atol=floor)
    if not path.success:
        stage = max(0, stages - 1 - len(path.t))
        raise NoSolution(f"near stage {stage}, the Riccati differential equations escape to infinity")
    return [joint_gain(problem, equations, list(flat.reshape(np.shape(ends)))) for flat in path.y.T[:-1]]
