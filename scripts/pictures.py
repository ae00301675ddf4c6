"""Draw the manual's pictures again, into docs/pictures."""

import contextlib
import io
import re
import tempfile
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

import semnet as sn
from semnet.drawing.plots import plot_curves
from semnet.games import grid, vehicle
from semnet.identification import Experiment, Setting
from semnet.identification.plots import plot_path
from semnet.solvers import LevelK

ROOT = Path(__file__).resolve().parent.parent
PICTURES = ROOT / "docs" / "pictures"


def save(figure: Figure, name: str) -> None:
    """A palette of 256 colours keeps a plot sharp and its file small."""
    raw = io.BytesIO()
    figure.savefig(raw, format="png", dpi=100)
    image = Image.open(raw).convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE)
    image.save(PICTURES / name, optimize=True)


def first_game(page: str) -> sn.Game:
    """The game of a page's first example, so that its diagram cannot differ from its code."""
    (block, *_) = re.findall(r"(?s)```python[^\n]*\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"))
    scope = {"__name__": "example"}
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder), contextlib.redirect_stdout(io.StringIO()):
        exec(block, scope)
    return scope["game"]


def grid_study() -> None:
    game = grid.game()
    solution = sn.solve(game, LevelK(2), seed=0)
    save(plot_curves(solution), "grid-learning.png")
    matches = {
        "grid-defence.png": {"Level 0 against level 0": {}, "Level-1 defender, level-0 attacker": {"defender": 1}},
        "grid-attack.png": {
            "Level-0 defender, level-1 attacker": {"attacker": 1},
            "Level-2 defender, level-1 attacker": {"defender": 2, "attacker": 1},
        },
    }
    for name, columns in matches.items():
        figure = Figure(figsize=(9, 4), layout="constrained")
        panels = figure.subplots(2, 2, sharex=True, sharey="row", height_ratios=[3, 1])
        for (voltages, setting), (title, levels) in zip(panels.T, columns.items(), strict=True):
            play = sn.simulate(game, solution.profile(0, **levels), seed=0)
            voltages.axhspan(1 - game.parameters["eps"], 1 + game.parameters["eps"], color="0.92")
            for node in ("V1", "V2", "V3"):
                voltages.plot(play[node][0, :60], label=node)
            voltages.set_title(title)
            setting.plot(play["m"][0, :60], drawstyle="steps-mid", color="0.3")
            setting.set_xlabel("stage")
        panels[0, 0].set_ylabel("voltage")
        panels[1, 0].set_ylabel("attack, m")
        figure.legend(*panels[0, 0].get_legend_handles_labels(), loc="outside right upper", frameon=False)
        save(figure, name)


def vehicle_study() -> None:
    game = vehicle.game()
    setting = Setting(game)
    gains, spreads = vehicle.TABLE_1
    windows = Experiment(setting.plant(setting.defence("nash")), gains, spreads / 3, sensor_noise=0.001)
    found = sn.identify(game, windows)
    save(plot_path(found.annealing), "vehicle-annealing.png")

    figure = Figure(figsize=(9, 3.6), layout="constrained")
    known = [window for window in found.windows if window.profile is not None]
    names = ("lean rate", "steer rate", "lean", "steer")
    for panel, entries in zip(figure.subplots(1, 2), ([0, 1], [2, 3]), strict=True):
        points = np.array([window.estimate.gain.ravel()[entries] for window in known])
        centres = np.array([profile.gain.ravel()[entries] for profile in found.profiles])
        panel.scatter(*points.T, s=5, c=[f"C{window.profile}" for window in known], alpha=0.5, linewidths=0)
        panel.scatter(*centres.T, s=110, facecolors="none", edgecolors="black", label="profile found")
        panel.scatter(*gains[:, entries].T, marker="+", color="black", label="true attacker")
        panel.set(xlabel=f"gain on {names[entries[0]]}", ylabel=f"gain on {names[entries[1]]}")
    panel.legend(frameon=False)
    save(figure, "vehicle-attackers.png")


if __name__ == "__main__":
    first_game("README.md").draw(PICTURES / "readme.svg")
    first_game("docs/tutorial.md").draw(PICTURES / "tutorial.svg", stages=2)
    grid_study()
    vehicle_study()
