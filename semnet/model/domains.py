"""Policy domains: what a policy observes and chooses, and whether the decisions that share one agree on it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from semnet.errors import ModelError, Problem, listing, unknown
from semnet.model.nodes import PREVIOUS, UNKNOWN_SPACE, Body, Node, source_of
from semnet.model.spaces import Finite, OutsideSpace, Product, Space, same_values

if TYPE_CHECKING:
    from semnet.model.game import Game

Legal = tuple[bool, ...] | None
"""Whether each action is legal, in the order of the action space; None if the decision has no `legal=`."""


class IllegalAction(ValueError):
    """An action that `legal=` rules out, or a `legal=` that leaves none."""


@dataclass(frozen=True, eq=False)
class Domain:
    """The observations and actions of one decision's policy.

    An observation is a tuple with an entry for each of `names`. Observed parameters are not among them unless they
    tell apart the decisions that share the policy: they are `constants`.
    """

    decision: str
    player: str
    policy: str
    names: tuple[str, ...]
    observations: Product
    actions: Space
    legal_body: Body | None
    constants: Mapping[str, Any]

    @cached_property
    def choices(self) -> tuple[Any, ...]:
        """Every action of a finite action space."""
        return tuple(self.actions.values())

    def observation(self, given: Mapping[str, Any]) -> tuple[Any, ...]:
        """The observation with these values by name, checked against their spaces."""
        for name in given:
            if name not in self.names and name not in self.constants:
                raise unknown(f"observation of {self.decision!r} named", name, self.names)
            if name not in self.names and not np.array_equal(given[name], self.constants[name]):
                raise ModelError(
                    f"This policy is for {name}={self.constants[name]!r}, not {given[name]!r}. "
                    "Change a parameter with game.with_parameters()."
                )
        values = {**self.constants, **given}
        if missing := [name for name in self.names if name not in values]:
            raise ModelError(f"{self.decision!r} also observes {listing(missing)}. Give a value for each.")
        try:
            return self.observations.canonical([values[name] for name in self.names])
        except OutsideSpace as error:
            raise ModelError(f"{self.decision!r} never observes this: {error}.") from None

    def arguments(self, body: Body, observation: Sequence[Any]) -> list[Any]:
        """The values of a function's parents, which are observations and constants."""
        return [observation[self.names.index(n)] if n in self.names else self.constants[n] for n in body.parents]

    def legal(self, observation: Sequence[Any]) -> Legal:
        """Which actions are legal at an observation."""
        if self.legal_body is None:
            return None
        return self.mask(self.legal_body(*self.arguments(self.legal_body, observation)))

    def mask(self, allowed: Any) -> tuple[bool, ...]:
        """What a `legal=` function returned, as a flag for each action."""
        if isinstance(allowed, str | bool):
            raise IllegalAction(f"legal= must return a collection of actions, not {allowed!r}")
        positions = [self.actions.index(action) for action in allowed]
        if not positions:
            raise IllegalAction("legal= leaves no action")
        return tuple([position in positions for position in range(len(self.choices))])

    def fits(self, other: Domain) -> bool:
        """Whether a policy on this domain can serve the other."""
        mine, theirs = (*self.observations.parts, self.actions), (*other.observations.parts, other.actions)
        return len(mine) == len(theirs) and all(map(same_values, mine, theirs, strict=True))

    def __repr__(self) -> str:
        seen = listing(f"{name}: {space!r}" for name, space in zip(self.names, self.observations.parts, strict=True))
        return f"({seen}) -> {self.actions!r}"


def all_domains(game: Game) -> dict[str, Domain]:
    """The domain of every decision. Those that share a policy share the same space objects."""
    found = {}
    for policy, uses in game.policy_uses.items():
        kept = _columns(game, uses)
        observations = Product(*(_column_space(game, seen) for _, seen in kept))
        for use in uses:
            names = tuple(use.observes[position] for position, _ in kept)
            found[use.name] = Domain(
                use.name, str(use.player), policy, names, observations, uses[0].space, use.legal, game.constant_values
            )
    return {node.name: found[node.name] for node in game.decisions}


def _columns(game: Game, uses: Sequence[Node]) -> list[tuple[int, tuple[str, ...]]]:
    """What the uses of a policy observe at each position, except where all observe the same constant."""
    columns = enumerate(zip(*(use.observes for use in uses), strict=False))
    return [(position, seen) for position, seen in columns if len(set(seen)) > 1 or seen[0] not in game.constants]


def misfit_parameters(game: Game, constants: Mapping[str, Any]) -> Iterator[Problem]:
    """The parameters that a shared policy observes although their values do not fit the other uses."""
    for policy, uses in game.policy_uses.items():
        for _, seen in _columns(game, uses):
            spaces = [game.space(name) for name in seen if game.has_space(name)]
            for use, name in zip(uses, seen, strict=True):
                if name in constants and not (constants[name] in spaces[0] if spaces else _is_label(constants[name])):
                    expected = f"a value in {spaces[0]!r}" if spaces else "a hashable value"
                    facts = (f"expected: {expected}", f"given: {name}={constants[name]!r}")
                    what = f"{use.name!r} cannot share the policy {policy!r}: it observes {name!r}, which does not fit."
                    yield Problem(use.where, what, facts, "Change the parameter, or give it another policy=.")


def _is_label(value: Any) -> bool:
    try:
        return value in Finite([value])
    except ModelError:
        return False


def _column_space(game: Game, seen: Sequence[str]) -> Space:
    nodes = [name for name in seen if name not in game.constants]
    return game.space(nodes[0]) if nodes else Finite(list(dict.fromkeys(game.constant_values[n] for n in seen)))


def difference(game: Game, first: Node, other: Node) -> tuple[str, ...]:
    """Why one policy cannot serve two decisions, as expected against given. Empty if it can."""
    if UNKNOWN_SPACE not in (first.space, other.space) and not same_values(first.space, other.space):
        return f"expected actions: {first.space!r}, as {first.name!r} has", f"given: {other.space!r}"
    if len(first.observes) != len(other.observes):
        expected = f"expected {len(first.observes)} observations, as {first.name!r} has: {listing(first.observes)}"
        return expected, f"given {len(other.observes)}: {listing(other.observes)}"
    for position, pair in enumerate(zip(first.observes, other.observes, strict=True), start=1):
        spaces = [game.space(name) for name in pair if game.has_space(name)]
        if len(spaces) == 2 and not same_values(*spaces):
            starts = [n for n in pair if n.startswith(PREVIOUS) and game.declared_nodes[source_of(n)].starts_as_none]
            return (
                f"expected observation {position}: {spaces[0]!r}, as {first.name!r} has in {pair[0]!r}",
                f"given: {spaces[1]!r}, in {pair[1]!r}",
                *(f"at the first stage {name!r} is None, because of initial=None" for name in starts),
            )
    return ()


def inconsistencies(game: Game) -> Iterator[Problem]:
    """The decisions that share a policy although their observation or action spaces differ."""
    for policy, uses in game.policy_uses.items():
        for position, use in enumerate(uses[1:], start=1):
            # A parameter fits any space, so a use that observes one cannot stand for the others.
            earlier = uses[:position] if set(uses[0].observes) & game.constants else uses[:1]
            if facts := next(filter(None, (difference(game, other, use) for other in earlier)), ()):
                what = f"{use.name!r} cannot share the policy {policy!r}: its domain differs."
                yield Problem(use.where, what, facts, "Declare the same spaces in the same order, or another policy=.")


def single_policy_obstacle(game: Game, player: str) -> str | None:
    """Why one policy could not serve all of a player's decisions, as Lee et al. require; None if it could."""
    decisions = game.decisions_of(player)
    for other in decisions[1:]:
        if facts := difference(game, decisions[0], other):
            return f"{other.name!r} differs from {decisions[0].name!r}: {'; '.join(facts)}"
    return None
