"""Find the game that a command names, with the parameters that it sets."""

import contextlib
import os
import sys
import traceback
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from semnet.cli.failures import summary
from semnet.cli.options import assignments
from semnet.drawing.panels import Panels, choose_panels
from semnet.errors import FileError, Location, ModelError, SemnetError, listing, suggest, unknown
from semnet.formats.reading import FORMATS, read_game
from semnet.model.game import Game
from semnet.model.net import Net
from semnet.plugins import installed


class Loaded(NamedTuple):
    """A game, and the panels that its module asks to have plotted."""

    game: Game
    plot: Panels | None

    def panels(self, shown: Sequence[str] | None) -> list[tuple[str, ...]]:
        """The panels of the `--show` options, else the module's, else the default ones."""
        nodes = self.game.nodes
        asked = [entry if entry in nodes else [name.strip() for name in entry.split(",")] for entry in shown or ()]
        return choose_panels(self.game, asked or self.plot, list(nodes))


def load(name: str, settings: Sequence[str] | None) -> Loaded:
    """The game for a GAME argument and its `--set` options."""
    values = assignments(settings, "--set")
    bundled = installed("games")
    source, colon, attribute = name.rpartition(":")
    if not (colon and attribute.isidentifier()):
        source, attribute = name, ""
    path = Path(source)
    with _blaming_the_source(path):
        if source in bundled:
            found = bundled[source].load()
        elif reader := READERS.get(path.suffix.lower()):
            found = reader(path)
        else:
            hint = suggest(source, [*bundled, *(file.name for file in Path().glob("*") if file.suffix in READERS)])
            known = f"Give one of {listing(bundled)}, or a file that ends in {listing(READERS)}."
            raise FileError(f"There is no game {source!r}. {known} {hint}".strip())
        declared = _pick(found, attribute, source) if isinstance(found, ModuleType) else found
        return Loaded(_build(declared, values, name), getattr(found, "PLOT", None))


def _run_python(path: Path) -> ModuleType:
    # Compiled afresh, because Python's bytecode cache misses a quick edit that keeps the file's size.
    file = os.path.abspath(path)
    code = compile(path.read_bytes(), file, "exec", dont_inherit=True)
    module = ModuleType(f"semnet_game_{path.stem.replace('.', '_')}")
    module.__file__ = file
    sys.modules[module.__name__] = module
    # Last on the path, so that the file finds its neighbours and they shadow no library.
    sys.path.append(os.path.dirname(file))
    exec(code, vars(module))
    return module


READERS: dict[str, Callable[[Path], ModuleType | Game]] = {".py": _run_python, **dict.fromkeys(FORMATS, read_game)}
"""How a file is read, by its ending."""


def _pick(module: ModuleType, attribute: str, source: str) -> Any:
    """What is named, else `game`, else the module's one Game, else its one Net."""
    public = {name: value for name, value in vars(module).items() if not name.startswith("__")}
    if attribute and attribute not in public:
        raise unknown(f"name in {source} called", attribute, public)
    if attribute or "game" in public:
        return public[attribute or "game"]
    for kind in (Game, Net):
        found = {value: name for name, value in public.items() if isinstance(value, kind)}
        if len(found) > 1:
            raise ModelError(f"{source} has several games: {listing(found.values())}. Name one, as in {source}:NAME.")
        if found:
            return next(iter(found))
    raise ModelError(f"{source} declares no game. It needs a Game, a Net, or a function game(**parameters).")


def _build(declared: Any, values: dict[str, Any], name: str) -> Game:
    """Call a function, then iterate a net. Each takes the values that it has arguments for."""
    if callable(declared):
        declared = _call(declared, values)
    if isinstance(declared, Net):
        declared = _call(declared.iterate, values)
    if not isinstance(declared, Game):
        raise ModelError(f"{name} gives {type(declared).__name__}, where a Game or a Net is needed.")
    for setting in values.keys() - declared.parameters.keys() - {"horizon"}:
        raise unknown("parameter", setting, declared.parameters)
    return declared.with_parameters(**values) if values else declared


def _call(function: Callable[..., Any], values: dict[str, Any]) -> Any:
    """Call a function with those of `values` that it accepts, and remove them."""
    from semnet.model.references import signature_of

    arguments = signature_of(function).parameters.values()
    named = [entry for entry in arguments if entry.kind not in (entry.VAR_KEYWORD, entry.VAR_POSITIONAL)]
    if missing := [entry.name for entry in named if entry.default is entry.empty and entry.name not in values]:
        raise ModelError(f"The game needs a value for {listing(missing)}. Give it with --set {missing[0]}=VALUE.")
    takes_all = any(entry.kind is entry.VAR_KEYWORD for entry in arguments)
    accepted = [name for name in values if takes_all or name in [entry.name for entry in named]]
    return function(**{name: values.pop(name) for name in accepted})


@contextlib.contextmanager
def _blaming_the_source(path: Path) -> Iterator[None]:
    """Report an exception in a game's file with the line of that file where it arose."""
    try:
        yield
    except SemnetError:
        raise
    except (Exception, SystemExit) as error:
        file = os.path.abspath(path)
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == file]
        if isinstance(error, SyntaxError) and error.filename == file:
            lines.append(error.lineno)
        if not lines:
            raise
        raise ModelError(f"{Location(file, lines[-1] or 1)}: {summary(error)}") from error
