"""Level-k: each level responds to the one below (Lee et al., section 2)."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

from semnet.solvers.ladder import Ladder
from semnet.solving.rung import Shares, only


@dataclass(frozen=True)
class LevelK(Ladder):
    """Level 0 is declared, and level k responds to all others at level k - 1.

    >>> LevelK(2, method="sarsa", order=["defender", "attacker"]).belief(1)
    (0.0, 1.0)
    """

    name: ClassVar[str] = "level-k"

    def belief(self, highest: int) -> Shares:
        return only(highest)
