"""A whole game as PettingZoo environments, with an agent for each player who decides."""

from collections.abc import Mapping
from typing import Any

import networkx as nx
import numpy as np
from gymnasium import spaces
from pettingzoo import AECEnv, ParallelEnv

from semnet.envs.encoding import Encoding, Illegal
from semnet.envs.turns import Turns
from semnet.errors import ModelError, SemnetError, listing
from semnet.model.game import Game


class _Agents:
    """What the two interfaces share. `_shown` holds each agent's latest observation."""

    def __init__(self, game: Game, illegal: Illegal) -> None:
        self.game, self.render_mode = game, None
        self.metadata: dict[str, Any] = {"name": game.name, "render_modes": [], "is_parallelizable": False}
        self.possible_agents = list(dict.fromkeys(str(node.player) for node in game.decisions))
        if not self.possible_agents:
            raise ModelError(f"{game.name!r} has no decision, so it has no agent.")
        self.agents: list[str] = []
        self.encodings = {agent: Encoding(game, agent, illegal) for agent in self.possible_agents}
        self.observation_spaces: dict[str, Any] = {}
        self.action_spaces: dict[str, Any] = {}
        self._blanks: dict[str, np.ndarray] = {}
        for agent, encoding in self.encodings.items():
            seen, self.action_spaces[agent] = encoding.spaces()
            self._blanks[agent] = np.clip(0.0, seen.low, seen.high)
            if encoding.masked:
                seen = spaces.Dict(observation=seen, action_mask=spaces.Box(0, 1, (encoding.choices,), np.int8))
            self.observation_spaces[agent] = seen
        self._turns = Turns(game, self.possible_agents, None)

    def observation_space(self, agent: str) -> Any:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> Any:
        return self.action_spaces[agent]

    def _begin(self, seed: int | None) -> None:
        self._turns.reset(seed)
        self.agents, self._shown = list(self.possible_agents), dict(self._blanks)
        self._masks: dict[str, np.ndarray] = {}
        self.infos: dict[str, dict[str, Any]] = {agent: {} for agent in self.agents}

    def _show(self, turn: int) -> str:
        """Put a question to its agent."""
        turns, domain = self._turns, self._turns.questions[turn].domain
        agent, encoding, (codes, legal) = domain.player, self.encodings[domain.player], turns.seen(turn, turns.lanes)
        self._shown[agent] = encoding.observations(domain.decision, codes)[0]
        self.infos[agent] = {"stage": int(turns.stage[0]), "decision": domain.decision}
        if encoding.masked:
            self._masks[agent] = encoding.masks(domain.decision, legal, 1)[0]
        return agent

    def observe(self, agent: str) -> Any:
        """What an agent saw at its latest decision. Its mask is empty unless it is to act."""
        seen, encoding = self._shown[agent].copy(), self.encodings[agent]
        if not encoding.masked:
            return seen
        return {"observation": seen, "action_mask": self._masks.get(agent, np.zeros(encoding.choices, np.int8)).copy()}

    def _codes(self, turn: int, action: Any) -> np.ndarray:
        turns, domain = self._turns, self._turns.questions[turn].domain
        return self.encodings[domain.player].codes(domain.decision, [action], turns.seen(turn, turns.lanes)[1], 1)[0]

    def _answer(self, turn: int, codes: np.ndarray) -> dict[str, float]:
        self._masks = {}
        rewards = self._turns.answer(turn, self._turns.lanes, codes)[:, 0].tolist()
        return dict(zip(self.possible_agents, rewards, strict=True))

    def _endings(self) -> tuple[dict[str, bool], dict[str, bool]]:
        terminated, truncated = bool(self._turns.terminated[0]), bool(self._turns.truncated[0])
        return dict.fromkeys(self.agents, terminated), dict.fromkeys(self.agents, truncated)

    def _show_all(self) -> None:
        """Put each agent's first question that needs no answer from this stage."""
        for turn in reversed(range(len(self._turns.questions))):
            if not _seen_decisions(self.game)[self._turns.questions[turn].domain.decision]:
                self._turns.ask(turn, self._turns.lanes)
                self._show(turn)

    def _check_under_way(self, over: bool) -> None:
        if over:
            raise SemnetError("No episode is under way. Call reset() before step().")


def _seen_decisions(game: Game) -> dict[str, list[str]]:
    """The decisions of the same stage on which each decision's observation depends."""
    if _seen_decisions not in game.memo:
        graph = nx.DiGraph({name: node.parents for name, node in game.nodes.items()})
        game.memo[_seen_decisions] = {d: sorted(nx.descendants(graph, d) & set(game.domains)) for d in game.domains}
    return game.memo[_seen_decisions]


def _not_simultaneous(game: Game) -> str | None:
    for decision, seen in _seen_decisions(game).items():
        if seen:
            return f"what {decision!r} observes depends on {listing(seen)} of the same stage"
    several = [player for player in game.players if len(game.decisions_of(player)) > 1]
    return f"{several[0]!r} makes several decisions in a stage" if several else None


class TurnEnv(_Agents, AECEnv):
    """What `pettingzoo_env` returns."""

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> None:
        self._begin(seed)
        self.rewards, self._cumulative_rewards = (dict.fromkeys(self.agents, 0.0) for _ in range(2))
        self.terminations, self.truncations = self._endings()
        self.agent_selection, self._skip_agent_selection = self._show(0), None

    def step(self, action: Any) -> None:
        self._check_under_way(not self.agents)
        if self.terminations[self.agent_selection] or self.truncations[self.agent_selection]:
            self._was_dead_step(action)
            return
        turns, turn = self._turns, int(self._turns.turn[0])
        self._check_under_way(turns.over[0])
        self.rewards = self._answer(turn, self._codes(turn, action))
        self._cumulative_rewards[self.agent_selection] = 0.0
        self._accumulate_rewards()
        self.terminations, self.truncations = self._endings()
        if turns.truncated[0]:
            self._show_all()
        self.agent_selection = self.agents[0] if turns.over[0] else self._show(int(turns.turn[0]))


class SimultaneousEnv(_Agents, ParallelEnv):
    """What `parallel_env` returns."""

    def __init__(self, game: Game, illegal: Illegal) -> None:
        if reason := _not_simultaneous(game):
            raise ModelError(f"The players of {game.name!r} do not move at once: {reason}. Use pettingzoo_env().")
        super().__init__(game, illegal)

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, Any]:
        self._begin(seed)
        self._show_all()
        return {agent: self.observe(agent) for agent in self.agents}, dict(self.infos)

    def step(self, actions: Mapping[str, Any]) -> tuple[Any, Any, Any, Any, Any]:
        self._check_under_way(self._turns.over[0])
        if set(actions) != set(self.agents):
            raise SemnetError(f"step() takes an action for each of {listing(self.agents)}, not {listing(actions)}.")
        asked = enumerate(self._turns.questions)
        for turn, codes in enumerate([self._codes(turn, actions[question.domain.player]) for turn, question in asked]):
            rewards = self._answer(turn, codes)
        if not self._turns.terminated[0]:
            self._show_all()
        result = {agent: self.observe(agent) for agent in self.agents}, rewards, *self._endings(), dict(self.infos)
        if self._turns.over[0]:
            self.agents = []
        return result
