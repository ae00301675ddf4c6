"""Level-k: each level responds to the one below (Lee et al., section 2)."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from semnet.solvers.ladder import Ladder
from semnet.solving.rung import Shares, only

if TYPE_CHECKING:
    from semnet.fitting.model import Model


@dataclass(frozen=True)
class LevelK(Ladder):
    """Level 0 is declared, and level k responds to all others at level k - 1.

    >>> LevelK(2, method="sarsa", order=["defender", "attacker"]).belief(1)
    (0.0, 1.0)
    """

    name: ClassVar[str] = "level-k"

    def as_model(self) -> Model:
        """What `sn.fit` fits: the share of each level, and the precision unless it is given."""
        from semnet.solvers.models.levels import Levels

        return Levels(self)

    def belief(self, highest: int) -> Shares:
        return only(highest)
