"""`semnet check`: check a game, and say how it will run."""

import shlex
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any

import typer

from semnet.cli.options import GameName, Json, Seed, Settings
from semnet.cli.output import Output, Table
from semnet.errors import SolverError

if TYPE_CHECKING:
    from semnet.model.domains import Domain
    from semnet.model.game import Game

GRAPH_STEPS = 5_000_000
"""A question about the graph is left out if it would take more steps than this."""


def check(
    name: GameName,
    settings: Settings = None,
    deep: Annotated[
        bool, typer.Option("--deep", help="Also hunt for faults in play, and compare the engines.")
    ] = False,
    stages: Annotated[int | None, typer.Option(min=1, help="The stages that --deep plays.")] = None,
    replay: Annotated[str | None, typer.Option(metavar="CASE", help="Play a case that --deep printed.")] = None,
    seed: Seed = 0,
    json: Json = False,
) -> Output:
    """Check a game, and show how each node runs."""
    from semnet.cli.loading import load
    from semnet.engine.routes import routes

    game = load(name, settings).game
    hunted = None
    if deep or stages or replay is not None:
        command = ["semnet", "check", name, *(word for setting in settings or () for word in ("--set", setting))]
        hunted = _deep(game, command, stages, replay, seed)
    found = routes(game)
    nodes = [
        {"name": n, "kind": node.kind, "space": repr(node.space), "route": found[n].kind, "reason": found[n].reason}
        for n, node in game.nodes.items()
    ]
    domains = [_domain(game, domain) for domain in game.domains.values()]
    is_linear, verdict = _linear(game)
    players = [_player(game, player) for player in game.players]
    if is_linear and game.endless:
        for player in players:
            player.update(sufficient_recall=True, recall="it sees the whole state, and every stage is alike")
    data = {"game": game.name, "horizon": game.horizon, "discount": game.discount, "parameters": dict(game.parameters)}
    tables = [
        Table(["parameter", "value"], [(parameter, _shown(value)) for parameter, value in game.parameters.items()]),
        Table(["node", "kind", "space", "route", "why"], [list(node.values()) for node in nodes]),
        Table(["decision", "player", "policy", "actions", "observes"], [_domain_row(domain) for domain in domains]),
        Table(
            ["player", "one policy for all its decisions", "sufficient recall"],
            [_player_row(player) for player in players],
        ),
    ]
    horizon = f"infinite ({game.horizon:,} stages are simulated)" if game.endless else f"{game.horizon:,}"
    heading = f"{game.name}: no mistakes found. {len(nodes)} nodes, horizon {horizon}, discount {game.discount:g}."
    if game.population:
        data["population"] = game.population
        heading += f" The nodes are those of each of {game.population:,} members."
    if verdict:
        data |= {"endless": game.endless, "linear_quadratic": is_linear, "linear": verdict}
        heading += f"\n{verdict}"
    return Output(
        data | {"nodes": nodes, "domains": domains, "players": players} | (hunted.data if hunted else {}),
        [heading, *(table for table in tables if table.rows), *(hunted.blocks if hunted else ())],
    )


def _deep(game: Game, command: list[str], stages: int | None, case: str | None, seed: int) -> Output:
    from semnet.testing import CheckFailed, Passed, check_game, replay
    from semnet.testing.games import STAGES

    try:
        if case is None:
            passed = check_game(game, seed=seed, stages=stages or STAGES)
        else:
            replay(game, case)
            passed = Passed(game.name, (f"the case {case}",))
    except CheckFailed as failure:
        failure.problems = (*failure.problems[:-1], f"Replay: {shlex.join([*command, '--replay', failure.case])}")
        raise
    return Output({"deep": {"tried": passed.tried, "skipped": passed.skipped}}, [str(passed)])


def _shown(value: Any) -> str:
    """A parameter's value. An array takes one line, and a large one only its shape."""
    if getattr(value, "ndim", 0) and hasattr(value, "tolist"):
        return repr(value.tolist()) if value.size <= 25 else f"an array of shape {value.shape}"
    return repr(value)


def _linear(game: Game) -> tuple[bool, str]:
    """Whether a game is linear-quadratic, with a sentence on it if any node is declared so."""
    from semnet.linear import system_of
    from semnet.model.forms import forms

    if not forms(game):
        return False, ""
    try:
        system = system_of(game)
    except SolverError as error:
        return False, f"Riccati equations do not apply, because {error}"
    time = f"continuous time, in stages of {system.step:g}" if system.continuous else "discrete time"
    return True, "Linear-quadratic in {}. States: {}. Inputs: {}.".format(time, *system.B.shape)


def _if_cheap(question: Callable[..., Any], game: Game, subject: str) -> Any:
    try:
        return question(game, subject, steps=GRAPH_STEPS // len(game.decisions or [None]))
    except SolverError:
        return None


def _domain(game: Game, domain: Domain) -> dict[str, Any]:
    from semnet.queries.relevance import requisite_observations

    return {
        "decision": domain.decision,
        "player": domain.player,
        "policy": domain.policy,
        "actions": repr(domain.actions),
        "observations": dict(zip(domain.names, map(repr, domain.observations.parts), strict=True)),
        "requisite": _if_cheap(requisite_observations, game, domain.decision),
    }


def _domain_row(domain: dict[str, Any]) -> list[str]:
    *fields, observations, requisite = domain.values()
    needed = observations if requisite is None else requisite
    lines = [f"{name}: {space}{'' if name in needed else ' (cannot matter)'}" for name, space in observations.items()]
    return [*fields, "\n".join(lines) or "nothing"]


def _player(game: Game, player: str) -> dict[str, Any]:
    from semnet.model.domains import single_policy_obstacle
    from semnet.queries.relevance import sufficient_recall

    obstacle = single_policy_obstacle(game, player)
    decisions = [node.name for node in game.decisions_of(player)]
    recall = _if_cheap(sufficient_recall, game, player)
    unknown = "not checked in a population" if game.population else "the graph is too large to check quickly"
    return {
        "name": player,
        "decisions": decisions,
        "single_policy": obstacle is None,
        "obstacle": obstacle,
        "sufficient_recall": None if recall is None else recall.sufficient,
        "recall": unknown if recall is None else recall.reason,
    }


def _player_row(player: dict[str, Any]) -> list[str]:
    verdict = "yes" if player["single_policy"] else f"no: {player['obstacle']}"
    recall = {True: "yes", False: f"no: {player['recall']}", None: player["recall"]}[player["sufficient_recall"]]
    return [player["name"], *([verdict, recall] if player["decisions"] else ["it makes no decision", ""])]
