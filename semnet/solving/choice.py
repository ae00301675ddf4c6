"""Choose the method that computes a player's responses."""

from typing import NamedTuple

from semnet.errors import SolverError, listing, suggest
from semnet.model.forms import forms
from semnet.model.game import Game
from semnet.plugins import installed
from semnet.solving.method import Assessment, Method


class Choice(NamedTuple):
    """A method, and why it runs."""

    method: Method
    reason: str


def choose(game: Game, player: str, given: Method | str | None) -> Choice:
    """The given method if it applies. With none given, the installed one that expects to be quickest."""
    if given is None:
        return _cheapest(game, player)
    method = method_named(given) if isinstance(given, str) else given
    assessment = _assessed(method, game, player)
    if assessment.cost is None:
        raise SolverError(f"The method {method.name!r} cannot respond for {player!r}: {assessment.reason}")
    return Choice(method, "it was asked for")


def _assessed(method: Method, game: Game, player: str) -> Assessment:
    if game.population and not method.handles_populations:
        return Assessment(None, "it cannot handle a population.")
    return method.assess(game, player)


def method_named(name: str) -> Method:
    """The installed method of this name, with its default settings."""
    methods = installed("methods")
    if name not in methods:
        raise SolverError(f"There is no method {name!r}. Known: {listing(methods)}. {suggest(name, methods)}".strip())
    try:
        return methods[name].load()()
    except Exception as error:
        raise SolverError(f"The method {name!r} could not be loaded: {type(error).__name__}: {error}") from error


def _cheapest(game: Game, player: str) -> Choice:
    offers: list[tuple[float, Choice]] = []
    refusals: list[str] = []
    special: list[str] = []  # Of no interest where nothing is declared as linear or quadratic.
    methods: dict[str, Method] = {}
    for name in installed("methods"):
        try:
            methods[name] = method_named(name)
        except SolverError as error:
            refusals.append(str(error))
    for name, method in sorted(methods.items(), key=lambda item: not item[1].closed_form):
        if method.automatic:
            assessment = _assessed(method, game, player)
            if assessment.cost is None:
                refusal = f"The method {name!r} does not apply: {assessment.reason}"
                (special if method.closed_form and not forms(game) else refusals).append(refusal)
            elif method.closed_form:
                return Choice(method, assessment.reason)
            else:
                offers.append((assessment.cost, Choice(method, assessment.reason)))
    if not offers:
        raise SolverError("\n  ".join([f"No installed method can respond for {player!r}.", *refusals, *special]))
    method, reason = min(offers, key=lambda offer: offer[0])[1]
    rivals = [choice.method.name for _, choice in offers if choice.method is not method]
    notes = [f"Expected to be quicker than {listing(rivals)}."] * bool(rivals) + refusals
    return Choice(method, f"{reason} ({' '.join(notes)})" if notes else reason)
