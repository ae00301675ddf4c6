"""Which nodes an observer sees, and how each of them counts as evidence."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from semnet.engine.routes import Router
from semnet.errors import Location, ModelError, unknown
from semnet.inference.hypotheses import Hypotheses
from semnet.model.declaration import Constant, checked_names
from semnet.model.distributions import Distribution
from semnet.model.game import Game
from semnet.model.nodes import PREVIOUS, source_of
from semnet.queries.separation import window_length


def visible(game: Game, observer: str) -> tuple[str, ...]:
    """The nodes whose values a player learns: its own moves, what they observe, and what its windows hold.

    >>> from semnet.games import tiger
    >>> sorted(visible(tiger.game(), "agent"))
    ['act', 'growl', 'history']
    """
    if not (decisions := game.decisions_of(observer)):
        raise ModelError(f"{observer!r} makes no decisions, so the game does not say what it sees. Give sees=.")
    found, waiting = set(), [name for node in decisions for name in (node.name, *node.observes)]
    while waiting:
        if (name := source_of(waiting.pop())) in game.nodes and name not in found:
            found.add(name)
            waiting += game.nodes[name].parents if window_length(game.nodes[name]) else ()
    stops = [name for name, node in game.nodes.items() if node.kind == "stop"]
    found.update(stops if len(stops) == 1 else ())  # Of several stops, a player need not learn which one held.
    return tuple(name for name in game.nodes if name in found)


def has_reals(game: Game, name: str) -> bool:
    return not all(slot.whole for slot in game.space(name).slots)


def is_random(game: Game, name: str) -> bool:
    """Whether a node, or the initial value `prev_x`, may draw a random number."""
    if name in game.domains:
        return True
    fragment = Router.of(game).node(name)
    if name in game.start_order and isinstance(function := game.start_body(name).function, Constant):
        return isinstance(function.value, Distribution)
    draws = fragment.route.kind == "interpreter" or any(op.name == "input" and op.data == "at" for op in fragment.ops)
    return fragment.rule.random and draws


@dataclass(frozen=True)
class Sight:
    """The values of `weighed` nodes count by their likelihood. Those of `taken` nodes are only put in place."""

    weighed: tuple[str, ...]
    taken: tuple[str, ...]
    transparent: bool
    """Whether all that the player does and observes is seen, so that nothing else bears on its type."""

    @classmethod
    def of(cls, hypotheses: Hypotheses, seen: Collection[str], whole: Collection[str], observer: str | None) -> Sight:
        """`whole` names those of `seen` that have no gaps."""
        game = hypotheses.game
        # A real that follows from what is seen adds nothing, and a log may have rounded it.
        real = {name for name in seen if has_reals(game, name)}
        inputs = {name for name in seen if name not in real or is_random(game, name)}
        derived = _derived(game, inputs, game.nodes)
        names = [name for name in game.nodes if name in seen and not (name in real and name in derived)]
        own = [node.name for node in game.decisions_of(hypotheses.player)]
        if not hypotheses.once and _is_transparent(hypotheses, whole):
            return cls(tuple(own), tuple(name for name in game.nodes if name in whole and name not in own), True)
        # An observer's moves follow from what it saw, so they say nothing more, whatever its policy.
        taken: list[str] = []
        if observer not in (None, hypotheses.player) and {*visible(game, str(observer))} <= {*whole, *derived}:
            taken = [node.name for node in game.decisions_of(str(observer))]
        return cls(tuple(name for name in names if name not in taken), tuple(taken), False)


def _derived(game: Game, given: Collection[str], candidates: Iterable[str]) -> set[str]:
    """Those candidates that are functions of the given nodes, of each other, and of initial values."""
    found = {name for name in candidates if name not in given and not is_random(game, name)}
    while doubtful := {
        name
        for name in found
        for parent in map(source_of, game.nodes[name].parents)
        if parent in game.nodes and parent not in found and parent not in given
    }:
        found -= doubtful
    return found


def _starts_known(game: Game, name: str, whole: Collection[str]) -> bool:
    """Whether an initial value follows from constants and from fixed nodes that are seen."""
    known = set(whole).intersection(game.fixed) | game.constants
    for each in game.start_order:
        if known.issuperset(game.start_body(each).parents) and not is_random(game, each):
            known.add(each)
    return name in known


def _is_transparent(hypotheses: Hypotheses, whole: Collection[str]) -> bool:
    game, decisions = hypotheses.game, hypotheses.game.decisions_of(hypotheses.player)
    waiting = [name for policies in hypotheses.types.values() for policy in policies.values() for name in policy.reads]
    waiting += [name for node in decisions if node.legal for name in node.legal.parents]
    met = set()
    while waiting:
        if (name := waiting.pop()) in met or name in whole or source_of(name) not in game.nodes:
            continue
        met.add(name)
        if not (_starts_known(game, name, whole) if name.startswith(PREVIOUS) else not is_random(game, name)):
            return False
        waiting += [source_of(name)] if name.startswith(PREVIOUS) else game.nodes[name].parents
    return all(node.name in whole for node in decisions)


def in_sight(game: Game, observer: str | None, sees: str | Sequence[str] | None) -> tuple[str, ...]:
    """The nodes that count as evidence: those named, or else those that the observer sees, or else all."""
    if observer is not None and observer not in game.players:
        raise unknown("player", observer, game.players)
    if sees is None:
        return tuple(game.nodes) if observer is None else visible(game, observer)
    for name in (names := checked_names(sees, "sees=", Location.of_caller())):
        if name not in game.nodes:
            raise unknown("node", name, game.nodes)
    return names
