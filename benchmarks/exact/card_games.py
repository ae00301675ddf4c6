"""Three of OpenSpiel's games, declared as nets with the same rules and information."""

import itertools
from collections.abc import Callable
from typing import Any

import semnet as sn


def _uniform(values: Any) -> sn.Categorical:
    values = list(values)
    return sn.Categorical(dict.fromkeys(values, 1 / len(values)))


def _reading(name: str, function: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """A function of one argument under another name, since `legal=` finds its parents by name."""
    function.__code__ = function.__code__.replace(co_varnames=(name,))
    return function


def kuhn(players: int) -> sn.Game:
    """One card each, from one more than there are players. After the first bet, each other player calls or folds."""
    net, seats = sn.Net("kuhn"), range(players)
    cards, turns = [f"card{seat}" for seat in seats], 2 * players - 1
    for seat in seats:
        deal = net.chance(sn.Integer(0, players), name=cards[seat], parents=cards[:seat])
        deal(lambda *dealt: _uniform(card for card in range(players + 1) if card not in dealt))

    def is_open(bets: str) -> bool:
        return len(bets) < players + max(bets.find("b"), 0)

    histories = [""]
    net.deterministic(sn.Finite(histories), name="bets0")(lambda: "")
    for turn in range(turns):
        seat, bets, move = turn % players, f"bets{turn}", f"move{turn}"
        legal = _reading(bets, lambda bets: ["p", "b"] if is_open(bets) else [""])
        net.decision(move, player=str(seat), actions=sn.Finite("p", "b", ""), observes=[cards[seat], bets], legal=legal)
        histories = [earlier + action for earlier in histories for action in legal(earlier)]
        net.deterministic(sn.Finite(histories), name=f"bets{turn + 1}", parents=[bets, move])(lambda a, b: a + b)

    def bettors(bets: str) -> set[int]:
        return {turn % players for turn, action in enumerate(bets) if action == "b"}

    @net.deterministic(sn.Integer(0, players - 1), parents=[f"bets{turns}", *cards])
    def winner(bets: str, *held: int) -> int:
        return max(bettors(bets) or seats, key=lambda seat: held[seat])

    def winnings(seat: int) -> Callable[[str, int], int]:
        return lambda bets, winner: (players + bets.count("b")) * (winner == seat) - 1 - (seat in bettors(bets))

    for seat in seats:
        net.reward(str(seat), name=f"winnings{seat}", parents=[f"bets{turns}", "winner"])(winnings(seat))
    return net.iterate()


def liars_dice(sides: int) -> sn.Game:
    """One die each, with the top face wild. A stage is a bid by each player, and a history has a bit for each bid."""
    net, call = sn.Net("liars dice"), 2 * sides
    bids, history = sn.Integer(0, call), sn.Integer(0, 2 ** (call + 1) - 1)
    for die in ("die0", "die1"):
        net.chance(sn.Integer(0, sides - 1), name=die, once=True)(lambda: _uniform(range(sides)))

    def higher(said: int) -> range:
        return range(min(said.bit_length(), call), call + (said > 0))

    net.decision(
        "bid0", player="0", actions=bids, observes=["die0", "prev_said"], legal=lambda prev_said: higher(prev_said)
    )
    net.deterministic(history, name="heard")(lambda prev_said, bid0: prev_said | 1 << bid0)
    net.decision("bid1", player="1", actions=bids, observes=["die1", "heard"], legal=lambda heard: higher(heard))
    net.deterministic(history, name="said", initial=0)(lambda heard, bid1: heard | 1 << bid1)
    net.deterministic(sn.Integer(0, call), name="last")(lambda said: (said % 2**call).bit_length())
    net.deterministic(sn.Integer(-1, 1), name="caller")(lambda bid0, bid1: -1 if bid0 == call else int(bid1 == call))
    net.stop(lambda caller: caller != 0, name="over")

    @net.reward("0")
    def won(die0: int, die1: int, last: int, caller: int) -> int:
        quantity, face = divmod(last - 1, sides)
        return caller if sum(die in (face, sides - 1) for die in (die0, die1)) > quantity else -caller

    net.reward("1", name="lost")(lambda won: -won)
    return net.iterate(sides + 1)


def goofspiel(cards: int) -> sn.Game:
    """Prizes come in falling order. A player sees its own bids and who won each, and most points win the game."""
    net, hand = sn.Net("goofspiel"), range(cards)
    plays = sn.Finite([played for count in range(cards + 1) for played in itertools.permutations(hand, count)])
    results = sn.Finite([wins for count in range(cards + 1) for wins in itertools.product((-1, 0, 1), repeat=count)])

    def left(played: tuple[int, ...]) -> list[int]:
        return [card for card in hand if card not in played] or [0]

    for seat, legal in (("0", lambda prev_played0: left(prev_played0)), ("1", lambda prev_played1: left(prev_played1))):
        played, bid = f"prev_played{seat}", f"bid{seat}"
        net.decision(bid, player=seat, actions=sn.Finite(hand), observes=[played, "prev_wins"], legal=legal)
        net.deterministic(plays, name=f"played{seat}", initial=(), parents=[played, bid])(lambda a, b: (*a, b))

    @net.deterministic(results, initial=())
    def wins(prev_wins: tuple[int, ...], bid0: int, bid1: int) -> tuple[int, ...]:
        return (*prev_wins, (bid0 > bid1) - (bid0 < bid1))

    @net.reward("0")
    def won(wins: tuple[int, ...]) -> int:
        lead = sum(win * (cards - turn) for turn, win in enumerate(wins))
        return (lead > 0) - (lead < 0) if len(wins) == cards else 0

    net.reward("1", name="lost")(lambda won: -won)
    return net.iterate(cards)
