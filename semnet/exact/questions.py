"""What users ask of the exact engine: values, marginals and action values."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from semnet.errors import ModelError, SolverError, unknown
from semnet.exact.budget import LIMIT
from semnet.exact.building import Question
from semnet.exact.model import ExactGame
from semnet.model.game import Game
from semnet.model.spaces import Integer
from semnet.policies import Profile, as_profile
from semnet.policies.mixtures import spans

_NOTHING_FREE = np.zeros(0)


def exact_values(game: Game, profile: Profile, limit: float = LIMIT) -> dict[str, float]:
    """Each player's expected total reward."""
    values = ExactGame(game, Question(profile), limit).values(_NOTHING_FREE)
    return dict(zip(game.players, values.tolist(), strict=True))


def marginals(
    game: Game,
    profile: Mapping[str, Any] | None = None,
    nodes: str | Iterable[str] | None = None,
    given: Mapping[int, Mapping[str, Any]] | None = None,
    *,
    limit: float = LIMIT,
) -> dict[str, list[dict[Any, float]]]:
    """The distribution of each node at each stage, given the values that `given` has by stage.

    Where episodes stop early, a stage's probabilities add up to the chance that it is played. A question of more than
    `limit` steps is refused.

    >>> from semnet.games import tiger
    >>> listening = marginals(tiger.game(2), {"act": "listen"}, "tiger", given={0: {"growl": "left"}})
    >>> round(listening["tiger"][1]["left"], 6)
    0.85
    """
    names, given = list(game.nodes if nodes is None else [nodes] if isinstance(nodes, str) else nodes), given or {}
    for name in [*names, *(name for values in given.values() for name in values)]:
        if name not in game.nodes:
            raise unknown("node", name, game.nodes)
    for stage, values in given.items():
        if stage not in Integer(0, game.horizon - 1):
            raise ModelError(f"The stages are 0 to {game.horizon - 1}, so there is no evidence at {stage!r}.")
        for name, value in values.items():
            if value not in game.space(name):
                raise ModelError(f"{name!r} is never {value!r}: its space is {game.space(name)!r}.")
    model = ExactGame(game, Question(as_profile(game, profile), (), names, given), limit)
    found: dict[str, list[dict[Any, float]]] = {name: [{} for _ in range(game.horizon)] for name in names}
    last = max((stage for stage, values in given.items() if values), default=-1)
    for stage, shown, masses in _conditioned(model, last):
        for name, numbers in shown.items():
            totals = np.bincount(numbers, masses)
            taken = model.store.pool(name).take(reached := np.flatnonzero(totals))
            keys = [tuple(value.tolist()) if isinstance(value, np.ndarray) else value for value in taken]
            for each in range(game.horizon) if stage < 0 else [stage]:
                found[name][each] = dict(zip(keys, totals[reached].tolist(), strict=True))
    return found


def _conditioned(model: ExactGame, last: int) -> Iterable[tuple[int, dict[str, np.ndarray], np.ndarray]]:
    """Each layer's stage, shown values and edge probabilities, given that play agrees with evidence up to `last`.

    Both passes are rescaled at every layer, since the probability of long evidence is below what a float holds.
    """
    chain = [(stage, layer) for stage, layers in enumerate(model.stages, start=-1) for layer in layers]
    later, onward = np.zeros(0), []
    for stage, layer in reversed(chain):
        weights = layer.weight * np.append(later, float(stage >= last))[layer.target]
        later = layer.gather(weights)
        onward.append(np.divide(weights, later[layer.source], out=np.zeros(len(weights)), where=weights > 0))
        if stage < last:
            later = later / (later.max(initial=0) or 1)
    if not later[0]:
        raise ModelError("This evidence is impossible under the profile: it has probability zero.")
    reach = np.ones(1)
    for (stage, layer), chances in zip(chain, reversed(onward), strict=True):
        yield stage, layer.shown, (masses := reach[layer.source] * chances)
        reach = layer.arrive(masses)


def action_values(game: Game, profile: Mapping[str, Any] | None, decision: str) -> dict[Any, dict[Any, float]]:
    """The expected reward to go of each legal action, at each observation that any play can produce.

    An observation is a tuple in the order of `observes=`. Where the profile never leads, beliefs are by trembles.

    >>> from semnet.games import stackelberg
    >>> game = stackelberg.game()
    >>> values = action_values(game, None, game.decisions[1].name)[(2,)]
    >>> max(values, key=values.get)
    3
    """
    if decision not in game.domains:
        raise unknown("decision", decision, game.domains)
    policies, domain = as_profile(game, profile), game.domains[decision]
    uses = [node.name for node in game.decisions_of(domain.player) if node.policy == domain.policy]
    if len(spans([policies[node.name] for node in game.decisions_of(domain.player)])) > 1:
        raise SolverError(f"{domain.player!r} plays a mixture. Ask for the action values of one of its parts.")
    others = {name: policy for name, policy in policies.items() if name not in uses}
    model = ExactGame(game, Question(others, [domain.player], trembling=True))
    values, starts, found = model.action_values(model.behaviour(policies)).tolist(), model.sets.starts.tolist(), {}
    actions = [domain.choices[position] for position in model.sets.action.tolist()]
    for meeting in model.meetings:
        for codes, at in zip(meeting.codes.tolist(), meeting.sets.tolist(), strict=True):
            seen = tuple(
                tuple(v.tolist()) if isinstance(v, np.ndarray) else v for v in domain.observations.decode(codes)
            )
            span = slice(starts[at], starts[at + 1])
            found[seen] = dict(zip(actions[span], values[span], strict=True))
    return found
