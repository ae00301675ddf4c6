"""Two bidders with private values and budgets meet in a series of first-price auctions.

Try `semnet solve examples/auction_rounds.py --level 2`, or `--concept nash --set budget=3`.
"""

import numpy as np

import semnet as sn

BIDDERS = ["ann", "bob"]
VALUES = {2: 0.5, 4: 0.5}
BIDS = np.arange(4)

net = sn.Net("auction rounds")
net.parameter("budget", 4)


@net.chance(sn.Finite(BIDDERS))
def winner(bid_ann, bid_bob):
    bids = {"ann": bid_ann, "bob": bid_bob}
    leaders = [name for name, bid in bids.items() if bid == max(bids.values())]
    return sn.Categorical({name: 1 / len(leaders) for name in leaders})


def add_bidder(who):
    value, bid, cash = f"value_{who}", f"bid_{who}", f"cash_{who}"

    @net.chance(sn.Finite(list(VALUES)), name=value, once=True)
    def private_value():
        return sn.Categorical(VALUES)

    net.decision(
        bid,
        player=who,
        actions=sn.Finite(BIDS),
        observes=["stage", value, f"prev_{cash}"],
        legal=lambda left: BIDS[left >= BIDS],
        legal_parents=[f"prev_{cash}"],
    )

    @net.deterministic(
        sn.Integer(0, 10), name=cash, initial=lambda budget: budget, parents=[f"prev_{cash}", bid, "winner"]
    )
    def remaining(before, price, winner):
        return before - price * (winner == who)

    @net.reward(who, name=f"surplus_{who}", parents=[value, bid, "winner"])
    def surplus(worth, price, winner):
        return worth - price if winner == who else 0


for bidder in BIDDERS:
    add_bidder(bidder)

game = net.iterate(horizon=3)
