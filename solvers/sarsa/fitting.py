"""A network that fits a stream of batches, and scales its own inputs and targets."""

import itertools

import numpy as np

from semnet.compiler.regression import BATCH, Forward, Regression, widened
from semnet.model.spaces import Space
from semnet.policies import Network
from semnet.policies.network import features

_WHITENING, _LEAST_VARIANCE = 0.3, 0.01
"""Inputs are decorrelated only in part, since a direction in which they hardly vary is as often noise as signal."""
_LAST_RATE = 0.15
"""The share of its learning rate with which a batch ends."""
_RESCALING = 0.7
_CUTS = 12
_USUAL_BATCH = 400


def inputs_of(space: Space, codes: np.ndarray) -> np.ndarray:
    """A network's inputs, with a column for each column of codes."""
    return np.array(features(space, list(codes)), dtype=float).reshape(-1, codes.shape[1])


def passes_over(samples: int, usual: float) -> float:
    """The passes that a batch needs, if a small one needs `usual`. A larger one takes more steps, in fewer passes.

    >>> passes_over(100, 12), round(passes_over(400 * 32, 12), 6)
    (12.0, 3.0)
    """
    return max(2, usual * min(1, _USUAL_BATCH / samples) ** 0.4)


def _blank(sizes: tuple[int, ...]) -> Network:
    layers = [(np.zeros(shape), np.zeros(shape[1])) for shape in itertools.pairwise(sizes)]
    return Network.of(layers, np.zeros(sizes[0]), np.ones(sizes[0]))


class Replay:
    """Mixes each batch with a share `recall` of the last mixture, so that what is rarely met is not soon forgotten.

    Batches are arrays with a column per sample, in random order.

    >>> replay = Replay(0.5, np.random.default_rng(0))
    >>> [sorted(replay.mixed(np.full((1, 4), batch))[0][0].tolist()) for batch in (1, 2)]
    [[1, 1, 1, 1], [1, 1, 2, 2, 2, 2]]
    """

    def __init__(self, recall: float, rng: np.random.Generator) -> None:
        self._recall, self._rng = recall, rng
        self._last: tuple[np.ndarray, ...] = ()

    def forget(self) -> None:
        self._last = ()

    def mixed(self, *batch: np.ndarray) -> tuple[np.ndarray, ...]:
        if self._last and (recalled := int(self._recall * self._last[0].shape[1])):
            order = self._rng.permutation(batch[0].shape[1] + recalled)
            pairs = zip(batch, self._last, strict=True)
            batch = tuple(np.hstack([new, old[:, :recalled]]).take(order, axis=1) for new, old in pairs)
        self._last = batch
        return batch


class Fit:
    """`network` takes raw inputs and gives outputs of about unit size. Its arrays change in place.

    Training works on a twin that sees whitened inputs. Arrays have a column per sample.
    """

    def __init__(self, inputs: int, outputs: int, centred: bool, rng: np.random.Generator) -> None:
        width = 32 if inputs <= 16 else 64 if inputs <= 64 else 128
        self.network, self._twin = (_blank((inputs, width, width, count)) for count in (outputs, widened(outputs)))
        self._forward = Forward(self.network)
        self._centred, self._whiten, self._rng = centred, np.eye(inputs), rng
        self.forget()

    def forget(self) -> None:
        """Start from random hidden layers, and outputs of 0."""
        self.network.weights[:] = self._twin.weights[:] = 0
        for matrix, bias in self._twin.layers[:-1]:
            matrix[:], bias[:] = (
                self._rng.normal(0, len(matrix) ** -0.5, matrix.shape),
                self._rng.normal(0, 0.25, len(bias)),
            )
        self._regression = Regression(self._twin.sizes, self.network.sizes[-1], self._centred, self._twin.weights)
        self._centre = self._size = 0.0

    def calibrate(self, inputs: np.ndarray) -> None:
        """Fix how inputs are scaled, from a sample of them."""
        centre, spread = inputs.mean(axis=1), inputs.std(axis=1)
        varies = spread > 1e-9 * np.abs(centre)
        self.network.shift[:] = centre
        self.network.scale[:] = 1 / np.where(varies, spread, np.maximum(np.abs(centre), 1))
        standard = self._standard(inputs)
        variances, axes = np.linalg.eigh(standard.T @ standard / len(standard) + np.diag(~varies))
        self._whiten = axes * (variances.clip(0) + _LEAST_VARIANCE) ** -_WHITENING @ axes.T

    def cells(self, inputs: np.ndarray) -> np.ndarray:
        """Numbers that nearby inputs tend to share: their sides of random planes, each through one of them."""
        heights = (self._rng.normal(size=(_CUTS, len(inputs))) * self.network.scale) @ inputs
        cuts = heights[np.arange(_CUTS), self._rng.integers(inputs.shape[1], size=_CUTS)]
        return (2.0 ** np.arange(_CUTS) @ (heights > cuts[:, None])).astype(np.intp)

    def _standard(self, inputs: np.ndarray) -> np.ndarray:
        return ((inputs - self.network.shift[:, None]) * self.network.scale[:, None]).T

    def update(self, inputs: np.ndarray, targets: np.ndarray, emphasis: np.ndarray, passes: float, rate: float) -> None:
        """Fit a batch, in which `emphasis` weighs the error of each target."""
        outputs, count = targets.shape
        emphasis = emphasis * (count / emphasis.sum())
        centre = 0.0 if self._centred else float((emphasis * targets).sum() / count)
        size = float(np.sqrt((emphasis * (targets - centre) ** 2).sum() / count))
        if size == 0 and self._centred:
            return
        self._rescale(centre, size if size > 1e-12 * abs(centre) else self._size)
        if self._size:
            rows = np.resize(np.arange(count), BATCH) if count < BATCH else slice(None)
            x = (self._standard(inputs) @ self._whiten).astype(np.float32)[rows]
            y, w = np.zeros((2, len(x), self._twin.sizes[-1]), dtype=np.float32)
            y[:, :outputs], w[:, :outputs] = ((targets - centre) / self._size).T[rows], emphasis.T[rows]
            taken = np.arange(max(1, round(passes * len(x) / BATCH))) * BATCH
            starts = (taken + taken // len(x) * 23) % (len(x) - BATCH + 1)  # Each pass cuts other minibatches.
            self._regression.run(x, y, w, starts, rate * (1 - (1 - _LAST_RATE) * taken / max(taken[-1], 1)))
        self._publish()

    def _rescale(self, centre: float, size: float) -> None:
        """Change the targets' units, and the last layer so that its outputs mean the same (van Hasselt et al. 2016)."""
        if self._size:
            size = self._size * (size / self._size) ** _RESCALING
            matrix, bias = self._twin.layers[-1]
            matrix *= self._size / size
            bias[:] = (bias.astype(float) * self._size + (self._centre - centre)) / size
        self._centre, self._size = centre, size

    def _publish(self) -> None:
        (first, _), *_, (matrix, bias) = self.network.layers
        shared = len(self.network.weights) - matrix.size - bias.size
        self.network.weights[:shared] = self._twin.weights[:shared]
        first[:] = self._whiten @ first
        matrix[:], bias[:] = (part[..., : len(bias)] for part in self._twin.layers[-1])

    def export(self, network: Network) -> None:
        """Set the weights of a network like this one, so that it gives what `predict` does."""
        network.weights[:] = self.network.weights
        matrix, bias = network.layers[-1]
        matrix *= self._size
        bias[:] = bias * self._size + self._centre

    def predict(self, inputs: np.ndarray) -> np.ndarray:
        """The outputs in the targets' units."""
        return self._forward(inputs) * self._size + self._centre
