"""The algebraic Riccati solvers, against published benchmarks and SciPy."""

import numpy as np
import pytest
import scipy.linalg
from lq_games import cases

import semnet as sn
from semnet.solvers.riccati import NoSolution, continuous_riccati, discrete_riccati

SOLVERS = [
    (continuous_riccati, scipy.linalg.solve_continuous_are),
    (discrete_riccati, scipy.linalg.solve_discrete_are),
]


@pytest.mark.parametrize(("name", "solver"), [("carex", continuous_riccati), ("darex", discrete_riccati)])
def test_benchmarks_are_as_accurate_as_scipy(name, solver):
    for case in cases(name):
        exact = np.array(case.get("X_exact", case.get("X_scipy")))
        found = solver(*(case[matrix] for matrix in "ABQR"))
        error = np.linalg.norm(found.P - exact) / np.linalg.norm(exact)
        assert error <= max(1e-10, case.get("scipy_relative_error", 0)), case["name"]
        assert found.marginal == case["name"].startswith("2.5")


@pytest.mark.parametrize(("solver", "peer"), SOLVERS)
@pytest.mark.parametrize("n", [1, 3, 8, 40])
def test_cross_terms_agree_with_scipy(solver, peer, n):
    rng, m = np.random.default_rng(n), 1 + n // 3
    A, B, root = rng.normal(size=(n, n)) / n**0.5, rng.normal(size=(n, m)), rng.normal(size=(2 * (n + m), n + m))
    weight = root.T @ root
    Q, R, S = weight[:n, :n] * (1 + 1e-14 * rng.normal(size=(n, n))), weight[n:, n:], weight[:n, n:]
    expected = peer(A, B, weight[:n, :n], R, s=S)
    np.testing.assert_allclose(solver(A, B, Q, R, S).P, expected, rtol=1e-7, atol=1e-9 * abs(expected).max())


@pytest.mark.parametrize(
    ("solver", "matrices"),
    [
        (continuous_riccati, (1, 0, 1, 1)),
        (continuous_riccati, (0, 0, 1, 1)),
        (continuous_riccati, (-1, 1, -1.0001, 1)),
        (continuous_riccati, (1, 1, 1, 0)),
        (continuous_riccati, ([[0, 0], [0, 1]], [0, 1], np.eye(2), 1)),
        (continuous_riccati, (-np.eye(2), np.eye(2), np.diag([1e8, -2]), np.eye(2))),
        (discrete_riccati, (2, 0, 1, 1)),
        (discrete_riccati, (1, 0, 1, 1)),
        (discrete_riccati, (0.5, 1, -1, 1)),
        (discrete_riccati, (0.5, 0, 1, 0)),
    ],
)
def test_equations_without_a_solution_are_refused(solver, matrices):
    with pytest.raises(NoSolution):
        solver(*matrices)


def test_a_response_may_have_a_negative_cost():
    np.testing.assert_allclose(continuous_riccati(-1, 1, -0.75, 1).P, [[-0.5]])


@pytest.mark.parametrize(
    ("matrices", "words"),
    [
        ((np.eye(2), np.ones((3, 1)), np.eye(2), 1), "B must have the shape"),
        ((np.eye(2), [1, 1], [[1, 1], [0, 1]], 1), "Q must be symmetric"),
        ((np.nan, 1, 1, 1), "A must hold finite"),
        ((1, 1j, 1, 1), "B must be a matrix of real"),
    ],
)
def test_bad_matrices_are_named(matrices, words):
    with pytest.raises(sn.ModelError, match=words):
        continuous_riccati(*matrices)
