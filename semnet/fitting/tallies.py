"""Count the choices in a log whose likelihood is a product over them, and find their probabilities."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from semnet.exact import exact_game
from semnet.fitting.likelihood import episode_log_likelihoods
from semnet.fitting.model import Types
from semnet.fitting.records import Records
from semnet.fitting.rowwise import distinct_rows
from semnet.model import graphs
from semnet.model.domains import Domain
from semnet.model.game import Game
from semnet.model.nodes import source_of
from semnet.policies import Policy, TablePolicy, UniformPolicy


def episodes_with(records: Records, rows: np.ndarray) -> np.ndarray:
    """Whether each distinct episode has one of the marked rows."""
    return np.bincount(records.row_episode[rows], minlength=records.episodes) > 0


def is_product(records: Records) -> bool:
    """Whether play bears on the likelihood only through the recorded choices, each made on known observations."""
    game, recorded = records.game, records.recorded
    for name, domain in game.domains.items():
        if recorded[name].any() and not (domain.actions.finite and records.complete(name)):
            return False
        if (hidden := episodes_with(records, ~records.cells.known(name))).any():
            for other, node in game.nodes.items():
                follows = recorded[other].any() and name in map(source_of, graphs.ancestors(game, node.parents))
                if follows and (hidden & episodes_with(records, recorded[other])).any():
                    return False
    return True


class Choices(NamedTuple):
    """The distinct choices at one decision. Choice `kind[i]` is made `times[i]` times in `episode[i]`."""

    decision: str
    seen: np.ndarray
    legal: np.ndarray
    view: np.ndarray
    """For each distinct choice, its row in `seen` and `legal`."""
    action: np.ndarray
    kind: np.ndarray
    episode: np.ndarray
    times: np.ndarray

    @classmethod
    def of(cls, records: Records, decision: str) -> Choices:
        domain = records.game.domains[decision]
        codes, actions, episodes, times = records.choices(decision)
        views, view = distinct_rows([codes], len(codes))
        firsts, kind = distinct_rows([np.column_stack([view, actions]) * 1.0], len(codes))
        legal = np.ones((len(views), len(domain.choices)), dtype=bool)
        if domain.legal_body:
            legal[:] = [domain.legal(domain.observations.decode(row)) for row in codes[views].tolist()]
        return cls(decision, codes[views], legal, view[firsts], actions[firsts], kind, episodes, times)

    @property
    def uniform(self) -> np.ndarray:
        return 1 / self.legal.sum(axis=1)[self.view]

    def log_uniform(self, episodes: int) -> np.ndarray:
        """The log-probability of each episode's choices under uniform play."""
        return np.bincount(self.episode, self.times * np.log(self.uniform)[self.kind], episodes)

    def under(self, policy: Policy, domain: Domain) -> np.ndarray:
        own = (policy := policy.on(domain)).domain
        if isinstance(policy, TablePolicy) and (own.choices, own.observations) == (domain.choices, domain.observations):
            return policy.at(self.seen, self.legal)[self.view, self.action]
        views = (dict(zip(domain.names, domain.observations.decode(row), strict=True)) for row in self.seen.tolist())
        found = (policy.probabilities(**view) for view in views)
        return np.array([[shares[action] for action in domain.choices] for shares in found])[self.view, self.action]

    def entries(self, game: Game) -> np.ndarray:
        """The place of each choice in a behaviour of the exact game."""
        meetings = [each for each in exact_game(game).meetings if each.domain.decision == self.decision]
        blocks = [self.seen, *(meeting.codes for meeting in meetings)]
        kinds = distinct_rows([codes := np.vstack(blocks).astype(float)], len(codes))[1]
        table, first = np.full((len(codes), self.legal.shape[1]), -1), len(self.seen)
        for meeting in meetings:
            rows, actions = np.nonzero(meeting.legal)
            table[kinds[first + rows], actions] = meeting.entries
            first += len(meeting.codes)
        return table[kinds[self.view], self.action]


class Tally:
    """The choices of some players as *cells*. `counts[player]` is how often, in which episode, and which cell."""

    def __init__(self, records: Records, players: Sequence[str], seed: int) -> None:
        self.records, self._seed, domains = records, seed, records.game.domains
        self._all = [Choices.of(records, name) for name in domains if records.recorded[name].any()]
        self.choices = [each for each in self._all if domains[each.decision].player in players]
        self.uniform = np.concatenate([[], *(each.uniform for each in self.choices)])
        cells: dict[str, list[tuple[np.ndarray, ...]]] = {}
        first = 0
        for each in self.choices:
            cells.setdefault(domains[each.decision].player, []).append((each.times, each.episode, first + each.kind))
            first += len(each.action)
        self.counts = {player: [*map(np.concatenate, zip(*parts, strict=True))] for player, parts in cells.items()}
        self._entries: tuple[Game | None, np.ndarray] = None, np.zeros(0)
        self._kept: tuple[object, Game | None, np.ndarray] = None, None, np.zeros(0)

    @cached_property
    def rest(self) -> np.ndarray:
        """The log-likelihood of all else that each distinct episode records, which no policy changes."""
        records, game = self.records, self.records.game
        if not any(map(records.cells.is_random, (n for n in records.cells.names if n not in game.domains))):
            return np.zeros(records.episodes)
        if not any(rows.any() for name, rows in records.recorded.items() if name not in game.domains):
            return np.zeros(records.episodes)
        chosen = {each.decision: UniformPolicy(game.domains[each.decision]) for each in self._all}
        total = episode_log_likelihoods(records, {**game.level0(), **chosen}, 0.0, self._seed)
        return total - sum(each.log_uniform(records.episodes) for each in self._all)

    def probabilities(self, types: Types, game: Game) -> np.ndarray:
        """`[type, cell]`, before any tremble."""
        if isinstance(types.plays, np.ndarray):
            if self._entries[0] is not game:
                self._entries = game, np.concatenate([[], *(each.entries(game) for each in self.choices)]).astype(int)
            return np.where(self._entries[1] < 0, self.uniform, types.plays[:, self._entries[1]])
        plays = [list(profile.values()) for profile in types.plays]
        if self._kept[0] != plays or self._kept[1] is not game:
            rows = [
                np.concatenate([[], *(c.under(profile[c.decision], game.domains[c.decision]) for c in self.choices)])
                for profile in types.plays
            ]
            self._kept = plays, game, np.array(rows)
        return self._kept[2]
