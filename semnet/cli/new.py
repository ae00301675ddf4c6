"""`semnet new`: write a small working game with its test."""

import importlib.util
import keyword
import re
import shlex
import sys
from pathlib import Path
from string import Template
from typing import Annotated

import typer

from semnet.cli.options import Json
from semnet.cli.output import Output, wrote
from semnet.errors import FileError, SemnetError

_GAME = Template('''\
"""A guard listens for a thief, who likes the cover of traffic.

A function's name is its node's name, and its arguments are its parents.
"""

import semnet as sn

net = sn.Net("$name")
net.parameter("fine", 4.0)
net.parameter("wage", 0.3)


@net.chance(sn.Finite("calm", "busy"), initial="calm")
def traffic(prev_traffic):  # prev_ reads the stage before
    busy = 0.8 if prev_traffic == "busy" else 0.3
    return sn.Categorical({"busy": busy, "calm": 1 - busy})


@net.chance(sn.Finite(False, True))
def noisy(traffic):
    return sn.Bernoulli(0.9 if traffic == "busy" else 0.1)


net.decision("watch", player="guard", actions=sn.Finite(False, True), observes=["noisy"])
net.decision("steal", player="thief", actions=sn.Finite(False, True), observes=["traffic"])


@net.level0("steal")  # The guard has none, so its level 0 is uniform.
def opportunist(traffic):
    return traffic == "busy"


@net.reward("thief")
def loot(watch, steal, fine):
    return -fine if watch and steal else float(steal)


@net.reward("guard")
def order(watch, steal, wage):
    return -wage * watch - (steal and not watch)


def game(horizon=10, **parameters):
    return net.iterate(horizon=horizon).with_parameters(**parameters)
''')

_TEST = Template('''\
"""The game gives the answers that can be worked out by hand."""

import math

import semnet as sn
from semnet.solvers import LevelK

from $name import game


def test_the_value_of_level_0():
    # The first stage is busy with probability 0.3. The thief then steals, and is caught half the time.
    value = sn.evaluate(game(horizon=1), {})["thief"].value
    assert math.isclose(value, 0.3 * (0.5 * 1 - 0.5 * 4))


def test_the_level_1_guard_watches_when_it_hears_noise():
    policy = sn.solve(game(), LevelK(1), seed=0).policy("watch", level=1)
    assert policy.probabilities(noisy=True)[True] == 1
    assert policy.probabilities(noisy=False)[True] == 0


def test_only_a_fine_above_the_loot_deters_the_level_1_thief():
    for fine, steals in ((0.5, 1), (2.0, 0)):
        policy = sn.solve(game(fine=fine), LevelK(1), seed=0).policy("steal", level=1)
        assert policy.probabilities(traffic="calm")[True] == steals
''')


def new(
    name: Annotated[
        str, typer.Argument(metavar="NAME", help="The game's name, after a folder if any.", show_default=False)
    ],
    json: Json = False,
) -> Output:
    """Write a small working game, NAME.py, and its test."""
    path = Path(name)
    module = path.name.removesuffix(".py").replace("-", "_")
    if not re.fullmatch(r"[A-Za-z]\w{0,99}", module, re.ASCII) or keyword.iskeyword(module):
        raise SemnetError(f"{name!r} cannot name a Python file. Use a letter, then letters, digits or underscores.")
    files = {path.with_name(f"{module}.py"): _GAME, path.with_name(f"test_{module}.py"): _TEST}
    if taken := [file for file in files if file.exists() or file.is_symlink()]:
        raise FileError(f"{taken[0]} exists, so nothing was written. Choose another name, or move the file.")
    if _is_library(module):
        raise SemnetError(f"{module}.py would clash with Python's module {module!r}. Try {module}_game.")
    path.parent.mkdir(parents=True, exist_ok=True)
    for file, text in files.items():
        with file.open("x", encoding="utf-8") as stream:
            stream.write(text.substitute(name=module))
    game, test = (shlex.quote(str(file)) for file in files)
    steps = f"Try:\n  semnet check {game}\n  semnet solve {game} --level 2\n  pytest {test}"
    return Output({"game": module, "files": list(files)}, [*wrote(files), steps])


def _is_library(module: str) -> bool:
    """Whether the test's import would find another module, or the game would hide one."""
    if module in sys.stdlib_module_names or module == "conftest":
        return True
    spec = importlib.util.find_spec(module)
    return bool(spec and spec.origin and Path(spec.origin).parent != Path.cwd())
