"""Choose the nodes that each panel of a trajectory plot shows."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from semnet.errors import ModelError, unknown
from semnet.model.net import names

if TYPE_CHECKING:
    from semnet.model.game import Game

Panels = Sequence[str | Sequence[str]]

DEFAULT_PANELS = 8


def choose_panels(game: Game, nodes: Panels | None, recorded: Sequence[str]) -> list[tuple[str, ...]]:
    """The names in each panel. By default decisions and rewards are preferred, then what outlasts a stage."""
    if nodes is None:
        ranks = {name: 0 if node.player else 1 if node.initial else 2 for name, node in game.nodes.items()}
        ranked = sorted(recorded, key=lambda name: ranks.get(name, 2))
        nodes = [name for name in recorded if name in ranked[:DEFAULT_PANELS]]
    try:
        panels = [names(panel) for panel in ([nodes] if isinstance(nodes, str) else nodes)]
    except TypeError:
        panels = []
    if not panels or not all(panels):
        raise ModelError(f"Panels are a list of names, or of lists of names, not {nodes!r}.")
    for name in (name for panel in panels for name in panel):
        if name not in recorded:
            raise unknown("node to plot named", name, recorded)
    return panels
