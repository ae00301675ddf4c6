"""One player's problem against fixed opponents, as Gymnasium environments."""

from collections.abc import Iterator, Mapping
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from semnet.engine.threads import count
from semnet.envs.encoding import Encoding, Illegal
from semnet.envs.turns import Turns
from semnet.errors import SemnetError
from semnet.model.game import Game

MAX_ENVS = 2**20


class _Seat:
    """A player's view of some lanes."""

    def __init__(self, game: Game, player: str, others: Mapping[str, Any] | None, lanes: int, illegal: Illegal) -> None:
        self.encoding = Encoding(game, player, illegal)
        self.turns = Turns(game, [player], others, lanes)
        self.decisions = np.array([question.domain.decision for question in self.turns.questions], dtype=object)

    def _waiting(self, lanes: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
        for turn in range(len(self.decisions)):
            if (here := lanes if len(self.decisions) == 1 else lanes[self.turns.turn[lanes] == turn]).size:
                yield turn, here

    def view(self) -> tuple[np.ndarray, dict[str, Any]]:
        turns, encoding, size = self.turns, self.encoding, len(self.turns.lanes)
        observations = np.empty((size, encoding.width))
        info = {"stage": turns.stage.copy(), "decision": self.decisions[turns.turn]}
        if encoding.masked:
            info["action_mask"] = np.empty((size, encoding.choices), dtype=np.int8)
        for turn, lanes in self._waiting(turns.lanes):
            codes, legal = turns.seen(turn, lanes)
            observations[lanes] = encoding.observations(self.decisions[turn], codes)
            if encoding.masked:
                info["action_mask"][lanes] = encoding.masks(self.decisions[turn], legal, len(lanes))
        return observations, info

    def masks(self) -> np.ndarray:
        if not (choices := self.encoding.choices):
            raise SemnetError(f"Only a Discrete action space has masks, and this is a {self.encoding.kind}.")
        return self.view()[1].get("action_mask", np.ones((len(self.turns.lanes), choices))) > 0

    def play(self, actions: Any, lanes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The reward of every lane, and whether its action was replaced. A refused action changes no lane."""
        turns, size = self.turns, len(self.turns.lanes)
        actions = self.encoding.checked(actions, size)
        rewards, replaced, answers = np.zeros(size), np.zeros(size, dtype=bool), []
        for turn, here in self._waiting(lanes):
            legal = turns.seen(turn, here)[1]
            codes, replaced[here] = self.encoding.codes(self.decisions[turn], actions[here], legal, len(here))
            answers.append((turn, here, codes))
        for turn, here, codes in answers:
            rewards[here] = turns.answer(turn, here, codes)[0]
        return rewards, replaced


class PlayerEnv(gymnasium.Env):
    """What `gymnasium_env` returns."""

    def __init__(self, game: Game, player: str, opponents: Mapping[str, Any] | None, illegal: Illegal) -> None:
        self._seat = _Seat(game, player, opponents, 1, illegal)
        self.game, self.encoding = game, self._seat.encoding
        self.observation_space, self.action_space = self.encoding.spaces()

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        self._seat.turns.reset(seed)
        super().reset(seed=None if seed is None else abs(int(seed)))
        return self._view()

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        turns = self._seat.turns
        if turns.over[0]:
            raise SemnetError("No episode is under way. Call reset() before step().")
        rewards, replaced = self._seat.play([action], turns.lanes)
        observation, info = self._view()
        if self.encoding.masked:
            info["illegal"] = bool(replaced[0])
        return observation, float(rewards[0]), bool(turns.terminated[0]), bool(turns.truncated[0]), info

    def action_masks(self) -> np.ndarray:
        """Whether each action may be played now."""
        return self._seat.masks()[0]

    def _view(self) -> tuple[np.ndarray, dict[str, Any]]:
        observations, info = self._seat.view()
        return observations[0], {key: values[0] for key, values in info.items()} | {"stage": int(info["stage"][0])}


class PlayerVectorEnv(VectorEnv):
    """What `vector_env` returns."""

    def __init__(
        self, game: Game, player: str, opponents: Mapping[str, Any] | None, size: int, illegal: Illegal, mode: Any
    ) -> None:
        self.num_envs = count("num_envs", size)
        if self.num_envs > MAX_ENVS:
            raise SemnetError(f"num_envs is at most {MAX_ENVS:,}, not {size:,}.")
        modes = (AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP)
        if mode not in (*modes, *(known.value for known in modes)):
            raise SemnetError(f"autoreset_mode is 'NextStep' or 'SameStep', not {mode!r}.")
        self.metadata = {"autoreset_mode": AutoresetMode(mode)}
        self._seat = _Seat(game, player, opponents, self.num_envs, illegal)
        self.game, self.encoding = game, self._seat.encoding
        self.single_observation_space, self.single_action_space = self.encoding.spaces()
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)

    @property
    def episodes(self) -> np.ndarray:
        """The number that `simulate` gives to the episode of each environment."""
        return self._seat.turns.episode.copy()

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        if "reset_mask" in (options or {}):
            raise SemnetError("reset() restarts every environment, so it takes no reset_mask.")
        self._seat.turns.reset(seed)
        super().reset(seed=None if seed is None else abs(int(seed)))
        observations, info = self._seat.view()
        return observations, self._flagged(info)

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        seat, turns = self._seat, self._seat.turns
        waiting = turns.over
        rewards, replaced = seat.play(actions, turns.lanes[~waiting])
        if waiting.any():
            turns.restart(turns.lanes[waiting])
        terminated, truncated, ended = turns.terminated.copy(), turns.truncated.copy(), turns.over
        final: dict[str, Any] = {}
        if self.metadata["autoreset_mode"] is AutoresetMode.SAME_STEP and ended.any():
            last, info = seat.view()
            final = {"final_obs": np.full(self.num_envs, None), "final_info": self._flagged(info, ended)}
            final["final_obs"][ended] = np.fromiter(last[ended], dtype=object)
            turns.restart(turns.lanes[ended])
        observations, info = seat.view()
        info |= {"illegal": replaced} if self.encoding.masked else {}
        return observations, rewards, terminated, truncated, self._flagged(info) | self._flagged(final, ended)

    def action_masks(self) -> np.ndarray:
        """Whether each action may be played now, in each environment."""
        return self._seat.masks()

    def _flagged(self, info: dict[str, Any], where: np.ndarray | None = None) -> dict[str, Any]:
        """Gymnasium pairs each key with flags that say which environments have it."""
        return info | {f"_{key}": np.ones(self.num_envs, bool) if where is None else where.copy() for key in info}
