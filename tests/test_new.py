"""`semnet new` writes a game that checks and solves, and a test that passes."""

import io
import json
import subprocess
import sys

import pytest

from semnet.cli.app import run


def semnet(*arguments):
    status = run([*arguments, "--json"], out := io.StringIO())
    return status, json.loads(out.getvalue())


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_new_game_checks_and_solves_and_its_test_passes():
    status, found = semnet("new", "my games/night-watch")
    game, test = found["files"]
    assert (status, found["game"]) == (0, "night_watch")
    assert semnet("check", game)[0] == 0
    assert {entry["status"] for entry in semnet("solve", game, "--level", "2")[1]["levels"]} == {"exact"}
    ran = subprocess.run([sys.executable, "-m", "pytest", "-q", test], capture_output=True, text=True, check=False)
    assert "3 passed" in ran.stdout


@pytest.mark.parametrize("existing", ["patrol.py", "test_patrol.py"])
def test_nothing_is_written_if_either_file_exists(tmp_path, existing):
    (tmp_path / existing).write_text("mine")
    status, found = semnet("new", "patrol.py")
    assert status == 1 and f"{existing} exists" in found["error"]
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {existing: "mine"}


@pytest.mark.parametrize("name", ["", "2nd", "class", 'a"b', "a.b", "random", "numpy", "semnet"])
def test_a_name_that_could_not_be_imported_is_refused(tmp_path, name):
    status, found = semnet("new", name)
    assert (status, found["kind"]) == (1, "SemnetError")
    assert not list(tmp_path.iterdir())
