"""A stand-in for CuPy, so that the GPU's code is tested where there is no GPU.

It runs the very LLVM modules that would become PTX, a thread at a time. Its arrays do not mix with NumPy's.
"""

import contextlib
import ctypes
import re
import sys
import types
from pathlib import Path

import numpy as np
import pytest
from llvmlite import ir

from semnet.compiler import native
from semnet.compiler.cuda import card, ptx
from semnet.compiler.writer import INT, INT32, POINTER, Writer


def _bare(value, *, strict=True):
    if isinstance(value, list | tuple):
        return type(value)(_bare(each, strict=strict) for each in value)
    if isinstance(value, range) or (strict and isinstance(value, np.ndarray)):
        raise TypeError(f"CuPy does not take this {type(value).__name__}.")
    return value.held if isinstance(value, Array) else value


def _wrapped(value):
    if isinstance(value, tuple) and value and isinstance(value[0], np.ndarray):
        return tuple(map(_wrapped, value))
    return Array(np.asarray(value)) if isinstance(value, np.ndarray | np.generic) else value


def _called(function, args, keywords):
    if "mode" in keywords or any(isinstance(arg, list) and not any(map(_is_array, arg)) for arg in args[1:]):
        raise TypeError(f"CuPy's {function.__name__} does not take these arguments.")
    return _wrapped(function(*_bare(args), **{name: _bare(value) for name, value in keywords.items()}))


def _is_array(value):
    return isinstance(value, Array)


class Array(np.lib.mixins.NDArrayOperatorsMixin):
    def __init__(self, held):
        self.held = held

    def __array__(self, *args, **keywords):
        raise TypeError("CuPy's arrays do not turn into NumPy's unless asked.")

    def __array_ufunc__(self, ufunc, method, *args, **keywords):
        if "where" in keywords:
            raise TypeError("CuPy's functions take no where=.")
        result = _called(getattr(ufunc, method), args, keywords)
        return keywords["out"][0] if "out" in keywords else result

    def __array_function__(self, function, types, args, keywords):
        return _called(function, args, keywords)

    def __getattr__(self, name):
        if name == "ctypes" or name.startswith("_"):
            raise AttributeError(name)
        found = getattr(self.held, name)
        return (lambda *args, **keywords: _called(found, args, keywords)) if callable(found) else _wrapped(found)

    def __getitem__(self, index):
        return _wrapped(self.held[_bare(index, strict=False)])

    def __setitem__(self, index, value):
        self.held[_bare(index, strict=False)] = _bare(value)

    def __len__(self):
        return len(self.held)

    def __iter__(self):
        return map(_wrapped, self.held)

    def __bool__(self):
        return bool(self.held)

    def __int__(self):
        return int(self.held)

    def __float__(self):
        return float(self.held)


def _for_the_processor(module):
    """Object code whose entry takes the launch's sizes and the addresses of its arguments."""
    kernel, w = module.globals[native.ENTRY], Writer(1, INT, INT, POINTER)
    blocks, threads, addresses = w.function.args
    registers = {name: ir.GlobalVariable(w.module, INT32, name) for name in ("tid", "ntid", "ctaid")}
    for register in registers.values():
        register.initializer, register.storage_class = INT32(0), ""
    args = [w.read(w.read(addresses, POINTER, at), argument.type) for at, argument in enumerate(kernel.args)]
    threads = INT(1) if "barrier" in str(module) else threads  # One thread can do all of a block's shared loops.

    def thread(number):
        values = {"tid": w.urem(number, threads), "ntid": threads, "ctaid": w.udiv(number, threads)}
        for name, value in values.items():
            w.write(w.trunc(value, INT32), registers[name])
        w.external("kernel", ir.VoidType(), *args)

    w.repeat(w.mul(blocks, threads), thread)
    text = str(module).replace(f'@"{native.ENTRY}"', '@"kernel"').replace(ptx.MATHS, "")
    text = re.sub(r'call i32 @"llvm.nvvm.read.ptx.sreg.(\w+).x"\(\)', r'load i32, ptr @"\1"', text)
    text = re.sub(r"(?m)^.*llvm.nvvm.*$", "", text)
    return native._object_code(text + re.sub(r"(?m)^(declare|target).*$", "", str(w.finish())))


class RawModule:
    launches = 0

    def __init__(self, path):
        self._code = native._linked(Path(path).read_bytes())

    def get_function(self, name):
        return self._launch

    def _launch(self, blocks, threads, args):
        RawModule.launches += 1
        assert all(arg.flags.c_contiguous if _is_array(arg) else arg.size == 1 for arg in args)
        values = [np.array(arg.held.ctypes.data if _is_array(arg) else arg) for arg in args]
        addresses = np.array([value.ctypes.data for value in values])
        entry = ctypes.PYFUNCTYPE(*[ctypes.c_int64] * 3, ctypes.c_void_p)(self._code.address)
        entry(*blocks, *threads, addresses.ctypes.data)


def _cupy():
    cupy = types.ModuleType("cupy")
    for name in ("arange", "array", "empty", "full", "ones", "zeros"):
        setattr(cupy, name, lambda *args, name=name, **keywords: Array(getattr(np, name)(*args, **keywords)))
    cupy.asarray = lambda array: array if _is_array(array) else Array(np.array(array))
    cupy.asnumpy = lambda array: np.array(array.held if _is_array(array) else array, order="C")
    cupy.RawModule = RawModule
    return cupy


@contextlib.contextmanager
def emulated():
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(sys.modules, "cupy", _cupy())
        patch.setattr(ptx, "assembled", _for_the_processor)
        patch.setattr(ptx, "TARGET", "emulated")
        card.card.cache_clear()
        try:
            yield
        finally:
            card.card.cache_clear()
