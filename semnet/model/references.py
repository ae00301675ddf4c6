"""What a piece of code refers to by name, and whether it is the user's or a library's."""

import annotationlib
import dis
import functools
import inspect
import os
import site
import sys
import sysconfig
import types
from collections.abc import Iterator
from typing import Any

_LIBRARY_FOLDERS = tuple(
    os.path.join(folder, "")
    for folder in (sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages())
)
_NEVER_USERS = frozenset({"semnet", "numpy", "scipy", *sys.stdlib_module_names})


def is_library(module_name: str | None) -> bool:
    """Whether a module is installed code, which nobody changes while a program runs."""
    name = str(module_name)
    if name.partition(".")[0] == "semnet":
        return not name.startswith("semnet.games")
    if name == "__main__" or not (module := sys.modules.get(name)):
        return False
    if file := getattr(module, "__file__", None):
        return file.startswith(_LIBRARY_FOLDERS)
    if folders := getattr(module, "__path__", None):
        return all(folder.startswith(_LIBRARY_FOLDERS) for folder in folders)
    return getattr(module, "__spec__", None) is not None


class Ownership:
    """Tells the user's code from libraries. A package that holds a node's function is the user's, installed or not."""

    def __init__(self) -> None:
        self._packages: set[str] = set()

    def claim(self, function: Any) -> None:
        if isinstance(function, types.FunctionType | types.MethodType):
            self._packages |= {str(function.__module__).partition(".")[0]} - _NEVER_USERS

    def owns_module(self, name: str | None) -> bool:
        return str(name).partition(".")[0] in self._packages or not is_library(name)

    def owns_class(self, kind: type) -> bool:
        if any(_is_written_in_c(member, kind) for member in vars(kind).values()):
            return False
        # A class made by exec() in a bare namespace claims one of these modules, which do not hold it.
        if kind.__module__ in ("builtins", "abc") and "__module__" in vars(kind):
            return getattr(sys.modules[kind.__module__], kind.__name__, None) is not kind
        return self.owns_module(kind.__module__)


def _is_written_in_c(member: Any, kind: type) -> bool:
    if isinstance(member, types.WrapperDescriptorType | types.MethodDescriptorType):
        return member.__objclass__ is kind
    return isinstance(member, types.BuiltinFunctionType) and member.__self__ is kind


@functools.lru_cache(maxsize=4096)
def references(code: types.CodeType) -> list[list[str]]:
    """Each global, closure variable or import in code and its inner functions, with the attributes read from it.

    `np.random.rand` gives `["LOAD_GLOBAL", "np", "random", "rand"]`. The other kinds are LOAD_DEREF and IMPORT_NAME.
    """
    chains: list[list[str]] = []
    imported: dict[str, list[str]] = {}
    chain: list[str] = []
    for instruction in dis.get_instructions(code):
        operation, name = instruction.opname.replace("LOAD_NAME", "LOAD_GLOBAL"), instruction.argval
        if operation in ("LOAD_GLOBAL", "LOAD_DEREF", "IMPORT_NAME"):
            chains.append(chain := [operation, name])
        elif operation == "LOAD_ATTR":
            chain.append(name)
        elif operation == "IMPORT_FROM":
            chains.append(chain := [*chains[-1][:2], name])
        elif operation.startswith("LOAD_FAST") and name in imported:
            chains.append(chain := list(imported[name]))
        elif operation != "EXTENDED_ARG":
            if operation == "STORE_FAST" and chain[:1] == ["IMPORT_NAME"]:
                imported[name] = chain
            chain = []
    inner = [constant for constant in code.co_consts if isinstance(constant, types.CodeType)]
    return chains + [chain for constant in inner for chain in references(constant)]


def words(code: Any) -> Iterator[str]:
    """Every global, attribute and string in code and its inner functions."""
    if isinstance(code, str):
        yield code
    elif isinstance(code, tuple | types.CodeType):
        for part in code if isinstance(code, tuple) else (code.co_names, code.co_consts):
            yield from words(part)


def signature_of(function: Any) -> inspect.Signature:
    """A function's signature, even if its annotations name what is imported only for type checkers."""
    return inspect.signature(function, annotation_format=annotationlib.Format.FORWARDREF)


def closure(function: types.FunctionType) -> dict[str, Any]:
    """The closure variables of a function that have a value."""
    cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
    return {name: cell.cell_contents for name, cell in cells if is_filled(cell)}


def is_filled(cell: types.CellType) -> bool:
    try:
        cell.cell_contents  # noqa: B018
    except ValueError:
        return False
    return True
