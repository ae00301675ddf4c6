"""Posterior queries on a game under a profile: exact where that is cheap, and by a particle filter elsewhere."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from semnet.engine import threads
from semnet.engine.rules import BEFORE_PLAY
from semnet.engine.trajectories import MAX_RECORD_BYTES
from semnet.errors import ModelError, SemnetError, SolverError
from semnet.exact.budget import CHEAP, LIMIT
from semnet.exact.questions import marginals
from semnet.model.checks import is_bounded
from semnet.model.game import Game
from semnet.model.members import refuse_population
from semnet.policies import Profile, Trembling, as_profile
from semnet.queries.beliefs import Posterior
from semnet.queries.evidence import Evidence, Place, place_of, read_evidence
from semnet.queries.particles import Filtered, ParticleFilter
from semnet.queries.tables import State, Tabulator

RUNS = 32
"""The independent filters among which the samples are divided. Their spread gives the standard error."""
SAMPLES, INTERPRETED_SAMPLES = 2**16, 2**12
GROWTH = (1, 4, 16)
"""Without `samples=`, these multiples are tried until the estimate rests on enough runs and samples."""
ENOUGH_RUNS, ENOUGH_SAMPLES = 8, 200
FEWEST_RUNS, FEWEST_SAMPLES = 2, 10
MAX_STAGES = 10**11
"""The most stages that all samples together may play."""
CHEAP_CALLS, MOST_CALLS = 50_000, 2_000_000


def posterior(
    game: Game,
    profile: Mapping[str, Any] | None,
    query: Any,
    evidence: Any = None,
    *,
    exact: bool | None = None,
    samples: int | None = None,
    seed: int = 0,
    tremble: float = 0.0,
) -> Any:
    """The distribution of a node given evidence, when everyone follows `profile` (level 0 wherever it is silent).

    `query` is `(name, stage)`, or a name at the last stage that has evidence. A list of queries gives a dictionary.
    `evidence` is `{(name, stage): value}`, `{name: values by stage}`, `{stage: {name: value}}` or the rows of one
    episode. `exact=True` insists on an exact answer, and `exact=False` or `samples=` on sampling. With `tremble`,
    every decision with bounded actions is uniform with that probability.

    >>> from semnet.games import tiger
    >>> posterior(tiger.game(), {"act": "listen"}, "tiger", {"growl": ["left", "left"]})
    <Posterior of 'tiger' at stage 1: 'left': 0.9698, 'right': 0.0302 (exact)>
    """
    refuse_population(game, "A posterior")
    if not isinstance(game, Game):
        raise ModelError(f"posterior() needs a game, as net.iterate() returns, not {game!r}.")
    policies, seen = as_profile(game, profile), read_evidence(game, evidence)
    if tremble != 0:
        bounded = {name: policy for name, policy in policies.items() if is_bounded(policy.domain.actions)}
        policies |= {name: Trembling(policy.domain, policy, tremble) for name, policy in bounded.items()}
    last = max((place.stage for place in seen if place.stage != BEFORE_PLAY), default=game.horizon - 1)
    pairs = {}
    for asked in query if isinstance(query, list) else [query]:
        if not (isinstance(asked, str) or (isinstance(asked, tuple) and len(asked) == 2)):
            raise ModelError(f"A query is a node's name, a (name, stage) or a list of those, not {asked!r}.")
        pairs[asked] = place_of(game, *((asked, last) if isinstance(asked, str) else asked))
    if exact and samples is not None:
        raise SemnetError("An exact answer takes no samples. Give exact=True or samples=, not both.")
    places, found = list(dict.fromkeys(pairs.values())), None
    if exact or (exact is None and samples is None):
        try:
            found = _exact(game, policies, places, seen, insist=bool(exact))
        except SolverError as reason:
            if exact:
                cause = getattr(reason, "cause", reason)
                raise SolverError(f"There is no exact posterior: {cause}. Leave out exact=True to sample.") from None
    found = found or _sampled(game, policies, places, seen, samples, seed)
    return {asked: found[place] for asked, place in pairs.items()} if isinstance(query, list) else found[pairs[query]]


def _exact(
    game: Game, profile: Profile, places: Sequence[Place], seen: Evidence, insist: bool
) -> dict[Place, Posterior]:
    """By variable elimination, or else by the exact engine, which lists only the states that play reaches."""
    try:
        return _eliminated(Tabulator(game, profile, MOST_CALLS if insist else CHEAP_CALLS), places, seen)
    except SolverError:
        if any(p.name not in game.nodes for p in (*places, *seen)) or not all(_is_discrete(game, p) for p in seen):
            raise
    given: dict[int, dict[str, Any]] = {}
    for (name, stage), codes in seen.items():
        given.setdefault(max(stage, 0), {})[name] = game.space(name).decode(codes)
    names = list(dict.fromkeys(place.name for place in places))
    found, answers = marginals(game, profile, names, given, limit=LIMIT if insist else CHEAP), {}
    for place in places:
        encode, shares = game.space(place.name).encode, found[place.name][max(place.stage, 0)]
        answers[place] = _listed(game, place, {tuple(encode(value)): p for value, p in shares.items()}, None)
    return answers


def _is_discrete(game: Game, place: Place) -> bool:
    return all(slot.whole for slot in game.space(place.name).slots)


def _listed(game: Game, place: Place, shares: dict[State, float], log_evidence: float | None) -> Posterior:
    played = {state: share for state, share in shares.items() if state is not None and share > 0}
    _require_played(place, bool(played))
    codes = np.array(list(played), dtype=float)
    return Posterior(place, game.space(place.name), codes, np.array([list(played.values())]), log_evidence)


def _eliminated(tabulator: Tabulator, places: Sequence[Place], seen: Evidence) -> dict[Place, Posterior]:
    tables = tabulator.unrolled(places, seen)
    total, found = tabulator.marginals(tables)
    if total == -math.inf:
        never = [place for place in seen if tables[place].logs.max() == -math.inf]
        raise ModelError(
            f"The evidence has probability zero under this profile{f', for one on {min(never)}' if never else ''}. "
            "If a player may have strayed from its policy, give tremble=."
        )
    return {p: _listed(tabulator.game, p, dict(zip(tables[p].states, found[p], strict=True)), total) for p in places}


def _require_played(place: Place, played: bool) -> None:
    if not played:
        raise ModelError(f"There is no value of {place}: the episode is over by then. Ask about an earlier stage.")


def _sampled(
    game: Game, profile: Profile, places: Sequence[Place], seen: Evidence, samples: int | None, seed: int
) -> dict[Place, Posterior]:
    particles = ParticleFilter(game, profile, [place.name for place in seen], places)
    usual = INTERPRETED_SAMPLES if particles.weighting.program.interpreted else SAMPLES
    width = 8 * (particles.weighting.layout.height + RUNS + sum(2 + len(game.space(p.name).slots) for p in places))
    sizes = [usual * factor for factor in GROWTH] if samples is None else [threads.count("samples", samples)]
    stages = 1 + max((place.stage for place in (*places, *seen)), default=0)
    if not (sizes := [size for size in sizes if size * width <= MAX_RECORD_BYTES and size * stages <= MAX_STAGES]):
        raise SolverError(
            f"These samples would take more than {MAX_RECORD_BYTES // 2**30} GiB or {MAX_STAGES:.0e} stages. "
            "Lower samples=, or ask about fewer nodes or an earlier stage."
        )
    for size in sizes:
        filtered = particles.run(seen, RUNS, math.ceil(size / RUNS), seed)
        if len(filtered.lost) == RUNS:
            if size == sizes[-1] or not _is_discrete(game, _missed(filtered)):
                raise _unexplained(game, _missed(filtered), size)
            continue
        shares, log_evidence = _pooled(filtered)
        runs, effective = 1 / (shares @ shares), 1 / (shares**2 @ (1 / np.maximum(filtered.effective, 1)))
        if runs >= ENOUGH_RUNS and effective >= ENOUGH_SAMPLES:
            break
    if runs < FEWEST_RUNS or effective < FEWEST_SAMPLES:
        raise SolverError(
            f"The evidence is too unlikely under this profile: {size:,} samples count as {effective:.0f}, in "
            f"{runs:.1f} of {RUNS} independent runs. Raise samples=, declare more sensor noise, or give tremble=."
        )
    weights = shares[:, None] * filtered.weights
    return {p: _summary(game, p, filtered.codes.pop(p), weights, log_evidence, float(effective)) for p in places}


def _pooled(filtered: Filtered) -> tuple[np.ndarray, float]:
    """Each run's share of the answer, which follows its estimate of the evidence, and the mean of those estimates."""
    fewest = filtered.densities[filtered.log_evidence > -np.inf].min()
    logs = np.where(filtered.densities == fewest, filtered.log_evidence, -np.inf)
    total = np.logaddexp.reduce(logs)
    return np.exp(logs - total), float(total - math.log(RUNS))


def _summary(
    game: Game, place: Place, codes: np.ndarray, weights: np.ndarray, log_evidence: float, effective: float
) -> Posterior:
    kept = (weights > 0) & ~np.isnan(codes[0])
    _require_played(place, kept.any())
    run = np.nonzero(kept)[0]
    if run[0] == run[-1]:
        raise SolverError(f"Too few samples reach {place} to give a standard error. Raise samples=.")
    rows = codes[:, kept].T
    distinct, which = (
        np.unique(rows, axis=0, return_inverse=True) if len(codes) > 1 else np.unique(rows, return_inverse=True)
    )
    shares = np.bincount(run * len(distinct) + which.ravel(), weights[kept], RUNS * len(distinct)).reshape(RUNS, -1)
    space = game.space(place.name)
    return Posterior(place, space, distinct.reshape(-1, len(codes)), shares, log_evidence, effective * shares.sum())


def _missed(filtered: Filtered) -> Place:
    return max(filtered.lost.values(), key=lambda place: place.stage)


def _unexplained(game: Game, place: Place, samples: int) -> SemnetError:
    if _is_discrete(game, place):
        return SolverError(
            f"None of {samples:,} samples agrees with the evidence on {place}. It is impossible under this profile, "
            "or very rare. Raise samples=, or give tremble= if a player may have strayed from its policy."
        )
    return ModelError(
        f"No sample can give the evidence on {place}. A real value that follows exactly from continuous noise has "
        "probability zero: give evidence on a reading with declared sensor noise instead (sn.memory.noisy). "
        "If the node has noise of its own, the value lies outside its range."
    )
