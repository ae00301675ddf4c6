"""The adaptive policy, against values worked by hand and against the engine."""

import numpy as np
import pytest

import semnet as sn
from semnet.solvers import adapt

SIDES = sn.Finite("left", "right")
TYPES = {"lefty": "left", "righty": "right"}


def chase(noise=0.0, horizon=5, discount=1.0):
    """The seeker remembers one faulty reading, and wins a point for each match."""
    net = sn.Net("chase")
    net.decision("hide", player="hider", actions=SIDES)
    sn.memory.noisy(net, "seen", "hide", noise, initial=None)
    net.decision("seek", player="seeker", actions=SIDES, observes=["prev_seen"])
    net.reward("seeker", name="found")(lambda hide, seek: hide == seek)
    net.reward("hider", name="missed")(lambda hide, seek: hide != seek)
    return net.iterate(horizon=horizon, discount=discount)


def test_it_reaches_the_value_of_a_majority_vote():
    game = chase(noise=0.3, horizon=6)
    policy = adapt(game, TYPES, "seeker", tremble=0)
    three, five = 0.7**3 + 3 * 0.7**2 * 0.3, 0.7**5 + 5 * 0.7**4 * 0.3 + 10 * 0.7**3 * 0.3**2
    value = policy.evaluate(episodes=20_000)["seeker"]
    assert value.value == pytest.approx(0.5 + 2 * 0.7 + 2 * three + five, abs=3 * value.stderr)
    best_fixed = max(sn.evaluate(game, policy.population() | r)["seeker"].value for r in policy.responses.values())
    assert best_fixed == pytest.approx(0.5 + 5 * 0.7)
    assert value.value > best_fixed + 10 * value.stderr


def test_its_moves_follow_from_its_own_past_alone():
    game = chase(noise=0.2)
    policy = adapt(game, TYPES, "seeker")
    log = policy.simulate(episodes=300, seed=1)
    moves = {}
    for seen, seek in zip(log["seen"], log["seek"], strict=True):
        for stage in range(game.horizon):
            lead = sum(1 if side == "left" else -1 for side in seen[:stage])
            moves.setdefault(np.sign(lead), set()).add(seek[stage])
    assert (moves[1], moves[-1]) == ({"left"}, {"right"})


def test_with_one_type_it_plays_the_episodes_of_the_engine():
    game = chase(noise=0.2, discount=0.9)
    policy = adapt(game, {"lefty": "left"}, "seeker")
    mine = policy.evaluate({}, episodes=500, seed=4)
    theirs = sn.evaluate(game, {"seek": "left"}, episodes=500, seed=4)
    for player in game.players:
        assert (mine[player].value, mine[player].stderr) == pytest.approx((theirs[player].value, theirs[player].stderr))
    same = sn.simulate(game, {"seek": "left"}, episodes=9, seed=4).to_frame()
    assert policy.simulate({}, episodes=9, seed=4).to_frame().equals(same)


def test_a_tracker_drives_it_in_live_play():
    game = chase()
    policy, tracker = adapt(game, TYPES, "seeker"), sn.LevelTracker(game, TYPES, "hider", observer="seeker")
    tracker.update({"seek": "left", "seen": "right"})
    assert policy.response(tracker.joint)["seek"].sample(prev_seen="right") == "right"


def test_play_goes_on_when_the_opponent_does_the_impossible():
    policy = adapt(chase(), TYPES, "seeker", tremble=0, negligible=0)
    assert policy.evaluate({}, episodes=200)["seeker"].value == pytest.approx(2.5, abs=0.3)


def test_mistakes_are_named():
    with pytest.raises(sn.ModelError, match="against="):
        adapt(chase(), TYPES, "seeker", against="seeker")
    with pytest.raises(sn.ModelError, match="negligible"):
        adapt(chase(), TYPES, "seeker", negligible=-1)
