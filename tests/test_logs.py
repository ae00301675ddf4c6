"""A log as people save it reads like a clean one, or the message names the cause."""

import numpy as np
import pandas as pd
import pytest

import semnet as sn
from semnet.logs import read_log
from semnet.storage.sheets import write_csv

NAMES = ["time", "move"]


@pytest.fixture
def read(tmp_path):
    def read(content, names=NAMES):
        (tmp_path / "log.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_log(tmp_path / "log.csv", names)

    return read


@pytest.mark.parametrize(
    "text",
    [
        "time,move\n0.5,go\n-1250.25,wait\n",
        "\ufefftime,move\r\n0.5,go\r\n-1250.25,wait",
        "time,move\r0.5,go\r-1250.25,wait\r",
        "sep=;\nTIME; Move \n0,5;go\n;\n\n-1.250,25; wait\n",
        'The "time" study, day 2\nmove\n\ntime\tmove\t\n5e-1\tgo\t\n\u22121\u00a0250,25\twait\n',
        '"time", "move"\n"0,5", "go"\n"-1250,25", "wait"\n',
        'move,time\ngo,.5\nwait,"-1,250.25"\n',
        "|time|move|\n|0.5|go|\n|-1250.25|wait|\n",
    ],
)
def test_saved_forms_read_alike(read, text):
    assert read(text).frame[NAMES].to_dict("list") == {"time": [0.5, -1250.25], "move": ["go", "wait"]}


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("time;move\n1,250;0,5\n", 1.25),
        ("time;move\n1.250;0,5\n", 1250),
        ("time;move\n1.250;0.5\n", 1.25),
        ('time,move\n"1,250",0.5\n', 1250),
        ('time,move\n1.250,"0,5"\n', 1250),
        ("time,move\n1.250,a\n", 1.25),
        ("time\n1,5\n", 1.5),
    ],
)
def test_the_rest_of_the_file_settles_a_doubtful_mark(read, text, value):
    assert read(text).numbers("time")[0] == value


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("time;move\n1;a\n1,250;b\n", "line 3.*'1,250' may have a decimal mark or a thousands"),
        ("time,move\n\n0,5,go\n", "line 3.*3 cells.*decimal comma"),
        ("time,move\n1,go\n2\n", "line 3.*1 cells"),
        ('time,move\n1,"two\nlines"\nsoon,go\n', "line 4.*'soon' is not a number"),
        ("time,move\n1_0,go\n", "not a number"),
        ("time,move\ninf,go\n", "not a number"),
        ('time,move\n1,"go\n2,wait\n', "line 2.*quotes"),
        ("time,Time\n1,2\n", "two columns"),
        ("a,b\n1,2\n", "no header"),
        ("", "no header"),
        ("time,move\n", "no rows"),
        ("move,tim\n1,2\n", "Did you mean 'tim'"),
        ("time,move\n1,é\n".encode("utf-16"), "CSV UTF-8"),
    ],
)
def test_what_is_wrong_is_named(read, content, message):
    with pytest.raises(sn.FileError, match=message):
        read(content).numbers("time")


def test_blanks_are_unobserved(read):
    assert np.isnan(read("time,move\n,a\nNA,b\n3,\n").numbers("time")).tolist() == [True, True, False]


def test_names_that_differ_only_in_case_stay_apart(read):
    assert read("p1,P1\n1,2\n", ["P1", "p1"]).frame.to_dict("list") == {"p1": [1], "P1": [2]}


def test_what_semnet_writes_comes_back(tmp_path):
    moves = ["=1+1", "'quoted", "a,b", "-"]
    write_csv(pd.DataFrame({"time": [0.1, 1 / 3, 1e-300, 2], "move": moves}), tmp_path / "log.csv")
    frame = read_log(tmp_path / "log.csv", NAMES).frame
    assert frame.to_dict("list") == {"time": [0.1, 1 / 3, 1e-300, 2], "move": moves}
