"""The arguments that several commands share."""

import ast
import contextlib
import json
from collections.abc import Sequence
from typing import Annotated, Any

import typer

GameName = Annotated[
    str,
    typer.Argument(
        metavar="GAME",
        help="A name from 'semnet games', file.py[:name], or an .efg, .nfg or .bifxml file.",
        show_default=False,
    ),
]
Settings = Annotated[
    list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="Change a parameter. May be repeated.")
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object, and nothing else, on standard output.")]
Seed = Annotated[int, typer.Option(min=0, help="The seed of all random numbers.")]
Shown = Annotated[
    list[str] | None, typer.Option("--show", metavar="NODE[,NODE]", help="The nodes of one panel. May be repeated.")
]
Threads = Annotated[int | None, typer.Option(min=1, help="The threads to use; by default, one for each core.")]


def assignments(given: Sequence[str] | None, option: str) -> dict[str, Any]:
    """The values of a repeated NAME=VALUE option. What is not a number, or a Python or JSON literal, is text.

    >>> assignments(["p3=1.2", "on=true", "mode=fast", "pair=(1, 2)"], "--set")
    {'p3': 1.2, 'on': True, 'mode': 'fast', 'pair': (1, 2)}
    """
    values = {}
    for entry in given or ():
        name, equals, text = entry.partition("=")
        if not (name.strip() and equals):
            raise typer.BadParameter(f"expected NAME=VALUE, not {entry!r}.", param_hint=option)
        values[name.strip()] = _value(text.strip())
    return values


def _value(text: str) -> Any:
    for parse in (json.loads, ast.literal_eval, float):
        with contextlib.suppress(ValueError, SyntaxError, TypeError):
            return parse(text)
    return text
