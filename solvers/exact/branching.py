"""Branch and bound over all of a player's policies, random ones included.

A *region* gives each information set a simplex of mixed actions. Its bound lets every state pick its own corner.
"""

from typing import Any, NamedTuple

import numpy as np

from semnet.exact.layers import Layer
from semnet.solvers.exact.problem import Problem

_WORK, _SMALL_WORK = 1e7, 3e8
"""The work allowed in general, and for a search that is small."""
_SMALL_PURE_BITS, _SMALL_MIXED_DIMENSIONS = 24, 4
_BATCH_WORK, _MAX_NUMBERS = 1e6, 2e7
_PROVED = 1e-7
"""A region is dropped if it could gain less than this share of the gap that full information opens."""


class Regions(NamedTuple):
    """`corners[region, set, corner, action]` are probabilities, and `live` says which corners count."""

    corners: np.ndarray
    live: np.ndarray
    bound: np.ndarray

    def at(self, which: np.ndarray) -> Regions:
        return Regions(*(array[which] for array in self))

    def __add__(self, other: Any) -> Regions:
        return Regions(*map(np.concatenate, zip(self, other, strict=True)))


def branch_and_bound(problem: Problem, value: float) -> tuple[np.ndarray | None, float | None]:
    """A behaviour worth more than `value` if one is found, and a bound on the rest: None if nothing is left."""
    sizes, recurs = problem.sets.sizes[problem.own], problem.model.recurring[problem.own]
    small = np.log2(sizes[~recurs]).sum() <= _SMALL_PURE_BITS and (sizes[recurs] - 1).sum() <= _SMALL_MIXED_DIMENSIONS
    allowed, width = _SMALL_WORK if small else _WORK, int(sizes.max())
    layers = problem.model.layers
    work = sum(3 * len(each.source) + (each.player == problem.player) * each.states * width**2 for each in layers)
    if 20 * work > allowed:
        return None, problem.informed
    tree, better = _Tree(problem, width), None
    regions, batch = tree.root(), int(np.clip(_BATCH_WORK / work, 1, 2048))
    margin = max(
        _PROVED * (problem.informed - value) if recurs.any() else 0, 1e-12 * max(abs(value), abs(problem.informed))
    )
    while len(regions.bound) and allowed > 0 and regions.corners.size < _MAX_NUMBERS:
        order = np.argsort(-regions.bound, kind="stable")
        taken, regions = regions.at(order[:batch]), regions.at(order[batch:])
        allowed -= len(taken.bound) * work + 10_000 * len(layers) + regions.corners.size
        children, behaviours, values = tree.split(taken)
        if values.max() > value + margin:
            value, better = float(values.max()), behaviours[:, values.argmax()]
        problem.watch(value)
        regions += children
        regions = regions.at(regions.bound > value + margin)
    return better, float(regions.bound.max()) if len(regions.bound) else None


class _Tree:
    """Arrays of edges or states have a column for each region. A set's actions are padded to `width`."""

    def __init__(self, problem: Problem, width: int) -> None:
        from scipy.sparse import csr_array

        self.problem, sets, self.slots = problem, problem.sets, np.arange(width)
        self.legal = self.slots < sets.sizes[problem.own, None]
        self.recurs, self._place = problem.model.recurring[problem.own], np.cumsum(problem.own) - 1
        self._into = {
            layer: csr_array(
                (np.ones(len(layer.target)), (layer.target, np.arange(len(layer.target)))),
                (layer.size + 1, len(layer.target)),
            )[:-1]
            for layer in dict.fromkeys(problem.model.layers)
        }

    def root(self) -> Regions:
        corners = np.broadcast_to(np.eye(len(self.slots)), (1, *self.legal.shape, len(self.slots)))
        return Regions(corners.copy(), self.legal[None].copy(), np.array([self.problem.informed]))

    def _worth(self, layer: Layer, later: np.ndarray) -> np.ndarray:
        worth = np.vstack([later * layer.discount, np.zeros(later.shape[1])])[layer.target]
        return worth if layer.rewards is None else worth + layer.rewards[self.problem.player, :, None]

    def _relaxed(self, regions: Regions) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each region's bound; and by set, what each corner loses against the states' own choices, and its reach."""
        problem, count = self.problem, len(regions.bound)
        later, chances, losses = np.zeros((0, count)), [], []
        for layer in reversed(problem.model.layers):
            worth, chance = self._worth(layer, later), layer.chance(problem.start)[:, None]
            if layer.player == problem.player:
                sets = self._place[problem.model.sets_of(layer)]
                edges, corners = (
                    np.minimum(layer.starts[:, None] + self.slots, len(worth) - 1),
                    regions.corners[:, sets],
                )
                values = np.einsum("rsca,sar->rsc", corners, worth[edges])
                picked = np.where(regions.live[:, sets], values, -np.inf).argmax(axis=2)[..., None]
                losses.append((sets, np.take_along_axis(values, picked, 2) - values))
                chance = np.take_along_axis(corners, picked[..., None], 2)[:, :, 0][:, self.legal[sets]].T
            chances.append(chance)
            later = np.add.reduceat(worth * chance, layer.starts)
        reach, loss, mass = np.ones((1, count)), np.zeros(regions.live.shape), np.zeros(regions.live.shape[:2])
        for layer in problem.model.layers:
            if layer.player == problem.player:
                sets, lost = losses.pop()
                np.add.at(loss.swapaxes(0, 1), sets, lost.swapaxes(0, 1) * reach[..., None])
                np.add.at(mass.T, sets, reach)
            reach = layer.discount * (self._into[layer] @ (reach[layer.source] * chances.pop()))
        return later[0], np.where(regions.live, loss, np.inf), mass

    def _values(self, behaviours: np.ndarray) -> np.ndarray:
        later = np.zeros((0, behaviours.shape[1]))
        for layer in reversed(self.problem.model.layers):
            chance = layer.weight[:, None] if layer.entry is None else behaviours[layer.entry]
            later = np.add.reduceat(self._worth(layer, later) * chance, layer.starts)
        return later[0]

    def split(self, regions: Regions) -> tuple[Regions, np.ndarray, np.ndarray]:
        """Two halves of each region, cut where its states disagree most; and a behaviour in each, with its value."""
        (corners, live, _), (bound, loss, mass) = regions, self._relaxed(regions)
        best = loss.argmin(axis=2)
        behaviours = np.repeat(self.problem.start[:, None], len(bound), axis=1)
        behaviours[self.problem.mine] = np.take_along_axis(corners, best[..., None, None], 2)[:, :, 0][:, self.legal].T
        values, rows = self._values(behaviours), np.arange(len(bound))
        spans = np.where(
            live[..., None], abs(corners - corners[rows[:, None], np.arange(live.shape[1]), best][:, :, None]), 0
        )
        width = spans.max(axis=(2, 3))
        # Where ties hide the disagreement, any set that is reached and not yet settled will do.
        urgency = loss.min(axis=2) + 1e-6 * (bound - values)[:, None] * mass * width
        chosen = np.where(width > 0, urgency, -np.inf).argmax(axis=1)
        halves = [Regions(corners.copy(), live.copy(), bound) for _ in range(2)]
        simplex, counted, favourite = corners[rows, chosen], live[rows, chosen], best[rows, chosen]
        lengths = ((simplex[:, :, None] - simplex[:, None]) ** 2).sum(axis=3) * counted[:, :, None] * counted[:, None]
        ends = np.divmod(lengths.reshape(len(rows), -1).argmax(axis=1), len(self.slots))
        middle, mixed = (simplex[rows, ends[0]] + simplex[rows, ends[1]]) / 2, self.recurs[chosen]
        alone = self.slots == favourite[:, None]
        for half, end, kept in zip(halves, ends, (alone, counted & ~alone), strict=True):
            half.corners[rows[mixed], chosen[mixed], end[mixed]] = middle[mixed]
            half.live[rows[~mixed], chosen[~mixed]] = kept[~mixed]
        open_ = width.any(axis=1)
        return halves[0].at(open_) + halves[1].at(open_), behaviours, values
