"""A torch network of action values, fitted to SARSA targets. It uses none of torch's global random state."""

import itertools
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import torch

from semnet.errors import SolverError
from semnet.policies import Network
from semnet.solvers.experience import Experience

_TORCH = threading.Lock()


@contextmanager
def _on_one_thread() -> Iterator[None]:
    """Hold torch to one thread, then restore its setting.

    On matrices this small more threads are far slower, and their number would change the order of sums.
    """
    with _TORCH:
        before = torch.get_num_threads()
        torch.set_num_threads(1)
        try:
            yield
        finally:
            torch.set_num_threads(before)


def sarsa_targets(rewards: np.ndarray, chosen: np.ndarray, continues: np.ndarray, discount: float) -> np.ndarray:
    """r + discount Q(s', a'), with the action that was in fact taken next (Sutton and Barto 1998, section 6.4)."""
    return rewards + discount * np.where(continues, np.roll(chosen, -1), 0.0)


class QFunction:
    """A perceptron whose inputs and rewards are scaled by a first sample of play."""

    @_on_one_thread()
    def __init__(
        self, sample: Experience, widths: Sequence[int], learning_rate: float, discount: float, rng: np.random.Generator
    ) -> None:
        self._discount, self._rng = discount, rng
        self._shift, self._scale = sample.inputs.mean(axis=0), 1 / _spread(sample.inputs)
        self._reward_unit = float(np.sqrt(np.mean(sample.rewards**2))) or 1.0
        self._layers = []
        for inputs, outputs in itertools.pairwise((sample.inputs.shape[1], *widths)):
            bound = max(inputs, 1) ** -0.5
            matrix, bias = rng.uniform(-bound, bound, (inputs, outputs)), rng.uniform(-bound, bound, outputs)
            self._layers.append((_tensor(matrix).requires_grad_(), _tensor(bias).requires_grad_()))
        self._optimiser = torch.optim.Adam([part for layer in self._layers for part in layer], learning_rate)

    @_on_one_thread()
    def fit(self, sample: Experience, batch_size: int) -> None:
        """One pass over an epoch's steps, towards targets from the network that played them."""
        inputs, actions = _tensor((sample.inputs - self._shift) * self._scale), torch.from_numpy(sample.actions)
        with torch.no_grad():
            chosen = self._values(inputs, actions).numpy()
        targets = _tensor(sarsa_targets(sample.rewards / self._reward_unit, chosen, sample.continues, self._discount))
        with torch.enable_grad():
            for rows in torch.from_numpy(self._rng.permutation(len(targets))).split(batch_size):
                self._optimiser.zero_grad()
                (self._values(inputs[rows], actions[rows]) - targets[rows]).square().mean().backward()
                self._optimiser.step()

    def network(self) -> Network:
        """A copy of the network as it now is, which the engine can play."""
        layers = [(matrix.detach().numpy(), bias.detach().numpy()) for matrix, bias in self._layers]
        network = Network.of(layers, self._shift, self._scale)
        if not np.isfinite(network.weights).all():
            raise SolverError("the Q-network diverged. Lower learning_rate= or discount=.")
        return network

    def _values(self, signal: torch.Tensor, actions: torch.Tensor) -> torch.Tensor:
        for depth, (matrix, bias) in enumerate(self._layers):
            signal = torch.addmm(bias, signal.relu() if depth else signal, matrix)
        return signal.gather(1, actions[:, None])[:, 0]


def _spread(inputs: np.ndarray) -> np.ndarray:
    """Each column's standard deviation, or 1 where it is constant up to rounding."""
    spread = inputs.std(axis=0)
    return np.where(spread > 1e-9 * np.abs(inputs).max(axis=0), spread, 1.0)


def _tensor(array: np.ndarray) -> torch.Tensor:
    """A copy in memory that torch has aligned, since BLAS may round differently at other alignments."""
    return torch.from_numpy(np.ascontiguousarray(array, dtype=np.float32)).clone()
