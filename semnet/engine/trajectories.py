"""Recorded play: the value of each node at each stage of each episode."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from semnet.engine import threads as parallel
from semnet.engine.batches import batches, spans
from semnet.engine.crowds import Crowd
from semnet.engine.pauses import PausingStep
from semnet.engine.routes import Kind
from semnet.engine.stage import Layout
from semnet.errors import SemnetError, unknown
from semnet.linear.feedback import closed_loop
from semnet.model import streams
from semnet.model.forms import is_real
from semnet.model.game import Game
from semnet.model.spaces import Finite, Integer, Real, Space, Vector
from semnet.policies import as_profile

if TYPE_CHECKING:
    import pandas as pd

MAX_RECORD_BYTES = 4 * 2**30


@dataclass(frozen=True, eq=False, repr=False)
class Trajectories:
    """What `simulate` returns. `trajectories[name]` is an array `[episode, stage]` of a node's values.

    `lengths` holds the number of stages that each episode played. `codes[name][episode, stage, slot]` holds the
    numbers that store a value, and NaN once the episode is over.
    """

    game: Game
    codes: Mapping[str, np.ndarray]
    lengths: np.ndarray

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self.codes)

    @property
    def played(self) -> np.ndarray:
        """Whether each episode played each stage."""
        return np.arange(self.game.horizon) < self.lengths[:, None]

    def __getitem__(self, name: str) -> np.ndarray:
        """A vector of reals adds a last axis. After an episode's end, reals are NaN and other values are None."""
        if name not in self.codes:
            raise unknown("recorded node", name, self.codes)
        space, codes = self.game.space(name), self.codes[name]
        if is_real(space):
            return codes if isinstance(space, Vector) else codes[..., 0]
        values = _decoded(space, codes[played := self.played])
        if played.all():
            return values.reshape(played.shape)
        padded = np.full(played.shape, None, dtype=object)
        padded[played] = values
        return padded

    def to_frame(self) -> pd.DataFrame:
        """A row for each stage played, with `episode`, `stage` and a column per node.

        A vector of reals `x` has the columns `x[0]`, `x[1]` and so on.
        """
        import pandas as pd

        played = self.played
        columns: dict[str, np.ndarray] = dict(zip(("episode", "stage"), np.nonzero(played), strict=True))
        for name, codes in self.codes.items():
            space, rows = self.game.space(name), codes.reshape(played.size, -1) if played.all() else codes[played]
            if isinstance(space, Vector) and space.is_array:
                columns |= {f"{name}[{position}]": column for position, column in enumerate(rows.T)}
            else:
                columns[name] = _decoded(space, rows)
        return pd.DataFrame(columns)

    def plot(self, path: str | os.PathLike[str] | None = None, *, nodes: Any = None, episode: int = 0) -> Any:
        """A figure of one episode. `nodes` lists the panels, each a name or a list of names."""
        from semnet.drawing.plots import plot_trajectories

        return plot_trajectories(self, path, nodes=nodes, episode=episode)

    def __repr__(self) -> str:
        return f"<Trajectories of {self.game.name!r}: {len(self.lengths):,} episodes, {len(self.codes)} nodes>"


class MemberTrajectories(Trajectories):
    """The record of a population: `trajectories[name]` is an array `[episode, member, stage]`.

    `codes` and `lengths` have an entry for each member of each episode, one episode after another.
    """

    @property
    def _size(self) -> int:
        return self.game.population or 1

    def __getitem__(self, name: str) -> np.ndarray:
        values = super().__getitem__(name)
        return values.reshape(-1, self._size, *values.shape[1:])

    def member(self, member: int) -> Trajectories:
        """The record of one member."""
        if member not in Integer(0, self._size - 1):
            raise SemnetError(f"The members are numbered from 0 to {self._size - 1}, not {member!r}.")
        own = slice(int(member), None, self._size)
        return Trajectories(self.game, {name: codes[own] for name, codes in self.codes.items()}, self.lengths[own])

    def to_frame(self) -> pd.DataFrame:
        """A row for each stage of each member, with `episode`, `member`, `stage` and a column per node."""
        if "member" in self.codes:
            raise SemnetError("A population's table has a column 'member' of its own. Rename the node 'member'.")
        frame = super().to_frame()
        frame.insert(1, "member", frame["episode"] % self._size)
        frame["episode"] //= self._size
        return frame

    def __repr__(self) -> str:
        return f"{repr(self.member(0))[:-1]}, {self._size:,} members>"


def _of_members(
    game: Game, crowd: Crowd, names: Sequence[str], worlds: int, key: int, threads: int | None
) -> MemberTrajectories:
    lanes, firsts = worlds * crowd.size, crowd.batches(worlds)
    codes = {name: np.empty((lanes, game.horizon, len(crowd.held[name]))) for name in names}

    def play(first: int) -> None:
        count = min(firsts.step, worlds - first)
        for stage, state in enumerate(crowd.onward(crowd.begin(first, count, key), count, key)):
            for name, record in codes.items():
                record[first * crowd.size : (first + count) * crowd.size, stage] = state[crowd.held[name]].T

    list(parallel.in_order(play, firsts, 1 if crowd.interpreted else threads))
    return MemberTrajectories(game, codes, np.full(lanes, game.horizon))


def _decoded(space: Space, rows: np.ndarray) -> np.ndarray:
    """The values that rows of codes store."""
    if isinstance(space, Real | Integer):
        return rows[:, 0] if isinstance(space, Real) else rows[:, 0].astype(np.int64)
    if isinstance(space, Finite):
        values, positions = space.labels, rows[:, 0].astype(np.intp)
    else:
        distinct, positions = np.unique(rows, axis=0, return_inverse=True)
        values = tuple(map(space.decode, distinct.tolist()))
    uniform = {type(value) for value in values} in ({bool}, {int}, {float}, {int, float})
    return (np.array(values) if uniform else np.fromiter(values, dtype=object, count=len(values)))[positions]


def simulate(
    game: Game,
    profile: Mapping[str, Any] | None = None,
    *,
    episodes: int = 1,
    seed: int = 0,
    nodes: Sequence[str] | None = None,
    threads: int | None = None,
    purpose: str = "evaluation",
    route: Kind | None = None,
) -> Trajectories:
    """Play and record episodes. `profile` is level 0 wherever it is silent.

    `nodes` limits the record, and may name `prev_x`. Runs with another `purpose` have unrelated random numbers.

    >>> from semnet.games import grid
    >>> simulate(grid.game(), episodes=3)["V2"].shape
    (3, 100)
    """
    key, total = streams.run_key(seed, purpose), parallel.count("episodes", episodes)
    names = list(dict.fromkeys(game.declared_nodes if nodes is None else [nodes] if isinstance(nodes, str) else nodes))
    widths = [len(game.space(name).slots) for name in names]
    for name in names:
        if name not in game.nodes and name not in ("stage", *game.start_order):
            raise SemnetError(f"{name!r} cannot be recorded, because its node has no initial value.")
    if (size := 8 * total * (game.population or 1) * game.horizon * max(sum(widths), 1)) > MAX_RECORD_BYTES:
        raise SemnetError(
            f"This record would take {size / 2**30:,.1f} GiB, and the limit is {MAX_RECORD_BYTES // 2**30} GiB. "
            "Record fewer episodes, name fewer with nodes=, or use evaluate(), whose memory is flat."
        )
    if game.population:
        crowd = Crowd(*closed_loop(game, as_profile(game, profile)), names, route)
        return _of_members(game, crowd, names, total, key, threads)
    layout = Layout(*closed_loop(game, as_profile(game, profile)), names, route)
    step = PausingStep(layout)
    step.play()
    (played,) = layout.reserve()
    step.add_up(played, step.alive.choose(1, 0), None)
    program = step.program([code for name in names for code in step.values[name]])
    record, lengths = np.empty((sum(widths), total, game.horizon)), np.empty(total, dtype=np.int64)
    firsts = batches(layout, total, program, len(record))

    def play(first: int) -> None:
        mine = slice(first, first + (count := min(firsts.step, total - first)))
        state = layout.start(first, count, key)
        for start, length in spans(layout, state, max(len(record), 1)):
            span = layout.workspace.array("record", length, len(record), state.shape[1])
            program.run(state, length, key, span)
            record[:, mine, start : start + length] = span[:, :, :count].transpose(1, 2, 0)
        lengths[mine] = state[played, :count]
        if layout.stops:
            record[:, mine][:, np.arange(game.horizon) >= lengths[mine, None]] = np.nan

    for _ in parallel.in_order(play, firsts, 1 if program.interpreted else threads):
        pass
    parts = np.split(record, np.cumsum(widths)[:-1]) if names else []
    return Trajectories(game, {name: part.transpose(1, 2, 0) for name, part in zip(names, parts, strict=True)}, lengths)
