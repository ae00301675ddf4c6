"""Solve the Lyapunov equations of one closed loop, which also tells whether it is stable."""

import math

import numpy as np
from scipy.linalg import lapack

_FEWEST_FOR_SQUARING = 16
"""From this many states, a few matrix products are quicker than a Schur form."""
_MOST_SQUARINGS, _NEGLIGIBLE, _HOPELESS = 48, 1e-17, 1e60


class Loop:
    """The dynamics dx/dt = A x, or x' = A x. It is `stable` if every mode decays."""

    def __init__(self, A: np.ndarray, continuous: bool) -> None:
        self._powers: list[np.ndarray] = []
        self._resolvent: np.ndarray | None = None
        self._schur: tuple[np.ndarray, np.ndarray] | None = None
        if continuous and len(A) < _FEWEST_FOR_SQUARING:
            T, _, real, _, U, _, failed = lapack.dgees(lambda real, imaginary: 0, A)
            self._schur, self.stable = (T, U), not failed and max(real.tolist()) < 0
        else:
            with np.errstate(all="ignore"):
                self.stable = self._square(self._cayley(A) if continuous else A)

    def _cayley(self, A: np.ndarray) -> np.ndarray:
        """A discrete loop with the same solutions. The shift is the geometric mean of the poles' sizes."""
        shift, identity = math.exp(np.linalg.slogdet(A)[1] / len(A)), np.eye(len(A))
        try:
            inverse = np.linalg.inv(A - shift * identity)
        except np.linalg.LinAlgError:
            return identity
        self._resolvent = math.sqrt(2 * shift) * inverse
        return identity + 2 * shift * inverse

    def _square(self, power: np.ndarray) -> bool:
        """Smith's method. A power of norm below 1 proves stability."""
        for _ in range(_MOST_SQUARINGS):
            size = np.vdot(power, power)
            if not _NEGLIGIBLE < size < _HOPELESS:
                return bool(size <= _NEGLIGIBLE)
            self._powers.append(power)
            power = power @ power
        return False

    def total(self, source: np.ndarray, *, forward: bool = False) -> np.ndarray:
        """The P with A'P + PA + source = 0, or A'PA - P + source = 0. With `forward`, A' stands for A."""
        if self._schur:
            T, U = self._schur
            sides = ("N", "T") if forward else ("T", "N")
            solved, scale, _ = lapack.dtrsyl(T, T, U.T.dot(source).dot(U), *sides)
            total = U.dot(solved).dot(U.T)
            return (total + total.T) * (-0.5 / scale)

        def carried(matrix: np.ndarray, by: np.ndarray) -> np.ndarray:
            return by @ matrix @ by.T if forward else by.T @ matrix @ by

        total = source if self._resolvent is None else carried(source, self._resolvent)
        for power in self._powers:
            total = total + carried(total, power)
        return (total + total.T) / 2
