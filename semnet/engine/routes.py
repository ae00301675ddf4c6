"""How a rule runs: as compiled code, from a table, or in the interpreter."""

import functools
import threading
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from semnet.compiler import graph as graphs
from semnet.compiler import numbers
from semnet.compiler.codes import Codec
from semnet.compiler.graph import Op
from semnet.compiler.numbers import FLOAT, Number
from semnet.compiler.paths import Deferred, Unsupported
from semnet.compiler.values import Builtin
from semnet.engine import rules, tables
from semnet.engine.rules import Rule
from semnet.errors import SemnetError
from semnet.model import streams
from semnet.model.game import Game
from semnet.model.members import reading_of
from semnet.policies import Policy

Kind = Literal["compiled", "table", "interpreter"]

_WORTH_A_TABLE = 60
"""The cost of compiled code, in additions, above which a small table is tried as well."""
_POLICIES_KEPT = 64


class Route(NamedTuple):
    kind: Kind | Literal["population"]
    reason: str


_COMPILED = Route("compiled", "the compiler knows all that it does")


@dataclass(frozen=True, eq=False)
class Fragment:
    """A rule as operations, to be copied into kernels.

    Its inputs are the codes of the rule's inputs by position, and "at", where the random streams stand. Its results
    are the codes of the value, and then the fault flag: where that holds, `replay` gives the true codes.
    """

    rule: Rule
    route: Route
    ops: Sequence[Op]
    results: Sequence[Op]
    lock: threading.RLock
    defers_often: bool
    remember: Callable[[Sequence[float], Sequence[float]], None] | None = None

    def replay(self, key: int, episode: int, stage: int, codes: Sequence[float]) -> Sequence[float]:
        """Python's answer, or its error."""
        rule, value = self.rule, None
        uniform = streams.stream(key, episode, stage, rule.salt) if rule.random else _no_draw
        try:
            with self.lock:  # A user's function need not be thread-safe.
                value = rule.play(rule.decode(codes), uniform)
            result = rule.space.encode(value)
        except Exception as error:
            raise rule.failure(error, episode, stage, codes, value) from error
        if self.remember:
            self.remember(codes, result)
        return result


def _no_draw(draw: int) -> float:
    raise AssertionError("Only a random rule draws.")


def unit(at: Op, salt: int, draw: Op | int = 0) -> Op:
    """The operations for one number of a random stream."""
    return streams.bits(at, salt, draw).apply("unit", "real")


class Translation(Codec):
    """The operations of one rule, while they are being recorded."""

    def __init__(self, rule: Rule) -> None:
        super().__init__()
        self.rule, self.uniform = rule, Builtin(self._uniform)
        positions = iter(range(sum(len(space.slots) for space in rule.inputs.values())))
        self.codes = [[self.tracer.graph.input(next(positions)) for _ in space.slots] for space in rule.inputs.values()]

    def _uniform(self, draw: Any) -> Number:
        if type(draw) is not int:
            draw = numbers.lift(self.tracer, draw).real.apply("to_word", "word")
        return Number(unit(self.tracer.graph.input("at", "word"), self.rule.salt, draw), FLOAT)

    def compiled(self) -> Sequence[Op]:
        values = tuple(map(self.decode, self.rule.inputs.values(), self.codes, strict=True))
        return self.encode(self.rule.space, self.tracer.call(self.rule.play, values, self.uniform))

    def unknown(self) -> Sequence[Op]:
        self.tracer.defer_if(self.tracer.graph.true)
        return [self.tracer.graph.constant(0)] * len(self.rule.space.slots)


class Router:
    """Chooses the routes of one game's rules, and keeps their fragments. `prefer` overrides the choice if it can."""

    def __init__(self, game: Game, prefer: Kind | None) -> None:
        if prefer not in (None, "compiled", "table", "interpreter"):
            raise SemnetError(f"route is 'compiled', 'table' or 'interpreter', not {prefer!r}.")
        self.game, self.prefer = game, prefer
        self.lock: threading.RLock = game.memo.setdefault("lock", threading.RLock())
        self.node = functools.cache(lambda name: self.fragment(rules.node_rule(game, name)))
        self._recent = functools.lru_cache(_POLICIES_KEPT + 3 * len(game.decisions))(self._made)

    @classmethod
    def of(cls, game: Game, prefer: Kind | None = None) -> Router:
        return game.memo.get((cls, prefer)) or game.memo.setdefault((cls, prefer), cls(game, prefer))

    def _made(self, make: Callable[[Game, Any], Rule], subject: Hashable) -> Fragment:
        return self.fragment(make(self.game, subject))

    def made(self, make: Callable[[Game, Any], Rule], subject: Any) -> Fragment:
        """The fragment of the rule `make(game, subject)`, for a policy or a domain."""
        return self._recent(make, subject)

    def fragment(self, rule: Rule) -> Fragment:
        if self.prefer == "interpreter":
            return self._record(rule, Route("interpreter", "asked for"), Translation.unknown)
        obstacle = tables.obstacle(rule)
        try:
            compiled = self._record(rule, _COMPILED, Translation.compiled)
        except Exception as error:  # Even a fault of the compiler must only cost time.
            reason = _explained(error)
            if obstacle:
                return self._record(rule, Route("interpreter", f"{reason}; {obstacle}"), Translation.unknown)
            return self._table(rule, reason)
        if obstacle or not rule.tabulate or self.prefer == "compiled":
            return compiled
        if self.prefer == "table":
            return self._table(rule, "asked for")
        if compiled.defers_often:
            table = self._table(rule, "its parents are finite, and compiled code would often need Python")
            return table if table.route.kind == "table" else compiled
        if tables.size(rule) <= tables.SMALL and graphs.cost(compiled.ops) > _WORTH_A_TABLE:
            table = self._table(rule, "its parents are finite, and looking up is quicker")
            if table.route.kind == "table" and graphs.cost(table.ops) < graphs.cost(compiled.ops):
                return table
        return compiled

    def _table(self, rule: Rule, reason: str) -> Fragment:
        with self.lock:
            table = tables.OutcomeTable(rule) if rule.random else tables.ValueTable(rule)
        try:
            return self._record(rule, Route("table", reason), table.look_up, getattr(table, "remember", None))
        except Exception as error:
            return self._record(rule, Route("interpreter", _explained(error)), Translation.unknown)

    def _record(
        self, rule: Rule, route: Route, write: Callable[[Translation], Sequence[Op]], remember: Any = None
    ) -> Fragment:
        translation = Translation(rule)
        with self.lock:
            results = [*write(translation), translation.tracer.fault]
        if route.kind != "interpreter" and results[-1] is translation.tracer.graph.true:
            raise Deferred
        return Fragment(
            rule, route, graphs.needed(results), results, self.lock, translation.tracer.defers_often, remember
        )


def _explained(error: Exception) -> str:
    if isinstance(error, Deferred):
        return "only Python can answer it, or it always fails"
    if not isinstance(error, Unsupported):
        return f"the compiler failed with {error!r}"
    return str(error.args[0]) + "".join(f" ({where})" for where in error.args[1:])


def routes(game: Game, profile: dict[str, Policy] | None = None, route: Kind | None = None) -> dict[str, Route]:
    """How each node runs, and why. A decision stands for its policy in the profile, by default level 0."""
    router, policies = Router.of(game, route), profile or game.level0()
    found = {}
    for name, node in game.nodes.items():
        if reading_of(node):
            found[name] = Route("population", "the engine works it out for all members at once")
            continue
        if node.kind != "decision":
            found[name] = router.node(name).route
            continue
        found[name] = router.made(rules.policy_rule, policies[name]).route
        if node.legal and (legal := router.made(rules.legal_rule, policies[name].domain).route).kind == "interpreter":
            found[name] = Route("interpreter", f"legal=: {legal.reason}")
    return found
