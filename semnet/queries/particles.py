"""A particle filter: likelihood weighting with resampling between stages, for many groups of particles at once."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from semnet.engine.routes import Kind
from semnet.engine.rules import BEFORE_PLAY
from semnet.engine.stage import STAGE
from semnet.model import streams
from semnet.model.game import Game
from semnet.policies import Profile
from semnet.queries.evidence import Place
from semnet.queries.weighting import Observed, Weighting


@dataclass
class Filtered:
    """The outcome of a filter. The first axis of each array is the group, except in `codes`."""

    log_evidence: np.ndarray
    """The log of an unbiased estimate of the evidence's probability or density. Minus infinity if no particle fits."""
    densities: np.ndarray
    """How many of the factors of that estimate are densities. Only estimates with equal counts can be compared."""
    weights: np.ndarray
    """`[group, particle]`, with a sum of 1 in each group."""
    effective: np.ndarray
    """The smallest effective number of particles at any stage."""
    codes: dict[Place, np.ndarray]
    """`[slot, group, particle]` along each final particle's own history. NaN if its episode was over by then."""
    lost: dict[int, Place]
    """For each group in which no particle fits, the evidence that most of its last particles missed."""


class ParticleFilter:
    """The filter for one profile. `observed` names all that evidence may ever be given on.

    A group is an independent filter with evidence of its own, such as one episode of a log.

    >>> from semnet.games import tiger
    >>> game = tiger.game()
    >>> heard = {Place("growl", 0): np.array([[0, 1, np.nan]])}  # left, right, nothing
    >>> found = ParticleFilter(game, game.level0(), ["growl"]).run(heard, groups=3, particles=10_000)
    >>> np.exp(found.log_evidence).round(1).tolist()
    [0.5, 0.5, 1.0]
    """

    def __init__(
        self,
        game: Game,
        profile: Profile,
        observed: Iterable[str],
        wanted: Iterable[Place] = (),
        route: Kind | None = None,
    ) -> None:
        self.game, self.wanted = game, tuple(wanted)
        self.weighting = Weighting(game, profile, observed, [place.name for place in self.wanted], route)

    def run(self, evidence: Mapping[Place, object], groups: int, particles: int, seed: int = 0) -> Filtered:
        """Filter evidence: codes `[slot]` for all groups, or `[slot, group]` with NaN where a group has none."""
        given: dict[int, dict[str, np.ndarray]] = {BEFORE_PLAY: {}}
        wanted: dict[int, list[Place]] = {}
        for (name, stage), codes in evidence.items():
            given.setdefault(stage, {})[name] = np.reshape(codes, (len(self.game.space(name).slots), -1))
        for place in self.wanted:
            wanted.setdefault(place.stage, []).append(place)

        def observed(stage: int) -> Observed:
            seen = given.get(stage, {}).items()
            return {name: codes if codes.shape[1] == 1 else codes.repeat(particles, axis=1) for name, codes in seen}

        weighting, key, total = self.weighting, streams.run_key(seed, "filter"), groups * particles
        state = weighting.start(0, total, key, observed(BEFORE_PLAY))
        cloud, now = _Cloud(weighting, state, groups, particles, np.random.default_rng(key)), 0
        for stage in sorted({*given, *wanted}):
            alive, rows = np.ones(total, dtype=bool), weighting.layout.rows
            if stage != BEFORE_PLAY:
                cloud.resample()
                if stage > now:
                    weighting.advance(state, key, {}, stage - now)
                alive, rows, now = state[STAGE, :total] < self.game.horizon, weighting.latest, stage + 1
                weighting.advance(state, key, observed(stage))
            if given.get(stage):
                cloud.weigh(stage)
            if stage in wanted:
                cloud.record({p: np.where(alive, state[rows[p.name], :total], np.nan) for p in wanted[stage]})
            if len(cloud.found.lost) == groups:
                break
        return cloud.finish()


class _Cloud:
    """The weights and the ancestry of the particles in a state."""

    def __init__(
        self, rows: Weighting, state: np.ndarray, groups: int, particles: int, rng: np.random.Generator
    ) -> None:
        self.rows, self.state, self.rng, self.shape = rows, state, rng, (groups, particles)
        self.effective = np.full(groups, float(particles))
        even = np.full(self.shape, 1 / particles)
        self.found = Filtered(np.zeros(groups), np.zeros(groups), even, self.effective.copy(), {}, {})
        self.records: list[dict[Place, np.ndarray]] = []
        self.ancestors: list[np.ndarray] = []
        """For each record, the particle in it from which each particle of the next record descends."""
        self._row(rows.log_weight)[:] -= np.log(particles)

    def _row(self, row: int) -> np.ndarray:
        return self.state[row, : self.shape[0] * self.shape[1]].reshape(self.shape)

    def weigh(self, stage: int) -> None:
        """Move the likelihood of the stage just played from the particles to their group's evidence."""
        found, rows = self.found, self.rows
        logs, densities, missed = self._row(rows.log_weight), self._row(rows.densities), self._row(rows.missed)
        densities[logs == -np.inf] = np.inf
        fewest = densities.min(axis=1, keepdims=True)
        logs[densities > fewest] = -np.inf
        lost = np.isinf(fewest[:, 0])
        for group in np.flatnonzero(lost).tolist():
            commonest = np.bincount(missed[group].astype(int), minlength=2)[1:].argmax()
            found.lost.setdefault(group, Place(rows.observed[commonest], stage))
        logs[lost] = 0
        peak = logs.max(axis=1, keepdims=True)
        found.weights = np.exp(logs - peak)
        total = found.weights.sum(axis=1, keepdims=True)
        found.weights /= total
        logs -= (gain := peak + np.log(total))
        found.log_evidence += np.where(lost, -np.inf, gain[:, 0])
        found.densities += np.where(lost, 0, fewest[:, 0])
        self.effective = 1 / np.einsum("gp,gp->g", found.weights, found.weights)
        found.effective = np.minimum(found.effective, np.where(lost, 0, self.effective))
        densities[:] = missed[:] = 0

    def resample(self) -> None:
        """Systematic resampling, in each group whose effective size is below half of its particles."""
        (groups, particles), weights = self.shape, self.found.weights
        if not (uneven := self.effective < particles / 2).any():
            return
        shares = weights[uneven].cumsum(axis=1)
        reached = (shares / shares[:, -1:] * particles + self.rng.random((groups, 1))[uneven]).astype(np.intp)
        copies = np.ones(self.shape, dtype=np.intp)
        copies[uneven] = np.diff(np.minimum(reached, particles), axis=1, prepend=0)
        parents = np.arange(copies.size).repeat(copies.ravel())
        self.rows.copy(self.state, parents)
        weights[uneven], self.effective[uneven] = 1 / particles, particles
        self._row(self.rows.log_weight)[uneven] = -np.log(particles)
        if self.ancestors:
            self.ancestors[-1] = self.ancestors[-1][parents]

    def record(self, codes: dict[Place, np.ndarray]) -> None:
        self.records.append(codes)
        self.ancestors.append(np.arange(self.found.weights.size))

    def finish(self) -> Filtered:
        line = np.arange(self.found.weights.size)
        while self.records:
            line = self.ancestors.pop()[line]
            self.found.codes |= {p: codes[:, line].reshape(-1, *self.shape) for p, codes in self.records.pop().items()}
        return self.found
