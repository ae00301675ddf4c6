"""The compiled steps of the filter under one hypothesis."""

import math
from collections.abc import Sequence

from semnet.compiler.graph import Op
from semnet.engine.routes import Fragment
from semnet.engine.rules import BEFORE_PLAY
from semnet.engine.stage import STAGE, Layout, Program, Step
from semnet.inference.sight import Sight, is_random
from semnet.model.checks import is_bounded
from semnet.model.game import Game
from semnet.policies import Profile, Trembling, UniformPolicy
from semnet.queries.weighting import Weighting, WeightingStep

MAX_BRANCHES = 8192
"""The most combinations of a hidden state and a stage's hidden draws that are listed for one episode."""
_STRAYING = 0.25
"""The share of particles in which a hidden decision trembles. Their weights make up for it."""


class Kernels(Weighting):
    """Weighted play in which some nodes are only put in place, and hidden decisions tremble more than they should.

    At its true rate a tremble would occur in too few particles, and one surprise would rule out the true type.
    `random` and `programs` have an entry for before play, under True, and one for a stage.
    """

    def __init__(self, game: Game, profile: Profile, sight: Sight, once: Sequence[str], tremble: float) -> None:
        moves = {name: UniformPolicy(game.domains[name]) for name in sight.taken if name in game.domains}
        seen = [*dict.fromkeys([*sight.weighed, *sight.taken, *once])]
        self.sight, self.tremble = sight, tremble
        self.layout = layout = Layout(game, profile | moves, seen)
        staged = [name for name in game.nodes if name in layout.during and name not in game.fixed]
        started = [name for name in game.start_order if name in layout.before]
        self.random = {
            before: [name for name in names if not sight.transparent and is_random(game, name)]
            for before, names in ((True, started), (False, staged))
        }
        unseen = [[name for name in names if name not in seen] for names in self.random.values()]
        listable = all(math.prod(game.space(name).size for name in names) <= MAX_BRANCHES for names in unseen)
        self.observed = (*seen, *(name for names in unseen for name in names if listable))
        self.log_weight, self.densities, self.missed, self.origin = layout.reserve(4)
        self.given = {name: layout.reserve(1 + len(game.space(name).slots)) for name in self.observed}
        self.carried = [STAGE, self.origin, *(row for rows in layout.rows.values() for row in rows)]
        self.programs = {True: self._start(started), False: self._stage()}

    def _start(self, names: Sequence[str]) -> Program:
        step = _FilterStep(self, BEFORE_PLAY)
        for name in names:
            step.values[name] = step.apply(self.layout.router.node(name))
        for name, rows in self.layout.rows.items():
            step.updates |= zip(rows, step.values[name], strict=True)
        return step.program()

    def _stage(self) -> Program:
        step = _FilterStep(self)
        step.play()
        return step.program()


class _FilterStep(WeightingStep):
    _rows: Kernels

    def _shown(self, name: str) -> list[Op]:
        """Whether there is evidence on a name, and then its codes."""
        flag, *codes = map(self.graph.input, self._rows.given[name])
        return [flag > 0, *codes]

    def apply(self, fragment: Fragment, wanted: Op | None = None, **given: Sequence[Op]) -> Sequence[Op]:
        if (name := fragment.rule.name) in self._rows.sight.taken and name not in self.game.domains:
            shown, *codes = self._shown(name)
            return [shown.choose(a, b) for a, b in zip(codes, Step.apply(self, fragment, ~shown), strict=True)]
        return super().apply(fragment, wanted, **given)

    def decide(self, decision: str) -> Sequence[Op]:
        rows, policy = self._rows, self.layout.profile[decision]
        if decision in rows.sight.taken:
            return self._shown(decision)[1:]
        if not (rows.tremble and is_bounded(policy.domain.actions)):
            return self.follow(policy, self.graph.true)
        shown = self._shown(decision)[0] if decision in rows.given else self.graph.false
        rate = max(rows.tremble, _STRAYING / len(self.game.decisions) ** 0.5)
        strays = self.uniform("tremble", decision) < rate
        kept = math.log((1 - rows.tremble) / (1 - rate)) if rate < 1 else 0
        correction = shown.choose(0, strays.choose(math.log(rows.tremble / rate), kept))
        self.updates[rows.log_weight] += correction
        meant = self.follow(policy, ~shown & ~strays)
        slip = self.follow(UniformPolicy(policy.domain), ~shown & strays)
        drawn = [strays.choose(a, b) for a, b in zip(slip, meant, strict=True)]
        if decision not in rows.given:
            return drawn
        weighed = self.follow(Trembling(policy.domain, policy, rows.tremble), shown)
        return [shown.choose(a, b) for a, b in zip(weighed, drawn, strict=True)]
