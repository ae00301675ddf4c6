"""One safetensors file that holds a JSON document and arrays, versioned, checksummed and written atomically."""

import contextlib
import hashlib
import json
import os
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from semnet.errors import FileError

FORMAT = 1

Arrays = Mapping[str, np.ndarray]


def as_path(path: Any) -> Path:
    if not isinstance(path, str | os.PathLike) or "\0" in str(path):
        raise FileError(f"A file needs a path, not {path!r}.")
    return Path(path)


def write(path: Path, document: Any, arrays: Arrays) -> None:
    text = json.dumps(document, separators=(",", ":"))
    metadata = {"semnet_format": str(FORMAT), "document": text, "checksum": _checksum(text, arrays)}
    try:
        content = safetensors.numpy.save(dict(arrays), metadata)
    except safetensors.SafetensorError as error:
        raise FileError(f"{path} cannot be written: {error}.") from error
    replace_file(path, content)


def replace_file(path: Path, content: bytes) -> None:
    """Replace the file in one step, so that a reader or a crash meets either the old or the new."""
    with _beside(path) as (draft, target):
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)


def require_writable(path: Path) -> None:
    with _beside(path):
        pass


@contextlib.contextmanager
def _beside(path: Path) -> Iterator[tuple[Path, Path]]:
    """A scratch path on the same file system, and the file that `path` names once links are followed."""
    try:
        target = path.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".semnet-", dir=target.parent) as folder:
            yield Path(folder, "draft"), target
    except OSError as error:
        raise FileError(f"{path} cannot be written: {error.strerror}.") from error


def read(path: Path) -> tuple[Any, Arrays]:
    """The document and the arrays of a whole, undamaged file."""
    try:
        _check_length(path)
        with safetensors.safe_open(path, "numpy") as file:
            metadata = file.metadata() or {}
            if "semnet_format" not in metadata:
                raise FileError(f"{path} is a safetensors file, but not a semnet solution.")
            if (found := metadata["semnet_format"]) != str(FORMAT):
                raise FileError(f"{path} has the format {found}, and this semnet reads {FORMAT}. Upgrade semnet.")
            arrays = {name: np.array(file.get_tensor(name)) for name in file.keys()}  # noqa: SIM118
    except OSError as error:
        raise FileError(f"{path} cannot be read: {error.strerror or error}.") from error
    except (safetensors.SafetensorError, TypeError, AttributeError) as error:
        raise FileError(f"{path} is truncated or damaged: {error}.") from error
    text = metadata.get("document", "")
    if metadata.get("checksum") != _checksum(text, arrays):
        raise FileError(f"{path} is damaged: its contents do not match their checksum.")
    try:
        return json.loads(text), arrays
    except (ValueError, RecursionError) as error:
        raise FileError(f"{path} is malformed: its document is not JSON: {error}.") from error


def _check_length(path: Path) -> None:
    """Tell a foreign file from a cut one, which safetensors reports alike. A header is a length, then JSON."""
    with path.open("rb") as file:
        start = file.read(9)
    size, header = path.stat().st_size, int.from_bytes(start[:8], "little")
    if not size:
        raise FileError(f"{path} is empty.")
    if start[8:] != b"{" or header >= 2**32:
        raise FileError(f"{path} is not a semnet solution: it does not begin as a safetensors file does.")
    if size < 8 + header:
        raise FileError(f"{path} is truncated: it has {size:,} bytes, and its header alone needs {8 + header:,}.")


def _checksum(text: str, arrays: Arrays) -> str:
    digest = hashlib.sha256(text.encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {array.dtype.name} {array.shape}".encode())
        digest.update(array.tobytes())
    return digest.hexdigest()
