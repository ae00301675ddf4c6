"""A declaration as the user made it, before any name is resolved."""

import functools
import inspect
from collections.abc import Callable, Container, Iterable, Iterator, KeysView, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from semnet.errors import Location, listing, mistake
from semnet.model import loops
from semnet.model.forms import Form
from semnet.model.nodes import Body, Node, Parameter
from semnet.model.references import signature_of
from semnet.model.spaces import Space

NO_INITIAL: Any = object()


def names(given: str | Sequence[str]) -> tuple[str, ...]:
    """One name or several, as a tuple."""
    return (given,) if isinstance(given, str) else tuple(given)


def as_now(given: Any) -> Any:
    """A list of names as it stands, since a loop that declares nodes often goes on to change it."""
    return tuple(given) if isinstance(given, list | Iterator | KeysView) else given


def checked_names(given: Any, argument: str, where: Location) -> tuple[str, ...]:
    """Like `names`, for a user's argument. A set is refused because it has no order."""
    if isinstance(given, Iterable) and not isinstance(given, set | frozenset):
        found = names(given)  # type: ignore[arg-type]
        if all(isinstance(name, str) for name in found):
            return found
    hint = 'Write the names in quotes and in order, as in ["traffic", "prev_caught"].'
    raise mistake(f"{argument} is not a list of names.", "a string or a list of strings", repr(given), hint, where)


@dataclass
class Constant:
    """A function of nothing, for a value that is given directly."""

    value: Any

    def __call__(self) -> Any:
        return self.value


@dataclass(frozen=True)
class Function:
    """A user's function, with its parents if they were named apart from its arguments."""

    function: Any
    parents: Sequence[str] | None
    where: Location
    bindings: loops.Bindings = field(init=False, compare=False, repr=False)
    """What its outer variables held when it was declared."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "bindings", loops.bindings(self.function))

    @classmethod
    def giving(cls, value: Any, space: Space, where: Location) -> Function:
        """The function itself if `value` is one, else a function that returns it. A label is never a function."""
        is_label = isinstance(space, Space) and value in space
        return cls(value if callable(value) and not is_label else Constant(value), None, where)

    def resolve(self, known: Container[str]) -> Body:
        """Find the parents. An argument with a default keeps it, unless its name is a known one."""
        if not callable(self.function) or inspect.iscoroutinefunction(self.function):
            hint = "Write it with def or lambda."
            raise mistake("this needs a function.", "a plain function", repr(self.function), hint, self.where)
        try:
            signature = signature_of(self.function)
        except TypeError, ValueError:
            signature = signature_of(lambda *arguments: None)
        return self._by_name(signature, known) if self.parents is None else self._by_position(signature)

    def _by_name(self, signature: inspect.Signature, known: Container[str]) -> Body:
        bound = self.function.keywords if isinstance(self.function, functools.partial) else {}
        parents: list[str] = []
        keywords: list[str] = []
        skipped = False
        for name, argument in signature.parameters.items():
            if argument.kind is argument.VAR_POSITIONAL:
                what = f"a function that takes *{name} does not say what its parents are."
                raise mistake(what, "an argument for each parent", str(signature), "Add parents=.", self.where)
            keeps_default = argument.default is not argument.empty and (name not in known or name in bound)
            if argument.kind is argument.VAR_KEYWORD or keeps_default:
                skipped = True
                continue
            parents.append(name)
            if skipped or argument.kind is argument.KEYWORD_ONLY:
                keywords.append(name)
        return Body(self.function, tuple(parents), self.where, tuple(keywords))

    def _by_position(self, signature: inspect.Signature) -> Body:
        parents = checked_names(self.parents, "parents=", self.where)
        try:
            signature.bind(*parents)
        except TypeError:
            what, hint = "parents= does not fit the function's arguments.", "Give one parent for each argument."
            raise mistake(what, str(signature), listing(parents), hint, self.where) from None
        return Body(self.function, parents, self.where)


class Draft(NamedTuple):
    """A node whose fields are still unchecked, and its functions by the field that will hold them."""

    node: Node
    functions: dict[str, Function]

    @classmethod
    def of(cls, node: Node, initial: Any, **functions: Function) -> Draft:
        """An `initial` that is the node's own function has the same parents."""
        if "body" in functions and initial is functions["body"].function:
            functions["initial"] = functions["body"]
        elif initial is not NO_INITIAL:
            functions["initial"] = Function.giving(initial, node.space, node.where)
        return cls(node, functions)

    @property
    def name(self) -> str:
        return self.node.name

    @property
    def where(self) -> Location:
        return self.node.where


@dataclass(frozen=True)
class Derived:
    """A node that can be drafted only once the horizon and the spaces of its sources are known."""

    name: str
    sources: str | Sequence[str]
    where: Location
    draft: Callable[[Sequence[Space], int], Draft]


@dataclass
class Declaration:
    """Everything declared on a net, in order, duplicates and all."""

    entries: list[Draft | Derived | Parameter] = field(default_factory=list)
    level0: list[tuple[str, Function]] = field(default_factory=list)
    level0_gains: list[tuple[str, Form]] = field(default_factory=list)
    level0_responses: list[tuple[str, Any, Location]] = field(default_factory=list)

    def functions(self) -> Iterator[Function]:
        """The functions of nodes, parameters and level 0s."""
        for entry in self.entries:
            if isinstance(entry, Draft):
                yield from entry.functions.values()
            elif isinstance(entry, Parameter) and isinstance(entry.value, Function):
                yield entry.value
        yield from (function for _, function in self.level0)
