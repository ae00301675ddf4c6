"""Play is the same on every route, in every batch and on any number of threads."""

import dataclasses
import math
import re
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from declared import BOOLEAN, patrol
from hypothesis import given, settings
from hypothesis import strategies as st
from typical_games import auction, inventory, pursuit, queue, reference, vehicle

import semnet as sn
from semnet.compiler import native
from semnet.engine.routes import Fragment, Translation, routes
from semnet.games import grid
from semnet.policies.network import Network, NetworkPolicy

ROUTES = ["compiled", "table", "interpreter"]
TYPICAL = [queue, inventory, pursuit, auction, vehicle]


def assert_same(first, second, tolerance=0.0):
    count = min(len(first.lengths), len(second.lengths))
    assert set(first.names) == set(second.names)
    for name in first.names:
        np.testing.assert_allclose(
            first.codes[name][:count], second.codes[name][:count], tolerance, tolerance, err_msg=name
        )


def assert_follows_reference(game, episodes, route):
    played = sn.simulate(game, episodes=episodes, seed=3, route=route)
    for episode in range(episodes):
        stages = reference(game, episode, seed=3)
        assert played.lengths[episode] == len(stages)
        for name, codes in played.codes.items():
            expected = [game.space(name).encode(values[name]) for values in stages]
            np.testing.assert_allclose(codes[episode, : len(stages)], expected, 1e-11, 1e-11, err_msg=name)
            assert np.isnan(codes[episode, len(stages) :]).all()


@pytest.fixture
def replays(monkeypatch):
    """The name of the rule of each replay."""
    names, replay = [], Fragment.replay
    monkeypatch.setattr(Fragment, "replay", lambda self, *args: names.append(self.rule.name) or replay(self, *args))
    return names


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("make", TYPICAL)
def test_typical_games_follow_a_plain_simulation(make, route):
    assert_follows_reference(make(), 12, route)


@pytest.mark.parametrize("make", [*TYPICAL, grid.game])
def test_typical_games_seldom_need_python(make, replays):
    game = make()
    assert {name: route for name, route in routes(game).items() if route.kind == "interpreter"} == {}
    sn.simulate(game, episodes=2000)
    replays.clear()
    stages = sn.simulate(game, episodes=2000, seed=1).lengths.sum()
    assert len(replays) < 0.03 * stages, set(replays)


_BODIES = [
    (sn.Real(), lambda a, b: sn.Normal(math.tanh(a), abs(b) % 2)),
    (sn.Real(), lambda a, b: math.sin(a) - b / (1 + b * b)),
    (sn.Integer(0, 2), lambda a, b: sn.Categorical([0.2, 0.8, 0] if a > b else [0.5, 0.25, 0.25])),
    (sn.Integer(0), lambda a, b: sn.Poisson(min(abs(a) + 4 * abs(b), 20))),
    (sn.Integer(-3, 3), lambda a, b: int(a - 2 * b) % 7 - 3),
    (BOOLEAN, lambda a, b: sn.Bernoulli(0.9 if a == b else 0.3)),
    (sn.Finite(0.5, 2, -1), lambda a, b: {True: 0.5, False: 2}[a < b] if a else -1),
]


@st.composite
def declarations(draw):
    """Nodes, each with a body and two parents from earlier in this stage or from the last."""
    count = draw(st.integers(2, 6))
    earlier = ["stage", *(f"prev_n{k}" for k in range(count))]
    parents = [st.sampled_from([*(f"n{j}" for j in range(k)), *earlier]) for k in range(count)]
    return [
        (f"n{k}", draw(st.sampled_from(_BODIES)), draw(st.lists(parents[k], min_size=2, max_size=2, unique=True)))
        for k in range(count)
    ]


def declare(nodes):
    net = sn.Net()
    for name, (space, body), parents in nodes:
        kind = net.chance if isinstance(body(0, 0), sn.Distribution) else net.deterministic
        kind(space, name=name, parents=parents, initial=2 if 2 in space else True)(body)
    return net.iterate(4)


@settings(max_examples=15, deadline=None, derandomize=True, database=None)
@given(declarations(), st.data())
def test_random_nets_agree_on_every_route_and_in_any_order(nodes, data):
    game = declare(nodes)
    for route in ROUTES:
        assert_follows_reference(game, 5, route)
    assert_same(sn.simulate(game, episodes=40), sn.simulate(declare(data.draw(st.permutations(nodes))), episodes=40))


@pytest.mark.parametrize("make", [queue, inventory])
def test_threads_and_batches_change_nothing(make):
    game = make()
    many = sn.simulate(game, episodes=20_000, threads=1)
    assert_same(many, sn.simulate(game, episodes=20_000, threads=3))
    assert_same(many, sn.simulate(game, episodes=33))
    assert sn.evaluate(game, episodes=20_000, threads=1) == sn.evaluate(game, episodes=20_000, threads=3)


def test_seeds_and_purposes_have_their_own_numbers():
    options = [{}, {"seed": 1}, {"purpose": "training"}]
    assert len({sn.simulate(auction(), **each)["value0"].item() for each in options}) == 3


@pytest.mark.parametrize("make", [queue, inventory])
def test_evaluate_averages_the_discounted_rewards_of_simulate(make):
    game = make()
    (player,) = game.players
    rewards = sn.simulate(game, episodes=500, seed=2)[game.rewards_of(player)[0].name]
    totals = np.nansum(rewards * game.discount ** np.arange(game.horizon), axis=1)
    found = sn.evaluate(game, episodes=500, seed=2)[player]
    assert (found.value, found.stderr) == pytest.approx((totals.mean(), totals.std(ddof=1) / math.sqrt(500)))


@dataclasses.dataclass
class Rayleigh(sn.Distribution):
    scale: float

    def quantile(self, u):
        return self.scale * math.sqrt(-2 * math.log(1 - u))


FAMILIES = {
    "Categorical": lambda k: sn.Categorical({k: 0.3, k + 1: 0.7}),
    "Bernoulli": lambda k: sn.Bernoulli(k / 2),
    "Binomial": lambda k: sn.Binomial(7 + 100 * k, 0.3 + 0.3 * k),
    "Poisson": lambda k: sn.Poisson(1.5 + 8 * k * k),
    "Uniform": lambda k: sn.Uniform(-k, 2),
    "Normal": lambda k: sn.Normal(1, k),
    "Exponential": lambda k: sn.Exponential(k + 0.5),
    "Gamma": lambda k: sn.Gamma(k + 0.3, 2),
    "Beta": lambda k: sn.Beta(k + 0.5, 2),
    "Rayleigh": lambda k: Rayleigh(k + 1),
    "mixed": lambda k: (sn.Normal(0, 1), 4, sn.Poisson(2))[k],
}


@pytest.mark.parametrize("route", ["compiled", "table"])
@pytest.mark.parametrize("family", FAMILIES)
def test_every_distribution_compiles_and_matches_the_interpreter(family, route, replays):
    net = sn.Net()
    net.chance(sn.Integer(0, 2), name="k")(lambda: sn.Categorical([0.3, 0.3, 0.4]))
    net.chance(sn.Real(), name="draw")(FAMILIES[family])
    game = net.iterate(1)
    assert routes(game, route=route)["draw"].kind == route
    fast = sn.simulate(game, episodes=1000, route=route)
    assert len(replays) < 50
    assert_same(fast, sn.simulate(game, episodes=1000, route="interpreter"), 1e-12)


def _policies(game):
    watch, steal = game.domains["watch"], game.domains["steal"]
    random = np.random.default_rng(1)
    layers = [(random.normal(size=(a, b)), np.zeros(b)) for a, b in ((2, 9), (9, 2))]
    table = sn.TablePolicy(steal, [[0.2, 0.8], [1, 0]])
    return {
        "network": {"watch": NetworkPolicy(watch, Network.of(layers, np.full(2, 0.4), np.ones(2)))},
        "table": {"steal": table},
        "trembling": {"steal": sn.Trembling(steal, table, 0.3)},
        "mixture": {"steal": sn.Mixture(steal, [0.4, 0.6], [table, game.level0()["steal"]])},
        "function": {"watch": lambda noise: noise > 0.5, "thief": sn.Bernoulli(0.3)},
    }


@pytest.mark.parametrize("kind", ["network", "table", "trembling", "mixture", "function"])
def test_every_kind_of_policy_compiles_and_matches_the_interpreter(kind, replays):
    game = patrol().iterate(6)
    profile = _policies(game)[kind]
    fast = sn.simulate(game, profile, episodes=60)
    assert not replays and all(0 < fast[decision].mean() < 1 for decision in ("watch", "steal"))
    for route in ("table", "interpreter"):
        assert_same(fast, sn.simulate(game, profile, episodes=60, route=route), 1e-12)


def test_a_network_plays_alike_on_the_oldest_processor(monkeypatch):
    if "+sse2" not in native.processor()[1]:
        pytest.skip("the processor is not x86")
    game = patrol().iterate(6)
    expected = sn.simulate(game, _policies(game)["network"], episodes=60)
    monkeypatch.setattr(native, "processor", lambda: ("x86-64", "+sse2"))
    assert_same(expected, sn.simulate(game, _policies(game)["network"], episodes=60))


@pytest.mark.parametrize("trembles", [False, True])
def test_a_mixture_is_drawn_once_per_episode(trembles):
    game = patrol().iterate(20)
    domain = game.domains["steal"]
    policy = sn.Mixture(domain, [0.25, 0.75], [sn.TablePolicy(domain, [row, row]) for row in np.eye(2)])
    policy = sn.Trembling(domain, policy, 0.02) if trembles else policy
    shares = sn.simulate(game, {"steal": policy}, episodes=4000)["steal"].mean(axis=1)
    assert (abs(shares - 0.5) > 0.25).all()
    assert (shares > 0.5).mean() == pytest.approx(0.75, abs=0.03)


def test_a_shared_policy_serves_each_decision_with_its_own_observations():
    played = sn.simulate(auction(), {"bid": lambda value0: value0 / 2}, episodes=9)
    assert all((played[f"bid{k}"] == played[f"value{k}"] / 2).all() for k in range(3))


@pytest.mark.parametrize("route", ROUTES)
def test_legal_actions_bind_every_policy(route):
    game = pursuit()
    trembling = sn.Trembling(game.domains["flee"], game.level0()["flee"], 0.5)
    frame = sn.simulate(game, {"flee": trembling}, episodes=99, nodes=["prev_hare", "flee"], route=route).to_frame()
    at_edge = frame[[place[1] == 6 for place in frame.prev_hare]]
    assert set(at_edge.flee) == {"south", "east", "west"}
    with pytest.raises(sn.RunError, match="chose an action that is not legal: 'north' is not among"):
        sn.simulate(game, {"flee": "north"}, episodes=20, route=route)


def _failing(body, space, kind="deterministic"):
    net = sn.Net()
    net.deterministic(sn.Finite("early", "late"), name="phase")(lambda stage: "late" if stage == 20_000 else "early")
    getattr(net, kind)(space, name="victim")(body)
    return net.iterate(20_001)


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize(
    ("body", "space", "kind", "complaint"),
    [
        (lambda phase: 1 / (phase == "early"), sn.Real(), "deterministic", "raised ZeroDivisionError"),
        (lambda phase: 2 * (phase == "late"), sn.Real(0, 1), "deterministic", "outside its space: 2"),
        (lambda phase: math.nan if phase == "late" else 0, sn.Real(), "deterministic", "gave NaN"),
        (lambda phase: sn.Bernoulli(len(phase) % 5), BOOLEAN, "chance", "between 0 and 1"),
    ],
)
def test_an_error_names_the_node_the_episode_the_stage_and_the_parents(body, space, kind, complaint, route):
    with pytest.raises(sn.RunError) as caught:
        sn.simulate(_failing(body, space, kind), route=route)
    for part in ("test_engine.py:", "'victim'", complaint, "in episode 0, at stage 20000", "phase='late'"):
        assert part in str(caught.value)


@pytest.mark.parametrize("route", ROUTES)
def test_an_entry_that_raises_is_an_error_only_if_play_reaches_it(route):
    net = sn.Net()
    net.parameter("last", 2)
    net.stop(name="over")(lambda stage, last: stage == last)
    net.reward("ann", name="pay")(lambda stage: 6 // (3 - stage))
    net.chance(sn.Real(), name="draw")(lambda stage: sn.Normal(1 / (3 - stage)))
    game = net.iterate(9)
    assert sn.evaluate(game, episodes=40, route=route)["ann"].value == 2 + 3 + 6
    assert sn.simulate(game, route=route).lengths == [3]
    for name in ("pay", "draw"):
        with pytest.raises(sn.RunError, match="at stage 3"):
            sn.simulate(game.with_parameters(last=5), nodes=[name], route=route)


def test_a_table_follows_its_parameters_and_asks_python_once_per_entry(replays):
    net = sn.Net()
    net.parameter("word", "ab")
    net.reward("ann", name="pay")(lambda stage, word: len(f"{word}{stage}"))
    game = net.iterate(3)
    assert routes(game)["pay"].kind == "table"
    assert sn.evaluate(game, episodes=1)["ann"].value == sn.evaluate(game, episodes=999)["ann"].value == 9
    assert len(replays) == 3
    assert sn.evaluate(game.with_parameters(word="abc"))["ann"].value == 12


def test_a_failure_of_the_compiler_takes_a_slower_route(monkeypatch):
    expected = sn.simulate(queue(), episodes=9)
    monkeypatch.setattr(Translation, "compiled", lambda self: [][0])
    assert "the compiler failed with IndexError" in routes(queue())["waiting"].reason
    assert_same(expected, sn.simulate(queue(), episodes=9), 1e-12)


@pytest.mark.parametrize(
    "option", [{"episodes": 0}, {"episodes": 2.5}, {"threads": 0}, {"seed": 0.5}, {"route": "fast"}]
)
@pytest.mark.parametrize("run", [sn.evaluate, sn.simulate])
def test_bad_options_are_refused(run, option):
    with pytest.raises(sn.SemnetError, match=next(iter(option))):
        run(auction(), **option)


def test_a_record_that_is_too_large_is_refused():
    with pytest.raises(sn.SemnetError, match="use evaluate"):
        sn.simulate(queue(), episodes=10**9)


def test_the_memory_of_evaluate_is_flat():
    game = auction()
    sn.evaluate(game, episodes=1)

    def peak(episodes):
        tracemalloc.start()
        try:
            sn.evaluate(game, episodes=episodes, threads=1)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(10_000_000) < 1.2 * peak(1_000_000)


def test_a_long_chain():
    net = sn.Net()
    net.chance(sn.Real(), name="link0")(lambda: sn.Uniform(0, 1))
    for k in range(1, 2000):
        net.deterministic(sn.Real(), name=f"link{k}", parents=[f"link{k - 1}"])(lambda before: before + 1)
    played = sn.simulate(net.iterate(2), episodes=3, nodes=["link0", "link1999"])
    np.testing.assert_allclose(played["link1999"], played["link0"] + 1999)


def test_a_long_horizon():
    net = sn.Net()
    net.deterministic(sn.Integer(0), name="total", initial=0)(lambda prev_total, stage: prev_total + stage)
    net.reward("ann", name="pay")(lambda total: total % 2)
    game = net.iterate(10**6)
    assert sn.simulate(game)["total"][0, -1] == 10**6 * (10**6 - 1) // 2
    assert sn.evaluate(game, episodes=3)["ann"].value == 500_000


def test_the_page_on_the_engine_runs():
    scope = {}
    for block in re.findall(
        r"(?s)```python\n(.*?)```", (Path(__file__).parents[1] / "docs/engine.md").read_text("utf-8")
    ):
        exec(block, scope)
    assert len(scope["frame"]) == 300
