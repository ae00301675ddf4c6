"""`semnet draw`: write a game's diagram."""

from pathlib import Path
from typing import Annotated

import typer

from semnet.cli.options import GameName, Json, Settings
from semnet.cli.output import Output, wrote


def draw(
    name: GameName,
    out: Annotated[
        Path | None,
        typer.Option("--out", "-o", metavar="FILE", help="A .svg, .png, .pdf, .dot or .mmd file; by default GAME.svg."),
    ] = None,
    stages: Annotated[int, typer.Option(min=1, help="The number of stages to draw.")] = 1,
    settings: Settings = None,
    json: Json = False,
) -> Output:
    """Draw a game's net."""
    from semnet.cli.loading import load
    from semnet.storage.sheets import slug

    game = load(name, settings).game
    path = out or Path(f"{slug(game.name)}.svg")
    game.draw(path, stages=stages)
    return Output({"game": game.name, "files": [path]}, wrote([path]))
