"""Write a drawing to a file, in the format that the file's name asks for."""

import os
from collections.abc import Callable, Collection
from pathlib import Path

from semnet.errors import FileError, listing

PathLike = str | os.PathLike[str]

PICTURES = ("svg", "png", "pdf")


def format_of(path: Path, formats: Collection[str]) -> str:
    """The ending of `path`, which must be one of `formats`."""
    if (format := path.suffix.lower().removeprefix(".")) not in formats:
        raise FileError(f"The name {str(path)!r} must end in one of {listing(f'.{known}' for known in formats)}.")
    return format


def write(path: PathLike, formats: Collection[str], render: Callable[[str], bytes]) -> None:
    """Write what `render` gives for the ending of `path`, making the folders on the way."""
    path = Path(path)
    content = render(format_of(path, formats))
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    except OSError as error:
        raise FileError(f"Cannot write {path}: {error.strerror}.") from error
