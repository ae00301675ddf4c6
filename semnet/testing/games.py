"""`check_game`, and the replay of what it finds."""

import math
import re
from collections.abc import Callable, Sequence
from typing import Any

from semnet.engine.threads import count
from semnet.errors import ModelError, SemnetError, unknown
from semnet.model import streams
from semnet.model.game import Game
from semnet.model.members import refuse_population
from semnet.model.spaces import Real
from semnet.testing.engines import compare_engines
from semnet.testing.episodes import Episode
from semnet.testing.failures import CheckFailed, Fault, Passed, Row, causes, shown
from semnet.testing.hunting import hunt
from semnet.testing.properties import Property, invariant
from semnet.testing.scripts import Script

Claim = Property | Callable[..., Any]

STAGES = 8000


def check_game(
    game: Game, *properties: Claim, seed: int = 0, stages: int = STAGES, seconds: float = 20, engines: bool = True
) -> Passed:
    """Hunt for faults in about `stages` stages of adversarial play, and compare the engines. Raises `CheckFailed`.

    A plain function among the `properties` is an `invariant`. The search and the shrinking each stop after `seconds`.

    >>> from semnet.games import kuhn
    >>> from semnet.testing import bounded
    >>> try:
    ...     check_game(kuhn.game(), bounded("winnings", -1, 1))
    ... except CheckFailed as failure:
    ...     print(failure.trajectory[-1]["winnings"] in (-2, 2))
    True
    """
    refuse_population(game, "The testing kit")
    claims = _claims(game, properties)
    require_seconds(seconds)
    found = hunt(game, claims, count("stages", stages), streams.run_key(seed, "check"), seconds)
    if found.fault:
        raise _failed(found.fault, game, str(found.script))
    tried = [f"{found.stages:,} stages in {found.episodes:,} episodes of adversarial play"]
    tried += [f"{claim.name} holds" for claim in claims]
    skipped = [f"more stages, since {seconds:g} seconds had passed"] * found.out_of_time
    if engines:
        # As a power of two, the scale of the rewards fits in the case as a whole number.
        exponent = math.ceil(math.log2(found.largest_reward or 2.0**-1000))
        compared, left = _compared(game, int(stages), int(seed), exponent)
        tried, skipped = tried + compared, skipped + left
    return Passed(game.name, tuple(tried), tuple(skipped))


def replay(game: Game, case: str, *properties: Claim) -> list[Row]:
    """Play the case that a failure printed. Raises `CheckFailed` while the fault is there, else gives the stages.

    >>> from semnet.games import kuhn
    >>> replay(kuhn.game(), "1,0:opening=1")[0]["opening"]
    'bet'
    """
    refuse_population(game, "The testing kit")
    claims = _claims(game, properties)
    if found := re.fullmatch(r"engines,(\d+),(-?\d+),(-?\d+)", str(case)):
        _compared(game, *map(int, found.groups()))
        return []
    script = Script.read(case)
    for name in {name for _, name in script.picks}.difference(game.nodes, game.start_order):
        raise unknown(f"node in {game.name!r} called", name, game.nodes)
    try:
        return Episode(game, script).play(claims)
    except Fault as fault:
        failed = _failed(fault, game, case)
    raise failed


def require_seconds(seconds: float) -> None:
    if seconds != math.inf and (seconds not in Real(0) or not seconds):
        raise SemnetError(f"seconds must be a positive number, not {seconds!r}.")


def _claims(game: Game, properties: Sequence[Claim]) -> list[Property]:
    if not isinstance(game, Game):
        raise ModelError(f"A game is needed, such as net.iterate() gives, not {type(game).__name__}.")
    return [each if isinstance(each, Property) else invariant(each) for each in properties]


def _compared(game: Game, stages: int, seed: int, exponent: int) -> tuple[list[str], list[str]]:
    try:
        return compare_engines(game, stages, seed, 2.0 ** min(exponent, 1000))
    except Fault as fault:
        failed = _failed(fault, game, f"engines,{stages},{seed},{exponent}")
    raise failed


def _failed(fault: Fault, game: Game, case: str) -> CheckFailed:
    call = f"semnet.testing.replay(game, {case!r}{', *properties' * (fault.kind == 'property')})"
    trajectory = shown(fault.trajectory, "Smallest trajectory found:", causes(game, fault.subject))
    return CheckFailed.of(fault, game, case, trajectory, f"Replay: {call}")
