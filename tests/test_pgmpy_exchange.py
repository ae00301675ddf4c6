"""Networks pass to and from pgmpy with their probabilities intact."""

import json
import re
import sys
from pathlib import Path

import numpy as np
import pytest
from pgmpy.factors.discrete import TabularCPD
from pgmpy.inference import DBNInference, VariableElimination
from pgmpy.models import DiscreteBayesianNetwork
from pgmpy.readwrite import BIFReader

import semnet as sn
from semnet.games import centipede, grid, kuhn, tiger

CASES = Path(__file__).parent.parent.parent / "shared" / "cases" / "bn"
BIT = sn.Finite(0, 1)


def marginal(network, variable, evidence=None):
    factor = VariableElimination(network).query([variable], evidence, show_progress=False)
    return dict(zip(factor.state_names[variable], factor.values.tolist(), strict=True))


def umbrella(**changes):
    network = DiscreteBayesianNetwork([("rain", "forecast"), ("forecast", "take")])
    states = {"rain": ["yes", "no"], "forecast": ["wet", "dry"], "take": ["yes", "no"]}
    take = {"values": [[0.1, 0.6], [0.9, 0.4]], "state_names": states | {"forecast": ["dry", "wet"]}} | changes
    network.add_cpds(
        TabularCPD("rain", 2, [[0.3], [0.7]], state_names=states),
        TabularCPD("forecast", 2, [[0.8, 0.1], [0.2, 0.9]], ["rain"], [2], states),
        TabularCPD("take", 2, evidence=["forecast"], evidence_card=[2], **take),
    )
    return network


@pytest.mark.skipif(not CASES.exists(), reason="the outside cases are absent")
@pytest.mark.parametrize("file", ["asia.bif", "alarm.bif", "insurance.bif"])
def test_published_networks_keep_their_posteriors_both_ways(file):
    game = sn.from_pgmpy(BIFReader(str(CASES / file)).get_model()).iterate()
    back = sn.to_pgmpy(game)
    for case in json.loads((CASES / "expected.json").read_text())[file]:
        found = sn.posterior(game, None, case["target"], case["evidence"])
        assert found.status == "exact"
        assert dict(found) == pytest.approx(case["posterior"], abs=1e-6)
        assert marginal(back, case["target"], case["evidence"]) == pytest.approx(case["posterior"], abs=1e-6)


def test_a_chosen_node_becomes_a_decision_whose_cpd_is_level_0():
    net = sn.from_pgmpy(umbrella(), decisions={"take": "walker"})
    net.reward("walker", name="comfort")(lambda rain, take: float(rain == take))
    game = net.iterate()
    assert game.level0()["take"].probabilities(forecast="wet") == pytest.approx({"yes": 0.6, "no": 0.4})
    obedient = {"take": lambda forecast: "yes" if forecast == "wet" else "no"}
    assert sn.posterior(game, obedient, "comfort").mean == pytest.approx(0.3 * 0.8 + 0.7 * 0.9)
    with pytest.raises(sn.ModelError, match="'player' has no reward"):
        sn.from_pgmpy(umbrella(), ["take"]).iterate()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: sn.from_pgmpy(umbrella(), ["tak"]), "Did you mean 'take'"),
        (lambda: sn.from_pgmpy(umbrella(), names={"rain": "stage"}), "reserved"),
        (lambda: sn.from_pgmpy(umbrella(values=[[0.5, 0.5], [0.1, 0.5]])), "sum 1"),
        (lambda: sn.from_pgmpy(umbrella(state_names={})), "gives 'forecast' the states"),
        (lambda: sn.from_pgmpy(DiscreteBayesianNetwork([("a", "b")])), "'a' has no TabularCPD"),
        (lambda: sn.from_pgmpy("asia.bif"), "not a str"),
        (lambda: sn.to_pgmpy(grid.game()), "'p2' has a continuous"),
        (lambda: sn.to_pgmpy(tiger.game(horizon=30)), "cannot be a pgmpy network"),
    ],
)
def test_what_cannot_pass_is_refused_with_the_reason(call, message):
    with pytest.raises(sn.SemnetError, match=message):
        call()


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "pgmpy", None)
    with pytest.raises(sn.SemnetError, match=r"semnet\[pgmpy\]"):
        sn.to_pgmpy(tiger.game())


def mixed_game():
    """Fixed nodes, linked initial values, the stage, legal moves and a stop."""
    net = sn.Net()
    net.chance(BIT, name="kind", once=True, initial=0)(lambda: sn.Bernoulli(0.3))
    net.chance(BIT, name="z", initial=lambda kind: sn.Bernoulli(0.2 + 0.5 * kind))(
        lambda prev_z, a, kind, prev_kind: sn.Bernoulli(0.1 + 0.3 * prev_z + 0.2 * a + 0.1 * (kind + prev_kind))
    )
    net.decision("a", player="ann", actions=BIT, observes=["prev_z"], legal=lambda prev_z: [0, 1][: 1 + prev_z])
    net.reward("ann", name="pay")(lambda a, z, stage: a + z * stage)
    net.stop(name="end")(lambda a, z: a == z == 1)
    return net.iterate(3)


@pytest.mark.parametrize("make", [mixed_game, centipede.game, kuhn.game, lambda: tiger.game(horizon=2)])
def test_both_exports_give_the_rewards_of_simulation(make):
    game = make()
    unrolled, dynamic = sn.to_pgmpy(game), sn.to_pgmpy(game, dynamic=True)
    assert unrolled.check_model() and dynamic.check_model()
    repeated = DiscreteBayesianNetwork()
    for stage in range(game.horizon):
        for cpd in dynamic.get_cpds(time_slice=min(stage, 1)):
            own, *parents = names = [(name, at + max(stage - 1, 0)) for name, at in cpd.variables]
            states = {new: cpd.state_names[old] for new, old in zip(names, cpd.variables, strict=True)}
            repeated.add_node(own)
            repeated.add_edges_from((parent, own) for parent in parents)
            repeated.cpds.append(
                TabularCPD(own, len(states[own]), cpd.get_values(), parents, cpd.cardinality[1:], states)
            )
    player = game.players[0]
    simulated = sn.evaluate(game, episodes=100_000)[player]
    places = [(node.name, stage) for node in game.rewards_of(player) for stage in range(game.horizon)]
    totals = [
        sum(v * p for at in places for v, p in marginal(network, at[0] if plain else at).items() if v != "episode over")
        for network, plain in [(unrolled, game.horizon == 1), (repeated, False)]
    ]
    assert totals[0] == pytest.approx(totals[1])
    assert totals[0] == pytest.approx(simulated.value, abs=4 * simulated.stderr)


def test_pgmpy_filters_the_dynamic_network():
    net = sn.Net()
    net.chance(BIT, name="z", initial=sn.Bernoulli(0.5))(lambda prev_z: sn.Bernoulli(0.2 if prev_z else 0.3))
    net.chance(BIT, name="y")(lambda z: sn.Bernoulli(0.8 if z else 0.1))
    game, evidence = net.iterate(4), {("y", 0): 1, ("y", 1): 0, ("y", 2): 1}
    inference = DBNInference(sn.to_pgmpy(game, dynamic=True))
    assert inference.forward_inference([("z", 1)])["z", 1].values[0] == pytest.approx(0.725)
    theirs = inference.forward_inference([("z", 2)], evidence)["z", 2].values
    assert theirs == pytest.approx(np.array([*sn.posterior(game, None, ("z", 2), evidence).values()]))


def test_the_page_on_queries_runs():
    page, scope = Path(__file__).parent.parent / "docs" / "queries.md", {}
    for block in re.findall(r"(?s)```python\n(.*?)```", page.read_text(encoding="utf-8")):
        exec(block, scope)
    assert scope["game"].players == ("regulator",)
