"""`semnet solve`: solve a game, and print the table of levels or the equilibrium."""

from __future__ import annotations

import inspect
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from semnet.cli.options import GameName, Json, Seed, Settings, Shown, Threads
from semnet.cli.output import Output, wrote
from semnet.errors import unknown

if TYPE_CHECKING:
    from semnet.solving.concept import Concept


def solve(
    name: GameName,
    concept: Annotated[
        str, typer.Option(metavar="NAME", help="The solution concept: level-k, cognitive-hierarchy, qre or nash.")
    ] = "level-k",
    level: Annotated[int | None, typer.Option(min=0, help="The highest level; by default 1.")] = None,
    precision: Annotated[
        float | None, typer.Option(min=0, help="Choose in proportion to exp(precision x expected reward).")
    ] = None,
    tau: Annotated[float | None, typer.Option(min=0, help="The mean level of a cognitive hierarchy.")] = None,
    method: Annotated[
        str | None, typer.Option(metavar="NAME", help="The best-response method; by default the quickest that applies.")
    ] = None,
    order: Annotated[
        str | None, typer.Option(metavar="PLAYER,...", help="Have the players respond in turn, in this order.")
    ] = None,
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
    players = None if order is None else [player.strip() for player in order.split(",") if player]
    chosen = _concept(concept, level=level, method=method, order=players, precision=precision, tau=tau)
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


def _concept(name: str, **options: Any) -> Concept:
    """The installed concept of this name, given those options that the user set."""
    from semnet.plugins import installed
    from semnet.solving.choice import method_named

    concepts = installed("concepts")
    if name not in concepts:
        raise unknown("concept", name, concepts)
    kind = concepts[name].load()
    given = {option: value for option, value in options.items() if value is not None}
    accepted = inspect.signature(kind).parameters
    for option in given.keys() - accepted:
        raise typer.BadParameter(f"the concept {name!r} has no such setting.", param_hint=f"--{option}")
    for option in options.keys() - given:
        if option in accepted and accepted[option].default is inspect.Parameter.empty:
            raise typer.BadParameter(f"the concept {name!r} needs it.", param_hint=f"--{option}")
    if "method" in given:
        given["method"] = method_named(given["method"])
    return kind(**given)
