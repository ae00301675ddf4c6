"""Put the sections, the style and the script of a report together in one file."""

import base64
import hashlib
import json
from collections.abc import Iterator
from importlib import resources
from string import Template
from typing import Any

from semnet.drawing.description import printable
from semnet.drawing.output import PathLike, write
from semnet.errors import ModelError
from semnet.model.game import Game
from semnet.reporting.markup import Html, joined, note, shown, tag
from semnet.reporting.net import MOST_CHARACTERS, net
from semnet.reporting.play import Play
from semnet.reporting.policies import policies
from semnet.reporting.results import curves, values
from semnet.solving.solution import Solution

ENDINGS = ("html", "htm")
MOST_NODES, MOST_ARROWS, MOST_PARAMETERS = 300, 1_000, 100

_NOTATION = (
    "Ovals are chance, double ovals deterministic, rectangles decisions, diamonds rewards, and a hexagon stops "
    "the episode. Dashed arrows cross stages."
)
_READING = (
    "Tables give each action's probability. A map shows the likeliest action, paler where it is less sure, or the mean "
    "action, over the two observations that matter most. Its dots are observations from play against the level below."
)


def report(solution: Solution, path: PathLike) -> None:
    """Write a page with a solution's diagram, values, learning curves, policies and episodes. It works offline.

    >>> import pathlib, tempfile
    >>> import semnet as sn
    >>> from semnet.games import kuhn
    >>> from semnet.solvers import Nash
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     report(sn.solve(kuhn.game(), Nash()), path := pathlib.Path(folder, "kuhn.html"))
    ...     path.read_text(encoding="utf-8").splitlines()[0]
    '<!doctype html>'
    """
    if not isinstance(solution, Solution):
        raise ModelError(f"A report needs a solution, as sn.solve() and sn.load() return, not {solution!r}.")
    write(path, ENDINGS, lambda _: _page(solution).encode())


def _page(solution: Solution) -> str:
    game, play = solution.game, Play(solution)
    diagram, data = _episodes(play)
    maps = list(policies(play))
    failures = [note(f"There are no episodes of {title}: {why}") for title, why in play.failures.items()]
    sections = {
        "Play": [Html(Template(_asset("player.html")).substitute(diagram=diagram)), *failures],
        "Values": list(values(solution)),
        "Learning": list(curves(solution)),
        "Policies": maps and [note(_READING), *maps],
        "Parameters": list(_parameters(game)),
    }
    sections = {title: parts for title, parts in sections.items() if parts}
    script = _asset("page.js")
    length = "infinite horizon" if game.endless else f"{game.horizon:,} stage{'s' * (game.horizon > 1)}"
    discount = f" · discount {game.discount:.6g}" * (game.discount != 1)
    return Template(_asset("page.html")).substitute(
        title=joined(printable(game.name)),
        summary=joined(f"{solution.concept} · {length}{discount} · seed {solution.seed}"),
        links=joined(tag("a", title, href=f"#{title.lower()}") for title in sections),
        sections=joined(tag("section", tag("h2", name), parts, id=name.lower()) for name, parts in sections.items()),
        style=_asset("page.css"),
        script=script,
        digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        # Inside a script element, only "<" can end the data early.
        data=json.dumps(data, separators=(",", ":")).replace("<", r"\u003c"),
    )


def _asset(name: str) -> str:
    return resources.files("semnet.reporting").joinpath(name).read_text(encoding="utf-8")


def _episodes(play: Play) -> tuple[Html, dict[str, Any]]:
    """The diagram, and the data with which the script fills it."""
    game = play.game
    description = game.draw().description if len(game.nodes) <= MOST_NODES else None
    if description and len(description.arrows) <= MOST_ARROWS:
        ids: dict[str, str | None] = {shape.source: shape.id for shape in description.shapes}
    else:
        first = sorted(game.nodes, key=lambda name: game.nodes[name].player is None)[:MOST_NODES]
        description, ids = None, dict.fromkeys(first)
    # A total of only some of a player's rewards would mislead.
    players = [p for p in game.players if (own := game.rewards_of(p)) and all(node.name in ids for node in own)]
    matches = play.matches(list(ids), players)
    stages = [stage for match in matches for episode in match["episodes"] for stage in episode["stages"]]
    longest = {name: max((stage[at] for stage in stages), key=len, default="") for at, name in enumerate(ids)}
    if description:
        picture = tag("div", net(description, longest), id="net", tabindex=0, role="group", aria_label="Diagram")
        diagram = joined(picture, note(_NOTATION))
    else:
        diagram = note(
            f"This net is too large to draw here. The table has {len(ids)} of its {len(game.nodes):,} nodes."
        )
    rows = [{"name": printable(name), "id": id, "past": name not in game.nodes} for name, id in ids.items()]
    rows += [{"name": f"total of {printable(player)}", "total": True} for player in players]
    return diagram, {"rows": rows, "matches": matches, "room": MOST_CHARACTERS}


def _parameters(game: Game) -> Iterator[Html]:
    if first := list(game.parameters.items())[:MOST_PARAMETERS]:
        entries = (tag("div", tag("dt", printable(name)), tag("dd", shown(value))) for name, value in first)
        yield tag("dl", entries, class_="card")
    if len(game.parameters) > MOST_PARAMETERS:
        yield note(f"These are the first {MOST_PARAMETERS} of {len(game.parameters):,} parameters.")
