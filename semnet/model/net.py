"""The semi Bayes net that a user declares, one node at a time."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any, TypeVar, cast

from semnet.errors import Location, mistake, suggest
from semnet.model.build import build
from semnet.model.declaration import NO_INITIAL, Declaration, Derived, Draft, Function, as_now
from semnet.model.declaration import names as names
from semnet.model.game import Game
from semnet.model.nodes import Kind, Node, Parameter
from semnet.model.spaces import BOOLEAN, Real, Space

F = TypeVar("F", bound=Callable[..., Any])


def declares(function: F) -> F:
    """Make a missing or misspelt argument of a declaring function a ModelError, like any other mistake."""
    signature = inspect.signature(function)
    known = [name for name in signature.parameters if name != "self"]

    @functools.wraps(function)
    def checked(*arguments: Any, **keywords: Any) -> Any:
        try:
            signature.bind(*arguments, **keywords)
        except TypeError as error:
            strange = [name for name in keywords if name not in known]
            given = f"{strange[0]}=" if strange else str(error)
            hint = suggest(strange[0] if strange else "", known, f"See help() on {function.__qualname__}.")
            raise mistake(f"{function.__name__}() has the wrong arguments.", ", ".join(known), given, hint) from None
        return function(*arguments, **keywords)

    return cast(F, checked)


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

    @declares
    def parameter(self, name: str, value: Any) -> None:
        """Declare a constant that any function may read. A function of other parameters follows them until set."""
        where = Location.of_caller()
        self._declared.entries.append(
            Parameter(name, Function(value, None, where) if inspect.isfunction(value) else value, where)
        )

    @declares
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
        return self._decorator("chance", space, name, parents, initial, once=bool(once))

    @declares
    def deterministic(
        self, space: Space, *, initial: Any = NO_INITIAL, name: str | None = None, parents: Sequence[str] | None = None
    ) -> Callable[[F], F]:
        """Declare a node whose function returns its value."""
        return self._decorator("deterministic", space, name, parents, initial)

    @declares
    def reward(
        self, player: str, *, initial: Any = NO_INITIAL, name: str | None = None, parents: Sequence[str] | None = None
    ) -> Callable[[F], F]:
        """Declare a reward of a player. A player's rewards add up."""
        _refuse_bare(player, "reward", '"player"')
        return self._decorator("reward", Real(), name, parents, initial, player=player)

    @declares
    def stop(self, function: Any = None, *, name: str | None = None, parents: Sequence[str] | None = None) -> Any:
        """Declare a condition that ends the episode. The stage in which it holds still pays its rewards."""
        declare: Any = self._decorator("stop", BOOLEAN, name, parents, NO_INITIAL)
        return declare if function is None else declare(function)

    @declares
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
        policy = name if policy is None else policy
        node = Node(name, "decision", actions, where, player=player, observes=as_now(observes), policy=policy)
        functions = {} if legal is None else {"legal": Function(legal, None, where)}
        self._declared.entries.append(Draft.of(node, initial, **functions))

    @declares
    def level0(self, decision: str, *, parents: Sequence[str] | None = None) -> Callable[[F], F]:
        """Declare the level-0 policy of a decision: a function that returns an action or a distribution."""
        _refuse_bare(decision, "level0", '"decision"')
        where = Location.of_caller()

        def declare(function: F) -> F:
            self._declared.level0.append((decision, Function(function, as_now(parents), where)))
            return function

        return declare

    def derive(self, node: Derived) -> None:
        """Declare a node whose space depends on other nodes, as the memory helpers do."""
        self._declared.entries.append(node)

    @declares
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
            named = getattr(function, "__name__", "") if name is None else name
            body = Function(function, as_now(parents), where)
            self._declared.entries.append(Draft.of(Node(named, kind, space, where, **fields), initial, body=body))
            return function

        return declare


def _refuse_bare(argument: Any, decorator: str, example: str) -> None:
    if inspect.isfunction(argument):
        what = f"@net.{decorator} on {argument.__name__!r} lacks its argument."
        raise mistake(what, f"@net.{decorator}({example})", f"@net.{decorator}", "Add it in brackets.")
