"""Reports: what the file holds, and what a browser makes of it."""

import io
import json
import re
import shutil
from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import pytest

import semnet as sn
from semnet.cli.app import run
from semnet.games import kuhn, tiger, vehicle
from semnet.identification import Experiment, Setting
from semnet.reporting import charts
from semnet.solvers import LevelK, Nash

HOSTILE = ["</script><script>window.hit=1</script>", '"><img src=x onerror="window.hit=1">', "<!--<script>$data\ud800"]


class Page(HTMLParser):
    """The elements of a page, its rows of cells, and its data."""

    def __init__(self, text):
        super().__init__()
        self.source, self.elements, self.rows, self.inside = text, [], [], None
        self.feed(text)

    def handle_starttag(self, tag, attrs):
        self.elements.append((tag, dict(attrs)))
        self.inside = dict(attrs).get("id") or tag
        if tag == "tr":
            self.rows.append([])

    def handle_endtag(self, tag):
        self.inside = None

    def handle_data(self, data):
        if self.inside in ("td", "th"):
            self.rows[-1].append(data)
        elif self.inside == "data":
            self.data = json.loads(data)


def reported(solution, folder):
    sn.report(solution, folder / "report.html")
    return Page((folder / "report.html").read_text(encoding="utf-8"))


def counter(horizon=6, labels=("a", "b", "c"), player="ann", name="counter"):
    """`number` is 10, 20, 30..., `sign` goes round the labels, and matching it pays 1."""
    net = sn.Net(name)
    net.parameter("motto", labels[0])
    net.deterministic(sn.Real(), name="number", initial=0.0)(lambda prev_number: prev_number + 10)
    net.deterministic(sn.Finite(*labels), name="sign")(lambda stage: labels[stage % 3])
    net.decision("guess", player=player, actions=sn.Finite(*labels), observes=["sign"])
    net.reward(player, name="pay")(lambda guess, sign: float(guess == sign))
    return sn.solve(net.iterate(horizon=horizon, discount=0.5), LevelK(1))


def test_the_page_has_kuhns_value_and_the_second_players_only_equilibrium(tmp_path):
    rows = reported(sn.solve(kuhn.game(), Nash()), tmp_path).rows
    assert ["first", f"{-1 / 18:.6g}"] in [row[:2] for row in rows]
    assert ["jack, pass", "0.667", "0.333"] in rows and ["queen, bet", "0.667", "0.333"] in rows


def test_gains_are_named_by_what_they_multiply(tmp_path):
    solution = sn.solve(vehicle.game(), LevelK(1))
    rows = reported(solution, tmp_path).rows
    for at, gain in enumerate(solution.policy("d").gain[0]):
        assert [f"prev_x[{at}]", f"{gain:.5g}"] in rows


def test_an_unstable_loop_has_its_error_in_place_of_episodes(tmp_path):
    solution = sn.solve(vehicle.game(), LevelK(1))
    wild = replace(solution.rung("defender"), policies={"u": sn.LinearPolicy(solution.game.domains["u"], [-90] * 4)})
    page = reported(replace(solution, evaluated={}, rungs={**solution.rungs, ("defender", 1): wild}), tmp_path)
    assert "There are no episodes of defender at level 1, attacker at level 0" in page.source
    assert [("defender at level 0" in match["title"]) for match in page.data["matches"]] == [True, True]


def test_a_policy_of_histories_is_shown_where_play_goes(tmp_path):
    rows = reported(sn.solve(tiger.game(), LevelK(1)), tmp_path).rows
    assert ["prev_history", "listen", "left", "right"] in rows
    assert any(re.fullmatch(r"\[\d+ x None\]", row[0]) and row[1:] == ["1", "0", "0"] for row in rows)


def test_a_map_finds_the_observations_that_matter_and_their_boundary(tmp_path):
    net = sn.Net("corner")
    for name in ("x", "idle", "y"):
        net.chance(sn.Real(0, 1), name=name)(lambda: sn.Uniform(0, 1))
    net.decision("act", player="ann", actions=sn.Finite("stay", "go"), observes=["x", "idle", "y"])
    net.level0("act")(lambda x, idle, y: "go" if x > 0.75 and y > 0.5 else "stay")
    net.reward("ann", name="pay")(lambda act: float(act == "go"))
    page = reported(sn.solve(net.iterate(horizon=20), LevelK(0)), tmp_path)
    assert "y against x" in [attributes.get("aria-label") for _, attributes in page.elements]
    (outline,) = [attributes["d"] for _, attributes in page.elements if attributes.get("class") == "cell c1 s8"]
    columns, rows, widths = np.array(re.findall(r"M(\d+),(\d+)h(\d+)", outline), dtype=int).T
    assert set(columns) == {24} and set(widths) == {8} and list(rows) == list(range(16, 32))


def test_a_chart_survives_flat_and_undefined_lines():
    xs = np.arange(3.0)
    for ys in ([0.0] * 3, [np.nan] * 3, [1.0, np.inf, 1.0]):
        chart = charts.line_chart(charts.around("x", xs), "y", [charts.Line("a", xs, np.array(ys), 0)])
        assert "polyline" in chart and "nan" not in chart and "inf" not in chart


def test_a_large_game_makes_a_small_page_without_dot(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")
    page = reported(counter(horizon=600), tmp_path)
    (episode, *_) = page.data["matches"][-1]["episodes"]
    assert (episode["length"], len(episode["stages"])) == (600, 500) and len(page.source) < 500_000
    assert sum(attributes.get("class") == "node" for _, attributes in page.elements) == 5


def test_a_net_too_large_to_draw_keeps_its_decisions_and_rewards(tmp_path):
    net = sn.Net("wide")
    for number in range(310):
        net.deterministic(sn.Real(), name=f"x{number}", parents=[])(lambda: 1.0)
    net.decision("act", player="ann", actions=sn.Finite(0, 1))
    net.reward("ann", name="pay")(lambda act: float(act))
    page = reported(sn.solve(net.iterate(horizon=1), LevelK(0)), tmp_path)
    assert "300 of its 312 nodes" in page.source
    assert {"act", "pay", "total of ann"} <= {row["name"] for row in page.data["rows"]}


def test_the_command_gives_the_same_page_from_a_stored_solution(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    sn.solve(kuhn.game(), Nash()).save("kuhn.semnet")
    assert run(["report", "kuhn", "--concept", "nash", "--json"], out := io.StringIO()) == 0
    assert json.loads(out.getvalue()) == {"game": "kuhn", "files": ["report.html"]}
    assert run(["report", "kuhn", "--solution", "kuhn.semnet", "--out", "new/again.html"], out) == 0
    assert (tmp_path / "report.html").read_bytes() == (tmp_path / "new" / "again.html").read_bytes()
    assert run(["report", "kuhn", "--solution", "kuhn.semnet", "--level", "0"], out) == 2
    assert run(["report", "kuhn", "--out", "kuhn.semnet"], out) == 1
    assert re.search(r"already solved.*must end in one of \.html", capsys.readouterr().err, re.DOTALL)
    with pytest.raises(sn.ModelError, match="needs a solution"):
        sn.report(kuhn.game(), "game.html")


def test_a_notebook_shows_an_identification_as_tables():
    setting = Setting(vehicle.game())
    attacks = Experiment(setting.plant(setting.defence("nash")), vehicle.TABLE_1[0][:1], [0.01], windows=8, samples=200)
    rows = Page(sn.identify(vehicle.game(), attacks, levels=1)._repr_html_()).rows
    assert [row[:2] for row in rows[:2]] == [["profile", "share"], ["1", "100.0%"]]


@pytest.fixture(scope="module")
def browser():
    api = pytest.importorskip("playwright.sync_api", reason="needs Playwright: pip install 'semnet[browser]'")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs the chromium program")
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def opened(browser, tmp_path):
    """Opens a solution's report, and checks at the end that it raised nothing and asked for nothing."""
    context, events, path = browser.new_context(offline=True), [], tmp_path / "report.html"

    def open_report(solution):
        sn.report(solution, path)
        page = context.new_page()
        page.on("request", lambda request: events.append(request.url))
        page.on("pageerror", events.append)
        page.on("console", lambda message: events.append(message.text))
        page.goto(path.as_uri())
        return page

    yield open_report
    context.close()
    assert events == [path.as_uri()]


def on_diagram(page, name):
    return "".join(page.locator(f'.node:has(text:text-is("{name}")) .value').all_text_contents())


def test_a_keyboard_steps_through_an_episode(opened):
    page = opened(counter())
    assert [on_diagram(page, name) for name in ("prev_number", "number", "guess")] == ["0", "10", "a"]
    for key in ("ArrowLeft", "ArrowRight", "ArrowRight"):
        page.keyboard.press(key)
    assert [on_diagram(page, name) for name in ("prev_number", "number", "guess")] == ["20", "30", "c"]
    assert page.locator(".total b").inner_text() == "1.75"

    reached = []
    while "stage" not in reached and len(reached) < 20:
        page.keyboard.press("Tab")
        reached.append(page.evaluate("document.activeElement.id"))
    assert reached[-7:] == ["theme", "match", "episode", "back", "run", "next", "stage"]
    for key, number in (("ArrowRight", "40"), ("Home", "10"), ("End", "60"), ("ArrowLeft", "50")):
        page.keyboard.press(key)
        assert on_diagram(page, "number") == number
    page.keyboard.press("p")
    page.locator("#position", has_text="stage 5").wait_for()
    assert page.locator("#run").inner_text() == "Play"


def test_the_arrows_change_the_episode_of_a_game_of_one_stage(opened):
    solution = sn.solve(kuhn.game(), Nash())
    page = opened(solution)
    for card in sn.simulate(solution.game, solution.profile(), episodes=5)["card1"][:, 0]:
        assert on_diagram(page, "card1") == card
        page.keyboard.press("ArrowRight")


def test_the_theme_follows_the_system_and_the_button(opened):
    page = opened(counter())

    def brightness():
        colours = page.evaluate("['backgroundColor', 'color'].map(key => getComputedStyle(document.body)[key])")
        paper, ink = (np.mean([int(part) for part in re.findall(r"\d+", colour)]) for colour in colours)
        return paper - ink

    assert brightness() > 150
    page.emulate_media(color_scheme="dark")
    page.locator("#theme[aria-pressed=true]").wait_for()
    assert brightness() < -150
    page.locator("#theme").press("Enter")
    assert brightness() > 150


def test_labels_stay_text(opened):
    solution = counter(labels=tuple(HOSTILE), player=HOSTILE[1], name="</title>" + HOSTILE[0])
    page = opened(solution)
    assert page.locator("h1").inner_text() == "</title>" + HOSTILE[0]
    for label in HOSTILE:
        assert label.replace("\ud800", r"\ud800") in page.locator("#rows b").all_text_contents()
        page.keyboard.press("ArrowRight")
    assert HOSTILE[1] in page.locator("#policies th").all_text_contents()
    assert (page.evaluate("window.hit"), page.locator("img").count(), page.locator("script").count()) == (None, 0, 2)
    assert not {"img", "script"} & {tag for tag, _ in Page(solution._repr_html_()).elements}
