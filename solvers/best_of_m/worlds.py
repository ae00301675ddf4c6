"""The stage of an imagined world: it is weighed by a decision's observation, and then plays a candidate action."""

from collections.abc import Sequence
from typing import NamedTuple

from semnet.compiler.graph import Op
from semnet.engine import rules
from semnet.engine.pauses import BatchPolicy, PausingStep
from semnet.engine.routes import Fragment
from semnet.engine.stage import Layout, Program
from semnet.model.nodes import PREVIOUS
from semnet.policies import Mixture, Policy
from semnet.policies.mixtures import mixture_outermost
from semnet.queries.likelihood import IMPOSSIBLE, OBSERVED, agree, likelihood_rule

TREMBLE, CONTRADICTION, UNREACHED = 1e4, 1e8, 1e12
"""What these add to a world's `doubt`, to which a density adds 1. Only the worlds of least doubt carry weight."""


class Rows:
    """What a world keeps in its state.

    It is given the `moment` (the stage of the decision), the `observation`, and the episode whose random numbers
    draw the `candidate`. `missed` is 1 + the position of the first observation that it could not produce, or 0.
    """

    def __init__(self, layout: Layout, names: Sequence[str], action_slots: int) -> None:
        self.moment, self.candidate, self.log_weight, self.doubt, self.missed, self.total = layout.reserve(6)
        self.observation = {name: layout.reserve(len(layout.game.space(name).slots)) for name in names}
        self.action = layout.reserve(action_slots)


class _Evidence(NamedTuple):
    """Where `seen` holds, a node is observed to have these codes, as the observation at `position` - 1."""

    seen: Op
    codes: Sequence[Op]
    position: Op


class WorldStep(PausingStep):
    """An observed value replaces the draw only where it is possible, so no function meets impossible parents."""

    in_step = False

    def __init__(self, layout: Layout, rows: Rows, satisficing: Policy, stage: int | None = None) -> None:
        super().__init__(layout, stage)
        self._rows, self._satisficing, self._before_play = rows, satisficing, stage is not None
        self._moment = self.graph.input(rows.moment)
        self._now = self.alive & self.stage.equals(self._moment)
        self._observed = {name: [*map(self.graph.input, held)] for name, held in rows.observation.items()}
        self.updates |= {row: self.graph.input(row) for row in (rows.log_weight, rows.doubt, rows.missed)}

    def start(self) -> Program:
        """The program that sets what is drawn before play."""
        layout = self.layout
        for name in filter(layout.before.__contains__, self.game.start_order):
            self.values[name] = self.apply(layout.router.node(name))
        for name, rows in layout.rows.items():
            self.updates |= zip(rows, self.values[name], strict=True)
        return self.program()

    def stage_program(self) -> Program:
        """The program of one stage."""
        self.play()
        rows, (weight,) = self._rows, self.layout.reserve()
        for position, (name, codes) in enumerate(self._observed.items(), start=1):
            self._doubt(self._now & ~self._same(name, self.values[name], codes), CONTRADICTION, position)
        self.updates[rows.doubt] -= self._now.choose(UNREACHED, 0)
        share = self._now.choose(1, self.graph.input(weight))
        self.updates[weight] = share * self.game.discount
        self.add_up(rows.total, self.reward(self._satisficing.domain.player), share)
        return self.program()

    def _same(self, name: str, codes: Sequence[Op], others: Sequence[Op]) -> Op:
        return ~self.graph.any(~same for same in agree(self.game.space(name), codes, others))

    def _doubt(self, where: Op, amount: float, position: Op | int) -> None:
        rows = self._rows
        self.updates[rows.doubt] += where.choose(amount, 0)
        missed = self.updates[rows.missed]
        self.updates[rows.missed] = (where & missed.equals(0)).choose(position, missed)

    def _evidence(self, name: str) -> _Evidence | None:
        """What is observed of a node or an initial value in this stage. `prev_x` tells of `x` a stage earlier."""
        found, names, previous = None, list(self._observed), PREVIOUS + name
        if previous in self._observed:
            given, space = self._observed[previous], self.game.space(name)
            codes, has_flag = given[len(given) - len(space.slots) :], len(given) > len(space.slots)
            is_value = given[0] > 0 if has_flag else codes[0] <= space.slots[0].high
            due = self._moment > 0 if self._before_play else self.alive & self.stage.equals(self._moment - 1)
            found = _Evidence(due & is_value, codes, self.graph.constant(1 + names.index(previous)))
        if name in self._observed:
            due = (
                self._moment.equals(0) if name.startswith(PREVIOUS) else self.alive if self._before_play else self._now
            )
            own = _Evidence(due, self._observed[name], self.graph.constant(1 + names.index(name)))
            if found is None:
                return own
            position = due.choose(own.position, found.position)
            found = _Evidence(due | found.seen, _either(due, own.codes, found.codes), position)
        return found

    def _weigh(self, fragment: Fragment, evidence: _Evidence, **given: Sequence[Op]) -> Op:
        """Weigh the world by the likelihood of the evidence under a random rule. Returns where it is possible."""
        scoring = self.layout.router.made(likelihood_rule, fragment.rule)
        log, dense = super().apply(scoring, evidence.seen, **given, **{OBSERVED: evidence.codes})
        possible = evidence.seen & (log > IMPOSSIBLE)
        self.updates[self._rows.log_weight] += possible.choose(log, 0)
        self.updates[self._rows.doubt] += possible.choose(dense, 0)
        return possible

    def apply(self, fragment: Fragment, wanted: Op | None = None, **given: Sequence[Op]) -> Sequence[Op]:
        drawn, name = super().apply(fragment, wanted, **given), fragment.rule.name
        if not fragment.rule.random or name in self.game.domains or not (evidence := self._evidence(name)):
            return drawn
        possible = self._weigh(fragment, evidence)
        self._doubt(evidence.seen & ~possible, CONTRADICTION, evidence.position)
        return _either(possible, evidence.codes, drawn)

    def follow(self, policy: Policy, wanted: Op) -> Sequence[Op]:
        """Another's observed action that its policy would not play is put down to a tremble."""
        drawn, domain = super().follow(policy, wanted), policy.domain
        is_own = domain.player == self._satisficing.domain.player
        if (
            is_own
            or isinstance(mixture_outermost(policy), Mixture)
            or not (evidence := self._evidence(domain.decision))
        ):
            return drawn
        evidence = evidence._replace(seen=evidence.seen & wanted & self._is_legal(policy, evidence.codes))
        if isinstance(getattr(policy, "policy", policy), BatchPolicy):
            possible = self._same(domain.decision, drawn, evidence.codes)
        else:
            possible = self._weigh(self.layout.router.made(rules.policy_rule, policy), evidence, **self.legal(policy))
        self._doubt(evidence.seen & ~possible, TREMBLE, evidence.position)
        return _either(evidence.seen, evidence.codes, drawn)

    def _is_legal(self, policy: Policy, codes: Sequence[Op]) -> Op:
        name = policy.domain.decision
        for mask in self.legal(policy).values():
            actions = ([*map(self.graph.constant, self.game.space(name).encode(a))] for a in policy.domain.choices)
            return self.graph.any((ok > 0) & self._same(name, a, codes) for ok, a in zip(mask, actions, strict=True))
        return self.graph.true

    def decide(self, decision: str) -> Sequence[Op]:
        """The player's own observed actions are simply played, since they tell it nothing new."""
        policy = self.layout.profile[decision]
        if policy.domain.player != self._satisficing.domain.player:
            return super().decide(decision)
        deciding = self._now if decision == self._satisficing.domain.decision else self.graph.false
        codes = self.follow(policy, ~deciding)
        if evidence := self._evidence(decision):
            codes = _either(evidence.seen & self._is_legal(policy, evidence.codes), evidence.codes, codes)
        if deciding is self.graph.false:
            return codes
        candidate, kept = self._candidate(), [*map(self.graph.input, self._rows.action)]
        self.updates |= zip(self._rows.action, _either(deciding, candidate, kept), strict=True)
        return _either(deciding, candidate, codes)

    def _candidate(self) -> Sequence[Op]:
        """A draw from the satisficing policy that is the same in every world, whatever its moment."""
        world = self.episode, self.stage, self.at
        self.episode, self.stage = self.graph.input(self._rows.candidate), self.graph.constant(0)
        self.at = self._position(self.stage)
        codes = self.follow(self._satisficing, self._now)
        self.episode, self.stage, self.at = world
        return codes


def _either(flag: Op, then: Sequence[Op], otherwise: Sequence[Op]) -> list[Op]:
    return [flag.choose(a, b) for a, b in zip(then, otherwise, strict=True)]
