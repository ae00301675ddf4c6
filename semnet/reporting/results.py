"""What the players earn, as tables, and how they learned it, as curves."""

from collections.abc import Iterator

import numpy as np

from semnet.drawing.matches import featured
from semnet.reporting.charts import COLOURS, Axis, Line, around, line_chart
from semnet.reporting.markup import Html, card, note, shaded, table, tag
from semnet.solving.equilibrium import Equilibrium
from semnet.solving.gains import gain_tables
from semnet.solving.solution import Solution
from semnet.solving.tables import Table

MOST_TABLES, MOST_POINTS = 24, 200


def values(solution: Solution) -> Iterator[Html]:
    """The tables that the solution prints, less the policies, which have a section of their own."""
    heading, tables, notes = solution._report()
    earned: dict[str, list[float]] = {}
    if isinstance(solution, Equilibrium):
        tables, notes = tables[:1], [text for text in notes if not text.startswith("The policy of")]
    else:
        gains = gain_tables(solution.rungs)
        tables = [each for each in tables if each not in gains]
        for record in solution.table:
            earned.setdefault(record["player"], []).append(record["value"])
    yield note(heading + " Stronger colour is better for the table's player." * bool(earned))
    yield tag("div", (_card(each, earned.pop(each.title, None)) for each in tables[:MOST_TABLES]), class_="cards")
    if len(tables) > MOST_TABLES:
        yield note(f"These are the first {MOST_TABLES} of {len(tables):,} tables.")
    yield tag("ul", (tag("li", text) for text in notes[:MOST_TABLES]), class_="note")


def _card(printed: Table, earned: list[float] | None) -> Html:
    header, *rows = printed.rows
    if earned is not None:
        # Ranks, because one ruinous match would leave all the others in one colour.
        rounded = [-np.inf if np.isnan(value) else float(f"{value:.3g}") for value in earned]
        distinct, ranks = np.unique(rounded, return_inverse=True)
        shares = iter(ranks / max(len(distinct) - 1, 1))
        rows = [[first, *(shaded(cell, next(shares)) for cell in cells)] for first, *cells in rows]
    return card(printed.title, table(printed.title, header, rows))


def curves(solution: Solution) -> Iterator[Html]:
    """A chart for each player who learned."""
    cards = []
    for player in featured(solution):
        lines = []
        for rung in [rung for rung in solution.rungs.values() if rung.player == player and rung.curve][-COLOURS:]:
            kept = np.unique(np.linspace(0, len(rung.curve) - 1, MOST_POINTS).astype(int))
            stages, _, value, stderr = np.array(rung.curve, dtype=float)[kept].T
            lines.append(Line(f"level {rung.level}", stages, value, rung.level - 1, 2 * stderr))
        if lines:
            stages = np.concatenate([line.xs for line in lines])
            axis = around("simulated stages", stages)
            if 0 < 20 * stages.min() < stages.max():
                axis = Axis(axis.title, stages.min() / 1.2, stages.max() * 1.2, logarithmic=True)
            cards.append(card(player, line_chart(axis, "value", lines)))
    if cards:
        yield note("Each level's value against the opponents that it believes in, in a band of two standard errors.")
        yield tag("div", cards, class_="cards")
