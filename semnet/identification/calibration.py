"""Find from a few windows how noisy each sensor is, and how much process noise there is beside them."""

import contextlib
import functools
from collections.abc import Callable, Sequence

import numpy as np

from semnet.identification.fitting import ROUNDING, fit, inverted
from semnet.identification.innovations import Batch, Innovations, Noise
from semnet.identification.plant import Plant, Window
from semnet.identification.transitions import Transition, transitions

WORK = 100_000
"""Samples x states^2 that are looked at."""
RATIOS = (1e-6, 1e-4, 1e-2, 1.0, 1e2, 1e4)
"""The sizes of process noise per step, against sensor noise, among which the likelihood chooses."""
EVIDENCE = 12.0
"""Twice the log-likelihood that process noise must gain to be believed where the plant declares none."""


def calibrate(plant: Plant, windows: Sequence[Window]) -> tuple[Noise, np.ndarray]:
    """The noise, and a typical gain from which to start fits. Medians keep a few odd windows from mattering."""
    n = len(plant.drift)
    budget = max(WORK // n**2, 40 * n)
    longest = max(budget // min(len(windows), 6), 10 * n)
    count = int(np.clip(budget // min(np.median([len(window.times) for window in windows]), longest), 1, 12))
    chosen = [windows[i].part(0, longest) for i in np.unique(np.linspace(0, len(windows) - 1, count).astype(int))]
    batches = [Batch.of(window.times, window.states[None]) for window in chosen]
    step = float(np.median(np.concatenate([np.diff(window.times) for window in chosen])))
    sizes = np.mean([(window.states**2).mean(axis=0) for window in chosen], axis=0)
    sizes = np.maximum(sizes / max(sizes.max(), 1e-290), 1e-12)
    noise = Noise(sizes, np.diag(sizes) * 0.1 / step)
    gains = [np.zeros((1, *plant.gain_shape)) for _ in batches]
    for _ in range(2):
        gains = [fit(plant, batch, noise, gain, 10).gains for batch, gain in zip(batches, gains, strict=True)]
        fitted = []
        for batch, gain in zip(batches, gains, strict=True):
            with contextlib.suppress(FloatingPointError, np.linalg.LinAlgError), np.errstate(over="raise"):
                fitted.append((gain, Innovations(plant, batch, gain, noise)))
        if not fitted:
            break
        if np.median([_is_exact(errors) for _, errors in fitted]) > 0.5:
            noise = Noise(sizes, np.zeros((n, n)))
            break
        noise = _likeliest(plant, fitted, step)
    return noise, np.median(np.concatenate(gains), axis=0)


def _is_exact(errors: Innovations) -> bool:
    return bool(np.abs(errors.errors).max() <= ROUNDING * np.abs(errors.batch.states).max())


def _likeliest(plant: Plant, fitted: list[tuple[np.ndarray, Innovations]], step: float) -> Noise:
    """Moments give each kind of noise its shape across the states, and the likelihood sets one against the other."""
    moments = np.array([_moments(errors) for _, errors in fitted])
    whole, sensor, alone = np.median(moments, axis=0)
    whole = np.maximum(whole, 1e-16 * whole.max() + 1e-290)
    alone = np.maximum(alone, 0.01 * whole)
    doubt = 2 / np.sqrt(sum(errors.errors.shape[1] for _, errors in fitted))
    sensor = np.maximum(sensor, doubt * whole)
    errors = np.concatenate([errors.errors[0] for _, errors in fitted])
    together = errors.T @ errors / np.sqrt(np.outer(*2 * [np.maximum((errors**2).sum(axis=0), 1e-140)]))
    shapes = [np.diag(np.maximum(whole - sensor * whole / alone, doubt * whole))]
    shapes.append((together + 1e-9 * np.eye(len(whole))) * np.sqrt(np.outer(whole, whole)))

    def costs(sensor: np.ndarray, shape: np.ndarray) -> Callable[[float], np.ndarray]:
        """Each window's deviance, as a function of the size of the process noise."""
        cases = [(each.batch, gain, transitions(plant, gain, each.batch.steps, shape)) for gain, each in fitted]
        return functools.cache(
            lambda ratio: np.array(
                [
                    _deviance(
                        plant, batch, gain, Noise(sensor, shape * ratio), exact._replace(noise=exact.noise * ratio)
                    )
                    for batch, gain, exact in cases
                ]
            )
        )

    baseline = costs(alone, shapes[0])(0.0)
    options = [(-EVIDENCE * (plant.noise is None), Noise(alone, 0 * shapes[0]))]
    for shape in shapes if plant.noise is None else [plant.noise]:
        unit = shape / step / np.mean(np.diag(shape) / sensor)
        cost, ratios = costs(sensor, unit), list(RATIOS)
        for factor in (10, 3, 1.7, 1):
            excess, best = min((float(np.median(cost(ratio) - baseline)) * len(fitted), ratio) for ratio in ratios)
            if excess > 0 and factor < 10:
                break
            ratios = [best / factor, best, best * factor]
        options.append((excess, Noise(sensor, unit * best)))
    return min(options, key=lambda option: option[0])[1]


def _moments(innovations: Innovations) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Per state: the variance of the errors, the sensor variance that makes them echo, and that which explains all."""
    from scipy.optimize import nnls

    errors, move = innovations.errors[0], innovations.move[0, innovations.batch.which]
    whole = (errors**2).mean(axis=0)
    weighted = move[1:] / np.maximum(whole, 1e-290 + 1e-16 * whole.max())[:, None]
    echo = -np.einsum("tij,ti,tj->j", weighted, errors[1:], errors[:-1])
    sensor = echo / np.maximum(np.einsum("tij,tij->j", weighted, move[1:]), 1e-290)
    top = max(whole.max(), 1e-290)
    alone = nnls(np.eye(len(whole)) + (move**2).mean(axis=0), whole / top)[0] * top
    return whole, np.minimum(sensor, whole), alone


def _deviance(plant: Plant, batch: Batch, gain: np.ndarray, noise: Noise, exact: Transition) -> float:
    """Minus twice the log-likelihood, at the best factor on the noise and one step nearer the best gain."""
    try:
        errors = Innovations(plant, batch, gain, noise, exact)
    except np.linalg.LinAlgError:
        return 1e300
    white = errors.white.ravel()
    slopes = errors.slopes().reshape(-1, white.size)
    inverse, score = inverted(slopes @ slopes.T)[0], slopes @ white
    left = max(white @ white - score @ inverse @ score, 1e-12 * (white @ white), 1e-290)
    return float(white.size * np.log(left) + errors.log_determinant[0])
