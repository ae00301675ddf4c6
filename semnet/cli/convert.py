"""`semnet convert`: write a game in one of Gambit's formats."""

from pathlib import Path
from typing import Annotated

import typer

from semnet.cli.options import GameName, Json, Settings
from semnet.cli.output import Output, wrote


def convert(
    name: GameName,
    out: Annotated[Path, typer.Argument(metavar="OUT", help="An .efg or .nfg file.", show_default=False)],
    settings: Settings = None,
    json: Json = False,
) -> Output:
    """Write a finite game as a Gambit file."""
    from semnet.cli.loading import load
    from semnet.formats.writing import write_game

    game = load(name, settings).game
    write_game(game, out)
    return Output({"game": game.name, "files": [out]}, wrote([out]))
