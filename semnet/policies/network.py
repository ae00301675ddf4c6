"""A policy that plays the action which a neural network values most."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from semnet.model.domains import Legal
from semnet.model.spaces import Finite, OrNone, Product, Space
from semnet.policies.base import Policy

MAX_ONE_HOT = 128
"""A space with more labels reaches a network as the binary digits of the label's position."""


def features(space: Space, codes: Sequence[Any]) -> list[Any]:
    """A value's codes as inputs to a network: numbers as they are, and labels as indicators.

    Each code may also be an array, holding that code for many values.
    """
    if isinstance(space, Product):
        parts = zip(space.parts, space.spans, strict=True)
        return [feature for part, span in parts for feature in features(part, codes[span])]
    if isinstance(space, OrNone):
        return [codes[0], *features(space.inner, codes[1:])]
    if isinstance(space, Finite) and len(space.labels) > 2:
        if all(type(label) in (int, float) and abs(label) < math.inf for label in space.labels):
            return [sum([label * (codes[0] == position) for position, label in enumerate(space.labels)])]
        if len(space.labels) <= MAX_ONE_HOT:
            return [1.0 * (codes[0] == position) for position in range(len(space.labels))]
        return [codes[0] // 2**digit % 2 for digit in range(len(space.labels).bit_length())]
    return [codes[0]]


@dataclass(frozen=True, eq=False)
class Network:
    """A perceptron with ReLU between its layers, on inputs that are first shifted and scaled.

    `weights` is float32. For each layer in turn it holds the matrix `[input, output]`, then the biases.
    """

    sizes: tuple[int, ...]
    weights: np.ndarray
    shift: np.ndarray
    scale: np.ndarray

    @classmethod
    def of(cls, layers: Sequence[tuple[np.ndarray, np.ndarray]], shift: np.ndarray, scale: np.ndarray) -> Network:
        """The network with these matrices and biases, whose first layer sees `(input - shift) * scale`."""
        sizes = (layers[0][0].shape[0], *(len(bias) for _, bias in layers))
        weights = np.concatenate([part.ravel() for layer in layers for part in layer]).astype(np.float32)
        return cls(sizes, weights, np.asarray(shift, dtype=float), np.asarray(scale, dtype=float))

    def __post_init__(self) -> None:
        count = sum((inputs + 1) * outputs for inputs, outputs in itertools.pairwise(self.sizes))
        shapes = (self.weights.shape, self.shift.shape, self.scale.shape)
        sound = len(self.sizes) > 1 and self.weights.dtype == np.float32 and self.weights.flags.c_contiguous
        if not sound or shapes != ((count,), self.sizes[:1], self.sizes[:1]):
            raise ValueError(f"The arrays {shapes} do not make a float32 network of the sizes {self.sizes}.")

    @cached_property
    def layers(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """Each layer's matrix and biases, as views of `weights`."""
        found, start = [], 0
        for inputs, outputs in itertools.pairwise(self.sizes):
            block = self.weights[start : start + (inputs + 1) * outputs].reshape(inputs + 1, outputs)
            found.append((block[:-1], block[-1]))
            start += block.size
        return found

    def __call__(self, inputs: Any) -> Any:
        """The outputs for one list of inputs, or for an array with a row of them each."""
        signal = (np.asarray(inputs, dtype=float) - self.shift) * self.scale
        for depth, (matrix, bias) in enumerate(self.layers):
            signal = (np.maximum(signal, 0) if depth else signal) @ matrix + bias
        return signal


def best_position(values: Sequence[float], legal: Legal) -> int:
    """The position of the highest value among the legal actions."""
    chosen, best = 0, -math.inf
    for position, value in enumerate(values):
        if value > best and (legal is None or legal[position]):
            chosen, best = position, value
    return chosen


@dataclass(frozen=True, eq=False, repr=False)
class NetworkPolicy(Policy):
    """Greedy in a network that maps the `features` of an observation to a value for each action."""

    network: Network

    def __post_init__(self) -> None:
        super().__post_init__()
        space = self.domain.observations
        expected = (len(features(space, [slot.low for slot in space.slots])), self.domain.actions.size)
        if (given := (self.network.sizes[0], self.network.sizes[-1])) != expected:
            raise ValueError(f"A network for {self.domain.decision!r} has {expected} inputs and outputs, not {given}.")

    def distribution(self, observation: Sequence[Any], legal: Legal) -> Any:
        space = self.domain.observations
        return self.domain.choices[best_position(self.network(features(space, space.encode(observation))), legal)]
