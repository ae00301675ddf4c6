"""Sweeps: their tables, their folders, and what survives a failure or a kill."""

import enum
import io
import json
import math
import os
import signal
import subprocess
import sys
import threading
import time
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import pytest
import typer
from scipy import stats

import semnet as sn
from semnet.cli.app import run
from semnet.cli.sweep import values_of
from semnet.games import money_request
from semnet.solvers import LevelK, Nash
from semnet.sweeps import local
from semnet.sweeps.result import pooled

BONUS = {"bonus": [0, 5, 20]}


@pytest.fixture
def in_process(monkeypatch):
    """Spares the tests of tables and folders the start of a worker. Lists the points that were solved."""
    solved = []

    def on_cores(jobs, count):
        for job in jobs:
            solved.append(job.point)
            yield job.point, job.run()

    monkeypatch.setattr(local, "on_cores", on_cores)
    return solved


class Side(enum.Enum):
    LEFT = 1
    RIGHT = 2


def noisy(player="chooser", extra=0.0):
    """Level 1 goes right, for `prize`, where level 0 gets 1. Values are estimates."""
    net = sn.Net("noisy")
    net.parameter("prize", 2.0)
    net.parameter("spread", 1.0)
    net.chance(sn.Real(), name="luck")(lambda spread: sn.Normal(0.0, spread))
    net.decision("side", player=player, actions=sn.Finite(*Side))
    net.level0("side")(lambda: Side.LEFT)
    net.reward(player, name="pay")(lambda side, prize, luck: extra + luck + (prize if side is Side.RIGHT else 1))
    return net.iterate(horizon=2)


@dataclass(frozen=True)
class Watched(LevelK):
    """Notes each start in a folder, where a file may also tell a point to kill its worker or to wait."""

    folder: str = ""

    def solve(self, run):
        point = Path(self.folder, f"{run.game.parameters['prize']:g}")
        with open(f"{point}.starts", "a") as starts:
            print(os.getpid(), file=starts)
        if os.path.exists(f"{point}.die-once"):
            os.remove(f"{point}.die-once")
            os.kill(os.getpid(), signal.SIGKILL)
        if os.path.exists(f"{point}.die"):
            os._exit(7)
        while os.path.exists(f"{point}.wait"):
            time.sleep(0.02)
        return LevelK(1).solve(run)


def watched(folder, **options):
    return sn.sweep(noisy(), Watched(folder=str(folder)), vary={"prize": [2, 3, 4, 5]}, **options)


def starts(folder):
    return [len((folder / f"{prize}.starts").read_text().split()) for prize in (2, 3, 4, 5)]


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def command(*words):
    status = run(["sweep", *map(str, words), "--json"], printed := io.StringIO())
    return status, json.loads(printed.getvalue())


@pytest.fixture(scope="module")
def direct():
    """What plain solves give at the points of `watched`."""
    solutions = [sn.solve(noisy().with_parameters(prize=prize), LevelK(1)) for prize in (2, 3, 4, 5)]
    return [[record["value"], record["stderr"]] for solution in solutions for record in solution.levels]


def numbers(result):
    return result.to_frame()[["value", "stderr"]].to_numpy().tolist()


def test_the_table_has_each_setting_seed_and_level(in_process):
    result = sn.sweep(noisy(), vary={"prize": [3, 5], "spread": [0.5, 2.0]}, seeds=[4, 9])
    table = result.to_frame()
    assert len(table.drop_duplicates(["prize", "spread", "seed", "level"])) == len(table) == 16
    truth = 2 * table["prize"].where(table["level"] == 1, 1)
    assert (abs(table["value"] - truth) < 5 * table["stderr"]).all()
    assert table["value"][0] != table["value"][2]
    means = table.groupby(["prize", "spread", "level"])["value"].mean()
    assert result.summary()["value"].tolist() == pytest.approx(means.tolist())

    line = result.plot(x="prize", level=1).axes[0].lines[1]
    assert line.get_ydata().tolist() == pytest.approx([means[3, 2.0, 1], means[5, 2.0, 1]])
    cells = result.heat_map(x="spread", level=1).axes[0].images[0].get_array()
    assert cells[1].tolist() == pytest.approx([means[5, 0.5, 1], means[5, 2.0, 1]])


def test_intervals_match_scipy():
    values = [1.0, 2.5, 4.5, 3.0]
    assert pooled(values, [0.01] * 4)[2:4] == pytest.approx(stats.ttest_1samp(values, 0).confidence_interval())
    assert pooled([3.0], [0.5])[2:4] == pytest.approx(stats.norm.interval(0.95, 3.0, 0.5))
    assert pooled([-math.inf] * 2, [0.0] * 2)[:2] == (-math.inf, 0)


def test_an_equilibrium_has_no_level(in_process):
    def dilemma(sentence):
        return sn.matrix_game([[-0.5, -3], [0, -sentence]], [[-0.5, 0], [-3, -sentence]])

    table = sn.sweep(dilemma, Nash(), vary={"sentence": [1, 2]}).to_frame()
    assert table["value"].tolist() == pytest.approx([-1, -1, -2, -2]) and table["level"].isna().all()


def test_a_failure_is_recorded_and_only_unfinished_points_run_again(in_process, tmp_path):
    def again():
        in_process.clear()
        return sn.sweep(money_request.game(), vary={"bonus": ["=much", 5, 20, 30]}, out=tmp_path)

    assert len(again().to_frame()) == 12
    failures = pd.read_csv(tmp_path / "failures.csv")
    assert failures["bonus"].tolist() == ["'=much"] and "needs a number" in failures["error"][0]
    before = contents(tmp_path)
    (tmp_path / "points/00001.semnet").unlink()
    (tmp_path / "points/00003.semnet").write_bytes(before[tmp_path / "points/00003.semnet"][:-40])
    assert again().resumed == 1 and in_process == [1, 3]
    assert (tmp_path / "results.csv").read_bytes() == before[tmp_path / "results.csv"]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"game": noisy(extra=1.0)}, "other rules"),
        ({"game": noisy().with_parameters(spread=2)}, "spread = 1.0, not 2.0"),
        ({"concept": LevelK(2)}, "concept"),
        ({"seeds": [1]}, "seeds"),
        ({"vary": {"prize": [3]}}, "varied values"),
    ],
)
def test_another_sweeps_folder_is_left_alone(in_process, tmp_path, change, cause):
    arguments = {"game": noisy(), "vary": {"prize": [2]}, "out": tmp_path}
    sn.sweep(**arguments)
    before = contents(tmp_path)
    with pytest.raises(sn.FileError, match=cause):
        sn.sweep(**arguments | change)
    assert contents(tmp_path) == before


def test_a_point_that_fails_in_its_solve_leaves_the_rest(in_process):
    class Picky(LevelK):
        def solve(self, run):
            return LevelK(1 // int(run.game.parameters["bonus"] == 5)).solve(run)

    result = sn.sweep(money_request.game(), Picky(), vary=BONUS)
    assert set(result.to_frame()["bonus"]) == {5}
    assert result.failures()["error"].str.startswith("ZeroDivisionError").tolist() == [True, True]


def test_a_function_that_changed_at_one_setting_is_noticed(in_process, tmp_path):
    sn.sweep(lambda bonus: money_request.game(bonus=bonus), vary=BONUS, out=tmp_path)
    with pytest.raises(sn.FileError, match="another game at {'bonus': 20}"):
        sn.sweep(lambda bonus: money_request.game(bonus=min(bonus, 10)), vary=BONUS, out=tmp_path)


@pytest.mark.parametrize("name", ["results.csv", "sweep.json"])
@pytest.mark.parametrize("text", ["", "[]", '{"format": 1}', "a,b"])
def test_foreign_files_are_left_alone(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    with pytest.raises(sn.FileError, match=name):
        sn.sweep(money_request.game(), vary=BONUS, out=tmp_path)
    assert contents(tmp_path) == {tmp_path / name: text.encode()}


@pytest.mark.parametrize(
    ("vary", "cause"),
    [
        ({"bonsu": [1]}, "Did you mean 'bonus'"),
        ({"bonus": []}, "no values"),
        ({"bonus": 3}, "list of values"),
        ({"bonus": [1, 1]}, "twice"),
        ({"bonus": ["a"]}, "needs a number"),
        ({"bonus": range(10**12)}, "at most 100,000"),
    ],
)
def test_a_mistake_is_refused_before_anything_is_written(tmp_path, vary, cause):
    with pytest.raises(sn.SemnetError, match=cause):
        sn.sweep(money_request.game(), vary=vary, out=tmp_path)
    assert not contents(tmp_path)


def test_values_on_the_command_line():
    assert values_of("0.2:2.0:10") == [0.2, 0.4, 0.6, 0.8, 1.0, 1.2, 1.4, 1.6, 1.8, 2.0]
    assert repr(values_of("3:1:3")) == "[3, 2, 1]" and values_of("true,false") == [True, False]
    for text in ("1:2", "1:2:0", "1:2:1", "1:2:2.5", "1:inf:3", "1,,2", "0:1:1000000000"):
        with pytest.raises(typer.BadParameter):
            values_of(text)


def test_the_command_sweeps_a_game_file(tmp_path):
    (tmp_path / "fees.py").write_text("def fee(n):\n    print('noise')\n    return n / 2\n")
    (tmp_path / "shop.py").write_text(
        "import fees\nimport semnet as sn\n"
        "def game(most):\n"
        "    net = sn.Net('shop')\n"
        "    net.parameter('value', 1.0)\n"
        "    net.decision('n', player='=buyer', actions=sn.Integer(0, most))\n"
        "    net.reward('=buyer', name='gain')(lambda n, value: n * value - fees.fee(n))\n"
        "    return net\n"
    )
    words = [tmp_path / "shop.py", "--vary=most=2:4:2", "--vary=value=1,2", "--workers=1", f"--out={tmp_path}/out"]
    status, printed = command(*words)
    assert status == 0 and all(Path(file).exists() for file in printed["files"])
    table = pd.read_csv(tmp_path / "out/results.csv").query("level == 1")
    assert table["value"].tolist() == [1, 3, 2, 6] and table["value (parameter)"].tolist() == [1, 2, 1, 2]
    assert set(table["player"]) == {"'=buyer"}
    assert command(*words, "--set=value=3")[0] == 2
    assert "concept" in command(*words, "--level=2")[1]["error"]


def test_a_game_that_cannot_be_pickled_runs_here_and_is_never_resumed(tmp_path):
    lock, net = threading.Lock(), sn.Net("locked")
    net.parameter("prize", 1.0)
    net.decision("go", player="one", actions=sn.Finite(0, 1))
    net.reward("one", name="pay")(lambda go, prize: go * prize + lock.locked())
    assert sn.sweep(net.iterate(), vary={"prize": [4]}, out=tmp_path).to_frame()["value"].tolist() == [2, 4]
    with pytest.raises(sn.FileError, match="cannot be compared"):
        sn.sweep(net.iterate(), vary={"prize": [4]}, out=tmp_path)


def test_a_local_worker_that_dies_is_replaced(tmp_path, direct):
    (tmp_path / "3.die-once").touch()
    (tmp_path / "5.die").touch()
    result = watched(tmp_path, workers=2)
    assert starts(tmp_path) == [1, 2, 1, 2] and numbers(result) == direct[:6]
    assert "exit status 7" in result.failures()["error"][0]


@pytest.fixture(scope="module")
def cluster():
    distributed = pytest.importorskip("distributed")
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster:
        yield cluster.scheduler_address


def test_killing_a_dask_worker_changes_no_result(cluster, tmp_path, direct):
    (tmp_path / "3.die-once").touch()
    assert numbers(watched(tmp_path, scheduler=cluster)) == direct
    assert starts(tmp_path)[1] == 2


def test_killing_the_driver_loses_no_finished_point(cluster, tmp_path, direct):
    (gate := tmp_path / "5.wait").touch()
    script = tmp_path / "study.py"
    script.write_text(
        f"import sys\nsys.path.append({str(Path(__file__).parent)!r})\nfrom test_sweeps import numbers, watched\n"
        f"print(numbers(watched({str(tmp_path)!r}, scheduler={cluster!r}, out={str(tmp_path / 'out')!r})))\n"
    )
    with subprocess.Popen([sys.executable, script]) as driver:
        try:
            deadline = time.monotonic() + 120
            while not (kept := [*tmp_path.glob("out/points/*.semnet")]):
                assert driver.poll() is None and time.monotonic() < deadline
                time.sleep(0.02)
        finally:
            driver.kill()
            driver.wait()
            gate.unlink()
    assert not (tmp_path / "out/results.csv").exists()
    assert json.loads(subprocess.check_output([sys.executable, script], timeout=120)) == direct
    assert all(starts(tmp_path)[int(path.stem)] == 1 for path in kept)
