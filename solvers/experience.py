"""Turn recorded play into the steps that SARSA learns from."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from semnet.model.domains import Domain
from semnet.model.spaces import Space
from semnet.policies.network import features

if TYPE_CHECKING:
    from semnet.engine.trajectories import Trajectories
    from semnet.model.game import Game


class Experience(NamedTuple):
    """A row for each decision made. Where `continues`, the next row is the same decision one stage later.

    A step spans a whole stage, and earns all that the player does in it. A player's later decision in that stage
    cannot stand in for the reward, as it need not observe what the earlier one did.
    """

    inputs: np.ndarray
    actions: np.ndarray
    rewards: np.ndarray
    continues: np.ndarray


def nodes_needed(game: Game, player: str) -> list[str]:
    """What a record must hold for `experience` and `returns`."""
    decisions = game.decisions_of(player)
    seen = [name for node in decisions for name in node.observes if name not in game.constants]
    return list(dict.fromkeys([*seen, *(node.name for node in (*decisions, *game.rewards_of(player)))]))


def returns(played: Trajectories, player: str) -> np.ndarray:
    """The player's discounted total reward in each episode."""
    rewards = _rewards(played, player)
    return (rewards * played.game.discount ** np.arange(rewards.shape[1])).sum(axis=1)


def experience(played: Trajectories, domains: Sequence[Domain]) -> Experience:
    """The steps of a player's decisions that share one policy."""
    rewards = _rewards(played, domains[0].player)
    left = played.lengths[:, None] - np.arange(rewards.shape[1])
    reached, count = left > 0, int(played.lengths.sum())

    def codes(name: str, space: Space) -> np.ndarray:
        """A row for each slot of `space`, whose labels need not be in the order of the node's own."""
        if name in played.game.constants:
            return np.outer(space.encode(played.game.constant_values[name]), np.ones(count))
        recorded, own = played.codes[name][reached], played.game.space(name)
        if own == space:
            return recorded.T
        distinct, positions = np.unique(recorded, axis=0, return_inverse=True)
        return np.array([space.encode(own.decode(row)) for row in distinct], dtype=float)[positions.ravel()].T

    steps = []
    for domain in domains:
        seen = zip(domain.names, domain.observations.parts, strict=True)
        columns = [column for name, space in seen for column in features(space, list(codes(name, space)))]
        inputs = np.array(columns, dtype=float).reshape(len(columns), count).T
        actions = domain.actions.rank(list(codes(domain.decision, domain.actions))).astype(np.int64)
        steps.append((inputs, actions, rewards[reached], left[reached] > 1))
    return Experience(*map(np.concatenate, zip(*steps, strict=True)))


def _rewards(played: Trajectories, player: str) -> np.ndarray:
    return np.nansum([played.codes[node.name][..., 0] for node in played.game.rewards_of(player)], axis=0)
