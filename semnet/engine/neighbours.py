"""What the members of many worlds read of each other, by sorting. Arrays hold one world after another."""

import numpy as np

from semnet.model.members import Nearest


def totals(values: np.ndarray, groups: np.ndarray | None, size: int, averaged: bool) -> np.ndarray:
    """For each member, the sum or the mean over its group in its world of `size` members.

    >>> totals(np.array([1.0, 2, 4, 8]), None, 2, False)
    array([ 3.,  3., 12., 12.])
    """
    cells = np.arange(len(values)) // size
    if groups is not None:
        cells = np.unique(cells * (groups.max() + 1) + groups, return_inverse=True)[1]
    sums = np.bincount(cells, values)
    return (sums / np.bincount(cells) if averaged else sums)[cells]


class Queue:
    """The members in the order of world, group and position. Of two at one position, the later member is ahead."""

    def __init__(self, positions: np.ndarray, groups: np.ndarray | None, size: int, ring: float | None) -> None:
        if ring and not 0 <= positions.min() <= positions.max() < ring:
            positions = positions % ring
        lanes = np.arange(len(positions))
        worlds = lanes // size
        by_position = np.argsort(positions.reshape(-1, size), axis=1, kind="stable").ravel() + worlds * size
        groups = np.zeros_like(lanes) if groups is None else groups[by_position]
        # A group's worlds lie side by side, so an offset past the last group finds no other world's members.
        keys = groups * len(lanes) + lanes
        order = np.argsort(groups.astype(np.min_scalar_type(groups.max())), kind="stable")
        self._size, self._ring, self._keys, self._members = size, ring, keys[order], by_position[order]
        self._cells, self._positions = self._keys // size, positions[self._members]
        self._places = np.empty_like(lanes)
        self._places[self._members] = lanes
        self._found = {0: lanes}

    def nearest(self, reading: Nearest) -> tuple[np.ndarray, np.ndarray]:
        """For each member, the distance to its neighbour and that neighbour, or else the reach and itself."""
        keys, size, own, offset = self._keys, self._size, self._found[0], reading.offset
        if offset not in self._found:
            self._found[offset] = keys.searchsorted(keys + offset * len(keys))
        at = self._found[offset] + (-1 if reading.behind else int(not offset))
        wanted = self._cells + offset * len(keys) // size
        beyond = np.flatnonzero((self._cells.take(at, mode="clip") != wanted) | (at < 0) | (at == len(keys)))
        cells = wanted[beyond]
        around = (keys.searchsorted((cells + reading.behind) * size) - reading.behind).clip(0, len(keys) - 1)
        at[beyond] = around
        gaps = self._positions - self._positions[at] if reading.behind else self._positions[at] - self._positions
        gaps[beyond] += np.where((self._cells[around] == cells) & (around != beyond), self._ring or np.inf, np.inf)
        at = np.where(gaps > reading.reach, own, at)
        return np.minimum(gaps, reading.reach)[self._places], self._members[at[self._places]]
