"""Solution concepts and best-response methods."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from semnet.solvers.cognitive_hierarchy import CognitiveHierarchy as CognitiveHierarchy
    from semnet.solvers.level_k import LevelK as LevelK
    from semnet.solvers.paper_sarsa import PaperSarsa as PaperSarsa
    from semnet.solvers.sarsa import Sarsa as Sarsa

# Names load on first use, so that one solver does not pay for the imports of the others.
_HOMES = {
    "CognitiveHierarchy": "cognitive_hierarchy",
    "LevelK": "level_k",
    "PaperSarsa": "paper_sarsa",
    "Sarsa": "sarsa",
}

__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
