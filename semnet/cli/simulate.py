"""`semnet simulate`: play a game, and report what each player earns."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from semnet.cli.options import GameName, Json, Seed, Settings, Shown, Threads, assignments
from semnet.cli.output import Output, Table, wrote

if TYPE_CHECKING:
    from semnet.model.game import Game
    from semnet.policies import Profile

CSV_EPISODES = 100


def simulate(
    name: GameName,
    episodes: Annotated[int | None, typer.Option(min=1, help="The number of episodes to play.")] = None,
    solution: Annotated[
        Path | None, typer.Option(metavar="PATH", help="Play a saved solution: a file, or a folder from 'solve --out'.")
    ] = None,
    play: Annotated[
        list[str] | None, typer.Option(metavar="PLAYER=LEVEL", help="The level of one player. May be repeated.")
    ] = None,
    level: Annotated[
        int | None, typer.Option(min=0, help="The level of the others; by default 0 with --play, else the highest.")
    ] = None,
    csv: Annotated[Path | None, typer.Option(metavar="FILE", help="Write every node at every stage.")] = None,
    plot: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Plot the first episode to a .png, .svg or .pdf file.")
    ] = None,
    shown: Shown = None,
    seed: Seed = 0,
    threads: Threads = None,
    settings: Settings = None,
    json: Json = False,
) -> Output:
    """Play a game, and print each player's value."""
    import semnet as sn
    from semnet.cli.loading import load

    levels = assignments(play, "--play")
    if solution is None and (level or any(chosen != 0 for chosen in levels.values())):
        raise typer.BadParameter("levels above 0 need a solution from 'semnet solve --out'.", param_hint="--solution")
    if shown and not plot:
        raise typer.BadParameter("it chooses the panels of --plot, which is not given.", param_hint="--show")
    loaded = load(name, settings)
    game = loaded.game
    profile, levels, notes = _lineup(game, solution, level, levels)

    if plot:
        from semnet.cli.results import plot_play

        plot_play(game, profile, loaded.panels(shown), plot, seed=seed, levels=levels)
    if csv:
        from semnet.storage.sheets import write_csv

        played = sn.simulate(game, profile, episodes=episodes or CSV_EPISODES, seed=seed, threads=threads)
        write_csv(played.to_frame(), csv)
    files = [path for path in (plot, csv) if path]

    from semnet.solving.tables import with_error

    values = sn.evaluate(game, profile, episodes=episodes, seed=seed, threads=threads)
    records = [
        {"player": player, "level": levels.get(player), "value": v.value, "stderr": v.stderr, "status": v.status}
        for player, v in values.items()
    ]
    rows = [(player, levels.get(player, ""), with_error(v.value, v.stderr), v.status) for player, v in values.items()]
    count = next((value.episodes for value in values.values()), None)
    heading = f"{game.name}: expected total reward" + (f" ± standard error, {count:,} episodes" if count else "")
    if game.endless and files:
        notes.append(f"The horizon is infinite, and the files hold its first {game.horizon:,} stages.")
    if game.endless and (count or 0) > 1 and any(math.isinf(value.stderr) for value in values.values()):
        notes.append(f"The rewards did not die out, so these are the totals of the first {game.horizon:,} stages.")
    if not all(math.isfinite(value.value) for value in values.values()):
        notes.append("A value that is not finite comes from an unstable loop, or from rewards that never die out.")
    return Output(
        {"game": game.name, "seed": seed, "episodes": count, "players": records, "notes": notes, "files": files},
        [f"{heading}.", Table(["player", "level", "value", "status"], rows), *notes, *wrote(files)],
    )


def _lineup(
    game: Game, path: Path | None, others: int | None, levels: dict[str, int]
) -> tuple[Profile, dict[str, int], list[str]]:
    """The profile to play, the level of each deciding player in it, and what the user should know about it."""
    import semnet as sn

    if path is None:
        return game.level0(), {player: 0 for player in [*levels, *game.players] if game.decisions_of(player)}, []
    from semnet.cli.results import SOLUTION

    solution = sn.load(path / SOLUTION if path.is_dir() else path, game)
    rungs = solution.lineup(others, levels)
    notes = {f"These policies were {rung.reason}." for rung in rungs if rung.quality == "transferred"}
    profile = {decision: policy for rung in rungs for decision, policy in rung.policies.items()}
    return profile, {rung.player: rung.level for rung in rungs}, sorted(notes)
