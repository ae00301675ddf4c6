"""Stages that pause at some decisions, so that a policy can answer many episodes in one call."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from semnet.compiler.graph import Op
from semnet.compiler.kernel import Kernel
from semnet.engine.routes import unit
from semnet.engine.stage import Layout, Program, Step
from semnet.model import streams
from semnet.model.game import Game
from semnet.policies import Policy


class BatchPolicy(Policy):
    """A policy that is too large to compile into a stage, but has kernels of its own."""

    @abstractmethod
    def shares_codes_with(self, game: Game) -> bool:
        """Whether `actions` reads and writes this game's codes."""

    @abstractmethod
    def actions(self, seeds: np.ndarray, observations: np.ndarray) -> np.ndarray:
        """The codes of an action for each column of codes. A seed is the first number of the decision's stream."""


class _Pause(NamedTuple):
    """`ask` fills the rows `question` with whether the policy plays, its seed and its observation."""

    policy: BatchPolicy
    ask: Program
    question: slice
    answer: slice

    def run(self, state: np.ndarray, key: int) -> None:
        self.ask.run(state, 1, key)
        asked = state[self.question]
        # Neighbours that branch from one episode often put the same question.
        new = asked[0] > 0
        new[1:] &= (asked[:, 1:] != asked[:, :-1]).any(axis=0)
        if new.any():
            distinct = asked[:, new]
            state[self.answer] = self.policy.actions(distinct[1], distinct[2:]).take(new.cumsum() - 1, axis=1)


@dataclass(frozen=True)
class _PausingProgram(Program):
    pauses: Sequence[_Pause]

    @property
    def interpreted(self) -> bool:
        return True

    def run(self, state: np.ndarray, steps: int, key: int, records: np.ndarray | None = None) -> None:
        for step in range(steps):
            for pause in self.pauses:
                pause.run(state, key)
            super().run(state, 1, key, None if records is None else records[step : step + 1])


class PausingStep(Step):
    """Plays the same episodes as a `Step`. Each pause replays the stage as far as its decision."""

    def __init__(self, layout: Layout, stage: int | None = None) -> None:
        super().__init__(layout, stage)
        self._pauses: list[_Pause] = []

    def follow(self, policy: Policy, wanted: Op) -> Sequence[Op]:
        if not (isinstance(policy, BatchPolicy) and policy.shares_codes_with(self.game)):
            return super().follow(policy, wanted)
        domain = policy.domain
        asked = [(self.alive & wanted).choose(1, 0), unit(self.at, streams.salt(domain.decision))]
        asked += [code for name in domain.names for code in self.values[name]]
        question, answer = self.layout.reserve(len(asked)), self.layout.reserve(len(domain.actions.slots))
        ask = Kernel(dict(zip(question, asked, strict=True)), (), self.graph.false, self._checks)
        rows = (slice(rows.start, rows.stop) for rows in (question, answer))
        self._pauses.append(_Pause(policy, Program(ask, self._fragments), *rows))
        return [self.graph.input(row) for row in answer]

    def program(self, records: Sequence[Op] = ()) -> Program:
        whole = super().program(records)
        return _PausingProgram(whole.kernel, whole.fragments, self._pauses) if self._pauses else whole
