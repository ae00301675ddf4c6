"""A copy by value of all that a function reaches: globals, closures, helpers, module attributes and arrays."""

from __future__ import annotations

import copy
import dataclasses
import dis
import functools
import os
import random
import site
import sys
import sysconfig
import types
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from semnet.model.spaces import Finite, OrNone, Product, Space

_LIBRARY_FOLDERS = tuple(
    os.path.join(folder, "")
    for folder in (sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages())
)
_RANDOM_MODULES = ("random", "_random", "secrets", "numpy.random", "jax.random", "torch.random")
_RANDOM_FUNCTIONS = ("os.urandom", "uuid.uuid4", "torch.rand", "torch.normal", "torch.bernoulli", "torch.multinomial")
_ATOMS = (type(None), bool, int, float, complex, str, bytes, range, np.generic, np.ufunc, types.BuiltinFunctionType)


def is_library(module_name: str | None) -> bool:
    """Whether a module is installed code, which nobody changes while a program runs."""
    if str(module_name).startswith("semnet.") and not str(module_name).startswith("semnet.games"):
        return True
    if module_name == "__main__" or not (module := sys.modules.get(str(module_name))):
        return False
    file = getattr(module, "__file__", None)
    return file.startswith(_LIBRARY_FOLDERS) or module_name == "semnet" if file else module.__spec__ is not None


class Snapshot:
    """Copies values, keeping shared ones shared. Labels and library code are kept as they are."""

    def __init__(self, spaces: Iterable[Space]) -> None:
        labels = [label for space in spaces for label in _labels(space)]
        self._copies: dict[int, Any] = {id(kept): kept for label in labels for kept in (label, type(label))}
        self._originals: list[Any] = []
        self._randomness: dict[int, str] = {}
        self._found = ""
        self._own_package = ""

    def function(self, function: Any) -> tuple[Any, str]:
        """The copy of a node's function, and the name of a source of randomness that it reaches, or ""."""
        self._found = ""
        self._own_package = str(getattr(function, "__module__", "")).partition(".")[0]
        if isinstance(function, types.FunctionType) and id(function) not in self._copies:
            self._function(function)
        return self.value(function), self._found

    def value(self, value: Any) -> Any:
        """The copy of any value."""
        self._found = self._found or _random_source(value) or self._randomness.get(id(value), "")
        if isinstance(value, _ATOMS):
            return value
        if id(value) not in self._copies:
            self._remember(value, self._copy(value))
        return self._copies[id(value)]

    def _remember(self, original: Any, duplicate: Any) -> Any:
        self._originals.append(original)
        self._copies[id(original)] = duplicate
        return duplicate

    def _is_users(self, module_name: str | None) -> bool:
        own = self._own_package not in ("semnet", "functools", "builtins", "numpy", "scipy")
        return not is_library(module_name) or (own and str(module_name).partition(".")[0] == self._own_package)

    def _copy(self, value: Any) -> Any:
        if isinstance(value, types.FunctionType):
            return self._function(value) if self._is_users(value.__globals__.get("__name__")) else value
        if isinstance(value, types.MethodType):
            return types.MethodType(self.value(value.__func__), self.value(value.__self__))
        if isinstance(value, functools.partial):
            return functools.partial(self.value(value.func), *self.value(value.args), **self.value(value.keywords))
        if isinstance(value, functools._lru_cache_wrapper):
            return functools.lru_cache(**value.cache_parameters())(self.value(value.__wrapped__))
        if isinstance(value, staticmethod | classmethod):
            return type(value)(self.value(value.__func__))
        if isinstance(value, property):
            return property(self.value(value.fget), value.fset, value.fdel)
        if isinstance(value, types.ModuleType):
            return _copy_of_module(value) if self._is_users(value.__name__) else value
        if isinstance(value, type):
            return self._class(value)
        if isinstance(value, tuple):
            entries = [self.value(entry) for entry in value]
            return (
                value
                if all(a is b for a, b in zip(entries, value, strict=True))
                else tuple.__new__(type(value), entries)
            )
        if type(value) is list:
            self._remember(value, duplicate := []).extend(self.value(entry) for entry in value)
            return duplicate
        if type(value) is dict:
            self._remember(value, mapping := {}).update({key: self.value(entry) for key, entry in value.items()})
            return mapping
        return self._object(value)

    def _function(self, function: types.FunctionType) -> types.FunctionType:
        outer, self._found = self._found, ""
        code, cells = function.__code__, function.__closure__ or ()
        scope = {key: function.__globals__[key] for key in ("__builtins__", "__name__", "__package__", "__spec__")
                 if key in function.__globals__}  # fmt: skip
        scope = self._copies.setdefault(id(function.__globals__), scope)
        new_cells = tuple(self._copies.setdefault(id(cell), types.CellType()) for cell in cells)
        duplicate = self._remember(function, types.FunctionType(code, scope, function.__name__, None, new_cells))
        duplicate.__defaults__ = self.value(function.__defaults__)
        duplicate.__kwdefaults__ = self.value(function.__kwdefaults__)
        duplicate.__dict__.update(self.value(function.__dict__))
        reached = dict(zip(code.co_freevars, cells, strict=True))
        for cell, new_cell in zip(cells, new_cells, strict=True):
            if is_filled(cell):
                new_cell.cell_contents = self.value(cell.cell_contents)
        for how, name, *attributes in references(code):
            if how == "LOAD_GLOBAL" and name in function.__globals__:
                scope[name] = self.value(function.__globals__[name])
                self._follow(function.__globals__[name], attributes)
            elif how == "LOAD_DEREF" and name in reached and is_filled(reached[name]):
                self._follow(reached[name].cell_contents, attributes)
            elif how == "IMPORT_NAME":
                self._found = self._found or _random_name(".".join([name, *attributes]))
            if attributes and attributes[-1] == "rvs":
                self._found = self._found or f"{'.'.join([name, *attributes])}"
        if self._found:
            self._randomness[id(function)] = self._found
        self._found = outer or self._found
        return duplicate

    def _follow(self, owner: Any, attributes: list[str]) -> None:
        """Copy the attributes that code reads from a module, such as `settings.limits.high`."""
        for attribute in attributes:
            if not isinstance(owner, types.ModuleType):
                return
            self._found = self._found or _random_name(f"{owner.__name__}.{attribute}")
            if attribute not in vars(owner):
                return
            if (duplicate := self.value(owner)) is not owner:
                setattr(duplicate, attribute, self.value(vars(owner)[attribute]))
            owner = vars(owner)[attribute]

    def _class(self, kind: type) -> type:
        if type(kind) is not type or issubclass(kind, tuple | BaseException) or not self._is_users(kind.__module__):
            return kind
        if "__slots__" in vars(kind) or (dataclasses.is_dataclass(kind) and kind.__hash__ is not None):
            return kind  # Its instances may be keys, which would not equal those of a copy.
        duplicate = type(kind.__name__, tuple(map(self.value, kind.__bases__)), {"__module__": kind.__module__})
        self._remember(kind, duplicate)
        for name, member in list(vars(kind).items()):
            if name not in ("__dict__", "__weakref__"):
                setattr(duplicate, name, member if name.startswith("__dataclass") else self.value(member))
        return duplicate

    def _object(self, value: Any) -> Any:
        kind = type(value)
        plain = (
            kind.__module__.startswith("semnet.") or kind is types.SimpleNamespace or self._is_users(kind.__module__)
        )
        if isinstance(value, Space) or type(kind).__module__ == "enum":
            return value
        try:
            if not (plain and hasattr(value, "__dict__")) or isinstance(value, dict | list | set):
                return copy.deepcopy(value, dict(self._copies) if plain else None)
            duplicate = self._remember(value, copy.copy(value))
        except Exception:
            return value  # A handle on something outside Python, such as a file or a lock, has no copy.
        vars(duplicate).update({name: self.value(entry) for name, entry in vars(value).items()})
        if (copied_kind := self.value(kind)) is not kind:
            object.__setattr__(duplicate, "__class__", copied_kind)
        return duplicate


def _copy_of_module(module: types.ModuleType) -> types.ModuleType:
    """A module with the same bindings, which later assignments to the original do not reach."""
    duplicate = types.ModuleType(module.__name__)
    vars(duplicate).update(vars(module))
    return duplicate


def is_filled(cell: types.CellType) -> bool:
    try:
        cell.cell_contents  # noqa: B018
    except ValueError:
        return False
    return True


def _labels(space: Any) -> Iterator[Any]:
    if isinstance(space, Finite):
        yield from space.labels
    elif isinstance(space, Product | OrNone):
        for part in set(space.parts) if isinstance(space, Product) else [space.inner]:
            yield from _labels(part)


@functools.lru_cache(maxsize=4096)
def references(code: types.CodeType) -> list[list[str]]:
    """Each global, closure variable or import in code and its inner functions, with the attributes read from it."""
    chains: list[list[str]] = []
    chain: list[str] = []
    for instruction in dis.get_instructions(code):
        if instruction.opname in ("LOAD_GLOBAL", "LOAD_DEREF", "IMPORT_NAME") or "LOAD_FAST" in instruction.opname:
            chains.append(chain := [instruction.opname, str(instruction.argval)])
        elif instruction.opname in ("LOAD_ATTR", "LOAD_METHOD", "IMPORT_FROM"):
            if not chain:
                chains.append(chain := ["", "(...)"])
            chain.append(instruction.argval)
        elif instruction.opname != "EXTENDED_ARG":
            chain = []
    inner = [constant for constant in code.co_consts if isinstance(constant, types.CodeType)]
    return chains + [chain for constant in inner for chain in references(constant)]


def _random_name(dotted: str) -> str:
    within = any(dotted == module or dotted.startswith(f"{module}.") for module in _RANDOM_MODULES)
    return dotted if within or dotted.startswith(_RANDOM_FUNCTIONS) else ""


def _random_source(value: Any) -> str:
    if isinstance(value, types.ModuleType):
        return _random_name(value.__name__)
    if isinstance(value, random.Random):
        return "random.Random"
    owner = getattr(value, "__self__", None) if callable(value) else None
    if owner is not None and not isinstance(owner, types.ModuleType):
        return _random_source(owner)
    named = value if callable(value) and hasattr(value, "__name__") else type(value)
    return _random_name(f"{getattr(named, '__module__', '')}.{named.__name__}")
