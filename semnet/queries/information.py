"""What one more observation is worth to a player."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from semnet.engine.evaluation import Value, evaluate
from semnet.engine.threads import available
from semnet.model.game import Game
from semnet.model.members import refuse_population
from semnet.policies import as_profile
from semnet.queries.interventions import with_observation
from semnet.solving.choice import choose
from semnet.solving.method import Method, Quality, Task


@dataclass(frozen=True)
class InformationValue:
    """The gain from `uninformed` to `informed` play. `qualities` are those of the two responses, in that order.

    The status is "exact" only if both values are exact and both responses optimal.
    """

    value: float
    stderr: float
    status: Literal["exact", "estimate"]
    uninformed: Value
    informed: Value
    qualities: tuple[Quality, Quality]

    def __float__(self) -> float:
        return self.value


def value_of_information(
    game: Game,
    decision: str,
    observation: str | Sequence[str],
    profile: Mapping[str, Any] | None = None,
    *,
    method: Method | str | None = None,
    seed: int = 0,
) -> InformationValue:
    """How much more a player's best response earns if `decision` also sees `observation`.

    The others keep to `profile`, which is level 0 wherever it is silent: they do not know of the change.
    """
    refuse_population(game, "The value of information")
    games = [with_observation(game, decision, added) for added in ((), observation)]
    player, level0 = str(game.nodes[decision].player), game.level0()
    others = {
        name: policy
        for name, policy in as_profile(game, profile).items()
        if policy.domain.player != player and policy is not level0[name]
    }
    chosen, values, qualities = choose(games[1], player, method).method, [], []
    for variant in games:
        believed = as_profile(variant, others)
        response = chosen.respond(Task(variant, player, believed, seed, available()))
        values.append(evaluate(variant, believed | response.policies, seed=seed)[player])
        qualities.append(response.quality)
    without, informed = values
    exact = {without.status, informed.status, *qualities} == {"exact", "optimal"}
    return InformationValue(
        informed.value - without.value,
        math.hypot(without.stderr, informed.stderr),
        "exact" if exact else "estimate",
        without,
        informed,
        (qualities[0], qualities[1]),
    )
