"""Quantal response equilibrium in agent form, with logit choice (McKelvey and Palfrey, 1995 and 1998)."""

import math
import numbers
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from semnet.errors import SolverError
from semnet.model.game import Game
from semnet.solvers.equilibrium.concept import EquilibriumConcept, Found, branch_point, finite_model, trail
from semnet.solvers.equilibrium.sensitivity import Play
from semnet.solvers.equilibrium.tracing import Tracer
from semnet.solving.equilibrium import BranchPoint

if TYPE_CHECKING:
    from semnet.fitting.model import Model


@dataclass(frozen=True)
class QRE(EquilibriumConcept):
    """Every action is chosen in proportion to exp(precision x its expected reward to go), given everyone's play.

    Of several such equilibria, it is the first with this precision on the branch that starts at uniform play.

    >>> import semnet as sn
    >>> from semnet.games import kuhn
    >>> solution = sn.solve(kuhn.game(), QRE(2))
    >>> solution.branch[0].precision, solution.branch[-1].precision
    (0.0, 2.0)
    """

    precision: float | None = None
    name: ClassVar[str] = "qre"

    def __post_init__(self) -> None:
        if self.precision is not None:
            object.__setattr__(self, "precision", _checked(self.precision))

    def as_model(self) -> Model:
        """What `sn.fit` fits: the precision, unless it is given."""
        from semnet.solvers.models.logit import LogitModel

        return LogitModel(self.precision)

    def find(self, game: Game) -> Found:
        if self.precision is None:
            raise SolverError("QRE needs a precision to be solved: QRE(2.0), or --precision 2 on the command line.")
        play = _play(game)
        tracer = Tracer(play)
        tracer.advance(self.precision * play.scale)
        logs = play.normalised(tracer.trail[-1][:-1])
        branch = [*trail(game, play, tracer.trail[:-1]), branch_point(game, play, logs, self.precision)]
        reason = f"the first logit equilibrium from uniform play with the precision {self.precision:g}"
        return Found(np.exp(play.all_logs(logs)), "optimal", "path following", reason, branch)


def logit_equilibria(game: Game, precisions: Iterable[float]) -> list[BranchPoint]:
    """What `QRE` gives at each precision, in the order given, from one trace of the branch.

    >>> from semnet.games import kuhn
    >>> sharp, blunt = logit_equilibria(kuhn.game(), [100, 0])
    >>> round(sharp.values["first"], 2), round(blunt.values["first"], 3)
    (-0.06, 0.125)
    """
    if not isinstance(precisions, Iterable):
        raise SolverError(f"logit_equilibria() needs a list of precisions, not {precisions!r}.")
    asked = [_checked(precision) for precision in precisions]
    play, found = _play(game), {}
    tracer = Tracer(play)
    for precision in sorted(set(asked)):
        tracer.advance(precision * play.scale)
        found[precision] = branch_point(game, play, tracer.trail[-1][:-1], precision)
    return [found[precision] for precision in asked]


def _play(game: Game) -> Play:
    return Play(finite_model(game, "QRE"))


def _checked(precision: float) -> float:
    if isinstance(precision, bool) or not isinstance(precision, numbers.Real) or not 0 <= precision < math.inf:
        raise SolverError(f"A precision must be a finite number of 0 or more, not {precision!r}. Nash() is the limit.")
    return float(precision)
