"""Run a function as machine code and as plain Python on many inputs, and require that they agree."""

import enum
import functools
import inspect
import itertools
import math
import operator
import warnings
from typing import NamedTuple

import numpy as np

import semnet as sn
from semnet.compiler.bounds import Bounds
from semnet.compiler.kernel import Kernel, padded
from semnet.engine.routes import Router
from semnet.engine.rules import Rule
from semnet.errors import Location
from semnet.model.spaces import OrNone


class Colour(enum.Enum):
    RED = 1
    BLUE = 2


class Effort(enum.IntEnum):
    LOW = 1
    HIGH = 3


def _listed(space):
    return space, list(space.values())


_REALS = (sn.Real(), [0.0, 1.0, -1.0, 0.5, -2.5, 0.3, 3.0, 7.25])
_EDGES = (sn.Real(), [*_REALS[1], -0.0, 1.5, 2.675, 1e-300, 5e-324, -1e308, 1e308, 2.0**53, 710.0, 1e16, -1e-17])
_INTS = (sn.Integer(-4, 9), [-4, -1, 0, 1, 2, 3, 9])
_WIDE = (sn.Integer(), [0, 1, -1, 2, -7, 63, 64, 2**31, 2**52 + 1, 2**53 - 1, 1 - 2**53])
_VECTORS = (sn.Vector(3), [np.array(v) for v in ([0.0, 0, 0], [1.0, -2, 0.5], [3.0, 3, -1], [0.25, 7, 2])])
INPUTS = {
    "x": _REALS, "y": _REALS, "e": _EDGES, "f": _EDGES, "i": _INTS, "j": _INTS, "m": _WIDE, "n": _WIDE,
    "v": _VECTORS, "w": _VECTORS, "k": _listed(sn.Integer(0, 2)), "b": _listed(sn.Finite(False, True)),
    "c": _listed(sn.Finite(False, True)), "s": _listed(sn.Finite("up", "down", None)),
    "colour": _listed(sn.Finite(Colour)), "effort": _listed(sn.Finite(Effort)),
    "cell": _listed(sn.Finite((0, 0), (0, 1), (2, 1))), "pair": _listed(sn.Vector(2, sn.Integer(0, 2))),
    "maybe": (OrNone(sn.Real()), [None, 0.0, 2.5]),
}  # fmt: skip
"""An argument's name gives its space and the values that are tried."""

_SCOPE = {"math": math, "np": np, "operator": operator, "functools": functools, "itertools": itertools, "sn": sn,
          "Colour": Colour, "Effort": Effort}  # fmt: skip


class Comparison(NamedTuple):
    """`replayed` is the share of the inputs that Python answers without error but the kernel hands back."""

    route: str
    reason: str
    replayed: float = 1.0


def function_of(source, **scope):
    """A function from an expression, or from lines that return. Its arguments are the `INPUTS` that it reads."""
    body = source if "return" in source else f"return {source}"
    scope |= _SCOPE

    def define(names):
        exec(f"def function({', '.join(names)}):\n " + body.replace("\n", "\n "), scope)
        return scope["function"]

    def read(code):
        return {*code.co_names, *(name for inner in filter(inspect.iscode, code.co_consts) for name in read(inner))}

    return define(sorted(read(define([]).__code__) & INPUTS.keys()))


def _space_of(results):
    if results and all(isinstance(r, tuple | list) or np.ndim(r) for r in results):
        length = len(results[0])
        return sn.Product(*[_space_of([r[at] for r in results if len(r) == length]) for at in range(length)])
    if any(r is None or isinstance(r, str | Colour) for r in results):
        return sn.Finite(list(dict.fromkeys(results)))
    return sn.Real()


def _attempt(function, *args):
    try:
        return function(*args)
    except Exception as error:
        return error


@functools.cache
def _router():
    net = sn.Net()
    net.chance(sn.Real(), name="noise")(lambda: sn.Normal())
    return Router(net.iterate(1), "compiled")


def compare(function, tolerance=1e-12):
    """Every answer of the kernel must be Python's. Where Python raises, the kernel must raise its fault flag."""
    inputs = {name: INPUTS[name][0] for name in inspect.signature(function).parameters}
    rows = list(itertools.product(*(INPUTS[name][1] for name in inputs)))
    given = [sn.Product(*inputs.values()).encode(row) for row in rows]
    with warnings.catch_warnings(action="ignore"):
        results = [_attempt(function, *sn.Product(*inputs.values()).decode(codes)) for codes in given]
        space = _space_of([result for result in results if not isinstance(result, Exception)])
        fragment = _router().fragment(Rule("function", "", Location("", 0), function, inputs, space))
    assert "the compiler failed" not in fragment.route.reason, fragment.route.reason
    if fragment.route.kind != "compiled":
        return Comparison(*fragment.route)
    *found, faults = _run(fragment, given)
    expected = [result if isinstance(result, Exception) else _attempt(space.encode, result) for result in results]
    sound = np.array([not isinstance(codes, Exception) for codes in expected])
    for at in np.flatnonzero(faults == 0):
        codes = [column[at] for column in found]
        agree = sound[at] and all(
            math.isclose(a, b, rel_tol=tolerance, abs_tol=tolerance) for a, b in zip(codes, expected[at], strict=True)
        )
        assert agree, f"for {dict(zip(inputs, rows[at], strict=True))} Python gives {results[at]!r}, not {codes}"
    return Comparison(*fragment.route, faults[sound].mean() if sound.any() else 0.0)


def _run(fragment, given):
    """The codes of the result, and then the fault flag, each as an array over the inputs."""
    *results, fault = fragment.results
    graph, slots = fault.graph, sn.Product(*fragment.rule.inputs.values()).slots
    bounds = Bounds(graph)
    bounds.assume(map(graph.input, range(len(slots))), slots)
    flag = fault.choose(1, 0) if bounds.may_hold(fault) else graph.constant(0)
    state = np.zeros((len(slots) + 1, padded(len(given))))
    state[:-1, : len(given)] = np.transpose(given)
    records = np.empty((1, len(results) + 1, state.shape[1]))
    Kernel({len(slots): flag}, [*results, flag], graph.false, []).run(state, 1, 0, None, records)
    return records[0, :, : len(given)]
