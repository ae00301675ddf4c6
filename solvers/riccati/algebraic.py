"""Solve algebraic Riccati equations, and return only what passes the checks."""

import contextlib
import warnings
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import scipy.linalg
from numpy.typing import ArrayLike
from scipy.linalg import lapack

from semnet.errors import ModelError, SolverError
from semnet.solvers.riccati.lyapunov import Loop

_RESIDUAL, _ROUNDING, _ASYMMETRY = 1e-9, 1e-13, 1e-8
_MARGINAL = 1e-7
"""A double pole on the boundary of stability moves by about the root of the rounding error."""
_MOST_WARM_STEPS, _MOST_REFINEMENTS, _MOST_EXTENDED = 10, 60, 32


class NoSolution(SolverError):
    """A Riccati equation, a response or an equilibrium that does not exist."""


class RiccatiSolution(NamedTuple):
    """The cost to go x'Px, the law u = gain @ x, and the residual as a share of the equation's terms."""

    P: np.ndarray
    gain: np.ndarray
    residual: float
    marginal: bool = False
    """Whether the closed loop keeps a pole on the boundary of stability."""


class Equation(NamedTuple):
    """Dynamics [A B] on (x, u), and the symmetric weight [[Q, S], [S', R]] of the cost."""

    dynamics: np.ndarray
    weight: np.ndarray
    continuous: bool

    def slopes(self, P: np.ndarray) -> np.ndarray:
        """The rows for u of the cost now plus the cost to go. Their last columns are the weight on the input."""
        n = len(P)
        rows = self.dynamics[:, n:].T.dot(P)
        if not self.continuous:
            return self.weight[n:] + rows.dot(self.dynamics)
        slopes = self.weight[n:].copy()
        slopes[:, :n] += rows
        return slopes

    def closed(self, gain: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The dynamics and the weight on the state under u = gain @ x."""
        n = gain.shape[1]
        half = self.weight[:, :n] + self.weight[:, n:].dot(gain)
        return self.dynamics[:, :n] + self.dynamics[:, n:].dot(gain), half[:n] + gain.T.dot(half[n:])

    def defect(self, P: np.ndarray, loop: np.ndarray, cost: np.ndarray) -> np.ndarray:
        """The residual in closed-loop form, where an error in the gain counts only squared."""
        moved = P.dot(loop)
        return cost + moved + moved.T if self.continuous else cost + loop.T.dot(moved) - P


def continuous_riccati(
    A: ArrayLike, B: ArrayLike, Q: ArrayLike, R: ArrayLike, S: ArrayLike | None = None
) -> RiccatiSolution:
    """The stabilising solution of A'P + PA + Q = (PB + S) R^-1 (PB + S)'. Q and R may be indefinite.

    >>> continuous_riccati([[0, 1], [0, 0]], [[0], [1]], [[1, 0], [0, 2]], 1).gain.round(9)
    array([[-1., -2.]])
    """
    return solve(_equation(A, B, Q, R, S, continuous=True))


def discrete_riccati(
    A: ArrayLike, B: ArrayLike, Q: ArrayLike, R: ArrayLike, S: ArrayLike | None = None
) -> RiccatiSolution:
    """The stabilising solution of A'PA - P + Q = (A'PB + S)(R + B'PB)^-1 (A'PB + S)'. R may be singular.

    >>> discrete_riccati(2, 1, 1, 0).gain
    array([[-2.]])
    """
    return solve(_equation(A, B, Q, R, S, continuous=False))


def solve(equation: Equation, start: np.ndarray | None = None) -> RiccatiSolution:
    """The verified solution. A gain near the answer, as `start`, saves most of the work."""
    with np.errstate(all="ignore"):
        if start is not None and (found := _from_gain(equation, start)):
            return found
        causes = []
        for estimate in _estimates(equation):
            try:
                return _verified(equation, _refined(equation, estimate))
            except NoSolution as refusal:
                causes.append(str(refusal))
            except np.linalg.LinAlgError:
                causes.append("the weight on the input is singular")
    raise NoSolution(f"the Riccati equation has no stabilising solution ({(causes or ['none is finite'])[0]})")


def greedy(slopes: np.ndarray) -> np.ndarray:
    """The gain at which these slopes vanish."""
    *_, gain, singular = lapack.dgesv(slopes[:, -len(slopes) :], slopes[:, : -len(slopes)])
    if singular:
        raise np.linalg.LinAlgError("The weight on the input is singular.")
    return -gain


def is_positive(matrix: np.ndarray) -> bool:
    """Whether a symmetric matrix is positive definite."""
    return not lapack.dpotrf(matrix)[1]


def is_nonnegative(matrix: np.ndarray) -> bool:
    """Whether a symmetric matrix is positive semidefinite, up to rounding, whatever the units of its rows."""
    sizes = abs(np.diag(matrix))
    return not matrix.any() or is_positive(matrix + np.diag(_RESIDUAL * sizes + _ROUNDING * sizes.max()))


def _from_gain(equation: Equation, gain: np.ndarray) -> RiccatiSolution | None:
    """Kleinman's form of Newton's method. Whatever is doubtful is left to the solver that needs no start."""
    loop, cost = equation.closed(gain)
    for _ in range(_MOST_WARM_STEPS):
        if not (factored := Loop(loop, equation.continuous)).stable:
            return None
        P = factored.total(cost)
        try:
            last, gain = gain, greedy(equation.slopes(P))
        except np.linalg.LinAlgError:
            return None
        loop, cost = equation.closed(gain)
        # The error after a step is about the square of the step, so a short one ends at rounding.
        if _square(gain - last) <= 1e-15 * _square(gain):
            defect, size = _square(equation.defect(P, loop, cost)), _square(cost)
            return RiccatiSolution(P, gain, (defect / size) ** 0.5) if defect < 1e-22 * size else None
    return None


def _square(matrix: np.ndarray) -> float:
    flat = matrix.ravel("K")
    return float(flat.dot(flat))


def _estimates(equation: Equation) -> Iterator[np.ndarray]:
    """Rough solutions, quickest first. A little more weight on the state moves poles off the boundary."""
    dynamics, weight, continuous = equation
    n = len(dynamics)
    A, B, Q, S, R = dynamics[:, :n], dynamics[:, n:], weight[:n, :n], weight[:n, n:], weight[n:, n:]
    pencil = scipy.linalg.solve_continuous_are if continuous else scipy.linalg.solve_discrete_are
    nudged = Q + 1e-10 * (abs(Q).max() or 1.0) * np.eye(n)
    ways = [(_by_hamiltonian, Q)] * continuous + [(pencil, Q), (pencil, nudged)]
    for way, state_weight in ways:
        P = None
        with contextlib.suppress(np.linalg.LinAlgError, ValueError), warnings.catch_warnings(action="ignore"):
            P = way(A, B, state_weight, R, s=S)
        if P is not None and np.isfinite(P).all():
            yield (P + P.T) / 2
    if not Q.any() and not S.any():
        yield np.zeros((n, n))


def _by_hamiltonian(A: np.ndarray, B: np.ndarray, Q: np.ndarray, R: np.ndarray, s: np.ndarray) -> np.ndarray:
    """Laub's method: the stable invariant subspace of the Hamiltonian, from its ordered Schur form."""
    n = len(A)
    steered = np.linalg.solve(R, np.hstack([s.T, B.T]))
    hamiltonian = np.empty((2 * n, 2 * n))
    hamiltonian[:n], hamiltonian[n:, :n] = -B @ steered, s @ steered[:, :n] - Q
    hamiltonian[:n, :n] += A
    hamiltonian[n:, n:] = -hamiltonian[:n, :n].T
    unit = (_square(hamiltonian[n:, :n]) / (_square(hamiltonian[:n, n:]) or np.inf)) ** 0.25 or 1.0
    hamiltonian[n:, :n] /= unit
    hamiltonian[:n, n:] *= unit
    U = lapack.dgees(lambda real, imaginary: real < 0, hamiltonian, sort_t=1, lwork=128 * n)[4]
    return unit * np.linalg.solve(U[:n, :n].T, U[n:, :n].T)


def _refined(equation: Equation, P: np.ndarray) -> np.ndarray:
    """Newton's corrections for as long as they help. Small equations have their residual in extended precision."""
    kind = np.longdouble if len(P) <= _MOST_EXTENDED else np.float64
    exact = Equation(equation.dynamics.astype(kind), equation.weight.astype(kind), equation.continuous)
    best, last = P, np.inf
    for _ in range(_MOST_REFINEMENTS):
        loop, cost = exact.closed(greedy(equation.slopes(P)).astype(kind))
        defect = exact.defect(P.astype(kind), loop, cost).astype(float)
        if not (factored := Loop(loop.astype(float), equation.continuous)).stable:
            break
        step = factored.total(defect)
        if not (size := _square(step)) < last:
            break
        best, last, P = P, size, P + step
        if size <= 1e-24 * _square(P):
            return P
    return best


def _verified(equation: Equation, P: np.ndarray) -> RiccatiSolution:
    dynamics, weight, continuous = equation
    gain = greedy(equation.slopes(P))
    loop, cost = equation.closed(gain)
    defect = abs(equation.defect(P, loop, cost))
    bound, paid = Equation(abs(dynamics), abs(weight), continuous).closed(abs(gain))
    terms = Equation(dynamics, weight, continuous).defect(abs(P), bound, paid) + (0 if continuous else 2 * abs(P))
    residual = float(defect.max() / (terms.max() or 1.0))
    # Entry by entry, so that a state in small units cannot hide behind one in large units.
    sizes = np.sqrt(np.diag(terms))
    if not (defect <= _RESIDUAL * np.maximum(np.outer(sizes, sizes), terms) + _ROUNDING * terms.max()).all():
        raise NoSolution(f"the best candidate leaves a residual of {residual:.1e}")
    poles = np.linalg.eigvals(loop)
    growth = poles.real.max() if continuous else abs(poles).max() - 1
    blur = _MARGINAL * (min(abs(poles).max(), abs(dynamics[:, : len(P)]).max()) if continuous else 1.0)
    # A mode that neither decays nor can be steered has infinite cost, for which a huge P would pass above.
    if growth > blur or (growth >= -_ROUNDING / _MARGINAL * blur and defect.max() > _RESIDUAL * paid.max()):
        raise NoSolution("the best candidate leaves the closed loop unstable")
    return RiccatiSolution(P, gain, residual, bool(growth >= -blur))


def _equation(
    A: ArrayLike, B: ArrayLike, Q: ArrayLike, R: ArrayLike, S: ArrayLike | None, *, continuous: bool
) -> Equation:
    a, b = _matrix("A", A), _matrix("B", B)
    b = b.T if np.ndim(B) == 1 and len(a) > 1 else b
    n, m = len(a), b.shape[1]
    q, r, s = _matrix("Q", Q), _matrix("R", R), np.zeros((n, m)) if S is None else _matrix("S", S)
    s = s.T if S is not None and np.ndim(S) == 1 and n > 1 else s
    for name, matrix, shape in zip("ABQRS", (a, b, q, r, s), ((n, n), (n, m), (n, n), (m, m), (n, m)), strict=True):
        if matrix.shape != shape:
            raise ModelError(f"With {n} states and {m} inputs, {name} must have the shape {shape}, not {matrix.shape}.")
        if name in "QR" and abs(matrix - matrix.T).max() > _ASYMMETRY * abs(matrix).max():
            raise ModelError(f"{name} must be symmetric.")
    weight = np.block([[q, s], [s.T, r]])
    if continuous and np.linalg.slogdet(r)[0] == 0:
        raise NoSolution("In continuous time R must be invertible: an input that costs nothing has no finite gain.")
    return Equation(np.hstack([a, b]), (weight + weight.T) / 2, continuous)


def _matrix(name: str, given: ArrayLike) -> np.ndarray:
    try:
        matrix = np.atleast_2d(given).astype(float, casting="same_kind")
    except TypeError, ValueError:
        raise ModelError(f"{name} must be a matrix of real numbers.") from None
    if not matrix.size or not np.isfinite(matrix).all():
        raise ModelError(f"{name} must hold finite numbers, and at least one.")
    return matrix
