"""Small games of one player whose best values are known, for testing learners."""

import math

import numpy as np
from scipy import stats

import semnet as sn


def lock(length=12, horizon=30):
    """Only an unbroken run of steps forward pays well; going back pays a little at once."""
    net = sn.Net("lock")
    net.decision("go", player="me", actions=sn.Finite("back", "on"), observes=["prev_place"])

    @net.deterministic(sn.Integer(0, length), initial=0)
    def place(prev_place, go):
        return min(prev_place + 1, length) if go == "on" else 0

    @net.reward("me")
    def pay(place):
        return 1.0 if place == length else 0.02 * (place == 0)

    return net.iterate(horizon), horizon - length + 1


def inventory(horizon=30, room=20, rate=4.0):
    net = sn.Net("inventory")
    net.decision(
        "order",
        player="me",
        actions=sn.Integer(0, 10),
        observes=["prev_stock", "stage"],
        legal=lambda prev_stock: [amount for amount in range(11) if prev_stock + amount <= room],
    )

    @net.chance(sn.Integer(0))
    def demand():
        return sn.Poisson(rate)

    @net.deterministic(sn.Integer(0, room), initial=0)
    def stock(prev_stock, order, demand):
        return max(prev_stock + order - demand, 0)

    @net.reward("me")
    def profit(prev_stock, order, stock):
        return 3 * (prev_stock + order - stock) - order - 2 * (order > 0) - 0.2 * stock

    mass, to_go = stats.poisson.pmf(np.arange(60), rate), np.zeros(room + 1)
    for _ in range(horizon):
        left = np.maximum(np.arange(room + 1)[:, None] - np.arange(60), 0)
        shelf = (3 * (np.arange(room + 1)[:, None] - left) - 0.2 * left + to_go[left]) @ mass
        to_go = np.array(
            [max(shelf[s + a] - a - 2 * (a > 0) for a in range(11) if s + a <= room) for s in range(room + 1)]
        )
    return net.iterate(horizon), to_go[0]


def tiger(horizon=4):
    net = sn.Net("tiger")
    net.decision("act", player="me", actions=sn.Finite("listen", "left", "right"), observes=["prev_history"])
    fair = sn.Categorical({"left": 0.5, "right": 0.5})

    @net.chance(sn.Finite("left", "right"), initial=fair)
    def side(prev_side, act):
        return prev_side if act == "listen" else fair

    @net.chance(sn.Finite("left", "right", "nothing"))
    def sound(side, act):
        other = "left" if side == "right" else "right"
        return sn.Categorical({side: 0.85, other: 0.15}) if act == "listen" else "nothing"

    @net.reward("me")
    def pay(act, prev_side):
        return -1 if act == "listen" else -100 if act == prev_side else 10

    sn.memory.perfect_recall(net, "history", "sound")
    return net.iterate(horizon), [-1, -2, 2.72, 2.42125, 3.60915][horizon - 1]


def selling(horizon=10, unit=1.0, discount=1.0):
    """Accept one of several uniform offers."""
    net = sn.Net("selling")
    net.chance(sn.Real(), name="offer")(lambda: sn.Uniform(0, unit))
    net.decision("sell", player="me", actions=sn.Finite(False, True), observes=["offer", "stage"])
    net.reward("me", name="price")(lambda offer, sell: offer * sell)
    net.stop(name="sold")(lambda sell: sell)
    best = 0.0
    for _ in range(horizon):
        best = (1 + (discount * best) ** 2) / 2
    return net.iterate(horizon, discount=discount), best * unit


def saving(horizon=80):
    """Saving costs 1 now and pays up to 2 at the very end, so any discounting misleads."""
    net = sn.Net("saving")
    net.chance(sn.Real(0, 2), name="rate")(lambda: sn.Uniform(0, 2))
    net.decision("save", player="me", actions=sn.Finite(False, True), observes=["rate"])
    net.deterministic(sn.Real(), name="fund", initial=0.0)(lambda prev_fund, save, rate: prev_fund + save * rate)
    net.reward("me", name="pay")(lambda fund, save, stage, horizon: fund * (stage == horizon - 1) - save)
    return net.iterate(horizon), horizon / 4


def pole(horizon=200):
    """The cart and pole of Barto, Sutton and Anderson (1983)."""
    net = sn.Net("pole")
    net.decision("push", player="me", actions=sn.Finite(-10.0, 10.0), observes=["prev_s"])

    @net.chance(sn.Vector(4), initial=sn.MultivariateNormal(np.zeros(4), 0.0008 * np.eye(4)))
    def s(prev_s, push):
        x, v, angle, spin = prev_s
        pull = (push + 0.05 * spin**2 * math.sin(angle)) / 1.1
        turn = (9.8 * math.sin(angle) - math.cos(angle) * pull) / (0.5 * (4 / 3 - 0.1 * math.cos(angle) ** 2 / 1.1))
        speed = pull - 0.05 * turn * math.cos(angle) / 1.1
        return [x + 0.02 * v, v + 0.02 * speed, angle + 0.02 * spin, spin + 0.02 * turn]

    net.reward("me", name="upright")(lambda: 1.0)
    net.stop(name="fell")(lambda s: abs(s[0]) > 2.4 or abs(s[2]) > 0.2095)
    return net.iterate(horizon), horizon


def hill(horizon=200):
    """Moore's (1990) mountain car, where random play never arrives. Good policies take about 100 stages."""
    net = sn.Net("hill")
    net.decision("pedal", player="me", actions=sn.Integer(-1, 1), observes=["prev_place", "prev_speed"])

    @net.deterministic(sn.Real(), initial=0.0)
    def speed(prev_speed, prev_place, pedal):
        faster = min(max(prev_speed + 0.001 * pedal - 0.0025 * math.cos(3 * prev_place), -0.07), 0.07)
        return 0.0 if prev_place <= -1.2 and faster < 0 else faster

    @net.deterministic(sn.Real(), initial=sn.Uniform(-0.6, -0.4))
    def place(prev_place, speed):
        return max(prev_place + speed, -1.2)

    net.reward("me", name="time")(lambda: -1.0)
    net.stop(name="arrived")(lambda place: place >= 0.5)
    return net.iterate(horizon), -100.0


def matching():
    """Two forgetful decisions that must agree."""
    net = sn.Net("matching")
    for name in ("first", "second"):
        net.decision(name, player="me", actions=sn.Finite("a", "b", "c"))
    net.reward("me", name="pay")(lambda first, second: first == second)
    return net.iterate(1), 1.0


def detection(sensors=12):
    """Guess the sign of a state from many noisy sensors, with an offset on the reward."""
    net = sn.Net("detection")
    net.chance(sn.Finite(-1, 1), name="truth")(lambda: sn.Categorical({-1: 0.5, 1: 0.5}))
    for k in range(sensors):
        net.chance(sn.Real(), name=f"s{k}")(lambda truth: sn.Normal(1e6 + truth, 3.0))
    net.decision("guess", player="me", actions=sn.Finite(-1, 1), observes=[f"s{k}" for k in range(sensors)])
    net.reward("me", name="pay")(lambda truth, guess: 1000.0 + (truth == guess))
    return net.iterate(1), 1000 + stats.norm.cdf(sensors**0.5 / 3)


def regulator(horizon=1000, discount=0.98):
    """Keep a noisy random walk near zero with a costly push."""
    net = sn.Net("regulator")
    net.decision("push", player="me", actions=sn.Integer(-2, 2), observes=["prev_x"])
    net.chance(sn.Real(), name="x", initial=0.0)(lambda prev_x, push: sn.Normal(prev_x + 0.5 * push, 0.5))
    net.reward("me", name="cost")(lambda x, push: -(x**2) - push**2)
    grid = np.linspace(-8, 8, 641)
    moves = [stats.norm.pdf(grid, grid[:, None] + 0.5 * push, 0.5) for push in range(-2, 3)]
    moves = [move / move.sum(axis=1, keepdims=True) for move in moves]
    to_go = np.zeros_like(grid)
    for _ in range(min(horizon, 600)):
        to_go = np.max([move @ (discount * to_go - grid**2) - (k - 2) ** 2 for k, move in enumerate(moves)], axis=0)
    return net.iterate(horizon, discount=discount), to_go[320]
