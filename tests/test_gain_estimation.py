"""Gain estimators and the detection of changes, on trajectories made with SciPy."""

import itertools

import numpy as np
import pytest
from scipy import linalg, optimize

from semnet import ModelError
from semnet.identification.changes import split_windows
from semnet.identification.estimation import estimate_gains
from semnet.identification.filtering import FilteredLeastSquares
from semnet.identification.plant import Plant
from semnet.identification.transitions import transitions

DRIFT = np.array([[-0.5, 4, 0], [-4, -0.5, 1], [0, 0, -2]])
PLANT = Plant(DRIFT, [0, 1, 1])
DISCRETE = Plant(linalg.expm(DRIFT * 0.2), [0, 0.2, 0.2], continuous=False)
GAIN, OTHER = np.array([[0.3, -0.6, 0.4]]), np.array([[-1.5, -1.2, -1.0]])


def play(plant, gains, times, rng, process=0.0, start=None):
    """States under one gain, or under a gain for each step."""
    n = len(plant.drift)
    states, moves = [rng.normal(size=n) if start is None else np.array(start, dtype=float)], {}
    shocks = process * np.sqrt(np.diff(times))[:, None] * rng.normal(size=(len(times) - 1, n))
    gains = np.broadcast_to(gains, (len(times) - 1, *plant.gain_shape))
    for gain, step, shock in zip(gains, np.diff(times).tolist(), shocks, strict=True):
        if (key := (gain.tobytes(), step)) not in moves:
            loop = plant.closed_loop(gain)
            moves[key] = linalg.expm(loop * step) if plant.continuous else np.linalg.matrix_power(loop, int(step))
        states.append((moves[key] @ plant.lifted(states[-1]))[:n] + shock)
    return np.array(states)


def test_transitions_match_scipy():
    steps, noise = np.array([1e-4, 0.03, 0.7, 9.0]), np.diag([1.0, 2, 3])
    found, loop = transitions(PLANT, GAIN[None], steps, noise), PLANT.closed_loop(GAIN)
    limit = linalg.solve_continuous_lyapunov(loop, -noise)
    for i, step in enumerate(steps):
        move, slope = linalg.expm_frechet(loop * step, PLANT.attack @ [[0, step, 0]])
        np.testing.assert_allclose(found.move[0, i, 0], move, atol=1e-12)
        np.testing.assert_allclose(found.slopes[0, i, 1], slope, atol=1e-12)
        np.testing.assert_allclose(found.noise[0, i, 0], limit - move @ limit @ move.T, atol=1e-12)


@pytest.mark.parametrize("continuous", [True, False])
@pytest.mark.parametrize(("n", "inputs", "affine"), [(1, 1, False), (2, 2, True), (3, 1, True), (5, 2, False)])
def test_exact_states_give_the_gain_whatever_the_sampling(continuous, n, inputs, affine):
    rng = np.random.default_rng(n)
    turn = rng.normal(size=(n, n))
    drift = 2 * (turn - turn.T) - 0.3 * np.eye(n)
    plant = Plant(
        drift if continuous else linalg.expm(0.3 * drift),
        rng.normal(size=(n, inputs)) * (1 if continuous else 0.1),
        continuous=continuous,
        constant=rng.normal(size=n) if affine else None,
    )
    steps = rng.uniform(0.01, 0.05, 80) if continuous else rng.integers(1, 3, 80).astype(float)
    steps[40] *= 15
    times, gain = np.cumsum(steps), 0.1 * rng.normal(size=plant.gain_shape)
    states = play(plant, gain, times, rng)
    states[7, 0] = np.nan
    (estimate,) = estimate_gains(plant, [(times, states)])
    np.testing.assert_allclose(estimate.gain, gain, atol=1e-7)


def test_a_defective_or_unstable_loop_is_no_obstacle():
    times, rng = np.linspace(0, 3, 100), np.random.default_rng(0)
    plant = Plant([[0, 1], [0, 0]], [0, 1])
    gains = np.array([[[-1, -2]], [[2, 1]]], dtype=float)
    found = estimate_gains(plant, [(times, play(plant, gain, times, rng)) for gain in gains])
    np.testing.assert_allclose([estimate.gain for estimate in found], gains, atol=1e-7)


def test_under_sensor_noise_it_agrees_with_scipys_fit_of_the_trajectory():
    times, rng = np.arange(200) / 50, np.random.default_rng(1)
    states = play(PLANT, GAIN, times, rng) + 0.02 * rng.normal(size=(200, 3))
    peer = optimize.least_squares(
        lambda p: (play(PLANT, p[None, :3], times, rng, start=p[3:]) - states).ravel(), [0, 0, 0, *states[0]]
    )
    stderr = 0.02 * np.sqrt(np.diag(np.linalg.inv(peer.jac.T @ peer.jac)))[:3]
    (estimate,) = estimate_gains(PLANT, [(times, states)])
    assert (abs(estimate.gain[0] - peer.x[:3]) < 0.5 * stderr).all()
    np.testing.assert_allclose(estimate.stderr[0], stderr, rtol=0.2)


@pytest.mark.parametrize(
    ("plant", "process", "sensor"),
    [(PLANT, 0, [0.05, 0.002, 0.01]), (PLANT, 0.05, 0.02), (DISCRETE, 0.1, 0), (DISCRETE, 0.1, 0.1)],
)
def test_intervals_cover_as_often_as_they_claim(plant, process, sensor):
    rng, times = np.random.default_rng(2), np.arange(128) / (32 if plant.continuous else 1)
    windows = [(times, play(plant, GAIN, times, rng, process) + sensor * rng.normal(size=(128, 3))) for _ in range(100)]
    scores = np.array([(e.gain - GAIN) / e.stderr for e in estimate_gains(plant, windows)])
    assert 0.91 < np.mean(abs(scores) < 1.96) < 0.985
    assert abs(scores.mean(axis=0)).max() < 0.35


def test_process_noise_with_coarse_steps_and_unlike_attackers():
    rng, times, gains = np.random.default_rng(8), np.arange(1000) / 16, [GAIN, 2 * OTHER] * 3
    found = list(estimate_gains(PLANT, [(times, play(PLANT, gain, times, rng, 0.3)) for gain in gains]))
    assert all((abs(each.gain - gain) < 4 * each.stderr).all() for each, gain in zip(found, gains, strict=True))


def test_windows_that_determine_nothing_are_marked():
    rng, times = np.random.default_rng(3), np.arange(200) / 50
    plant = Plant(np.diag([-1.0, -2.0]), [1, 0])
    good, flat = (play(plant, np.array([[0.2, 0.3]]), times, rng, start=start) for start in ([1, 1], [1, 0]))
    windows = [(times, good), (times, flat), (times, 0 * good), (times[:2], good[:2]), (times[:0], good[:0])]
    found = list(estimate_gains(plant, windows))
    assert [estimate.determined for estimate in found] == [True, False, False, False, False]
    assert np.isnan(found[1].gain).all()
    noisy = [(times, size * good + 0.01 * rng.normal(size=good.shape)) for size in (1, 1, 1, 0)]
    assert [estimate.determined for estimate in estimate_gains(plant, noisy)] == [True, True, True, False]


def test_an_endless_stream_is_read_lazily(monkeypatch):
    monkeypatch.setattr("semnet.identification.estimation.HELD", 1000)
    times = np.arange(50) / 20
    stream = itertools.repeat((times, play(PLANT, GAIN, times, np.random.default_rng(0))))
    np.testing.assert_allclose(list(itertools.islice(estimate_gains(PLANT, stream), 20))[-1].gain, GAIN, atol=1e-8)


@pytest.mark.parametrize("plant", [PLANT, DISCRETE])
def test_the_papers_filter_finds_the_gain_in_pieces_and_across_a_gap(plant):
    times = np.arange(3000) / 1000 if plant.continuous else np.arange(30.0)
    times = np.delete(times, slice(len(times) // 3, len(times) // 2))
    states = play(plant, GAIN, times, np.random.default_rng(4))
    whole = FilteredLeastSquares(plant).update(times, states).estimate()
    np.testing.assert_allclose(whole.gain, GAIN, atol=1e-4)
    pieces = FilteredLeastSquares(plant).update(times[0], states[0])
    assert not pieces.estimate().determined
    pieces.update(times[1:7], states[1:7]).update(times[7], states[7]).update(times[8:], states[8:])
    np.testing.assert_allclose(pieces.estimate().gain, whole.gain, atol=1e-9)
    literal = FilteredLeastSquares(plant, transient=False).update(times, states).estimate()
    assert abs(literal.gain - GAIN).max() > 0.01


@pytest.mark.parametrize(
    ("plant", "process", "sensor", "slack"),
    [(PLANT, 0, 0, 1), (PLANT, 0.3, 0, 60), (PLANT, 0.3, 0.02, 60), (DISCRETE, 0.3, 0, 60)],
)
def test_changes_of_attacker_are_found(plant, process, sensor, slack):
    rng, length = np.random.default_rng(5), 600 if process else 40
    times = np.arange(4 * length + 1) / (16 if plant.continuous else 1)
    gains = np.repeat([GAIN, 2 * OTHER, GAIN, 2 * OTHER], length, axis=0)
    states = play(plant, gains, times, rng, process) + sensor * rng.normal(size=(len(times), 3))
    ends = np.cumsum([len(window.times) for window in split_windows(plant, [(times, states)])])
    np.testing.assert_allclose(ends, length * np.arange(1, 5), atol=slack)
    assert len(list(split_windows(plant, [(times, play(plant, GAIN, times, rng, process))]))) == 1


def test_rounding_to_significant_digits_is_no_change():
    times = np.arange(600) / 20
    states = np.vectorize(lambda x: float(f"{x:.5g}"))(play(PLANT, GAIN, times, np.random.default_rng(7)))
    assert len(list(split_windows(PLANT, [(times, states)]))) == 1


def test_fresh_starts_are_found_even_under_the_same_attacker():
    rng, times = np.random.default_rng(6), np.arange(1000) / 50
    states = np.vstack([play(PLANT, GAIN, times[:100], rng) for _ in range(10)]) + 1e-3 * rng.normal(size=(1000, 3))
    assert [len(window.times) for window in split_windows(PLANT, [(times, states)])] == [100] * 10


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: Plant([[1, 2]], [1]), "drift must have the shape"),
        (lambda: Plant(DRIFT, [1, 2]), "attack matrix must have the shape"),
        (lambda: Plant(DRIFT, np.ones((3, 2))), "dependent columns"),
        (lambda: Plant(DRIFT * np.nan, [1, 2, 3]), "finite"),
        (lambda: PLANT.checked(([0, 1], np.ones((3, 2)))), r"states \[samples, 3\]"),
        (lambda: PLANT.checked(([1, 1], np.ones((2, 3)))), "must increase"),
        (lambda: DISCRETE.checked(([0, 0.5], np.ones((2, 3)))), "whole numbers"),
        (lambda: FilteredLeastSquares(PLANT, pole=0), "stable only"),
    ],
)
def test_bad_input_is_refused(call, words):
    with pytest.raises(ModelError, match=words):
        call()
