"""What `semnet solve` hands over: records for `--json`, and the folder of tables and pictures for `--out`."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import semnet as sn
from semnet.drawing.matches import featured, lineup, matches
from semnet.errors import FileError, listing
from semnet.solving.equilibrium import Equilibrium
from semnet.solving.rung import only, playing
from semnet.storage.fingerprint import fingerprint
from semnet.storage.sheets import slug, write_csv

if TYPE_CHECKING:
    from semnet.drawing.panels import Panels
    from semnet.model.game import Game
    from semnet.policies import Profile
    from semnet.solving.concept import Concept
    from semnet.solving.solution import Solution

SOLUTION = "solution.semnet"

_WRITTEN = (
    "table.txt",
    "table.csv",
    "diagram.svg",
    "diagram.png",
    "diagram.dot",
    "learning.png",
    "play-*level*.png",
    "play-equilibrium.png",
)


def records(solution: Solution) -> dict[str, Any]:
    """The solution as plain data."""
    if not isinstance(solution, Equilibrium):
        ladder = {"levels": solution.levels, "table": solution.table}
        ladder_end = {"converged": solution.converged, "cycle": solution.cycle}
        if solution.shares is None:
            return ladder | ladder_end
        values = {player: value.value for player, value in solution.population_values().items()}
        return ladder | ladder_end | {"shares": solution.shares, "values": values}
    rung = solution.rung(solution.players[0])
    return {
        "values": {player: value.value for player, value in solution.values().items()},
        "regret": solution.regret,
        "quality": rung.quality,
        "method": rung.method,
        "policies": solution.policies,
        "table": solution.table,
        **({"gains": solution.gains} if solution.gains else {}),
    }


def solve_in(folder: Path, game: Game, concept: Concept, *, seed: int, threads: int | None) -> Solution:
    """Solve with a checkpoint in the folder. What another solve or the user put there is never replaced."""
    if folder.exists() and not folder.is_dir():
        raise FileError(f"{folder} is a file, and --out needs a folder.")
    path = folder / SOLUTION
    resuming = path.exists()
    if not resuming and (taken := [file.name for pattern in _WRITTEN for file in folder.glob(pattern)]):
        raise _refusal(f"{folder} holds {listing(taken)}, but no solution that they belong to.")
    obstacle = fingerprint(game).obstacle
    if resuming and obstacle:
        raise _refusal(f"The game reaches {obstacle}, so there is no telling whether {path} is its solution.")
    folder.mkdir(parents=True, exist_ok=True)
    try:
        solution = sn.solve(game, concept, seed=seed, threads=threads, checkpoint=None if obstacle else path)
    except FileError as error:
        raise FileError(str(error).replace("checkpoint=", "--out")) from error
    if solution.settings is None:
        if path.exists():
            raise _refusal(f"{path} exists, and this solve does not resume from a file.")
        solution.save(path)
    return solution


def write_report(folder: Path, solution: Solution, panels: Panels) -> list[Path]:
    """Write the tables and pictures of a solution, and list the folder's files."""
    import pandas as pd

    from semnet.drawing.plots import plot_curves

    files = [folder / SOLUTION]

    def file(name: str) -> Path:
        files.append(folder / name)
        return files[-1]

    file("table.txt").write_text(f"{solution}\n", encoding="utf-8", errors="backslashreplace")
    write_csv(pd.DataFrame(solution.table, dtype=object), file("table.csv"))
    diagram = solution.game.draw()
    for ending in ("svg", "png") if diagram.fits_a_picture else ("dot",):
        diagram.save(file(f"diagram.{ending}"))
    if any(rung.curve for rung in solution.rungs.values()):
        plot_curves(solution, file("learning.png"))
    if isinstance(solution, Equilibrium):
        plot_play(
            solution.game, solution.profile(), panels, file("play-equilibrium.png"), seed=solution.seed, levels={}
        )
        return files
    for name, levels in _matches(solution):
        profile = playing(solution.rungs, {player: only(level) for player, level in levels.items()})
        plot_play(solution.game, profile, panels, file(f"play-{name}.png"), seed=solution.seed, levels=levels)
    return files


def plot_play(
    game: Game, profile: Profile, panels: Panels, path: Path, *, seed: int, levels: Mapping[str, int]
) -> None:
    """Plot the first episode of a profile, under a title that says who plays which level."""
    from semnet.drawing.plots import plot_trajectories

    title = f"{game.name}: {lineup(levels)}" if levels else game.name
    play = sn.simulate(game, profile, seed=seed, nodes=[name for panel in panels for name in panel])
    plot_trajectories(play, path, nodes=panels, title=title)


def _matches(solution: Solution) -> Iterator[tuple[str, dict[str, int]]]:
    """The solution's matches, with file names."""
    players = featured(solution)
    distinct = len({slug(player).casefold() for player in players}) == len(players)
    names = {player: slug(player) if distinct else f"{at}-{slug(player)}" for at, player in enumerate(players, start=1)}
    for player, levels in matches(solution):
        yield "level0" if player is None else f"{names[player]}-level{levels[player]}", levels


def _refusal(cause: str) -> FileError:
    return FileError(f"{cause}\n  The folder is left as it is. Give --out another, or empty this one.")
