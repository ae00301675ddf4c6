"""The learner's use of the model: explore, restart from visited states to try every action, and score a policy."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from semnet.compiler.kernel import Workspace, padded
from semnet.engine.batches import spans
from semnet.engine.stage import STAGE
from semnet.engine.threads import in_order
from semnet.model import streams
from semnet.policies import Profile
from semnet.solvers.sarsa.branching import AFTER_ALL, BEFORE_ALL
from semnet.solvers.sarsa.rigs import Rig
from semnet.solving.method import Task

_BATCH_BYTES = 2**20
_SPACING, _CANDIDATE_SPACING = 4, 2
"""One in this many stages of exploration becomes a visit or a candidate, since neighbours say much the same."""
_LEAST_WEIGHT = 0.02
"""Discounted stages are sampled at least this often, relative to the first, so that the policy covers them."""
_NEGLIGIBLE = 1e-6
_LONGEST_HABIT = 64
_FEWEST_EPISODES = 32


@dataclass(frozen=True)
class Exploration:
    """A share `roaming` of episodes has an epsilon of its own, up to 1, and a habit of 1 stage or more."""

    epsilon: float
    tremble: float
    roaming: float = 0.0


@dataclass(frozen=True)
class Visits:
    """Moments at which the learner decided, a column each: the state at the stage's start, and what it saw."""

    decision: str
    states: np.ndarray
    observations: np.ndarray
    legal: np.ndarray


@dataclass(frozen=True)
class Preference:
    """Keep one in `choice` candidates for a visit, favouring those whose observations have the least `crowding`.

    The chance of being kept depends on a decision's observation alone, so its beliefs about the rest are not biased.
    """

    decision: str
    crowding: Callable[[np.ndarray], np.ndarray]
    choice: float

    def kept(self, observations: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """The positions of the columns to keep."""
        keys = rng.random(observations.shape[1]) * self.crowding(observations)
        last = math.ceil(len(keys) / self.choice) - 1
        return np.flatnonzero(keys <= np.partition(keys, last)[last])


class Rollouts:
    """Plays the believed profile with the learner's `live` policies, which may change in place between calls.

    `stages` counts what has been played, and `length` is the mean length of the last exploring episodes.
    """

    def __init__(self, task: Task, live: Profile, rng: np.random.Generator) -> None:
        self.game, self._rng, self._key = task.game, rng, streams.run_key(task.seed, "training", task.player)
        self._rig = rig = Rig.of(task, live)
        self.layout, self.carried, self.program = rig.layout, rig.carried, rig.program
        self._workspace = Workspace()  # The layout's own lives as long as the game.
        self._threads = 1 if self.program.interpreted else task.threads
        self._batch = padded(max(1, _BATCH_BYTES // (8 * self.layout.height)))
        # A best response weighs a stage by its discount. A logit belief weighs it by its probability alone.
        self._emphasis = self.game.discount if task.precision is None else 1.0
        fade = -math.log(max(self.game.discount, _NEGLIGIBLE))
        self._last = min(self.game.horizon, max(100, math.ceil(-math.log(_NEGLIGIBLE) / max(fade, 1e-12))))
        self.stages, self.length, self._mass, self._episodes = 0, float(self._last), float(self._last), 0

    def episodes(self, stages: float) -> int:
        """The episodes that take about so many stages, and enough for a standard error."""
        return max(_FEWEST_EPISODES, int(stages / self.length))

    def fresh(self, count: int) -> int:
        """The first of so many episodes that have not been played."""
        self._episodes += count
        return self._episodes - count

    def _set(self, state: np.ndarray, **values: float | np.ndarray) -> np.ndarray:
        for name, value in values.items():
            state[self._rig.rows[name]] = value
        return state

    def _spans(self, state: np.ndarray, width: int = 1) -> Iterator[tuple[int, int]]:
        """The engine's spans, as far as the stages whose discounted rewards still count."""
        for stage, length in spans(self.layout, state, width):
            if stage >= self._last:
                return
            yield stage, min(length, self._last - stage)

    def _exploring(self, episodes: int, how: Exploration) -> np.ndarray:
        state = self.layout.start(self.fresh(episodes), episodes, self._key)
        kind, level, spell = self._rng.random((3, state.shape[1]))
        roams = kind < how.roaming
        epsilon = how.epsilon + roams * level * (1 - how.epsilon)
        habit = np.floor(min(self._last, _LONGEST_HABIT) ** (spell * roams))
        return self._set(state, branch=AFTER_ALL, epsilon=epsilon, habit=habit, tremble=how.tremble)

    def _sample(self, wanted: int, how: Exploration, preference: Preference | None) -> list[np.ndarray]:
        """About `wanted` rows of the record, from new episodes. An episode's mass is the sum of its stages' weights."""
        horizon, kept, mass, before = self.game.horizon, [], 0.0, self.stages
        candidates, spacing = (wanted * preference.choice, _CANDIDATE_SPACING) if preference else (wanted, _SPACING)
        episodes = padded(math.ceil(candidates * min(self._mass, spacing) / self._mass))
        share, batch = candidates / (episodes * self._mass), padded(max(1, self._batch // min(self._last, 64)))
        for start in range(0, episodes, batch):
            state = self._exploring(min(batch, episodes - start), how)
            for stage, length in self._spans(state, 8 * self._rig.width):
                record = self._workspace.array("record", length, self._rig.width, state.shape[1])
                record[:, STAGE] = horizon
                self.program.run(state, length, self._key, record)
                alive = record[:, STAGE] < horizon
                weights = alive * np.maximum(self._emphasis ** np.arange(stage, stage + length), _LEAST_WEIGHT)[:, None]
                steps, columns = np.nonzero(self._rng.random(weights.shape) < share * weights)
                if preference and len(steps):
                    observed, _ = self._rig.recorded[preference.decision]
                    chosen = preference.kept(record[steps, observed, columns].T, self._rng)
                    steps, columns = steps[chosen], columns[chosen]
                kept.append(record[steps, :, columns])
                mass += weights.sum()
                self.stages += int(np.count_nonzero(alive))
        self._mass, self.length = mass / episodes, (self.stages - before) / episodes
        return kept

    def explore(self, wanted: int, how: Exploration, preference: Preference | None = None) -> list[Visits]:
        """For each decision, about `wanted` visits, in random order."""
        kept: list[np.ndarray] = []
        while not kept or sum(map(len, kept)) < wanted / 2:
            kept += self._sample(wanted, how, preference)
        rows = np.concatenate(kept)
        rows = np.ascontiguousarray(rows.take(self._rng.permutation(len(rows)), axis=0).T)
        found = []
        for decision, (observed, mask) in self._rig.recorded.items():
            actions = int(self.game.domains[decision].actions.size)
            legal = rows[mask] > 0 if mask.stop > mask.start else np.ones((actions, rows.shape[1]), dtype=bool)
            found.append(Visits(decision, rows[: self.carried], rows[observed], legal))
        return found

    def branch(self, visits: Visits, steps: int, later: float, discount: float) -> tuple[np.ndarray, np.ndarray]:
        """Try each legal action at each visit under the same noise, for some steps.

        Returns the discounted rewards and the final states, a column for each entry of `np.nonzero(visits.legal)`.
        The states last until the next call.
        """
        actions, origins = np.nonzero(visits.legal)
        totals, finals = np.empty(len(actions)), self._workspace.array("finals", self.carried, len(actions))

        def play(start: int) -> None:
            mine = slice(start, start + (count := min(self._batch, len(actions) - start)))
            state = self._workspace.array("branches", self.layout.height, padded(count))
            lanes = np.minimum(np.arange(start, start + state.shape[1]), len(actions) - 1)
            visits.states.take(origins[lanes], axis=1, out=state[: self.carried], mode="clip")
            state[STAGE, count:] = self.game.horizon
            self._set(state, branch=self._rig.positions[visits.decision], forced=actions[lanes], later=later)
            self.program.run(self._set(state, weight=1, discount=discount, total=0), steps, self._key)
            totals[mine], finals[:, mine] = state[self._rig.rows["total"], :count], state[: self.carried, :count]

        list(
            in_order(play, range(0, len(actions), self._batch), self._threads if len(actions) > 2 * self._batch else 1)
        )
        self.stages += len(actions) * min(steps, math.ceil(self.length))
        return totals, finals

    def score(self, first: int, episodes: int, epsilon: float = 0.0) -> np.ndarray:
        """The learner's discounted total in each of these episodes, with nobody else exploring."""

        def play(start: int) -> np.ndarray:
            state = self.layout.start(first + start, count := min(self._batch, episodes - start), self._key)
            self._set(state, branch=BEFORE_ALL, habit=1, later=epsilon, weight=1, discount=self.game.discount)
            for _, length in self._spans(state):
                self.program.run(state, length, self._key)
            return state[self._rig.rows["total"], :count].copy()

        self.stages += int(episodes * self.length)
        return np.concatenate(list(in_order(play, range(0, episodes, self._batch), self._threads)))
