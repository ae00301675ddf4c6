"""Policies that users write as functions, the uniform one, and profiles put together from either."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

from semnet.errors import Location, ModelError, listing, unknown
from semnet.model import checks, randomness
from semnet.model.declaration import Function
from semnet.model.distributions import Categorical, Distribution, Stream, Uniform, expected_value
from semnet.model.domains import Domain, Legal
from semnet.model.nodes import Body
from semnet.model.spaces import Integer, OrNone, Product, Real, Space
from semnet.policies.base import Policy, Profile
from semnet.policies.linear import LinearPolicy, declared_law

if TYPE_CHECKING:
    from semnet.model.game import Game


@dataclass(frozen=True, eq=False, repr=False)
class FunctionPolicy(Policy):
    """A function of observations and parameters. It reads the parameters of the game that it plays in."""

    body: Body

    def distribution(self, observation: Sequence[Any], legal: Legal) -> Any:
        return self.body(*self.domain.arguments(self.body, observation))

    @property
    def reads(self) -> Sequence[str]:
        return [name for name in self.domain.names if name in self.body.parents]

    def _moved(self, domain: Domain) -> Self:
        renamed = dict(zip(self.domain.names, domain.names, strict=True))
        parents = tuple(renamed.get(parent, parent) for parent in self.body.parents)
        if lacking := [name for name in parents if name not in domain.names and name not in domain.constants]:
            raise ModelError(f"The policy for {domain.decision!r} reads {listing(lacking)}, which this game lacks.")
        return replace(self, domain=domain, body=replace(self.body, parents=parents))


@dataclass
class Anywhere(Distribution):
    """The uniform distribution on a bounded space."""

    space: Space

    def sample(self, uniform: Stream) -> Any:
        return _anywhere(self.space, uniform, 0)

    def log_density(self, value: Any) -> float:
        return -math.log(_volume(self.space)) if value in self.space else -math.inf

    def support(self) -> Space:
        return self.space

    def quadrature(self, points: int) -> list[tuple[Any, float]]:
        if not isinstance(self.space, Product):
            if isinstance(self.space, Real):
                return Uniform(self.space.low, self.space.high).quadrature(points)
            return super().quadrature(points)
        grid: list[tuple[Any, float]] = [((), 1.0)]
        for part in self.space.parts:
            axis = Anywhere(part).quadrature(max(2, round(points ** (1 / len(self.space.parts)))))
            grid = [((*start, value), share * weight) for start, share in grid for value, weight in axis]
        return [(self.space.canonical(value), weight) for value, weight in grid]

    def expectation(self) -> Any:
        if isinstance(self.space, Product):
            return expected_value([Anywhere(part).expectation() for part in self.space.parts])
        if isinstance(self.space, Real | Integer):
            return (self.space.low + self.space.high) / 2
        return super().expectation()


def _volume(space: Space) -> float:
    if isinstance(space, Product):
        return math.prod(map(_volume, space.parts))
    return space.high - space.low or 1 if isinstance(space, Real) else space.size


def _anywhere(space: Space, uniform: Stream, draw: int) -> Any:
    if isinstance(space, Product):
        return [_anywhere(part, uniform, draw + span.start) for part, span in zip(space.parts, space.spans)]  # noqa: B905
    if isinstance(space, OrNone):
        return None if uniform(draw) * space.size < 1 else _anywhere(space.inner, uniform, draw + 1)
    low, high, whole = space.slots[0]
    share = uniform(draw)
    return space.decode([min(high, low + int(share * (high - low + 1))) if whole else low + share * (high - low)])


def uniform_choice(domain: Domain, legal: Legal) -> Distribution:
    """The uniform distribution over the legal actions."""
    if legal is None:
        return Anywhere(domain.actions)
    share = 1 / sum(legal)
    return Categorical(dict(zip(domain.choices, [share * allowed for allowed in legal], strict=True)))


@dataclass(frozen=True, eq=False, repr=False)
class UniformPolicy(Policy):
    """Every legal action is equally likely."""

    def distribution(self, observation: Sequence[Any], legal: Legal) -> Any:
        return uniform_choice(self.domain, legal)

    @property
    def reads(self) -> Sequence[str]:
        return ()


def level0_policy(game: Game, decision: str) -> Policy:
    """The declared level 0 of a decision, or else the uniform policy."""
    known, domain = game.memo.setdefault("level0", {}), game.domains[decision]
    if decision in known:
        return known[decision]
    if owner := game.level0_owner(decision):
        return known.setdefault(decision, FunctionPolicy(game.domains[owner], game.declared_level0[owner]).on(domain))
    if decision in game.level0_gains:
        return known.setdefault(decision, LinearPolicy(domain, *declared_law(game, decision, game.constant_values)))
    if decision in game.level0_responses:
        from semnet.policies.responses import level0_response

        known |= level0_response(game, decision)
    return known.setdefault(decision, UniformPolicy(domain))


def as_profile(game: Game, given: Mapping[str, Any] | None) -> Profile:
    """A policy for every decision, from policies, functions of observations or fixed actions.

    A key names a decision, a shared policy, or a player whose decisions share one. The rest play level 0.
    """
    if not isinstance(given, Mapping | None):
        hint = " Pass its .profile()." if hasattr(given, "profile") else ""
        raise ModelError(f"A profile maps decisions to policies, as game.level0() does; {given!r} does not.{hint}")
    profile: Profile = {}
    for key, entry in sorted((given or {}).items(), key=lambda item: item[0] in game.domains):
        decisions = decisions_named(game, key)
        policy = entry if isinstance(entry, Policy) else _from_function(game, decisions[0], entry)
        profile |= {decision: policy.on(game.domains[decision]) for decision in decisions}
    return {name: profile.get(name) or level0_policy(game, name) for name in game.domains}


def decisions_named(game: Game, key: str) -> list[str]:
    if key in game.domains:
        return [key]
    if key in game.policy_uses:
        return [node.name for node in game.policy_uses[key]]
    if key in game.players and (decisions := game.decisions_of(key)):
        if len({node.policy for node in decisions}) == 1:
            return [node.name for node in decisions]
        raise ModelError(f"{key!r} has several policies. Name one of {listing(node.name for node in decisions)}.")
    raise unknown("decision", key, game.domains)


def _from_function(game: Game, decision: str, entry: Any) -> Policy:
    node = game.nodes[decision]
    if not callable(entry) and not isinstance(entry, Distribution) and entry not in node.space:
        what = f"{entry!r} is not an action of {decision!r}, which chooses from {node.space!r}."
        mixed = isinstance(entry, Mapping) or (isinstance(entry, float) and 0 < entry < 1)
        raise ModelError(what + " For a mixed strategy, give sn.Categorical({action: probability, ...})." * mixed)
    code = getattr(entry, "__code__", None)
    where = Location(code.co_filename, code.co_firstlineno) if code else node.where
    body = Function.giving(entry, node.space, where).resolve({*node.observes, *game.constants})
    problems = list(checks.unobserved(game, node, body, "policy"))
    problems += randomness.problems({f"the policy of {decision!r}": body}, game.constant_values)
    if problems:
        raise ModelError(*problems)
    return FunctionPolicy(game.domains[decision], replace(body, function=game.snapshot().function(body.function)))
