"""Predict how boundedly rational people behave in multi-stage games."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from semnet.engine.evaluation import Value as Value
    from semnet.engine.evaluation import evaluate as evaluate
    from semnet.engine.trajectories import Trajectories as Trajectories
    from semnet.engine.trajectories import simulate as simulate
    from semnet.errors import FileError as FileError
    from semnet.errors import ModelError as ModelError
    from semnet.errors import RunError as RunError
    from semnet.errors import SemnetError as SemnetError
    from semnet.errors import SolverError as SolverError
    from semnet.exact.bound import informed_bound as informed_bound
    from semnet.exact.questions import action_values as action_values
    from semnet.exact.questions import marginals as marginals
    from semnet.fitting.comparison import compare as compare
    from semnet.fitting.estimation import fit as fit
    from semnet.fitting.likelihood import log_likelihood as log_likelihood
    from semnet.fitting.named import Strategies as Strategies
    from semnet.fitting.result import Fit as Fit
    from semnet.formats.matrix import matrix_game as matrix_game
    from semnet.formats.reading import read_game as read_game
    from semnet.formats.writing import write_game as write_game
    from semnet.identification.pipeline import identify as identify
    from semnet.inference.offline import infer_levels as infer_levels
    from semnet.inference.online import LevelTracker as LevelTracker
    from semnet.linear.matrices import linear_game as linear_game
    from semnet.model import memory as memory
    from semnet.model import population as population
    from semnet.model.distributions import *  # noqa: F403
    from semnet.model.game import Game as Game
    from semnet.model.net import Net as Net
    from semnet.model.spaces import *  # noqa: F403
    from semnet.policies import *  # noqa: F403
    from semnet.queries.beliefs import Posterior as Posterior
    from semnet.queries.exchange import from_pgmpy as from_pgmpy
    from semnet.queries.exchange import to_pgmpy as to_pgmpy
    from semnet.queries.information import value_of_information as value_of_information
    from semnet.queries.interventions import intervene as intervene
    from semnet.queries.interventions import with_observation as with_observation
    from semnet.queries.posteriors import posterior as posterior
    from semnet.queries.relevance import requisite_observations as requisite_observations
    from semnet.queries.relevance import sufficient_recall as sufficient_recall
    from semnet.reporting.page import report as report
    from semnet.solvers import regret as regret
    from semnet.solving.concept import Concept as Concept
    from semnet.solving.concept import solve as solve
    from semnet.solving.method import Method as Method
    from semnet.solving.solution import Solution as Solution
    from semnet.storage.solutions import load as load
    from semnet.sweeps.driver import sweep as sweep
    from semnet.sweeps.result import Sweep as Sweep

# Names load on first use, so that the command line answers --help without importing NumPy.
_EXPORTS = {
    "engine.evaluation": "Value evaluate",
    "engine.trajectories": "Trajectories simulate",
    "errors": "FileError ModelError RunError SemnetError SolverError",
    "fitting.likelihood": "log_likelihood",
    "fitting.comparison": "compare",
    "fitting.estimation": "fit",
    "fitting.named": "Strategies",
    "fitting.result": "Fit",
    "formats.matrix": "matrix_game",
    "formats.reading": "read_game",
    "formats.writing": "write_game",
    "identification.pipeline": "identify",
    "inference.offline": "infer_levels",
    "inference.online": "LevelTracker",
    "exact.bound": "informed_bound",
    "exact.questions": "action_values marginals",
    "model.distributions": "Bernoulli Beta Binomial Categorical Distribution Exponential Gamma MultivariateNormal "
    "Normal Poisson Uniform",
    "linear.matrices": "linear_game",
    "model.game": "Game",
    "model.net": "Net",
    "model.spaces": "Finite Integer Product Real Space Vector",
    "policies": "LinearPolicy Mixture OneAmong Policy TablePolicy Trembling",
    "queries.beliefs": "Posterior",
    "queries.exchange": "from_pgmpy to_pgmpy",
    "queries.information": "value_of_information",
    "queries.interventions": "intervene with_observation",
    "queries.posteriors": "posterior",
    "queries.relevance": "requisite_observations sufficient_recall",
    "reporting.page": "report",
    "solvers": "regret",
    "solving.concept": "Concept solve",
    "solving.method": "Method",
    "solving.solution": "Solution",
    "storage.solutions": "load",
    "sweeps.driver": "sweep",
    "sweeps.result": "Sweep",
}
_HOMES = {name: f"semnet.{module}" for module, names in _EXPORTS.items() for name in names.split()}
_MODULES = {
    "envs": "semnet.envs",
    "games": "semnet.games",
    "memory": "semnet.model.memory",
    "population": "semnet.model.population",
    "solvers": "semnet.solvers",
}

__all__ = [*_HOMES, "memory", "population"]


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        globals()[name] = importlib.import_module(_MODULES[name])
    elif name in _HOMES:
        globals()[name] = getattr(importlib.import_module(_HOMES[name]), name)
    else:
        raise AttributeError(f"module 'semnet' has no attribute {name!r}")
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
