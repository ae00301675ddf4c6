"""Tell whether stored results belong to a game: the same rules and the same parameters."""

import reprlib
import sys
from typing import Any, NamedTuple

from semnet.errors import listing
from semnet.model.forms import Form, Structured
from semnet.model.game import Game
from semnet.model.nodes import Body
from semnet.storage.digests import Opaque, changes_with_python, digest

PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"


class Fingerprint(NamedTuple):
    """Digests of a game. They ignore comments, file names and the order in which nodes were declared.

    `parameters` holds each one's digest and a short repr. `obstacle` names what kept the game from being digested.
    """

    rules: dict[str, str]
    parameters: dict[str, list[str]]
    obstacle: str | None

    def difference(self, stored: Fingerprint) -> str | None:
        """How the stored game differs from this one, or None if it is surely the same."""
        if obstacle := self.obstacle or stored.obstacle:
            return f"a game that cannot be compared with this one, as it reaches {obstacle}"
        if changed := [name for name in self.rules | stored.rules if self.rules.get(name) != stored.rules.get(name)]:
            return f"other rules, or under another version of Python (they differ in {listing(changed)})"
        absent = ["", "nothing"]
        settings = [
            f"{name} = {theirs[1]}, not {mine[1]}"
            for name in self.parameters | stored.parameters
            if (mine := self.parameters.get(name, absent))[0] != (theirs := stored.parameters.get(name, absent))[0]
        ]
        return f"other parameters ({'; '.join(settings)})" if settings else None


def fingerprint(game: Game) -> Fingerprint:
    if "fingerprint" not in game.memo:
        try:
            rules = {name: digest(rule) for name, rule in _rules(game).items()}
            parameters = {name: [digest(value), reprlib.repr(value)] for name, value in game.parameters.items()}
            game.memo["fingerprint"] = Fingerprint(rules, parameters, None)
        except Opaque as obstacle:
            game.memo["fingerprint"] = Fingerprint({}, {}, str(obstacle))
    return game.memo["fingerprint"]


def differs_by_python_alone(game: Game, stored: Fingerprint, python: str | None) -> bool:
    """Whether another version of Python explains all that differs. If `python` is not known, all bytecode must."""
    ours = fingerprint(game)
    if python == PYTHON or ours.obstacle or stored.obstacle:
        return False
    if (ours.rules.keys(), ours.parameters.keys()) != (stored.rules.keys(), stored.parameters.keys()):
        return False
    parts = [(rule, ours.rules[name] != stored.rules[name]) for name, rule in _rules(game).items()]
    parts += [
        (value, ours.parameters[name][0] != stored.parameters[name][0]) for name, value in game.parameters.items()
    ]
    return all(changes_with_python(part) in (differs, None) for part, differs in parts if differs or python is None)


def _rules(game: Game) -> dict[str, Any]:
    rules: dict[str, Any] = {"the horizon": game.horizon, "the discount": game.discount}
    if game.endless or game.level0_gains or game.level0_responses:
        rules["the horizon"] = (game.horizon, game.endless)
        rules["level 0"] = ({name: _essence(form) for name, form in game.level0_gains.items()}, game.level0_responses)
    if game.population:
        rules["the population"] = game.population
    for name, node in game.declared_nodes.items():
        rules[repr(name)] = {field: _essence(value) for field, value in vars(node).items() if field != "where"}
    return rules | {f"level 0 of {name!r}": _essence(body) for name, body in game.declared_level0.items()}


def _essence(value: Any) -> Any:
    if isinstance(form := value.form if isinstance(value, Structured) else value, Form):
        return {field: part for field, part in vars(form.mapped(_essence)).items() if field != "where"}
    return (value.function, value.parents, value.keywords) if isinstance(value, Body) else value
