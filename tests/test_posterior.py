"""Posterior queries meet closed forms, and the exact and sampled routes agree."""

import math

import numpy as np
import pytest
from scipy import stats

import semnet as sn
from semnet.games import centipede, grid, tiger
from semnet.queries.elimination import calibrate
from semnet.queries.evidence import Place
from semnet.queries.particles import ParticleFilter

BIT = sn.Finite(0, 1)
READINGS = ["V2_read", "V3_read", "P1_read", "Q1_read"]


def chain(horizon):
    net = sn.Net()
    net.chance(BIT, name="z", initial=sn.Bernoulli(0.5))(lambda prev_z: sn.Bernoulli(0.2 if prev_z else 0.3))
    net.chance(sn.Real(), name="y")(lambda z: sn.Normal(z, 0.7))
    return net.iterate(horizon)


def walk(horizon):
    net = sn.Net()
    net.chance(sn.Real(), name="x", initial=sn.Normal(0, 1))(lambda prev_x: sn.Normal(prev_x, 0.5))
    net.deterministic(sn.Real(), name="twice")(lambda x: 2 * x)
    sn.memory.noisy(net, "y", "x", 0.8)
    return net.iterate(horizon)


def walk_covariance(horizon):
    stages = np.arange(horizon)
    hidden = 1 + 0.25 * (1 + np.minimum.outer(stages, stages))
    return hidden, hidden + 0.64 * np.eye(horizon)


def close(estimate, truth):
    return estimate.status == "estimate" and all(
        abs(estimate[value] - p) <= 4.5 * estimate.stderr[value] + 1e-9 < 0.1 for value, p in truth.items()
    )


@pytest.mark.parametrize("seed", range(20))
def test_elimination_equals_the_full_product(seed):
    rng = np.random.default_rng(seed)
    sizes = rng.integers(1, 4, 6)
    scopes = [[v] for v in range(6)] + [rng.choice(6, rng.integers(1, 4), replace=False).tolist() for _ in range(6)]
    arrays = [rng.random(sizes[scope]) * (rng.random(sizes[scope]) > 0.05) for scope in scopes]
    joint = np.einsum(*[part for pair in zip(arrays, scopes, strict=True) for part in pair], range(6))
    with np.errstate(divide="ignore"):
        total, marginals = calibrate(list(zip(scopes, map(np.log, arrays), strict=True)))
    assert math.exp(total) == pytest.approx(joint.sum())
    for scope, marginal in zip(scopes, marginals, strict=joint.any()):
        assert np.exp(marginal) == pytest.approx(np.einsum(joint, range(6), scope) / joint.sum())


def test_every_form_of_evidence_gives_the_same_answer():
    game, listens = tiger.game(), {"act": "listen"}
    frame = sn.simulate(game, listens, nodes=["growl"]).to_frame()[:2].assign(growl="left")
    forms = [
        {"growl": ["left", "left", None]},
        {("growl", 0): "left", ("growl", 1): "left"},
        {0: {"growl": "left"}, 1: {"growl": "left"}},
        {"growl": {0: "left", 1: "left"}},
        frame,
    ]
    for evidence in forms:
        found = sn.posterior(game, listens, "tiger", evidence)
        assert (found.status, found.place.stage) == ("exact", 1)
        assert found["left"] == pytest.approx(0.85**2 / (0.85**2 + 0.15**2))
        assert found.log_evidence == pytest.approx(math.log((0.85**2 + 0.15**2) / 2))


def test_real_readings_of_a_finite_chain_are_exact_over_a_long_horizon():
    game = chain(1000)
    readings = sn.simulate(game, seed=3)["y"][0]
    belief, log_evidence = np.array([0.5, 0.5]), 0.0
    for likelihood in stats.norm.pdf(readings[:, None], [0, 1], 0.7):
        belief = belief @ [[0.7, 0.3], [0.8, 0.2]] * likelihood
        log_evidence += math.log(belief.sum())
        belief /= belief.sum()
    found = sn.posterior(game, None, "z", {"y": readings})
    assert (found.status, found[1], found.log_evidence) == ("exact", *map(pytest.approx, (belief[1], log_evidence)))
    assert sn.posterior(game, None, ("z", 1))[0] == pytest.approx(0.725)


def test_sampling_smooths_as_elimination_does():
    game, queries = chain(30), [("z", -1), ("z", 0), ("z", 11), ("z", 29)]
    evidence = {"y": sn.simulate(game, seed=1)["y"][0][:25]}
    exact, sampled = (sn.posterior(game, None, queries, evidence, exact=flag) for flag in (True, False))
    assert all(close(sampled[query], exact[query]) for query in queries)
    assert sampled[queries[0]].log_evidence == pytest.approx(exact[queries[0]].log_evidence, abs=0.1)


def test_a_random_walk_meets_the_gaussian_answer_with_honest_errors():
    game, (hidden, seen) = walk(20), walk_covariance(20)
    readings = sn.simulate(game, seed=2)["y"][0]
    gain = np.linalg.solve(seen, hidden[7])
    mean, sd = gain @ readings, math.sqrt(hidden[7, 7] - gain @ hidden[7])
    found = sn.posterior(game, None, ("x", 7), {"y": readings})
    assert (found.mean, found.sd, found.quantile(0.8413)) == pytest.approx((mean, sd, mean + sd), abs=0.04)
    assert found.expectation(lambda x: x < mean).value == pytest.approx(0.5, abs=0.03)
    runs = [sn.posterior(game, None, ("x", 7), {"y": readings}, samples=4096, seed=seed) for seed in range(30)]
    scores = [(value - mean) / stderr for value, stderr in (run.expectation() for run in runs)]
    assert 0.6 < np.sqrt(np.mean(np.square(scores))) < 1.6


def test_a_vector_reading_meets_the_gaussian_answer():
    noise, net = np.array([[1.0, 0.6], [0.6, 2.0]]), sn.Net()
    net.chance(sn.Vector(2), name="x")(lambda: sn.MultivariateNormal([0, 0], np.eye(2)))
    net.chance(sn.Vector(2), name="y")(lambda x: sn.MultivariateNormal(x, noise))
    found = sn.posterior(net.iterate(), None, "x", {"y": [1.0, -2.0]})
    assert found.mean == pytest.approx(np.linalg.solve(np.eye(2) + noise, [1, -2]), abs=0.025)
    assert found.log_evidence == pytest.approx(
        stats.multivariate_normal(cov=np.eye(2) + noise).logpdf([1, -2]), abs=0.03
    )


def test_the_filter_scores_many_episodes_with_gaps():
    game, (_, seen) = walk(10), walk_covariance(10)
    readings = sn.simulate(game, episodes=5, seed=4)["y"].copy()
    readings[1, 3] = readings[2, 6:] = np.nan
    evidence = {Place("y", stage): readings[None, :, stage] for stage in range(10)}
    found = ParticleFilter(game, {}, ["y"]).run(evidence, groups=5, particles=20_001)
    kept = ~np.isnan(readings)
    truth = [stats.multivariate_normal(cov=seen[k][:, k]).logpdf(row[k]) for row, k in zip(readings, kept, strict=True)]
    assert found.log_evidence == pytest.approx(truth, abs=0.15)
    assert found.densities.tolist() == kept.sum(axis=1).tolist()


def test_a_hundred_noisy_readings_show_whether_an_attacker_was_present():
    game = grid.game(sensor_noise=0.01, presence=0.5)
    played = sn.simulate(game, episodes=20, seed=1)
    for truth in (False, True):
        episode = played["present"][:, 0].tolist().index(truth)
        found = sn.posterior(game, None, "present", {name: played[name][episode] for name in READINGS})
        assert found[truth] > 0.99 and found.effective_samples > 200


def test_evidence_on_a_noiseless_function_of_continuous_noise_names_the_node():
    with pytest.raises(sn.ModelError, match="'twice' at stage 1.*sensor noise"):
        sn.posterior(walk(3), None, "x", {("twice", 1): 0.4})
    assert sn.posterior(walk(3), None, ("y", 1), {1: {"x": 0.2, "twice": 0.4}}).mean == pytest.approx(0.2, abs=0.02)


def test_a_point_mass_outweighs_a_density():
    net = sn.Net()
    net.chance(BIT, name="on")(lambda: sn.Bernoulli(0.9))
    net.chance(sn.Real(), name="shown")(lambda on: sn.Normal(0, 0.01 * on))
    assert [sn.posterior(net.iterate(), None, "on", {"shown": shown})[1] for shown in (0.0, 0.001)] == [0, 1]


@pytest.mark.parametrize("exact", [True, False])
def test_a_mixture_is_drawn_once_per_episode(exact):
    net = sn.Net()
    net.decision("a", player="ann", actions=BIT)
    net.reward("ann", name="pay")(lambda a: a)
    game = net.iterate(4)
    parts = [sn.TablePolicy(game.domains["a"], [[1 - p, p]]) for p in (0.1, 0.8)]
    profile = {"a": sn.Mixture(game.domains["a"], (0.75, 0.25), parts)}
    truth = (0.75 * 0.1**4 + 0.25 * 0.8**4) / (0.75 * 0.1**3 + 0.25 * 0.8**3)
    found = sn.posterior(game, profile, ("a", 3), {"a": [1, 1, 1]}, exact=exact)
    assert found[1] == pytest.approx(truth, abs=1e-12 if exact else 0.01)


def test_a_stage_is_conditioned_on_being_played():
    net = sn.Net()
    net.chance(BIT, name="frail", once=True)(lambda: sn.Bernoulli(0.5))
    net.chance(BIT, name="fails")(lambda frail: sn.Bernoulli(0.5 if frail else 0.1))
    net.stop(name="end")(lambda fails: fails == 1)
    frail = 0.25 / (0.25 + 0.81)
    truth = {1: frail * 0.5 + (1 - frail) * 0.1}
    assert sn.posterior(net.iterate(5), None, ("fails", 2))[1] == pytest.approx(truth[1])
    assert close(sn.posterior(net.iterate(5), None, ("fails", 2), exact=False), truth)
    for exact in (True, False):
        with pytest.raises(sn.ModelError, match="over by then"):
            sn.posterior(net.iterate(5), None, ("fails", 2), {("fails", 0): 1}, exact=exact)


def test_a_move_that_the_policy_never_makes_needs_a_tremble():
    game, evidence = tiger.game(), {"act": ["listen", "left"], "growl": ["right"]}
    with pytest.raises(sn.ModelError, match="probability zero.*'act' at stage 1.*tremble"):
        sn.posterior(game, {"act": "listen"}, ("tiger", 0), evidence)
    with pytest.raises(sn.SolverError, match="'act' at stage 1"):
        sn.posterior(game, {"act": "listen"}, ("tiger", 0), evidence, samples=1000)
    assert sn.posterior(game, {"act": "listen"}, ("tiger", 0), evidence, tremble=0.01)["right"] == pytest.approx(0.85)


def test_a_function_may_fail_only_where_play_never_goes():
    net = sn.Net()
    net.chance(BIT, name="a")(lambda: sn.Bernoulli(0.5))
    net.deterministic(BIT, name="b")(lambda a: a)
    net.deterministic(sn.Real(), name="safe")(lambda a, b: 1 / (a == b))
    net.deterministic(sn.Real(), name="unsafe")(lambda a: 1 / a)
    assert sn.posterior(net.iterate(), None, "safe").probabilities == {1.0: 1.0}
    with pytest.raises(sn.RunError, match="'unsafe' raised ZeroDivisionError"):
        sn.posterior(net.iterate(), None, "unsafe")


@pytest.mark.parametrize(
    ("query", "evidence", "message"),
    [
        ("tigre", {}, "Did you mean 'tiger'"),
        (("tiger", 5), {}, "0 to 4"),
        (("growl", -1), {}, "no initial value"),
        (3, {}, "A query is"),
        ("tiger", {"growl": "left"}, "a value at each stage"),
        ("tiger", {"growl": ["up"]}, "no value of that node"),
        ("tiger", {("tiger", 0): "left", ("prev_tiger", 1): "right"}, "two values"),
        ("tiger", ["left"], "Evidence maps"),
    ],
)
def test_bad_queries_name_their_cause(query, evidence, message):
    with pytest.raises(sn.ModelError, match=message):
        sn.posterior(tiger.game(), None, query, evidence)


def test_a_long_memory_is_still_exact():
    net = sn.Net()
    net.chance(BIT, name="z", initial=sn.Bernoulli(0.5))(lambda prev_z: prev_z)
    sn.memory.perfect_recall(net, "all", "z")
    net.deterministic(sn.Integer(0, 40), name="ones")(lambda all: all.count(1))
    found = sn.posterior(net.iterate(40), None, ("ones", 39), {("z", 38): 1})
    assert (found.status, found[40], found.log_evidence) == ("exact", 1.0, None)


def test_limits_are_refused():
    with pytest.raises(sn.SolverError, match="'x' draws from Normal"):
        sn.posterior(walk(2), None, "x", exact=True)
    with pytest.raises(sn.SolverError, match="GiB"):
        sn.posterior(centipede.game(), None, ("move1", 0), samples=10**10)
    with pytest.raises(sn.SolverError, match="too unlikely"):
        sn.posterior(walk(2), None, "x", {"y": [0.0, 500.0]}, samples=1000)
