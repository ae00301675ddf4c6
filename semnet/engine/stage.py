"""One stage of a game as a kernel, and the state that kernels carry from stage to stage."""

import functools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from semnet.compiler import kernel as kernels
from semnet.compiler.bounds import Bounds
from semnet.compiler.codes import Codec
from semnet.compiler.graph import Graph, Op, needed
from semnet.compiler.numbers import FLOAT, Number, lift
from semnet.engine import rules
from semnet.engine.routes import Fragment, Kind, Router, unit
from semnet.engine.rules import BEFORE_PLAY, LEGAL
from semnet.model import graphs, sampling, streams
from semnet.model.domains import Domain
from semnet.model.game import Game
from semnet.model.members import refuse_population
from semnet.model.nodes import PREVIOUS, source_of
from semnet.policies import Mixture, Policy, Profile
from semnet.policies.mixtures import mixture_outermost

EPISODE, STAGE = 0, 1
"""The first rows of every state. An episode is over when its stage has reached the horizon."""


class Layout:
    """The nodes that play must compute for the names that are wanted, and the rows of the state that it needs."""

    plays_populations = False

    def __init__(self, game: Game, profile: Profile, wanted: Iterable[str], route: Kind | None = None) -> None:
        if not self.plays_populations:
            refuse_population(game, "This feature")
        self.game, self.profile, self.router = game, profile, Router.of(game, route)
        self.stops = [name for name, node in game.nodes.items() if node.kind == "stop"]
        self.rows: dict[str, range] = {}
        self.height = STAGE + 1
        self.workspace = kernels.Workspace()
        self.during: set[str] = set()
        self._find([*wanted, *self.stops])
        carried = [name for name in game.start_order if name in self.during]
        self.before = _closure(carried, graphs.before_play(game))
        for name in carried:
            self.rows[name] = self.reserve(len(game.space(name).slots))

    def _find(self, waiting: list[str]) -> None:
        game = self.game
        while waiting:
            name = waiting.pop()
            if name in self.during or not (node := game.nodes.get(source_of(name))):
                continue
            self.during.add(name)
            if name != node.name:
                waiting.append(node.name)
            elif node.kind == "decision":
                waiting += [*self.profile[name].reads, *(node.legal.parents if node.legal else ())]
            elif name not in game.fixed:
                waiting += node.parents

    def reserve(self, count: int = 1) -> range:
        """New rows of the state, which start at 0."""
        self.height += count
        return range(self.height - count, self.height)

    @functools.cached_property
    def _start(self) -> Program:
        step = Step(self, BEFORE_PLAY)
        for name in filter(self.before.__contains__, self.game.start_order):
            step.values[name] = self.initial(step, name)
        for name, rows in self.rows.items():
            step.updates |= zip(rows, step.values[name], strict=True)
        return step.program()

    def initial(self, step: Step, name: str) -> Sequence[Op]:
        """The codes of a name that is set before play."""
        return step.apply(self.router.node(name))

    def start(self, first: int, episodes: int, key: int) -> np.ndarray:
        """The state of some episodes before their first stage, padded with episodes that are over.

        It lasts until this thread calls `start` again.
        """
        state = self.workspace.array("state", self.height, kernels.padded(episodes))
        state[STAGE:] = 0
        state[EPISODE] = np.arange(first, first + state.shape[1])
        state[STAGE, episodes:] = self.game.horizon
        if self.rows:
            self._start.run(state, 1, key)
        return state


def _closure(names: Iterable[str], parents: Mapping[str, Sequence[str]]) -> set[str]:
    found = set(names)
    for name in reversed(graphs.in_order(dict(parents))):  # type: ignore[arg-type]
        found.update(parents[name] if name in found else ())
    return found


@dataclass(frozen=True)
class Program:
    """A kernel with the rules that answer its faults."""

    kernel: kernels.Kernel
    fragments: Sequence[Fragment]

    @functools.cached_property
    def interpreted(self) -> bool:
        """Whether Python runs at every stage, so that more threads would only wait for each other."""
        return any(fragment.route.kind == "interpreter" for fragment in self.fragments)

    def run(self, state: np.ndarray, steps: int, key: int, records: np.ndarray | None = None) -> None:
        """See `Kernel.run`."""

        def replay(number: int, given: list[float]) -> Sequence[float]:
            fragment = self.fragments[number]
            return fragment.replay(key, int(given[0]), int(given[1]), given[2 : 1 - len(fragment.results)])

        self.kernel.run(state, steps, key, replay, records)


class Step:
    """Builds a kernel. `values` holds the codes of each name, and `updates` the next value of each row."""

    in_step = True
    """Whether all episodes are at one stage and the caller stops at the horizon, unless a node stops them first."""

    def __init__(self, layout: Layout, stage: int | None = None) -> None:
        self.layout, self.game, self.graph = layout, layout.game, Graph()
        self.episode, counter = self.graph.input(EPISODE), self.graph.input(STAGE)
        self.stage = counter if stage is None else self.graph.constant(stage)
        self.alive = (counter < self.game.horizon).apply("usually")
        if stage is None:  # The same in every episode that is alive, with the costly part outside the loop over stages.
            first = self._position(self.graph.make("first", "real", data=STAGE))
            self.at = first + self.graph.make("steps", "word", data=streams.STAGE_STEP)
        else:
            self.at = self._position(self.stage)
        self.values: dict[str, Sequence[Op]] = {"stage": [self.stage]}
        self.values |= {name: [*map(self.graph.input, rows)] for name, rows in layout.rows.items()}
        self._bounds = Bounds(self.graph)
        for name in ["stage", *layout.rows] if stage is None else []:
            self._bounds.assume(self.values[name], self.game.space(name).slots)
        self.updates: dict[int, Op] = {}
        self.goes_on = self.graph.false
        self._fragments: list[Fragment] = []
        self._checks: list[Op] = []

    @property
    def _ragged(self) -> bool:
        return bool(self.layout.stops) or not self.in_step

    def _position(self, stage: Op) -> Op:
        words = (op.apply("count_to_word", "word") for op in (self.episode, stage))
        return streams.position(self.graph.input("key", "word"), *words)

    def uniform(self, *purpose: str) -> Op:
        """A random number of this stage that no node draws."""
        return unit(self.at, streams.salt(purpose))

    def apply(self, fragment: Fragment, wanted: Op | None = None, **given: Sequence[Op]) -> Sequence[Op]:
        """The codes that a rule gives, in the episodes where they are wanted. `given` adds to `values`."""
        codes = [code for name in fragment.rule.inputs for code in given.get(name) or self.values[name]]
        *results, fault = self.graph.copy(fragment.ops, {"at": self.at, **dict(enumerate(codes))}, fragment.results)
        if not self._bounds.may_hold(fault):
            return results
        fault &= self.alive if wanted is None else self.alive & wanted
        arguments = (fault, self.episode, self.stage, *codes, *results)
        replay = self.graph.make("replay", "several", *arguments, data=(len(self._fragments), len(results)))
        self._fragments.append(fragment)
        self._checks.append(replay)
        checked = self.graph.parts(replay, len(results))
        if wanted is None or wanted is self.graph.true:
            self._bounds.assume(checked, fragment.rule.space.slots)
        return checked

    def play(self) -> None:
        """Add every node that is needed, and the move to the next stage."""
        game, layout = self.game, self.layout
        for name in game.nodes:
            if name in layout.during and name not in game.fixed:
                self.compute(name)
        for name, rows in layout.rows.items():
            if name.startswith(PREVIOUS):
                codes = self.values[source_of(name)]
                has_flag = len(rows) > len(codes)
                self.updates |= zip(rows, [self.graph.constant(1)] * has_flag + [*codes], strict=True)
        stopped = self.graph.any(~self.values[name][0].equals(0) for name in layout.stops)
        self.updates[STAGE] = stopped.choose(game.horizon, self.stage + 1)
        self.goes_on = self.updates[STAGE] < game.horizon if self._ragged else self.graph.true

    def compute(self, name: str) -> None:
        """Add one node, whose parents are in `values`."""
        is_decision = self.game.nodes[name].kind == "decision"
        self.values[name] = self.decide(name) if is_decision else self.apply(self.layout.router.node(name))

    def decide(self, decision: str) -> Sequence[Op]:
        """The codes of a decision's action."""
        return self.follow(self.layout.profile[decision], self.graph.true)

    def legal(self, policy: Policy) -> dict[str, Sequence[Op]]:
        """Which actions are legal, as an input to rules: nothing if the decision has no `legal=`."""
        if policy.domain.legal_body is None:
            return {}
        name = f"{LEGAL} {id(policy.domain)}"
        if name not in self.values:
            self.values[name] = self.apply(self.layout.router.made(rules.legal_rule, policy.domain))
        return {LEGAL: self.values[name]}

    def observation(self, domain: Domain) -> Sequence[Op]:
        """The codes of a decision's observation, in the spaces of its policy."""
        return self.apply(self.layout.router.made(rules.observation_rule, domain))

    def follow(self, policy: Policy, wanted: Op) -> Sequence[Op]:
        """The codes of the action that a policy plays."""
        policy = mixture_outermost(policy)
        if isinstance(policy, Mixture):
            before_play = self._position(self.graph.constant(BEFORE_PLAY))
            chosen = self._pick(unit(before_play, streams.salt("mixture", policy.domain.player)), policy.weights)
            codes: Sequence[Op] = ()
            for position, part in enumerate(policy.policies):
                flag = chosen.equals(position)
                played = self.follow(part, wanted & flag)
                codes = [flag.choose(new, old) for new, old in zip(played, codes or played, strict=True)]
            return codes
        router, legal = self.layout.router, self.legal(policy)
        action = self.apply(router.made(rules.policy_rule, policy), wanted, **legal)
        if legal:
            self.apply(
                router.made(rules.obedience_rule, policy.domain), wanted, **legal, **{policy.domain.decision: action}
            )
        return action

    def _pick(self, u: Op, weights: Sequence[float]) -> Op:
        tracer = Codec().tracer
        position = lift(tracer, tracer.call(sampling.pick, Number(tracer.graph.input("u"), FLOAT), tuple(weights))).real
        return self.graph.copy(needed([position]), {"u": u}, [position])[0]

    def reward(self, player: str) -> Op:
        """A player's reward in this stage, or 0 if the episode is over. Sorting makes the sum's order fixed."""
        names = sorted(node.name for node in self.game.rewards_of(player))
        return (self.alive if self._ragged else self.graph.true).choose(sum(self.values[name][0] for name in names), 0)

    def add_up(self, row: int, reward: Op, weight: Op | None) -> None:
        self.updates[row] = self.graph.input(row) + (reward if weight is None else weight * reward)

    def program(self, records: Sequence[Op] = ()) -> Program:
        return Program(kernels.Kernel(self.updates, records, self.goes_on, self._checks), self._fragments)
