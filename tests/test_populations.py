"""Populations: what members read of each other, their values and responses, and the features that refuse them."""

import numpy as np
import pytest
from unbuilt import skip_if_unbuilt

import semnet as sn
from semnet.engine.crowds import Crowd
from semnet.engine.neighbours import Queue
from semnet.envs import gymnasium_env, pettingzoo_env
from semnet.games import feeder, highway
from semnet.model.members import Nearest
from semnet.solvers import CognitiveHierarchy, LevelK, Nash, Sarsa
from semnet.storage.fingerprint import fingerprint
from semnet.testing import check_game

BRIEF = Sarsa(max_stages=1e5)


def bar(size=10, horizon=1, **options):
    """Going out pays 0.6 less the share who go. Level 0 always goes."""
    net = sn.Net("bar")
    net.decision("go", player="guest", actions=sn.Finite(False, True), **options)
    sn.population.mean(net, "crowding", "go")
    net.reward("guest", name="fun")(lambda go, crowding: go * (0.6 - crowding))
    net.level0("go")(lambda: True)
    return net.iterate(horizon, population=size)


def by_search(positions, groups, member, reading):
    found = (reading.reach, member)
    candidates = []
    for other in range(len(positions)):
        if other != member and groups[other] == groups[member] + reading.offset:
            sign = -1 if reading.behind else 1
            gap, tie = sign * (positions[other] - positions[member]), sign * (other - member)
            gap += 0 if (gap, tie) > (0, 0) else reading.ring or np.inf
            candidates += [(gap, tie, other)] * bool(gap <= reading.reach)
    return min(candidates)[::2] if candidates else found


@pytest.mark.parametrize("seed", range(40))
def test_neighbours_are_those_of_a_search_over_all_pairs(seed):
    rng = np.random.default_rng(seed)
    size, ring = int(rng.integers(1, 12)), [None, 10.0][seed % 2]
    positions, groups = rng.integers(0, 10, (3, size)).astype(float), rng.integers(0, 3, (3, size))
    queue = Queue(positions.ravel(), groups.ravel(), size, ring)
    for offset in (-3, -1, 0, 1, 2):
        for behind in (False, True):
            reading = Nearest(float(rng.integers(1, 14)), behind, True, offset, ring)
            gaps, others = queue.nearest(reading)
            for lane, (world, member) in enumerate(np.ndindex(3, size)):
                expected = by_search(positions[world], groups[world], member, reading)
                assert (gaps[lane], others[lane] - world * size) == expected


def test_totals_by_group_and_of_the_stage_before():
    net = sn.Net()
    sn.population.index(net, "seat")
    net.deterministic(sn.Finite("odd", "even"), name="side")(lambda seat: "odd" if seat % 2 else "even")
    net.chance(sn.Finite(5, 2), name="tip", initial=2)(lambda: sn.Categorical({5: 0.5, 2: 0.5}))
    sn.population.total(net, "pot", "tip", group="side")
    sn.population.mean(net, "usual", "prev_tip")
    played = sn.simulate(net.iterate(3, population=7), episodes=4)
    tips = played["tip"]
    assert (played["pot"][:, 3] == tips[:, 1::2].sum(axis=1)).all()
    assert played["usual"][:, 0, 1:] == pytest.approx(tips.mean(axis=1)[:, :-1])
    assert (played["usual"][:, :, 0] == 2).all()
    frame = played.to_frame()
    assert (frame["member"] == frame["seat"]).all() and frame["episode"].max() == 3


def test_values_of_all_of_one_and_of_a_mixture():
    game = bar()
    goes, stays = game.level0()["go"], sn.TablePolicy(game.domains["go"], np.array([[1.0, 0.0]]))

    def value(policy):
        return sn.evaluate(game, {"go": policy}, episodes=4000)["guest"]

    assert value(goes).value == pytest.approx(-0.4)
    assert value(sn.OneAmong(goes.domain, goes, stays)).value == pytest.approx(0.5)
    mixed = value(sn.Mixture(goes.domain, (0.3, 0.7), (goes, stays)))
    assert mixed.value == pytest.approx(0.3 * (0.6 - (1 + 9 * 0.3) / 10), abs=4 * mixed.stderr)


def test_levels_alternate_and_survive_a_file(tmp_path):
    solution = sn.solve(bar(), LevelK(2, method=BRIEF))
    assert [record["value"] for record in solution.levels] == pytest.approx([-0.4, 0, 0.5])
    assert sn.evaluate(bar(), solution.profile(1, guest=2), episodes=9)["guest"].value == pytest.approx(0.5)
    solution.save(tmp_path / "bar")
    loaded = sn.load(tmp_path / "bar", bar())
    assert loaded.table == solution.table and loaded.rung("guest").believes == solution.rung("guest").believes
    assert "the population" in fingerprint(bar(11)).difference(fingerprint(bar()))


def test_a_hierarchy_responds_to_mixed_levels():
    solution = sn.solve(bar(), CognitiveHierarchy(3.0, level=2, method=BRIEF))  # A quarter of the others go.
    assert solution.levels[2]["value"] == pytest.approx(0.6 - (1 + 9 / 4) / 10, abs=0.01)


def test_the_learner_looks_ahead_and_keeps_to_legal_actions():
    net = sn.Net()
    net.chance(sn.Real(), name="price", initial=0.5)(lambda: sn.Uniform(0, 1))
    net.decision(
        "buy",
        player="trader",
        actions=sn.Integer(0, 2),
        observes=["price", "prev_buy"],
        legal=lambda prev_buy: [0] if prev_buy else [0, 1],
        initial=0,
    )
    sn.population.mean(net, "demand", "price")
    net.reward("trader", name="profit")(lambda buy, price, prev_buy, demand: prev_buy * demand - buy * price)
    solution = sn.solve(net.iterate(2, population=16), LevelK(1, method=Sarsa(max_stages=1e6)))
    policy = solution.policy("buy")
    assert [policy.sample(price=price, prev_buy=0) for price in (0.05, 0.8)] == [1, 0]


def test_highway_play_does_not_depend_on_threads_or_routes():
    game = highway.game(cars=10, horizon=4)
    rewards = ["progress", "safety", "comfort"]
    played = sn.simulate(game, episodes=700, nodes=rewards, threads=2)
    totals = sum(played[name] for name in rewards) @ 0.95 ** np.arange(4)
    assert sn.evaluate(game, episodes=700, threads=1)["driver"].value == pytest.approx(totals.mean())
    slow = sn.simulate(game, episodes=2, nodes=rewards, route="interpreter")
    assert slow["progress"] == pytest.approx(played["progress"][:2])


def test_the_state_does_not_grow_with_the_population():
    games = [highway.game(cars=cars) for cars in (10, 100_000)]
    assert len({Crowd(game, game.level0(), ["safety"]).height for game in games}) == 1


@pytest.mark.parametrize(
    "feature",
    [
        lambda game: sn.evaluate(game, exact=True),
        sn.marginals,
        sn.regret,
        sn.to_pgmpy,
        lambda game: sn.solve(game, Nash()),
        lambda game: sn.solve(game, LevelK(1, method="exact")),
        lambda game: sn.solve(game, LevelK(1, precision=1)),
        lambda game: sn.posterior(game, None, "go"),
        lambda game: sn.fit(game, None, None),
        lambda game: sn.write_game(game, "unwritten.efg"),
        lambda game: gymnasium_env(game, "guest"),
        pettingzoo_env,
        check_game,
    ],
)
def test_other_features_refuse(feature):
    skip_if_unbuilt(feature.__name__)
    with pytest.raises(sn.SolverError, match="population"):
        feature(bar())


@pytest.mark.parametrize(("size", "words"), [(None, "has none"), (0, "number of members"), (2.5, "number of members")])
def test_a_bad_size_is_a_mistake(size, words):
    with pytest.raises(sn.ModelError, match=words):
        bar(size)


def test_feeder_voltages_follow_the_flows():
    game = feeder.game(buses=5, attackers=3, horizon=4)
    played = sn.simulate(game, episodes=2)
    P = np.array([played[f"load{bus}"] for bus in range(1, 6)])
    Q = P / 2
    for attacker, bus in enumerate((1, 3, 5), start=1):
        P[bus - 1] -= 1 / 3
        Q[bus - 1] -= played[f"setting{attacker}"] / 6
    drop = np.tensordot(np.arange(1, 6), P + Q, 1) * 0.06 / 5  # A bus draws through every segment before it.
    assert played["V5"] == pytest.approx(played["V0"] - drop)
