"""Trial play for the checks, in which unlikely outcomes are as common as likely ones."""

import random
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from semnet.errors import ModelError
from semnet.model import graphs, streams
from semnet.model.distributions import Distribution
from semnet.model.nodes import PREVIOUS, Body
from semnet.policies.declared import uniform_choice

if TYPE_CHECKING:
    from semnet.model.game import Game

FEW_VALUES = 256


def possible_values(outcome: Any) -> list[Any]:
    """The values that a distribution can take, if it lists a few; otherwise none."""
    if not isinstance(outcome, Distribution):
        return []
    outcome.check()
    try:
        return [value for value, _ in outcome.quadrature(1)] if outcome.support().size <= FEW_VALUES else []
    except ModelError:  # A user's family need not define log_density.
        return []


def rehearse(game: Game, wanted: Iterable[str], steps: int) -> Iterator[tuple[str, Mapping[str, Any]]]:
    """Each name that `wanted` depends on, with the values known just before it is set, for `steps` steps of play.

    Every player chooses uniformly. A node that fails has no value, so that what depends on it is skipped.
    """
    rng = random.Random(0)
    stops = [name for name, node in game.nodes.items() if node.kind == "stop"]
    needed = graphs.ancestors(game, [*wanted, *stops])
    start = [(name, game.start_body(name)) for name in game.start_order if name in needed]
    stage = [(name, node.body) for name, node in game.nodes.items() if name in needed and name not in game.fixed]

    def play(plan: Iterable[tuple[str, Body | None]], known: dict[str, Any]) -> Iterator[tuple[str, Mapping[str, Any]]]:
        for name, body in plan:
            known.pop(name, None)
            if all(parent in known for parent in (body.parents if body else game.nodes[name].observes)):
                yield name, known
                try:
                    known[name] = game.space(name).canonical(_draw(_outcome(game, name, body, known), rng))
                except Exception:
                    continue

    while steps > 0:
        known = dict(game.constant_values)
        yield from play(start, known)
        for known["stage"] in range(game.horizon):
            yield from play(stage, known)
            steps -= len(needed)
            if steps <= 0 or any(name not in known for name, _ in stage) or any(known[name] for name in stops):
                break
            known |= {f"{PREVIOUS}{name}": known[name] for name in game.nodes if name in known}


def _outcome(game: Game, name: str, body: Body | None, known: Mapping[str, Any]) -> Any:
    if body:
        return body.on(known)
    domain = game.domains[name]
    return uniform_choice(domain, domain.legal([known[parent] for parent in domain.names]))


def _draw(outcome: Any, rng: random.Random) -> Any:
    if not isinstance(outcome, Distribution):
        return outcome
    uniform = streams.stream(rng.getrandbits(64), 0, 0, 0)
    try:
        values = possible_values(outcome)
    except ValueError:  # Reported on its own; play goes on to the mistakes behind it.
        values = []
    return rng.choice(values) if values else outcome.sample(uniform)
