"""The command line, used as a person or a script would use it."""

import csv
import io
import json
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pytest

import semnet as sn
from semnet.cli.app import run
from semnet.games import grid
from semnet.plugins import installed
from semnet.solving.run import Run

UNDERCUT = "from solving_kit import undercut\ngame = undercut()\n"
COIN = """\
import semnet as sn
net = sn.Net("coin")
net.parameter("prize", 1.0)
net.decision("call", player="ann", actions=sn.Finite("heads", "tails"))
@net.reward("ann")
def pay(prize):
    return prize
"""


class Result(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out, parse_constant=pytest.fail)


@pytest.fixture
def semnet(tmp_path, monkeypatch, capsys):
    """Runs a command in an empty folder, with a separate package that offers games and a method."""
    package = tmp_path / "site" / "kit-1.0.dist-info"
    package.mkdir(parents=True)
    (package / "METADATA").write_text("Name: kit\nVersion: 1.0\n")
    (package / "entry_points.txt").write_text(
        "[semnet.methods]\nsearch = solving_kit:Search\n"
        "[semnet.games]\nundercut = solving_kit:undercut\nbroken = no_such_module\n"
    )
    monkeypatch.syspath_prepend(package.parent)
    monkeypatch.chdir(tmp_path)
    installed.cache_clear()

    def command(line, source=None):
        if source is not None:
            Path("mine.py").write_text(source, encoding="utf-8")
        out = io.StringIO()
        status = run(line.split(), out)
        return Result(status, out.getvalue(), capsys.readouterr().err)

    yield command
    installed.cache_clear()


def process(*arguments, cwd=None):
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, cwd=cwd)
    return Result(done.returncode, done.stdout, done.stderr)


def values(result):
    return {entry["player"]: entry["value"] for entry in result.json["players"]}


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def imports(*arguments):
    result = process("-X", "importtime", "-m", "semnet", *arguments)
    assert result.status == 0
    return {line.rpartition("|")[2].strip() for line in result.err.splitlines()}


def test_commands_import_only_what_they_need():
    assert not imports("--help") & {"numpy", "rich.console"}
    assert not imports("simulate", "grid") & {"pandas", "matplotlib", "networkx", "torch"}


@pytest.mark.parametrize(("ending", "status", "key"), [("", 0, "players"), ("1 / 0", 1, "error")])
def test_json_is_alone_on_standard_output_whatever_the_game_prints(tmp_path, ending, status, key):
    noise = "import atexit, os\nprint('one')\nos.write(1, b'two')\natexit.register(print, 'three')\n"
    (tmp_path / "mine.py").write_text(noise + COIN + ending)
    result = process("-m", "semnet", "simulate", "mine.py", "--episodes", "1", "--json", cwd=tmp_path)
    assert result.status == status
    assert key in result.json
    assert all(word in result.err for word in ("one", "two", "three"))


def test_games_lists_every_package_although_one_is_broken(semnet):
    listed = {entry["name"]: entry["description"] for entry in semnet("games --json").json["games"]}
    assert listed["grid"] == grid.__doc__.splitlines()[0]
    assert "Each asks" in listed["undercut"]
    assert "no_such_module" in listed["broken"]


def test_check_shows_routes_domains_and_whether_one_policy_would_do(semnet):
    source = COIN + (
        'net.decision("[bold]:bid:", player="ann", actions=sn.Integer(0, 3), observes="call")\n'
        'net.decision("nod", player="bob", actions=sn.Integer(0, 3))\n'
        'net.chance(sn.Real(), name="x")(lambda: sn.Normal(0, 1))\n'
        'net.reward("bob", name="digits")(lambda x: len(repr(x)))\n'
    )
    report = semnet("check mine.py --json", source).json
    routes = {node["name"]: node for node in report["nodes"]}
    assert (routes["pay"]["route"], routes["digits"]["route"]) == ("compiled", "interpreter")
    domains = {domain["decision"]: domain["observations"] for domain in report["domains"]}
    assert domains["[bold]:bid:"] == {"call": "Finite('heads', 'tails')"}
    ann, bob = report["players"]
    assert (ann["single_policy"], bob["single_policy"]) == (False, True)
    text = semnet("check mine.py").out
    assert all(words in text for words in ("[bold]:bid:", routes["digits"]["reason"], f"no: {ann['obstacle']}"))


def test_check_reports_every_mistake_with_its_line(semnet):
    source = COIN + 'net.reward("ann", name="tip")(lambda cal: 1)\nnet.parameter("prize", 2)\n'
    result = semnet("check mine.py --json", source)
    assert result.status == 1
    assert [(Path(p["file"]).name, p["line"]) for p in result.json["problems"]] == [("mine.py", 8), ("mine.py", 9)]
    assert "mine.py:8" in result.err
    assert "Did you mean 'call'?" in result.err


@pytest.mark.parametrize(
    ("ending", "arguments", "value"),
    [
        ("", "mine.py", 1),
        ("", "mine.py --set horizon=3 --set prize=2", 6),
        ("long = net.iterate(4)", "mine.py --set prize=0.5", 2),
        ("long, longer = net.iterate(4), net.iterate(5)", "mine.py:longer", 5),
        ("def game(**p): return net.iterate(2).with_parameters(**p)", "mine.py --set prize=-1e1", -20),
        ("def game(rounds): return net.iterate(rounds)", "mine.py --set rounds=7 --set prize=2", 14),
        ("def make(mode, on): return net.iterate(len(mode) + on)", "mine.py:make --set mode=abc --set on=true", 4),
        ("if __name__ == '__main__': 1 / 0", "mine.py", 1),
    ],
)
def test_a_file_gives_a_net_a_game_or_a_function(semnet, ending, arguments, value):
    assert values(semnet(f"simulate {arguments} --episodes 2 --json", COIN + ending)) == {"ann": value}


def test_a_file_imports_its_neighbours(semnet):
    Path("neighbouring_coin.py").write_text(COIN)
    assert semnet("check mine.py --json", "from neighbouring_coin import net").json["game"] == "coin"


@pytest.mark.parametrize(
    ("line", "source", "status", "message"),
    [
        ("check gird", None, 1, "Did you mean 'grid'?"),
        ("check absent.py", None, 1, "absent.py: No such file"),
        ("check broken", None, 1, "No module named 'no_such_module'"),
        ("check mine.py", "x = 1", 1, "declares no game"),
        ("check mine.py:x", "x = 1", 1, "gives int, where a Game or a Net is needed"),
        ("check mine.py:nett", COIN, 1, "Did you mean 'net'?"),
        ("check mine.py", COIN + "a, b = net.iterate(), net.iterate()", 1, "several games: a, b"),
        ("check mine.py", "\ndef game(:", 1, "mine.py:2: SyntaxError"),
        ("check mine.py", "def game():\n    return {}['a']", 1, "mine.py:2: KeyError: 'a'"),
        ("check mine.py", "raise SystemExit(0)", 1, "mine.py:1: SystemExit"),
        ("check mine.py", "def game(size): pass", 1, "--set size=VALUE"),
        ("check grid --set p3", None, 2, "expected NAME=VALUE"),
        ("check grid --set thta=1", None, 1, "Did you mean 'theta'?"),
        ("check grid --set p3=high", None, 1, "needs a number"),
        ("check grid --colour", None, 2, "No such option"),
        ("draw grid --out net.jpg", None, 1, "must end in one of"),
        ("simulate grid --episodes 0", None, 2, "--episodes"),
        ("simulate grid --play defender=1", None, 2, "need a solution"),
        ("simulate grid --play defnder=0", None, 1, "Did you mean 'defender'?"),
        ("simulate grid --solution absent", None, 1, "absent"),
        ("simulate grid --plot a.png --show V22", None, 1, "Did you mean 'V2'?"),
        ("simulate mine.py --csv mine.py/log.csv", COIN, 1, "Cannot use mine.py"),
        ("solve grid --concept levelk", None, 1, "Did you mean 'level-k'?"),
        ("solve grid --method serch", None, 1, "Did you mean 'search'?"),
        ("solve grid --order defender", None, 1, "must name each of"),
        ("solve mine.py --out mine.py", COIN, 1, "needs a folder"),
    ],
)
def test_a_failure_is_a_message_and_a_status(semnet, line, source, status, message):
    result = semnet(f"{line} --json", source)
    assert result.status == status
    assert message in result.json["error"]
    assert result.err == f"Error: {result.json['error']}\n"


def test_draw_names_its_file_after_the_game(semnet):
    assert semnet("draw mine.py --json", COIN.replace('"coin"', '"../a coin"')).json["files"] == ["a-coin.svg"]
    assert "call" in Path("a-coin.svg").read_text()
    assert semnet("draw grid --stages 2 -o net.mmd").out == "Wrote net.mmd\n"
    assert Path("net.mmd").read_bytes() == grid.game().draw(stages=2).render("mmd")


def test_simulate_gives_the_values_and_episodes_of_the_library(semnet):
    result = semnet("simulate grid --set p3=1.2 --episodes 5 --seed 3 --csv log.csv --plot play.svg --json")
    game = grid.game(p3=1.2)
    assert values(result) == {player: v.value for player, v in sn.evaluate(game, episodes=5, seed=3).items()}
    with open("log.csv", newline="") as log:
        written = [float(row["quality"]) for row in csv.DictReader(log)]
    assert written == sn.simulate(game, episodes=5, seed=3)["quality"].ravel().tolist()
    assert all(f">{name}<" in Path("play.svg").read_text() for panel in grid.PLOT for name in panel)


def test_text_stays_text_in_a_csv_and_numbers_stay_numbers(semnet):
    labels = ("=1+1", " @x", "-1", "'a", -1, -2.5, None, 'a,"b"\rc', "電圧")
    source = COIN + f"L = {labels!r}\nnet.deterministic(sn.Finite(*L), name='+x')(lambda stage: L[stage])"
    assert semnet("simulate mine.py --set horizon=9 --set prize=-3 --episodes 1 --csv log.csv", source).status == 0
    with open("log.csv", newline="", encoding="utf-8") as log:
        rows = list(csv.DictReader(log))
    assert [row["'+x"] for row in rows] == ["'=1+1", "' @x", "'-1", "''a", "-1", "-2.5", "", 'a,"b"\rc', "電圧"]
    assert {row["pay"] for row in rows} == {"-3.0"}


def test_solve_prints_the_table_or_the_levels(semnet):
    assert "v bob 2" in semnet("solve undercut --level 2 --method search").out
    levels = semnet("solve undercut --level 2 --method search --json").json["levels"]
    assert [(e["level"], e["value"], e["stderr"]) for e in levels if e["player"] == "ann"] == [
        (0, 4, 0),
        (1, 13, 0),
        (2, 12, 0),
    ]


def test_an_interrupted_solve_resumes_and_its_folder_can_be_played(semnet, monkeypatch):
    respond, asked = Run.respond, []

    def interrupted_once(self, requests):
        asked.append(requests[0].level)
        if len(asked) == 2:
            raise KeyboardInterrupt
        return respond(self, requests)

    monkeypatch.setattr(Run, "respond", interrupted_once)
    line = "solve mine.py --level 2 --method search --out out --json"
    stopped = semnet(line, UNDERCUT + "PLOT = ['ann_asks']")
    assert (stopped.status, stopped.json["kind"]) == (130, "Interrupted")
    files = semnet(line).json["files"]
    assert asked == [1, 2, 2]
    assert {Path(file).name for file in files} == set(contents("out"))
    assert set(contents("out")) == {
        *("solution.semnet", "table.txt", "table.csv", "diagram.svg", "diagram.png", "learning.png", "play-level0.png"),
        *(f"play-{player}-level{level}.png" for player in ("ann", "bob") for level in (1, 2)),
    }

    play = "simulate mine.py --solution out --episodes 2 --json"
    assert values(semnet(play)) == {"ann": 2, "bob": 2}
    assert values(semnet(f"{play} --play ann=1")) == {"ann": 13, "bob": 4}
    assert values(semnet(f"{play} --play ann=2 --level 1")) == {"ann": 12, "bob": 3}
    assert "levels 0 to 2" in semnet(f"{play} --level 3").err
    assert "bonus" in semnet(f"{play} --set bonus=5").json["notes"][0]

    before = contents("out")
    for change in ("--seed 1", "--set bonus=5", "--order bob,ann", "--level 0 --seed 1"):
        assert "left as it is" in semnet(f"{line} {change}").err
    assert contents("out") == before


def test_solve_leaves_the_users_own_files_alone(semnet):
    Path("table.csv").write_text("mine")
    assert "holds table.csv" in semnet("solve undercut --method search --out .").err
    assert Path("table.csv").read_text() == "mine"


def test_a_game_that_cannot_be_resumed_is_still_solved_and_saved(semnet):
    source = COIN + "import threading\nlock = threading.Lock()\nnet.reward('ann', name='idle')(lambda: lock.locked())"
    assert semnet("solve mine.py --method search --out out --show pay", source).status == 0
    assert values(semnet("simulate mine.py --solution out --episodes 2 --json")) == {"ann": 1}
    assert "no telling" in semnet("solve mine.py --method search --out out").err
