"""The operations through the command line, each in a new process, on the files that `library` left."""

import functools
import shlex
import subprocess
import sys
from pathlib import Path

from benchmarks.operations import games
from benchmarks.operations.library import Steps

_COMMANDS = {
    "river": [
        "check",
        "draw --out river.svg",
        "simulate --episodes 100 --csv river.csv",
        "simulate --solution river.semnet",
    ],
    "fishery": ["solve --level 2 --out results", "fit fishery.csv --model cognitive-hierarchy --level 2"],
    "table": ["solve --concept nash"],
    "plant": ["solve --level 3", "identify plant.csv"],
}


def commands(game: str, size: int, folder: Path) -> Steps:
    for line in _COMMANDS[game]:
        verb, *rest = shlex.split(line)
        words = [sys.executable, "-m", "semnet", verb, f"{games.__file__}:{game}", *rest, "--set", f"size={size}"]
        yield f"`semnet {line}`", functools.partial(subprocess.run, words, cwd=folder, check=True, capture_output=True)
