"""Small nets for the tests of declarations, and plain ways to question them."""

import pytest

import semnet as sn
from semnet.model import streams
from semnet.model.distributions import realise

BOOLEAN = sn.Finite(False, True)


def patrol():
    net = sn.Net("patrol")
    net.parameter("fine", 4.0)

    @net.chance(sn.Finite("calm", "busy"), initial="calm")
    def traffic(prev_traffic):
        busy = 0.8 if prev_traffic == "busy" else 0.3
        return sn.Categorical({"busy": busy, "calm": 1 - busy})

    @net.chance(sn.Real())
    def noise(traffic):
        return sn.Normal(1.0 if traffic == "busy" else 0.0, 0.5)

    @net.deterministic(BOOLEAN, initial=False)
    def caught(watch, steal):
        return watch and steal

    net.decision("watch", player="guard", actions=BOOLEAN, observes=["noise", "prev_caught"])
    net.decision("steal", player="thief", actions=BOOLEAN, observes=["traffic"])

    @net.level0("steal")
    def opportunist(traffic):
        return traffic == "busy"

    @net.reward("thief")
    def loot(steal, caught, fine):
        return -fine if caught else float(steal)

    @net.reward("guard")
    def order(watch, steal, caught):
        return -0.2 * watch - (steal and not caught)

    return net


def problems(net, horizon=3, **settings):
    """The text of each problem that the net has."""
    with pytest.raises(sn.ModelError) as caught:
        net.iterate(horizon, **settings)
    return [str(problem) for problem in caught.value.problems]


def play(game, episode=0):
    """One episode of a game without decisions, as the values of each stage."""
    known, stages = dict(game.constant_values), []

    def settle(name, body):
        uniform = streams.stream(0, episode, len(stages), streams.salt(name))
        known[name] = game.space(name).canonical(realise(body.on(known), uniform))

    for name in game.start_order:
        settle(name, game.start_body(name))
    for known["stage"] in range(game.horizon):
        for name, node in game.nodes.items():
            if name not in game.fixed:
                settle(name, node.body)
        stages.append(dict(known))
        known |= {f"prev_{name}": known[name] for name in game.nodes}
    return stages
