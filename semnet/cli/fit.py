"""`semnet fit`: fit a model of play to a log, and print its parameters."""

from pathlib import Path
from typing import Annotated, Any

import typer

from semnet.cli.options import GameName, Json, Seed, Settings, assignments
from semnet.cli.output import Output
from semnet.errors import unknown


def fit(
    name: GameName,
    log: Annotated[Path, typer.Argument(metavar="LOG", help="A CSV file of play.", show_default=False)],
    model: Annotated[
        str, typer.Option(metavar="NAME", help="default, qre, cognitive-hierarchy, level-k or nash.")
    ] = "default",
    level: Annotated[int | None, typer.Option(min=0, help="The highest level.")] = None,
    precision: Annotated[float | None, typer.Option(min=0, help="Hold the precision at this value.")] = None,
    tau: Annotated[float | None, typer.Option(min=0, help="Hold the mean level at this value.")] = None,
    best_responses: Annotated[
        bool, typer.Option("--best-responses", help="Have levels respond exactly, and fit a tremble.")
    ] = False,
    free_shares: Annotated[bool, typer.Option("--free-shares", help="Fit each level's share in place of tau.")] = False,
    free: Annotated[
        list[str] | None, typer.Option(metavar="NAME=LOW,HIGH", help="Fit a parameter of the game. May be repeated.")
    ] = None,
    player: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Explain only this player's moves. May be repeated.")
    ] = None,
    seed: Seed = 0,
    settings: Settings = None,
    json: Json = False,
) -> Output:
    """Fit a model of play to a log, and print its parameters with their intervals."""
    import semnet as sn
    from semnet.cli.loading import load

    chosen, game = _model(model, level=level, precision=precision, tau=tau), load(name, settings).game
    if best_responses or free_shares:
        chosen = sn.solvers.Levels(chosen, free_shares=free_shares, best_responses=best_responses)
    fitted = sn.fit(game, log, chosen, parameters=assignments(free, "--free"), players=player or None, seed=seed)
    return Output({"game": game.name, "model": model, **fitted.to_dict()}, [str(fitted)])


def _model(name: str, **options: Any) -> Any:
    from semnet.cli.concepts import chosen_concept
    from semnet.plugins import installed

    models, concepts = installed("models"), installed("concepts")
    if name in concepts:
        return chosen_concept(name, **options)
    if name not in models:
        raise unknown("model", name, [*models, *concepts])
    for option in (option for option, value in options.items() if value is not None):
        raise typer.BadParameter(f"the model {name!r} has no such setting.", param_hint=f"--{option}")
    return models[name].load()()
