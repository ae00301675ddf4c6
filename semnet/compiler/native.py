"""Machine code for this processor, from LLVM, kept in memory and on disk."""

import contextlib
import functools
import hashlib
import os
import threading
from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import llvmlite
import llvmlite.binding as llvm
import platformdirs

ENTRY = "entry"
"""The name of the function that a module exports."""

_KEPT_IN_MEMORY, _KEPT_ON_DISK = 256, 2000
_OPTIMISED_LINES = 120_000
"""Beyond this LLVM's optimiser, whose time grows faster than the code does, is left out."""
_lock = threading.Lock()
_loaded: OrderedDict[str, Native] = OrderedDict()


@dataclass(frozen=True)
class Native:
    """A loaded function. Its code lives as long as `engine` does."""

    address: int
    engine: Any


def cache_folder() -> Path:
    return Path(os.environ.get("SEMNET_CACHE") or platformdirs.user_cache_dir("semnet"))


@functools.cache
def processor() -> tuple[str, str]:
    """The name and the features of this machine's processor."""
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()


@functools.cache
def _toolchain() -> bytes:
    sources = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    return hashlib.sha256(repr((llvmlite.__version__, llvm.get_process_triple())).encode() + sources).digest()


def _machine(effort: int = 2) -> Any:
    name, features = processor()
    target = llvm.Target.from_triple(llvm.get_process_triple())
    return target.create_target_machine(cpu=name, features=features, opt=effort, jit=True)


def load(description: object, write: Callable[[], Any]) -> Native:
    """The code of the LLVM module that `write` returns. `description` must determine that module.

    Nothing else of the user's is in the key, and so the cache cannot go stale.
    """
    key = hashlib.sha256(_toolchain() + repr((processor(), description)).encode()).hexdigest()
    with _lock:
        if key not in _loaded:
            engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), _machine())
            engine.add_object_file(llvm.ObjectFileRef.from_data(_object_code(cache_folder() / f"{key}.kernel", write)))
            engine.finalize_object()
            _loaded[key] = Native(engine.get_function_address(ENTRY), engine)
            if len(_loaded) > _KEPT_IN_MEMORY:
                _loaded.popitem(last=False)
        _loaded.move_to_end(key)
        return _loaded[key]


def _seal(path: Path, code: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + code).digest()


def _object_code(path: Path, write: Callable[[], Any]) -> bytes:
    """The cached code if it is whole, or else new code. A cache that cannot be used only costs time."""
    with contextlib.suppress(OSError):
        stored = path.read_bytes()
        if _seal(path, stored[32:]) == stored[:32]:
            return stored[32:]
    module = llvm.parse_assembly(text := str(write()))
    module.verify()
    code = _machine(2 if text.count("\n") <= _OPTIMISED_LINES else 0).emit_object(module)
    with contextlib.suppress(OSError):
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.write_bytes(_seal(path, code) + code)
        if len(kernels := list(path.parent.glob("*.kernel"))) > _KEPT_ON_DISK:
            for old in sorted(kernels, key=os.path.getmtime)[: _KEPT_ON_DISK // 2]:
                old.unlink()
    return code
