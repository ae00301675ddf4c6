"""Games written as users write them, and a plain simulation to hold the engine against."""

import math

import numpy as np

import semnet as sn
from semnet.model import streams
from semnet.model.distributions import realise

STEPS = {"north": (0, 1), "south": (0, -1), "east": (1, 0), "west": (-1, 0)}


def queue():
    net = sn.Net("queue")
    net.decision("servers", player="manager", actions=sn.Integer(1, 3), observes=["prev_waiting"])
    net.chance(sn.Integer(0), name="arrivals")(lambda stage: sn.Poisson(2 + math.sin(stage / 4)))
    net.chance(sn.Integer(0), name="served")(lambda prev_waiting, servers: sn.Binomial(min(prev_waiting, servers), 0.8))
    net.reward("manager", name="cost")(lambda waiting, servers: -waiting - 1.5 * servers)
    net.stop(name="overflow")(lambda waiting: waiting > 8)

    @net.deterministic(sn.Integer(0), initial=0)
    def waiting(prev_waiting, arrivals, served):
        return prev_waiting + arrivals - served

    return net.iterate(12)


def inventory():
    net = sn.Net("inventory")
    net.parameter("prices", {"low": 2.0, "high": 3.5})
    net.decision(
        "order",
        player="shop",
        actions=sn.Integer(0, 5),
        observes=["prev_stock", "prev_recent"],
        legal=lambda prev_stock: range(min(5, 10 - prev_stock) + 1),
    )
    net.chance(sn.Finite("low", "high"), name="season", once=True)(lambda: sn.Categorical({"low": 0.4, "high": 0.6}))
    net.chance(sn.Real(0), name="demand")(lambda season: sn.Gamma(2 if season == "low" else 4, 1.5))
    net.deterministic(sn.Integer(0), name="sold")(lambda prev_stock, demand: min(prev_stock, round(demand)))
    net.reward("shop", name="profit")(lambda sold, order, season, prices: prices[season] * sold - order)
    sn.memory.window(net, "recent", "sold", 2)
    sn.memory.moving_average(net, "usual", "demand", 0.3)
    sn.memory.noisy(net, "rumour", "season", 0.2)
    sn.memory.sampled(net, "audit", "demand", probability=0.5)

    @net.deterministic(sn.Integer(0, 10), initial=sn.Categorical({3: 0.5, 6: 0.5}))
    def stock(prev_stock, order, sold):
        return prev_stock + order - sold

    return net.iterate(8, discount=0.9)


def pursuit():
    net = sn.Net("pursuit")
    board = sn.Vector(2, sn.Integer(0, 6))

    def step(place, way):
        return tuple(min(max(a + b, 0), 6) for a, b in zip(place, STEPS[way], strict=True))

    def open_ways(prev_hare):
        return [way for way in STEPS if step(prev_hare, way) != prev_hare]

    net.decision("chase", player="hound", actions=sn.Finite(*STEPS), observes=["prev_hound_at", "prev_hare"])
    net.decision("flee", player="prey", actions=sn.Finite(*STEPS), observes=["prev_hare"], legal=open_ways)
    net.deterministic(board, name="hound_at", parents=["prev_hound_at", "chase"], initial=(0, 0))(step)
    net.chance(sn.Real(0, 1), name="grip")(lambda: sn.Beta(5, 2))
    net.reward("hound", name="closeness")(lambda hound_at, hare: -math.dist(hound_at, hare))
    net.reward("prey", name="lead")(lambda hound_at, hare: np.linalg.norm(np.array(hare) - hound_at))
    net.stop(name="caught")(lambda hound_at, hare: hound_at == hare)
    sn.memory.perfect_recall(net, "route", "flee")

    @net.chance(board, initial=(3, 3))
    def hare(prev_hare, flee, grip):
        return sn.Categorical({step(prev_hare, flee): grip, prev_hare: 1 - grip})

    @net.level0("chase")
    def nearest(prev_hound_at, prev_hare):
        return min(
            STEPS, key=lambda way: sum(abs(a - b) for a, b in zip(step(prev_hound_at, way), prev_hare, strict=True))
        )

    return net.iterate(8)


def auction():
    net = sn.Net("auction")
    for k in range(3):
        net.chance(sn.Real(0, 1), name=f"value{k}")(lambda: sn.Uniform(0, 1))
        net.decision(f"bid{k}", player=f"bidder{k}", actions=sn.Real(0, 1), observes=[f"value{k}"], policy="bid")
        net.reward(f"bidder{k}", name=f"gain{k}", parents=[f"value{k}", "winner", "price"])(
            lambda value, winner, price, k=k: value - price if winner == k else 0
        )
    net.deterministic(sn.Integer(0, 2), name="winner")(lambda bid0, bid1, bid2: int(np.argmax([bid0, bid1, bid2])))
    net.deterministic(sn.Real(), name="price")(lambda bid0, bid1, bid2: sorted([bid0, bid1, bid2])[-2])
    return net.iterate(1)


def vehicle():
    net = sn.Net("vehicle")
    net.parameter("A", np.array([[1.0, 0.1], [0.0, 0.9]]))
    net.decision("thrust", player="driver", actions=sn.Vector(1), observes=["prev_state"])
    net.level0("thrust")(lambda prev_state: np.clip(-np.array([[0.5, 1.0]]) @ prev_state, -1, 1))
    net.reward("driver", name="cost")(lambda state, thrust: -(state @ np.diag([1, 0.1]) @ state + thrust @ thrust))

    @net.chance(sn.Vector(2), initial=[1.0, 0.0])
    def state(prev_state, thrust, A):
        return sn.MultivariateNormal(A @ prev_state + np.array([[0], [0.1]]) @ thrust, [[0.02, 0.01], [0.01, 0.03]])

    return net.iterate(10)


def reference(game, episode, seed=0):
    """The values of each stage of one episode at level 0, by a plain loop over the nodes."""
    key, policies = streams.run_key(seed, "evaluation"), game.level0()
    known, stages = dict(game.constant_values), []

    def settle(name, stage, outcome):
        known[name] = game.space(name).canonical(
            realise(outcome, streams.stream(key, episode, stage, streams.salt(name)))
        )

    for name in game.start_order:
        settle(name, -1, game.start_body(name).on(known))
    for stage in range(game.horizon):
        known["stage"] = stage
        for name, node in game.nodes.items():
            if node.kind == "decision":
                domain = policies[name].domain
                seen = [known[parent] for parent in domain.names]
                settle(name, stage, policies[name].distribution(seen, domain.legal(seen)))
            elif name not in game.fixed:
                settle(name, stage, node.body.on(known))
        stages.append(dict(known))
        if any(known[name] for name, node in game.nodes.items() if node.kind == "stop"):
            break
        known |= {f"prev_{name}": known[name] for name in game.nodes}
    return stages
