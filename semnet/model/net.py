"""The semi Bayes net that a user declares, one node at a time."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from semnet.errors import Location, ModelError, Problem
from semnet.model.build import build
from semnet.model.declaration import Declaration, Function
from semnet.model.game import Game
from semnet.model.nodes import Derived, Kind, Node, Parameter
from semnet.model.spaces import BOOLEAN, Real, Space

F = TypeVar("F", bound=Callable[..., Any])

NO_INITIAL: Any = object()


def names(given: str | Sequence[str]) -> tuple[str, ...]:
    """One name or several, as a tuple."""
    return (given,) if isinstance(given, str) else tuple(given)


class Net:
    """One stage of a game. A function's name is its node's name, and its arguments are its parents.

    Every decorator also takes `name=` and `parents=`, for nets built in a loop. Mistakes are collected, and
    `iterate` reports them together.

    >>> import semnet as sn
    >>> net = Net("coin")
    >>> @net.chance(sn.Finite("heads", "tails"))
    ... def coin():
    ...     return sn.Categorical({"heads": 0.5, "tails": 0.5})
    >>> net.decision("guess", player="ann", actions=sn.Finite("heads", "tails"))
    >>> @net.reward("ann")
    ... def prize(coin, guess):
    ...     return coin == guess
    >>> net.iterate(horizon=3).players
    ('ann',)
    """

    def __init__(self, name: str = "game") -> None:
        self.name = name
        self._declared = Declaration()

    def parameter(self, name: str, value: Any) -> None:
        """Declare a constant that any function may read. A function of other parameters follows them until set."""
        where = Location.of_caller()
        self._declared.parameters.append(
            Parameter(name, Function(value, None, where) if inspect.isfunction(value) else value, where)
        )

    def chance(
        self,
        space: Space,
        *,
        initial: Any = NO_INITIAL,
        once: bool = False,
        name: str | None = None,
        parents: Sequence[str] | None = None,
    ) -> Callable[[F], F]:
        """Declare a node whose function returns a distribution. With `once`, it is drawn once per episode."""
        return self._decorator("chance", space, name, parents, initial, once=once)

    def deterministic(
        self, space: Space, *, initial: Any = NO_INITIAL, name: str | None = None, parents: Sequence[str] | None = None
    ) -> Callable[[F], F]:
        """Declare a node whose function returns its value."""
        return self._decorator("deterministic", space, name, parents, initial)

    def reward(
        self, player: str, *, initial: Any = NO_INITIAL, name: str | None = None, parents: Sequence[str] | None = None
    ) -> Callable[[F], F]:
        """Declare a reward of a player. A player's rewards add up."""
        _refuse_bare(player, "reward", '"player"')
        return self._decorator("reward", Real(), name, parents, initial, player=player)

    def stop(self, function: Any = None, *, name: str | None = None, parents: Sequence[str] | None = None) -> Any:
        """Declare a condition that ends the episode. The stage in which it holds still pays its rewards."""
        declare = self._decorator("stop", BOOLEAN, name, parents, NO_INITIAL)
        return declare if function is None else declare(function)

    def decision(
        self,
        name: str,
        *,
        player: str,
        actions: Space,
        observes: str | Sequence[str] = (),
        legal: Callable[..., Any] | None = None,
        policy: str | None = None,
        initial: Any = NO_INITIAL,
    ) -> None:
        """Declare a choice by a player.

        `legal` is a function of observations that returns the actions open to the player. Decisions with the same
        `policy` name share one policy, and match their observations by position.
        """
        where = Location.of_caller()
        node = Node(name, "decision", actions, where, player=player, observes=names(observes), policy=policy or name)
        functions = {} if legal is None else {"legal": Function(legal, None, where)}
        self._add(node, functions, initial)

    def level0(self, decision: str, *, parents: Sequence[str] | None = None) -> Callable[[F], F]:
        """Declare the level-0 policy of a decision: a function that returns an action or a distribution."""
        _refuse_bare(decision, "level0", '"decision"')
        where = Location.of_caller()

        def declare(function: F) -> F:
            self._declared.level0.append((decision, Function(function, parents, where)))
            return function

        return declare

    def derive(self, node: Derived) -> None:
        """Declare a node whose space depends on other nodes, as the memory helpers do."""
        self._declared.derived.append(node)

    def iterate(self, horizon: int = 1, *, discount: float = 1.0, order: Sequence[str] | None = None) -> Game:
        """Check the net, and return the game of `horizon` stages. Later changes to the net do not reach it.

        `order` is the order in which players respond in a level-k ladder; by default they respond at once.
        """
        return build(self.name, self._declared, horizon, discount, order, Location.of_caller())

    def _decorator(
        self, kind: Kind, space: Space, name: str | None, parents: Sequence[str] | None, initial: Any, **fields: Any
    ) -> Callable[[F], F]:
        _refuse_bare(space, kind, "sn.Real()")
        where = Location.of_caller()

        def declare(function: F) -> F:
            node = Node(name or str(getattr(function, "__name__", "<lambda>")), kind, space, where, **fields)
            self._add(node, {"body": Function(function, parents, where)}, initial)
            return function

        return declare

    def _add(self, node: Node, functions: dict[str, Function], initial: Any) -> None:
        if "body" in functions and initial is functions["body"].function:
            functions["initial"] = functions["body"]
        elif initial is not NO_INITIAL:
            functions["initial"] = Function.giving(initial, node.where)
        self._declared.nodes.append((node, functions))


def _refuse_bare(argument: Any, decorator: str, example: str) -> None:
    if inspect.isfunction(argument):
        what = f"@net.{decorator} on {argument.__name__!r} lacks its argument."
        raise ModelError(Problem(Location.of_caller(), what, (), f"Write @net.{decorator}({example})."))
