"""Episodes on the compiled engine that wait at some players' decisions until the caller answers."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from semnet.compiler.graph import Op
from semnet.compiler.kernel import Kernel, padded
from semnet.engine.pauses import PausingStep
from semnet.engine.rules import LEGAL, Rule
from semnet.engine.stage import STAGE, Layout, Program, Step
from semnet.errors import SemnetError
from semnet.linear.feedback import closed_loop
from semnet.model import streams
from semnet.model.domains import Domain
from semnet.model.game import Game
from semnet.model.members import refuse_population
from semnet.policies import UniformPolicy, as_profile


class Question(NamedTuple):
    """A decision that the caller makes, and its rows of the state. `programs` fill `observation` and `legal`."""

    domain: Domain
    programs: Sequence[Any]
    observation: slice
    legal: slice | None
    answer: slice


class _AskingStep(PausingStep):
    in_step = False

    def __init__(self, layout: Layout, asked: Sequence[str]) -> None:
        super().__init__(layout)
        self._asked = asked
        self.questions: list[Question] = []

    def _rows(self, count: int) -> slice:
        rows = self.layout.reserve(count)
        return slice(rows.start, rows.stop)

    def after_pauses(self, program: Program) -> list[Any]:
        """The program, after the batched policies that have come up since the last call. Each answers only once."""
        programs, self._pauses = [*self._pauses, program], []
        return programs

    def decide(self, decision: str) -> Sequence[Op]:
        if decision not in self._asked:
            return super().decide(decision)
        policy, node = self.layout.profile[decision], self.game.nodes[decision]
        domain, flags = policy.domain, self.legal(policy).get(LEGAL, ())
        seen = self.observation(domain) if domain.names else ()
        observation, legal, answer = map(self._rows, (len(seen), len(flags), len(domain.actions.slots)))
        updates = {STAGE: self.stage} | dict(enumerate([*seen, *flags], start=observation.start))
        # Without checks, the kernel computes only the decision's ancestors, which need no answer that is yet to come.
        ask = Program(Kernel(updates, (), self.graph.false, ()), self._fragments)
        self.questions.append(Question(domain, self.after_pauses(ask), observation, legal if flags else None, answer))
        codes = [*map(self.graph.input, range(answer.start, answer.stop))]
        if domain.actions == node.space:
            return codes
        recode = Rule(decision, "the action", node.where, lambda action: action, {decision: domain.actions}, node.space)
        return self.apply(self.layout.router.fragment(recode), None, **{decision: codes})


class _Stage:
    """The kernels of one stage. Copies of an environment share them."""

    def __init__(self, game: Game, players: Sequence[str], others: Mapping[str, Any] | None) -> None:
        asked = [node.name for player in players for node in game.decisions_of(player)]
        if not isinstance(others, Mapping | None):
            as_profile(game, others)
        # A policy that is not linear is held over a step of continuous time, as the caller's action is.
        held = {name: UniformPolicy(game.domains[name]) for name in asked}
        wanted = [node.name for player in players for node in game.rewards_of(player)]
        wanted += [name for decision in asked for name in (decision, *game.domains[decision].names)]
        self.layout = layout = Layout(*closed_loop(game, as_profile(game, {**(others or {}), **held})), wanted)
        step = _AskingStep(layout, asked)
        step.play()
        self.questions, self.rewards, (self.stopped,) = step.questions, layout.reserve(len(players)), layout.reserve()
        step.updates |= zip(self.rewards, map(step.reward, players), strict=True)
        step.updates[self.stopped] = step.graph.any(~step.values[n][0].equals(0) for n in layout.stops).choose(1, 0)
        self.finish = step.after_pauses(Step.program(step))

    def __deepcopy__(self, memo: dict[int, Any]) -> _Stage:
        return self


class Turns:
    """Some lanes, each with an episode that waits at the question `turn[lane]` or is over."""

    def __init__(self, game: Game, players: Sequence[str], others: Mapping[str, Any] | None, lanes: int = 1) -> None:
        refuse_population(game, "An environment")
        self.game, self._stage = game, _Stage(game, players, others)
        self._state = np.zeros((self._stage.layout.height, lanes))
        self._key: int | None = None
        self._next_episode = 0
        self.lanes = np.arange(lanes)
        self.turn, self.stage, self.episode = (np.zeros(lanes, dtype=np.int64) for _ in range(3))
        self.terminated, self.truncated = np.ones(lanes, dtype=bool), np.zeros(lanes, dtype=bool)

    @property
    def questions(self) -> Sequence[Question]:
        return self._stage.questions

    @property
    def over(self) -> np.ndarray:
        return self.terminated | self.truncated

    def reset(self, seed: int | None) -> None:
        """Start every lane: on the first episodes of a seed, or else on the next ones."""
        if seed is None and self._key is None:
            seed = int(np.random.default_rng().integers(2**63))
        if seed is not None:
            self._key, self._next_episode = streams.run_key(seed, "evaluation"), 0
        self.restart(self.lanes)

    def restart(self, lanes: np.ndarray) -> None:
        """Start some lanes on the next episodes."""
        if self._key is None:
            raise SemnetError("Call reset() before step().")
        first, count = self._next_episode, len(lanes)
        self._next_episode += count
        self._state[:, lanes] = self._stage.layout.start(first, count, self._key)[:, :count]
        self.episode[lanes], self.stage[lanes] = np.arange(first, first + count), 0
        self.terminated[lanes] = self.truncated[lanes] = False
        self._wait(0, lanes)

    def seen(self, turn: int, lanes: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        """The codes `[slot, lane]` of a question's observation, and the flags `[lane, action]` of its `legal=`."""
        question = self.questions[turn]
        legal = None if question.legal is None else self._state[question.legal].take(lanes, axis=1).T > 0
        return self._state[question.observation].take(lanes, axis=1), legal

    def ask(self, turn: int, lanes: np.ndarray) -> None:
        """Work out what a question shows. It must depend on no answer that is yet to come."""
        self._run(self.questions[turn].programs, lanes)

    def answer(self, turn: int, lanes: np.ndarray, codes: np.ndarray) -> np.ndarray:
        """Play on to the next question. The rewards `[player, lane]` are 0 until the stage ends."""
        stage, state, horizon = self._stage, self._state, self.game.horizon
        state[stage.questions[turn].answer, lanes] = codes
        if turn + 1 < len(stage.questions):
            self._wait(turn + 1, lanes)
            return np.zeros((len(stage.rewards), len(lanes)))
        self._run(stage.finish, lanes)
        rewards = state[stage.rewards.start : stage.rewards.stop].take(lanes, axis=1)
        if (ended := lanes[state[STAGE, lanes] >= horizon]).size:
            self.terminated[ended] = (state[stage.stopped, ended] > 0) | (not self.game.endless)
            self.truncated[ended] = ~self.terminated[ended]
            # A learner bootstraps from the observation after a truncation, and no kernel plays past the horizon.
            state[STAGE, ended] = horizon - 1
            lanes = lanes[~self.terminated[lanes]]
        if lanes.size:
            self.stage[lanes] += 1
            self._wait(0, lanes)
        return rewards

    def _wait(self, turn: int, lanes: np.ndarray) -> None:
        self.turn[lanes] = turn
        self.ask(turn, lanes)

    def _run(self, programs: Sequence[Any], lanes: np.ndarray) -> None:
        assert self._key is not None
        count, layout = len(lanes), self._stage.layout
        columns = slice(None) if count == len(self.lanes) else lanes
        batch = layout.workspace.array("lanes", layout.height, padded(count))
        batch[:, :count] = self._state[:, columns]
        batch[:, count:] = batch[:, :1]
        batch[STAGE, count:] = self.game.horizon
        try:
            for pause in programs[:-1]:
                pause.run(batch, self._key)
            programs[-1].run(batch, 1, self._key)
        except BaseException:
            self.terminated[lanes] = True
            raise
        self._state[:, columns] = batch[:, :count]
