"""The equations of a logit equilibrium, and the linear systems that Newton's method needs from them."""

from abc import ABC, abstractmethod

import numpy as np
from scipy.linalg import lapack
from scipy.sparse.linalg import LinearOperator, gmres

from semnet.solvers.equilibrium.sensitivity import Outlook, Play

MOST_FACTORED = 2_500
"""The Jacobian is formed up to this many variables, if its derivation takes at most `_MOST_CELLS` numbers."""
_MOST_CELLS = 40_000_000
_KRYLOV_SIZE, _KRYLOV_TOLERANCE = 400, 1e-5
_ROUNDING = 2e-15


def can_factor(play: Play) -> bool:
    return play.size <= MOST_FACTORED and play.size * play.states * (play.players + 1) <= _MOST_CELLS


class LogitState:
    """The equations at a point, which is log-probabilities and then a precision in the units of `play`.

    They say that, within each set, log-probability minus precision times action value is constant.
    """

    def __init__(self, play: Play, point: np.ndarray) -> None:
        logs, self.precision = play.normalised(point[:-1]), point[-1]
        self.play, self.point, self.outlook = play, np.append(logs, self.precision), Outlook(play, logs)
        self._probabilities = np.exp(logs)[:, None]
        self.advantages, centred = self.centred(np.column_stack([self.outlook.action_values, logs])).T
        self.residual = centred - self.precision * self.advantages

    @property
    def solved(self) -> bool:
        """Whether the residual is only rounding."""
        return bool((np.abs(self.residual) <= _ROUNDING * (1 + self.precision + np.abs(self.point[:-1]))).all())

    def centred(self, columns: np.ndarray) -> np.ndarray:
        """The columns less their expectation in each set."""
        return columns - self.play.total(self._probabilities * columns)

    def linearised(self, normal: np.ndarray) -> Linearised:
        return (_Factored if can_factor(self.play) else _Iterated)(self, normal)


class Linearised(ABC):
    """The derivative of the equations, with a last row that measures movement along `normal`."""

    def __init__(self, state: LogitState, normal: np.ndarray) -> None:
        # Each unknown counts in units of its size, since they range over many orders of magnitude.
        self._state, self._units = state, 1 + np.abs(state.point)
        self._normal = normal * self._units / np.abs(normal * self._units).max()

    def correction(self) -> np.ndarray:
        """The Newton step, at right angles to the normal."""
        return self._units * self._solve(np.append(-self._state.residual / self._units[:-1], 0.0))

    def tangent(self) -> np.ndarray:
        """The direction of the branch, on the side of the normal."""
        return self._units * self._solve(np.append(np.zeros(self._state.play.size), 1.0))

    def orientation(self) -> int:
        """The sign of the determinant, which changes only where branches cross. It is 1 if it is not known."""
        return 1

    @abstractmethod
    def _solve(self, right: np.ndarray) -> np.ndarray:
        """The solution in scaled units. Raises `LinAlgError` if there is none."""


class _Factored(Linearised):
    def __init__(self, state: LogitState, normal: np.ndarray) -> None:
        super().__init__(state, normal)
        size, units = state.play.size, self._units
        matrix = np.empty((size + 1, size + 1))
        np.multiply(state.centred(state.outlook.derivative()), -state.precision * units[:-1], out=matrix[:-1, :-1])
        matrix[:-1, -1] = -state.advantages * units[-1]
        matrix[:-1] /= units[:-1, None]
        matrix[np.diag_indices(size)] += 1
        matrix[-1] = self._normal
        # Products of negligible cells are subnormal numbers, on which a processor is many times slower.
        matrix[np.abs(matrix) < 1e-40] = 0.0
        self._factors, self._pivots, singular = lapack.dgetrf(matrix, overwrite_a=True)
        if singular:
            raise np.linalg.LinAlgError

    def orientation(self) -> int:
        swaps = np.count_nonzero(self._pivots != np.arange(len(self._pivots)))
        return -1 if (swaps + np.count_nonzero(self._factors.diagonal() < 0)) % 2 else 1

    def _solve(self, right: np.ndarray) -> np.ndarray:
        return lapack.dgetrs(self._factors, self._pivots, right)[0]


class _Iterated(Linearised):
    """Solves by GMRES, with one pass over the game for each product and no matrix."""

    def _times(self, scaled: np.ndarray) -> np.ndarray:
        state, change = self._state, scaled * self._units
        logs = change[:-1, None]
        moved = logs - state.precision * state.centred(state.outlook.derivative(logs))
        return np.append((moved[:, 0] - state.advantages * change[-1]) / self._units[:-1], self._normal @ scaled)

    def _solve(self, right: np.ndarray) -> np.ndarray:
        operator = LinearOperator((len(right), len(right)), self._times, dtype=float)
        solution, failed = gmres(operator, right, rtol=_KRYLOV_TOLERANCE, restart=_KRYLOV_SIZE, maxiter=2)
        if failed:
            raise np.linalg.LinAlgError
        return solution
