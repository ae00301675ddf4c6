"""Matplotlib figures whose labels stay text, made without pyplot and its global state."""

import contextlib
import functools
import io
import warnings
from collections.abc import Iterable, Iterator
from typing import Any

import matplotlib as mpl
from matplotlib import font_manager
from matplotlib.figure import Figure

MAX_PIXELS = 9_000
LOWEST_DPI = 8
"""FreeType refuses text that is less than a pixel high."""

_SETTINGS: dict[Any, Any] = {
    "axes.formatter.use_mathtext": False,
    "pdf.fonttype": 42,
    "svg.fonttype": "none",
    "svg.hashsalt": "semnet",
    "text.parse_math": False,
    "text.usetex": False,
}


@contextlib.contextmanager
def new_figure(labels: Iterable[str], **options: Any) -> Iterator[Figure]:
    """A figure to fill inside the block, in fonts that have the characters of `labels`."""
    with _literal_text(), mpl.rc_context({"font.family": _families(set("".join(labels)))}):
        figure = Figure(**options)
        # A notebook shows a bare Figure only once pyplot has been used.
        vars(figure)["_repr_png_"] = functools.partial(render, figure, "png")
        yield figure


def render(figure: Figure, format: str) -> bytes:
    """The figure as a file's content, which is the same on every run."""
    buffer = io.BytesIO()
    undated = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}.get(format)
    dpi = min(max(MAX_PIXELS / max(figure.get_size_inches()), LOWEST_DPI), 130)
    with _literal_text():
        figure.savefig(buffer, format=format, dpi=dpi, metadata=undated)
    return buffer.getvalue()


@contextlib.contextmanager
def _literal_text() -> Iterator[None]:
    with mpl.rc_context(_SETTINGS), warnings.catch_warnings():
        # A character that no installed font has shows as a box, and an SVG viewer brings its own fonts.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


def _families(characters: set[str]) -> list[str]:
    """Matplotlib's own font, then installed ones for the characters that it lacks."""
    families = ["DejaVu Sans"]
    missing = {ord(char) for char in characters - {"\n"}} - _characters(font_manager.findfont(families[0]))
    for font in sorted(font_manager.fontManager.ttflist, key=lambda font: font.name) if missing else ():
        if "Last Resort" not in font.name and (found := missing & _characters(font.fname)):
            families.append(font.name)
            if not (missing := missing - found):
                break
    return [*families, "sans-serif"]


def _characters(path: str) -> set[int]:
    try:
        return set(font_manager.get_font(path).get_charmap())
    except OSError, RuntimeError:  # Matplotlib's list of fonts outlives their files.
        return set()
