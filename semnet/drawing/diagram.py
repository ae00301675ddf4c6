"""The diagram of a game, in any format."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from semnet.drawing import mermaid
from semnet.drawing.description import Description, describe
from semnet.drawing.output import PICTURES, PathLike, write
from semnet.errors import ModelError, unknown

if TYPE_CHECKING:
    from semnet.model.game import Game

FORMATS = (*PICTURES, "dot", "gv", "mermaid", "mmd")
MAX_PICTURE_NODES = 1_000
MAX_PICTURE_ARROWS = 4_000


@dataclass(frozen=True, repr=False)
class Diagram:
    """A net in the notation of Lee et al. A notebook shows it as a picture."""

    description: Description

    @property
    def fits_a_picture(self) -> bool:
        """Whether it is small enough for SVG, PNG and PDF."""
        return len(self.description.shapes) <= MAX_PICTURE_NODES and len(self.description.arrows) <= MAX_PICTURE_ARROWS

    def render(self, format: str) -> bytes:
        """The content of a file with this ending. Text is UTF-8."""
        if format not in FORMATS:
            raise unknown("diagram format", format, FORMATS)
        if format in ("mermaid", "mmd"):
            return mermaid.source(self.description).encode()
        from semnet.drawing import dot

        if format not in PICTURES:
            return dot.source(self.description).encode()
        if not self.fits_a_picture:
            raise ModelError(
                f"A picture holds at most {MAX_PICTURE_NODES:,} nodes and {MAX_PICTURE_ARROWS:,} edges, and this one "
                f"has {self._size()}. Draw fewer stages, or write a .dot or .mmd file."
            )
        if picture := dot.picture(self.description, format):
            return picture
        from semnet.drawing import painting

        return painting.picture(self.description, format)

    def save(self, path: PathLike) -> None:
        """Write the diagram in the format that the ending of `path` names."""
        write(path, FORMATS, self.render)

    def _size(self) -> str:
        return f"{len(self.description.shapes):,} nodes and {len(self.description.arrows):,} edges"

    def _repr_svg_(self) -> str | None:
        return self.render("svg").decode() if self.fits_a_picture else None

    def __repr__(self) -> str:
        return f"<Diagram of {self.description.name!r}: {self._size()}>"


def draw(game: Game, path: PathLike | None = None, *, stages: int = 1) -> Diagram:
    """The diagram of a game's first stages, also written to `path` if one is given.

    >>> from semnet.games import grid
    >>> draw(grid.game()).render("mermaid").splitlines()[0]
    b'flowchart LR'
    """
    diagram = Diagram(describe(game, stages))
    if path is not None:
        diagram.save(path)
    return diagram
