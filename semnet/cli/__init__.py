"""The `semnet` command. Each command imports what it needs when it runs, so that `--help` is quick."""

from semnet.cli.app import main

__all__ = ["main"]
