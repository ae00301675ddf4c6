"""Write a solution to a file, and read one back for a game."""

from __future__ import annotations

import os
import typing
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from semnet.errors import FileError, ModelError
from semnet.model.distributions import Categorical
from semnet.model.game import Game
from semnet.solving.method import Point
from semnet.solving.rung import Rung, Shares, Standing
from semnet.solving.solution import Match, Solution
from semnet.storage import container
from semnet.storage.domains import OtherDomain
from semnet.storage.fingerprint import Fingerprint, fingerprint
from semnet.storage.policies import Packer, Unpacker

if TYPE_CHECKING:
    from semnet.engine.evaluation import Value

_STANDINGS = [word for literal in typing.get_args(Standing) for word in typing.get_args(literal)]


def load(path: str | os.PathLike[str], game: Game) -> Solution:
    """The solution in a file, for a game with the same policy domains.

    If the game has other parameters or rules, only the policies carry over: they are marked `transferred`, and
    values are computed afresh.
    """
    if not isinstance(game, Game):
        raise FileError(f"load() needs the game that the policies are for, not {game!r}.")
    solution, difference = read(container.as_path(path), game)
    if not difference:
        return solution
    reason = f"solved for {difference}"
    rungs = {
        key: replace(rung, quality="transferred", reason=reason, curve=()) if rung.method else rung
        for key, rung in solution.rungs.items()
    }
    return replace(solution, rungs=rungs, settings=None)


def write(solution: Solution, path: str | os.PathLike[str]) -> None:
    """Store a solution with the values that it has computed so far."""
    container.write(container.as_path(path), *pack(solution))


def pack(solution: Solution) -> tuple[Any, container.Arrays]:
    packer = Packer(solution.game)
    rungs = [
        {
            **vars(rung),
            "policies": {decision: packer.pack(policy) for decision, policy in rung.policies.items()},
            "curve": packer.pack(np.array(rung.curve, dtype=float)) if rung.curve else None,
        }
        for rung in solution.rungs.values()
    ]
    values = [
        {"levels": dict(sorted(match)), "values": {player: _pack_value(value) for player, value in earned.items()}}
        for match, earned in solution.evaluated.items()
    ]
    document = {
        "game": solution.game.name,
        "fingerprint": fingerprint(solution.game)._asdict(),
        "concept": solution.concept,
        "seed": solution.seed,
        "settings": solution.settings,
        "domains": packer.domains,
        "rungs": rungs,
        "values": values,
    }
    return document, packer.arrays


def read(path: Path, game: Game) -> tuple[Solution, str | None]:
    """The stored solution, and how its game differs from this one. If it does, the stored values are left out."""
    document, arrays = container.read(path)
    try:
        unpacker = Unpacker(game, document["domains"], arrays)
        difference = fingerprint(game).difference(Fingerprint(**document["fingerprint"]))
        rungs = {(rung.player, rung.level): rung for rung in (_rung(entry, unpacker) for entry in document["rungs"])}
        values = {} if difference else dict(_values(entry, game) for entry in document["values"])
        concept, seed = _typed(document, "concept", str), _typed(document, "seed", int)
        solution = Solution(game, concept, seed, rungs, _typed(document, "settings", str | None), values)
        _check_ladder(solution)
    except OtherDomain as error:
        raise FileError(f"The policies in {path} do not fit the game {game.name!r}: {error}.") from None
    except FileError as error:
        raise FileError(f"{path} cannot be loaded: {error}") from None
    except KeyError as error:
        raise FileError(f"{path} is malformed: it lacks the entry {error}.") from error
    except (ValueError, TypeError, AttributeError, IndexError, ArithmeticError, RecursionError, ModelError) as error:
        raise FileError(f"{path} is malformed: {error}") from error
    return solution, difference


def _typed(entry: Any, key: str, kind: Any) -> Any:
    if not isinstance(entry[key], kind):
        raise ValueError(f"its {key} cannot be {entry[key]!r}.")
    return entry[key]


def _shares(levels: Any) -> dict[str, Shares]:
    for shares in levels.values():
        Categorical(shares).check()
    return {player: tuple(map(float, shares)) for player, shares in levels.items()}


def _rung(entry: Any, unpacker: Unpacker) -> Rung:
    if entry["quality"] not in _STANDINGS:
        raise ValueError(f"its quality cannot be {entry['quality']!r}.")
    points = [] if entry["curve"] is None else unpacker.unpack(entry["curve"]).tolist()
    return Rung(
        player=_typed(entry, "player", str),
        level=_typed(entry, "level", int),
        policies={decision: unpacker.unpack(packed) for decision, packed in entry["policies"].items()},
        believes=_shares(entry["believes"]),
        quality=entry["quality"],
        method=_typed(entry, "method", str | None),
        reason=_typed(entry, "reason", str),
        curve=tuple(Point(int(stages), *rest) for stages, *rest in points),
        shared_from=_typed(entry, "shared_from", str | None),
    )


def _pack_value(value: Value) -> list[Any]:
    return [float(value.value), float(value.stderr), value.status, int(value.episodes)]


def _values(entry: Any, game: Game) -> tuple[Match, dict[str, Value]]:
    from semnet.engine.evaluation import Value

    earned = {}
    for player in game.players:
        value, stderr, status, episodes = entry["values"][player]
        if status not in ("exact", "estimate") or not isinstance(episodes, int):
            raise ValueError(f"a value cannot be {entry['values'][player]!r}.")
        earned[player] = Value(float(value), float(stderr), status, episodes)
    return frozenset(_shares(entry["levels"]).items()), earned


def _check_ladder(solution: Solution) -> None:
    game, height = solution.game, solution.depth + 1
    players = {domain.player for domain in game.domains.values()}
    inside = all(player in players and level >= 0 for player, level in solution.rungs)
    if not inside or len(solution.rungs) != len(players) * height:
        raise ValueError("it does not hold every level of every player.")
    for rung in solution.rungs.values():
        served = {decision: policy.domain.decision for decision, policy in rung.policies.items()}
        if served != {node.name: node.name for node in game.decisions_of(rung.player)}:
            raise ValueError(f"level {rung.level} of {rung.player!r} lacks a policy for each of its decisions.")
        if set(rung.believes) != players - {rung.player} or any(len(s) > height for s in rung.believes.values()):
            raise ValueError(f"level {rung.level} of {rung.player!r} believes in opponents that the file lacks.")
