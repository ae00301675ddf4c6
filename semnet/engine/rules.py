"""Rules: what a node, an initial value or a policy does with its parents, in plain Python."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from semnet.errors import Location, Problem, RunError
from semnet.model import streams
from semnet.model.distributions import BadDistribution, Distribution, Stream, realise
from semnet.model.domains import Domain, IllegalAction
from semnet.model.game import Game
from semnet.model.nodes import Body, source_of
from semnet.model.probing import LONE_TUPLE, describe
from semnet.model.spaces import BOOLEAN, Finite, OutsideSpace, Space, Vector
from semnet.policies import FunctionPolicy, Policy

BEFORE_PLAY = -1
"""The stage at which initial values and the nodes that are fixed for an episode are set."""

LEGAL = "legal actions"
"""The name under which a policy's rule reads which actions are legal."""


@dataclass(frozen=True, eq=False)
class Rule:
    """`outcome` takes the values of `inputs`. If the rule is `random`, it may return a distribution."""

    name: str
    title: str
    where: Location
    outcome: Callable[..., Any]
    inputs: dict[str, Space]
    space: Space
    random: bool = False
    constants: tuple[tuple[str, Any], ...] = ()
    tabulate: bool = True
    """False if a table of the rule would be no gain, or could go out of date."""

    @cached_property
    def salt(self) -> int:
        return streams.salt(self.name)

    def play(self, values: Sequence[Any], uniform: Stream) -> Any:
        """The value. This is the one definition that every route runs or translates."""
        outcome = self.outcome(*values)
        return realise(outcome, uniform) if self.random else outcome

    def decode(self, codes: Sequence[float]) -> list[Any]:
        """The inputs' values, from all of their codes in a row."""
        values, start = [], 0
        for space in self.inputs.values():
            values.append(space.decode(codes[start : (start := start + len(space.slots))]))
        return values

    def failure(
        self, error: Exception, episode: int | None, stage: int, codes: Sequence[float], value: Any
    ) -> RunError:
        when = "before the first stage" if stage == BEFORE_PLAY else f"at stage {stage}"
        what, hint = f"raised {type(error).__name__}: {error}", "Correct the function for these values."
        if isinstance(error, OutsideSpace):
            what, hint = f"gave a value outside its space: {error}", "Clip the value, or widen the space."
            if isinstance(value, Distribution):
                hint = "Only a chance node returns a distribution: declare it with @net.chance."
            elif isinstance(self.space, Finite) and self.space.is_lone_tuple:
                hint = LONE_TUPLE
            elif value is None and str(error).startswith("None "):
                hint = "Look for a path through the function that has no return."
            elif "nan" in str(error).lower().partition(" is outside")[0].split():
                what, hint = f"gave NaN: {error}", "Look for 0/0, inf - inf or a NumPy function outside its domain."
        elif isinstance(error, IllegalAction) and self.name in self.inputs:
            what = f"chose an action that is not legal: {error}"
            hint = "Have the policy choose among the actions that legal= returns."
        elif isinstance(error, BadDistribution | IllegalAction):
            what = f"failed: {error}"
        parents = dict(zip(self.inputs, self.decode(codes), strict=True)) | dict(self.constants)
        parents.pop(LEGAL, None)
        facts = (when if episode is None else f"in episode {episode}, {when}", f"parents: {describe(parents)}")
        return RunError(Problem(self.where, f"{self.title} {what}", facts, hint))


def _of_body(game: Game, name: str, title: str, body: Body, space: Space, random: bool) -> Rule:
    constants = {parent: game.constant_values[parent] for parent in body.parents if parent in game.constants}
    inputs = {parent: game.space(parent) for parent in body.parents if parent not in constants}
    places = [list(inputs).index(parent) if parent in inputs else parent for parent in body.parents]

    def outcome(*values: Any) -> Any:
        return body(*[constants[place] if isinstance(place, str) else values[place] for place in places])

    return Rule(name, title, body.where, outcome, inputs, space, random, tuple(constants.items()))


def node_rule(game: Game, name: str) -> Rule:
    """The rule of a node that is no decision, or of the initial value `prev_x`."""
    node = game.nodes[source_of(name)]
    if name != node.name:
        return _of_body(
            game, name, f"the initial value of {node.name!r}", game.start_body(name), game.space(name), True
        )
    assert node.body is not None
    return _of_body(game, name, f"the node {name!r}", node.body, node.space, node.kind == "chance")


def _observed(game: Game, domain: Domain, names: Sequence[str]) -> tuple[dict[str, Space], Callable[..., Any]]:
    """The inputs for some of a decision's observations, and a function from their values to the observation."""
    inputs = {name: game.space(name) for name in names if name not in game.constants}
    places = [list(inputs).index(name) if name in inputs else None for name in domain.names]
    constants = [game.constant_values.get(name) for name in domain.names]

    def observation(values: Sequence[Any]) -> tuple[Any, ...]:
        return tuple([constants[at] if place is None else values[place] for at, place in enumerate(places)])

    return inputs, observation


def observation_rule(game: Game, domain: Domain) -> Rule:
    """The rule that puts together what a decision observes."""
    inputs, observation = _observed(game, domain, domain.names)
    title, where = f"the observation of {domain.decision!r}", game.nodes[domain.decision].where
    return Rule(
        domain.decision, title, where, lambda *values: observation(values), inputs, domain.observations, tabulate=False
    )


def _mask_space(domain: Domain) -> Space:
    return Vector(len(domain.choices), BOOLEAN)


def legal_rule(game: Game, domain: Domain) -> Rule:
    """The rule that says which actions of a decision are legal."""
    assert domain.legal_body is not None
    inputs, observation = _observed(game, domain, [name for name in domain.names if name in domain.legal_body.parents])
    title = f"the legal= function of {domain.decision!r}"

    def outcome(*values: Any) -> Any:
        return domain.legal(observation(values))

    return Rule(domain.decision, title, domain.legal_body.where, outcome, inputs, _mask_space(domain))


def policy_rule(game: Game, policy: Policy) -> Rule:
    """The rule of a decision under a policy. Its last input is `LEGAL` if the decision has `legal=`."""
    domain, node = policy.domain, game.nodes[policy.domain.decision]
    inputs, observation = _observed(game, domain, policy.reads)
    function = policy.body if isinstance(policy, FunctionPolicy) else None
    narrowed = domain.legal_body is not None and not function

    def outcome(*values: Any) -> Any:
        return policy.distribution(observation(values), values[-1] if narrowed else None)

    inputs |= {LEGAL: _mask_space(domain)} if narrowed else {}
    constants = tuple(
        (n, game.constant_values[n]) for n in (function.parents if function else ()) if n in game.constants
    )
    title, where = f"the policy of {node.name!r}", function.where if function else node.where
    return Rule(node.name, title, where, outcome, inputs, node.space, True, constants, tabulate=bool(function))


def obedience_rule(game: Game, domain: Domain) -> Rule:
    """The rule that passes on a decision's action if it is legal."""
    node = game.nodes[domain.decision]

    def outcome(*values: Any) -> Any:
        action, legal = values[-2:]
        if not legal[domain.actions.index(action)]:
            raise IllegalAction(
                f"{action!r} is not among {[a for a, ok in zip(domain.choices, legal, strict=True) if ok]}"
            )
        return action

    inputs = legal_rule(game, domain).inputs | {node.name: node.space, LEGAL: _mask_space(domain)}
    title = f"the policy of {node.name!r}"
    return Rule(node.name, title, node.where, outcome, inputs, node.space, tabulate=False)
