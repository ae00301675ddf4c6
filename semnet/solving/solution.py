"""The result of a solve: policies by level, and what they earn against each other."""

import numbers
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

from semnet.errors import ModelError, listing, unknown
from semnet.model.game import Game
from semnet.policies import OneAmong, Policy, Profile, Trembling
from semnet.solving.gains import gain_record, gain_tables
from semnet.solving.repetition import Repetition, repetition
from semnet.solving.rung import REST, Rung, Rungs, Shares, only, playing
from semnet.solving.tables import Table, as_html, as_text, with_error

if TYPE_CHECKING:
    from semnet.engine.evaluation import Value

Match = frozenset[tuple[str, Shares]]
"""The levels of all deciding players."""

MOST_TABLED = 8
"""With more deciding players, one who only copies another's shared policies gets no table of its own."""


@dataclass(frozen=True, eq=False, repr=False)
class Solution:
    """Each deciding player's policies at every level. Values are computed when first asked for, and then kept."""

    game: Game
    concept: str
    seed: int
    rungs: Rungs
    settings: str | None = None
    """For a solve with a checkpoint, the digest of the settings that a solve must have to resume from this."""
    evaluated: dict[Match, dict[str, Value]] = field(default_factory=dict)
    threads: int | None = None
    shares: Shares | None = None
    """The share of each level in the population, where the concept predicts one."""

    @cached_property
    def players(self) -> tuple[str, ...]:
        """The players who decide. Those who are only rewarded have no levels."""
        return tuple(player for player in self.game.players if (player, 0) in self.rungs)

    @cached_property
    def depth(self) -> int:
        """The highest level."""
        return max(level for _, level in self.rungs)

    def rung(self, player: str, level: int | None = None) -> Rung:
        """A player's level, by default the highest: its `quality`, `method`, `reason` and learning `curve`."""
        if player not in self.game.players:
            raise unknown("player", player, self.players)
        if player not in self.players:
            raise ModelError(f"{player!r} makes no decisions, so it has no levels.")
        level = self.depth if level is None else level
        if not isinstance(level, numbers.Integral) or (player, level) not in self.rungs:
            raise ModelError(f"This solution has the levels 0 to {self.depth}, not {level!r}.")
        return self.rungs[player, int(level)]

    def policy(self, decision: str, level: int | None = None, *, epsilon: float = 0.0) -> Policy:
        """The policy of a decision or of a shared policy's name. With probability `epsilon` it acts at random."""
        if decision not in self.game.domains:
            if decision not in self.game.policy_uses:
                raise unknown("decision", decision, self.game.domains)
            decision = self.game.policy_uses[decision][0].name
        return _trembling(self.rung(self.game.domains[decision].player, level).policies[decision], epsilon)

    def profile(self, others: int | None = None, /, *, epsilon: float = 0.0, **levels: int) -> Profile:
        """The profile with these levels by player, and the level `others` for the rest.

        `others` is 0 if any player is named, and else the highest level. `epsilon` applies above level 0.
        In a population, naming the role and giving `others` puts one member among the rest. Either alone sets all.
        """
        if self.game.population and levels and others is not None:
            own, rest = self.profile(epsilon=epsilon, **levels), self.profile(others, epsilon=epsilon)
            return {d: p if p is rest[d] else OneAmong(p.domain, p, rest[d]) for d, p in own.items()}
        rungs = self.lineup(others, levels)
        return {d: _trembling(p, epsilon) if rung.level else p for rung in rungs for d, p in rung.policies.items()}

    def values(self, others: int | None = None, /, **levels: int) -> dict[str, Value]:
        """What every player earns when these levels meet. The arguments are those of `profile`."""
        match = {rung.player: only(rung.level) for rung in self.lineup(others, levels)}
        if self.game.population:
            (role,) = self.players
            match[REST] = match[role] if others is None else only(self.rung(role, others).level)
        return dict(self._evaluate(match))

    def population(self) -> Profile:
        """The predicted play: each player draws its level once per episode, by `shares`.

        >>> import semnet as sn
        >>> from semnet.games import money_request
        >>> from semnet.solvers import CognitiveHierarchy
        >>> solution = sn.solve(money_request.game(), CognitiveHierarchy(1.5, level=1))
        >>> solution.population()["request1"].probabilities()[19]
        0.6
        """
        return playing(self.rungs, self._drawn())

    def population_values(self) -> dict[str, Value]:
        """What every player earns under `population()`."""
        return dict(self._evaluate(self._drawn()))

    def _drawn(self) -> dict[str, Shares]:
        if self.shares is None:
            raise ModelError("This solution has no shares of levels, as CognitiveHierarchy gives. Use profile().")
        return dict.fromkeys(self.players, self.shares)

    @cached_property
    def repetition(self) -> Repetition | None:
        """The level from which everyone's policies repeat, and the period. None if the highest level is new."""
        return repetition(self.game, self.rungs, self.seed)

    @property
    def converged(self) -> bool:
        """Whether the highest level plays as the one below does."""
        return self.repetition is not None and self.repetition.period == 1

    @property
    def cycle(self) -> tuple[int, ...] | None:
        """The levels of the first turn of a cycle, if the ladder has come round to an earlier level."""
        start, period = self.repetition or (0, 0)
        return tuple(range(start, start + period)) if period > 1 else None

    @property
    def levels(self) -> list[dict[str, Any]]:
        """A record for each level of each player, with its value against the opponents that it believes in."""
        records = []
        for rung in (self.rungs[player, level] for level in range(self.depth + 1) for player in self.players):
            value = self._evaluate({**rung.believes, rung.player: only(rung.level)})[rung.player]
            origin = {"quality": rung.quality, "method": rung.method, "reason": rung.reason}
            bound = {"upper_bound": rung.upper_bound}
            records.append({"player": rung.player, "level": rung.level, **_record(value), **origin, **bound})
            records[-1] |= gain_record(rung)
        return records

    @property
    def table(self) -> list[dict[str, Any]]:
        """A record for each level of each player against each level that all the `others` play.

        `others` is None for a player who decides alone, and `level` is None for one who is only rewarded.
        """
        ladder = range(self.depth + 1)
        records = []
        for player in self.game.players:
            decides = player in self.players
            if decides and len(self.players) > MOST_TABLED and self.rung(player).shared_from:
                continue
            for level in ladder if decides else [None]:
                for others in [None] if self.players == (player,) and not self.game.population else ladder:
                    value = self.values(others, **({} if level is None else {player: level}))[player]
                    records.append({"player": player, "level": level, "others": others, **_record(value)})
        return records

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the policies, the curves and the values of `levels` and `table` to one file, for `sn.load`."""
        from semnet.storage.solutions import write

        self.levels, self.table  # noqa: B018
        write(self, path)

    def lineup(self, others: int | None, levels: Mapping[str, int]) -> list[Rung]:
        """The rung that each deciding player plays. The arguments are those of `profile`."""
        rest = dict.fromkeys(self.players, 0 if levels and others is None else others)
        return [self.rung(player, level) for player, level in {**rest, **levels}.items()]

    def _evaluate(self, levels: Mapping[str, Shares]) -> dict[str, Value]:
        if (match := frozenset(levels.items())) not in self.evaluated:
            from semnet.engine.evaluation import evaluate

            profile = playing(self.rungs, levels)
            self.evaluated[match] = evaluate(self.game, profile, seed=self.seed, threads=self.threads)
        return self.evaluated[match]

    def _report(self) -> tuple[str, list[Table], list[str]]:
        cells: dict[str, dict[int | None, list[str]]] = {}
        records = self.table
        for record in records:
            row = cells.setdefault(record["player"], {}).setdefault(record["level"], [])
            row.append(with_error(record["value"], record["stderr"]))
        tables = []
        for player, rows in cells.items():
            rivals = ["others"] if self.game.population else [other for other in self.players if other != player]
            against = rivals[0] if len(rivals) == 1 else "others"
            header = [f"v {against} {level}" for level in range(self.depth + 1)] if rivals else ["value"]
            body = [["no decisions" if level is None else f"level {level}", *row] for level, row in rows.items()]
            tables.append(Table(player, [["", *header], *body]))
        tables += gain_tables(self.rungs)
        if self.shares is not None:
            earned = self.population_values()
            predicted = [[player, with_error(earned[player].value, earned[player].stderr)] for player in cells]
            shares = [[f"level {level}", f"{share:.4g}"] for level, share in enumerate(self.shares)]
            tables += [Table("population", [["", "share"], *shares]), Table("predicted", [["", "value"], *predicted])]
        what = "" if all(record["status"] == "exact" for record in records) else " ± standard error"
        heading = f"{self.game.name}: {self.concept}, seed {self.seed}. Expected total reward{what or ', exact'}."
        return heading, tables, [*self._repeats(), *self._notes(), *self._bounds()]

    def _repeats(self) -> list[str]:
        if self.repetition is None:
            return []
        start, period = self.repetition
        if period == 1:
            return [f"The ladder converges: the levels {start} to {self.depth} play alike."]
        return [f"The ladder cycles with period {period}: level {start + period} plays as level {start} does."]

    def _bounds(self) -> list[str]:
        """An optimal response is its own bound, which needs no line."""
        return [
            f"Level {rung.level} of {rung.player}: no response earns more than {rung.upper_bound:.6g}"
            for rung in self.rungs.values()
            if rung.upper_bound is not None and rung.quality != "optimal"
        ]

    def _notes(self) -> list[str]:
        """How the responses came about, with a line for each different way."""
        ways: dict[str, dict[str, list[int]]] = {}
        for rung in self.rungs.values():
            if rung.method:
                way = f"{rung.quality}, by {rung.method}: {rung.reason}"
                ways.setdefault(way, {}).setdefault(rung.player, []).append(rung.level)
        return [f"{'; '.join(_levels_of(who))}: {way}" for way, who in ways.items()]

    def __str__(self) -> str:
        return as_text(*self._report())

    def _repr_html_(self) -> str:
        return as_html(*self._report())

    def __repr__(self) -> str:
        return f"<Solution of {self.game.name!r} by {self.concept}: levels 0 to {self.depth}, seed {self.seed}>"


def _levels_of(levels_by_player: Mapping[str, list[int]]) -> list[str]:
    players: dict[str, list[str]] = {}
    for player, levels in levels_by_player.items():
        players.setdefault(listing(levels), []).append(player)
    return [f"Level {levels} of {listing(names)}" for levels, names in players.items()]


def _record(value: Value) -> dict[str, Any]:
    return {"value": float(value.value), "stderr": float(value.stderr), "status": value.status}


def _trembling(policy: Policy, epsilon: float) -> Policy:
    return policy if epsilon == 0 else Trembling(policy.domain, policy, epsilon)
