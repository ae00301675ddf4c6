"""Which nodes exact play must compute, and in what order: before play, in a stage, and in the last stage."""

import math
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import cached_property

from semnet.exact.ordering import Elimination
from semnet.model import graphs
from semnet.model.game import Game
from semnet.model.nodes import source_of
from semnet.policies import Profile
from semnet.policies.mixtures import spans

Steps = list[tuple[str, list[str]]]
_ENDLESS_BITS = 6.0


def draw_of(player: str) -> str:
    """The name of the hidden draw that settles a player's mixtures. No node has such a name."""
    return f"mixture of {player}"


def _closure(names: Iterable[str], parents: Callable[[str], Iterable[str]]) -> set[str]:
    found, waiting = set(), list(names)
    while waiting:
        if (name := waiting.pop()) not in found:
            found.add(name)
            waiting += parents(name)
    return found


class Plan:
    """Decisions that are not in `fixed` are free. If `informed`, they see the whole state instead of observations."""

    def __init__(self, game: Game, fixed: Profile, wanted: Collection[str], informed: bool) -> None:
        self.game, self.fixed, self.informed = game, fixed, informed
        self.free = [node.name for node in game.decisions if node.name not in fixed]
        self.stops = [name for name, node in game.nodes.items() if node.kind == "stop"]
        self.draws = {}
        for player in dict.fromkeys(policy.domain.player for policy in fixed.values()):
            if len(parts := spans([policy for policy in fixed.values() if policy.domain.player == player])) > 1:
                self.draws[draw_of(player)] = parts
        self._wanted = [*wanted, *self.free]
        self._needed = _closure([*self._wanted, *self.stops], self._sources)
        self.carried = [name for name in [*game.start_order, *self.draws] if name in self._needed]
        self.timed = "stage" in self._needed

    def reads(self, name: str) -> list[str]:
        """What a node reads within a stage."""
        if name not in self.game.nodes or name in self.game.fixed:
            return []
        node = self.game.nodes[name]
        names: Sequence[str] = node.parents
        if name in self.fixed or (name in self.free and self.informed):
            draw = [draw_of(str(node.player))] if name in self.fixed and len(spans([self.fixed[name]])) > 1 else []
            seen = self.fixed[name].reads if name in self.fixed else ()
            names = [*seen, *(node.legal.parents if node.legal else ()), *draw]
        return [parent for parent in dict.fromkeys(names) if parent not in self.game.constants]

    def start_reads(self, name: str) -> list[str]:
        parents = () if name in self.draws else self.game.start_body(name).parents
        return [parent for parent in dict.fromkeys(parents) if parent not in self.game.constants]

    def _sources(self, name: str) -> list[str]:
        return self.reads(name) if name == source_of(name) else [source_of(name)]

    def bits(self, name: str) -> float:
        size = len(self.draws[name]) if name in self.draws else 1 if name == "stage" else self.game.space(name).size
        return _ENDLESS_BITS if size == math.inf else math.log2(size)

    @cached_property
    def most_states(self) -> float:
        """A bound on the states between two stages."""
        endless = any(name not in self.draws and not self.game.space(name).finite for name in self.carried)
        return math.inf if endless else 2.0 ** min(sum(map(self.bits, self.carried)), 900)

    def roots(self) -> list[str]:
        """The chance nodes that read nothing and that every stage needs."""
        needed, game = _closure(self._wanted, self.reads), self.game
        drawn = [name for name, node in game.nodes.items() if node.kind == "chance" and name not in game.fixed]
        return [name for name in drawn if name in needed and not self.reads(name)]

    @cached_property
    def start(self) -> Steps:
        needed = _closure(self.carried, self.start_reads)
        names = [name for name in [*self.draws, *self.game.start_order] if name in needed]
        return self._steps({name: self.start_reads(name) for name in names}, self.carried, [])

    @cached_property
    def stage(self) -> Steps:
        return self._stage(self._needed, [*map(source_of, self.carried), *self.stops])

    @cached_property
    def last(self) -> Steps:
        return self._stage(_closure(self._wanted, self.reads), [])

    def _stage(self, needed: Collection[str], kept: Collection[str]) -> Steps:
        game = self.game
        parents = {name: self.reads(name) for name in game.declared_nodes if name in needed and name not in game.fixed}
        leading = []
        for decision in self.free if self.informed else ():
            earlier = _closure([decision], graphs.within_stage(game).__getitem__)
            leading += [name for name in game.nodes if name in earlier and name in parents]
        return self._steps(parents, kept, leading)

    def _steps(self, parents: dict[str, list[str]], kept: Collection[str], leading: list[str]) -> Steps:
        nodes = self.game.nodes
        bits = {name: self.bits(name) for name in {*parents, *kept, *(p for ps in parents.values() for p in ps)}}
        branching = {name for name in parents if name not in nodes or nodes[name].kind in ("chance", "decision")}
        key = (Elimination, repr((parents, sorted(bits.items()), sorted(kept), leading)))
        if key not in self.game.memo:
            self.game.memo[key] = Elimination(parents, bits, branching, set(kept), leading).steps()
        return self.game.memo[key]
