"""How far recorded reals may be from the true ones, and how far that moves what follows from them."""

from collections.abc import Mapping

import numpy as np

from semnet.errors import RunError
from semnet.fitting.rowwise import Columns, Rowwise
from semnet.model.spaces import Space

NOISE = 1e-11
"""The share by which two reals may differ although neither was rounded on purpose."""
_MOST_DIGITS, _SAMPLE = 12, 64


def half_units(space: Space, codes: np.ndarray) -> np.ndarray | None:
    """Half of the last digit of each real, judged by its whole column. None if nothing can have been rounded.

    >>> from semnet.model.spaces import Real
    >>> half_units(Real(), np.array([[1.25], [3.0]])).ravel().tolist()
    [0.005, 0.005]
    """
    found = np.zeros(codes.shape)
    for position, slot in enumerate(space.slots):
        column = abs(codes[:, position])
        if slot.whole or not len(values := column[(shown := column > 1e-200)]) or _last_digit(values[:_SAMPLE]) is None:
            continue
        if (units := _last_digit(values)) is not None:
            found[shown, position] = units / 2
            found[column == 0, position] = units.min() / 2
    return found if found.any() else None


def _last_digit(values: np.ndarray) -> np.ndarray | None:
    """A column is cut to some decimals or to some significant digits, whichever is coarser for the cell."""
    leading, found = 10.0 ** np.floor(np.log10(values)), []
    for top in (leading, np.full(len(values), max(leading.max(), 1.0))):
        left = values / top
        for digits in range(_MOST_DIGITS):
            scaled = left * 10.0**digits
            if not len(left := left[abs(scaled - np.rint(scaled)) > 2e-15 * scaled]):
                found.append(top / 10.0**digits)
                break
    return np.max(found, axis=0) if found else None


def close(space: Space, codes: np.ndarray, others: np.ndarray, slack: np.ndarray | float = 0.0) -> np.ndarray:
    """Whether two values agree in each row, within some slack."""
    real = NOISE * np.array([not slot.whole for slot in space.slots])
    return (abs(codes - others) <= slack + real * (abs(codes) + abs(others) + 1e-3)).all(axis=1)


def carried(rule: Rowwise, columns: Columns, stages: np.ndarray, errors: Mapping[str, np.ndarray]) -> np.ndarray:
    """How far a rule's codes move when each input in turn moves by its error, added up over the inputs."""
    centre = rule(columns, stages)
    total = np.zeros(centre.shape)
    for name, error in errors.items():
        for position in np.flatnonzero(error.any(axis=0)):
            slot, moves = rule.rule.inputs[name].slots[position], np.zeros(centre.shape)
            for sign in (-1, 1):
                moved = columns(name).copy()
                moved[:, position] = (moved[:, position] + sign * error[:, position]).clip(slot.low, slot.high)
                try:
                    shifted = rule(lambda other: moved if other == name else columns(other), stages)  # noqa: B023
                except RunError:  # The true value is on the other side, where the function is defined.
                    continue
                moves = np.maximum(moves, abs(shifted - centre))
            total += moves
    return total
