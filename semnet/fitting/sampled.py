"""Integrate out what a log leaves unobserved by the particle filter, with a group of particles for each episode."""

from __future__ import annotations

import numpy as np

from semnet.engine.rules import BEFORE_PLAY
from semnet.errors import ModelError, SolverError
from semnet.fitting.evidence import Evidence
from semnet.fitting.factors import Scores
from semnet.model import streams
from semnet.policies import Profile
from semnet.queries.evidence import Place
from semnet.queries.particles import ParticleFilter

PARTICLES = 2048
MAX_STAGES = 10**11
_AT_ONCE, _RETRIES = 2**15, (1, 16, 256)


def filtered(evidence: Evidence, profile: Profile, episodes: np.ndarray, particles: int, seed: int) -> Scores:
    """An estimate of the likelihood of all cells in the heads of some episodes.

    An episode in which no particle fits is tried again with more of them.
    """
    records, found = evidence.records, Scores.certain(len(episodes))
    if (work := evidence.head[episodes].sum(dtype=float) * particles) > MAX_STAGES:
        raise SolverError(
            f"The filter would play {work:.1e} stages, past its limit of {MAX_STAGES:.0e}. Use fewer particles=."
        )
    names = [name for name in records.cells.names if name in evidence.open or name in evidence.closed]
    sieve = ParticleFilter(records.game, profile, names)
    todo = np.argsort(evidence.head[episodes], kind="stable")
    for factor in _RETRIES:
        groups = max(_AT_ONCE // (particles * factor), 1)
        for first in range(0, len(todo), groups):
            mine = todo[first : first + groups]
            key = streams.run_key(seed, factor, int(mine[0]))
            run = sieve.run(_places(evidence, names, episodes[mine]), len(mine), particles * factor, key)
            found.logs[mine], found.densities[mine] = run.log_evidence, run.densities
            for group, place in run.lost.items() if factor == _RETRIES[-1] else ():
                _refuse_if_real(evidence, place, episodes[mine[group]])
            if factor == _RETRIES[-1] and run.lost:
                return found
            if factor > 1 and len(run.lost) == len(mine):
                todo = np.roll(todo, -first)
                break
        if not len(todo := todo[found.logs[todo] == -np.inf]):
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
