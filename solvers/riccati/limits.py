"""The smallest gamma at which a game has a solution."""

import contextlib
import math
import numbers
from collections.abc import Callable
from contextvars import ContextVar

from semnet.errors import SemnetError, SolverError, unknown
from semnet.model.game import Game
from semnet.solvers.riccati.algebraic import NoSolution
from semnet.solving.concept import Concept, solve

SEARCHING = ContextVar("searching", default=False)
"""Whether a failure is expected, so that no time should go into finding its remedy."""

_LEAPS = (2.0, 4.0, 64.0, 4096.0)


def smallest_gamma(game: Game, concept: Concept, parameter: str = "gamma") -> float:
    """The value of a parameter above which the concept has a solution, to 7 digits, by bisection.

    It is 0 if even tiny values have one. The values that work are taken to be all those above a limit.

    >>> from semnet.games import vehicle
    >>> from semnet.solvers import LevelK, Nash
    >>> round(smallest_gamma(vehicle.game(), Nash()), 4), round(smallest_gamma(vehicle.game(), LevelK(3)), 4)
    (1.0759, 2.0216)
    """
    if parameter not in game.parameters:
        raise unknown("parameter", parameter, game.parameters)
    if not isinstance(given := game.parameters[parameter], numbers.Real):
        raise SolverError(f"The parameter {parameter!r} must be a number, not {given!r}.")

    def works(value: float) -> bool:
        try:
            solve(game.with_parameters(**{parameter: value}), concept, threads=1, progress=False)
        except SolverError as error:
            if not _is_absence(error):
                raise
            return False
        return True

    searching = SEARCHING.set(True)
    try:
        limit = threshold(works, abs(float(given)) or 1.0, 1e-7)
    finally:
        SEARCHING.reset(searching)
    if math.isinf(limit):
        raise NoSolution(f"No value of {parameter!r} that was tried gives {game.name!r} a solution by {concept.name}.")
    return limit


def threshold(works: Callable[[float], bool], start: float, tolerance: float) -> float:
    """A positive value that works, within a relative tolerance of the least one. Infinite if none is found."""
    above = works(start)
    for leap in _LEAPS:
        factor = 1 / leap if above else leap
        if works(start * factor) != above:
            break
        start *= factor
    else:
        return 0.0 if above else math.inf
    low, high = sorted([start, start * factor])
    while high - low > tolerance * high:
        low, high = (low, middle) if works(middle := math.sqrt(low * high)) else (middle, high)
    return high


def rounded_up(value: float) -> str:
    """Six digits of a lower limit, such that the number shown is not below it."""
    unit = 10.0 ** (math.floor(math.log10(value)) - 5)
    return f"{math.ceil(value / unit) * unit:.6g}"


def name_gamma(error: SolverError, game: Game, concept: Concept) -> None:
    """If an error says that there is no solution, raise it anew with the game's `gamma` at which there is one."""
    if SEARCHING.get() or not _is_absence(error):
        return
    advice, given = "", game.parameters.get("gamma")
    with contextlib.suppress(SemnetError):
        if isinstance(given, numbers.Real) and (limit := smallest_gamma(game, concept)) > float(given):
            advice = f"\n  Solving by {concept.name} needs gamma >= {rounded_up(limit)}, and gamma is {given:g}."
    raise NoSolution(f"{error}{advice}") from error


def _is_absence(error: BaseException | None) -> bool:
    return error is not None and (isinstance(error, NoSolution) or _is_absence(error.__cause__))
