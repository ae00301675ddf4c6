"""A population of levels as a model to fit."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass, replace

import numpy as np

from semnet.errors import SolverError
from semnet.fitting.matrices import Matrices
from semnet.fitting.model import TREMBLE, Free, Model, Simplex, Types, Values, free_precision
from semnet.model.game import Game
from semnet.solvers.cognitive_hierarchy import CognitiveHierarchy
from semnet.solvers.exact import Exact
from semnet.solvers.ladder import Ladder
from semnet.solvers.models.sweeps import logit_levels, prepare_levels, rough_levels
from semnet.solving.choice import choose
from semnet.solving.concept import solve

LEAST_HEIGHT, MOST_TAU = 7, 10
_TIE = 1e-10


@dataclass(frozen=True)
class Levels(Model):
    """Each person is one level of a ladder. What the ladder leaves out is fitted: `precision`, `tau`, or shares.

    With `free_shares`, or where the ladder says nothing of the population, the shares `level0`, `level1`... are fitted.
    With `best_responses` the levels make no logit errors, and a `tremble` is fitted in place of the precision.

    >>> from semnet.solvers import LevelK
    >>> Levels(LevelK(2, precision=1.0)).free(1.0)
    [Simplex(names=('level0', 'level1', 'level2'))]
    """

    ladder: Ladder
    _: KW_ONLY
    free_shares: bool = False
    best_responses: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.ladder, Ladder):
            raise SolverError(f"Levels() needs a ladder, such as LevelK(3), not {self.ladder!r}.")
        if self.best_responses and self.ladder.precision is not None:
            raise SolverError("Give a precision or best_responses=True, not both.")
        if self.free_shares and self._has_population and not (self._open and self.ladder.level is not None):
            raise SolverError("free_shares=True needs a highest level, and neither tau nor shares: give only level=.")

    @property
    def _has_population(self) -> bool:
        return type(self.ladder).population is not Ladder.population

    @property
    def _open(self) -> bool:
        """Whether it is a hierarchy that lacks its distribution of levels."""
        return isinstance(self.ladder, CognitiveHierarchy) and self.ladder.tau is None and self.ladder.shares is None

    @property
    def _share_names(self) -> tuple[str, ...]:
        fitted = self.free_shares or not self._has_population
        return tuple(f"level{level}" for level in range(self.ladder.height + 1)) if fitted else ()

    def free(self, scale: float) -> Sequence[Free | Simplex]:
        free: list[Free | Simplex] = []
        if self._share_names:
            free.append(Simplex(self._share_names))
        elif self._open:
            free.append(Free("tau", 0, MOST_TAU, start=1.5, unit=1, open_ended=True))
        if self.ladder.precision is None:
            free.append(TREMBLE if self.best_responses else free_precision(scale))
        return free

    def _settled(self, values: Values) -> tuple[Ladder, np.ndarray, float]:
        """The ladder at these values, the share of each of its levels, and the tremble."""
        ladder, shares = self.ladder, [values[name] for name in self._share_names]
        if ladder.precision is None and not self.best_responses:
            ladder = replace(ladder, precision=values["precision"])
        if isinstance(ladder, CognitiveHierarchy) and self._open:
            # A level with no share is still believed in where no lower one has any, as in the limit.
            ladder = (
                replace(ladder, shares=[s + 1e-300 for s in shares]) if shares else replace(ladder, tau=values["tau"])
            )
            if ladder.level is None:
                ladder = replace(ladder, level=max(LEAST_HEIGHT, ladder.height))
        found = shares or ladder.population() or ()
        tremble = values["tremble"] if self.best_responses else 0.0
        return ladder, np.append(found, np.zeros(ladder.height + 1 - len(found))), tremble

    def types(self, game: Game, values: Values) -> Types:
        ladder, shares, tremble = self._settled(values)
        if self._plain(game) and (behaviours := logit_levels(game, ladder)) is not None:
            return Types(shares, behaviours, tremble)
        if self.ladder.method is None and (self._open or (self.ladder.precision is None and not self.best_responses)):
            _require_quick(game)
        # Shares and trembles may change while the levels do not.
        key = repr(ladder)
        if game.memo.get(Levels, (None,))[0] != key:
            solution = solve(game, ladder, progress=False)
            game.memo[Levels] = key, [solution.profile(level) for level in range(ladder.height + 1)]
        return Types(shares, game.memo[Levels][1], tremble)

    def prepare(self, game: Game, trials: Sequence[Values]) -> None:
        if self._plain(game) and not self.best_responses:
            prepare_levels(game, [self._settled(values)[0] for values in trials])

    def sketch(self, game: Game, trials: Sequence[Values]) -> Iterator[Types] | None:
        ladders, shares, trembles = zip(*map(self._settled, trials), strict=True)
        if not self._plain(game) or (rough := rough_levels(game, ladders)) is None:
            return None
        return (
            self.types(game, trials[at]) if plays is None else Types(shares[at], plays, trembles[at])
            for at, plays in enumerate(rough)
        )

    def _plain(self, game: Game) -> bool:
        """Whether all players respond exactly and at once."""
        return self.ladder.method is None and not (game.order if self.ladder.order is None else self.ladder.order)

    def one_shot(self, matrices: Matrices) -> Callable[[Values], Types] | None:
        if not all(map(self._plain, matrices.games)):
            return None
        sets, sources, first = matrices.sets, matrices.sources, matrices.expected(matrices.level0)

        def types(values: Values) -> Types:
            ladder, shares, tremble = self._settled(values)
            plays, worth = np.tile(matrices.level0, (len(shares), 1)), first
            for level in range(1, len(shares)):
                if level > 1:
                    belief = np.array(ladder.belief(level - 1))
                    worth = matrices.expected(belief @ plays[: len(belief)])
                if ladder.precision is None:
                    plays[level] = sets.greedy(worth, _TIE * sets.greatest(abs(worth))[sets.of])[sources]
                else:
                    plays[level] = sets.logit(worth, ladder.precision)[sources]
            return Types(shares, plays, tremble)

        return types


def _require_quick(game: Game) -> None:
    """Refuse a game whose levels would be learned by simulation at each of the hundreds of values that a fit tries."""
    if _require_quick not in game.memo:
        methods = [choose(game, player, None).method for player in game.players if game.decisions_of(player)]
        game.memo[_require_quick] = all(method.closed_form or method.name == Exact.name for method in methods)
    if not game.memo[_require_quick]:
        raise SolverError(
            f"The levels of {game.name!r} are learned by simulation, which a fit of precision or tau would repeat "
            "hundreds of times. Fit Levels(LevelK(2), best_responses=True), which learns them once "
            "(--model level-k --level 2 --best-responses), or give method= to insist."
        )
