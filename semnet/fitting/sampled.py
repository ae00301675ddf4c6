"""Integrate out what a log leaves unobserved by the particle filter, with a group of particles for each episode."""

from collections.abc import Iterator

import numpy as np

from semnet.engine.rules import BEFORE_PLAY
from semnet.errors import ModelError, SolverError
from semnet.fitting.evidence import Evidence
from semnet.fitting.factors import Scores
from semnet.model import streams
from semnet.policies import Profile
from semnet.queries.evidence import Place
from semnet.queries.particles import Filtered, ParticleFilter

PARTICLES = 2048
MAX_STAGES = 10**11
_AT_ONCE, _MOST = 2**15, 2**19
_PATIENCE = 8
"""After this many episodes that no retry fits, the profile is taken to rule out the other lost ones too."""


def filtered(evidence: Evidence, profile: Profile, episodes: np.ndarray, particles: int, seed: int) -> Scores:
    """An estimate of the likelihood of all cells in the heads of some episodes.

    An episode that the log repeats gets more particles, because its error is repeated too.
    """
    records, found = evidence.records, Scores.certain(len(episodes))
    repeats = np.bincount(records.episode, records.count)[episodes].clip(1, max(_MOST // particles, 1))
    sizes = particles * 2 ** np.log2(repeats).astype(np.intp)
    if (work := evidence.head[episodes] @ sizes.astype(float)) > MAX_STAGES:
        raise SolverError(
            f"The filter would play {work:.1e} stages, past its limit of {MAX_STAGES:.0e}. Use fewer particles=."
        )
    names = [name for name in records.cells.names if name in evidence.open or name in evidence.closed]
    sieve = ParticleFilter(records.game, profile, names)

    def run(todo: np.ndarray, size: int) -> Iterator[tuple[np.ndarray, Filtered]]:
        todo, groups = todo[np.argsort(evidence.head[episodes[todo]], kind="stable")], max(_AT_ONCE // size, 1)
        for first in range(0, len(todo), groups):
            mine = todo[first : first + groups]
            key = streams.run_key(seed, size, int(mine[0]))
            result = sieve.run(_places(evidence, names, episodes[mine]), len(mine), size, key)
            found.logs[mine], found.densities[mine] = result.log_evidence, result.densities
            yield mine, result

    lost: list[int] = []
    for size in np.unique(sizes).tolist():
        lost += [mine[group] for mine, result in run(np.flatnonzero(sizes == size), size) for group in result.lost]
    hopeless = 0
    for position in lost:
        for size in (max(particles, _MOST // 16), max(particles, _MOST))[: 1 if hopeless else 2]:
            if not (result := next(run(np.array([position]), size))[1]).lost:
                break
        else:
            _refuse_if_real(evidence, result.lost[0], episodes[position])
            if (hopeless := hopeless + 1) == _PATIENCE:
                break
    return found


def _places(evidence: Evidence, names: list[str], episodes: np.ndarray) -> dict[Place, np.ndarray]:
    cells, heads, places = evidence.records.cells, evidence.head[episodes], {}
    stages = np.arange(heads.max())[:, None]
    rows = cells.starts[episodes] + np.minimum(stages, heads - 1)
    for name in names:
        shown = (stages < heads) & ~cells.implied[name][rows]
        codes = np.where(shown[..., None], cells.codes[name][rows], np.nan)
        before_play = name in cells.game.start_order
        for stage in np.flatnonzero(~np.isnan(codes[: 1 if before_play else None, :, 0]).all(axis=1)).tolist():
            places[Place(name, BEFORE_PLAY if before_play else stage)] = codes[stage].T
    return places


def _refuse_if_real(evidence: Evidence, place: Place, episode: int) -> None:
    records = evidence.records
    if place.name not in evidence.open or all(slot.whole for slot in records.game.space(place.name).slots):
        return
    where = records.error(records.cells.starts[episode] + max(place.stage, 0), f"no sample gives this {place.name!r}.")
    raise ModelError(
        f"{where} A real that follows exactly from continuous chance which the log lacks has probability zero. "
        f"Record that chance too (an initial value as prev_x), declare sensor noise, or drop the column {place.name!r}."
    )
