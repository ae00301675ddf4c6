"""Who made which recorded moves, and the likelihood of people who each keep one type throughout."""

import itertools
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from semnet.errors import SolverError
from semnet.fitting.likelihood import episode_log_likelihoods
from semnet.fitting.populations import Weighted, population
from semnet.fitting.records import Records
from semnet.fitting.tallies import Choices, episodes_with
from semnet.policies import Profile, UniformPolicy

MOST_LINEUPS = 4096


def log_sum(logs: np.ndarray) -> np.ndarray:
    """The logarithm of the sum of exponentials over the first axis, without SciPy's overhead on small arrays."""
    if len(logs) == 1:
        return logs[0]
    top = np.maximum(logs.max(axis=0), -1e300)
    return np.log(np.exp(logs - top).sum(axis=0)) + top


class Cast:
    """The people of one log. `people` numbers the named ones of a whole fit, by subject and, if need be, player."""

    def __init__(self, records: Records, players: Sequence[str], people: dict[Hashable, int]) -> None:
        game, played = records.game, records.count > 0
        self.records = records
        self.person, self.episode, self.count = records.person[played], records.episode[played], records.count[played]
        self.weights = np.bincount(self.episode, self.count, records.episodes)
        """How often each distinct episode was played."""
        moves = {p: sum(records.recorded[node.name] * 1 for node in game.decisions_of(p)) for p in players}
        self.choices = float(sum((self.weights[records.row_episode] * made).sum() for made in moves.values()))
        self.roles = {p: episodes_with(records, np.asarray(made) > 0) for p, made in moves.items() if np.any(made)}
        self.roles = self.roles or {player: np.ones(records.episodes, dtype=bool) for player in players}
        self.named = bool(records.subjects)
        self.several = bool(np.max(sum(self.roles.values())) > 1)
        self.numbers = {
            player: np.array(
                [people.setdefault((str(s), player if self.several else None), len(people)) for s in records.subjects]
            )
            for player in self.roles
        }

    def attendance(self, player: str, people: int) -> Any:
        """`[person, distinct episode]`: how often each named person was this player."""
        counts, places = (
            self.count * self.roles[player][self.episode],
            (self.numbers[player][self.person], self.episode),
        )
        matrix = sparse.csr_array((counts, places), shape=(people, self.records.episodes))
        matrix.eliminate_zeros()
        return matrix


class Veiled:
    """A log in which something that matters is hidden, so that each lineup of types needs the general likelihood."""

    def __init__(self, cast: Cast, players: Sequence[str], seed: int) -> None:
        self.cast, self._seed, records = cast, seed, cast.records
        domains = records.game.domains
        self._given = [
            Choices.of(records, name)
            for name, domain in domains.items()
            if domain.player not in players and domain.actions.finite
            if records.cells.known(name).all() and records.recorded[name].any() and records.complete(name)
        ]
        self._offset = sum(each.log_uniform(records.episodes) for each in self._given)
        self._kept: dict[tuple[Any, ...], np.ndarray] = {}

    def logs(self, records: Records, types: Weighted, lineup: dict[str, int], floor: float) -> np.ndarray:
        """Each distinct episode's log-likelihood where some players are of known types and the rest are anyone."""
        domains = records.game.domains
        profile: Profile = {
            name: types[lineup[domains[name].player]][1][name] if domains[name].player in lineup else policy
            for name, policy in population(types).items()
        }
        if (key := (records, *profile.values())) not in self._kept:
            if len(self._kept) > 4 * len(types) ** len(lineup):
                self._kept.clear()
            profile |= {each.decision: UniformPolicy(domains[each.decision]) for each in self._given}
            self._kept[key] = episode_log_likelihoods(records, profile, 0.0, self._seed) - self._offset
        logs = self._kept[key]
        return np.where(logs > -np.inf, logs, floor * records.game.horizon)

    def joint(self, records: Records, types: Weighted, floor: float) -> np.ndarray:
        """`[type of each recorded player..., subject]`, where one subject stands for all of those players."""
        cast, size = self.cast, len(types)
        if size ** len(cast.roles) > MOST_LINEUPS:
            raise SolverError(
                f"{len(cast.roles)} players of {size} types make more than {MOST_LINEUPS:,} lineups for each subject "
                "of a partly observed log. Use fewer types, or players= to model some of the players."
            )
        rows = []
        for lineup in itertools.product(range(size), repeat=len(cast.roles)):
            logs = self.logs(records, types, dict(zip(cast.roles, lineup, strict=True)), floor)
            rows.append(np.bincount(cast.person, cast.count * logs[cast.episode], len(records.subjects)))
        return np.reshape(rows, (size,) * len(cast.roles) + (-1,))


def coupled(
    parts: Sequence[tuple[Cast, np.ndarray]], logs: np.ndarray, log_shares: np.ndarray, people: dict[Hashable, int]
) -> tuple[float, np.ndarray]:
    """The log-likelihood of the subjects in some `joint` arrays, and which of the people in `logs` that covers."""
    players = list(dict.fromkeys(player for cast, _ in parts for player in cast.roles))
    subjects = {s: at for at, s in enumerate(dict.fromkeys(str(s) for cast, _ in parts for s in cast.records.subjects))}
    total, covered = np.zeros((len(logs),) * len(players) + (len(subjects),)), np.zeros(logs.shape[1] + 1, dtype=bool)
    for cast, joint in parts:
        padded = joint.reshape((1,) * (len(players) - len(cast.roles)) + joint.shape)
        axes = [players.index(player) for player in [*(p for p in players if p not in cast.roles), *cast.roles]]
        places = [subjects[str(subject)] for subject in cast.records.subjects]
        total[..., places] += np.moveaxis(padded, range(len(players)), axes)
    own = np.column_stack([logs, np.zeros(len(logs))]) + log_shares[:, None]
    for axis, player in enumerate(players):
        numbers = [people.get((subject, player), -1) for subject in subjects]
        total += np.expand_dims(own[:, numbers], [other for other in range(len(players)) if other != axis])
        covered[numbers] = True
    return float(log_sum(total.reshape(-1, len(subjects))).sum()), covered[:-1]
