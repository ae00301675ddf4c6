"""The paper's learner: its update, its schedule, and its answers on small games."""

import subprocess
import sys

import numpy as np
import pytest
import torch
from solving_kit import signal, undercut

import semnet as sn
from semnet.solvers import LevelK, PaperSarsa
from semnet.solvers.experience import experience, nodes_needed
from semnet.solvers.q_function import sarsa_targets
from semnet.solving.choice import method_named

QUICK = PaperSarsa(epochs=20, episodes=256, hidden=(16,), learning_rate=0.03, batch_size=64)


def test_targets_use_the_next_action_and_stop_with_the_episode():
    rewards, chosen = np.array([1.0, 2.0, 3.0, 4.0]), np.array([10.0, 20.0, 30.0, 40.0])
    assert sarsa_targets(rewards, chosen, np.array([True, True, False, False]), 0.5).tolist() == [11, 17, 3, 4]


def test_epsilon_is_high_then_falls_linearly_then_stays():
    schedule = [PaperSarsa(epochs=10, initial_epsilon=0.9, segments=(0.2, 0.6)).exploration(k) for k in range(10)]
    assert schedule == pytest.approx([0.9, 0.9, 0.9, 0.7, 0.5, 0.3, 0.1, 0.1, 0.1, 0.1])


def test_it_learns_to_read_a_signal_and_keeps_a_curve():
    rung = sn.solve(signal(states=("a", "b", "c"), actions=(7, 8, 9)), LevelK(1, method=QUICK)).rung("ann")
    assert [rung.policies["act"].mean(state=state) for state in "abc"] == [7, 8, 9]
    assert (rung.method, rung.quality, len(rung.curve), rung.curve[-1].value) == ("paper-sarsa", "learned", 20, 2)


def test_it_is_on_policy():
    """The ledge pays most if walked with care, but not to one who goes on exploring."""
    net = sn.Net()
    net.decision("step", player="ann", actions=sn.Integer(0, 1), observes=["stage", "prev_step"], initial=0)
    net.reward("ann", name="pay")(lambda stage, prev_step, step: stage * prev_step * (1 if step else -9))

    def takes_the_ledge(epsilon):
        method = PaperSarsa(epochs=40, episodes=512, hidden=(16,), learning_rate=0.02, epsilon=epsilon)
        return sn.solve(net.iterate(2), LevelK(1, method=method)).policy("step").mean(stage=0, prev_step=0)

    assert (takes_the_ledge(0.02), takes_the_ledge(0.7)) == (1, 0)


def test_several_decisions_with_legal_actions_and_a_stop():
    net = sn.Net()
    net.decision(
        "stake", player="ann", actions=sn.Integer(0, 3), observes="stage", legal=lambda stage: range(stage + 1)
    )
    net.decision("leave", player="ann", actions=sn.Finite(False, True), observes="stage")
    net.reward("ann", name="pay")(lambda stage, stake: stake + 1 if stage < 2 else -10)
    net.stop(lambda leave: leave, name="over")
    method = PaperSarsa(epochs=40, episodes=512, hidden=(32,), learning_rate=0.02)
    assert sn.solve(net.iterate(3), LevelK(1, method=method)).levels[1]["value"] == 3


def test_experience_pools_shared_decisions_whose_labels_differ_in_order():
    net = sn.Net()
    net.parameter("left", 10)
    net.parameter("right", 20)
    net.deterministic(sn.Finite("x", "y"), name="one")(lambda: "y")
    net.deterministic(sn.Finite("y", "x"), name="two")(lambda: "y")
    net.decision("a", player="ann", actions=sn.Finite("p", "q"), observes=["one", "left"], policy="both")
    net.decision("b", player="ann", actions=sn.Finite("q", "p"), observes=["two", "right"], policy="both")
    net.reward("ann", name="pay")(lambda stage: stage + 1)
    net.stop(lambda stage: stage == 1, name="over")
    game = net.iterate(5)
    played = sn.simulate(game, {"both": "q"}, nodes=nodes_needed(game, "ann"))
    steps = experience(played, list(game.domains.values()))
    assert steps.inputs.tolist() == [[1, 0], [1, 0], [1, 1], [1, 1]]
    assert (steps.actions.tolist(), steps.rewards.tolist()) == ([1] * 4, [1, 2, 1, 2])
    assert steps.continues.tolist() == [True, False] * 2


def test_a_seed_fixes_the_result_and_torch_is_left_alone():
    def solve(**options):
        solution = sn.solve(undercut(), LevelK(1, method=QUICK), **options)
        assert [policy.mean() for policy in solution.profile().values()] == [3, 3]
        return [policy.network.weights.tobytes() for policy in solution.profile().values()]

    before = torch.get_rng_state(), torch.get_num_threads()
    assert solve(threads=1) == solve(threads=2) != solve(seed=1)
    assert torch.equal(before[0], torch.get_rng_state())
    assert before[1] == torch.get_num_threads()


def test_it_is_installed_but_never_chosen_and_loads_torch_late():
    assert method_named("paper-sarsa") == PaperSarsa()
    assert not PaperSarsa.automatic
    program = "import sys, semnet.solvers as s; s.LevelK(1, method=s.PaperSarsa()); print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "False"


def test_a_missing_torch_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(sn.SolverError, match=r"semnet\[torch\]"):
        sn.solve(signal(), LevelK(1, method=QUICK))


def test_real_actions_are_refused():
    net = sn.Net()
    net.decision("bid", player="ann", actions=sn.Real(0, 1))
    net.reward("ann", name="pay")(lambda bid: bid)
    with pytest.raises(sn.SolverError, match=r"'bid' has Real\(0, 1\)"):
        sn.solve(net.iterate(), LevelK(1, method=QUICK))


@pytest.mark.parametrize(
    "settings",
    [{"epochs": 0}, {"episodes": 1.5}, {"epsilon": 2}, {"segments": (0.6, 0.2)}, {"hidden": 8}, {"learning_rate": -1}],
)
def test_bad_settings_are_named(settings):
    with pytest.raises(sn.SolverError, match=next(iter(settings))):
        PaperSarsa(**settings)
