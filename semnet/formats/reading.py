"""Read a game from a file, in the format that its ending names."""

import os
from collections.abc import Callable
from pathlib import Path

from semnet.errors import FileError, listing
from semnet.formats import bifxml, efg, elements, nfg
from semnet.formats.matrix import matrix_game
from semnet.formats.tokens import Tokens
from semnet.formats.tree_game import tree_game
from semnet.model.game import Game
from semnet.storage.container import as_path

MAX_BYTES = 128 * 2**20


def _extensive(path: Path, content: bytes) -> Game:
    return tree_game(efg.parse(Tokens(path, content)))


def _strategic(path: Path, content: bytes) -> Game:
    table = nfg.parse(Tokens(path, content))
    return matrix_game(*table.payoffs, players=table.players, actions=table.strategies, name=table.title or "game")


def _diagram(path: Path, content: bytes) -> Game:
    return bifxml.diagram_game(elements.parse(path, content))


FORMATS: dict[str, Callable[[Path, bytes], Game]] = {
    ".efg": _extensive,
    ".nfg": _strategic,
    **dict.fromkeys([".bifxml", ".xmlbif", ".xml"], _diagram),
}


def read_game(path: str | os.PathLike[str]) -> Game:
    """The game in a Gambit file (.efg, .nfg) or a BIFXML influence diagram (.bifxml, .xmlbif, .xml).

    A file that is malformed, or cannot be represented, raises a `FileError` with the line and the reason.

    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = Path(folder, "pennies.nfg")
    ...     _ = path.write_text('NFG 1 R "Pennies" { "Even" "Odd" } { 2 2 } 1 -1 -1 1 -1 1 1 -1')
    ...     read_game(path).players
    ('Even', 'Odd')
    """
    path = as_path(path)
    if not (reader := FORMATS.get(path.suffix.lower())):
        raise FileError(f"{path} is not a game file: its name must end in one of {listing(FORMATS)}.")
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise FileError(f"{path} cannot be read: {error.strerror}.") from error
    if len(content) > MAX_BYTES:
        raise FileError(f"{path} is larger than {MAX_BYTES // 2**20} MiB, which is the limit for a game file.")
    return reader(path, content)
