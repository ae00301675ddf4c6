"""`semnet solve`: solve a game, and print the table of levels or the equilibrium."""

from pathlib import Path
from typing import Annotated, Any

import typer

from semnet.cli.concepts import DEFAULT_CONCEPT, ConceptName, Level, MethodName, Order, Precision, Tau, chosen_concept
from semnet.cli.options import GameName, Json, Seed, Settings, Shown, Threads
from semnet.cli.output import Output, wrote


def solve(
    name: GameName,
    concept: ConceptName = DEFAULT_CONCEPT,
    level: Level = None,
    precision: Precision = None,
    tau: Tau = None,
    method: MethodName = None,
    order: Order = None,
    out: Annotated[
        Path | None,
        typer.Option(
            "--out", "-o", metavar="DIR", help="Keep the solution, tables and plots here, and resume from it."
        ),
    ] = None,
    bound: Annotated[
        bool, typer.Option("--bound", help="Set beside each level what a fully informed player could earn.")
    ] = False,
    shown: Shown = None,
    seed: Seed = 0,
    threads: Threads = None,
    settings: Settings = None,
    json: Json = False,
) -> Output:
    """Solve a game, and print every level against every level, or the equilibrium."""
    import semnet as sn
    from semnet.cli import results
    from semnet.cli.loading import load

    if shown and not out:
        raise typer.BadParameter(
            "it chooses the panels of the plots in --out, which is not given.", param_hint="--show"
        )
    chosen = chosen_concept(concept, level=level, method=method, order=order, precision=precision, tau=tau)
    if bound and not hasattr(chosen, "level"):
        raise typer.BadParameter(f"the concept {concept!r} has no levels to bound.", param_hint="--bound")
    loaded = load(name, settings)
    if out is None:
        solution, files = sn.solve(loaded.game, chosen, seed=seed, threads=threads), []
    else:
        panels = loaded.panels(shown)
        solution = results.solve_in(out, loaded.game, chosen, seed=seed, threads=threads)
        files = results.write_report(out, solution, panels)
    data: dict[str, Any] = {"game": loaded.game.name, "concept": concept, "seed": seed}
    data, texts = data | results.records(solution) | {"files": files}, [str(solution)]
    if bound:
        from semnet.cli.bounds import with_bounds

        data["levels"], text = with_bounds(solution)
        texts.append(text)
    return Output(data, [*texts, *wrote(files)])
