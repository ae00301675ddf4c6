"""Skips the tests of libraries that have no release for this Python."""

import sys

import pytest

UNBUILT = ("pettingzoo", "pgmpy") if sys.version_info >= (3, 15) else ()


def skip_if_unbuilt(source):
    """Skip a test whose source names such a library."""
    for library in UNBUILT:
        if library in source:
            pytest.importorskip(library)
