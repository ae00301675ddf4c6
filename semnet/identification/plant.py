"""What an identifier knows of the system, and the windows of states that it sees."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from semnet.errors import ModelError
from semnet.identification.arrays import finite_array

MOST_SENSITIVITIES = 20_000_000
"""The limit on attack inputs x states cubed, which is the size of the derivative of one transition."""


class Window(NamedTuple):
    """Increasing `times` [samples] and the `states` [samples, n] measured then, under one attacker."""

    times: np.ndarray
    states: np.ndarray

    def part(self, start: int, stop: int) -> Window:
        return Window(self.times[start:stop], self.states[start:stop])


@dataclass(frozen=True, init=False, eq=False)
class Plant:
    """dx/dt, or the next x, is `drift @ x + attack @ d + constant` plus noise, where d = gain @ x is unknown.

    `drift` includes the defender's feedback: A + B @ defence. With a `constant` the attacker may have an offset
    too, which is the last column of its gain. `noise` is the shape of the process noise, if that is known. In
    discrete time, times count stages.

    >>> Plant([[0, 1], [-2, -3]], [0, 1]).gain_shape
    (1, 2)
    """

    drift: np.ndarray
    attack: np.ndarray
    continuous: bool
    constant: np.ndarray | None
    noise: np.ndarray | None

    def __init__(
        self,
        drift: ArrayLike,
        attack: ArrayLike,
        *,
        continuous: bool = True,
        constant: ArrayLike | None = None,
        noise: ArrayLike | None = None,
    ) -> None:
        n = len(np.atleast_1d(finite_array("The drift", drift))) or 1
        fields: dict[str, Any] = {
            "drift": shaped(drift, (n, n), "The drift"),
            "attack": shaped(
                attack, (n, max(finite_array("The attack matrix", attack).size // n, 1)), "The attack matrix"
            ),
            "continuous": continuous,
            "constant": None if constant is None else shaped(constant, (n,), "The constant"),
            "noise": None if noise is None or not np.any(noise) else shaped(noise, (n, n), "The process noise"),
        }
        inputs = fields["attack"].shape[1]
        if np.linalg.matrix_rank(fields["attack"]) < inputs:
            raise ModelError("The attack matrix has dependent columns, so states cannot tell its inputs apart.")
        if inputs * n**3 > MOST_SENSITIVITIES:
            raise ModelError(f"Attack inputs x states^3 is {inputs * n**3:,}, and the limit is {MOST_SENSITIVITIES:,}.")
        for name, value in fields.items():
            object.__setattr__(self, name, value)

    @property
    def gain_shape(self) -> tuple[int, int]:
        return self.attack.shape[1], len(self.drift) + (self.constant is not None)

    def lifted(self, states: np.ndarray) -> np.ndarray:
        """States with a 1 appended if the plant has a constant."""
        if self.constant is None:
            return states
        return np.concatenate([states, np.ones((*states.shape[:-1], 1))], axis=-1)

    def closed_loop(self, gains: np.ndarray) -> np.ndarray:
        """The matrices that move lifted states under these gains."""
        if self.constant is None:
            return self.drift + self.attack @ gains
        last = np.zeros((*gains.shape[:-2], 1, gains.shape[-1]))
        last[..., -1] = not self.continuous
        return np.concatenate([np.column_stack([self.drift, self.constant]) + self.attack @ gains, last], axis=-2)

    def checked(self, window: tuple[ArrayLike, ArrayLike]) -> Window:
        """The window as arrays, without the samples in which a state is missing (NaN)."""
        try:
            times, states = (np.asarray(part, dtype=float) for part in window)
        except (TypeError, ValueError) as error:
            raise ModelError(f"A window is a pair of arrays of numbers, (times, states): {error}") from error
        n = len(self.drift)
        states = states[:, None] if n == 1 and states.ndim == 1 else states
        if times.ndim != 1 or states.shape != (len(times), n):
            raise ModelError(
                f"A window needs times [samples] and states [samples, {n}], not {times.shape} and {states.shape}."
            )
        if not np.isfinite(states).all():
            if np.isinf(states).any():
                raise ModelError("A window has an infinite state. Mark a missing value with NaN.")
            complete = ~np.isnan(states).any(axis=1)
            times, states = times[complete], states[complete]
        steps = np.diff(times)
        if not (np.isfinite(times).all() and (steps > 0).all()):
            raise ModelError("The times of a window must be finite and must increase.")
        if not self.continuous and not np.allclose(steps, np.maximum(steps.round(), 1), rtol=0, atol=1e-6):
            raise ModelError("In discrete time the times count stages, so they must differ by whole numbers.")
        return Window(times, states)


def shaped(value: ArrayLike, shape: tuple[int, ...], what: str) -> np.ndarray:
    """An array of this shape, in which axes of length one may have been left out."""
    array = finite_array(what, value)
    if array.squeeze().shape != tuple(length for length in shape if length != 1):
        raise ModelError(f"{what} must have the shape {shape}, not {array.shape}.")
    return array.reshape(shape).copy()
