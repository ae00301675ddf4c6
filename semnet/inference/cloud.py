"""The hidden states that agree with the evidence under one hypothesis, for many episodes at once."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from semnet.compiler.kernel import padded
from semnet.engine.rules import BEFORE_PLAY
from semnet.engine.stage import EPISODE, STAGE
from semnet.inference.kernels import MAX_BRANCHES, Kernels

_COLUMNS_AT_ONCE = 2**13


class _States(NamedTuple):
    """A column of `codes` for each state, in order of group. The weights of a group add up to 1."""

    codes: np.ndarray
    group: np.ndarray
    weight: np.ndarray

    def take(self, chosen: np.ndarray | slice) -> _States:
        return _States(self.codes[:, chosen], self.group[chosen], self.weight[chosen])


class Cloud:
    """A group is one episode with one combination of the values that are drawn once, and `episodes` has its number.

    While they are few, all hidden states are listed and the filter is the forward algorithm. After that it samples.
    Particles take their random numbers from their episode, so that all hypotheses share their noise.
    """

    def __init__(self, kernels: Kernels, episodes: np.ndarray, particles: int, key: int, exact: bool) -> None:
        self.kernels, self.episodes, self.particles, self.key, self.exact = kernels, episodes, particles, key, exact
        self.log_evidence, self.densities = np.zeros((2, groups := len(episodes)))
        self.missed = np.zeros(groups, dtype=np.intp)
        """For a group that is ruled out, 1 + the position in `kernels.observed` of a cause, or 0."""
        self._states = _States(np.zeros((len(kernels.carried), groups)), np.arange(groups), np.ones(groups))

    def keep(self, groups: np.ndarray) -> None:
        """Follow only the groups that are flagged, from now on."""
        if not (kept := groups[self._states.group]).all():
            self._states = self._states.take(kept)

    def advance(self, stage: int, seen: Mapping[str, np.ndarray], offsets: np.ndarray, counts: np.ndarray) -> None:
        """Take in the codes `[slot, group]` of one stage. Each group has a uniform offset and a count of particles."""
        states, kernels = self._states, self.kernels
        if not len(states.group):
            return
        starts = _starts(states.group)
        groups, sizes = states.group[starts], np.diff(starts, append=len(states.group))
        given = {name: np.vstack([~np.isnan(codes[0]), np.nan_to_num(codes)]) for name, codes in seen.items()}
        hidden = [n for n in kernels.random[stage == BEFORE_PLAY] if n not in given or not given[n][0, groups].all()]
        branches = math.prod(kernels.layout.game.space(n).size if n in kernels.given else math.inf for n in hidden)
        self.exact &= bool(branches * sizes.max() <= MAX_BRANCHES)
        widths = sizes * branches if self.exact else counts[groups]
        cuts = [*starts[_starts(widths.cumsum() // _COLUMNS_AT_ONCE)].tolist(), len(states.group)]
        parts = []
        for part in map(states.take, map(slice, cuts, cuts[1:], strict=False)):
            if self.exact:
                parts.append(_merged(self._play(stage, *self._branched(part, hidden, given), given)))
            else:
                parts.append(self._play(stage, self._resampled(part, offsets, counts), {}, given))
        self._states = _States(*(np.concatenate(arrays, axis=-1) for arrays in zip(*parts, strict=True)))

    def _branched(
        self, states: _States, hidden: Sequence[str], given: Mapping[str, np.ndarray]
    ) -> tuple[_States, dict[str, np.ndarray]]:
        """A copy of each state for each combination of hidden values, and those values as if they were seen."""
        parents, values = np.arange(len(states.group)), dict[str, np.ndarray]()
        for name in hidden:
            space = self.kernels.layout.game.space(name)
            table = np.array([[1, *space.encode(value)] for value in space.values()], dtype=float).T
            known = given[name][:, states.group[parents]] if name in given else np.zeros((len(table), len(parents)))
            source, position = np.nonzero((known[0, :, None] == 0) | (np.arange(table.shape[1]) == 0))
            parents, values = parents[source], {other: codes[:, source] for other, codes in values.items()}
            values[name] = np.where(known[0, source], known[:, source], table[:, position])
        return states.take(parents), values

    def _resampled(self, states: _States, offsets: np.ndarray, counts: np.ndarray) -> _States:
        """Systematic resampling, to each group's count."""
        starts = _starts(states.group)
        sizes, shares = np.diff(starts, append=len(states.group)), states.weight.cumsum()
        shares -= (shares - states.weight)[starts].repeat(sizes)
        wanted = counts[groups := states.group[starts]]
        most = wanted.repeat(sizes)
        reached = np.minimum(shares * most + offsets[groups].repeat(sizes), most).astype(np.intp)
        reached[starts + sizes - 1] = wanted
        reached += (wanted.cumsum() - wanted).repeat(sizes)
        parents = np.arange(len(reached)).repeat(np.diff(reached, prepend=0))
        return _States(states.codes.take(parents, axis=1), groups.repeat(wanted), (1 / wanted).repeat(wanted))

    def _play(
        self, stage: int, states: _States, values: Mapping[str, np.ndarray], given: Mapping[str, np.ndarray]
    ) -> _States:
        rows, group, layout = self.kernels, states.group, self.kernels.layout
        whole = layout.workspace.array("state", layout.height, padded(count := len(group)))
        whole[:, count:] = 0
        whole[STAGE, count:] = layout.game.horizon
        state, starts = whole[:, :count], _starts(group)
        sizes, groups = np.diff(starts, append=count), group[starts]
        state[rows.carried] = states.codes
        state[EPISODE] = (self.episodes[groups] * self.particles - starts).repeat(sizes) + np.arange(count)
        if stage == BEFORE_PLAY and not self.exact:
            state[rows.origin] = state[EPISODE]
        if rows.sight.transparent:
            state[STAGE] = max(stage, 0)
        state[rows.log_weight] = np.where(state[STAGE] < layout.game.horizon, 0, -np.inf)
        state[rows.densities] = state[rows.missed] = 0
        for name, span in rows.given.items():
            shown = given[name][:, groups].repeat(sizes, axis=1) if name in given else 0
            state[span.start : span.stop] = values.get(name, shown)
        rows.programs[stage == BEFORE_PLAY].run(whole, 1, self.key)
        weight = self._weigh(state, states.weight, groups, starts, sizes)
        played = _States(state[rows.carried], group, weight)
        lost = np.isinf(self.log_evidence[groups]).any()
        return played.take(weight > 0) if self.exact or lost else played

    def _weigh(
        self, state: np.ndarray, before: np.ndarray, groups: np.ndarray, starts: np.ndarray, sizes: np.ndarray
    ) -> np.ndarray:
        """Add the stage's likelihood to each group's evidence, and give the new weights. A mass outweighs a density."""
        rows = self.kernels
        logs = state[rows.log_weight] + np.log(before) if self.exact else state[rows.log_weight]
        densities = np.where(logs > -np.inf, state[rows.densities], np.inf)
        lost = np.isinf(fewest := np.minimum.reduceat(densities, starts))
        logs[densities > fewest.repeat(sizes)] = -np.inf
        peak = np.where(lost, 0, np.maximum.reduceat(logs, starts))
        weight = np.exp(logs - peak.repeat(sizes))
        total = np.where(lost, 1, np.add.reduceat(weight, starts))
        gain = peak + np.log(total if self.exact else total / sizes)
        self.log_evidence[groups] += np.where(lost, -np.inf, gain)
        self.densities[groups] += np.where(lost, 0, fewest)
        if lost.any():
            self.missed[groups[lost]] = np.maximum.reduceat(state[rows.missed], starts)[lost]
        return weight / total.repeat(sizes)


def _starts(ordered: np.ndarray) -> np.ndarray:
    """Where each run of equal numbers begins."""
    return np.flatnonzero(np.concatenate([[True], ordered[1:] != ordered[:-1]]))


def _merged(states: _States) -> _States:
    """The states, with the equal ones of a group as one."""
    if len(states.group) <= 1 or (states.group[1:] != states.group[:-1]).all():
        return states
    states = states.take(np.lexsort([*states.codes, states.group]))
    differs = (states.codes[:, 1:] != states.codes[:, :-1]).any(axis=0) | (states.group[1:] != states.group[:-1])
    firsts = np.flatnonzero(np.concatenate([[True], differs]))
    return states.take(firsts)._replace(weight=np.add.reduceat(states.weight, firsts))
