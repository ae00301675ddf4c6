"""Calls and attributes in traced code: what is followed into, what Python runs at once, and what is refused."""

import dataclasses
import enum
import functools
import inspect
import itertools
import os
import sys
import types
from collections.abc import Callable, Hashable, Iterator
from typing import Any

import numpy as np

from semnet.compiler import arrays, containers, iteration, library, numpy_library, operations
from semnet.compiler.bytecode import Frame
from semnet.compiler.numbers import is_scalar
from semnet.compiler.paths import Deferred, Unsupported
from semnet.compiler.values import UNBOUND, Array, Builtin, Cases, Closure, Heap, Stream
from semnet.model.references import signature_of
from semnet.model.snapshot import is_library

MAX_STEPS, MAX_OPS, MAX_DEPTH = 400_000, 40_000, 40

_MODELS = library.MODELS | iteration.MODELS | numpy_library.MODELS
_PURE_MODULES = {"cmath", "decimal", "fractions", "itertools", "math", "numpy", "scipy", "statistics"}
_OPAQUE = {*_PURE_MODULES, *sys.stdlib_module_names, "pandas", "torch"}
_PURE_BUILTINS = {bin, chr, complex, format, frozenset, getattr, hasattr, hex, ord, repr, slice, str, type}
_IMMUTABLE = (str, bytes, tuple, frozenset, range, int, float, np.generic)
_TAKE_ITERATORS = {"fmean", "fromiter", "fsum", "join", "mean", "median", *vars(itertools)} - {"repeat"}
_READING_METHODS = {"copy", "count", "get", "index", "items", "keys", "values", "union", "intersection", "difference"}


class Tracer(Heap):
    """Runs one function on symbols. `models` replaces chosen functions by ones that take the tracer first."""

    def __init__(self, models: dict[Any, Callable[..., Any]] | None = None) -> None:
        super().__init__()
        self.models = models or {}
        self._steps = self._depth = 0
        self._tables: dict[int, tuple[np.ndarray, np.ndarray]] = {}

    def count_step(self) -> None:
        self._steps += 1
        if self._steps > MAX_STEPS or len(self.graph.ops) > MAX_OPS:
            raise Unsupported("it is too long once its loops are unrolled")

    def flat(self, array: np.ndarray) -> np.ndarray:
        """An array as the flat float64 table that a gather reads. One that is already such is not copied."""
        return self._tables.setdefault(id(array), (array, np.ascontiguousarray(array, dtype=float).ravel()))[1]

    def describe(self, value: Any) -> str:
        names = {"Number": "a number", "Cases": "a label", "Array": "an array", "Stream": "an iterator"}
        return names.get(type(value).__name__, f"a {type(value).__name__}")

    def blame(self, error: Unsupported, code: types.CodeType, line: int | None) -> None:
        """Add to an error the innermost line of the user's that it passed through."""
        if len(error.args) == 1 and not code.co_filename.startswith(_OWN_FOLDER):
            error.args += (f"{os.path.basename(code.co_filename)}:{line}",)

    def known_call(self, function: Callable[..., Any], /, *args: Any, **keywords: Any) -> Any:
        """Let Python call a function without side effects on arguments that must all be known."""
        given = [*args, *keywords.values()]
        if not all(map(self.is_known, given)):
            raise Unsupported(f"it calls {getattr(function, '__name__', function)} on values that vary")
        values = [arrays.plain(value) for value in given]
        with np.errstate(all="ignore"):
            result = operations.natively(
                function, *values[: len(args)], **dict(zip(keywords, values[len(args) :], strict=True))
            )
        if type(result) is np.ndarray and result.flags.writeable and numpy_library.makes_arrays(function, given):
            small = result.dtype.type in arrays.DTYPES and 0 < result.size <= numpy_library.MAX_MUTABLE and result.ndim
            return arrays.new(self, result) if small else result
        if is_scalar(result) or (type(result) is np.ndarray and result.flags.writeable):
            return result
        for value in given:
            self.freeze_parts(value)
            if type(value) is Array:  # The result may be a view of its copy, which later stores would miss.
                self.births.pop(id(value.owner), None)
        if isinstance(result, Iterator):
            return Stream(containers.listed(result), frozenset(self.changeable(*given)), len(self.writes))
        return result

    def call(self, function: Any, /, *args: Any, **keywords: Any) -> Any:
        self.count_step()
        kind = type(function)
        if kind is Cases:
            return self.per_case(lambda option: self.call(option, *args, **keywords), function)
        if kind is Builtin:
            return function.run(*args, **keywords)
        if kind is Closure:
            return self._enter(function, args, keywords)
        if kind is types.MethodType:
            return self.call(function.__func__, function.__self__, *args, **keywords)
        if kind is functools.partial:
            return self.call(function.func, *function.args, *args, **function.keywords | keywords)
        if kind is functools._lru_cache_wrapper:
            containers.require_hashable(self, (*args, *keywords.values()))
            return self.call(function.__wrapped__, *args, **keywords)
        if model := self._model(function):
            return self._modelled(model, function, *args, **keywords)
        if isinstance(function, type) and (issubclass(function, tuple) or dataclasses.is_dataclass(function)):
            return self._construct(function, args, keywords)
        if kind is types.FunctionType and _is_followed(function.__globals__.get("__name__")):
            parts = (function.__defaults__ or (), function.__kwdefaults__, function.__closure__ or ())
            return self._enter(Closure(function.__code__, function.__globals__, *parts), args, keywords)
        if not isinstance(function, type) and _is_followed(kind.__module__) and callable(function):
            return self.call(kind.__call__, function, *args, **keywords)
        return self._plain_call(function, args, keywords)

    def _model(self, function: Any) -> Callable[..., Any] | None:
        if not isinstance(function, Hashable) or id(function) in self.holders:
            return None
        return self.models.get(function) or _MODELS.get(function)

    def _modelled(self, model: Callable[..., Any], function: Any, /, *args: Any, **keywords: Any) -> Any:
        """Call a model, or the function that it stands for if it does not take these arguments."""
        if not _takes(model, len(args), tuple(keywords)):
            return self._plain_call(function, args, keywords)
        return model(self, *args, **keywords)

    def _plain_call(self, function: Any, args: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        if not _is_pure(function):
            name = getattr(function, "__qualname__", type(function).__qualname__)
            raise Unsupported(f"it calls {name}, which the compiler does not know")
        if function is frozenset or getattr(function, "__name__", "") in _TAKE_ITERATORS:
            args = tuple(self.own(containers.items(self, arg)) if type(arg) is Stream else arg for arg in args)
        return self.per_case(lambda *chosen: self.known_call(function, *chosen, **keywords), *args)

    def _construct(self, kind: type, args: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        """A named tuple or a dataclass, whose generated constructor only stores what it is given."""
        if issubclass(kind, tuple):
            stores = "_fields" in vars(kind) and kind.__bases__ == (tuple,)
        else:
            code = getattr(vars(kind).get("__init__"), "__code__", None)
            generated = code is not None and code.co_qualname.startswith("__create_fn__")
            stores = generated and not hasattr(kind, "__post_init__") and _is_ordinary(kind)
        if not stores:
            if not _is_followed(kind.__module__):
                raise Unsupported(f"it makes a {kind.__name__}")
            return self.per_case(lambda *chosen: self.known_call(kind, *chosen, **keywords), *args)
        made = operations.natively(kind, *args, **keywords)
        given = (*args, *keywords.values())
        if not issubclass(kind, tuple) and (not self.is_known(given) or self.changeable(*given)):
            self.holders[id(made)] = made
        return made

    def _enter(self, function: Closure, args: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        if self._depth >= MAX_DEPTH:
            raise Unsupported("its calls nest too deeply")
        if function.code.co_flags & (inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR):
            raise Unsupported("it calls an async function")
        arguments = self._arguments(function, args, dict(keywords))
        self._depth += 1
        try:
            if function.code.co_flags & inspect.CO_GENERATOR:
                return containers.stream(self, lambda: Frame(self, function).run(arguments))
            return Frame(self, function).run(arguments)
        finally:
            self._depth -= 1

    def _arguments(self, function: Closure, args: tuple[Any, ...], keywords: dict[str, Any]) -> list[Any]:
        """The arguments in the order of the code's variables."""
        code, count = function.code, function.code.co_argcount
        names = code.co_varnames[: count + code.co_kwonlyargcount]
        defaults = dict(zip(reversed(names[:count]), reversed(function.defaults), strict=False))
        defaults |= function.keyword_defaults or {}
        found = list(args[:count])
        if len(found) < code.co_posonlyargcount and keywords.keys() & {*names[: code.co_posonlyargcount]}:
            raise Unsupported("it names an argument that is only positional")
        if keywords.keys() & {*names[code.co_posonlyargcount : len(found)]}:
            raise Deferred
        found += [keywords.pop(name, defaults.get(name, UNBOUND)) for name in names[len(found) :]]
        for flag, rest in ((inspect.CO_VARARGS, args[count:]), (inspect.CO_VARKEYWORDS, keywords)):
            if code.co_flags & flag:
                found.append(self.own(rest) if rest is keywords else rest)
            elif rest:
                raise Deferred
        if any(value is UNBOUND for value in found):
            raise Deferred
        return found

    def attribute(self, owner: Any, name: str) -> Any:
        if type(owner) is Cases:
            return self.per_case(lambda option: self.attribute(option, name), owner)
        if type(owner) is Array:
            return numpy_library.attribute(self, owner, name)
        if method := iteration.METHODS.get((type(owner), name)):
            return Builtin(functools.partial(self._modelled, method, None, owner))
        if type(owner) is np.ndarray and name == "dot":
            return Builtin(functools.partial(self.call, np.dot, owner))
        if id(owner) in self.holders or hasattr(type(owner), "_fields"):
            member = getattr(type(owner), name, None)
            if isinstance(member, property):
                return self.call(member.fget, owner)
            if isinstance(member, functools.cached_property) or hasattr(type(owner), "__getattr__"):
                raise Unsupported(f"it reads the computed attribute {name}")
        elif not self.is_known(owner):
            raise Unsupported(f"it reads .{name} of {self.describe(owner)}")
        found = operations.natively(getattr, owner, name)
        if type(found) is types.BuiltinMethodType and isinstance(owner, list | dict | set | tuple):
            return Builtin(functools.partial(self._container_method, owner, name))
        return found

    def _container_method(self, owner: Any, name: str, /, *args: Any, **keywords: Any) -> Any:
        if name not in _READING_METHODS:
            raise Unsupported(f"it calls .{name} of {self.describe(owner)}")
        method = getattr(type(owner), name)
        return self.per_case(lambda *chosen: self.known_call(method, owner, *chosen, **keywords), *args)


_OWN_FOLDER = os.path.join(os.path.dirname(os.path.dirname(__file__)), "")


@functools.cache
def _takes(model: Callable[..., Any], count: int, keywords: tuple[str, ...]) -> bool:
    try:
        signature_of(model).bind(*range(count + 1), **dict.fromkeys(keywords))
    except TypeError:
        return False
    return True


def _is_ordinary(kind: Any) -> bool:
    """Whether making an object of a dataclass, and setting and reading its fields, run none of the user's code."""
    setter = kind.__setattr__ is object.__setattr__ or kind.__dataclass_params__.frozen
    members = [inspect.getattr_static(kind, field.name, None) for field in dataclasses.fields(kind)]
    computed = any(hasattr(member, "__set__") and not inspect.ismemberdescriptor(member) for member in members)
    return (
        setter and not computed and kind.__new__ is object.__new__ and kind.__getattribute__ is object.__getattribute__
    )


def _is_followed(module: str | None) -> bool:
    """Whether code is traced into. The big libraries are not: they inspect the types of their arguments."""
    package = str(module).partition(".")[0]
    return package not in _OPAQUE or not (package == "numpy" or is_library(module))  # Wherever NumPy is installed.


def _is_pure(function: Any) -> bool:
    listed = isinstance(function, Hashable) and (function in _PURE_BUILTINS or function in _MODELS)
    if listed or isinstance(function, np.ufunc | enum.EnumMeta):
        return True
    owner = getattr(function, "__self__", None)
    if owner is not None and not isinstance(owner, types.ModuleType):
        reads_array = type(owner) is np.ndarray and function.__name__ in numpy_library.READING_METHODS
        return reads_array or isinstance(owner, _IMMUTABLE)
    module, name = str(getattr(function, "__module__", "")), str(getattr(function, "__name__", ""))
    touches_files = name.startswith(("load", "save", "from", "genfrom", "memmap", "set"))
    return module.partition(".")[0] in _PURE_MODULES and not touches_files
