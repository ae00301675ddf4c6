"""The log-likelihood of several logs as a function of a model's parameters."""

import math
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import cache, partial
from typing import Any

import numpy as np
from scipy import sparse

from semnet.errors import ModelError, SemnetError, SolverError
from semnet.fitting.matrices import Matrices, payoff_array
from semnet.fitting.model import Model, Types, Values
from semnet.fitting.people import Cast, Veiled, coupled, log_sum
from semnet.fitting.populations import as_profiles, type_profiles
from semnet.fitting.records import Records
from semnet.fitting.rowwise import distinct_rows
from semnet.fitting.tallies import Tally, is_product
from semnet.linear.bodies import flowing
from semnet.model.game import Game
from semnet.model.nodes import Body, source_of
from semnet.policies.mixtures import spans

_FLOOR = -700.0
"""During the search an impossible move costs this much, so that fewer of them is better."""
_WORTH_MERGING = 200
_REMEDY = "Use a model with errors: a tremble, a precision, or a level 0 that can play anything."


def as_pairs(game: Any, data: Any) -> list[tuple[Game, Any]]:
    """One game and its data, or several such pairs, as a list."""
    pairs = [(game, data)] if data is not None else list(game) if isinstance(game, Iterable) else []
    if not pairs or not all(isinstance(p, tuple | list) and len(p) == 2 and isinstance(p[0], Game) for p in pairs):
        raise ModelError("Give a game and its log, or a list of pairs: [(game, frame), ...].")
    return pairs


def with_values(game: Game, names: Sequence[str], values: Values) -> Game:
    """The game with those of the named parameters that it has."""
    mine = {name: values[name] for name in names if name in game.parameters}
    return game.with_parameters(**mine) if mine else game


def _moved_by(game: Game, names: Iterable[str]) -> set[str]:
    """These parameters, those that follow them, and the nodes that are functions of any or have them in their law."""
    found, size = set(names), 0
    bodies = [(name, p.value) for name, p in game.declared_parameters.items() if isinstance(p.value, Body)]
    bodies += [(name, body) for name, node in game.nodes.items() for _, body in node.bodies()]
    while size < len(found):
        size, passed = len(found), {n for n in found if n in game.constants or not _is_drawn(game, n)}
        found |= {name for name, body in bodies if passed & set(map(source_of, body.parents))}
    return found


def _is_drawn(game: Game, name: str) -> bool:
    return name in game.nodes and game.nodes[name].kind in ("chance", "decision")


class Objective:
    """Called with the values of the parameters, it gives the log-likelihood of all the logs."""

    def __init__(
        self,
        pairs: Sequence[tuple[Game, Any]],
        model: Model,
        game_parameters: Sequence[str],
        players: Sequence[str] | None,
        seed: int,
    ) -> None:
        self.model, self.game_parameters, self.players, self.seed = model, game_parameters, players, seed
        self.games, self._records, self._reread = [game for game, _ in pairs], [], False
        for position, (game, data) in enumerate(pairs):
            if flowing(game):
                raise SolverError(
                    f"{game.name!r} runs in continuous time, where a log has no single action for a stage. "
                    "Use sn.identify, which estimates each player's gain from the states."
                )
            moved = [game.nodes[name] for name in _moved_by(game, game_parameters) & game.nodes.keys()]
            # A recorded utility was computed at one value of the parameter, and would rule out all others.
            ignored = [node.name for node in moved if node.kind in ("reward", "deterministic")]
            others = {source_of(parent) for node in game.nodes.values() if node not in moved for parent in node.parents}
            self._reread |= any(node.name not in ignored or node.name in others for node in moved)
            try:
                self._records.append(Records(game, data, [name for name in ignored if name not in others]))
            except SemnetError as error:
                if len(pairs) > 1:
                    error.args = (f"Pair {position} ({game.name}): {error}",)
                raise
        self._sample = _Sample(self, self._records)
        self.choices = sum(cast.choices for cast in self._sample.casts)
        self._setting = [math.nan] * len(game_parameters), _Games(model, self.games)

    def of(self, pairs: Sequence[tuple[Game, Any]]) -> Objective:
        """The same model on other logs."""
        return Objective(pairs, self.model, self.game_parameters, self.players, self.seed)

    def modelled(self, game: Game) -> list[str]:
        wanted = [player for player in self.model.players(game) if self.players is None or player in self.players]
        return [player for player in wanted if game.decisions_of(player)]

    def __call__(self, values: Values, *, forgiving: bool = False) -> float:
        games = self._games_at(values)
        with np.errstate(divide="ignore"):
            return self._sample.log_likelihood(games, values, _FLOOR if forgiving else -math.inf, {})

    def prepare(self, trials: Iterable[Values]) -> None:
        """Let the model work ahead, for the trials that have the same games as the first."""
        games = self._games_at(first := next(trials := iter(trials)))
        if games.unbatched:
            alike = [first, *(each for each in trials if all(each[n] == first[n] for n in self.game_parameters))]
            for game in games.unbatched:
                self.model.prepare(game, alike)

    def sketch(self, trials: Sequence[Values]) -> list[float] | None:
        """The forgiving log-likelihoods of the model's sketches, if it makes any."""
        if self.game_parameters:
            return None
        games = self._setting[1]
        sketches = {game: rough for game in games.unbatched if (rough := self.model.sketch(game, trials))}
        known = ({game: next(rough) for game, rough in sketches.items()} for _ in trials)
        with np.errstate(divide="ignore"):
            return [self._sample.log_likelihood(games, v, _FLOOR, next(known)) for v in trials] if sketches else None

    def _games_at(self, values: Values) -> _Games:
        if (setting := [values[name] for name in self.game_parameters]) != self._setting[0]:
            changed = {game: with_values(game, self.game_parameters, values) for game in dict.fromkeys(self.games)}
            games = [changed[game] for game in self.games]
            if self._reread or self._sample.veiled:
                self._sample = _Sample(
                    self, [each.under(game) for each, game in zip(self._records, games, strict=True)]
                )
            self._setting = setting, _Games(self.model, games)
        return self._setting[1]

    def impossible(self, values: Values) -> SemnetError:
        """The error for data that have probability zero at these values."""
        sample, games = self._sample, self._setting[1]
        for position, cast in enumerate(sample.casts):
            records, game = cast.records, games.games[position]
            logs = Veiled(cast, self.modelled(game), self.seed).logs(
                records.under(game), type_profiles(self.model, game, values), {}, -math.inf
            )
            if (ruled_out := np.isinf(logs) & (cast.weights > 0)).any():
                row = int(np.searchsorted(records.row_episode, ruled_out.argmax()))
                return records.error(row, f"the model gives this episode probability zero. {_REMEDY}")
        return SolverError(f"No one type of the model can make all the moves of some subject. {_REMEDY}")


class _Games:
    """The games at one setting of their parameters, with the one-shot ones in a batch if the model takes that."""

    def __init__(self, model: Model, games: Sequence[Game]) -> None:
        self.games = games
        self.quick: Callable[[Values], Types] | None = None
        simple = [game for game in dict.fromkeys(games) if payoff_array(game) is not None]
        self.entries: dict[Game, dict[str, slice]] = {}
        if simple:
            batch = Matrices(simple)
            self.quick = model.one_shot(batch)
            for game, entries in zip(simple, batch.entries, strict=True) if self.quick else ():
                self.entries[game] = dict(zip(game.domains, entries, strict=True))
        self.unbatched = [game for game in dict.fromkeys(games) if game not in self.entries]


class _Sample:
    """The logs, laid out so that a log-likelihood is mostly one product of matrices."""

    def __init__(self, objective: Objective, logs: Sequence[Records]) -> None:
        self._objective, self._people = objective, dict[Hashable, int]()
        self.casts = [Cast(records, objective.modelled(records.game), self._people) for records in logs]
        self._products = [is_product(records) for records in logs]
        self._lay_out()

    def _lay_out(self) -> None:
        objective, self._tallies, self.veiled = self._objective, dict[int, Tally](), dict[int, Veiled]()
        for position, cast in enumerate(self.casts):
            players = objective.modelled(cast.records.game)
            if self._products[position]:
                self._tallies[position] = Tally(cast.records, players, objective.seed)
            else:
                self.veiled[position] = Veiled(cast, players, objective.seed)
        self._uniform = np.concatenate([[], *(tally.uniform for tally in self._tallies.values())])
        self._rest, named = 0.0, len(self._people)
        self._places: tuple[_Games | None, np.ndarray, np.ndarray] = None, np.zeros(0), np.zeros(0)
        nowhere = np.zeros(0, dtype=np.intp)
        cells = [(np.zeros(0), nowhere, nowhere)]
        weights: list[np.ndarray] = [np.ones(named)]
        first, height = 0, named
        for position, tally in self._tallies.items():
            cast = self.casts[position]
            self._rest += float(cast.weights[cast.weights > 0] @ tally.rest[cast.weights > 0])
            for player, (times, episodes, kinds) in tally.counts.items():
                if cast.named:
                    counts = sparse.csr_array((times, (episodes, kinds)), (cast.records.episodes, len(tally.uniform)))
                    made = (cast.attendance(player, named) @ counts).tocoo()
                    cells.append((made.data, made.row, first + made.col))
                else:
                    kept = cast.weights[episodes] > 0
                    cells.append((times[kept], height + episodes[kept], first + kinds[kept]))
                    weights.append(cast.weights)
                    height += cast.records.episodes
            first += len(tally.uniform)
        times, rows, columns = map(np.concatenate, zip(*cells, strict=True))
        each = np.concatenate(weights)
        self._totals = np.bincount(columns, times * each[rows], first)
        # A model of one type needs only the totals.
        self._by_person = cache(partial(_by_person, times, rows, columns, each, first, merge=not self.veiled))

    def log_likelihood(self, games: _Games, values: Values, floor: float, known: dict[Game, Types]) -> float:
        """`known` has the types of some games, and gains the others."""
        objective = self._objective
        blocks, types = [], games.quick(values) if games.quick else None
        places, entries = self._batched(games)
        for position, tally in self._tallies.items():
            if (game := games.games[position]) not in games.entries:
                if game not in known:
                    known[game] = objective.model.types(game, values)
                if _mixes(known[game]):
                    self._products[position] = False
                    self._lay_out()
                    return self.log_likelihood(games, values, floor, known)
                blocks.append(_trembled(tally.probabilities(known[game], game), known[game].tremble, tally.uniform))
        weighted = {}
        for position in self.veiled:
            game = games.games[position]
            if game not in known and game not in games.entries:
                known[game] = objective.model.types(game, values)
            weighted[position] = (
                type_profiles(objective.model, game, values)
                if game in games.entries
                else as_profiles(known[game], game, objective.model.players(game))
            )
        shares = np.asarray((types or next(iter(known.values()))).shares, dtype=float)
        chances = np.empty((len(shares), len(places)))
        if blocks:
            chances[:, ~places] = np.hstack(blocks)
        if types:
            chances[:, places] = _trembled(types.plays[:, entries], types.tremble, self._uniform[places])
        logs = np.maximum(np.log(chances), floor)
        if len(shares) == 1 and not self.veiled:
            return self._rest + float(self._totals @ np.where(self._totals > 0, logs[0], 0))
        return self._rest + self._mixed(logs, shares, weighted, floor)

    def _mixed(self, logs: np.ndarray, shares: np.ndarray, weighted: dict[int, Any], floor: float) -> float:
        """The total, from `logs[type, cell]` for the counted choices, and the logs that are partly observed."""
        total, joint, (counts, weights), named = 0.0, [], self._by_person(), len(self._people)
        logs = np.ascontiguousarray((counts @ logs.T).T)
        for position, veiled in self.veiled.items():
            cast, types = veiled.cast, weighted[position]
            if not cast.named or len(shares) == 1:
                total += float(cast.count @ veiled.logs(cast.records, types, {}, floor)[cast.episode])
            elif cast.several:
                joint.append((cast, veiled.joint(cast.records, types, floor)))
            else:
                for player in cast.roles:
                    attendance = cast.attendance(player, named)
                    for kind in range(len(shares)):
                        logs[kind, :named] += attendance @ veiled.logs(cast.records, types, {player: kind}, floor)
        if joint:
            together, covered = coupled(joint, logs, np.log(shares), self._people)
            total, logs, weights = total + together, logs[:, ~covered], weights[~covered]
        return total + float(weights @ log_sum(logs + np.log(shares)[:, None]))

    def _batched(self, games: _Games) -> tuple[np.ndarray, np.ndarray]:
        """Which cells belong to the batch of one-shot games, and their entries in it."""
        if self._places[0] is not games:
            entries = [np.zeros(0, dtype=np.intp)]
            for position, tally in self._tallies.items():
                where = games.entries.get(games.games[position])
                entries += [c.action + where[c.decision].start if where else 0 * c.action - 1 for c in tally.choices]
            found = np.concatenate(entries)
            self._places = games, found >= 0, found[found >= 0]
        return self._places[1:]


def _by_person(
    times: np.ndarray, people: np.ndarray, cells: np.ndarray, weights: np.ndarray, width: int, *, merge: bool
) -> tuple[Any, np.ndarray]:
    """The counts `[person, cell]`, and how many people each row stands for."""
    counts = sparse.csr_array((times, (people, cells)), (len(weights), width))
    if not merge or len(weights) <= _WORTH_MERGING:
        return counts, weights
    # People who made the same choices are found by their random projections, and counted once.
    firsts, kinds = distinct_rows([counts @ np.random.default_rng(0).random((width, 2))], len(weights))
    return counts[firsts], np.bincount(kinds, weights)


def _trembled(chances: np.ndarray, tremble: float, uniform: np.ndarray) -> np.ndarray:
    return (1 - tremble) * chances + tremble * uniform if tremble else chances


def _mixes(types: Types) -> bool:
    """Whether a type draws among policies once per episode, which ties its choices together."""
    return not isinstance(types.plays, np.ndarray) and any(len(spans([*p.values()])) > 1 for p in types.plays)
