"""Cut a record of states into windows where the attacker changes, or where the state jumps."""

import functools
import itertools
from collections.abc import Callable, Iterable, Iterator

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg, ndimage, special

from semnet.identification.calibration import calibrate
from semnet.identification.estimation import fewest_samples, lack, portions
from semnet.identification.fitting import ROUNDING, fit, inverted, rounding
from semnet.identification.innovations import Batch, Innovations, Noise
from semnet.identification.plant import Plant, Window

FALSE_ALARM = 1e-3
"""A bound on the chance that one test of a stretch under one attacker cuts it."""
NEGLIGIBLE = 1e-3
"""A change by less than this share of the gain is no new attacker."""
JUMP = 8.0
"""A jump is a prediction error this many times those around it."""
PIECE = 20_000
"""The most samples in one window, which bounds the memory of a test."""


def split_windows(plant: Plant, records: Iterable[tuple[ArrayLike, ArrayLike]]) -> Iterator[Window]:
    """The stretches of each (times, states) in which one gain explains the states.

    >>> times = np.arange(200) / 100
    >>> states = np.exp(-np.minimum(times, 1.2) - 3 * np.maximum(times - 1.2, 0))
    >>> [round(window.times[-1].item(), 1) for window in split_windows(Plant([[-2.0]], [[1.0]]), [(times, states)])]
    [1.2, 2.0]
    """
    length, known = 20 * fewest_samples(plant), None
    for held in portions(plant, records):
        pieces = [piece for record in held for piece in _cut(record, _jumps(plant, record))]
        if known is None:
            trials = (part for piece in pieces for part in _cut(piece, list(range(length, len(piece.times), length))))
            usable = [part for part in trials if not lack(plant, part)]
            known = calibrate(plant, usable) if usable else None
        for piece in pieces:
            if known is None:
                yield piece
                continue
            test = functools.cache(functools.partial(_change, plant, *known, piece))
            yield from _cut(piece, _refined(test, _scan(test, len(piece.times), length), len(piece.times)))


def _cut(window: Window, cuts: list[int]) -> list[Window]:
    return [window.part(*ends) for ends in itertools.pairwise([0, *cuts, len(window.times)])]


def _jumps(plant: Plant, record: Window) -> list[int]:
    """The samples that the plant could not have reached from the one before, such as the starts of episodes."""
    n = len(plant.drift)
    cuts: list[int] = []
    unattacked = linalg.null_space(plant.attack.T)
    for first in range(0, len(record.times) - 1, PIECE):
        times, states = record.part(first, first + PIECE + 1)
        batch, steps = Batch.of(times, states[None]), np.diff(times)
        noise = Noise(np.ones(n), np.zeros((n, n)))
        # An unstable plant may overflow across a long gap, which is cut anyway.
        batch = batch._replace(steps=np.minimum(batch.steps, 20 * np.median(steps)))
        errors = Innovations(plant, batch, np.zeros((1, *plant.gain_shape)), noise).errors[0]
        errors /= np.maximum(batch.steps[batch.which] / np.median(steps), 1)[:, None]
        floor = ROUNDING * np.abs(states).max()
        jumped = steps > 20 * np.median(steps)
        for part in (errors, errors @ unattacked):
            sizes = np.linalg.norm(part, axis=1)
            jumped |= sizes > JUMP * ndimage.rank_filter(sizes, -4, size=17, mode="mirror") + floor
        cuts += (first + 1 + np.flatnonzero(jumped)).tolist()
    return cuts


def _scan(test: Callable[[int, int], int | None], count: int, least: int) -> list[int]:
    """Lengthen a stretch until it holds a change, then go on from the first change in it."""
    cuts: list[int] = []
    first, length = 0, least
    while True:
        stop = min(first + length, count)
        if (cut := test(first, stop)) is not None:
            while (earlier := test(first, cut)) is not None:
                cut = earlier
        elif stop == count:
            return cuts
        elif length < PIECE:
            length = min(3 * length // 2, PIECE)
            continue
        first, length = cut or stop, least
        cuts.append(first)


def _refined(test: Callable[[int, int], int | None], cuts: list[int], count: int) -> list[int]:
    """Move each cut to its best place between its neighbours, and drop those that separate nothing."""

    def clean(first: int, cut: int, stop: int) -> bool:
        return test(first, cut) is None and test(cut, stop) is None

    for _ in range(3):
        kept = [0]
        for cut, stop in itertools.pairwise([*cuts, count]):
            if (moved := test(kept[-1], stop)) is not None:
                # Between very different gains the test is sure of a change but not of its place.
                misled = not clean(kept[-1], moved, stop) and clean(kept[-1], cut, stop)
                kept.append(cut if misled else moved)
            elif stop - kept[-1] > PIECE:
                kept.append(cut)
        cuts = kept[1:]
    return cuts


def _change(plant: Plant, noise: Noise, start: np.ndarray, piece: Window, first: int, stop: int) -> int | None:
    """Where two gains explain these samples significantly better than one (Chow's test at every place), if anywhere."""
    window = piece.part(first, stop)
    if lack(plant, window):
        return None
    batch = Batch.of(window.times, window.states[None])
    fitted = fit(plant, batch, noise, start[None], 8)
    if not fitted.covariances.any():
        return None
    errors = Innovations(plant, batch, fitted.gains, noise)
    if (
        np.abs(errors.errors[0])
        <= _resolution(window.states) * (1 + np.abs(errors.move[0]).sum(axis=-1).max(axis=0)) / 2
    ).all():
        return None
    white, slopes = errors.white[0], errors.slopes()[:, 0]
    count, entries = len(white), len(slopes)

    def sums(edges: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        parts = [(slopes[:, a:b].reshape(entries, -1), white[a:b].ravel()) for a, b in itertools.pairwise(edges)]
        return np.array([s @ s.T for s, _ in parts]), np.array([s @ w for s, w in parts])

    low, high = 1, count - 1
    while True:
        places = np.unique(np.linspace(low, high, 33).astype(int))
        information, score = (
            np.array([part.cumsum(axis=0)[:-1], part[::-1].cumsum(axis=0)[-2::-1]])
            for part in sums(np.array([0, *places, count]))
        )
        steps = (inverted(information)[0] @ score[..., None])[..., 0]
        explained = (steps * score).sum(axis=(0, 2))
        best = int(explained.argmax())
        if len(places) > high - low:
            break
        low, high = places[max(best - 1, 0)], places[min(best + 1, len(places) - 1)]
    place, floor = int(places[best]), rounding(batch, noise)[0]
    # What one gain would still explain, had its fit gone on, is no evidence for two.
    whole = score[:, best].sum(axis=0)
    shared = float(whole @ inverted(information[:, best].sum(axis=0))[0] @ whole)
    explained -= shared
    cost, freedom = max(float((white**2).sum()) - shared, 0) + floor * white.size, white.size - 2 * entries
    evidence = freedom * np.log(cost / max(cost - explained[best], floor * white.size))
    # Noise may grow with the state, so the change must also stand out against the noisier side alone.
    for side, part in enumerate((white[:place], white[place:])):
        left = float((part**2).sum() - steps[side, best] @ score[side, best])
        evidence = min(evidence, explained[best] / max(left / max(part.size - entries, 1), floor))
    large = np.abs(steps[0, best] - steps[1, best]).max() > NEGLIGIBLE * np.abs(fitted.gains).max()
    return first + place + 1 if large and evidence > special.chdtri(entries, FALSE_ALARM / count) else None


def _resolution(states: np.ndarray) -> float:
    """One unit in the last digit of the largest state, if states were saved with fewer than eight significant ones."""
    sizes = np.abs(states[np.abs(states) > 1e-290])
    powers = 10 ** np.floor(np.log10(sizes))
    scaled = ((sizes / powers * 10.0**decimals, decimals) for decimals in range(2, 7))
    decimals = next((decimals for each, decimals in scaled if np.abs(each - each.round()).max() < 1e-6), 7)
    return float(powers.max() / 10.0**decimals)
