"""Find the random number generators that a function reaches, without running it."""

import contextlib
import functools
import inspect
import random
import types
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from semnet.errors import Location, Problem
from semnet.model.distributions import Distribution
from semnet.model.nodes import Body
from semnet.model.references import Ownership, closure, references, words
from semnet.model.snapshot import ATOMS

_MODULES = ("random.", "_random.", "secrets.", "numpy.random.", "jax.random.", "torch.random.")
_FUNCTIONS = ("os.urandom", "posix.urandom", "uuid.uuid4", "torch.rand", "torch.normal", "torch.bernoulli",
              "torch.multinomial", "torch.poisson")  # fmt: skip
_CONSTRUCTORS = ("__new__", "__init__", "__post_init__")
_ENGINE_CALLS = ("check", "sample", "quantile")


def problem(subject: str, where: Location, evidence: str) -> Problem:
    """The report of a function that draws its own random numbers."""
    hint = "Return a distribution, such as sn.Normal(0, 1), from a chance node or a policy."
    facts = ("expected: a result that depends on its parents alone", evidence)
    return Problem(where, f"{subject} draws its own random numbers, which no seed controls.", facts, hint)


def problems(bodies: Mapping[str, Body], constants: Mapping[str, Any]) -> Iterator[Problem]:
    """The functions, by their description, that reach a generator themselves or through a parameter."""
    if not _Search(bodies.values(), constants).run():  # One search for all is linear in what they share.
        return
    for subject, body in bodies.items():
        if source := _Search([body], constants).run():
            yield problem(subject, body.where, f"it uses: {source}")


class _Search:
    """Follows an attribute only if some reached code names it, so a generator that lies unused in an object is fine."""

    def __init__(self, bodies: Iterable[Body], constants: Mapping[str, Any]) -> None:
        self.ownership = Ownership()
        self.waiting: list[Any] = []
        self.words: set[str] = set()
        self.unnamed: defaultdict[str, list[Any]] = defaultdict(list)
        self.names: list[str] = []
        for body in bodies:
            self.ownership.claim(body.function)
            self.waiting += [body.function, *(constants.get(parent) for parent in body.parents)]

    def run(self) -> str:
        """The name of a source of randomness, or ""."""
        seen: dict[int, Any] = {}
        while self.waiting:
            if type(value := self.waiting.pop()) not in ATOMS and id(value) not in seen:
                seen[id(value)] = value
                with contextlib.suppress(Exception):  # A proxy may raise when it is looked at.
                    self.names.append(_dotted(value))
                    self.visit(value)
        for name in self.names:
            if f"{name}.".startswith(_MODULES) or name.startswith(_FUNCTIONS):
                return name
        frozen = "rvs" in self.words and any(name.startswith("scipy") for name in self.names)
        return "rvs() of scipy.stats" if frozen else ""

    def visit(self, value: Any) -> None:
        if isinstance(value, types.FunctionType):
            self.function(value)
        elif isinstance(value, types.MethodType | types.BuiltinFunctionType):
            self.waiting += [getattr(value, "__func__", None), value.__self__]
            self.mention([value.__name__])
        elif isinstance(value, functools.partial):
            self.waiting += [value.func, *value.args, *value.keywords.values()]
        elif isinstance(value, staticmethod | classmethod):
            self.waiting.append(value.__func__)
        elif isinstance(value, property):
            self.waiting.append(value.fget)
        elif isinstance(value, types.ModuleType):
            self.offer(vars(value).items() if self.ownership.owns_module(value.__name__) else ())
        elif isinstance(value, type):
            self.members(value, constructed=True)
        else:
            self.instance(value)

    def instance(self, value: Any) -> None:
        if isinstance(value, Mapping):
            for key, entry in value.items():
                if isinstance(key, str) and _dotted(entry).startswith(_MODULES) and not callable(entry):
                    self.offer([(key, entry)])
                else:
                    self.waiting.append(entry)
        elif isinstance(value, tuple) and hasattr(value, "_fields"):
            self.offer(zip(value._fields, value, strict=True))
        elif isinstance(value, tuple | list | set | frozenset | deque):
            self.waiting += value
        self.members(type(value), constructed=False)
        self.offer(getattr(value, "__dict__", {}).items())
        self.offer((name, getattr(value, name, None)) for name in getattr(type(value), "__slots__", ()))
        if callable(value) and not self.ownership.owns_class(type(value)):  # A wrapper, such as np.vectorize.
            self.waiting += [entry for entry in getattr(value, "__dict__", {}).values() if inspect.isfunction(entry)]

    def members(self, kind: type, *, constructed: bool) -> None:
        for base in filter(self.ownership.owns_class, kind.__mro__):
            for name, member in vars(base).items():
                implicit = name.startswith("__") and callable(member) and (constructed or name not in _CONSTRUCTORS)
                if implicit or (name in _ENGINE_CALLS and issubclass(kind, Distribution)):
                    self.waiting.append(member)
                else:
                    self.offer([(name, member)])

    def function(self, function: types.FunctionType) -> None:
        self.waiting.append(vars(function).get("__wrapped__"))
        if not self.ownership.owns_module(function.__globals__.get("__name__")):
            return
        self.mention(words(function.__code__))
        self.waiting += [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
        scopes = {"LOAD_GLOBAL": function.__globals__, "LOAD_DEREF": closure(function)}
        for kind, name, *attributes in references(function.__code__):
            if kind == "IMPORT_NAME":
                self.names.append(".".join([name, *attributes]))
                continue
            self.waiting.append(value := scopes[kind].get(name))
            if isinstance(value, types.ModuleType):
                self.names.append(".".join([value.__name__, *attributes]))

    def offer(self, attributes: Iterable[tuple[str, Any]]) -> None:
        for name, value in attributes:
            (self.waiting if name in self.words else self.unnamed[name]).append(value)

    def mention(self, named: Iterable[str]) -> None:
        for word in named:
            self.words.add(word)
            self.waiting += self.unnamed.pop(word, ())


def _dotted(value: Any) -> str:
    if isinstance(value, types.ModuleType):
        return value.__name__
    if isinstance(value, random.Random):
        return "random.Random"
    named = value if callable(value) and hasattr(value, "__name__") else type(value)
    return f"{getattr(named, '__module__', '')}.{named.__name__}"
