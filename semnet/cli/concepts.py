"""The options that say how to solve a game, and the concept that they make."""

import inspect
from typing import TYPE_CHECKING, Annotated, Any

import typer

from semnet.errors import unknown

if TYPE_CHECKING:
    from semnet.solving.concept import Concept

DEFAULT_CONCEPT = "level-k"

ConceptName = Annotated[
    str, typer.Option(metavar="NAME", help="The solution concept: level-k, cognitive-hierarchy, qre or nash.")
]
Level = Annotated[int | None, typer.Option(min=0, help="The highest level; by default 1.")]
Precision = Annotated[
    float | None, typer.Option(min=0, help="Choose in proportion to exp(precision x expected reward).")
]
Tau = Annotated[float | None, typer.Option(min=0, help="The mean level of a cognitive hierarchy.")]
MethodName = Annotated[
    str | None, typer.Option(metavar="NAME", help="The best-response method; by default the quickest that applies.")
]
Order = Annotated[
    str | None, typer.Option(metavar="PLAYER,...", help="Have the players respond in turn, in this order.")
]


def chosen_concept(name: str, **options: Any) -> Concept:
    """The installed concept of this name, given those options that the user set."""
    from semnet.plugins import installed
    from semnet.solving.choice import method_named

    concepts = installed("concepts")
    if name not in concepts:
        raise unknown("concept", name, concepts)
    kind = concepts[name].load()
    given = {option: value for option, value in options.items() if value is not None}
    from semnet.model.references import signature_of

    accepted = signature_of(kind).parameters
    for option in given.keys() - accepted:
        raise typer.BadParameter(f"the concept {name!r} has no such setting.", param_hint=f"--{option}")
    for option in options.keys() - given:
        if option in accepted and accepted[option].default is inspect.Parameter.empty:
            raise typer.BadParameter(f"the concept {name!r} needs it.", param_hint=f"--{option}")
    if "method" in given:
        given["method"] = method_named(given["method"])
    if "order" in given:
        given["order"] = [player.strip() for player in given["order"].split(",") if player]
    return kind(**given)
