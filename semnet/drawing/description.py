"""What a diagram shows, as plain data that every format is made from."""

import itertools
import numbers
import unicodedata
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, NamedTuple

from semnet.errors import ModelError
from semnet.model.nodes import PREVIOUS

if TYPE_CHECKING:
    from semnet.model.game import Game

MAX_NODES = 50_000
MAX_LABEL = 200

INK = "#2b2f36"
FAINT = "#7b8494"
PAPER = "#ffffff"
BACKDROP = "#f3f5f8"
# Paul Tol's "light" scheme, which stays distinct under colour blindness.
PLAYER_COLOURS = ("#99ccee", "#ffaa88", "#88d4bb", "#eedd88", "#ffbbcc", "#bbcc55", "#ccbbee", "#dddddd")

Outline = Literal["oval", "double oval", "rectangle", "diamond", "hexagon"]

_OUTLINES: dict[str, Outline] = {
    "chance": "oval",
    "deterministic": "double oval",
    "decision": "rectangle",
    "reward": "diamond",
    "stop": "hexagon",
}


class Shape(NamedTuple):
    id: str
    label: str
    outline: Outline
    fill: str
    ink: str
    source: str
    """The name by which the game reads its value: `x` or `prev_x`."""


class Arrow(NamedTuple):
    tail: str
    head: str
    inter_stage: bool

    @property
    def ink(self) -> str:
        return FAINT if self.inter_stage else INK


class Group(NamedTuple):
    """The shapes of one stage, parents first. A format that cannot show `title` above them puts `tag` in each."""

    title: str
    tag: str
    shapes: tuple[Shape, ...]


@dataclass(frozen=True)
class Description:
    """Groups in order of time. No arrow leads to an earlier shape."""

    name: str
    groups: tuple[Group, ...]
    arrows: tuple[Arrow, ...]

    @property
    def shapes(self) -> list[Shape]:
        return [shape for group in self.groups for shape in group.shapes]


def printable(value: object, most: int | None = MAX_LABEL) -> str:
    r"""Text that every format can hold: control characters are spelled out, and very long text is cut.

    >>> printable("bell\a")
    'bell\\x07'
    """
    text = "".join(
        ascii(char)[1:-1] if char != "\n" and unicodedata.category(char) in ("Cc", "Cs", "Cn") else char
        for char in str(value)
    )
    return text if most is None or len(text) <= most else f"{text[: most - 1]}…"


def describe(game: Game, stages: int) -> Description:
    """The first stages of a game, and what they read from before. One stage stands for any stage."""
    if not isinstance(stages, numbers.Integral) or stages < 1:
        raise ModelError(f"A diagram needs a whole number of stages, 1 or more, not {stages!r}.")
    stages = min(stages, game.horizon)
    if (count := stages * len(game.nodes)) > MAX_NODES:
        raise ModelError(f"A diagram holds at most {MAX_NODES:,} nodes, and this one has {count:,}. Draw fewer stages.")

    graph = game.unroll(stages)
    edges = [(tail, head, dashed) for tail, head, dashed in graph.edges(data="inter_stage") if head[1] >= 0]
    tails = {tail for tail, _, _ in edges}
    colours = dict(zip(game.players, itertools.cycle(PLAYER_COLOURS)))
    once = game.fixed if game.horizon > 1 else frozenset()

    def heading(name: str, stage: int) -> tuple[str, str]:
        if stage < 0:
            return "previous stage" if stages == 1 < game.horizon else "initial values", ""
        if name in once:
            return "once per episode", "(once)"
        return (f"stage {stage}", f"t = {stage}") if stages > 1 else ("one stage", "")

    ids: dict[tuple[str, int], str] = {}
    groups: dict[tuple[str, str], list[Shape]] = {}
    nodes = sorted(game.nodes.items(), key=lambda entry: entry[0] not in once)
    for stage, (name, node) in itertools.product(range(-1, stages), nodes):
        if (name, stage) in (tails if stage < 0 else graph):
            ids[name, stage] = f"n{len(ids)}"
            label = printable(source := f"{PREVIOUS}{name}" if stage < 0 else name)
            label += f"\n({printable(node.player)})" if node.player else ""
            fill, ink = colours.get(node.player or "", PAPER), FAINT if stage < 0 else INK
            shape = Shape(ids[name, stage], label, _OUTLINES[node.kind], fill, ink, source)
            groups.setdefault(heading(name, stage), []).append(shape)
    return Description(
        printable(game.name),
        tuple(Group(title, tag, tuple(shapes)) for (title, tag), shapes in groups.items()),
        tuple(Arrow(ids[tail], ids[head], dashed) for tail, head, dashed in edges),
    )
