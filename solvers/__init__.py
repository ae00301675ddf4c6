"""Solution concepts and best-response methods."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from semnet.solvers.adaptive.learning import adapt as adapt
    from semnet.solvers.best_of_m import BestOfM as BestOfM
    from semnet.solvers.cognitive_hierarchy import CognitiveHierarchy as CognitiveHierarchy
    from semnet.solvers.equilibrium.nash import Nash as Nash
    from semnet.solvers.equilibrium.qre import QRE as QRE
    from semnet.solvers.equilibrium.qre import logit_equilibria as logit_equilibria
    from semnet.solvers.equilibrium.regrets import regret as regret
    from semnet.solvers.exact import Exact as Exact
    from semnet.solvers.level_k import LevelK as LevelK
    from semnet.solvers.models.levels import Levels as Levels
    from semnet.solvers.paper_sarsa import PaperSarsa as PaperSarsa
    from semnet.solvers.predictor.model import Predictor as Predictor
    from semnet.solvers.predictor.salience import Salient as Salient
    from semnet.solvers.riccati import Riccati as Riccati
    from semnet.solvers.sarsa import Sarsa as Sarsa

# Names load on first use, so that one solver does not pay for the imports of the others.
_HOMES = {
    "adapt": "adaptive.learning",
    "BestOfM": "best_of_m",
    "CognitiveHierarchy": "cognitive_hierarchy",
    "Exact": "exact",
    "LevelK": "level_k",
    "Levels": "models.levels",
    "logit_equilibria": "equilibrium.qre",
    "Nash": "equilibrium.nash",
    "PaperSarsa": "paper_sarsa",
    "Predictor": "predictor.model",
    "QRE": "equilibrium.qre",
    "regret": "equilibrium.regrets",
    "Riccati": "riccati",
    "Salient": "predictor.salience",
    "Sarsa": "sarsa",
}

__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
