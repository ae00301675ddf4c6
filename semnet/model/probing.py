"""Checks that run the user's functions: on parameters, initial values and probabilities."""

from __future__ import annotations

import contextlib
import graphlib
import itertools
import random
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from semnet.errors import Problem
from semnet.model import graphs
from semnet.model.distributions import BadDistribution, Distribution, realise, weighted_values
from semnet.model.nodes import PREVIOUS, Body, source_of
from semnet.model.spaces import OutsideSpace, Product
from semnet.policies import UniformPolicy

if TYPE_CHECKING:
    from semnet.model.game import Game

_PARENT_VALUES_TRIED = 256
_WALK_STEPS = 50_000


class Unresolved(Exception):
    """Raised in place of a function whose own mistake is already reported."""


def values(game: Game, *, runnable: bool) -> Iterator[Problem]:
    """Mistakes in values. The game may have others; `runnable` says that it has none."""
    try:
        constants = game.constant_values
    except (Unresolved, graphlib.CycleError):
        return
    except Exception as error:
        if runnable:
            what = f"a parameter's function raised {type(error).__name__}: {error}."
            yield Problem(game.where, what, (), "Check the parameters that it reads.")
        return
    yield from _initial_values(game)
    bodies = {name: node.body for name, node in game.declared_nodes.items() if node.kind == "chance" and node.body}
    bodies |= game.declared_level0
    suspects = {name: found for name, body in bodies.items() if (found := _search(game, name, body, constants))}
    # Parent values that play never reaches may rightly give no distribution, so each suspect is confirmed by play.
    if suspects and runnable:
        suspects = _walk(game, {name: bodies[name] for name in suspects})
    yield from suspects.values()


def describe(values: Mapping[str, Any]) -> str:
    """Names with their values, for a message."""
    return ", ".join(f"{name}={value!r}" for name, value in values.items()) or "none"


def _initial_values(game: Game) -> Iterator[Problem]:
    if next(graphs.cycles(graphs.before_play(game)), None):
        return
    known = dict(game.constant_values)
    for name in game.start_order:
        body, space = game.start_body(name), game.space(name)
        if not all(parent in known for parent in body.parents):
            continue
        subject = f"the initial value of {source_of(name)!r}"
        try:
            outcome = body.on(known)
            discrete = isinstance(outcome, Distribution) and outcome.support().size <= _PARENT_VALUES_TRIED
            for value, _ in weighted_values(outcome, 1) if discrete else []:
                space.encode(value)
            known[name] = space.decode(space.encode(realise(outcome, lambda draw: 0.5)))
        except Exception as error:
            if isinstance(error, Unresolved) or not name.startswith(PREVIOUS):
                continue
            if isinstance(error, OutsideSpace):
                facts = (f"expected: a value in {space!r}", f"given: {outcome!r}")
                yield Problem(body.where, f"{subject} does not fit its space.", facts, "Change one of the two.")
            else:
                facts = (
                    f"{type(error).__name__}: {error}",
                    f"parents: {describe({p: known[p] for p in body.parents})}",
                )
                yield Problem(body.where, f"{subject} cannot be computed.", facts, "Correct its initial=.")


def _bad_distribution(name: str, body: Body, known: Mapping[str, Any]) -> Problem | None:
    try:
        if isinstance(outcome := body.on(known), Distribution):
            outcome.check()
    except BadDistribution as error:
        facts = (f"given: {error}", f"parents: {describe({parent: known[parent] for parent in body.parents})}")
        return Problem(body.where, f"{name!r} returns no valid distribution.", facts, "Correct what it returns there.")
    except Exception:
        return None  # An error only if play reaches it, and then the engine reports it.
    return None


def _search(game: Game, name: str, body: Body, constants: Mapping[str, Any]) -> Problem | None:
    varying = [parent for parent in body.parents if parent not in constants]
    if not all(parent == "stage" or source_of(parent) in game.declared_nodes for parent in varying):
        return None
    space = Product(*map(game.space, varying))
    if not space.finite:
        return None
    tried: Iterator[Any]
    if space.size <= _PARENT_VALUES_TRIED:
        tried = space.values()
    else:
        rng = random.Random(0)
        codes = ([rng.randint(int(low), int(high)) for low, high, _ in space.slots] for _ in itertools.count())
        tried = map(space.decode, itertools.islice(codes, _PARENT_VALUES_TRIED))
    found = (_bad_distribution(name, body, {**constants, **dict(zip(varying, row, strict=True))}) for row in tried)
    return next(filter(None, found), None)


def _walk(game: Game, suspects: Mapping[str, Body]) -> dict[str, Problem]:
    """Play at random, with unlikely outcomes as common as likely ones, and report the suspects that fail."""
    rng = random.Random(0)
    stops = [name for name, node in game.nodes.items() if node.kind == "stop"]
    needed = graphs.ancestors(game, [*suspects, *stops])
    found: dict[str, Problem] = {}

    def draw(outcome: Any) -> Any:
        with contextlib.suppress(BadDistribution):
            if isinstance(outcome, Distribution) and outcome.support().size <= _PARENT_VALUES_TRIED:
                return rng.choice(weighted_values(outcome, 1))[0]
            return realise(outcome, lambda _: rng.random())
        return outcome.sample(lambda _: rng.random())

    def settle(name: str, body: Body | None, known: dict[str, Any]) -> None:
        if name in suspects and (problem := _bad_distribution(name, suspects[name], known)):
            found.setdefault(name, problem)
        if body:
            outcome = body.on(known)
        else:
            domain = game.domains[name]
            seen = domain.observation({parent: known[parent] for parent in domain.names})
            outcome = UniformPolicy(domain).distribution(seen, domain.legal(seen))
        known[name] = game.space(name).decode(game.space(name).encode(draw(outcome)))

    steps = 0
    while steps < _WALK_STEPS and len(found) < len(suspects):
        known = dict(game.constant_values)
        steps += len(needed)
        with contextlib.suppress(Exception):
            for name in filter(needed.__contains__, game.start_order):
                settle(name, game.start_body(name), known)
            for known["stage"] in range(min(game.horizon, _WALK_STEPS // len(needed))):
                steps += len(needed)
                for name, node in game.nodes.items():
                    if name in needed and name not in game.fixed:
                        settle(name, node.body, known)
                if any(known[name] for name in stops):
                    break
                known |= {f"{PREVIOUS}{name}": known[name] for name in game.nodes if name in needed}
    return found
