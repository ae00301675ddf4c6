"""Play a population: each member is a lane of the member's kernels, and between kernels they read each other."""

import itertools
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from semnet.compiler.graph import Op
from semnet.engine.neighbours import Queue, totals
from semnet.engine.routes import Kind
from semnet.engine.stage import STAGE, Layout, Program, Step
from semnet.model.game import Game
from semnet.model.members import Index, Nearest, Total, reading_of
from semnet.model.nodes import PREVIOUS, source_of
from semnet.model.spaces import Finite, Integer
from semnet.policies import OneAmong, Policy, Profile

_LANES = 6000


class MemberStep(Step):
    """Builds the kernel of one part of a member's stage."""

    def __init__(self, crowd: Crowd) -> None:
        super().__init__(crowd)
        self._apart = self.graph.input(crowd.apart) > 0

    def follow(self, policy: Policy, wanted: Op) -> Sequence[Op]:
        if not isinstance(policy, OneAmong):
            return super().follow(policy, wanted)
        own, rest = self.follow(policy.policy, wanted & self._apart), self.follow(policy.others, wanted & ~self._apart)
        return [self._apart.choose(a, b) for a, b in zip(own, rest, strict=True)]


class Crowd(Layout):
    """The member m of the world w has the random numbers of the episode w x size + m.

    `held` has the rows of every value of a stage.
    The row `apart` marks the members who play the own policy of a `OneAmong`.
    """

    plays_populations = True
    step_type = MemberStep

    def __init__(self, game: Game, profile: Profile, wanted: Iterable[str], route: Kind | None = None) -> None:
        super().__init__(game, profile, wanted, route)
        self.size = int(game.population or 1)
        self.batch = max(1, _LANES // self.size)
        self.singles_out = any(isinstance(policy, OneAmong) for policy in profile.values())
        played = [name for name in game.nodes if name in self.during and name not in game.fixed]
        self.held = {"stage": range(STAGE, STAGE + 1), **self.rows}
        self.held |= {name: self.reserve(len(game.space(name).slots)) for name in played}
        (self.apart,) = self.reserve()
        depths: dict[str, int] = {}
        for name in played:
            # Kernels have even depths, and the readings between them odd ones.
            least = max((depths.get(parent, 0) for parent in game.nodes[name].parents), default=0)
            reads = bool(reading_of(game.nodes[name]))
            depths[name] = least + (least % 2 != reads)
        first = min((depths[node.name] for node in game.decisions if node.name in depths), default=0)
        self.read_first = {name: self.held[name] for name in played if depths[name] % 2 and depths[name] < first}
        """The rows of what a member reads of the others before anyone decides."""
        self._phases: list[Program | list[str]] = []
        for depth, group in itertools.groupby(sorted(played, key=depths.__getitem__), depths.__getitem__):
            names = list(group)
            self._phases.append(names if depth % 2 else self._program(names))
        self.interpreted = any(isinstance(phase, Program) and phase.interpreted for phase in self._phases)

    def batches(self, worlds: int) -> range:
        """The first world of each batch of a run. A long run has larger batches, which leave less to Python."""
        return range(0, worlds, max(self.batch, min(4 * _LANES // self.size, worlds // 4)))

    def initial(self, step: Step, name: str) -> Sequence[Op]:
        if name in self.game.nodes and isinstance(reading_of(self.game.nodes[name]), Index):
            return [step.episode - ((step.episode + 0.5) / self.size).apply("floor") * self.size]
        return super().initial(step, name)

    def _program(self, names: list[str]) -> Program:
        step = self.step_type(self)
        step.values = {name: [*map(step.graph.input, rows)] for name, rows in self.held.items()} | step.values
        for name in names:
            step.compute(name)
            step.updates |= zip(self.held[name], step.values[name], strict=True)
        return step.program()

    def singled_out(self, first: int, worlds: int, count: int = 1) -> np.ndarray:
        """The lanes `[world, member]` of so many members, evenly spaced. All members take turns over the worlds."""
        world = np.arange(worlds)[:, None]
        stride = next(s for s in itertools.count(int(0.618 * self.size)) if np.gcd(s, self.size) == 1)
        return world * self.size + ((first + world) * stride + np.arange(count) * self.size // count) % self.size

    def begin(self, first: int, worlds: int, key: int, apart: np.ndarray | None = None) -> np.ndarray:
        """The state of some worlds before play. By default one member of each is apart."""
        state = self.start(first * self.size, worlds * self.size, key)
        state[self.apart, self.singled_out(first, worlds) if apart is None else apart] = 1
        return state

    def onward(self, state: np.ndarray, worlds: int, key: int) -> Iterator[np.ndarray]:
        """Play on in place. Yields the members' columns after each stage, before `prev_x` moves on."""
        members = state[:, : worlds * self.size]
        for _ in range(int(state[STAGE, 0]), self.game.horizon):
            for phase in self._phases:
                if isinstance(phase, Program):
                    phase.run(state, 1, key)
                else:
                    self._read(phase, members)
            yield members
            for name, rows in self.rows.items():
                if name.startswith(PREVIOUS):
                    now = self.held[source_of(name)]
                    members[rows.start : rows.stop - len(now)] = 1
                    members[rows.stop - len(now) : rows.stop] = members[now.start : now.stop]
            members[STAGE] += 1

    def reward(self, state: np.ndarray) -> np.ndarray:
        """Each column's reward in the stage just played. Sorting makes the sum's order fixed."""
        names = sorted(name for name, node in self.game.nodes.items() if node.kind == "reward")
        return state[[self.held[name][0] for name in names]].sum(axis=0)

    def returns(self, first: int, worlds: int, key: int) -> np.ndarray:
        """Each world's discounted reward: that of the member who is singled out, or else the mean over all."""
        apart, total = self.singled_out(first, worlds), np.zeros(worlds * self.size)
        for stage, state in enumerate(self.onward(self.begin(first, worlds, key), worlds, key)):
            total += self.game.discount**stage * self.reward(state)
        return total[apart[:, 0]] if self.singles_out else total.reshape(worlds, -1).mean(axis=1)

    def _numbers(self, name: str, state: np.ndarray) -> np.ndarray:
        space, codes = self.game.space(name), state[self.held[name][0]]
        return np.array(space.labels, dtype=float)[codes.astype(np.intp)] if isinstance(space, Finite) else codes

    def _groups(self, name: str | None, state: np.ndarray) -> np.ndarray | None:
        if name is None:
            return None
        codes = state[self.held[name][0]].astype(np.int64)
        return codes - codes.min() if isinstance(self.game.space(name), Integer) else codes

    def _read(self, names: list[str], state: np.ndarray) -> None:
        queues: dict[tuple[str, str | None, float | None], Queue] = {}
        for name in names:
            reading, rows = reading_of(self.game.nodes[name]), self.held[name]
            assert isinstance(reading, Total | Nearest)
            _, lead, *rest = self.game.nodes[name].parents
            group = rest.pop() if reading.grouped else None
            values = self._numbers(lead, state)
            if isinstance(reading, Total):
                state[rows[0]] = totals(values, self._groups(group, state), self.size, reading.averaged)
                continue
            if (order := (lead, group, reading.ring)) not in queues:
                queues[order] = Queue(values, self._groups(group, state), self.size, reading.ring)
            state[rows[0]], neighbours = queues[order].nearest(reading)
            for row, source in zip(rows[1:], rest, strict=True):
                state[row] = self._numbers(source, state)[neighbours]
