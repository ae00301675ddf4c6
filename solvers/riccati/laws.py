"""Turn policies into linear laws, and back."""

import itertools
import math
from collections.abc import Sequence

import numpy as np

from semnet.errors import SolverError
from semnet.linear import System, system_of
from semnet.model.distributions import Distribution
from semnet.model.game import Game
from semnet.policies import LinearPolicy, Mixture, Policy, Profile
from semnet.policies.mixtures import drawn, spans
from semnet.solvers.riccati.problem import Problem, decisions_of, pose

MOST_CASES = 4096


def law_of(policy: Policy) -> np.ndarray:
    """[gain, offset] of a linear policy, or of a function that reads nothing and plays one action."""
    if not isinstance(policy, LinearPolicy):
        domain = policy.domain
        if policy.reads or isinstance(action := policy.distribution([None] * len(domain.names), None), Distribution):
            hint = "Give it as a LinearPolicy, or with net.level0_gain"
            raise SolverError(f"the policy of {domain.decision!r} is not declared as linear. {hint}.")
        policy = LinearPolicy.constant(domain, action)
    return np.concatenate([policy.gain, policy.offset[..., None]], axis=-1)


def own_law(system: System, player: str, profile: Profile) -> np.ndarray | None:
    """The joint law of a player's decisions, if all are linear and none varies."""
    policies = [profile.get(decision) for decision in decisions_of(system, [player])]
    laws = [law_of(policy) for policy in policies if isinstance(policy, LinearPolicy) and not policy.varies]
    return np.concatenate(laws) if len(laws) == len(policies) else None


def facing(system: System, player: str, profile: Profile) -> tuple[list[Problem], list[float]]:
    """A player's problem for each way in which the others' mixtures can be drawn, and the probability of each."""
    others = {decision: profile[decision] for decision, owner in system.owners.items() if owner != player}
    if not any(isinstance(policy, Mixture) for policy in others.values()):
        return [pose(system, [player], {decision: law_of(policy) for decision, policy in others.items()})], [1.0]
    draws = []
    for rival in dict.fromkeys(system.owners[decision] for decision in others):
        own = {decision: others[decision] for decision in decisions_of(system, [rival])}
        options = spans(list(own.values()))
        draws.append([({d: law_of(drawn(p, at)) for d, p in own.items()}, share) for at, share in options])
    if (count := math.prod(map(len, draws))) > MOST_CASES:
        raise SolverError(f"the opponents' mixtures make {count:,} combinations, and the limit is {MOST_CASES:,}.")
    cases = list(itertools.product(*draws))
    problems = [pose(system, [player], {d: law for laws, _ in case for d, law in laws.items()}) for case in cases]
    return problems, [math.prod(share for _, share in case) for case in cases]


def policies_of(game: Game, players: Sequence[str], law: np.ndarray) -> Profile:
    """The policies that make up these players' joint law."""
    system, profile, start = system_of(game), {}, 0
    for decision in decisions_of(system, players):
        part = system.inputs[decision]
        own = law[..., start : (start := start + part.stop - part.start), :]
        profile[decision] = LinearPolicy(game.domains[decision], own[..., :-1], own[..., -1])
    return dict(profile)


def untimed(game: Game, player: str) -> list[str]:
    """The player's decisions that must keep one gain, although the horizon is finite."""
    if system_of(game).horizon in (None, 1):
        return []
    return [node.name for node in game.decisions_of(player) if "stage" not in game.domains[node.name].names]
