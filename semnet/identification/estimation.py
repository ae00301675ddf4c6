"""Estimate the attacker's gain in each window, with its covariance, under sensor and process noise."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from semnet.identification.calibration import calibrate
from semnet.identification.fitting import fit_twice
from semnet.identification.innovations import Batch, Noise, is_even
from semnet.identification.plant import Plant, Window

HELD = 2_000_000
"""The numbers that are read from a stream before they are fitted."""
WORK = 1_500_000
"""The size of the largest array of one batch."""
AMBIGUOUS = "the states do not single out one gain"


class GainEstimate(NamedTuple):
    """A `gain` [inputs, n], and the `covariance` of its entries row by row.

    If the window determines nothing, both are NaN and `problem` says why.
    """

    gain: np.ndarray
    covariance: np.ndarray
    problem: str | None = None

    @classmethod
    def undetermined(cls, plant: Plant, problem: str) -> GainEstimate:
        gain = np.full(plant.gain_shape, np.nan)
        return cls(gain, np.full((gain.size, gain.size), np.nan), problem)

    @property
    def determined(self) -> bool:
        return self.problem is None

    @property
    def stderr(self) -> np.ndarray:
        return np.sqrt(np.diag(self.covariance)).reshape(self.gain.shape)


def estimate_gains(plant: Plant, windows: Iterable[tuple[ArrayLike, ArrayLike]]) -> Iterator[GainEstimate]:
    """An estimate for each (times, states) of a stream, in order and in bounded memory.

    >>> times = np.linspace(0, 2, 50)
    >>> (estimate,) = estimate_gains(Plant([[-2.0]], [[1.0]]), [(times, np.exp(-1.5 * times))])
    >>> estimate.gain.round(6)
    array([[0.5]])
    """
    known = None
    for held in portions(plant, windows):
        estimates = {i: GainEstimate.undetermined(plant, why) for i, w in enumerate(held) if (why := lack(plant, w))}
        usable = [i for i in range(len(held)) if i not in estimates]
        if usable:
            known = known or calibrate(plant, [held[i] for i in usable])
            estimates |= zip(usable, _estimates(plant, [held[i] for i in usable], *known), strict=True)
        yield from (estimates[i] for i in range(len(held)))


def portions(plant: Plant, windows: Iterable[tuple[ArrayLike, ArrayLike]]) -> Iterator[list[Window]]:
    """A stream's windows, checked, as many at a time as are worth holding."""
    held, size = [], 0
    for window in map(plant.checked, windows):
        held.append(window)
        if (size := size + window.states.size + 100) >= HELD:
            yield held
            held, size = [], 0
    if held:
        yield held


def fewest_samples(plant: Plant) -> int:
    """Enough to excite every state, and to leave errors from which to judge the noise."""
    inputs, size = plant.gain_shape
    return 1 + max(size, -(-(inputs * size + 4) // len(plant.drift)), 2)


def lack(plant: Plant, window: Window) -> str | None:
    """Why no fit is worth trying, if so."""
    if len(window.times) < fewest_samples(plant):
        return "too few samples"
    return None if np.abs(window.states).max() > 1e-100 else "the state is at rest"


def _estimates(plant: Plant, windows: Sequence[Window], noise: Noise, start: np.ndarray) -> list[GainEstimate]:
    rate = float(np.abs(np.linalg.eigvals(plant.closed_loop(start))).max())
    if plant.continuous and not noise.process.any():
        windows = [_averaged(window, rate, 25 * fewest_samples(plant)) for window in windows]
    groups = defaultdict(list)
    for index, (times, _) in enumerate(windows):
        pattern = f"{(times[-1] - times[0]):.11e}" if is_even(times) else np.diff(times).tobytes()
        groups[len(times), pattern].append(index)
    estimates = {}
    for (samples, _), members in groups.items():
        n = len(plant.drift)
        most = max(WORK // (n * (start.size + 2 * n) * max(samples, 16 * n)), 1)
        for part in (members[first : first + most] for first in range(0, len(members), most)):
            batch = Batch.of(windows[part[0]].times, np.stack([windows[i].states for i in part]))
            fits = fit_twice(plant, batch, noise, np.tile(start, (len(part), 1, 1)))
            for index, gain, covariance, scale, found in zip(part, *fits, strict=True):
                problem = None if found and _is_informative(plant, gain, covariance) else AMBIGUOUS
                if _is_noise(windows[index].states, noise.sensor * scale):
                    problem = "the state is lost in sensor noise"
                estimates[index] = (
                    GainEstimate.undetermined(plant, problem) if problem else GainEstimate(gain, covariance)
                )
    return [estimates[index] for index in range(len(windows))]


def _averaged(window: Window, rate: float, fewest: int) -> Window:
    """Means over runs of even samples obey the same dynamics, and lose next to nothing if the runs are brief."""
    times, states = window
    run = int(min(0.25 / max(rate * (times[1] - times[0]), 1e-12), len(times) // fewest))
    if run < 2 or not is_even(times):
        return window
    kept = len(times) // run * run
    return Window(times[:kept:run], np.full(run, 1 / run) @ states[:kept].reshape(-1, run, states.shape[1]))


def _is_informative(plant: Plant, gain: np.ndarray, covariance: np.ndarray) -> bool:
    """Whether the doubt about what the attacker does to the dynamics is smaller than those dynamics."""
    doubt = np.diag(covariance).reshape(gain.shape).sum(axis=1) @ (plant.attack**2).sum(axis=0)
    return bool(doubt <= (plant.closed_loop(gain) ** 2).sum() + (plant.drift**2).sum())


def _is_noise(states: np.ndarray, variances: np.ndarray) -> bool:
    """Whether the states are within six standard deviations of what the sensors alone would show."""
    power = np.einsum("ti,ti->i", states, states)
    return bool((power < variances * (len(states) + 6 * np.sqrt(2 * len(states)))).all())
