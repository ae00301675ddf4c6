"""The semi Bayes net that a user declares, one node at a time."""

import copy
import functools
import inspect
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, cast

from semnet.errors import Location, mistake, suggest
from semnet.model.build import build
from semnet.model.declaration import NO_INITIAL, Declaration, Derived, Draft, Function, as_now
from semnet.model.declaration import names as names
from semnet.model.forms import Form, Structured, checked_terms
from semnet.model.game import Game
from semnet.model.nodes import Kind, Node, Parameter, unresolved
from semnet.model.references import signature_of
from semnet.model.spaces import BOOLEAN, Real, Space


def declares[F: Callable[..., Any]](function: F) -> F:
    """Make a missing or misspelt argument of a declaring function a ModelError, like any other mistake."""
    signature = signature_of(function)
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
    def chance[F: Callable[..., Any]](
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
    def deterministic[F: Callable[..., Any]](
        self, space: Space, *, initial: Any = NO_INITIAL, name: str | None = None, parents: Sequence[str] | None = None
    ) -> Callable[[F], F]:
        """Declare a node whose function returns its value."""
        return self._decorator("deterministic", space, name, parents, initial)

    @declares
    def reward[F: Callable[..., Any]](
        self, player: str, *, initial: Any = NO_INITIAL, name: str | None = None, parents: Sequence[str] | None = None
    ) -> Callable[[F], F]:
        """Declare a reward of a player. A player's rewards add up."""
        _refuse_bare(player, "reward", '"player"')
        return self._decorator("reward", Real(), name, parents, initial, player=player)

    @declares
    def linear(
        self,
        name: str,
        space: Space,
        terms: Mapping[Any, Any],
        *,
        noise: Any = None,
        step: float | None = None,
        initial: Any = NO_INITIAL,
    ) -> None:
        """Declare a node that is a sum of matrices times parents, as in `{"prev_x": A, "u": B, (): c}`.

        `noise` is the covariance of added normal noise. With `step`, the sum is the derivative of the node in
        continuous time, a stage lasts that long, and `noise` is per unit of time. Any matrix may be a function of
        parameters and finite nodes.

        >>> import semnet as sn
        >>> net = Net()
        >>> net.linear("x", sn.Real(), {"prev_x": 0.5, (): 1}, initial=0.0)
        >>> net.quadratic("owner", {("x", "x"): 1})
        >>> sn.evaluate(net.iterate(2))["owner"].value
        3.25
        """
        where = Location.of_caller()
        if step is not None and (isinstance(step, bool) or step not in Real(0) or not 0 < step < math.inf):
            hint = "Leave it out for discrete time."
            raise mistake(f"the step of {name!r} is no length of time.", "a positive number", repr(step), hint)
        form = Form("linear", repr(name), where, checked_terms(terms, 1, where), noise, step and float(step))
        self._structured(Node(name, "deterministic" if noise is None else "chance", space, where), form, initial)

    @declares
    def quadratic(
        self, player: str, terms: Mapping[Any, Any], *, scale: Any = 1.0, final: bool = False, name: str | None = None
    ) -> None:
        """Declare a reward that is `scale` times a sum: a'Cb for `("a", "b"): C`, c'a for `"a": c`, k for `(): k`.

        In continuous time it is earned per unit of time. A `final` reward is paid once, after the last move.
        """
        where = Location.of_caller()
        name = f"{player}_{'final' if final else 'reward'}" if name is None else name
        form = Form("quadratic", repr(name), where, checked_terms(terms, 2, where), scale=scale, final=bool(final))
        self._structured(Node(name, "reward", Real(), where, player=player), form, NO_INITIAL)

    def _structured(self, node: Node, form: Form, initial: Any) -> None:
        body = Structured(unresolved, (), node.where, form=form.mapped(_as_declared))
        self._declared.entries.append(Draft.of(replace(node, body=body), initial))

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
        legal_parents: Sequence[str] | None = None,
        policy: str | None = None,
        initial: Any = NO_INITIAL,
    ) -> None:
        """Declare a choice by a player.

        `legal` is a function of observations that returns the actions open to the player. In a loop, `legal_parents`
        names its arguments by position. Decisions with the same `policy` name share one policy, and match their
        observations by position.
        """
        where = Location.of_caller()
        policy = name if policy is None else policy
        node = Node(name, "decision", actions, where, player=player, observes=as_now(observes), policy=policy)
        unrestricted = legal is None and legal_parents is None
        functions = {} if unrestricted else {"legal": Function(legal, as_now(legal_parents), where)}
        self._declared.entries.append(Draft.of(node, initial, **functions))

    @declares
    def level0[F: Callable[..., Any]](self, decision: str, *, parents: Sequence[str] | None = None) -> Callable[[F], F]:
        """Declare the level-0 policy of a decision: a function that returns an action or a distribution."""
        _refuse_bare(decision, "level0", '"decision"')
        where = Location.of_caller()

        def declare(function: F) -> F:
            self._declared.level0.append((decision, Function(function, as_now(parents), where)))
            return function

        return declare

    @declares
    def level0_gain(self, decision: str, gain: Any, offset: Any = 0) -> None:
        """Declare the linear level 0 `gain @ observations + offset`. Each may be a function of parameters."""
        where = Location.of_caller()
        form = Form("linear", f"the level 0 of {decision!r}", where, {("observations",): gain, (): offset})
        self._declared.level0_gains.append((decision, form.mapped(_as_declared)))

    @declares
    def level0_response(self, player: str, *, against: Mapping[str, Any] | None = None) -> None:
        """Declare a player's level 0 as its best response to others who play level 0, or the actions in `against`.

        `against` maps decisions or players to fixed actions. An installed method works it out when it is first needed.
        """
        stated = dict(against) if isinstance(against, Mapping) else against
        self._declared.level0_responses.append((player, stated, Location.of_caller()))

    def derive(self, node: Derived) -> None:
        """Declare a node whose space depends on other nodes, as the memory helpers do."""
        self._declared.entries.append(node)

    @declares
    def iterate(
        self,
        horizon: float = 1,
        *,
        discount: float = 1.0,
        order: Sequence[str] | None = None,
        stages: int | None = None,
        population: int | None = None,
    ) -> Game:
        """Check the net, and return the game of `horizon` stages. Later changes to the net do not reach it.

        `order` is the order in which players respond in a level-k ladder; by default they respond at once.
        A net with linear dynamics may have the horizon `math.inf`, of which simulation plays the first `stages`.
        With `population`, the net declares one of so many members, who read each other through `sn.population`.
        """
        return build(self.name, self._declared, horizon, discount, order, Location.of_caller(), stages, population)

    def _decorator[F: Callable[..., Any]](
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


def _as_declared(entry: Any) -> Any:
    """A coefficient as it stands, since a loop that declares nodes may go on to change the array."""
    return entry if callable(entry) else copy.deepcopy(entry)


def _refuse_bare(argument: Any, decorator: str, example: str) -> None:
    if inspect.isfunction(argument):
        what = f"@net.{decorator} on {argument.__name__!r} lacks its argument."
        raise mistake(what, f"@net.{decorator}({example})", f"@net.{decorator}", "Add it in brackets.")
