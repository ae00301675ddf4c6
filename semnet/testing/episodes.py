"""Play one scripted episode in plain Python, checking all that each function returns."""

import contextlib
import copy
import functools
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from semnet.errors import Problem
from semnet.model.distributions import BadDistribution, Distribution
from semnet.model.domains import IllegalAction
from semnet.model.forms import Structured
from semnet.model.game import Game
from semnet.model.nodes import Body, source_of
from semnet.model.probing import describe
from semnet.model.spaces import OutsideSpace, Space
from semnet.policies import FunctionPolicy, UniformPolicy
from semnet.testing.answers import alike, listed, signature
from semnet.testing.failures import Fault, Row
from semnet.testing.scripts import Place, Script, stream_of, value_of
from semnet.testing.wiping import wipe

if TYPE_CHECKING:
    from semnet.testing.properties import Property

DIVERGED = 1e100
"""An episode ends once linear dynamics pass this, since arbitrary actions may rightly make them explode."""

_HINTS = {
    "outside space": ("gave a value outside its space", "Clip the value, or widen the space."),
    "not finite": ("gave NaN or infinity", "Look for 0/0, inf - inf or a NumPy function outside its domain."),
    "bad distribution": ("gave no valid distribution", "Correct what it returns for these parents."),
    "no legal action": ("leaves no legal action", "Allow an action, such as waiting, or stop the episode before."),
    "illegal action": ("may choose an action that is not legal", "Choose among those that legal= allows."),
    "exception": ("raised an exception", "Correct the function for these values."),
    "hidden state": (
        "gave two answers for the same parents",
        "It keeps state or draws its own random numbers. Keep state in a node, and return a distribution to draw.",
    ),
}


class _Function(NamedTuple):
    subject: str
    title: str
    body: Body
    summary: Callable[[Any], list[float]]


class _Call(NamedTuple):
    function: _Function
    arguments: list[Any]
    outcome: Any
    summary: list[float]


class Episode:
    """Plays on its own copy of the game's functions, so that no state of theirs outlasts it.

    `improvise` supplies the picks that a script lacks. `picks` keeps those that were used, in their smallest form.
    """

    def __init__(self, game: Game, script: Script, improvise: Callable[[Place], int] = lambda place: 0) -> None:
        self.game, self.script, self.improvise = game, script, improvise
        self.picks: dict[Place, int] = {}
        self.rows: list[dict[str, Any]] = []
        self._snapshot = game.snapshot()
        self._constants = {name: self._snapshot.value(value) for name, value in game.constant_values.items()}
        self._functions: dict[str, _Function] = {}
        self._calls: list[_Call] = []

    @property
    def played(self) -> Script:
        """The script as far as it was played."""
        picks = {place: pick for place, pick in self.picks.items() if pick}
        return replace(self.script, stages=sum("stage" in row for row in self.rows), picks=picks)

    def play(self, properties: Sequence[Property] = ()) -> list[Row]:
        """The trajectory. Raises `Fault`."""
        try:
            with warnings.catch_warnings(action="ignore"):
                with contextlib.suppress(*[Fault] * self.script.wiped):
                    self._stages(properties)
                # Backwards, so that a function which remembers its last call, or a record, meets another past.
                for _ in range(self.script.rounds):
                    for call in reversed(self._calls):
                        self._ask_again(call)
        except Fault as fault:
            fault.trajectory = list(self.rows)
            raise
        return list(self.rows)

    def _stages(self, properties: Sequence[Property]) -> None:
        game, row = self.game, dict[str, Any]()
        watchers = [each.watcher(game) for each in properties]
        self.rows.append(row)
        for name in game.start_order:
            title = f"the {'node' if name in game.nodes else 'initial value of'} {source_of(name)!r}"
            row[name] = self._value((-1, name), title, game.start_body(name), True)
        carried, stages = list(row), min(self.script.stages, game.horizon)
        for stage in range(stages):
            if stage:
                self.rows.append(row := {name: row[source_of(name)] for name in carried})
            row["stage"], over, diverged = stage, stage == game.horizon - 1, False
            for name, node in game.nodes.items():
                if node.body is None:
                    row[name] = self._action((stage, name))
                elif name not in game.fixed:
                    row[name] = self._value((stage, name), f"the node {name!r}", node.body, node.kind == "chance")
                    diverged |= isinstance(node.body, Structured) and bool(np.abs(row[name]).max() > DIVERGED)
                over |= node.kind == "stop" and bool(row[name])
            for each, watcher in zip(properties, watchers, strict=True):
                each.enforce(watcher, row, over)
            if over or diverged:
                return

    def _pick(self, place: Place) -> int:
        self.picks[place] = self.script.picks[place] if place in self.script.picks else self.improvise(place)
        return self.picks[place]

    def _among(self, place: Place, options: Sequence[Any], pick: int) -> Any:
        self.picks[place] = pick % len(options)
        return options[self.picks[place]]

    def _draw(self, place: Place, outcome: Any, space: Space, pick: int) -> Any:
        if not (options := listed(outcome)):
            self.picks[place] = pick
            return space.canonical(outcome.sample(stream_of(pick, len(space.slots))))
        for option in options:
            space.encode(option)
        return space.canonical(self._among(place, options, pick))

    def _value(self, place: Place, title: str, body: Body, random: bool) -> Any:
        space = self.game.space(place[1])
        call = self._call(place[1], title, body, functools.partial(signature, space=space) if random else space.encode)
        if not (random and isinstance(call.outcome, Distribution)):
            return space.canonical(call.outcome)
        with self._blaming(call.function, call.arguments):
            return self._draw(place, call.outcome, space, abs(self._pick(place)))

    def _action(self, place: Place) -> Any:
        name, pick = place[1], self._pick(place)
        domain, legal, policy = self.game.domains[name], None, self.game.level0()[name]
        space, allowed = domain.actions, None
        if domain.legal_body:
            title = f"the legal= function of {name!r}"
            legal = tuple(self._call(name, title, domain.legal_body, lambda given: list(domain.mask(given))).summary)
            allowed = [action for action, flag in zip(domain.choices, legal, strict=True) if flag]
        if not isinstance(policy, UniformPolicy):
            if isinstance(policy, FunctionPolicy):
                title, summary = f"the level-0 policy of {name!r}", functools.partial(signature, space=space)
                call = self._call(name, title, policy.body, summary)
                blame, outcome = self._blaming(call.function, call.arguments), call.outcome
            else:
                observation = [self._known(seen) for seen in domain.names]
                blame, outcome = contextlib.nullcontext(), policy.distribution(observation, legal)  # type: ignore[arg-type, assignment]
            with blame:
                for action in listed(outcome) if allowed else ():
                    if action not in (allowed or ()):
                        raise IllegalAction(f"{action!r} is not among {allowed}")
                if pick < 0:
                    action = self._draw(place, outcome, space, -pick - 1)
                    self.picks[place] = -self.picks[place] - 1
                    return action
        if allowed or space.size <= 256:
            return self._among(place, allowed or _simplest_first(domain.choices), abs(pick))
        self.picks[place] = abs(pick)
        return value_of(space, abs(pick))

    def _known(self, name: str) -> Any:
        return self._constants[name] if name in self._constants else self.rows[-1][name]

    def _call(self, subject: str, title: str, body: Body, summary: Callable[[Any], Any]) -> _Call:
        if not (function := self._functions.get(title)):
            if not isinstance(body, Structured):
                duplicate = self._snapshot.function(body.function)
                if self.script.wiped:
                    wipe(duplicate, body.function)
                body = replace(body, function=duplicate)
            function = self._functions[title] = _Function(source_of(subject), title, body, summary)
        call = self._ask(function, [self._known(parent) for parent in body.parents])
        if not isinstance(body, Structured):
            self._calls.append(call)
        return call

    def _ask(self, function: _Function, arguments: list[Any]) -> _Call:
        # A function may change a vector that it is given, so each call gets its own, as in the engine.
        fresh = [
            copy.deepcopy(value) if isinstance(value, np.ndarray | tuple) and self._holds_array(name) else value
            for name, value in zip(function.body.parents, arguments, strict=True)
        ]
        try:
            outcome = function.body(*fresh)
            outcome = list(outcome) if isinstance(outcome, Iterator) else outcome
            return _Call(function, arguments, outcome, list(function.summary(outcome)))
        except Exception as error:
            raise _fault(function, arguments, _kind(error), f"{type(error).__name__}: {error}") from error

    def _holds_array(self, name: str) -> bool:
        return name not in self._constants and not self.game.space(name).finite

    def _ask_again(self, first: _Call) -> None:
        try:
            second = self._ask(first.function, first.arguments)
            if second.summary == first.summary or alike(first.summary, second.summary, 1e-3):
                return
            then = repr(second.outcome)
        except Fault as fault:
            then = fault.problem.facts[0]
        raise _fault(first.function, first.arguments, "hidden state", f"first {first.outcome!r}, then {then}")

    @contextlib.contextmanager
    def _blaming(self, function: _Function, arguments: list[Any]) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            raise _fault(function, arguments, _kind(error), f"{type(error).__name__}: {error}") from error


def _simplest_first(choices: Sequence[Any]) -> Sequence[Any]:
    return sorted(choices, key=abs) if all(type(choice) is int for choice in choices) else choices


def _kind(error: Exception) -> str:
    if isinstance(error, OutsideSpace):
        value = str(error).partition(" is outside")[0].removeprefix("np.float64(").removesuffix(")")
        return "not finite" if value in ("nan", "inf", "-inf") else "outside space"
    if isinstance(error, IllegalAction):
        return "illegal action" if "is not among" in str(error) else "no legal action"
    return "bad distribution" if isinstance(error, BadDistribution) else "exception"


def _fault(function: _Function, arguments: list[Any], kind: str, evidence: str) -> Fault:
    what, hint = _HINTS[kind]
    facts = (evidence, f"parents: {describe(dict(zip(function.body.parents, arguments, strict=True)))}")
    return Fault(kind, function.subject, Problem(function.body.where, f"{function.title} {what}.", facts, hint))
