"""`semnet sweep`: solve a game at many settings, into tables and plots."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from semnet.cli.concepts import DEFAULT_CONCEPT, ConceptName, Level, MethodName, Order, Precision, Tau, chosen_concept
from semnet.cli.options import GameName, Json, Seed, Settings, assignments
from semnet.cli.output import Output, Table, wrote
from semnet.errors import FileError, SolverError

if TYPE_CHECKING:
    from semnet.model.game import Game
    from semnet.sweeps.result import Sweep

_MOST_ROWS, _MOST_FAILURES = 40, 3


def sweep(
    name: GameName,
    vary: Annotated[
        list[str],
        typer.Option(metavar="NAME=VALUES", help="A list as in 0.1,0.5,1, or FIRST:LAST:COUNT. May be repeated."),
    ],
    out: Annotated[
        Path | None,
        typer.Option("--out", "-o", metavar="DIR", help="Keep the points, tables and plots here, and resume from it."),
    ] = None,
    concept: ConceptName = DEFAULT_CONCEPT,
    level: Level = None,
    precision: Precision = None,
    tau: Tau = None,
    method: MethodName = None,
    order: Order = None,
    seed: Seed = 0,
    seeds: Annotated[int, typer.Option(min=1, help="Solve each setting with this many seeds, from --seed up.")] = 1,
    workers: Annotated[int | None, typer.Option(min=1, help="Local processes; by default, one for each core.")] = None,
    scheduler: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster.")] = None,
    settings: Settings = None,
    json: Json = False,
) -> Output:
    """Solve a game at every combination of some parameters' values."""
    import semnet as sn
    from semnet.sweeps import folder

    varied = _varied(vary, fixed=list(assignments(settings, "--set")))
    chosen = chosen_concept(concept, level=level, method=method, order=order, precision=precision, tau=tau)
    game, all_seeds = _builder(name, settings or []), range(seed, seed + seeds)
    result = sn.sweep(game, chosen, vary=varied, seeds=all_seeds, out=out, workers=workers, scheduler=scheduler)
    failures = result.failures().to_dict("records")
    if len(failures) == len(result.plan):
        raise SolverError(f"Every point failed. The first:\n{failures[0]['error']}")
    files = []
    if out:
        files = [out / folder.RESULTS, out / folder.SUMMARY, out / folder.FAILURES, out / folder.LINES]
        result.plot(files[-1])
        if len(varied) > 1:
            files.append(out / folder.HEAT_MAP)
            result.heat_map(files[-1])
    counts = {"points": len(result.plan), "resumed": result.resumed, "failed": len(failures)}
    tables = {"results": result.to_frame().to_dict("records"), "failures": failures}
    heading = "{}: {points:,} points, of which {resumed:,} were already finished and {failed:,} failed."
    blocks = [heading.format(result.name, **counts), *_table(result, whole=not out), *_failures(failures)]
    return Output({"game": result.name, "concept": concept, **counts, **tables, "files": files}, blocks + wrote(files))


def _table(result: Sweep, *, whole: bool) -> list[Table | str]:
    from semnet.solving.tables import with_error

    if len(result.estimates) > _MOST_ROWS and not whole:
        return []
    rows = [
        [*result.plan.parameters(setting).values(), player, "" if level is None else level, with_error(*estimate[:2])]
        for (setting, player, level), estimate in result.estimates.items()
    ]
    return [Table([*result.plan.names, "player", "level", "value"], rows)]


def _failures(records: list[dict[str, Any]]) -> list[str]:
    return [
        f"Failed at {', '.join(f'{name}={value}' for name, value in record.items() if name != 'error')}:\n"
        f"{record['error']}"
        for record in records[:_MOST_FAILURES]
    ]


def _builder(name: str, settings: list[str]) -> Callable[..., Game]:
    """Each setting's game is the one that `--set` would give, so a function's arguments can be varied too."""
    from semnet.cli.loading import load

    def contents() -> list[bytes]:
        return [path.read_bytes() for path in (Path(name), Path(name.rpartition(":")[0])) if path.is_file()]

    def build(**values: Any) -> Game:
        if contents() != original:
            raise FileError(f"{name} was changed during the sweep.")
        return load(name, [*settings, *(f"{key}={value!r}" for key, value in values.items())]).game

    original = contents()
    return build


def _varied(entries: list[str], fixed: list[str]) -> dict[tuple[str, ...], list[Any]]:
    varied, taken = {}, set(fixed)
    for entry in entries:
        left, _, text = entry.partition("=")
        names = tuple(name.strip() for name in left.split(","))
        if not (all(names) and text.strip()):
            raise _mistake(f"expected NAME=A,B,C or NAME=FIRST:LAST:COUNT, not {entry!r}.")
        for name in taken.intersection(names):
            raise _mistake(f"{name!r} is {'given by --set too' if name in fixed else 'varied twice'}.")
        taken.update(names)
        varied[names] = values_of(text)
    return varied


def values_of(text: str) -> list[Any]:
    """The values that follow `--vary NAME=`.

    >>> values_of("0.2:1:5"), values_of("10:30:3"), values_of("calm,busy"), values_of("(1, 2),(3, 4)")
    ([0.2, 0.4, 0.6, 0.8, 1.0], [10, 20, 30], ['calm', 'busy'], [(1, 2), (3, 4)])
    """
    if isinstance(listed := _literal(f"[{text}]"), list):
        return listed
    if ":" in text and isinstance(_literal(text.partition(":")[0]), int | float):
        return _range(text)
    if not all(part.strip() for part in text.split(",")):
        raise _mistake(f"{text!r} has an empty value.")
    return [_literal(part) for part in text.split(",")]


def _range(text: str) -> list[Any]:
    from fractions import Fraction

    from semnet.sweeps.plan import MAX_POINTS

    match [_literal(part) for part in text.split(":")]:
        case [int() | float() as first, int() | float() as last, int(count)] if 1 <= count <= MAX_POINTS and (
            math.isfinite(first + last) and (count > 1 or first == last)
        ):
            # In decimal fractions, so that 0.2:1:5 has 0.6 and not 0.6000000000000001.
            start, end = Fraction(str(first + 0)), Fraction(str(last + 0))
            points = [start + (end - start) * step / max(count - 1, 1) for step in range(count)]
            whole = isinstance(first + last, int) and all(point.denominator == 1 for point in points)
            return [int(point) if whole else float(point) for point in points]
    raise _mistake(f"expected FIRST:LAST:COUNT, with finite ends and a count from 2 to {MAX_POINTS:,}, not {text!r}.")


def _literal(text: str) -> Any:
    return assignments([f"value={text}"], "--vary")["value"]


def _mistake(what: str) -> typer.BadParameter:
    return typer.BadParameter(what, param_hint="--vary")
