"""A declaration as the user made it, before any name is resolved."""

from __future__ import annotations

import inspect
from collections.abc import Container, Sequence
from dataclasses import dataclass, field
from typing import Any

from semnet.errors import Location, ModelError, Problem, listing
from semnet.model.nodes import Body, Derived, Node, Parameter


@dataclass
class Constant:
    """A function of nothing, for an initial value that is given directly."""

    value: Any

    def __call__(self) -> Any:
        return self.value


@dataclass(frozen=True)
class Function:
    """A user's function, with its parents if they were named apart from its arguments."""

    function: Any
    parents: Sequence[str] | None
    where: Location

    @classmethod
    def giving(cls, value: Any, where: Location) -> Function:
        """The function itself if `value` is one, else a function that returns it."""
        return cls(value if callable(value) else Constant(value), None, where)

    def resolve(self, known: Container[str]) -> Body:
        """Find the parents. An argument with a default keeps it, unless its name is a known one."""
        try:
            signature = inspect.signature(self.function)
        except (TypeError, ValueError):
            if self.parents is None or not callable(self.function):
                what = f"the arguments of {self.function!r} cannot be read."
                raise ModelError(Problem(self.where, what, (), "Give a function, or name parents=.")) from None
            signature = inspect.signature(lambda *parents: None)
        if self.parents is not None:
            return self._by_position(signature, (self.parents,) if isinstance(self.parents, str) else self.parents)
        parents: list[str] = []
        keywords: list[str] = []
        skipped = False
        for name, argument in signature.parameters.items():
            if argument.kind is argument.VAR_POSITIONAL:
                what = f"a function that takes *{name} does not say what its parents are."
                raise ModelError(Problem(self.where, what, (), "Name them with parents=."))
            if argument.kind is argument.VAR_KEYWORD or not (argument.default is argument.empty or name in known):
                skipped = True
                continue
            parents.append(name)
            if skipped or argument.kind is argument.KEYWORD_ONLY:
                keywords.append(name)
        return Body(self.function, tuple(parents), self.where, tuple(keywords))

    def _by_position(self, signature: inspect.Signature, parents: Sequence[str]) -> Body:
        try:
            signature.bind(*parents)
        except TypeError:
            facts = (f"expected: {signature}", f"given: {listing(parents)}")
            what = "parents= does not fit the function's arguments."
            raise ModelError(Problem(self.where, what, facts, "Give one parent for each argument.")) from None
        return Body(self.function, tuple(parents), self.where)


@dataclass
class Declaration:
    """Everything declared on a net, in order, duplicates and all."""

    nodes: list[tuple[Node, dict[str, Function]]] = field(default_factory=list)
    derived: list[Derived] = field(default_factory=list)
    parameters: list[Parameter] = field(default_factory=list)
    level0: list[tuple[str, Function]] = field(default_factory=list)
