"""What an author knows to be true of a game, as checks on each stage of play."""

import copy
import inspect
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from semnet.errors import Location, ModelError, Problem, unknown
from semnet.model.distributions import Distribution
from semnet.model.domains import Domain
from semnet.model.game import Game
from semnet.model.nodes import PREVIOUS, Body, source_of
from semnet.model.probing import describe
from semnet.model.references import signature_of
from semnet.testing.answers import TOLERANCE, alike
from semnet.testing.failures import Fault, Row

Watcher = Callable[[Row, bool], str | None]
"""Takes each stage of one episode, and whether it is the last. Returns the evidence if the property fails."""


def _authors_line() -> Location:
    frame = inspect.currentframe()
    while frame and frame.f_back and str(frame.f_globals.get("__name__")).startswith("semnet.testing"):
        frame = frame.f_back
    return Location(frame.f_code.co_filename, frame.f_lineno) if frame else Location("<unknown>", 0)


@dataclass(frozen=True)
class Property:
    """A claim about play. `watcher(game)` makes a new `Watcher` for each episode."""

    name: str
    watcher: Callable[[Game], Watcher]
    where: Location = field(default_factory=_authors_line)

    def enforce(self, watcher: Watcher, row: Row, last: bool) -> None:
        cause = None
        try:
            evidence = watcher(row, last)
        except Exception as error:
            cause, evidence = error, f"checking it raised {type(error).__name__}: {error}"
        if evidence:
            what, hint = f"{self.name} fails at stage {row['stage']}.", "Correct the game, or the claim."
            raise Fault("property", self.name, Problem(self.where, what, (evidence,), hint)) from cause


def _pay(game: Game, row: Row, player: str) -> float:
    return math.fsum(row[node.name] for node in game.rewards_of(player))


def _scale(game: Game, row: Row) -> float:
    return sum(abs(row[name]) for name, node in game.nodes.items() if node.kind == "reward")


def invariant(holds: Callable[..., Any], name: str | None = None) -> Property:
    """A function that is true at every stage. Its arguments name nodes, `prev_x`, `stage` and parameters.

    >>> invariant(lambda tap, prev_tap: abs(tap - prev_tap) <= 1).name
    'the invariant of tap, prev_tap'
    """
    if not callable(holds):
        raise ModelError(f"A property is a function of nodes, or one such as zero_sum(), not {holds!r}.")
    if any(holds is maker for maker in (zero_sum, bounded, symmetric, invariant)):
        raise ModelError(f"Call it to make the property: {holds.__name__}(...).")
    arguments = signature_of(holds).parameters

    def watcher(game: Game) -> Watcher:
        known = [*game.nodes, *game.start_order, "stage", *game.constants]
        reads = [each for each, argument in arguments.items() if each in known or argument.default is argument.empty]
        for each in set(reads).difference(known):
            raise unknown("node, initial value or parameter", each, known)

        def watch(row: Row, last: bool) -> str | None:
            values = {each: row[each] if each in row else game.constant_values[each] for each in reads}
            return None if np.all(holds(**values)) else f"given: {describe(values)}"

        return watch

    title = name or getattr(holds, "__name__", "<lambda>")
    title = f"of {', '.join(arguments)}" if title == "<lambda>" else repr(title)
    return Property(f"the invariant {title}", watcher)


def bounded(name: str, low: float = -math.inf, high: float = math.inf) -> Property:
    """A node, each entry of a vector, or a player's reward in a stage lies from `low` to `high`.

    >>> bounded("V2", 0.8, 1.2).name
    "bounded('V2', 0.8, 1.2)"
    """

    def watcher(game: Game) -> Watcher:
        if name not in game.nodes and name not in game.players:
            raise unknown("node or player", name, [*game.nodes, *game.players])

        def watch(row: Row, last: bool) -> str | None:
            value = row[name] if name in game.nodes else _pay(game, row, name)
            return None if low <= np.min(value) and np.max(value) <= high else f"given: {name}={value!r}"

        return watch

    return Property(f"bounded({name!r}, {low}, {high})", watcher)


def zero_sum(total: float = 0.0, *, each_stage: bool = True) -> Property:
    """The players' rewards add up to `total` in each stage, or else over each whole episode, discounted.

    >>> zero_sum().name
    'zero_sum()'
    """

    def watcher(game: Game) -> Watcher:
        earned, scales = dict.fromkeys(game.players, 0.0), [0.0]

        def watch(row: Row, last: bool) -> str | None:
            past, weight = (0, 1.0) if each_stage else (1, game.discount ** row["stage"])
            earned.update({player: past * earned[player] + weight * _pay(game, row, player) for player in earned})
            scales[0] = past * scales[0] + _scale(game, row)
            if (each_stage or last) and not alike([found := math.fsum(earned.values())], [total], scales[0]):
                return f"the rewards add up to {found!r}: {describe(earned)}"
            return None

        return watch

    return Property(f"zero_sum({total or ''})", watcher)


def symmetric(*pairs: tuple[str, str]) -> Property:
    """Swapping the values of each pair of decisions or chance nodes swaps the rewards of those who decide.

    The swapped play must also be legal, and as likely. Deterministic nodes are worked out again, so they need no pair.

    >>> symmetric(("bid1", "bid2"), ("value1", "value2")).name
    'symmetric(bid1 with bid2, value1 with value2)'
    """
    if not pairs or any(isinstance(pair, str) or len(pair) != 2 for pair in pairs):
        raise ModelError(f'symmetric takes pairs of nodes, as in symmetric(("bid1", "bid2")), not {pairs!r}.')
    swap = dict(pairs) | {second: first for first, second in pairs}
    if len(swap) != 2 * len(pairs):
        raise ModelError(f"Each node may be in one pair only, but symmetric was given {pairs!r}.")
    name = f"symmetric({', '.join(f'{first} with {second}' for first, second in pairs)})"
    return Property(name, lambda game: _Mirror(game, swap).watch)


class _Mirror:
    """The episode in which some nodes have traded their values."""

    def __init__(self, game: Game, swap: Mapping[str, str]) -> None:
        for name in swap.keys() - game.nodes.keys():
            raise unknown("node", name, game.nodes)
        initial = {PREVIOUS + a: PREVIOUS + b for a, b in swap.items() if PREVIOUS + b in game.start_order}
        self.game, self.swap = game, {**swap, **initial}
        decisions = [(a, b) for a, b in swap.items() if a in game.domains and b in game.domains]
        self.rivals = {game.domains[a].player: game.domains[b].player for a, b in decisions}
        self.values: dict[str, Any] = dict(game.constant_values)

    def watch(self, row: Row, last: bool) -> str | None:
        game, mirror, real = self.game, self.values, {**self.game.constant_values, **row}
        bodies = {name: game.start_body(name) for name in game.start_order if not row["stage"]}
        bodies |= {name: node.body for name, node in game.nodes.items() if name not in game.fixed}  # type: ignore[misc]
        mirror |= {name: mirror[source_of(name)] for name in game.start_order if row["stage"]}
        mirror["stage"], chances = row["stage"], [0.0, 0.0]
        for name, body in bodies.items():
            outcome = _asked(body, mirror) if body else None
            drawn = body is None or isinstance(outcome, Distribution)
            mirror[name] = row[self.swap.get(name, name)] if drawn else game.space(name).canonical(outcome)
            if body and drawn:
                chances[0] += _log_chance(_asked(body, real), row[name])
                chances[1] += _log_chance(outcome, mirror[name])
            elif drawn and not _is_legal(game.domains[name], mirror):
                return f"{name}={mirror[name]!r} is not legal in the swapped play"
        for player in game.players:
            rival = self.rivals.get(player, player)
            if not alike([own := _pay(game, row, player)], [other := _pay(game, mirror, rival)], _scale(game, row)):
                return f"{player!r} earns {own!r}, but {rival!r} earns {other!r} in the swapped play"
        if not math.isclose(*chances, rel_tol=1e-6, abs_tol=TOLERANCE):
            return "the log of the chance of this stage is {:.6g}, but {:.6g} in the swapped play".format(*chances)
        return None


def _is_legal(domain: Domain, known: Row) -> bool:
    legal = domain.legal([known[name] for name in domain.names])
    return legal is None or legal[domain.actions.index(known[domain.decision])]


def _asked(body: Body, known: Row) -> Any:
    return body(*[copy.copy(v) if isinstance(v := known[parent], np.ndarray) else v for parent in body.parents])


def _log_chance(outcome: Any, value: Any) -> float:
    try:
        return outcome.log_density(value) if isinstance(outcome, Distribution) else 0.0
    except ModelError:  # A user's family need not define log_density.
        return 0.0
