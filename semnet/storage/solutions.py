"""Write a solution to a file, and read one back for a game."""

import math
import os
import typing
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from semnet.errors import FileError, ModelError, SemnetError
from semnet.model.distributions import Categorical
from semnet.model.game import Game
from semnet.solving.equilibrium import BranchPoint, Equilibrium, Regret
from semnet.solving.method import Point
from semnet.solving.rung import Rung, Rungs, Shares, Standing, playing, rivals
from semnet.solving.solution import Match, Solution
from semnet.storage import container
from semnet.storage.domains import OtherDomain
from semnet.storage.fingerprint import PYTHON, Fingerprint, differs_by_python_alone, fingerprint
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
        key: replace(rung, quality="transferred", reason=reason, curve=(), upper_bound=None) if rung.method else rung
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
            "upper_bound": _pack_bound(rung.upper_bound),
            "curve": packer.pack(np.array(rung.curve, dtype=float)) if rung.curve else None,
        }
        for rung in solution.rungs.values()
    ]
    values = [
        {"levels": dict(sorted(match)), "values": {player: _pack_value(value) for player, value in earned.items()}}
        for match, earned in solution.evaluated.items()
    ]
    equilibrium = _pack_equilibrium(solution, packer) if isinstance(solution, Equilibrium) else None
    document = {
        "game": solution.game.name,
        "fingerprint": fingerprint(solution.game)._asdict(),
        "python": PYTHON,
        "concept": solution.concept,
        "seed": solution.seed,
        "settings": solution.settings,
        "shares": solution.shares,
        "domains": packer.domains,
        "rungs": rungs,
        "values": values,
        "equilibrium": equilibrium,
    }
    return document, packer.arrays


def read(path: Path, game: Game) -> tuple[Solution, str | None]:
    """The stored solution, and how its game differs from this one. If it does, the stored values are left out."""
    document, arrays = container.read(path)
    try:
        unpacker = Unpacker(game, document["domains"], arrays)
        difference = fingerprint(game).difference(stored := Fingerprint(**document["fingerprint"]))
        rungs = {(rung.player, rung.level): rung for rung in (_rung(entry, unpacker) for entry in document["rungs"])}
        concept, seed = _typed(document, "concept", str), _typed(document, "seed", int)
        recompiled = difference and differs_by_python_alone(game, stored, document.get("python"))
        values = dict(_values(entry, game) for entry in document["values"]) if recompiled or not difference else {}
        if recompiled:
            difference, values = (None, values) if _reproduces(game, rungs, seed, values) else (difference, {})
        shares = None if document.get("shares") is None else _checked(document["shares"])
        settings = _typed(document, "settings", str | None)
        solution = Solution(game, concept, seed, rungs, settings, values, shares=shares)
        if (entry := document.get("equilibrium")) is not None:
            solution = Equilibrium(**vars(solution), **({} if difference else _equilibrium(entry, game, unpacker)))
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


def _reproduces(game: Game, rungs: Rungs, seed: int, values: Mapping[Match, dict[str, Value]]) -> bool:
    """Whether there are stored values, and this game gives each of them again."""
    from semnet.engine.evaluation import DEFAULT_STAGES, evaluate

    for match, earned in values.items():
        episodes = max((value.episodes for value in earned.values()), default=0) or None
        if episodes and episodes > DEFAULT_STAGES:  # No solution plays so many, and a file must not ask for any more.
            return False
        try:
            found = evaluate(game, playing(rungs, dict(match)), episodes=episodes, seed=seed)
        except SemnetError:
            return False
        if not all(
            math.isclose(found[player].value, old.value, abs_tol=1e-9 * old.stderr) for player, old in earned.items()
        ):
            return False
    return bool(values)


def _typed(entry: Any, key: str, kind: Any) -> Any:
    if not isinstance(entry[key], kind):
        raise ValueError(f"its {key} cannot be {entry[key]!r}.")
    return entry[key]


def _checked(shares: Any) -> Shares:
    Categorical(shares).check()
    return tuple(map(float, shares))


def _shares(levels: Any) -> dict[str, Shares]:
    return {player: _checked(shares) for player, shares in levels.items()}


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
        upper_bound=None if entry.get("upper_bound") is None else float(_typed(entry, "upper_bound", float | int)),
    )


def _pack_bound(bound: float | None) -> float | None:
    """JSON has no infinity, and an infinite bound is no bound."""
    return None if bound is None or math.isinf(bound) else float(bound)


def _pack_equilibrium(solution: Equilibrium, packer: Packer) -> dict[str, Any]:
    branch = [
        {
            "precision": point.precision,
            "values": point.values,
            "policies": {decision: packer.pack(policy) for decision, policy in point.profile.items()},
        }
        for point in solution.branch
    ]
    regrets = {player: [regret.value, _pack_bound(regret.upper_bound)] for player, regret in solution.regrets.items()}
    return {"regrets": regrets, "branch": branch}


def _equilibrium(entry: Any, game: Game, unpacker: Unpacker) -> dict[str, Any]:
    regrets = {}
    for player in game.players if _typed(entry, "regrets", dict) else ():
        gain, bound = entry["regrets"][player]
        regrets[player] = Regret(float(gain), math.inf if bound is None else float(bound))
    return {"regrets": regrets, "branch": tuple(_branch_point(point, game, unpacker) for point in entry["branch"])}


def _branch_point(entry: Any, game: Game, unpacker: Unpacker) -> BranchPoint:
    profile = {decision: unpacker.unpack(entry["policies"][decision]) for decision in game.domains}
    if any(policy.domain.decision != decision for decision, policy in profile.items()):
        raise ValueError("a point of its branch lacks a policy for each decision.")
    values = {player: float(entry["values"][player]) for player in game.players}
    return BranchPoint(float(entry["precision"]), lambda: (profile, values))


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
    if len(solution.shares or ()) > height:
        raise ValueError("its population has levels that it lacks.")
    for rung in solution.rungs.values():
        served = {decision: policy.domain.decision for decision, policy in rung.policies.items()}
        if served != {node.name: node.name for node in game.decisions_of(rung.player)}:
            raise ValueError(f"level {rung.level} of {rung.player!r} lacks a policy for each of its decisions.")
        if set(rung.believes) != set(rivals(solution.game, rung.player)) or any(
            len(s) > height for s in rung.believes.values()
        ):
            raise ValueError(f"level {rung.level} of {rung.player!r} believes in opponents that the file lacks.")
