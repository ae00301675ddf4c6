"""Values of spaces to and from their codes, in traced code."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from semnet.compiler import arrays, containers, numbers
from semnet.compiler.graph import Op
from semnet.compiler.numbers import FLOAT, INT, Number, is_scalar
from semnet.compiler.paths import Deferred, Unsupported
from semnet.compiler.tracer import Tracer
from semnet.compiler.values import Array, Cases
from semnet.model.distributions import Distribution, checked_draw, realise
from semnet.model.spaces import LARGEST_INTEGER, Finite, Integer, OrNone, Product, Real, Space, Vector
from semnet.policies.network import Network


class Codec:
    """A tracer that knows spaces. A value that is decoded and then encoded again costs nothing."""

    def __init__(self) -> None:
        models: dict[Any, Callable[..., Any]] = {Network.__call__: _network, Product.rank: _rank, realise: _realise}
        for kind in (Finite, Integer, Real, Product, Vector, OrNone):
            models[kind.encode], models[kind.decode] = self._encode_model, self._decode_model
        self.tracer = Tracer(models)
        self._decoded: dict[int, tuple[Any, Space, Sequence[Op]]] = {}

    def _encode_model(self, tracer: Tracer, space: Space, value: Any) -> tuple[Any, ...]:
        slots = zip(self.encode(space, value), space.slots, strict=True)
        return tuple(Number(op, INT, low, high) if whole else Number(op, FLOAT) for op, (low, high, whole) in slots)

    def _decode_model(self, tracer: Tracer, space: Space, codes: Any) -> Any:
        return self.decode(space, [numbers.lift(tracer, code).real for code in containers.items(tracer, codes)])

    def decode(self, space: Space, codes: Sequence[Op]) -> Any:
        value = self._decode(space, codes)
        if type(value) in (Number, Cases) or (type(value) is tuple and space.finite):
            self._decoded[id(value)] = (value, space, codes)
        return value

    def _decode(self, space: Space, codes: Sequence[Op]) -> Any:
        tracer = self.tracer
        if isinstance(space, Product):
            parts = [self.decode(part, codes[span]) for part, span in zip(space.parts, space.spans, strict=True)]
            is_array = isinstance(space, Vector) and space.is_array
            return arrays.of_scalars(tracer, parts, (len(parts),)) if is_array else tuple(parts)
        if isinstance(space, OrNone):
            return tracer.merge(codes[0].equals(0), None, self.decode(space.inner, codes[1:]))
        low, high, whole = space.slots[0]
        number = Number(codes[0], INT, low, high) if whole else Number(codes[0], FLOAT)
        return containers.among(tracer, number, space.labels) if isinstance(space, Finite) else number

    def encode(self, space: Space, value: Any) -> Sequence[Op]:
        """The codes of a value, deferring the episodes in which it is outside the space."""
        tracer = self.tracer
        _, home, codes = self._decoded.get(id(value), (None, None, ()))
        if home == space:
            return codes
        if type(value) is Cases:
            found = tracer.per_case(lambda option: self._encode_model(tracer, space, option), value)
            return [numbers.lift(tracer, code).real for code in found]
        if tracer.is_known(value):
            return [tracer.graph.constant(code) for code in tracer.known_call(space.encode, value)]
        if isinstance(space, OrNone):
            return [tracer.graph.constant(1), *self.encode(space.inner, value)]
        if isinstance(space, Product):
            if not isinstance(value, tuple | list | Array):
                raise Deferred
            if len(entries := containers.items(tracer, value)) != len(space.parts):
                raise Deferred
            return [op for part, entry in zip(space.parts, entries, strict=True) for op in self.encode(part, entry)]
        return [self._label(space, value) if isinstance(space, Finite) else self._number(space, value)]

    def _number(self, space: Space, value: Any) -> Op:
        if not is_scalar(value):
            raise Deferred
        (low, high, whole), op = space.slots[0], value.real
        if whole and not value.whole:
            self.tracer.defer_if(~op.equals(op.apply("trunc")))
            op += 0.0
        if not (value.whole and low <= value.low and value.high <= high):
            self.tracer.defer_if(~(abs(op) <= high if low == -high else (op >= low) & (op <= high)))
        return op

    def _label(self, space: Finite, value: Any) -> Op:
        tracer, labels = self.tracer, space.labels
        whole = is_scalar(value) and all(type(label) in (int, bool) for label in labels)
        if whole and labels == tuple(range(first := int(labels[0]), first + len(labels))):
            return self._number(Integer(first, first + len(labels) - 1), value) - first
        positions = {label: position for position, label in enumerate(labels)}
        return numbers.lift(tracer, containers.look_up(tracer, positions, value, None)).real


def _rank(tracer: Tracer, space: Product, codes: Any) -> Number:
    """Never a plain int, so that a table that it indexes is read when the code runs, as a learner's must be."""
    if space.size > LARGEST_INTEGER:
        raise Unsupported("it numbers the values of a space that has too many")
    ops = [numbers.lift(tracer, code).real for code in containers.items(tracer, codes)]
    return Number(space.rank(ops) if ops else tracer.graph.constant(0), INT, 0, space.size - 1)


def _network(tracer: Tracer, network: Network, inputs: Any) -> tuple[Number, ...]:
    given = containers.items(tracer, inputs)
    if len(given) != network.sizes[0]:
        raise Unsupported("it gives a network the wrong number of inputs")
    graph = tracer.graph
    held = (network.weights, tracer.flat(network.shift), tracer.flat(network.scale))
    args = [*(graph.make("array", "several", data=a) for a in held), *(numbers.lift(tracer, x).real for x in given)]
    several = graph.make("network", "several", *args, data=network.sizes)
    return tuple(Number(op, frozenset([np.float64])) for op in graph.parts(several, network.sizes[-1]))


def _realise(tracer: Tracer, outcome: Any, uniform: Any) -> Any:
    """Case by case, since a function may return a distribution on one branch and a value on another."""

    def one(option: Any) -> Any:
        return tracer.call(checked_draw, option, uniform) if isinstance(option, Distribution) else option

    return tracer.per_case(one, outcome)
