"""Write a finite game to a file, in the format that its ending names."""

import os
from collections.abc import Callable, Iterator

from semnet.errors import FileError, ModelError, listing
from semnet.formats import efg, nfg
from semnet.formats.strategies import strategic_form
from semnet.formats.unrolling import unroll
from semnet.model.game import Game
from semnet.model.members import refuse_population
from semnet.storage.container import as_path, replace_file

_FORMATS: dict[str, Callable[[Game], Iterator[str]]] = {
    ".efg": lambda game: efg.lines(unroll(game)),
    ".nfg": lambda game: nfg.lines(strategic_form(game)),
}


def write_game(game: Game, path: str | os.PathLike[str]) -> None:
    """Write a finite game for Gambit, as a tree (.efg) or in strategic form (.nfg). The file is replaced in one step.

    >>> import pathlib, tempfile, semnet as sn
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     write_game(sn.matrix_game([[1, 2]], [[3, 4]]), path := pathlib.Path(folder, "small.nfg"))
    ...     path.read_text().splitlines()[-2:]
    ['1 3', '2 4']
    """
    refuse_population(game, "Export")
    if not isinstance(game, Game):
        raise ModelError(f"write_game needs a Game and then a path, not {type(game).__name__}. Net.iterate makes one.")
    path = as_path(path)
    if not (lines := _FORMATS.get(path.suffix.lower())):
        raise FileError(f"{path} cannot be written: its name must end in one of {listing(_FORMATS)}.")
    if not game.players:
        raise FileError(f"{path} cannot be written: Gambit needs a player, and {game.name!r} has none.")
    text = "".join(f"{line}\n" for line in lines(game))
    replace_file(path, text.encode())
