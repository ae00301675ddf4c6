"""`semnet solve --bound`: each response beside what a fully informed player could earn."""

from typing import Any

from semnet.errors import SolverError
from semnet.exact.bound import informed_bound
from semnet.solving.rung import Rung, playing
from semnet.solving.solution import Solution
from semnet.solving.tables import Table, as_text, with_error


def with_bounds(solution: Solution) -> tuple[list[dict[str, Any]], str]:
    """The records of `solution.levels`, with `bound` and `bound_note` above level 0, and a table of them."""
    records, rows = solution.levels, [["", "value", "bound", "note"]]
    for record in records:
        if record["level"]:
            rung = solution.rung(record["player"], record["level"])
            record["bound"], record["bound_note"] = _bound(solution, rung, record["value"])
            shown = "none" if record["bound"] is None else f"{record['bound']:.6g}"
            value = with_error(record["value"], record["stderr"])
            rows.append([f"{rung.player} {rung.level}", value, shown, record["bound_note"]])
    heading = "Each level against the opponents that it believes in, and the most that a fully informed player earns."
    return records, as_text(heading, [Table("bounds", rows)], [])


def _bound(solution: Solution, rung: Rung, value: float) -> tuple[float | None, str]:
    if rung.method == "riccati":
        if rung.quality == "optimal":
            return value, "the player sees the whole state"
        return rung.upper_bound, "" if rung.upper_bound is None else "with a best response to each opponent"
    try:
        bound = informed_bound(solution.game, playing(solution.rungs, rung.believes), rung.player)
    except SolverError as refusal:
        return None, getattr(refusal, "cause", str(refusal))
    notes = [f"{bound.points} quadrature points"] * bool(bound.points)
    notes += ["loose: the others remember too much to list, so they are taken to help"] * bound.loose
    return bound.value, "; ".join(notes)
