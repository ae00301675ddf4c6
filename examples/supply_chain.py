"""A retailer and a supplier order against Poisson demand, and goods take time to arrive.

Try `semnet solve examples/supply_chain.py --out results`.
"""

import numpy as np

import semnet as sn

COSTS = {"retailer": {"holding": 1.0, "backlog": 4.0}, "supplier": {"holding": 0.5, "backlog": 1.0}}
net = sn.Net("supply chain")
net.parameter("rate", 2.0)


def stock_cost(level, holding, backlog):
    return holding * max(level, 0) + backlog * max(-level, 0)


@net.chance(sn.Integer(0), initial=2)
def demand(rate):
    return sn.Poisson(rate)


net.decision(
    "order", player="retailer", actions=sn.Integer(0, 5), observes=["prev_shelf", "prev_transit", "prev_demand"]
)
net.decision("produce", player="supplier", actions=sn.Integer(0, 5), observes=["prev_depot", "order"])


@net.deterministic(sn.Integer(0), initial=2)
def making(produce):
    return produce


@net.deterministic(sn.Integer(), initial=2)
def depot(prev_depot, prev_making, order):
    return prev_depot + prev_making - order


@net.deterministic(sn.Integer(0))
def shipped(prev_depot, prev_making, order):
    return min(max(prev_depot, 0) + prev_making, max(-prev_depot, 0) + order)


@net.deterministic(sn.Vector(2), initial=np.array([2, 2]))
def transit(prev_transit, shipped):
    return np.append(prev_transit[1:], shipped)


@net.deterministic(sn.Integer(), initial=4)
def shelf(prev_shelf, prev_transit, demand):
    return prev_shelf + prev_transit[0] - demand


@net.level0("order")
def pass_on(prev_demand):
    return min(prev_demand, 5)


@net.level0("produce")
def replace(order):
    return order


@net.reward("retailer")
def retail(shelf):
    return -stock_cost(shelf, **COSTS["retailer"])


@net.reward("supplier")
def wholesale(depot):
    return -stock_cost(depot, **COSTS["supplier"])


game = net.iterate(horizon=20)
