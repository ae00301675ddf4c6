"""Plots show the recorded values, for every kind of space."""

import numpy as np
import pytest
from solving_kit import Search, undercut

import semnet as sn
from semnet.drawing.plots import plot_curves
from semnet.games import grid
from semnet.solvers import LevelK


@pytest.fixture(scope="module")
def play():
    """An episode that stops after stage 3."""
    net = sn.Net("$kinds")
    net.decision("act", player="ann", actions=sn.Finite(10, 2.5))
    net.level0("act")(lambda: 2.5)
    net.reward("ann", name="_pay")(lambda act, stage: act * stage)
    net.deterministic(sn.Finite("$a^$", "<b>", None), name="mood")(lambda stage: ("<b>", None)[stage % 2])
    net.deterministic(sn.Vector(2), name="place")(lambda stage: (stage, -stage))
    net.deterministic(sn.Integer(0, 9), name="clock")(lambda stage: stage)
    sn.memory.window(net, "recent", "clock", 2)
    net.stop(name="over")(lambda stage: stage == 3)
    return sn.simulate(net.iterate(10), episodes=2)


def lines(axes):
    return {line.get_label(): np.nan_to_num(line.get_ydata(), nan=-99).tolist() for line in axes.lines}


def test_numbers_are_plotted_by_value_until_the_episode_stops(play):
    first, second = play.plot(nodes=[["act", "_pay", "place"], "recent"]).axes
    assert lines(first) == {
        "act": [2.5] * 4,
        "_pay": [0, 2.5, 5, 7.5],
        "place[0]": [0, 1, 2, 3],
        "place[1]": [0, -1, -2, -3],
    }
    assert lines(second) == {"recent[0]": [-99, 0, 1, 2], "recent[1]": [0, 1, 2, 3]}
    assert "stopped after 4 of 10" in second.get_xlabel()


def test_labels_get_an_axis_of_their_own(play):
    moods, clock = play.plot(nodes=[["mood", "clock"]]).axes
    ticks = [tick.get_text() for tick in moods.get_yticklabels()]
    assert [ticks[int(position)] for position in lines(moods)["mood"]] == ["<b>", "None", "<b>", "None"]
    assert list(lines(clock)) == ["clock"]


def test_labels_stay_text(play, tmp_path):
    figure = play.plot(tmp_path / "play.svg")
    svg = (tmp_path / "play.svg").read_text()
    assert all(f">{text}<" in svg for text in ("$a^$", "&lt;b&gt;", "_pay", "$kinds, episode 0"))
    assert figure._repr_png_().startswith(b"\x89PNG")


def test_the_chosen_episode_is_plotted_and_decisions_and_rewards_come_first():
    play = sn.simulate(grid.game(), episodes=3)
    shown = {name: values for axes in play.plot(episode=2).axes for name, values in lines(axes).items()}
    assert len(shown) == 8
    assert {"move", "setting", "damage"} < set(shown)
    assert shown["quality"] == play["quality"][2].tolist()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"nodes": ["mod"]}, "Did you mean 'mood'"),
        ({"nodes": []}, "Panels are a list of names"),
        ({"nodes": [3]}, "Panels are a list of names"),
        ({"nodes": ["act"] * 41}, "at most 40 panels"),
        ({"episode": 2}, "numbered 0 to 1"),
        ({"path": "play.dot"}, "must end in one of .svg, .png, .pdf"),
    ],
)
def test_a_bad_request_is_explained(play, arguments, message):
    with pytest.raises(sn.SemnetError, match=message):
        play.plot(**arguments)


def test_learning_curves_have_a_panel_for_each_player_and_a_line_for_each_level():
    solution = sn.solve(undercut(), LevelK(2, method=Search()))
    for axes, player in zip(plot_curves(solution).axes, ["ann", "bob"], strict=True):
        assert axes.get_title("left") == player
        assert lines(axes) == {f"level {k}": [point.value for point in solution.rung(player, k).curve] for k in (1, 2)}
    with pytest.raises(sn.ModelError, match="no learning curve"):
        plot_curves(sn.solve(undercut(), LevelK(0)))
