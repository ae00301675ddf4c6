"""One level of one player, and the profile that a choice of levels makes."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from semnet.model.game import Game
from semnet.policies import Mixture, OneAmong, Profile
from semnet.solving.method import Point, Quality

Shares = tuple[float, ...]
"""The probability of each level from 0, as far as the highest that is possible."""

Standing = Quality | Literal["declared", "transferred"]


REST = "other members"
"""Stands for the rest of a population, among the levels of players."""


def rivals(game: Game, player: str) -> list[str]:
    """Those about whose levels a player has beliefs."""
    if game.population:
        return [REST]
    deciding = {node.player for node in game.decisions}
    return [other for other in game.players if other in deciding and other != player]


def only(level: int) -> Shares:
    """The shares of a player who is surely of this level."""
    return (0.0,) * level + (1.0,)


@dataclass(frozen=True, eq=False)
class Rung:
    """A player's policies at one level, and how they came about.

    `believes` has the levels of the other deciding players. `shared_from` names the player whose response this one
    copies, if all of its policies are shared. A `transferred` rung was solved for other parameters or rules.
    """

    player: str
    level: int
    policies: Profile
    believes: Mapping[str, Shares]
    quality: Standing
    method: str | None = None
    reason: str = ""
    curve: tuple[Point, ...] = ()
    shared_from: str | None = None
    upper_bound: float | None = None


Rungs = Mapping[tuple[str, int], Rung]
"""Rungs by player and level."""


def playing(rungs: Rungs, levels: Mapping[str, Shares]) -> Profile:
    """The profile in which each player draws its level once per episode, by its shares."""
    if REST in levels and (REST, 0) not in rungs:
        role, _ = next(iter(rungs))
        own, rest = (playing(rungs, {role: levels.get(who, levels[REST])}) for who in (role, REST))
        return {d: p if p is rest[d] else OneAmong(p.domain, p, rest[d]) for d, p in own.items()}
    profile: Profile = {}
    for player, shares in levels.items():
        weights = tuple(share for share in shares if share > 0)
        options = [rungs[player, level].policies for level, share in enumerate(shares) if share > 0]
        for decision, policy in options[0].items():
            parts = tuple(option[decision] for option in options)
            profile[decision] = Mixture(policy.domain, weights, parts) if len(parts) > 1 else policy
    return profile


def lowest_rungs(game: Game, profile: Profile) -> Rungs:
    """Level 0 of each deciding player, who plays as in a profile."""
    players = [player for player in game.players if game.decisions_of(player)]
    return {
        (player, 0): Rung(
            player,
            0,
            {node.name: profile[node.name] for node in game.decisions_of(player)},
            dict.fromkeys(rivals(game, player), only(0)),
            "declared",
        )
        for player in players
    }
