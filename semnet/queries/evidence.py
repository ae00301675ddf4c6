"""The places in the unrolled net that a query and its evidence name."""

import math
import numbers
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from semnet.engine.rules import BEFORE_PLAY
from semnet.errors import ModelError, unknown
from semnet.model.game import Game
from semnet.model.nodes import PREVIOUS, source_of
from semnet.model.spaces import OutsideSpace, Space, Vector


class Place(NamedTuple):
    """A node at a stage. Fixed nodes and the initial values `prev_x` stand at `BEFORE_PLAY`."""

    name: str
    stage: int

    def __str__(self) -> str:
        return repr(self.name) if self.stage == BEFORE_PLAY else f"{self.name!r} at stage {self.stage}"


Codes = tuple[float, ...]
Evidence = dict[Place, Codes]


def read_at(game: Game, name: str, stage: int) -> Place:
    """Where the value comes from that a function of this stage reads under this name."""
    source = source_of(name)
    if source != name and stage <= 0:
        return Place(name, BEFORE_PLAY)
    return Place(source, BEFORE_PLAY if source in game.fixed else stage - (source != name))


def place_of(game: Game, name: Any, stage: Any) -> Place:
    """The place that a user names. `(x, -1)` is the initial value of `x`, as in `Game.unroll`."""
    if not isinstance(name, str) or source_of(name) not in game.nodes:
        raise unknown("node", name, game.nodes)
    if not (_is_stage(stage) and BEFORE_PLAY <= stage < game.horizon):
        raise ModelError(f"The stages of this game are 0 to {game.horizon - 1}, so {name!r} has no stage {stage!r}.")
    if stage == BEFORE_PLAY and name not in game.fixed:
        name = PREVIOUS + source_of(name)
    place = read_at(game, name, int(stage))
    if place.stage == BEFORE_PLAY and place.name not in game.start_order:
        raise ModelError(f"{source_of(name)!r} has no initial value, so it has no value before stage 0.")
    return place


def _is_stage(stage: Any) -> bool:
    return isinstance(stage, numbers.Integral) and not isinstance(stage, bool)


def read_evidence(game: Game, given: Any) -> Evidence:
    """Evidence in any of the forms that `posterior` takes."""
    evidence: Evidence = {}
    for name, stage, value in _entries(game, {} if given is None else given):
        place = place_of(game, name, stage)
        space = game.space(place.name)
        if _is_missing(space, value):
            continue
        try:
            codes = tuple(space.encode(value))
        except OutsideSpace as error:
            raise ModelError(f"The evidence on {place} is no value of that node: {error}.") from None
        if evidence.setdefault(place, codes) != codes:
            raise ModelError(f"The evidence gives {place} two values: {space.decode(evidence[place])!r} and {value!r}.")
    return evidence


def _is_missing(space: Space, value: Any) -> bool:
    if isinstance(space, Vector) and isinstance(value, Iterable) and not isinstance(value, str):
        return all(isinstance(entry, float) and math.isnan(entry) for entry in value)
    return (value is None and None not in space) or (isinstance(value, numbers.Real) and math.isnan(value))


def _entries(game: Game, given: Any) -> Iterator[tuple[Any, Any, Any]]:
    if hasattr(given, "columns"):
        given = _by_stage(game, given)
    if not isinstance(given, Mapping):
        raise ModelError(f"Evidence maps a name, a (name, stage) or a stage to what was seen; {given!r} does not.")
    for key, seen in given.items():
        if isinstance(key, tuple) and len(key) == 2:
            yield *key, seen
        elif _is_stage(key) and isinstance(seen, Mapping):
            yield from ((name, key, value) for name, value in seen.items())
        else:
            yield from ((key, stage, value) for stage, value in _series(game, key, seen))


def _series(game: Game, name: str, seen: Any) -> Iterable[tuple[Any, Any]]:
    """The stages and values in what is given under a name alone."""
    space = game.space(place_of(game, name, 0).name)
    if isinstance(seen, Mapping):
        return seen.items()
    single = isinstance(seen, str) or not isinstance(seen, Iterable) or not getattr(seen, "ndim", 1)
    if (single or seen in space) and (game.horizon == 1 or name in game.fixed):
        return [(0, seen)]
    if single:
        raise ModelError(f"{name!r} has a value at each stage. Give a list by stage, or {{({name!r}, stage): value}}.")
    return enumerate(seen)


def _by_stage(game: Game, frame: Any) -> dict[Any, dict[str, Any]]:
    """A table of one episode, with the columns that `Trajectories.to_frame` writes."""
    rows = {}
    for position, row in enumerate(frame.to_dict("records")):
        row.pop("episode", None)
        if (stage := row.pop("stage", position)) in rows:
            raise ModelError(f"The evidence has stage {stage} twice. Give the rows of one episode.")
        for name, node in game.nodes.items():
            columns = [f"{name}[{slot}]" for slot in range(len(node.space.slots))]
            if isinstance(node.space, Vector) and all(column in row for column in columns):
                row[name] = [row.pop(column) for column in columns]
        rows[stage] = row
    return rows
