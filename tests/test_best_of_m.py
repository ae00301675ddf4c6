"""Best-of-m against closed forms, and against its definition written out in NumPy."""

import numpy as np
import pytest

import semnet as sn
from semnet.engine.pauses import PausingStep
from semnet.engine.stage import Layout, Step
from semnet.games import auction, midair
from semnet.policies import Mixture, as_profile
from semnet.solvers import BestOfM, LevelK
from semnet.solving.method import Task

COIN = sn.Finite(0, 1)


def solved(game, level=1, *settings, **more):
    return sn.solve(game, LevelK(level, method=BestOfM(*settings, **more)), threads=1)


def guessing(observes="reading"):
    net = sn.Net("guess")
    net.chance(sn.Real(), name="truth")(lambda: sn.Normal(0, 1))
    net.chance(sn.Real(), name="reading")(lambda truth: sn.Normal(truth, 1))
    net.deterministic(sn.Real(), name="double")(lambda truth: 2 * truth)
    net.deterministic(COIN, name="sign")(lambda truth: int(truth > 0))
    net.decision("guess", player="p", actions=sn.Real(-3, 3), observes=[observes])
    net.reward("p", name="loss")(lambda guess, truth: -((guess - truth) ** 2))
    return net.iterate()


@pytest.mark.parametrize("m", [1, 4])
def test_the_best_of_m_uniform_draws_has_the_known_mean(m):
    net = sn.Net("more")
    net.decision("a", player="p", actions=sn.Real(0, 1))
    net.reward("p", name="r")(lambda a: a)
    assert solved(net.iterate(), 1, m, 1).policy("a", level=1).mean() == pytest.approx(m / (m + 1), abs=0.01)


def test_finite_candidates_are_legal_and_come_from_the_given_distribution():
    net = sn.Net("pick")
    net.chance(COIN, name="cap")(lambda: sn.Bernoulli(0.5))
    net.decision("a", player="p", actions=sn.Integer(0, 2), observes=["cap"], legal=lambda cap: range(2 + cap))
    net.reward("p", name="r")(lambda a: a)
    game = net.iterate()
    policy = solved(game, 1, 2, 1).policy("a", level=1)
    assert policy.probabilities(cap=0) == pytest.approx({0: 1 / 4, 1: 3 / 4, 2: 0}, abs=0.015)
    assert policy.probabilities(cap=1) == pytest.approx({0: 1 / 9, 1: 3 / 9, 2: 5 / 9}, abs=0.015)
    with pytest.raises(sn.SolverError, match="estimated"):
        sn.evaluate(game, {"a": policy}, exact=True)
    given = solved(game, 1, 2, 1, satisficing=sn.Categorical({0: 0.9, 1: 0.1}))
    found = sn.evaluate(game, given.profile(p=1), episodes=2000)["p"]
    assert found.value == pytest.approx(1 - 0.9**2, abs=4 * found.stderr)


@pytest.mark.parametrize(("name", "value", "posterior_mean"), [("reading", 1.6, 0.8), ("sign", 1, (2 / np.pi) ** 0.5)])
def test_worlds_follow_the_posterior(name, value, posterior_mean):
    policy = solved(guessing(name), 1, 40, 200).policy("guess", level=1)
    assert policy.mean(**{name: value}) == pytest.approx(posterior_mean, abs=0.02)


def test_evidence_without_sensor_noise_is_refused_by_name():
    with pytest.raises(sn.SolverError, match="'double'.*sensor noise"):
        solved(guessing("double"))


def signalling(actions):
    net = sn.Net("signal")
    net.chance(COIN, name="kind", once=True)(lambda: sn.Bernoulli(0.5))
    net.decision("say", player="sender", actions=actions, observes=["kind"])
    net.decision("guess", player="receiver", actions=COIN, observes=["say"])
    net.level0("say")(lambda kind: sn.Bernoulli(0.8 if kind else 0.2) if actions is COIN else sn.Uniform(kind / 2, 1))
    net.reward("sender", name="lie")(lambda say, kind: abs(say - kind))
    net.reward("receiver", name="right")(lambda guess, kind: guess == kind)
    return net.iterate()


def test_level_two_reads_the_action_of_a_level_one_liar():
    solution = solved(signalling(COIN), 2, 10, 30)
    assert solution.policy("guess", level=1).probabilities(say=1)[1] > 0.99
    assert solution.policy("guess", level=2).probabilities(say=1)[0] > 0.99


def test_an_observed_real_action_needs_a_density():
    assert solved(signalling(sn.Real(0, 1)), 1, 12, 50).policy("guess", level=1).mean(say=0.1) < 0.01
    with pytest.raises(sn.SolverError, match="Level 2.*'say'"):
        solved(signalling(sn.Real(0, 1)), 2)


def test_a_mixture_of_opponents_is_weighed_part_by_part():
    game = signalling(COIN)
    honest, liar = (as_profile(game, {"say": f})["say"] for f in (lambda kind: kind, lambda kind: 1 - kind))
    for share, guess in ((0.8, 1), (0.2, 0)):
        believed = game.level0() | {"say": Mixture(game.domains["say"], (share, 1 - share), (honest, liar))}
        policy = BestOfM(12, 100).respond(Task(game, "receiver", believed)).policies["guess"]
        assert policy.probabilities(say=1)[guess] > 0.99


def test_a_candidate_is_judged_by_the_discounted_rest_of_the_episode():
    net = sn.Net("invest")
    net.decision("a", player="p", actions=sn.Real(0, 1), observes=["stage"], initial=0.0)
    net.reward("p", name="r")(lambda a, prev_a: prev_a - a * a)
    policy = solved(net.iterate(horizon=3, discount=0.8), 1, 100, 1).policy("a", level=1)
    assert [policy.mean(stage=stage) for stage in range(3)] == pytest.approx([0.4, 0.4, 0.01], abs=0.005)


def test_an_observation_of_the_last_stage_is_evidence():
    net = sn.Net("drift")
    net.chance(sn.Real(), name="truth", once=True)(lambda: sn.Normal(0, 1))
    net.chance(sn.Real(), name="reading", initial=None)(lambda truth: sn.Normal(truth, 1))
    net.decision("guess", player="p", actions=sn.Real(-3, 3), observes=["reading", "prev_reading"])
    net.reward("p", name="loss")(lambda guess, truth: -((guess - truth) ** 2))
    policy = solved(net.iterate(horizon=3), 1, 40, 200).policy("guess", level=1)
    assert policy.mean(reading=1.0, prev_reading=None) == pytest.approx(1 / 2, abs=0.02)
    assert policy.mean(reading=1.0, prev_reading=2.0) == pytest.approx(3 / 3, abs=0.02)


def pilot_by_definition(level, view, advisory, rng, m=5, samples=10):
    """The move at each view and advisory (1 or -1). Heights are measured upwards from the other aircraft."""
    if not level:
        return rng.normal(10 * advisory, 10)
    shape = (*view.shape, samples)
    height = rng.normal(0, 100, shape)
    agrees = np.sign(rng.normal(height, 30)) == advisory[..., None]
    weight = np.exp(-0.5 * ((view[..., None] - height) / 100) ** 2) * agrees
    other = pilot_by_definition(level - 1, rng.normal(-height, 100), -advisory[..., None] * np.ones(shape), rng)
    moves = rng.normal(10 * advisory[..., None], 10, (*view.shape, m))
    gap = abs(height[..., None] + 5 * (moves[..., None, :] - other[..., None]))
    scores = (weight[..., None] * (np.minimum(gap, 200) - 0.1 * moves[..., None, :] ** 2)).sum(axis=-2)
    return np.take_along_axis(moves, scores.argmax(axis=-1)[..., None], axis=-1)[..., 0]


@pytest.fixture(scope="module")
def encounter():
    return solved(midair.game(), 2)


@pytest.mark.parametrize("level", [1, 2])
def test_the_pilots_follow_the_definition(encounter, level):
    moves = pilot_by_definition(level, np.full(8000, 30.0), np.ones(8000), np.random.default_rng(0))
    for pilot in (1, 2):
        seen = {f"view{pilot}": 30.0, f"advisory{pilot}": "climb"}
        assert encounter.policy(f"move{pilot}", level=level).mean(**seen) == pytest.approx(moves.mean(), abs=0.35)


def test_playing_in_batches_gives_the_same_episodes(encounter):
    def moves(kind):
        layout = Layout(encounter.game, encounter.profile(pilot1=2, pilot2=1), ["separation"])
        step = kind(layout)
        step.play()
        program, record = step.program(step.values["separation"]), np.empty((1, 1, 32))
        program.run(layout.start(0, 32, 7), 1, 7, record)
        return record

    assert moves(PausingStep) == pytest.approx(moves(Step))


def test_policies_survive_a_file(tmp_path):
    from semnet.storage.solutions import write

    solution = solved(auction.game(), 2)
    write(solution, tmp_path / "bids.semnet")
    loaded = sn.load(tmp_path / "bids.semnet", auction.game())
    bids = [[s.policy("bid2", level=2).sample(value2=0.7, seed=k) for k in range(5)] for s in (solution, loaded)]
    assert bids[0] == bids[1] and len(set(bids[0])) == 5


def test_what_it_cannot_do_is_refused():
    for settings in ((0, 1), (2, 1.5), (2000, 2000)):
        with pytest.raises(sn.SolverError):
            BestOfM(*settings)
    with pytest.raises(sn.SolverError, match="would imagine"):
        solved(auction.game(), 3, 100, 1000)
    with pytest.raises(sn.SolverError, match="precision"):
        BestOfM().respond(Task(game := auction.game(), "bidder1", game.level0(), precision=1.0))
