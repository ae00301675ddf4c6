"""A small network on batches: its outputs, and weighted least squares by Adam (Kingma and Ba 2015)."""

import ctypes
import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from semnet.compiler import native
from semnet.compiler.codes import Codec
from semnet.compiler.kernel import Kernel, Workspace, padded
from semnet.compiler.numbers import FLOAT, Number
from semnet.compiler.writer import INT, POINTER, SINGLE, Value, Writer
from semnet.policies import Network

LANES = 16
BATCH = 64
MOMENTUM, MEMORY = 0.9, 0.99

_Entry = ctypes.CFUNCTYPE(ctypes.c_int64, *[ctypes.c_void_p] * 8, ctypes.c_int64)
_TINY = 1e-12
"""Added to gradients, so that those of idle units never decay into the slow subnormal range."""


def widened(outputs: int) -> int:
    """The width of the last layer that holds so many outputs."""
    return -(-outputs // LANES) * LANES


class Forward:
    """A network's outputs for inputs with a column per sample, by the code that policies play with."""

    def __init__(self, network: Network) -> None:
        tracer, self._workspace = Codec().tracer, Workspace()
        inputs, self._outputs = network.sizes[0], network.sizes[-1]
        results = tracer.call(network, tuple(Number(tracer.graph.input(row), FLOAT) for row in range(inputs)))
        self._kernel = Kernel(
            {inputs + row: result.op for row, result in enumerate(results)}, (), tracer.graph.false, ()
        )

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        """The result lasts until the next call."""
        rows, count = inputs.shape
        state = self._workspace.array("state", rows + self._outputs, padded(count))
        state[:rows, :count], state[:rows, count:] = inputs, 0
        self._kernel.run(state, 1, 0, lambda number, codes: codes)
        return state[rows:, :count]


class Regression:
    """Trains the weights of a `Network` whose layers have multiples of `LANES` units.

    Only the first `outputs` of the last layer count. If `centred`, errors are measured from their weighted mean in
    each row, so that only differences between outputs are learned.
    """

    def __init__(self, sizes: tuple[int, ...], outputs: int, centred: bool, weights: np.ndarray) -> None:
        self.sizes, self.weights, self.steps = sizes, weights, 0
        self._moments = np.zeros((2, len(weights)), dtype=np.float32)
        self._native = native.load(
            ("regression", sizes, outputs, centred), lambda: _Trainer(sizes, outputs, centred).write()
        )
        self._entry = _Entry(self._native.address)

    def run(
        self, inputs: np.ndarray, targets: np.ndarray, emphasis: np.ndarray, starts: np.ndarray, rates: np.ndarray
    ) -> None:
        """Take a step of each rate, on the `BATCH` rows from each start. `emphasis` weighs each squared error."""
        count, wide = len(inputs), self.sizes[-1]
        assert (inputs.shape, targets.shape, emphasis.shape) == ((count, self.sizes[0]), (count, wide), (count, wide))
        assert all(a.dtype == np.float32 and a.flags.c_contiguous for a in (inputs, targets, emphasis, self.weights))
        assert len(starts) == len(rates) > 0 and starts.min() >= 0 and starts.max() + BATCH <= count
        taken = self.steps + np.arange(1, len(rates) + 1)
        rates = (rates * np.sqrt(1 - MEMORY**taken) / (1 - MOMENTUM**taken)).astype(np.float32)
        arrays = (self.weights, *self._moments, inputs, targets, emphasis, starts.astype(np.int64), rates)
        self._entry(*[array.ctypes.data for array in arrays], len(rates))
        self.steps += len(rates)


class _Trainer:
    def __init__(self, sizes: tuple[int, ...], outputs: int, centred: bool) -> None:
        self.w = Writer(LANES, *[POINTER] * 8, INT)
        self.weights, self.first, self.second, self.inputs, self.targets, self.emphasis = self.w.function.args[:6]
        self.sizes, self.outputs, self.centred = sizes, outputs, centred
        self.layers = list(itertools.pairwise(sizes))
        self.places = [0, *itertools.accumulate((before + 1) * after for before, after in self.layers)]

    def write(self) -> Any:
        self.w.repeat(self.w.function.args[8], self._step)
        self.w.ret(INT(0))
        return self.w.module

    def _scalars(self, base: Value, width: int) -> Callable[[Any, Any], Value]:
        return lambda row, column: self.w.read(base, SINGLE, self.w.offset((row, width), (column, 1)))

    def _vectors(self, base: Value, width: int) -> Callable[[Any, Any], Value]:
        return lambda row, column: self.w.read_vector(base, SINGLE, self.w.offset((row, width), (column, LANES)))

    def _put(self, value: Value, base: Value, width: int, row: Any, column: Any) -> None:
        self.w.write(value, base, self.w.offset((row, width), (column, LANES)))

    def _step(self, step: Value) -> None:
        w = self.w
        start, rate = w.read(w.function.args[6], INT, step), w.spread(w.read(w.function.args[7], SINGLE, step))
        signals = [w.at(self.inputs, SINGLE, w.offset((start, self.sizes[0])))]
        for depth in range(len(self.layers)):
            signals.append(self._forward(depth, signals[-1]))
        errors = signals.pop()
        w.repeat(BATCH, lambda row: self._weigh(errors, row, w.add(start, row)))
        for depth in reversed(range(len(self.layers))):
            earlier = self._backward(depth, signals[depth], errors) if depth else None
            self._descend(depth, signals[depth], errors, rate)
            errors = earlier

    def _forward(self, depth: int, signal: Value) -> Value:
        w, (before, after) = self.w, self.layers[depth]
        result, matrix = (
            w.scratch(SINGLE, BATCH * after),
            self._vectors(w.at(self.weights, SINGLE, self.places[depth]), after),
        )

        def finish(row: Value, column: Value, total: Value) -> None:
            total = w.fadd(total, matrix(before, column))
            self._put(w.rectified(total) if depth + 1 < len(self.layers) else total, result, after, row, column)

        w.product((BATCH, before, after // LANES), self._scalars(signal, before), matrix, finish)
        return result

    def _weigh(self, outputs: Value, row: Value, sample: Value) -> None:
        """Replace a row of outputs with the derivatives of its loss."""
        w, wide = self.w, self.sizes[-1]
        columns = range(wide // LANES)
        emphasis = [self._vectors(self.emphasis, wide)(sample, column) for column in columns]
        errors = [
            w.fsub(self._vectors(outputs, wide)(row, c), self._vectors(self.targets, wide)(sample, c)) for c in columns
        ]
        if self.centred:
            mean = w.fdiv(self._sum(list(map(w.fmul, emphasis, errors, strict=True)), 0.0), self._sum(emphasis, _TINY))
            errors = [w.fsub(error, w.spread(mean)) for error in errors]
        for column in columns:
            self._put(w.fmul(emphasis[column], errors[column]), outputs, wide, row, column)

    def _sum(self, vectors: list[Value], start: float) -> Value:
        total = SINGLE(start)
        for vector in vectors:
            total = self.w.external(f"llvm.vector.reduce.fadd.v{LANES}f32", SINGLE, total, vector)
            total.fastmath.add("reassoc")
        return total

    def _backward(self, depth: int, signal: Value, errors: Value) -> Value:
        w, (before, after) = self.w, self.layers[depth]
        used = after if depth + 1 < len(self.layers) else self.outputs
        matrix = self._scalars(w.at(self.weights, SINGLE, self.places[depth]), after)
        turned, result = w.scratch(SINGLE, used * before), w.scratch(SINGLE, BATCH * before)

        def turn(unit: Value, block: Value) -> None:
            for k in (w.offset((block, LANES), (lane, 1)) for lane in range(LANES)):
                w.write(matrix(k, unit), turned, w.offset((unit, before), (k, 1)))

        def finish(row: Value, column: Value, total: Value) -> None:
            active = w.fcmp_ordered(">", self._vectors(signal, before)(row, column), total.type(None))
            self._put(w.select(active, total, total.type(None)), result, before, row, column)

        w.repeat(used, lambda unit: w.repeat(before // LANES, lambda block: turn(unit, block)))
        w.product((BATCH, used, before // LANES), self._scalars(errors, after), self._vectors(turned, before), finish)
        return result

    def _descend(self, depth: int, signal: Value, errors: Value, rate: Value) -> None:
        w, (before, after) = self.w, self.layers[depth]
        gradient, inputs = w.scratch(SINGLE, (before + 1) * after), self._scalars(signal, before)
        for top, rows, left in (
            (0, before, lambda unit, row: inputs(row, unit)),
            (before, 1, lambda unit, row: SINGLE(1)),
        ):
            part = w.at(gradient, SINGLE, top * after)
            w.product(
                (rows, BATCH, after // LANES),
                left,
                self._vectors(errors, after),
                lambda row, column, total, part=part: self._put(total, part, after, row, column),  # type: ignore[misc]
            )
        w.repeat((before + 1) * after // LANES, lambda at: self._adam(gradient, self.places[depth], at, rate))

    def _adam(self, gradients: Value, place: int, index: Value, rate: Value) -> None:
        w = self.w
        at = w.offset((index, LANES), (place, 1))
        gradient = w.fadd(w.read_vector(gradients, SINGLE, w.offset((index, LANES))), w.filled(SINGLE, _TINY))

        def blended(base: Value, kept: float, new: Value) -> Value:
            old = w.fmul(w.read_vector(base, SINGLE, at), w.filled(SINGLE, kept))
            w.write(value := w.intrinsic("fmuladd", new, w.filled(SINGLE, 1 - kept), old), base, at)
            return value

        mean, square = blended(self.first, MOMENTUM, gradient), blended(self.second, MEMORY, w.fmul(gradient, gradient))
        change = w.fdiv(w.fmul(rate, mean), w.fadd(w.intrinsic("sqrt", square), w.filled(SINGLE, 1e-6)))
        w.write(w.fsub(w.read_vector(self.weights, SINGLE, at), change), self.weights, at)
