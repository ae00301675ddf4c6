"""Kuhn poker: three cards, one each, and at most one bet.

From Kuhn (1950). To pass is to check, or to fold against a bet. To bet against a bet is to call.
"""

from typing import Any

import semnet as sn

RANKS = ("jack", "queen", "king")
CARDS, MOVES = sn.Finite(*RANKS), sn.Finite("pass", "bet")

net = sn.Net("kuhn")
net.parameter("ante", 1.0)
net.parameter("bet", 1.0)


@net.chance(CARDS)
def card1() -> sn.Categorical:
    return sn.Categorical(dict.fromkeys(RANKS, 1 / 3))


@net.chance(CARDS)
def card2(card1: str) -> sn.Categorical:
    return sn.Categorical({card: 1 / 2 for card in RANKS if card != card1})


def if_raised(opening: str, reply: str) -> list[str]:
    return ["pass", "bet"] if (opening, reply) == ("pass", "bet") else ["pass"]


net.decision("opening", player="first", actions=MOVES, observes=["card1"])
net.decision("reply", player="second", actions=MOVES, observes=["card2", "opening"])
net.decision("closing", player="first", actions=MOVES, observes=["card1", "opening", "reply"], legal=if_raised)


@net.reward("first")
def winnings(card1: str, card2: str, opening: str, reply: str, closing: str, ante: float, bet: float) -> float:
    first_bets, second_bets = "bet" in (opening, closing), reply == "bet"
    if first_bets != second_bets:
        return ante if first_bets else -ante
    stake = ante + bet * first_bets
    return stake if RANKS.index(card1) > RANKS.index(card2) else -stake


@net.reward("second")
def losses(winnings: float) -> float:
    return -winnings


def game(**parameters: Any) -> sn.Game:
    return net.iterate().with_parameters(**parameters)
