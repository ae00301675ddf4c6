"""The solution of an equilibrium concept: one profile, its regret, and the branch that led to it."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import semnet as sn
from semnet.errors import ModelError
from semnet.policies import LinearPolicy, Policy, Profile
from semnet.solving.gains import gain_record, gain_tables
from semnet.solving.rung import Rung
from semnet.solving.solution import Solution
from semnet.solving.tables import Table, with_error

MOST_SHOWN, MOST_LISTED = 40, 20_000
"""A policy is printed, or listed in `policies`, if it has at most this many observations."""
_MOST_COLUMNS = 12


class Regret(float):
    """A gain that a player can surely make. No deviation gains more than `upper_bound`.

    >>> Regret(0.5), Regret(0.5).status, Regret(0.5, 2.0), Regret(0.5, 2.0).status
    (0.5, 'exact', 0.5 (at most 2.0), 'bounded')
    """

    upper_bound: float

    def __new__(cls, value: float, upper_bound: float | None = None) -> Regret:
        regret = super().__new__(cls, value)
        regret.upper_bound = float(value if upper_bound is None else max(value, upper_bound))
        return regret

    @classmethod
    def between(cls, earned: float, found: float, quality: str, bound: float | None) -> Regret:
        """The regret of earning so much, where a response of some quality earns `found` and none more than `bound`."""
        gain = max(0.0, found - earned)
        return cls(gain) if quality == "optimal" else cls(gain, math.inf if bound is None else bound - earned)

    @property
    def value(self) -> float:
        return float(self)

    @property
    def status(self) -> Literal["exact", "bounded"]:
        return "exact" if self.upper_bound == self else "bounded"

    def __repr__(self) -> str:
        return repr(self.value) + ("" if self.status == "exact" else f" (at most {self.upper_bound!r})")


@dataclass(frozen=True, eq=False)
class BranchPoint:
    """A logit equilibrium. Its `profile`, and its `values` by player, are made when first asked for."""

    precision: float
    make: Callable[[], tuple[Profile, dict[str, float]]] = field(repr=False)

    @cached_property
    def _made(self) -> tuple[Profile, dict[str, float]]:
        return self.make()

    @property
    def profile(self) -> Profile:
        return dict(self._made[0])

    @property
    def values(self) -> dict[str, float]:
        return dict(self._made[1])


@dataclass(frozen=True, eq=False, repr=False)
class Equilibrium(Solution):
    """A solution with one policy for each decision. It has no ladder, so its only level is 0."""

    branch: tuple[BranchPoint, ...] = ()
    """The logit equilibria that were passed on the way from uniform play. Their precision may fall and rise."""
    regrets: dict[str, Regret] = field(default_factory=dict)
    """Where `regret` is kept once it is known."""

    @property
    def regret(self) -> dict[str, Regret]:
        """What each player would gain by a best response."""
        if not self.regrets:
            self.regrets.update(sn.regret(self.game, self.profile()))
        return dict(self.regrets)

    def rung(self, player: str, level: int | None = None) -> Rung:
        if level not in (None, 0):
            raise ModelError(f"An equilibrium has no levels, so leave out the level {level!r}.")
        return super().rung(player)

    def profile(self, others: int | None = None, /, *, epsilon: float = 0.0, **levels: int) -> Profile:
        """The policy of every decision. With probability `epsilon` each acts at random."""
        return {d: self.policy(d, epsilon=epsilon) for rung in self.lineup(others, levels) for d in rung.policies}

    @property
    def table(self) -> list[dict[str, Any]]:
        """A record for each player, with its value and its regret."""
        regret = self.regret
        return [
            {
                "player": player,
                "value": float(value.value),
                "stderr": float(value.stderr),
                "status": value.status,
                "regret": regret[player].value,
                "regret_at_most": regret[player].upper_bound,
            }
            for player, value in self.values().items()
        ]

    @property
    def policies(self) -> dict[str, list[dict[str, Any]] | None]:
        """Each decision's probabilities at every observation, as plain records; None if there are too many."""
        return {
            decision: [
                {"observation": seen, "actions": list(shares), "probabilities": list(shares.values())}
                for seen, shares in policy.listed()
            ]
            if _size(policy) <= MOST_LISTED
            else None
            for decision, policy in self.profile().items()
        }

    @property
    def gains(self) -> dict[str, dict[str, Any]]:
        """The `gain` and `offset` of each player whose policies are linear, as plain lists."""
        return {rung.player: record for rung in self.rungs.values() if (record := gain_record(rung))}

    def _report(self) -> tuple[str, list[Table], list[str]]:
        rows = [[r["player"], with_error(r["value"], r["stderr"]), _gain(self.regret[r["player"]])] for r in self.table]
        tables, notes = [Table("players", [["", "value", "regret"], *rows])], []
        tables += gain_tables(self.rungs, levels=False)
        for decision, policy in self.profile().items():
            if isinstance(policy, LinearPolicy):
                continue
            if table := _policy_table(policy):
                tables.append(table)
            else:
                notes.append(f"The policy of {decision!r} is too large to print. See .policy({decision!r}).to_frame().")
        ways = dict.fromkeys(f"{rung.quality}, by {rung.method}: {rung.reason}" for rung in self.rungs.values())
        heading = f"{self.game.name}: {self.concept}. Expected total reward, and what a best response would add."
        if any(rung.quality == "not converged" for rung in self.rungs.values()):
            heading += " The search did not converge: this profile is not an equilibrium."
        return heading, tables, [*notes, *ways]

    def __repr__(self) -> str:
        return f"<Equilibrium of {self.game.name!r} by {self.concept}>"


def _gain(regret: Regret) -> str:
    return f"{regret:.3g}" + ("" if regret.status == "exact" else f" to {regret.upper_bound:.3g}")


def _size(policy: Policy) -> float:
    space = policy.domain.observations
    return space.size if space.finite else float("inf")


def _policy_table(policy: Policy) -> Table | None:
    domain = policy.domain
    wide = len(domain.choices) > _MOST_COLUMNS
    if _size(policy) > (1 if wide else MOST_SHOWN) or len(domain.choices) > MOST_SHOWN:
        return None
    rows = [["", *map(str, domain.choices)]]
    for seen, shares in policy.listed():
        label = ", ".join(f"{name}={value}" for name, value in seen.items()) or "probability"
        rows.append([label, *(f"{share:.4f}" for share in shares.values())])
    rows = [list(column) for column in zip(*rows, strict=True)] if wide else rows
    return Table(f"{domain.decision} ({domain.player})", rows)
