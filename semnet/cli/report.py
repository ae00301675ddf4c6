"""`semnet report`: write one HTML file that shows a solution."""

from pathlib import Path
from typing import Annotated

import typer

from semnet.cli.concepts import DEFAULT_CONCEPT, ConceptName, Level, MethodName, Order, Precision, Tau, chosen_concept
from semnet.cli.options import GameName, Json, Seed, Settings, Threads
from semnet.cli.output import Output, wrote


def report(
    name: GameName,
    out: Annotated[Path, typer.Option("--out", "-o", metavar="FILE", help="The page to write.")] = Path("report.html"),
    solution: Annotated[
        Path | None, typer.Option(metavar="PATH", help="Show a saved solution: a file, or a folder from 'solve --out'.")
    ] = None,
    concept: ConceptName = DEFAULT_CONCEPT,
    level: Level = None,
    precision: Precision = None,
    tau: Tau = None,
    method: MethodName = None,
    order: Order = None,
    seed: Seed = 0,
    threads: Threads = None,
    settings: Settings = None,
    json: Json = False,
) -> Output:
    """Solve a game, and write a page with its values, policies and play."""
    import semnet as sn
    from semnet.cli.loading import load
    from semnet.cli.results import SOLUTION
    from semnet.drawing.output import format_of
    from semnet.reporting.page import ENDINGS

    format_of(out, ENDINGS)
    options = {"level": level, "method": method, "order": order, "precision": precision, "tau": tau}
    if solution is None:
        chosen = chosen_concept(concept, **options)
        solved = sn.solve(load(name, settings).game, chosen, seed=seed, threads=threads)
    else:
        others = {"concept": None if concept == DEFAULT_CONCEPT else concept, "seed": seed or None}
        for option in (option for option, value in (options | others).items() if value is not None):
            raise typer.BadParameter("it shapes a solve, and --solution is already solved.", param_hint=f"--{option}")
        solved = sn.load(solution / SOLUTION if solution.is_dir() else solution, load(name, settings).game)
    sn.report(solved, out)
    return Output({"game": solved.game.name, "files": [out]}, wrote([out]))
