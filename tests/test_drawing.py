"""Diagrams follow the paper's notation in every format, with and without the dot program."""

import itertools
import re
import shutil
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image

import semnet as sn
from semnet.drawing import dot, layout
from semnet.games import grid

LABELS = [
    'say "hi"',
    "<b>bold</b>",
    "back\\N\\",
    '\\"',
    "$x^$",
    "&amp;",
    "a:b",
    "two\nlines",
    "電圧 Ωж",
    "_*a*_",
    "end",
]

needs_dot = pytest.mark.skipif(not shutil.which("dot"), reason="Graphviz is not installed")


@pytest.fixture(params=[pytest.param("dot", marks=needs_dot), "matplotlib"])
def painter(request, monkeypatch, tmp_path):
    if request.param == "matplotlib":
        monkeypatch.setenv("PATH", str(tmp_path))
    return request.param


def patrol(horizon=5):
    net = sn.Net("patrol")
    net.chance(sn.Finite(False, True), name="bold", once=True)(lambda: sn.Bernoulli(0.5))
    net.decision("watch", player="guard", actions=sn.Finite(False, True), observes="prev_caught")
    net.decision("steal", player="thief", actions=sn.Finite(False, True), observes="bold")
    net.deterministic(sn.Finite(False, True), name="caught", initial=False)(lambda watch, steal: watch and steal)
    net.reward("guard", name="order")(lambda caught: caught)
    net.reward("thief", name="loot")(lambda steal: steal)
    net.stop(name="jailed")(lambda caught: caught)
    return net.iterate(horizon)


def labelled(labels):
    net = sn.Net('<a "name">\\')
    for label in labels:
        net.chance(sn.Finite(False, True), name=label)(lambda: sn.Bernoulli(0.5))
    net.decision("choice", player="<i>\\", actions=sn.Finite(0, 1), observes=labels)
    net.reward("<i>\\", name="pay")(lambda choice: choice)
    return net.iterate()


def named_arrows(description):
    names = {
        shape.id: (shape.label.split("\n")[0], group.title) for group in description.groups for shape in group.shapes
    }
    return {(names[arrow.tail], names[arrow.head]): arrow.inter_stage for arrow in description.arrows}


def texts(svg):
    return {element.text for element in ElementTree.fromstring(svg).iter("{http://www.w3.org/2000/svg}text")}


def test_each_kind_of_node_has_its_outline_and_each_player_a_colour():
    shapes = {shape.label.split("\n")[0]: shape for shape in patrol().draw().description.shapes}
    assert {name: shape.outline for name, shape in shapes.items()} == {
        "bold": "oval",
        "caught": "double oval",
        "prev_caught": "double oval",
        "watch": "rectangle",
        "steal": "rectangle",
        "order": "diamond",
        "loot": "diamond",
        "jailed": "hexagon",
    }
    assert shapes["watch"].fill == shapes["order"].fill != shapes["steal"].fill == shapes["loot"].fill


def test_only_inter_stage_edges_are_dashed():
    diagram = patrol().draw(stages=2)
    arrows = named_arrows(diagram.description)
    assert {pair for pair, dashed in arrows.items() if dashed} == {
        (("prev_caught", "initial values"), ("watch", "stage 0")),
        (("caught", "stage 0"), ("watch", "stage 1")),
    }
    assert (("bold", "once per episode"), ("steal", "stage 1")) in arrows
    assert diagram.render("dot").count(b"style=dashed") == diagram.render("mmd").count(b"-.->") == 2
    assert diagram.render("dot").count(b"->") == diagram.render("mmd").count(b"->") == len(arrows) == 14


def test_no_stage_is_drawn_past_the_horizon():
    assert patrol(2).draw(stages=9) == patrol(2).draw(stages=2)


@pytest.mark.parametrize(
    ("ending", "mark"),
    [("svg", b"<svg"), ("PNG", b"\x89PNG"), ("pdf", b"%PDF"), ("dot", b"digraph"), ("mmd", b"flowchart")],
)
def test_the_ending_chooses_the_format(painter, tmp_path, ending, mark):
    path = tmp_path / "new" / f"net.{ending}"
    labelled(LABELS).draw(path)
    assert mark in path.read_bytes()[:500]


def test_a_picture_shows_each_players_colour(painter, tmp_path):
    diagram = patrol().draw(tmp_path / "net.png", stages=2)
    pixels = np.unique(np.asarray(Image.open(tmp_path / "net.png").convert("RGB")).reshape(-1, 3).view("V3"))
    assert {shape.fill for shape in diagram.description.shapes} <= {f"#{bytes(pixel).hex()}" for pixel in pixels}


def test_labels_stay_text_in_a_notebook(painter):
    svg = labelled([*LABELS, "nul\0", "gap\n\nline", "x" * 20_000])._repr_svg_()
    assert ("graphviz" in svg) == (painter == "dot")
    assert texts(svg) >= {*"\n".join(LABELS).split("\n"), "(<i>\\)", "nul\\x00", "x" * 199 + "…"}


def test_labels_stay_text_in_mermaid():
    quoted = re.findall(r'n\d+\(\["(.*)"\]\)', labelled(LABELS).draw().render("mermaid").decode())
    lines = [line for label in quoted for line in label.split("<br>")]
    assert all(re.fullmatch(r"([^\W_]| |#\d+;)+", line) for line in lines)
    decoded = [re.sub(r"#(\d+);", lambda code: chr(int(code[1])), label.replace("<br>", "\n")) for label in quoted]
    assert sorted(decoded) == sorted(LABELS)


@needs_dot
def test_a_slow_dot_program_is_given_up(monkeypatch):
    monkeypatch.setattr(dot, "PATIENCE", 0)
    assert b"Matplotlib" in patrol().draw().render("svg")


def test_the_built_in_layout_runs_left_to_right_without_overlap():
    description = grid.game().draw(stages=3).description
    placed = layout.arrange(description, {shape.id: (60, 30) for shape in description.shapes})
    assert all(placed.centres[arrow.tail][0] < placed.centres[arrow.head][0] for arrow in description.arrows)
    for (x0, y0), (x1, y1) in itertools.combinations(placed.centres.values(), 2):
        assert abs(x0 - x1) >= 60 or abs(y0 - y1) >= 30
    bends = np.array([point for lane in placed.lanes.values() for point in lane[1:-1]])
    assert not any((abs(bends - centre) < (31, 15)).all(axis=1).any() for centre in placed.centres.values())


def test_a_net_too_large_for_a_picture_is_refused_but_has_a_text_form(tmp_path):
    diagram = patrol(10**6).draw(tmp_path / "net.dot", stages=200)
    assert diagram._repr_svg_() is None
    with pytest.raises(sn.ModelError, match="at most 1,000 nodes.*has 1,202 nodes"):
        diagram.save(tmp_path / "net.svg")
    assert [path.name for path in tmp_path.iterdir()] == ["net.dot"]
    with pytest.raises(sn.ModelError, match="at most 50,000 nodes"):
        patrol(10**6).draw(stages=10**6)


@pytest.mark.parametrize("stages", [0, -1, 1.5, "2"])
def test_stages_must_be_a_count(stages):
    with pytest.raises(sn.ModelError, match="whole number of stages"):
        patrol().draw(stages=stages)


def test_a_bad_path_is_named(tmp_path):
    with pytest.raises(sn.FileError, match=r"net.jpg' must end in one of .svg, .png"):
        patrol().draw(tmp_path / "net.jpg")
    (tmp_path / "folder.dot").mkdir()
    with pytest.raises(sn.FileError, match=r"Cannot write .*folder.dot"):
        patrol().draw(tmp_path / "folder.dot")


def test_a_description_needs_no_drawing_library():
    code = "import sys; from semnet.games import grid; grid.game().draw().render('mmd'); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"graphviz", "matplotlib"} & set(loaded)
