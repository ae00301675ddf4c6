"""Checks that run the user's functions: on parameters, initial values, probabilities and repeatability."""

import contextlib
import itertools
import math
import random
import time
import warnings
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from semnet.errors import ModelError, Problem, listing
from semnet.model import domains, graphs, randomness, streams
from semnet.model.distributions import BadDistribution, Categorical, Distribution, realise
from semnet.model.forms import Structured, forms
from semnet.model.nodes import PREVIOUS, UNKNOWN_SPACE, Body, Unresolved, source_of
from semnet.model.rehearsal import FEW_VALUES, possible_values, rehearse
from semnet.model.spaces import Finite, OutsideSpace, Product, Space

if TYPE_CHECKING:
    from semnet.model.game import Game

_CALLS = 10_000
"""About how often each check may call the user's functions, over all nodes."""

LONE_TUPLE = "A tuple is one label. For a label from each of its entries, write Finite(*labels)."

_DRAWS = 32
_REPEATS, _REPEAT_SECONDS = 16, 0.2


def values(game: Game, *, runnable: bool) -> list[Problem]:
    """Mistakes in values. The game may have others; `runnable` says that it has none."""
    constants: dict[str, Any] = {"horizon": game.horizon}
    with warnings.catch_warnings(action="ignore"):
        found = list(_parameters(game, constants))
        found += randomness.problems(dict(_functions(game)), constants)
        found += domains.misfit_parameters(game, constants)
        found += _initial_values(game, constants)
        return found + _distributions(game, constants, runnable and not found)


def with_matrices(game: Game) -> tuple[Game, list[Problem]]:
    """The game with its linear and quadratic bodies worked out for its parameters, and the mistakes in them."""
    if not (forms(game) or game.level0_gains):
        return game, []
    from semnet.linear.bodies import with_bodies
    from semnet.policies.linear import declared_law

    constants: dict[str, Any] = {"horizon": game.horizon}
    list(_parameters(game, constants))  # `values` reports these.
    game, problems = with_bodies(game, constants)
    for decision in game.level0_gains:
        try:
            declared_law(game, decision, constants)
        except Unresolved:
            continue
        except ModelError as error:
            problems += [problem for problem in error.problems if isinstance(problem, Problem)]
    return game, problems


def describe(values: Mapping[str, Any]) -> str:
    """Names with their values, for a message."""
    return ", ".join(f"{name}={value!r}" for name, value in values.items()) or "none"


def _parents(body: Body, known: Mapping[str, Any]) -> str:
    return f"parents: {describe({parent: known[parent] for parent in body.parents})}"


def _raised(subject: str, body: Body, known: Mapping[str, Any], error: Exception) -> Problem:
    facts = (f"{type(error).__name__}: {error}", _parents(body, known))
    return Problem(body.where, f"{subject} cannot be computed.", facts, "Correct it, or the values that it reads.")


def _functions(game: Game) -> Iterator[tuple[str, Body]]:
    """Every function of the game, with the words that name it in a message."""
    roles = {"body": "", "initial": "the initial value of ", "legal": "the legal= function of "}
    for name, node in game.declared_nodes.items():
        yield from (
            (f"{roles[field]}{name!r}", body) for field, body in node.bodies() if not isinstance(body, Structured)
        )
    for name, body in game.declared_level0.items():
        yield f"the level-0 policy of {name!r}", body
    for name, parameter in game.declared_parameters.items():
        if isinstance(parameter.value, Body):
            yield f"the parameter {name!r}", parameter.value


def _parameters(game: Game, known: dict[str, Any]) -> Iterator[Problem]:
    """Add to `known` each parameter that can be computed."""
    for name in graphs.despite_cycles(graphs.among_parameters(game)):
        value = game.declared_parameters[name].value
        if not isinstance(value, Body):
            known[name] = value
        elif all(parent in known for parent in value.parents):
            try:
                known[name] = value.on(known)
            except Unresolved:
                continue
            except Exception as error:
                yield _raised(f"the parameter {name!r}", value, known, error)


def _share(count: int, most: int) -> int:
    """How many calls each of `count` functions gets."""
    return max(4, min(most, _CALLS // max(count, 1)))


def _initial_values(game: Game, constants: Mapping[str, Any]) -> Iterator[Problem]:
    known = dict(constants)
    order = graphs.despite_cycles(graphs.before_play(game))
    for name in order:
        body, space = game.start_body(name), game.space(name)
        if game.space(source_of(name)) is UNKNOWN_SPACE or not all(parent in known for parent in body.parents):
            continue
        subject = f"the initial value of {source_of(name)!r}"
        try:
            outcome = body.on(known)
            draws = _share(len(order), _DRAWS) if isinstance(outcome, Distribution) else 1
            tried = possible_values(outcome) or [realise(outcome, streams.stream(0, k, 0, 0)) for k in range(draws)]
            known[name] = space.canonical(tried[0])
            for value in tried[1:]:
                space.encode(value)
        except Exception as error:
            if isinstance(error, Unresolved) or not name.startswith(PREVIOUS):
                continue
            if isinstance(error, OutsideSpace):
                facts = (f"expected: a value in {space!r}", f"given: {outcome!r}; {error}")
                yield Problem(body.where, f"{subject} does not fit its space.", facts, "Change one of the two.")
            else:
                yield _raised(subject, body, known, error)


def _distributions(game: Game, constants: Mapping[str, Any], runnable: bool) -> list[Problem]:
    bodies = {name: node.body for name, node in game.declared_nodes.items() if node.kind == "chance" and node.body}
    bodies = {name: body for name, body in bodies.items() if not isinstance(body, Structured)}
    bodies |= game.declared_level0
    tries = _share(len(bodies), FEW_VALUES)
    suspects = {name: found for name, body in bodies.items() if (found := _search(game, name, body, constants, tries))}
    if not (suspects and runnable):
        return list(suspects.values())
    # Parent values that play never reaches may rightly give no distribution, so each suspect is confirmed by play.
    confirmed: dict[str, Problem] = {}
    for name, known in rehearse(game, suspects, _CALLS):
        if name in suspects and name not in confirmed and (found := _bad_distribution(game, name, bodies[name], known)):
            confirmed[name] = found
            if len(confirmed) == len(suspects):
                break
    return list(confirmed.values())


def _bad_distribution(game: Game, name: str, body: Body, known: Mapping[str, Any]) -> Problem | None:
    try:
        outcome = body.on(known)
    except Exception:
        return None  # An error only if play reaches it, and then the engine reports it.
    try:
        if isinstance(outcome, Distribution):
            outcome.check()
    except Exception as error:
        given = error if isinstance(error, BadDistribution) else f"{outcome!r}: {error}"
        facts = (f"given: {given}", _parents(body, known))
        hint = "Correct what it returns for these parents."
        return Problem(body.where, f"{name!r} returns no valid distribution.", facts, hint)
    space = game.space(name)
    if isinstance(outcome, Categorical) and space is not UNKNOWN_SPACE:
        outcomes = outcome.split()[0]
        if not any(value in space for value in outcomes):
            facts = (f"expected: values in {space!r}", f"given: {listing(map(repr, outcomes))}")
            what = f"{name!r} returns a distribution with no outcome in its space."
            return Problem(body.where, what, (*facts, _parents(body, known)), _mismatch(space, outcome))
    return None


def _mismatch(space: Space, outcome: Categorical) -> str:
    if isinstance(space, Finite) and space.is_lone_tuple:
        return LONE_TUPLE
    if isinstance(outcome.probabilities, Mapping):
        return "Change one of the two."
    return "A list gives the probabilities of 0, 1, 2... Write Categorical({value: probability, ...})."


def _search(game: Game, name: str, body: Body, constants: Mapping[str, Any], tries: int) -> Problem | None:
    """A bad distribution at some values of finite parents, or at all the values tried of others."""
    varying = [parent for parent in body.parents if parent not in constants]
    if not all(game.has_space(parent) for parent in varying):
        return None
    space = Product(*map(game.space, varying))
    rows = space.values() if space.size <= tries else itertools.islice(_some_values(space), tries)
    fixed = {parent: constants[parent] for parent in body.parents if parent in constants}
    found = (_bad_distribution(game, name, body, fixed | dict(zip(varying, row, strict=True))) for row in rows)
    if space.finite:
        return next(filter(None, found), None)
    first = next(found)
    return first if first and all(found) else None


def _some_values(space: Space) -> Iterator[Any]:
    """Random values of a space, of which the numbers without bounds are small."""
    rng = random.Random(0)
    ranges: list[tuple[Any, tuple[float, float]]] = []
    for low, high, whole in space.slots:
        middle = min(max(0, low), high)
        ends = (low, high) if space.finite else (max(low, middle - 2), min(high, middle + 2))
        ranges.append((rng.randint if whole else rng.uniform, ends))
    while True:
        yield space.decode([draw(*ends) for draw, ends in ranges])


def irreproducible(game: Game) -> list[Problem]:
    """The functions that give two answers to one question in a little trial play, as hidden randomness does."""
    found: dict[str, Problem] = {}
    tried: set[str] = set()
    deadline = time.monotonic() + _REPEAT_SECONDS
    with warnings.catch_warnings(action="ignore"):
        for name, known in rehearse(game, [*game.nodes, *game.start_order], _REPEATS * len(game.nodes)):
            if name in tried and time.monotonic() > deadline:
                break
            tried.add(name)
            node = game.nodes[source_of(name)]
            if body := game.start_body(name) if name != node.name else node.body or game.declared_level0.get(name):
                with contextlib.suppress(Exception):
                    if evidence := _two_answers(body, game.space(name), known):
                        found.setdefault(name, randomness.problem(repr(node.name), body.where, evidence))
    return list(found.values())


def _two_answers(body: Body, space: Space, known: Mapping[str, Any]) -> str:
    # A function may change an array that it is given.
    copies = [{name: v.copy() if isinstance(v, np.ndarray) else v for name, v in known.items()} for _ in range(2)]
    first, second = (space.encode(realise(body.on(given), streams.stream(0, 0, 0, 0))) for given in copies)
    if all(math.isclose(a, b, rel_tol=1e-6, abs_tol=1e-9) for a, b in zip(first, second, strict=True)):
        return ""
    return f"given: {space.decode(first)!r}, then {space.decode(second)!r}, for the same {_parents(body, known)}"
