"""An agency tests, with error, a firm whose gain from violating is hidden. Repeat offenders pay more.

Try `semnet solve examples/inspection.py --concept qre --precision 1`.
"""

import numpy as np

import semnet as sn

SAVING = {"clean": 0.5, "dirty": 3.0}
POSITIVE = {"comply": 0.1, "violate": 0.8}

net = sn.Net("inspection")
net.parameter("fine", 5.0)
net.parameter("cost", 1.0)
net.parameter("harm", 4.0)


@net.chance(sn.Finite("clean", "dirty"), once=True)
def kind():
    return sn.Categorical({"clean": 0.6, "dirty": 0.4})


net.decision(
    "conduct", player="firm", actions=sn.Finite("comply", "violate"), observes=["kind", "prev_strikes", "stage"]
)
net.decision("inspect", player="agency", actions=sn.Finite(False, True), observes=["prev_strikes", "stage"])


@net.chance(sn.Finite(False, True))
def positive(conduct, inspect):
    if not inspect:
        return False
    return sn.Bernoulli(POSITIVE[conduct])


@net.deterministic(sn.Integer(0, 2), initial=0)
def strikes(prev_strikes, positive):
    return np.minimum(prev_strikes + positive, 2)


@net.reward("firm")
def profit(kind, conduct, positive, strikes, fine):
    return SAVING[kind] * (conduct == "violate") - fine * positive * strikes


@net.reward("agency")
def welfare(conduct, inspect, positive, cost, harm):
    return -cost * inspect - harm * (conduct == "violate" and not positive)


game = net.iterate(horizon=4)
