"""Digests of Python values that are the same in every process, covering code and all that it reaches."""

import copyreg
import dataclasses
import enum
import functools
import hashlib
import importlib
import random
import sys
import types
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from semnet.model.snapshot import is_filled, is_library, references

_STABLE_PACKAGES = ("numpy", "scipy", "semnet")
"""Their functions keep their meaning from one version to the next. Any other library's version is digested."""

_BOOKKEEPING = {
    "__abstractmethods__", "__annotations__", "__dataclass_fields__", "__dataclass_params__", "__dict__", "__doc__",
    "__firstlineno__", "__module__", "__orig_bases__", "__parameters__", "__slotnames__", "__weakref__", "_abc_impl",
    "_value2member_map_", "__annotate_func__", "__annotations_cache__", "__annotate__", "__classdictcell__",
    "__static_attributes__",
}  # fmt: skip


class Opaque(Exception):
    """A value whose state cannot be read, such as an open file or a lock."""


def digest(value: Any) -> str:
    """A digest that changes whenever the value, or any code or data that it reaches, does."""
    return _Walk(behaviour=True).run(value)


def changes_with_python(value: Any) -> bool | None:
    """Whether a value's digest is another in each version of Python. With a class of the user's, it may be."""
    (walk := _Walk(behaviour=True)).run(value)
    parts = [part for part, _ in walk.seen.values()]
    if any(isinstance(part, types.CodeType) for part in parts):
        return True
    return None if any(isinstance(part, type) and not _library_name(part) for part in parts) else False


def label_key(label: Any) -> str:
    """What identifies a label: its repr where that is sound, and else a digest that ignores its class's methods."""
    label = label.item() if isinstance(label, np.generic) else label
    if label is None or type(label) in (bool, int, float, str, bytes):
        return ascii(label)
    if type(label) is tuple:
        return f"({', '.join(map(label_key, label))}{',' * (len(label) == 1)})"
    if isinstance(label, enum.Enum) and label.name:
        return f"{type(label).__name__}.{label.name}"
    return f"<{type(label).__name__} {_Walk(behaviour=False).run(label)}>"


class _Walk:
    def __init__(self, behaviour: bool) -> None:
        self._behaviour = behaviour
        self.seen: dict[int, tuple[Any, str]] = {}
        self._depth = 0

    def run(self, value: Any) -> str:
        try:
            return _hash(self._of(value).encode())
        except RecursionError:
            raise Opaque("a value that is nested too deeply") from None

    def _of(self, value: Any) -> str:
        if type(value) in (int, float):
            return hex(value) if type(value) is int else repr(value)
        if value is None or type(value) in (bool, complex, str, bytes):
            return ascii(value)
        if id(value) not in self.seen:
            self.seen[id(value)] = value, f"<the enclosing value at depth {self._depth}>"
            self._depth += 1
            self.seen[id(value)] = value, _hash(" ".join(map(self._of, self._parts(value))).encode())
            self._depth -= 1
        return self.seen[id(value)][1]

    def _parts(self, value: Any) -> Iterator[Any]:
        if name := _library_name(value):
            yield from ("library", name, _version(name) if self._behaviour else None)
        elif type(value) in (tuple, list):
            yield from (type(value), *value)
        elif type(value) in (dict, types.MappingProxyType):
            yield from (dict, *(part for item in value.items() for part in item))
        elif isinstance(value, set | frozenset):
            yield from (type(value), *sorted(_Walk(behaviour=False).run(member) for member in value))
            yield from sorted({type(member) for member in value}, key=lambda kind: kind.__name__)
        elif type(value) is np.ndarray and not value.dtype.hasobject:
            yield from ("array", str(value.dtype), value.shape, _hash(value.tobytes()))
        elif isinstance(value, types.FunctionType):
            yield from _function_parts(value)
        elif isinstance(value, types.CodeType):
            yield from ("code", value.co_code, value.co_exceptiontable, value.co_consts, value.co_names)
            yield from (value.co_varnames, value.co_freevars, value.co_argcount, value.co_kwonlyargcount)
        elif isinstance(value, types.MethodType):
            yield from ("method", value.__func__, value.__self__)
        elif isinstance(value, types.ModuleType):
            yield from ("module", {name: entry for name, entry in sorted(vars(value).items()) if name[:2] != "__"})
        elif isinstance(value, type):
            yield from ("class", value.__name__)
            if self._behaviour:
                yield value.__bases__
                yield {name: member for name, member in sorted(vars(value).items()) if name not in _BOOKKEEPING}
        else:
            yield type(value)
            yield from self._state(value)

    def _state(self, value: Any) -> Iterator[Any]:
        if isinstance(value, random.Random | np.random.RandomState | np.random.Generator):
            return  # No node may draw from one, but SciPy's distributions each hold one.
        if isinstance(value, types.MemberDescriptorType | types.GetSetDescriptorType):
            yield value.__name__
        elif isinstance(value, property):
            yield value.fget
        elif isinstance(value, functools.cached_property):
            yield value.func
        elif is_library(type(value).__module__) and hasattr(value, "__wrapped__"):
            yield value.__wrapped__
        elif type(value).__module__.partition(".")[0] == "torch" and hasattr(value, "tolist"):
            yield from (str(value.dtype), value.tolist())  # A tensor's copied state includes its address.
        elif isinstance(value, enum.Enum):
            yield from (value.name, value.value)
        elif dataclasses.is_dataclass(value) and not self._behaviour:
            yield from (getattr(value, field.name) for field in dataclasses.fields(value) if field.compare)
        else:
            yield from _reduced(value)


def _reduced(value: Any) -> Iterator[Any]:
    """An object's state as it would be copied, less what its cached properties have added."""
    kind = type(value)
    reducer: Any = copyreg.dispatch_table.get(kind)
    try:
        reduced = reducer(value) if reducer else value.__reduce_ex__(4)
    except Exception:
        raise Opaque(f"an object of the type {kind.__name__}") from None
    if isinstance(reduced, str):
        yield reduced
        return
    maker, arguments, *rest = reduced
    state, *contents = rest or [None]
    if type(state) is dict:
        cached = [name for name in state if isinstance(getattr(kind, str(name), None), functools.cached_property)]
        state = {name: entry for name, entry in state.items() if name not in cached} or None
    yield from (maker, arguments, state)
    yield from (list(items) for items in contents[:2] if items is not None)


def _function_parts(function: types.FunctionType) -> Iterator[Any]:
    code = function.__code__
    cells = zip(code.co_freevars, function.__closure__ or (), strict=True)
    scopes = {"LOAD_GLOBAL": function.__globals__, "LOAD_DEREF": {n: c.cell_contents for n, c in cells if is_filled(c)}}
    yield from ("function", code, function.__defaults__, function.__kwdefaults__, function.__dict__)
    for how, name, *attributes in references(code):
        if how == "IMPORT_NAME":
            yield _imported(name)
        elif name in scopes.get(how, ()):
            yield _followed(scopes[how], name, attributes)


def _followed(scope: Mapping[str, Any], name: str, attributes: list[str]) -> Any:
    """What `settings.limits.high` stands for, as far as it leads through modules."""
    value = scope[name]
    for attribute in attributes:
        if not isinstance(value, types.ModuleType) or _library_name(value) or attribute not in vars(value):
            break
        value = vars(value)[attribute]
    return value


def _imported(name: str) -> types.ModuleType:
    try:
        return importlib.import_module(name)
    except ImportError, ValueError:
        raise Opaque(f"an import of {name!r} inside a function") from None


def _library_name(value: Any) -> str | None:
    """The dotted name under which installed code offers this very object."""
    if isinstance(value, types.ModuleType):
        module, name = value.__name__, ""
    elif callable(value) and isinstance(getattr(value, "__qualname__", None), str):
        module, name = str(getattr(value, "__module__", "")), value.__qualname__
    else:
        return None
    if module.startswith("semnet.games") or not is_library(module):
        return None
    found = functools.reduce(lambda owner, part: getattr(owner, part, None), name.split("."), sys.modules.get(module))
    built_in = isinstance(value, type) and module == "builtins"  # Such as the type of methods, which has no name there.
    return f"{module}.{name}" if found is value or built_in or not name else None


def _version(dotted: str) -> str | None:
    package = dotted.partition(".")[0]
    if package in sys.stdlib_module_names:  # Asking for a version that is not there may warn.
        return str(getattr(sys.modules.get(package), "__dict__", {}).get("__version__"))
    return None if package in _STABLE_PACKAGES else str(getattr(sys.modules.get(package), "__version__", None))


def _hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]
