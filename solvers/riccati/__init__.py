"""Linear-quadratic games by Riccati equations."""

from semnet.solvers.riccati.algebraic import NoSolution, RiccatiSolution, continuous_riccati, discrete_riccati
from semnet.solvers.riccati.defence import Defence, best_defence
from semnet.solvers.riccati.diagnostics import assumption_1, theorem_1
from semnet.solvers.riccati.limits import smallest_gamma
from semnet.solvers.riccati.method import Riccati

__all__ = [
    "Defence",
    "NoSolution",
    "Riccati",
    "RiccatiSolution",
    "assumption_1",
    "best_defence",
    "continuous_riccati",
    "discrete_riccati",
    "smallest_gamma",
    "theorem_1",
]
