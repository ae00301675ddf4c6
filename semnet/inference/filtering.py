"""Bayes' rule over hypotheses, each of which has a filter of its own."""

import itertools
import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from semnet.engine import threads
from semnet.engine.rules import BEFORE_PLAY
from semnet.engine.trajectories import MAX_RECORD_BYTES
from semnet.errors import ModelError, SemnetError, SolverError
from semnet.inference.cloud import Cloud
from semnet.inference.hypotheses import Hypotheses
from semnet.inference.kernels import Kernels
from semnet.inference.sight import Sight, has_reals
from semnet.linear.bodies import flowing
from semnet.model import streams
from semnet.model.spaces import Real
from semnet.policies import Profile
from semnet.policies.mixtures import drawn, spans

TREMBLE, PARTICLES = 0.01, 2048
_CONTENDING, _FEWEST_PARTICLES = 1e-6, 256
"""A hypothesis that is this near to impossible or to certain gets an eighth of the particles, or the fewest."""
_MOST_DRAWS = 32
"""A type with more combinations of the parts of mixtures leaves those draws to its particles."""
_BYTES_AT_ONCE = 2**26


class _World(NamedTuple):
    """A type, with one part of each mixture in play."""

    position: int
    share: float
    kernels: Kernels
    pure: bool


class Filter:
    """The compiled filters of all hypotheses. One whose probability falls below `negligible` is given up."""

    def __init__(self, hypotheses: Hypotheses, sight: Sight, tremble: float, particles: int, negligible: float) -> None:
        game = hypotheses.game
        for name, value in (("tremble", tremble), ("negligible", negligible)):
            if value not in Real(0, 1):
                raise ModelError(f"{name} is a probability, from 0 to 1, not {value!r}.")
        self.negligible = negligible
        if flowing(game):
            raise SolverError("Level inference needs a game in discrete time. For a linear plant, use sn.identify.")
        self.hypotheses, self.sight, self.particles = hypotheses, sight, threads.count("particles", particles)
        self.worlds = [
            _World(position, share, Kernels(game, profile, sight, hypotheses.once, tremble), pure)
            for position, policies in enumerate(hypotheses.types.values())
            for share, profile, pure in self._draws(hypotheses.profile | policies)
        ]
        numbers = sum(len(world.kernels.carried) + 2 for world in self.worlds) * len(hypotheses.values)
        self.episode_bytes = 8 * numbers * (1 if sight.transparent else self.particles)

    def _draws(self, profile: Profile) -> Iterator[tuple[float, Profile, bool]]:
        domains = self.hypotheses.game.domains
        free = {name: policy for name, policy in profile.items() if name not in self.sight.taken}
        cuts = {
            player: spans([policy for name, policy in free.items() if domains[name].player == player])
            for player in self.hypotheses.game.players
        }
        if math.prod(map(len, cuts.values())) > _MOST_DRAWS:
            yield 1.0, profile, False
            return
        for chosen in itertools.product(*cuts.values()):
            middles = {player: middle for player, (middle, _) in zip(cuts, chosen, strict=True)}
            parts = {name: drawn(policy, middles[domains[name].player]) for name, policy in free.items()}
            yield math.prod(length for _, length in chosen), profile | parts, True

    def blocks(self, episodes: int) -> Iterator[slice]:
        """Ranges of episodes whose particles fit in a modest memory."""
        size = max(1, _BYTES_AT_ONCE // self.episode_bytes)
        return (slice(first, min(first + size, episodes)) for first in range(0, episodes, size))


class Beliefs:
    """The posterior of each of some episodes, after the stages that it has been given.

    `logs[episode, type, combination]` is the log-probability of the evidence and the combination, given the type. It
    stays as it was in an episode that is over, or that is `lost` to every hypothesis.
    """

    def __init__(self, filter: Filter, block: slice, seed: int) -> None:
        if (block.stop - block.start) * filter.episode_bytes > MAX_RECORD_BYTES:
            raise SolverError(f"These particles need over {MAX_RECORD_BYTES // 2**30} GiB. Follow fewer episodes.")
        self.filter, self.stage = filter, 0
        self._episodes, self._key = np.arange(block.start, block.stop), streams.run_key(seed, "levels")
        self._rng = np.random.default_rng([self._key, block.start])
        hypotheses = filter.hypotheses
        self.logs = np.zeros((len(self._episodes), len(hypotheses.types), len(hypotheses.values)))
        self._start({})

    @property
    def joint(self) -> np.ndarray:
        return normalised(self.logs + np.log(self.filter.hypotheses.prior)[:, None])

    @property
    def exact(self) -> bool:
        return all(cloud.exact for cloud in self._clouds)

    def _start(self, seen: Mapping[str, np.ndarray]) -> None:
        hypotheses, episodes = self.filter.hypotheses, len(self._episodes)
        numbers = self._episodes.repeat(len(hypotheses.values))
        particles = self.filter.particles
        self._clouds = [Cloud(w.kernels, numbers, particles, self._key, w.pure) for w in self.filter.worlds]
        self.lost: np.ndarray = np.zeros(episodes, dtype=bool)
        given, possible = self._by_group(seen), np.ones(len(numbers), dtype=bool)
        for name, codes in hypotheses.codes.items():
            supposed = np.tile(codes, episodes)
            possible &= ~(np.abs(given.get(name, supposed) - supposed) > 0).any(axis=0)
            given[name] = supposed
        for cloud in self._clouds:
            cloud.log_evidence[~possible] = -np.inf
            cloud.keep(possible)
        self._advance(BEFORE_PLAY, given)

    def _by_group(self, seen: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        return {name: codes.repeat(self.logs.shape[2], axis=1) for name, codes in seen.items()}

    def update(self, seen: Mapping[str, np.ndarray], playing: np.ndarray) -> None:
        """Take in the next stage of the episodes that are `playing`: codes `[slot, episode]`, with NaN for a gap."""
        game, sight = self.filter.hypotheses.game, self.filter.sight
        seen = {name: codes for name, codes in seen.items() if name in (*sight.weighed, *sight.taken)}
        if self.stage == 0 and (fixed := {name: seen[name] for name in game.fixed.intersection(seen)}):
            self._start(fixed)
        self.keep(np.broadcast_to(playing[:, None, None], self.logs.shape))
        self._advance(self.stage, self._by_group({n: codes for n, codes in seen.items() if n not in game.fixed}))
        self.stage += 1
        if self.filter.negligible:
            self._give_up()

    def keep(self, hypotheses: np.ndarray) -> None:
        """Go on following only those that are flagged, `[episode, type, combination]`."""
        for world, cloud in zip(self.filter.worlds, self._clouds, strict=True):
            cloud.keep(hypotheses[:, world.position].ravel())

    def _give_up(self) -> None:
        """Rule out for good the hypotheses that have become negligible."""
        joint = self.joint
        faint = joint < np.minimum(self.filter.negligible, joint.max(axis=(1, 2), keepdims=True))
        self.keep(~faint)
        self.logs[faint] = -np.inf
        for world, cloud in zip(self.filter.worlds, self._clouds, strict=True):
            cloud.log_evidence[faint[:, world.position].ravel()] = -np.inf

    def _advance(self, stage: int, given: Mapping[str, np.ndarray]) -> None:
        episodes, types, values = self.logs.shape
        offsets = self._rng.random(episodes).repeat(values)
        counts = self._counts(stage)
        logs, densities = np.empty((2, len(self._clouds), episodes, values))
        for at, (world, cloud) in enumerate(zip(self.filter.worlds, self._clouds, strict=True)):
            cloud.advance(stage, given, offsets, counts[:, world.position].ravel())
            logs[at] = cloud.log_evidence.reshape(episodes, values) + math.log(world.share)
            densities[at] = np.where(logs[at] > -np.inf, cloud.densities.reshape(episodes, values), np.inf)
        logs[densities > densities.min(axis=(0, 2), keepdims=True)] = -np.inf
        firsts = np.searchsorted([world.position for world in self.filter.worlds], np.arange(types))
        logs = np.logaddexp.reduceat(logs, firsts).transpose(1, 0, 2)
        self.lost = np.isinf(logs.max(axis=(1, 2)))
        self.logs = np.where(self.lost[:, None, None], self.logs, logs)

    def _counts(self, stage: int) -> np.ndarray:
        """The particles of each hypothesis. Their noise matters only among those that still contend."""
        joint, full = self.joint, self.filter.particles
        contends = (np.minimum(joint, 1 - joint) > _CONTENDING) | (stage == BEFORE_PLAY)
        return np.where(contends, full, max(full // 8, min(full, _FEWEST_PARTICLES)))

    def cause(self, episode: int) -> str | None:
        """The node that no hypothesis explains in a lost episode, or None if the episode should have been over."""
        values = self.logs.shape[2]
        likeliest = self.joint[episode].argmax()
        positions = [world.position for world in self.filter.worlds]
        cloud = self._clouds[positions.index(likeliest // values)]
        missed = cloud.missed[episode * values : (episode + 1) * values].max()
        return cloud.kernels.observed[missed - 1] if missed else None

    def lost_to_a_real(self, episode: int) -> bool:
        name = self.cause(episode)
        return name is not None and has_reals(self.filter.hypotheses.game, name)

    def failure(self, episode: int, label: object) -> SemnetError:
        """Why an episode is lost."""
        name = self.cause(episode)
        what = f"No type explains {repr(name) if name else 'that play goes on'} at stage {self.stage - 1} of {label}."
        if self.lost_to_a_real(episode):
            return ModelError(
                f"{what} A real value that follows exactly from hidden noise has probability zero: declare sensor "
                "noise for it, or leave it out with sees=. If it has noise, the value lies outside its range."
            )
        if self.exact:
            return ModelError(f"{what} It is impossible. If a player may have strayed from its policy, raise tremble=.")
        return SolverError(f"{what} It is impossible, or too rare for the filter. Raise particles= or tremble=.")


def normalised(logs: np.ndarray) -> np.ndarray:
    """Probabilities from logarithms, with a sum of 1 over the last two axes."""
    weights = np.exp(logs - logs.max(axis=(-2, -1), keepdims=True))
    return weights / weights.sum(axis=(-2, -1), keepdims=True)
