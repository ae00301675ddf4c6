"""Build the layers of a game, node by node, from the states that play can reach."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from semnet.engine.rules import BEFORE_PLAY
from semnet.exact.budget import BUILT_NODE, LAYER, Budget
from semnet.exact.layers import Layer, log_or_tremble
from semnet.exact.outcomes import MAX_ACTIONS, Branches, Outcomes, States, Store
from semnet.exact.plan import Plan, Steps, draw_of
from semnet.exact.pools import distinct
from semnet.exact.sets import Register
from semnet.model.game import Game
from semnet.model.nodes import source_of
from semnet.policies import Profile
from semnet.policies.mixtures import drawn

_LOOKAHEAD = 4
"""For how many more stages the states are expected to grow as they just did, or less if growth is slowing."""
_TRUSTED = 2e7
"""The work after which that expectation is believed."""


@dataclass(frozen=True)
class Question:
    """What the layers are for. Decisions that are not `fixed` stay free."""

    fixed: Profile = field(default_factory=dict)
    rewarded: Collection[str] | None = None
    """The players whose rewards matter; by default all."""
    shown: Collection[str] = ()
    given: Mapping[int, Mapping[str, Any]] = field(default_factory=dict)
    """Values by stage. Play that disagrees with them is left out."""
    trembling: bool = False
    """Whether to keep, at probability zero, the actions that fixed policies never play."""
    informed: bool = False
    """Whether free decisions see the whole state. They then have no information sets."""
    points: int | None = None


def pass_work(layers: Collection[Layer]) -> float:
    return sum(len(layer.source) + LAYER for layer in layers)


class Builder:
    """`stages` has the layers before play, and then those of each stage. A stage that recurs is held once."""

    def __init__(self, game: Game, question: Question, budget: Budget) -> None:
        self.game, self.question, self.budget = game, question, budget
        self.outcomes, self.register = Outcomes(Store.of(game, question.points), budget), Register(game.players)
        rewarded = game.players if question.rewarded is None else question.rewarded
        self._paid = {node.name: game.players.index(p) for p in rewarded for node in game.rewards_of(p)}
        given = [name for values in question.given.values() for name in values]
        self.plan = Plan(game, question.fixed, [*self._paid, *question.shown, *given], question.informed)
        self.stages: list[list[Layer]] = []
        self._states = States({}, 1, BEFORE_PLAY)
        self._layers: list[Layer] = []
        self._merged, self._ratio = True, 1.0
        self._build()

    def _build(self) -> None:
        game, plan, budget = self.game, self.plan, self.budget
        for name in plan.roots():  # Continuous noise is met before the search for an order, which may be long.
            self.outcomes.of_node(name, States({}, 1, 0))
        self._play(plan.start)
        self._leave({name: name for name in plan.carried}, 1.0)
        seen: dict[bytes, tuple[np.ndarray, States, int]] = {}
        for stage in range(game.horizon):
            before, spent = replace(self._states, stage=stage), budget.spent
            if not before.count:
                return
            if not plan.timed and not self.question.given and stage < game.horizon - 1:
                order = np.lexsort([np.zeros(before.count), *before.columns.values()])
                key = b"".join(column[order].tobytes() for column in before.columns.values())
                if seen.setdefault(key, (order, before, stage))[2] < stage:
                    self._repeat(order, list(seen.values())[seen[key][2] :])
                    return
            self._states = before
            self._stage()
            self._look_ahead(before.count, budget.spent - spent)

    def _stage(self) -> None:
        plan, states = self.plan, self._states
        if plan.timed:
            now = np.full(states.count, self.outcomes.store.pool("stage").number(states.stage))
            self._states = replace(states, columns={**states.columns, "stage": now})
        last = states.stage == self.game.horizon - 1
        self._play(plan.last if last else plan.stage)
        self._leave(None if last else {name: source_of(name) for name in plan.carried}, self.game.discount)

    def _look_ahead(self, count: int, work: float) -> None:
        after, passing = self._states.count, pass_work(self.stages[-1])
        remaining = self.game.horizon - 1 - self._states.stage
        self.budget.spend(passing)
        ratio, self._ratio = after / count * min(1, after / count / self._ratio), max(after / count, 1)
        if after and self.budget.spent > _TRUSTED:
            growth = min(max(ratio, min(after / count, 1)) ** min(remaining, _LOOKAHEAD), self.plan.most_states / count)
            self.budget.where = f"{after:,} states after stage {self._states.stage}, with {remaining:,} stages to go"
            self.budget.expect(
                growth * (work * min(remaining, math.inf if self.plan.timed else 2) + passing * remaining)
            )

    def _repeat(self, order: np.ndarray, cycle: list[tuple[np.ndarray, States, int]]) -> None:
        """Go round stages that have been built until the last, since the first of them starts from these states."""
        earlier, _, first = cycle[0]
        layer, places = self.stages[-1][-1], np.full(len(order) + 1, len(order))
        places[order] = earlier
        layer.target = places[layer.target]
        loop, remaining = self.stages[first + 1 :], self.game.horizon - len(self.stages)
        self.budget.where = f"{len(order):,} states in each of {self.game.horizon:,} stages"
        self.budget.spend(sum(map(pass_work, loop)) * remaining / len(loop))
        self.stages += [loop[at % len(loop)] for at in range(remaining)]
        self._states = replace(cycle[remaining % len(loop)][1], stage=self.game.horizon - 1)
        self._stage()

    def _play(self, steps: Steps) -> None:
        count = self._states.count
        self._layers = [Layer(count, np.arange(count), np.arange(count), np.ones(count))]
        read = {parent for name, _ in steps for parent in self.plan.reads(name)}
        if self._states.stage == self.game.horizon - 1:
            self._drop([name for name in self._states.columns if name not in read])
        for name, dead in steps:
            self.budget.where = f"{self._states.count:,} states at {name!r}, in stage {max(self._states.stage, 0)}"
            self.budget.spend(BUILT_NODE + 3 * self._states.count)
            self._add(name)
            self._drop(dead)

    def _drop(self, names: Collection[str]) -> None:
        columns = {name: column for name, column in self._states.columns.items() if name not in names}
        self._states, self._merged = replace(self._states, columns=columns), self._merged and not names

    def _merge(self) -> None:
        if not self._merged:
            self._states, kinds = self._states.kinds(self._states.columns)
            self._layers[-1].target, self._merged = kinds[self._layers[-1].target], True

    def _add(self, name: str) -> None:
        node, stage = self.game.nodes.get(name), self._states.stage
        if not node or node.kind in ("chance", "decision") or self.question.given:
            self._merge()
        seen, kinds = self._states.kinds((self.plan.start_reads if stage == BEFORE_PLAY else self.plan.reads)(name))
        branches, fields = self._branches(name, seen)
        if len(branches.row) == seen.count and not fields and (branches.weight == 1).all():
            self._states = replace(self._states, columns={**self._states.columns, name: branches.value[kinds]})
            picks = kinds
        else:
            picks = self._branch(name, branches, kinds, fields)
        layer = self._layers[-1]
        if name in self._paid:
            if layer.rewards is None:
                self.budget.hold(len(self.game.players) * len(layer.source) // 4)
                layer.rewards = np.zeros((len(self.game.players), len(layer.source)))
            amounts = np.array(self.outcomes.store.pool(name).take(branches.value), dtype=float)
            layer.rewards[self._paid[name]] += amounts[picks[layer.target]]
        if name in self.question.shown:
            layer.shown[name] = self._states.columns[name][layer.target]

    def _branch(self, name: str, branches: Branches, kinds: np.ndarray, fields: dict[str, Any]) -> np.ndarray:
        """Start a layer with an edge for each outcome of each state, and return the branch that each edge takes."""
        count = self._layers[-1].size = self._states.count
        source, picks = branches.spread(kinds, self.budget)
        self.budget.spend(len(source) * len(self._states.columns))
        if _is_idle(self._layers[-1]):
            self._layers.pop()
        fields = {key: value[picks] if isinstance(value, np.ndarray) else value for key, value in fields.items()}
        self._layers.append(Layer(count, source, np.arange(len(source)), branches.weight[picks], **fields))
        states = self._states.at(source)
        self._states, self._merged = replace(states, columns={**states.columns, name: branches.value[picks]}), False
        return picks

    def _branches(self, name: str, seen: States) -> tuple[Branches, dict[str, Any]]:
        """The outcomes of a node in distinct states, and what a layer of them needs besides."""
        if name in self.plan.draws:
            weights = np.array([weight for _, weight in self.plan.draws[name]])
            return Branches(np.zeros(len(weights), dtype=np.intp), np.arange(len(weights)), weights), {}
        if name in self.plan.free:
            return self._free(name, seen)
        if name in self.question.fixed:
            branches = self._fixed(name, seen)
            if self.question.trembling and self.game.domains[name].actions.size <= MAX_ACTIONS:
                return self._with_trembles(name, seen, branches)
        else:
            branches = self.outcomes.of_node(name, seen)
        for stage, values in self.question.given.items():
            if name in values and (stage == seen.stage or name in self.game.fixed):
                number = self.outcomes.store.pool(name).number(values[name])
                branches = branches.at(np.flatnonzero(branches.value == number))
        return branches, {}

    def _free(self, name: str, seen: States) -> tuple[Branches, dict[str, Any]]:
        domain = self.game.domains[name]
        legal = self.outcomes.legal(domain, seen)
        rows, actions = np.nonzero(legal)
        fields: dict[str, Any] = {"player": self.game.players.index(domain.player)}
        if not self.question.informed:
            self.budget.spend(100 * seen.count)
            meeting, fields["fresh"] = self.register.meet(domain, seen, self.outcomes.codes(domain, seen), legal)
            fields["entry"] = meeting.entries
        return Branches(rows, actions, np.ones(len(rows))), fields

    def _fixed(self, name: str, seen: States) -> Branches:
        policy = self.question.fixed[name]
        if (draw := draw_of(policy.domain.player)) not in seen.columns:
            return self.outcomes.of_policy(drawn(policy, 0.5), seen)
        parts = []
        for number, (share, _) in enumerate(self.plan.draws[draw]):
            rows = np.flatnonzero(seen.columns[draw] == number)
            part = self.outcomes.of_policy(drawn(policy, share), seen.at(rows))
            parts.append(part._replace(row=rows[part.row]))
        return Branches.joined(parts)

    def _with_trembles(self, name: str, seen: States, played: Branches) -> tuple[Branches, dict[str, Any]]:
        legal = self.outcomes.legal(self.game.domains[name], seen)
        table = np.zeros(legal.shape)
        np.add.at(table, (played.row, played.value), played.weight)
        rows, actions = np.nonzero(legal)
        trembles = log_or_tremble(table[legal], legal.sum(axis=1)[rows])
        return Branches(rows, actions, table[legal]), {"trembles": trembles}

    def _leave(self, carried: Mapping[str, str] | None, discount: float) -> None:
        """End a stage. `carried` has the source of each name that the next one reads, or is None after the last."""
        states, layer = self._states, self._layers[-1]
        going = np.full(states.count, carried is not None)
        for name in self.plan.stops if carried is not None and states.stage != BEFORE_PLAY else ():
            going &= ~np.array(self.outcomes.store.pool(name).values, dtype=bool)[states.columns[name]]
        rows = np.flatnonzero(going)
        columns = {name: states.columns[source][rows] for name, source in (carried or {}).items()}
        firsts, kinds = distinct(columns.values(), len(rows))
        places = np.full(states.count, len(firsts))
        places[rows] = kinds
        layer.target, layer.size, layer.discount = places[layer.target], len(firsts), discount
        self._states, self._merged = States(columns, len(rows), states.stage).at(firsts), True
        self.stages.append(self._layers)


def _is_idle(layer: Layer) -> bool:
    """Whether a layer only passes each state on."""
    plain = layer.rewards is None and layer.player is None and layer.trembles is None and not layer.shown
    return plain and len(layer.source) == layer.states == layer.size and bool((layer.weight == 1).all())
