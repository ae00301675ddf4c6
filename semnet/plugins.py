"""Find what installed packages offer through entry points."""

import functools
from collections.abc import Mapping
from importlib.metadata import EntryPoint, entry_points


@functools.cache
def installed(group: str) -> Mapping[str, EntryPoint]:
    """The entry points of `semnet.<group>`, in order of name. None is loaded yet."""
    return {entry.name: entry for entry in sorted(entry_points(group=f"semnet.{group}"), key=lambda e: e.name)}
