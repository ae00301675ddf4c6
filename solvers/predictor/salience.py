"""A hierarchy whose level 0 favours salient actions."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from semnet.errors import SolverError
from semnet.fitting.matrices import Matrices
from semnet.fitting.model import Free, Model, Simplex, Types, Values
from semnet.model.game import Game
from semnet.solvers.cognitive_hierarchy import CognitiveHierarchy
from semnet.solvers.ladder import Ladder
from semnet.solvers.models.levels import Levels
from semnet.solvers.predictor import features

WEIGHTS = ("uniform", *features.RULES)


@dataclass(frozen=True)
class Salient(Model):
    """The levels of a ladder over a level 0 that mixes uniform, maxmax, maxmin, fair and efficient actions.

    The five weights are fitted, with whatever the ladder leaves out. A declared level 0 takes the place of uniform.

    >>> Salient(CognitiveHierarchy(1.5, precision=2.0)).free(1.0)
    [Simplex(names=('uniform', 'maxmax', 'maxmin', 'fair', 'efficient'))]
    """

    ladder: Ladder = field(default_factory=CognitiveHierarchy)

    def __post_init__(self) -> None:
        if not isinstance(self.ladder, Ladder):
            raise SolverError(f"Salient() needs a ladder, such as CognitiveHierarchy(), not {self.ladder!r}.")

    def free(self, scale: float) -> Sequence[Free | Simplex]:
        return [*Levels(self.ladder).free(scale), Simplex(WEIGHTS)]

    def one_shot(self, matrices: Matrices) -> Callable[[Values], Types] | None:
        levels, habits = Levels(self.ladder), np.vstack([matrices.level0, features.rules(matrices)])
        if levels.one_shot(matrices) is None:
            return None
        salient = copy.copy(matrices)

        def types(values: Values) -> Types:
            salient.level0 = np.array([values[name] for name in WEIGHTS]) @ habits
            quick = levels.one_shot(salient)
            assert quick is not None
            return quick(values)

        return types

    def types(self, game: Game, values: Values) -> Types:
        raise SolverError(
            f"Salient() needs a one-shot game of payoff tables in which all respond at once, and {game.name} is not "
            "one. Declare a level 0 for it and fit CognitiveHierarchy(), or give no model."
        )
