"""Annealing, the number of profiles, and their similarity to levels."""

import pickle

import numpy as np
import pytest
from scipy.special import kl_div, logsumexp
from scipy.stats import multivariate_normal

from semnet.errors import ModelError, SolverError
from semnet.games import vehicle
from semnet.identification import Annealing, cooling
from semnet.identification.divergences import DIVERGENCES
from semnet.identification.mixture import Expectation, Gaussians
from semnet.identification.plots import plot_path, plot_similarity
from semnet.identification.reservoir import Reservoir
from semnet.identification.similarity import similarity

GAINS, SPREADS = map(np.array, vehicle.TABLE_1)
LEVELS = [
    [-0.041799, 0.042243, -1.205015, 1.406978],
    [-0.034513, 0.038895, -0.944177, 1.245538],
    [-0.034464, 0.038872, -0.942421, 1.244450],
    [-0.034464, 0.038872, -0.942421, 1.244450],
]


def table(count=1000, seed=0, spread=1 / 3):
    rng = np.random.default_rng(seed)
    who = rng.integers(5, size=count)
    return GAINS[who] + spread * SPREADS[who, None] * rng.normal(size=(count, 4))


def worst(model):
    return abs(GAINS[:, None] - model.cluster_centers_).max(axis=2).min(axis=1).max()


def chain(attackers, features, count, seed=0):
    """Attackers of unequal shares and spreads, each six of the larger standard deviations from the last."""
    rng = np.random.default_rng(seed)
    spreads, shares = rng.uniform(0.4, 1, attackers), rng.uniform(1, 3, attackers)
    steps = abs(rng.normal(size=(attackers, features)))
    steps *= (6 * np.maximum(spreads, np.roll(spreads, 1)) / np.linalg.norm(steps, axis=1))[:, None]
    who = rng.choice(attackers, count, p=shares / shares.sum())
    return steps.cumsum(axis=0)[who] + spreads[who, None] * rng.normal(size=(count, features))


@pytest.fixture(scope="module")
def fitted():
    return Annealing().fit(table())


@pytest.mark.parametrize("seed", range(5))
def test_table_1(seed):
    model = Annealing().fit(table(seed=seed))
    assert model.n_profiles_ == 5
    assert worst(model) < 0.03


@pytest.mark.parametrize("attackers", [1, 2, 8])
@pytest.mark.parametrize(("features", "count"), [(1, 500), (4, 100), (3, 20_000), (60, 500)])
def test_counts_attackers_six_deviations_apart(attackers, features, count):
    assert Annealing().fit(chain(attackers, features, count)).n_profiles_ == attackers


@pytest.mark.parametrize(("scale", "shift"), [(1e-20, 0), (1e20, 0), (1, 1e7)])
def test_scale_and_origin_do_not_matter(fitted, scale, shift):
    model = Annealing().fit(table() * scale + shift)
    np.testing.assert_allclose((model.cluster_centers_ - shift) / scale, fitted.cluster_centers_, atol=2e-3)


def test_first_split_is_at_twice_the_largest_variance(fitted):
    critical = 2 * np.linalg.eigvalsh(np.cov(table().T, bias=True))[-1]
    hot, cold = fitted.path_[:2]
    assert (len(hot.centers), len(cold.centers)) == (1, 2)
    assert hot.temperature > critical > cold.temperature == pytest.approx(0.8 * critical)
    assert hot.lagrange / (1 - hot.lagrange) == pytest.approx(hot.temperature)
    assert (np.diff([stage.temperature for stage in fitted.path_]) < 0).all()


def test_update_reaches_the_known_fixed_point():
    # For samples at -1 and 1, prototypes at -m and m satisfy m = tanh(2m / T).
    stream = np.tile([[-1.0], [1.0]], (100_000, 1))
    centers, _ = cooling.update(DIVERGENCES["euclidean"], np.array([[-0.1], [0.1]]), np.full(2, 0.5), stream, 1.0)
    np.testing.assert_allclose(centers[:, 0], [-0.957504, 0.957504], atol=1e-4)


def test_prototypes_merge_and_idle_ones_go():
    centers, weights = np.array([[0.0], [0.01], [5.0], [9.0]]), np.array([0.25, 0.25, 0.5, 1e-9])
    centers, weights = cooling._tidy(DIVERGENCES["euclidean"], centers, weights, 1.0, 1e-4)
    np.testing.assert_allclose([centers[:, 0], weights], [[0.005, 5], [0.5, 0.5]])


def test_kl_on_histograms():
    rng = np.random.default_rng(0)
    truth = np.array([[0.7, 0.2, 0.1, 0.0], [0.1, 0.1, 0.4, 0.4], [0.25, 0.5, 0.0, 0.25]])
    samples = rng.multinomial(100, truth[rng.choice(3, 600, p=[0.5, 0.3, 0.2])]) / 100
    model = Annealing("kl").fit(samples)
    np.testing.assert_allclose(model.cluster_centers_, truth, atol=0.015)
    assert model.path_[0].distortion == pytest.approx(kl_div(samples, samples.mean(axis=0)).sum(axis=1).mean())


def test_sampled_signals():
    rng = np.random.default_rng(0)
    who = rng.integers(3, size=300)
    signals = np.sin((2 + who[:, None]) * np.linspace(0, 6, 200)) * rng.normal(1, 0.1, (300, 1))
    labels = Annealing().fit_predict(signals + 0.3 * rng.normal(size=signals.shape))
    assert len(set(labels)) == len(set(zip(labels, who, strict=True))) == 3


@pytest.mark.parametrize(
    ("samples", "count"),
    [
        (np.full((50, 3), 0.1), 1),
        ([[1.0, 2.0]], 1),
        (table(spread=0), 5),
        (np.random.default_rng(0).random((1000, 2)), 1),
        (np.vstack([table(), np.random.default_rng(0).normal(size=(5, 4)) * 100]), 5),
        (table() @ np.random.default_rng(0).normal(size=(4, 7)), 5),
        (np.random.default_rng(0).normal(size=(400, 2)) * [1000, 1] + [[0, 0], [0, 6]] * 200, 2),
    ],
    ids=["constant", "single", "no spread", "uniform", "outliers", "collinear", "units"],
)
def test_awkward_samples(samples, count):
    assert Annealing().fit(samples).n_profiles_ == count


def test_known_errors_are_weighed():
    rng = np.random.default_rng(0)
    roots = rng.normal(size=(600, 4, 4)) * np.exp(rng.normal(-4, 2, (600, 1, 1)))
    samples = table(600, spread=0) + (roots @ rng.normal(size=(600, 4, 1)))[..., 0]
    model = Annealing().fit(samples, covariances=roots @ roots.mT)
    assert model.n_profiles_ == 5
    assert worst(model) < 1e-3


def test_likelihood_with_errors_agrees_with_scipy():
    rng = np.random.default_rng(0)
    roots, points = rng.normal(size=(7, 3, 3)), rng.normal(size=(5, 3))
    matrices = roots @ roots.mT
    mixture, errors = Gaussians(np.array([0.3, 0.7]), rng.normal(size=(2, 3)), matrices[:2]), matrices[2:]
    logs = [
        [multivariate_normal(mixture.means[k], matrices[k] + error).logpdf(point) for k in range(2)]
        for point, error in zip(points, errors, strict=True)
    ]
    expected = logsumexp(logs, b=mixture.weights, axis=1).sum() + 7.5 * np.log(2 * np.pi)
    assert Expectation(mixture, points.T, errors.transpose(1, 2, 0)).score == pytest.approx(expected)


def test_one_profile_has_the_sample_moments():
    samples = chain(1, 3, 5000)
    model = Annealing().fit(samples)
    np.testing.assert_allclose(model.cluster_centers_[0], samples.mean(axis=0))
    np.testing.assert_allclose(model.covariances_[0], np.cov(samples.T))
    np.testing.assert_allclose(model.center_covariances_[0], np.cov(samples.T) / 5000)


def test_stream_keeps_its_size_and_notices_a_newcomer():
    model, sizes = Annealing(memory=1000), []
    for seed in range(30):
        sizes.append(len(pickle.dumps(model.partial_fit(table(seed=seed)))))
    assert (model.n_profiles_, model.n_samples_seen_) == (5, 30_000)
    assert worst(model) < 0.015
    assert max(sizes) < 1.2 * sizes[0]
    model.partial_fit(np.random.default_rng(0).normal(3, 0.05, (20, 4)))
    assert model.n_profiles_ == 6
    assert model.weights_[-1] == pytest.approx(20 / 30_020, rel=0.05)


def test_stream_of_single_rows():
    model = Annealing()
    for row in chain(2, 2, 80):
        model.partial_fit([row])
    assert model.n_profiles_ == 2


def test_reservoir_is_uniform():
    kept = Reservoir(1000, 1, np.random.default_rng(0))
    for rows in np.arange(50_000.0).reshape(100, 500, 1):
        kept.add(rows)
    assert abs(np.histogram(kept.rows, 5, (0, 50_000))[0] - 200).max() < 45


def test_parameters_rebuild_the_estimator(fitted):
    again = Annealing(**fitted.get_params()).fit(table())
    np.testing.assert_array_equal(again.cluster_centers_, fitted.cluster_centers_)
    np.testing.assert_allclose(again.predict_proba(GAINS * 100).sum(axis=1), 1)
    assert again.set_params(max_profiles=2).fit(table()).n_profiles_ == 2
    assert again.set_params(max_profiles=9, min_temperature=0.1).fit(table()).path_[-1].temperature >= 0.1


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Annealing().fit([1, 2]), "a row for each sample"),
        (lambda: Annealing().fit([[1, np.nan]]), r"nan at \[0, 1\]"),
        (lambda: Annealing().fit([["a"]]), "array of numbers"),
        (lambda: Annealing().fit(np.ones((1, 2001))), "at most 2,000"),
        (lambda: Annealing("kl").fit([[-1]]), "not negative"),
        (lambda: Annealing("euclid").fit([[1]]), "Did you mean 'euclidean'"),
        (lambda: Annealing(cooling=1).fit([[1]]), "cooling must be"),
        (lambda: Annealing().set_params(sed=1), "Did you mean 'seed'"),
        (lambda: Annealing().fit([[1]], covariances=[[-1]]), "semidefinite"),
        (lambda: Annealing().fit([[1]]).partial_fit([[1, 2]]), "earlier rows had 1"),
        (lambda: Annealing().predict([[1]]), "no data"),
        (lambda: similarity([[1]], [[1]], [[1, 2]]), "a level's has 2"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises((ModelError, SolverError), match=message):
        call()


def test_similarity_is_equation_12():
    found = similarity([[0.0]], [[1e-6]], [[1.0], [2.0]], temperature=3.0)
    np.testing.assert_allclose(found.values, [[1 / (1 + np.exp(-1)), 1 / (1 + np.e)]])
    assert not found.matches.any()


@pytest.mark.parametrize(("error", "labels"), [(1.0, ["0-3"]), (0.01, ["0", "1-3"]), (1e-5, ["0", "1", "2-3"])])
def test_levels_are_grouped_by_the_uncertainty(error, labels):
    found = similarity([LEVELS[1]], [error**2 * np.eye(4)], LEVELS)
    assert found.labels == labels
    best = found.values[0].argmax()
    assert 1 in found.groups[best]
    assert found.values[0, best] > 0.99
    assert found.matches[0].tolist() == [group == best for group in range(len(labels))]


def test_plots(fitted, tmp_path):
    figure = plot_path(fitted, tmp_path / "path.png")
    assert list(figure.axes[0].lines[0].get_ydata()) == [len(stage.centers) for stage in fitted.path_]
    levels = {"$naive$": LEVELS[0], "Nash": LEVELS[3]}
    plot_similarity(similarity(fitted.cluster_centers_, fitted.center_covariances_, levels), tmp_path / "levels.svg")
    assert ">$naive$<" in (tmp_path / "levels.svg").read_text()


@pytest.mark.parametrize("seed", range(4))
def test_errors_of_wildly_different_sizes_leave_the_profiles_alone(seed):
    rng, centres = np.random.default_rng(seed), np.eye(3, 4)
    roots = np.linalg.qr(rng.normal(size=(200, 4, 4)))[0] * 10 ** rng.uniform(-7 if seed % 2 else -4, 2, (200, 1, 4))
    samples = centres[rng.integers(3, size=200)] + (roots @ rng.normal(size=(200, 4, 1)))[..., 0]
    found = Annealing().fit(samples, covariances=roots @ roots.mT).cluster_centers_
    np.testing.assert_allclose(found[np.argsort(found.argmax(axis=1))], centres, atol=1e-2)
