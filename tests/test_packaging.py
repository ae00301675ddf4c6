"""What an installation holds, and what other packages can add to it."""

import json
import os
import subprocess
import sys
import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())

PLUGIN = """
from dataclasses import dataclass

import semnet as sn
from semnet.solving.method import Assessment, Response


def game():
    return sn.matrix_game([3, 1, 2], players=["ann"])


@dataclass(frozen=True)
class Last(sn.Method):
    name, automatic = "last", False

    def assess(self, game, player):
        return Assessment(0.0, "it always applies")

    def respond(self, task):
        return Response({"ann": sn.TablePolicy(task.game.domains["ann"], [[0, 0, 1]])}, "not converged")
"""


def test_every_package_is_installed():
    folders = [
        path.parent.relative_to(ROOT) for top in ("semnet", "solvers", "games") for path in (ROOT / top).rglob("*.py")
    ]
    names = {".".join(["semnet", *folder.parts[folder.parts[0] == "semnet" :]]) for folder in folders}
    assert names == set(PROJECT["tool"]["setuptools"]["packages"])


def test_every_dependency_has_a_lower_bound():
    groups = [PROJECT["project"]["dependencies"], *PROJECT["project"]["optional-dependencies"].values()]
    assert [name for group in groups for name in group if ">=" not in name and not name.startswith("semnet[")] == []


def test_another_packages_game_and_method_are_found(tmp_path):
    (tmp_path / "elsewhere.py").write_text(PLUGIN)
    (info := tmp_path / "elsewhere-1.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: elsewhere\nVersion: 1\n")
    (info / "entry_points.txt").write_text(
        "[semnet.games]\npick = elsewhere\n[semnet.methods]\nlast = elsewhere:Last\n"
    )
    for decoy in ("games.py", "solvers.py"):
        (tmp_path / decoy).write_text("raise SystemExit('a file of the user was imported')")
    command = [sys.executable, "-m", "semnet", "solve", "pick", "--method", "last", "--json"]
    printed = subprocess.check_output(command, cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(tmp_path)})
    top = json.loads(printed)["levels"][-1]
    assert (top["method"], top["value"]) == ("last", 2)
