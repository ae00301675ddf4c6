"""The logit branch of a one-shot game, on its payoff array. A step costs a fraction of one on the layers."""

import itertools

import numpy as np
from scipy.linalg import lapack

from semnet.solvers.equilibrium import tracing

MOST_ACTIONS, MOST_CELLS = 600, 20_000_000
_NEGLIGIBLE = -100.0
"""Smaller probabilities would make subnormal products, on which a processor is many times slower."""


def is_dense(payoffs: np.ndarray) -> bool:
    return sum(payoffs.shape[1:]) <= MOST_ACTIONS and len(payoffs) * payoffs.size <= MOST_CELLS


class _Normal:
    """A game in normal form, with payoffs in units of `scale`."""

    def __init__(self, payoffs: np.ndarray) -> None:
        widths = payoffs.shape[1:]
        centred = [table - table.mean(axis=player, keepdims=True) for player, table in enumerate(payoffs)]
        self.size, self.scale = sum(widths), float(np.abs(centred).max()) or 1.0
        owner, ends = np.repeat(np.arange(len(widths)), widths), np.cumsum([0, *widths]).tolist()
        self.together, self.uniform = 1.0 * (owner[:, None] == owner), 1 / np.array(widths)[owner]
        parts = list(itertools.starmap(slice, itertools.pairwise(ends)))
        self._slopes, self._pairs = np.zeros((self.size, self.size)), []
        self._rivals = max(1, len(widths) - 1)
        if len(widths) == 1:
            self._slopes += centred[0][:, None] / self.scale
        for one, other in itertools.permutations(range(len(widths)), 2):
            rest = [player for player in range(len(widths)) if player not in (one, other)]
            table = np.ascontiguousarray(centred[one].transpose(one, other, *rest)) / self.scale
            block = self._slopes[parts[one], parts[other]]
            if rest:
                self._pairs.append((block, table, [(widths[player], parts[player]) for player in reversed(rest)]))
            else:
                block[:] = table

    def values(self, shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each action's expected payoff, and its derivative by each probability."""
        for block, table, rest in self._pairs:
            for width, part in rest:
                table = table.reshape(-1, width).dot(shares[part])
            block[:] = table.reshape(block.shape)
        return self._slopes.dot(shares) / self._rivals, self._slopes


class DenseTracer(tracing.Tracer):
    """The tracer's steps and safeguards, with a corrector of its own."""

    def __init__(self, payoffs: np.ndarray) -> None:
        self._normal = normal = _Normal(payoffs)
        self._play, self._step = normal, tracing._FIRST_STEP  # type: ignore[assignment]
        self._axis, start = np.append(np.zeros(normal.size), 1.0), np.append(np.log(normal.uniform), 0.0)
        self._identity, self._ranks = np.eye(normal.size), np.arange(normal.size + 1)
        self._here = self._correct(start, self._axis, 1 + np.abs(start), 1.0)  # type: ignore[assignment]
        self.trail = [start]

    def _correct(
        self, guess: np.ndarray, normal: np.ndarray, units: np.ndarray, tolerance: float
    ) -> tracing._Place | None:
        game, point, allowed = self._normal, guess.copy(), tracing._LARGEST_CORRECTION
        matrix, right = np.empty((game.size + 1,) * 2), np.zeros((game.size + 1, 2))
        matrix[-1], right[-1, 1], logs = normal, 1.0, point[:-1]
        for attempt in range(tracing._MOST_CORRECTIONS):
            shares = np.exp(np.maximum(logs, _NEGLIGIBLE))
            totals = game.together.dot(shares)
            shares /= totals
            logs -= np.log(totals)
            centring, (values, slopes) = self._identity - game.together * shares, game.values(shares)
            matrix[:-1, :-1] = self._identity - centring.dot(slopes * (point[-1] * shares))
            matrix[:-1, -1] = centring.dot(-values)
            right[:-1, 0] = centring.dot(point[-1] * values - logs)
            factors, pivots, solved, singular = lapack.dgesv(matrix, right)
            size = abs(solved[:, 0] / units).max()
            if singular or not size <= allowed:
                return None
            point += solved[:, 0]
            # Newton's method squares the error, so the point after a change this small is within the tolerance.
            if size <= tolerance or 100 * size * size <= tolerance * allowed:
                flips = np.count_nonzero(pivots != self._ranks) + np.count_nonzero(factors.diagonal() < 0)
                return tracing._Place(
                    point, solved[:, 1] / abs(solved[:, 1] / (1 + abs(point))).max(), -1 if flips % 2 else 1
                )
            allowed = size / (1.4 if attempt else 2)
        return None
