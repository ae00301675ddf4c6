"""`semnet identify`: find the attackers in a log of states, or in a game's own experiment."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from semnet.cli.options import GameName, Json, Seed, Settings, assignments
from semnet.cli.output import Output, Table, wrote

if TYPE_CHECKING:
    import numpy as np

    from semnet.identification.experiment import Experiment
    from semnet.identification.pipeline import Identification
    from semnet.identification.plant import Plant


def identify(
    name: GameName,
    log: Annotated[
        Path | None, typer.Argument(metavar="[LOG.csv]", help="Times and states. Without it, attacks are simulated.")
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option("--out", "-o", metavar="DIR", help="Where charts go; by default results/GAME-attackers."),
    ] = None,
    defender: Annotated[str | None, typer.Option(metavar="PLAYER", help="The player whose gain is known.")] = None,
    defence: Annotated[
        str | None,
        typer.Option(metavar="GAIN", help="What it played: nash, a level such as level0, or a gain such as 1,0,-2."),
    ] = None,
    states: Annotated[
        str | None, typer.Option(metavar="COLUMN,...", help="The log's columns for the state, in order.")
    ] = None,
    split: Annotated[
        bool | None, typer.Option(help="Look for changes of attacker; by default, where a log marks no windows.")
    ] = None,
    estimator: Annotated[
        str, typer.Option(metavar="NAME", help="prediction-error, or the paper's filter with least squares, rls.")
    ] = "prediction-error",
    level: Annotated[int, typer.Option(min=0, help="The highest level to compare the profiles with.")] = 4,
    windows: Annotated[int | None, typer.Option(min=1, help="The windows to simulate; by default 1000.")] = None,
    samples: Annotated[
        int | None, typer.Option(min=2, help="The samples in each, at 1 kHz; by default 2001, which is 2 s.")
    ] = None,
    sensor_noise: Annotated[
        float | None, typer.Option(min=0, help="The standard deviation of simulated sensor noise; by default 0.")
    ] = None,
    seed: Seed = 0,
    settings: Settings = None,
    json: Json = False,
) -> Output:
    """Find the profiles of attackers from states alone, and the best defence against them."""
    import semnet as sn
    from semnet.cli.loading import load
    from semnet.identification import Setting
    from semnet.identification.summary import summary
    from semnet.storage.sheets import slug

    asked = {"windows": windows, "samples": samples, "sensor_noise": sensor_noise}
    design = {option: value for option, value in asked.items() if value is not None}
    for option in design if log else ():
        raise typer.BadParameter("it shapes simulated attacks, not a log.", param_hint=f"--{option.replace('_', '-')}")
    if states is not None and log is None:
        raise typer.BadParameter("it names the columns of a log, which is not given.", param_hint="--states")
    game, played, experiment = load(name, settings).game, _defence(defence), None
    data: Any = log
    if log is None:
        attackers, setting = _attackers(name), Setting(game, defender)
        played = setting.defence("nash" if played is None else played)
        data = experiment = _experiment(setting.plant(played), attackers, seed=seed, **design)
    columns = None if states is None else [column.strip() for column in states.split(",")]
    found = sn.identify(
        game,
        data,
        defender=defender,
        defence=played,
        split=split,
        estimator=estimator,
        levels=level,
        states=columns,
        seed=seed,
    )
    files = _write(found, out or Path("results", f"{slug(game.name)}-attackers"))
    record = {"game": game.name, "seed": seed, **_record(found)}
    blocks = [part if isinstance(part, str) else Table(part.rows[0], part.rows[1:]) for part in summary(found)]
    if experiment is not None:
        error = record["worst_error"] = experiment.worst_error([profile.gain for profile in found.profiles])
        blocks.insert(
            2, f"Against the {len(experiment.attackers)} simulated attackers, the worst error is {error:.3f}."
        )
    return Output(record | {"files": files}, [*blocks, *found.notes, *wrote(files)])


def _defence(text: str | None) -> Any:
    if text is not None and text.lower().startswith("level"):
        return f"level {text[5:].strip(' -=')}"
    return None if text is None else assignments([f"gain={text}"], "--defence")["gain"]


def _attackers(name: str) -> tuple[np.ndarray, np.ndarray]:
    """The gains and spreads that an installed game offers for an experiment."""
    from semnet.plugins import installed

    if name not in installed("games") or not hasattr(module := installed("games")[name].load(), "TABLE_1"):
        raise typer.BadParameter(f"{name!r} has no experiment of its own, so it needs a log.", param_hint="LOG.csv")
    return module.TABLE_1


def _experiment(plant: Plant, attackers: tuple[np.ndarray, np.ndarray], **design: Any) -> Experiment:
    from semnet.identification import Experiment

    gains, spreads = attackers
    return Experiment(plant, gains, spreads / 3, **design)


def _rows(gain: np.ndarray) -> np.ndarray:
    """A gain for one input is a plain list."""
    return gain[0] if gain.shape[:-1] == (1,) else gain


def _record(found: Identification) -> dict[str, Any]:
    profiles = [
        profile._asdict()
        | {field: _rows(getattr(profile, field)) for field in ("gain", "stderr", "spread")}
        | {"alone": {name: _rows(gain) for name, gain in profile.alone.items()}}
        for profile in found.profiles
    ]
    best = None
    if (defence := found.best_defence) is not None:
        fields = ("offset", "quality", "value", "lqr_value", "nash_value", "saving_over_lqr", "saving_over_nash")
        best = {"gain": _rows(defence.gain)} | {field: getattr(defence, field) for field in fields}
    return {
        "profiles": profiles,
        "inputs": found.setting.rows,
        "windows": len(found.windows),
        "undetermined": sum(window.profile is None for window in found.windows),
        "defender_gain": _rows(found.defence[:, :-1]),
        "best_defence": best,
        "notes": found.notes,
    }


def _write(found: Identification, folder: Path) -> list[Path]:
    import numpy as np
    import pandas as pd

    from semnet.identification.plots import plot_path, plot_similarity
    from semnet.storage.sheets import write_csv

    table = pd.DataFrame([window[:3] for window in found.windows], columns=["start", "end", "samples"])
    table["profile"] = pd.array([None if w.profile is None else w.profile + 1 for w in found.windows], dtype="Int64")
    estimates = [window.estimate for window in found.windows]
    numbers: dict[str, Any] = {}
    for field in ("gain", "stderr"):
        entries = np.array([getattr(estimate, field).ravel() for estimate in estimates])
        numbers |= {f"{field}[{position}]": column for position, column in enumerate(entries.T)}
    table = pd.concat([table, pd.DataFrame(numbers | {"problem": [each.problem for each in estimates]})], axis=1)
    files = [folder / "windows.csv", folder / "annealing.png"]
    write_csv(table, files[0])
    plot_path(found.annealing, files[1])
    if found.similarity is not None:
        files.append(folder / "similarity.png")
        plot_similarity(found.similarity, files[2])
    return files
