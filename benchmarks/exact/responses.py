"""Best responses to uniform play and its exploitability, against OpenSpiel's C++ routines."""

from collections.abc import Callable
from functools import partial
from typing import Any

import pyspiel

import semnet as sn
from semnet.exact import ExactGame
from semnet.solvers.exact.search import best_response

from . import card_games
from .timing import Entry, compiled, heading, row

GOOFSPIEL = "turn_based_simultaneous_game(game=goofspiel(num_cards={},imp_info=True,points_order=descending))"


def _games(cards: int) -> list[tuple[str, Callable[[], sn.Game], str]]:
    """Each game's name, its declaration, and its name in OpenSpiel."""
    return [
        ("Kuhn poker, 5 players", partial(card_games.kuhn, 5), "kuhn_poker(players=5)"),
        ("Liar's dice, 6 sides", partial(card_games.liars_dice, 6), "liars_dice(dice_sides=6)"),
        (f"Goofspiel, {cards} cards", partial(card_games.goofspiel, cards), GOOFSPIEL.format(cards)),
    ]


def _loaded(name: str) -> tuple[Any, Any]:
    return pyspiel.load_game(name), pyspiel.UniformPolicy()


def _tree(name: str) -> tuple[Any, ...]:
    """The responder holds the game's tree, which is OpenSpiel's model. It refers to the game and the policy."""
    game, policy = _loaded(name)
    return pyspiel.TabularBestResponse(game, 0, policy), game, policy


def _mdp(loaded: tuple[Any, Any]) -> Any:
    """This way builds its model as it solves."""
    return pyspiel.TabularBestResponseMDP(*loaded)


def _response(model: ExactGame) -> float:
    return best_response(model, model.sets.uniform(), 0).value


def compare() -> None:
    heading("Best response of the first player", "OpenSpiel")
    for name, declare, theirs in _games(6):
        by_tree = Entry(partial(_tree, theirs), lambda built: built[0].value_from_state(built[1].new_initial_state()))
        by_mdp = Entry(partial(_loaded, theirs), lambda built: _mdp(built).compute_best_response(0).br_values[0])
        row(name, Entry(compiled(declare), _response), [by_tree, by_mdp])
    heading("Exploitability, as the sum of regrets", "OpenSpiel")
    for name, declare, theirs in _games(5):
        by_tree = Entry(partial(_loaded, theirs), lambda built: pyspiel.nash_conv(*built, True))
        by_mdp = Entry(partial(_loaded, theirs), lambda built: _mdp(built).nash_conv().nash_conv)
        row(name, Entry(compiled(declare), lambda model: sum(sn.regret(model.game).values())), [by_tree, by_mdp])
