"""A copy by value of all that a function reaches: globals, closures, helpers, modules, classes and objects."""

import abc
import builtins
import copy
import copyreg
import dataclasses
import enum
import functools
import sys
import types
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from semnet.model.references import Ownership, is_filled, is_library, references, words
from semnet.model.spaces import Finite, OrNone, Product, Space

__all__ = ["ATOMS", "Snapshot", "is_filled", "is_library", "references"]

ATOMS = frozenset({type(None), bool, int, float, complex, str, bytes, range, object})
"""The types whose values hold nothing that could change."""

_KEPT = (np.generic, np.ufunc, enum.Enum, Space, types.CodeType)
_MODULE_HEADER = ("__builtins__", "__name__", "__package__", "__spec__")
_REFLECTION = frozenset({"globals", "eval", "exec", "getattr", "vars", "__dict__"})
_DEEPEST = 200_000


class Snapshot:
    """Copies values, keeping shared ones shared. Labels, their classes and library code are kept as they are.

    `classes` holds the copy of each class. A snapshot that starts from another's makes instances of the same copies.
    """

    def __init__(self, spaces: Iterable[Space], classes: Mapping[type, type] | None = None) -> None:
        self.classes = dict(classes or {})
        self._copies: dict[int, Any] = {id(kind): duplicate for kind, duplicate in self.classes.items()}
        self._copies |= {id(duplicate): duplicate for duplicate in self.classes.values()}
        self._originals: list[Any] = []  # Kept alive, so that no id is used twice.
        self._ownership = Ownership()
        self._words: set[str] = set()
        self._modules: list[tuple[dict[str, Any], dict[str, Any]]] = []
        for space in {id(space): space for space in spaces}.values():
            for label in _labels(space):
                self._copies |= {id(kept): kept for kept in (label, *type(label).__mro__)}

    def function(self, function: Any) -> Any:
        """The copy of a node's function."""
        self._ownership.claim(function)
        return self.value(function)

    def value(self, value: Any) -> Any:
        """The copy of any value."""
        # Linked objects, such as the buses of a power network, nest as deep as they are many.
        limit = sys.getrecursionlimit()
        sys.setrecursionlimit(max(limit, _DEEPEST))
        try:
            duplicate = self._of(value)
            self._fill_modules()
        finally:
            sys.setrecursionlimit(limit)
        return duplicate

    def _of(self, value: Any) -> Any:
        if type(value) in ATOMS:
            return value
        if id(value) not in self._copies:
            try:
                self._remember(value, self._copy(value))
            except Exception:
                self._remember(value, value)  # A handle on something outside Python, such as a lock, has no copy.
        return self._copies[id(value)]

    def _remember(self, original: Any, duplicate: Any) -> Any:
        self._originals.append(original)
        self._copies[id(original)] = duplicate
        return duplicate

    def _copy(self, value: Any) -> Any:
        kind = type(value)
        if kind is getattr(types, "LazyImportType", None):  # Of Python 3.15.
            return self._of(value.resolve())
        if isinstance(value, _KEPT) or hasattr(kind, "__del__"):  # A copy would close the original's resources.
            return value
        if kind is tuple:
            entries = [self._of(entry) for entry in value]
            return value if all(a is b for a, b in zip(entries, value, strict=True)) else tuple(entries)
        if kind is types.FunctionType:
            return self._function(value)
        if kind is types.MethodType:
            return types.MethodType(self._of(value.__func__), self._of(value.__self__))
        if kind is types.BuiltinFunctionType:
            free = isinstance(value.__self__, types.ModuleType | type | None)
            return value if free else getattr(self._of(value.__self__), value.__name__)
        if kind is functools._lru_cache_wrapper and self._ownership.owns_module(value.__module__):
            return functools.lru_cache(**value.cache_parameters())(self._of(value.__wrapped__))
        if kind in (staticmethod, classmethod):
            return kind(self._of(value.__func__))
        if kind is property:
            return property(self._of(value.fget), self._of(value.fset), self._of(value.fdel))
        if kind is types.MappingProxyType:
            return types.MappingProxyType(self._of(dict(value)))
        if isinstance(value, types.ModuleType):
            return self._module(value)
        if isinstance(value, type):
            return self._class(value)
        holds_objects = isinstance(value, np.ndarray) and value.dtype.hasobject
        if hasattr(kind, "__deepcopy__") and not holds_objects and not self._ownership.owns_class(kind):
            return copy.deepcopy(value)
        return self._object(value)

    def _function(self, function: types.FunctionType) -> types.FunctionType:
        """A library's function is copied only if it wraps the user's, and then keeps its real globals."""
        code, original = function.__code__, function.__globals__
        users = self._ownership.owns_module(original.get("__name__"))
        if not users and not ("__wrapped__" in vars(function) and self._ownership.owns_module(function.__module__)):
            return function
        if not users and {"registry", "dispatch"} <= vars(function).keys():
            return self._dispatcher(function)
        self._words.update(words(code))
        header = {key: original[key] for key in _MODULE_HEADER if key in original}
        scope = self._copies.setdefault(id(original), header) if users else original
        imports = [name for how, name, *_ in references(code) if how == "IMPORT_NAME" and users]
        if imports:
            scope["__builtins__"] = {**vars(builtins), "__import__": self._import}
        cells = function.__closure__ or ()
        new_cells = [self._copies.setdefault(id(cell), types.CellType()) for cell in cells]
        duplicate = types.FunctionType(code, scope, function.__name__, None, tuple(new_cells))
        self._remember(function, duplicate)
        duplicate.__module__, duplicate.__qualname__ = function.__module__, function.__qualname__
        duplicate.__defaults__ = self._of(function.__defaults__)
        duplicate.__kwdefaults__ = self._of(function.__kwdefaults__)
        vars(duplicate).update(self._of(vars(function)))
        for cell, new_cell in zip(cells, new_cells, strict=True):
            if is_filled(cell):
                new_cell.cell_contents = self._of(cell.cell_contents)
        for name in imports:
            self._of(sys.modules.get(name))
            self._of(sys.modules.get(name.partition(".")[0]))
        if users:
            read = {name for how, name, *_ in references(code) if how == "LOAD_GLOBAL"}
            for name in list(original) if read & {"globals", "eval", "exec"} else read:
                if name in original and name not in _MODULE_HEADER:
                    scope[name] = self._of(original[name])
        return duplicate

    def _dispatcher(self, function: Any) -> Any:
        """The copy of a `functools.singledispatch` function."""
        duplicate = self._remember(function, functools.singledispatch(function.__wrapped__))
        for kind, implementation in function.registry.items():
            duplicate.register(self._of(kind), self._of(implementation))
        duplicate.__wrapped__ = self._of(function.__wrapped__)
        return duplicate

    def _import(self, *arguments: Any) -> Any:
        module = __import__(*arguments)
        return self._copies.get(id(module), module)

    def _module(self, module: types.ModuleType) -> types.ModuleType:
        if not self._ownership.owns_module(module.__name__):
            return module
        duplicate = types.ModuleType(module.__name__)
        vars(duplicate).update(vars(module))
        self._modules.append((vars(duplicate), {k: v for k, v in vars(module).items() if not k.startswith("__")}))
        return duplicate

    def _fill_modules(self) -> None:
        """Copy the attributes of modules that any copied code names, which may in turn name more."""
        more = True
        while more:
            more = False
            for scope, waiting in self._modules:
                for name in list(waiting) if self._words & _REFLECTION else waiting.keys() & self._words:
                    scope[name], more = self._of(waiting.pop(name)), True

    def _class(self, kind: type) -> type:
        plain = type(kind) in (type, abc.ABCMeta) and not issubclass(kind, BaseException | Space)
        if not plain or not self._ownership.owns_class(kind):
            return kind
        header = {key: vars(kind)[key] for key in ("__module__", "__slots__", "__orig_bases__") if key in vars(kind)}
        bases = tuple([self._of(base) for base in kind.__bases__])
        if id(kind) in self._copies:  # A base refers to it.
            return self._copies[id(kind)]
        duplicate = self._remember(kind, type(kind)(kind.__name__, bases, header | {"__qualname__": kind.__qualname__}))
        made = {"__dict__", "__weakref__", "_abc_impl", *header}
        members = {
            name: member
            for name, member in vars(kind).items()
            if name not in made and not isinstance(member, types.MemberDescriptorType)
        }
        for name, member in members.items():  # Instances among the members need a working class.
            setattr(duplicate, name, member)
        for name, member in members.items():
            if not name.startswith("__dataclass"):
                setattr(duplicate, name, self._of(member))
        self.classes[kind] = duplicate
        return duplicate

    def _object(self, value: Any) -> Any:
        """Rebuild an object by the pickle protocol, from copies of its parts."""
        if isinstance(value, functools.cached_property):
            duplicate: Any = copy.copy(value)
            duplicate.func = self._of(value.func)
            return duplicate
        reducer = copyreg.dispatch_table.get(type(value))
        recipe: Any = reducer(value) if reducer else value.__reduce_ex__(4)
        if isinstance(recipe, str):
            return value
        make, arguments, state, entries, pairs = recipe[:5] + (None,) * (5 - len(recipe))
        arguments = [self._of(argument) for argument in arguments]
        if id(value) in self._copies:  # One of its arguments refers to it.
            return self._copies[id(value)]
        duplicate = self._remember(value, self._of(make)(*arguments))
        if duplicate is value:
            return value
        if state is not None and hasattr(type(duplicate), "__setstate__"):
            duplicate.__setstate__(self._of(state))
        elif state is not None:
            attributes, slots = state if isinstance(state, tuple) else (state, {})
            for name, entry in (attributes or {}).items():
                vars(duplicate)[name] = self._of(entry)
            for name, entry in slots.items():
                object.__setattr__(duplicate, name, self._of(entry))
        for entry in entries or ():
            duplicate.append(self._of(entry))
        for key, entry in pairs or ():
            duplicate[self._of(key)] = self._of(entry)
        return duplicate


def _labels(value: Any) -> Iterator[Any]:
    """The labels of a space, and the parts on which their equality rests."""
    parts: Iterable[Any] = ()
    if isinstance(value, Finite):
        parts = value.labels
    elif isinstance(value, Product | OrNone):
        parts = set(value.parts) if isinstance(value, Product) else [value.inner]
    elif isinstance(value, tuple | frozenset):
        parts = value
    elif dataclasses.is_dataclass(value) and type(value).__eq__ is not object.__eq__:
        parts = [getattr(value, field.name) for field in dataclasses.fields(value) if field.compare]
    if type(value) not in ATOMS:
        yield value
    for part in parts:
        yield from _labels(part)
