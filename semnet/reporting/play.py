"""Simulate the play that a report shows: episodes to step through, and the observations that policies meet."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from semnet.drawing.matches import lineup, matches
from semnet.engine.trajectories import Trajectories, simulate
from semnet.errors import RunError
from semnet.model.domains import Domain
from semnet.reporting.markup import shown
from semnet.solving.equilibrium import Equilibrium
from semnet.solving.rung import only, playing
from semnet.solving.solution import Solution

MOST_MATCHES, MOST_EPISODES, MOST_STAGES = 12, 8, 500
MOST_CHARACTERS = 400_000
"""The room for the values of all episodes."""
SAMPLED = 1_000
"""How many observations of a decision stand for all."""
MOST_RECORDED = 2**25
"""The numbers in one simulation's record."""


class Play:
    """A solution's episodes, under its own seed."""

    def __init__(self, solution: Solution) -> None:
        self.solution, self.game = solution, solution.game
        self.failures: dict[str, str] = {}
        """Why a match has no episodes, by its title."""

    def _simulate(self, levels: Mapping[str, int], nodes: Sequence[str], episodes: int) -> Trajectories | None:
        """So many episodes or as many as fit; None if not even one does, or if play fails."""
        game, solution = self.game, self.solution
        size = game.horizon * max(sum(len(game.space(name).slots) for name in nodes), 1)
        if not (episodes := min(episodes, MOST_RECORDED // size)):
            self.failures[self._title(levels)] = "an episode is too long to record."
            return None
        profile = playing(solution.rungs, {player: only(level) for player, level in levels.items()})
        try:
            # An unstable loop has a value, which the tables show, although its play overflows.
            with np.errstate(over="ignore", invalid="ignore"):
                return simulate(
                    game, profile, episodes=episodes, seed=solution.seed, nodes=nodes, threads=solution.threads
                )
        except RunError as error:
            self.failures[self._title(levels)] = str(error)
            return None

    def _title(self, levels: Mapping[str, int]) -> str:
        return "equilibrium" if isinstance(self.solution, Equilibrium) else lineup(levels)

    def observations(self, domain: Domain, levels: Mapping[str, int]) -> np.ndarray:
        """A sample of what a decision observes in a match, as rows of its domain's codes."""
        names = [name for name in domain.names if name not in domain.constants]
        played = self._simulate(levels, names, max(SAMPLED // self.game.horizon, MOST_EPISODES)) if names else None
        if played is None:
            return np.empty((0, len(domain.observations.slots)))
        places = np.argwhere(played.played)
        rows = []
        for episode, stage in places[np.random.default_rng(0).permutation(len(places))[:SAMPLED]]:
            seen = {name: self.game.space(name).decode(played.codes[name][episode, stage].tolist()) for name in names}
            rows.append(domain.observations.encode(domain.observation(seen)))
        return np.array(rows, dtype=float)

    def matches(self, nodes: Sequence[str], players: Sequence[str]) -> list[dict[str, Any]]:
        """The title and the episodes of each match. A stage is text: the values of `nodes`, the totals of `players`."""
        lineups = [levels for _, levels in matches(self.solution)]
        if (top := dict.fromkeys(self.solution.players, self.solution.depth)) not in lineups:
            lineups.append(top)
        del lineups[1 : max(len(lineups) - MOST_MATCHES + 1, 1)]
        found = []
        for levels in lineups:
            if played := self._simulate(levels, nodes, MOST_EPISODES):
                found.append(
                    {
                        "title": self._title(levels),
                        "episodes": _episodes(played, players, MOST_CHARACTERS // len(lineups)),
                    }
                )
        return found


def _episodes(played: Trajectories, players: Sequence[str], room: int) -> list[dict[str, Any]]:
    """The first episode, cut short if it must be, and as many more as there is room for."""
    game, episodes = played.game, list[dict[str, Any]]()
    spaces = [game.space(name) for name in played.names]
    rewards = [[node.name for node in game.rewards_of(player)] for player in players]
    for episode, length in enumerate(played.lengths.tolist()):
        stages, totals = list[list[str]](), np.zeros(len(rewards))
        while len(stages) < min(length, MOST_STAGES) and (room > 0 or not stages):
            codes = {name: played.codes[name][episode, len(stages)].tolist() for name in played.names}
            totals += [game.discount ** len(stages) * sum(codes[name][0] for name in own) for own in rewards]
            values = [space.decode(row) for space, row in zip(spaces, codes.values(), strict=True)]
            stages.append([shown(value) for value in (*values, *totals)])
            room -= sum(len(text) + 3 for text in stages[-1])
        if episodes and room <= 0:
            break
        episodes.append({"length": length, "stages": stages})
    return episodes
