"""Games as Gymnasium and PettingZoo environments, and policies that come back from them."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from semnet.envs.encoding import Encoding, Illegal
from semnet.envs.external import with_level0, wrap_player, wrap_policy
from semnet.extras import require
from semnet.model.game import Game

if TYPE_CHECKING:
    from semnet.envs.all_players import SimultaneousEnv, TurnEnv
    from semnet.envs.one_player import PlayerEnv, PlayerVectorEnv

__all__ = [
    "Encoding",
    "gymnasium_env",
    "parallel_env",
    "pettingzoo_env",
    "vector_env",
    "with_level0",
    "wrap_player",
    "wrap_policy",
]


def gymnasium_env(
    game: Game, player: str, opponents: Mapping[str, Any] | None = None, *, illegal: Illegal = "nearest"
) -> PlayerEnv:
    """One player's problem, with a step for each of its decisions. `opponents` is level 0 wherever it is silent.

    >>> from semnet.games import kuhn
    >>> env = gymnasium_env(kuhn.game(), "second", {"opening": "bet"})
    >>> observation, info = env.reset(seed=0)
    >>> env.step(0)[1:3]
    (-1.0, True)
    """
    require("gymnasium", extra="gymnasium", purpose="A Gymnasium environment")
    from semnet.envs.one_player import PlayerEnv

    return PlayerEnv(game, player, opponents, illegal)


def vector_env(
    game: Game,
    player: str,
    opponents: Mapping[str, Any] | None = None,
    *,
    num_envs: int,
    illegal: Illegal = "nearest",
    autoreset_mode: Any = "NextStep",
) -> PlayerVectorEnv:
    """Many copies of `gymnasium_env`, which one kernel steps together.

    >>> from semnet.games import kuhn
    >>> vector_env(kuhn.game(), "second", num_envs=64).reset(seed=0)[0].shape
    (64, 5)
    """
    require("gymnasium", extra="gymnasium", purpose="A Gymnasium environment")
    from semnet.envs.one_player import PlayerVectorEnv

    return PlayerVectorEnv(game, player, opponents, num_envs, illegal, autoreset_mode)


def pettingzoo_env(game: Game, *, illegal: Illegal = "nearest") -> TurnEnv:
    """Any game as an AEC environment, in which the agents take turns.

    >>> from semnet.games import kuhn
    >>> pettingzoo_env(kuhn.game()).possible_agents
    ['first', 'second']
    """
    require("pettingzoo", extra="pettingzoo", purpose="A PettingZoo environment")
    from semnet.envs.all_players import TurnEnv

    return TurnEnv(game, illegal)


def parallel_env(game: Game, *, illegal: Illegal = "nearest") -> SimultaneousEnv:
    """A game in which each player makes one decision a stage, all at once, as a parallel environment.

    >>> from semnet.games import grid
    >>> sorted(parallel_env(grid.game()).reset(seed=0)[0])
    ['attacker', 'defender']
    """
    require("pettingzoo", extra="pettingzoo", purpose="A PettingZoo environment")
    from semnet.envs.all_players import SimultaneousEnv

    return SimultaneousEnv(game, illegal)
