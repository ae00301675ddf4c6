"""Level inference from a record of play."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from semnet.engine.trajectories import MAX_RECORD_BYTES, Trajectories
from semnet.errors import ModelError, SolverError, listing
from semnet.inference.filtering import PARTICLES, TREMBLE, Beliefs, Filter, normalised
from semnet.inference.hypotheses import Hypotheses
from semnet.inference.posterior import LevelPosterior
from semnet.inference.sight import Sight, in_sight
from semnet.model.game import Game
from semnet.model.members import refuse_population


class _Play(NamedTuple):
    """`codes[name]` is `[row, slot]`. A distinct episode has `lengths` rows from `starts`, and `which` picks one."""

    codes: Mapping[str, np.ndarray]
    starts: np.ndarray
    lengths: np.ndarray
    which: np.ndarray
    keys: Mapping[str, Sequence[Any]]


def infer_levels(
    game: Game,
    types: Any,
    data: Any,
    player: str,
    *,
    observer: str | None = None,
    sees: str | Sequence[str] | None = None,
    once: str | Sequence[str] = (),
    prior: Any = None,
    profile: Mapping[str, Any] | None = None,
    tremble: float = TREMBLE,
    particles: int = PARTICLES,
    negligible: float = 0.0,
    seed: int = 0,
) -> LevelPosterior:
    """The posterior over a player's type after each stage of each episode in a log, or in what `simulate` returns.

    `types` is a solution, for its levels, or a dictionary of policies by name. The evidence is all that is recorded,
    or what the player `observer` sees, or the nodes in `sees`. The posterior is joint with the nodes in `once`. The
    other players follow `profile`, and each bounded decision is uniform with probability `tremble`. A hypothesis
    whose probability falls below `negligible` is given up for the rest of the episode, which saves time.

    >>> import semnet as sn
    >>> from semnet.games import prisoners_dilemma
    >>> game = prisoners_dilemma.game(horizon=2)
    >>> types = {"kind": "cooperate", "fickle": sn.Categorical({"cooperate": 0.5, "defect": 0.5})}
    >>> found = infer_levels(game, types, sn.simulate(game), "player2", observer="player1", tremble=0)
    >>> found.probability("kind").round(3).tolist(), found.status
    ([[0.667, 0.8]], 'exact')
    """
    refuse_population(game, "Level inference")
    hypotheses = Hypotheses.of(game, types, player, prior, once, profile)
    names = in_sight(game, observer, sees)
    play = _simulated(game, data, names) if isinstance(data, Trajectories) else _logged(game, data, names)
    if not play.codes:
        raise ModelError(f"The record has none of the nodes that are seen: {listing(names)}.")
    shape = (int(play.lengths.max()), len(hypotheses.types), len(hypotheses.values))
    if 8 * len(play.which) * np.prod(shape, dtype=float) > MAX_RECORD_BYTES:
        raise SolverError(f"These posteriors would take more than {MAX_RECORD_BYTES // 2**30} GiB. Split the log.")
    whole = [name for name, codes in play.codes.items() if not np.isnan(codes[:, 0]).any()]
    filter = Filter(hypotheses, Sight.of(hypotheses, play.codes, whole, observer), tremble, particles, negligible)
    logs, exact = np.empty((len(play.starts), *shape)), True
    for block in filter.blocks(len(play.starts)):
        beliefs, starts, lengths = Beliefs(filter, block, seed), play.starts[block], play.lengths[block]
        for stage in range(longest := lengths.max()):
            rows = starts + np.minimum(stage, lengths - 1)
            beliefs.update({name: codes[rows].T for name, codes in play.codes.items()}, stage < lengths)
            if beliefs.lost.any():
                lost = int(beliefs.lost.argmax())
                raise beliefs.failure(lost, _label(play, int(np.argmax(play.which == block.start + lost))))
            logs[block, stage] = beliefs.logs
        logs[block, longest:] = beliefs.logs[:, None]
        exact &= beliefs.exact
    logs = logs[play.which]
    logs += (np.log(hypotheses.prior) + _earlier(play, logs[:, -1]))[:, None, :, None]
    if (lost_subjects := np.isinf(logs[:, -1]).all(axis=(1, 2))).any():
        where = _label(play, int(lost_subjects.argmax()))
        raise ModelError(f"No one type explains {where} and that subject's earlier episodes. Raise tremble=.")
    status = "exact" if exact else "estimate"
    return LevelPosterior(hypotheses, normalised(logs), play.lengths[play.which], play.keys, status)  # type: ignore[arg-type]


def _label(play: _Play, episode: int) -> str:
    return " of ".join(f"{key} {labels[episode]}" for key, labels in reversed([*play.keys.items()]))


def _earlier(play: _Play, logs: np.ndarray) -> np.ndarray:
    """For each episode and type, the log-likelihood of the same subject's earlier episodes."""
    own = np.logaddexp.reduce(logs, axis=2)
    earlier, latest = np.zeros(own.shape), dict[Any, int]()
    for episode, subject in enumerate(play.keys.get("subject", ())):
        if subject in latest:
            earlier[episode] = earlier[latest[subject]] + own[latest[subject]]
        latest[subject] = episode
    return earlier


def _simulated(game: Game, data: Trajectories, names: Collection[str]) -> _Play:
    names = [name for name in names if name in data.codes]
    if data.lengths.max() > game.horizon or any(data.game.space(name) != game.space(name) for name in names):
        return _logged(game, data, names)
    played, numbers = data.played, np.arange(len(data.lengths))
    codes = {name: data.codes[name][played] for name in names}
    return _Play(codes, data.lengths.cumsum() - data.lengths, data.lengths, numbers, {"episode": numbers.tolist()})


def _logged(game: Game, data: Any, names: Collection[str]) -> _Play:
    from semnet.inference.logs import EpisodeRecords

    records = EpisodeRecords(game, data, [name for name in (*game.nodes, *game.start_order) if name not in names])
    lengths = np.bincount(records.row_episode)
    codes = {name: records.codes[name] for name in names if not np.isnan(records.codes[name][:, 0]).all()}
    recorded = any(records.recorded[name].any() for name in codes)
    return _Play(codes if recorded else {}, lengths.cumsum() - lengths, lengths, records.which, records.keys)
