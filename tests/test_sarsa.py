"""The default learner, on games whose best values are known."""

import learning_games
import numpy as np
import pytest

import semnet as sn
from semnet.compiler.regression import BATCH, Forward, Regression
from semnet.games import grid
from semnet.policies import Network, NetworkPolicy, TablePolicy
from semnet.solvers import LevelK, Sarsa
from semnet.solvers.sarsa.learner import Learner
from semnet.solvers.sarsa.rollouts import Exploration, Preference
from semnet.solvers.sarsa.schedule import Schedule
from semnet.solving.method import Task


def respond(game, player="me", seed=0, threads=2, **settings):
    return Sarsa(**settings).respond(Task(game, player, game.level0(), seed, threads))


def value(game, profile, player="me"):
    return sn.evaluate(game, profile, episodes=max(2000, 2_000_000 // game.horizon))[player].value


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("lock", TablePolicy),
        ("tiger", TablePolicy),
        ("matching", TablePolicy),
        ("selling", NetworkPolicy),
        ("saving", NetworkPolicy),
        ("pole", NetworkPolicy),
        ("detection", NetworkPolicy),
        ("regulator", NetworkPolicy),
    ],
)
def test_it_reaches_the_known_optimum(name, kind):
    game, best = getattr(learning_games, name)()
    response, start = respond(game), value(game, None)
    assert response.quality == "learned"
    assert all(isinstance(policy, kind) for policy in response.policies.values())
    assert (value(game, response.policies) - start) / (best - start) > 0.97


def test_it_finds_a_goal_that_random_play_never_reaches():
    game, _ = learning_games.hill()
    assert value(game, None) == -200
    assert value(game, respond(game, max_stages=2e7).policies) > -110


def test_it_keeps_to_legal_actions():
    game, best = learning_games.inventory(horizon=6, room=8)
    policies, start = respond(game).policies, value(game, None)
    assert (value(game, policies) - start) / (best - start) > 0.97
    assert policies["order"].probabilities(prev_stock=8, stage=3)[0] == 1


@pytest.mark.parametrize(("unit", "discount"), [(1e-6, 1.0), (1e9, 1.0), (1.0, 0.7)])
def test_units_and_discounting_need_no_setting(unit, discount):
    game, best = learning_games.selling(unit=unit, discount=discount)
    assert value(game, respond(game).policies) == pytest.approx(best, rel=0.005)


@pytest.mark.parametrize("seed", range(3))
def test_both_players_of_the_grid_game_reach_99_percent(seed):
    game = grid.game()
    solution = sn.solve(game, LevelK(1, method=Sarsa()), seed=seed)
    for player, start, best in [("defender", -96.4836, -8.8691), ("attacker", 13.5838, 50.0)]:
        assert (value(game, solution.profile(**{player: 1}), player) - start) / (best - start) >= 0.99


@pytest.mark.parametrize("seed", range(4))
def test_it_leaves_a_cycle_of_play_for_a_better_one_that_it_rarely_meets(seed):
    # The lesser optima are -69.3 and 50. The best values are those of dynamic programs that do not see the stage.
    game = grid.game(p3=2.0)
    solution = sn.solve(game, LevelK(1, method=Sarsa()), seed=seed)
    for player, best in [("defender", -56.7), ("attacker", 61.1)]:
        assert value(game, solution.profile(**{player: 1}), player) == pytest.approx(best, abs=0.4)


def test_quiet_rounds_roam_far_and_the_last_one_polishes():
    game, _ = learning_games.selling()
    with Learner(Task(game, "me", game.level0()), 0.01) as learner:
        schedule, roaming = Schedule(game, learner, Exploration(0.1, 0.01)), []
        for improving in (True, False, False, True, False, False):
            schedule.advance(improving=improving, unsteady=False, lost=False, price=1)
            roaming.append(schedule.effort().exploration.roaming)
    assert roaming == [0.88, 1, 0.1, 0.1, 1, 0.1]


@pytest.mark.parametrize("seed", [4, 23, 29])
def test_a_policy_that_fails_against_a_rare_attacker_does_not_replace_the_best(seed):
    # A few episodes without an attack favour a policy that is worth -42, and level 0 is worth -44.8.
    game = grid.game(p3=1.4, q3_max=1.4, presence=0.1)
    response = Sarsa().respond(Task(game, "defender", game.level0(), seed))
    assert value(game, response.policies, "defender") == pytest.approx(-35.4, abs=0.5)


def test_rare_observations_are_preferred_whatever_their_position():
    observations = np.repeat([[0, 1, 0]], [490, 20, 490], axis=1)
    preference = Preference("any", lambda seen: np.bincount(seen[0])[seen[0]], 4)
    kept = preference.kept(observations, np.random.default_rng(0))
    assert np.bincount(observations[0, kept]).tolist() == [230, 20]
    assert kept.mean() == pytest.approx(500, abs=50)


def test_neighbours_in_a_table_share_their_evidence():
    game, best = learning_games.inventory()
    policies, start = respond(game, max_stages=4e5).policies, value(game, None)
    assert isinstance(policies["order"], TablePolicy)
    assert (value(game, policies) - start) / (best - start) > 0.96


def test_a_table_along_a_scale_still_learns_rough_values_and_shares_ties():
    net = sn.Net("rough")
    net.chance(sn.Integer(0, 299), name="x")(lambda: sn.Categorical([1 / 300] * 300))
    net.decision("guess", player="me", actions=sn.Integer(0, 3), observes=["x"])
    net.reward("me", name="pay")(lambda x, guess: min(guess, 2) == x * x % 17 % 3)
    table = respond(net.iterate(1)).policies["guess"].table
    answers = np.array([[1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 0.5, 0.5]])
    assert np.array_equal(table, answers[np.arange(300) ** 2 % 17 % 3])


def test_the_grid_game_shows_the_three_behaviours_of_the_paper():
    game = grid.game()
    solution = sn.solve(game, LevelK(1, method=Sarsa()))
    naive, defended, attacked = (
        sn.simulate(game, solution.profile(defender=d, attacker=a), episodes=50) for d, a in [(0, 0), (1, 0), (0, 1)]
    )
    assert (naive["V2"].min(axis=1) < 0.93).all()
    assert (defended["V1"] > 1).all()
    assert not defended["damage"].any()
    assert (np.diff(attacked["m"]) != 0).mean() > 0.95
    assert (abs(attacked["V2"] - 1) > 0.05).mean() == pytest.approx(0.5, abs=0.01)


def test_the_answer_does_not_depend_on_threads():
    game, _ = learning_games.detection(3)
    one, two = (respond(game, threads=threads).policies["guess"].network.weights for threads in (1, 2))
    assert np.array_equal(one, two)


@pytest.mark.parametrize("name", ["selling", "lock", "inventory"])
def test_a_response_neither_depends_on_earlier_ones_nor_changes_them(name):
    def numbers(response):
        (policy,) = response.policies.values()
        if isinstance(policy, TablePolicy):
            return policy.table.tolist()
        return np.concatenate([policy.network.weights, policy.network.shift, policy.network.scale]).tolist()

    used, unused = (getattr(learning_games, name)()[0] for _ in range(2))
    earlier = respond(used, seed=1, max_stages=1e5)
    before = numbers(earlier)
    assert numbers(respond(used, max_stages=1e5)) == numbers(respond(unused, max_stages=1e5))
    assert numbers(earlier) == before


def test_two_responses_of_one_player_can_be_under_way_at_once():
    game, _ = learning_games.selling()
    alone = respond(game, max_stages=5e4).policies["sell"].network.weights
    task = Task(game, "me", game.level0(), watch=lambda *_: respond(game, seed=1, max_stages=1))
    assert np.array_equal(Sarsa(max_stages=5e4).respond(task).policies["sell"].network.weights, alone)


def test_a_kept_stage_follows_a_change_of_belief_or_precision():
    net = sn.Net("copying")
    net.decision("lead", player="rival", actions=sn.Finite(0, 1))
    net.decision("follow", player="me", actions=sn.Finite(0, 1), observes=["noise"])
    net.chance(sn.Real(), name="noise")(lambda: sn.Normal(0, 1))
    net.reward("me", name="pay")(lambda lead, follow: lead == follow)
    net.reward("rival", name="nothing")(lambda lead: 0.0)
    game = net.iterate(1)
    for lead, precision, mean in [(0, None, 0), (1, None, 1), (1, np.log(3), 0.75), (0, None, 0)]:
        believed = game.level0() | {"lead": TablePolicy(game.domains["lead"], np.eye(2)[[lead]])}
        response = Sarsa().respond(Task(game, "me", believed, precision=precision))
        assert response.policies["follow"].mean(noise=0.0) == pytest.approx(mean, abs=0.02)


def entry_game():
    net = sn.Net("entry")
    net.decision("enter", player="rival", actions=sn.Finite(False, True))
    net.level0("enter")(lambda: False)
    net.decision("answer", player="me", actions=sn.Finite("fight", "share", "share too"), observes=["enter"])
    net.reward("me", name="profit")(lambda enter, answer: (answer != "fight") if enter else 2 + (answer == "fight"))
    net.reward("rival", name="takings")(lambda enter: float(enter))
    return net.iterate(1)


def test_it_answers_off_the_believed_path_and_shares_ties():
    policy = respond(entry_game()).policies["answer"]
    assert policy.probabilities(enter=False) == {"fight": 1, "share": 0, "share too": 0}
    assert policy.probabilities(enter=True) == {"fight": 0, "share": 0.5, "share too": 0.5}
    assert (policy.is_off_path(enter=False), policy.is_off_path(enter=True)) == (False, True)


def test_decisions_that_share_a_policy_learn_one():
    net = sn.Net("twins")
    for name in ("a", "b"):
        net.chance(sn.Real(), name=f"cue_{name}")(lambda: sn.Normal(0, 1))
        net.decision(name, player="me", actions=sn.Finite(0, 1), observes=[f"cue_{name}"], policy="rule")
    net.reward("me", name="pay")(lambda a, b, cue_a, cue_b: a * (cue_a - 1) + b * (cue_b + 1))
    policies = respond(net.iterate(1)).policies
    assert policies["a"].network is policies["b"].network
    assert [policies["b"].mean(cue_b=cue) for cue in (-0.3, 0.3)] == [0, 1]


def test_it_keeps_a_starting_policy_that_it_cannot_match():
    net = sn.Net("parity")
    net.chance(sn.Real(), name="x")(lambda: sn.Uniform(0, 1000))
    net.decision("guess", player="me", actions=sn.Finite(0, 1), observes=["x"])
    net.level0("guess")(lambda x: int(x) % 2)
    net.reward("me", name="pay")(lambda x, guess: guess == int(x) % 2)
    game = net.iterate(1)
    assert value(game, respond(game, max_stages=1e6).policies) == 1


def test_a_spent_budget_is_reported():
    response = respond(grid.game(), "defender", max_stages=1000)
    assert (response.quality, len(response.curve)) == ("not converged", 1)


def test_it_learns_through_the_interpreter():
    net = sn.Net("words")
    net.chance(sn.Real(0, 1), name="x")(lambda: sn.Uniform(0, 1))
    net.decision("guess", player="me", actions=sn.Finite("0", "1"), observes=["x"])
    net.reward("me", name="pay")(lambda x, guess: f"{x:.0f}" == guess)
    game = net.iterate(1)
    assert sn.evaluate(game, respond(game, max_stages=1e5).policies, episodes=5000)["me"].value > 0.98


def test_bad_settings_and_continuous_actions_are_refused():
    with pytest.raises(sn.SolverError, match="epsilon must be a number from 0 to 1"):
        Sarsa(epsilon=2)
    net = sn.Net("wide")
    net.decision("amount", player="me", actions=sn.Integer(0, 10**6))
    net.reward("me", name="pay")(lambda amount: amount)
    with pytest.raises(sn.SolverError, match="at most 1,024 actions"):
        sn.solve(net.iterate(1), LevelK(1, method=Sarsa()))


@pytest.mark.parametrize("centred", [False, True])
def test_the_compiled_training_step_matches_torch(centred):
    torch = pytest.importorskip("torch")
    rng, sizes, outputs = np.random.default_rng(0), (5, 32, 16, 32), 19
    layers = [(rng.normal(0, 0.3, sizes[k : k + 2]), rng.normal(0, 0.3, sizes[k + 1])) for k in range(3)]
    network = Network.of(layers, np.zeros(5), np.ones(5))
    x, y, w = (rng.random((2 * BATCH, width), dtype=np.float32) for width in (5, 32, 32))
    w[:, outputs:] = 0
    parts = [torch.tensor(part, requires_grad=True) for layer in network.layers for part in layer]
    adam = torch.optim.Adam(parts, lr=0.01, betas=(0.9, 0.99))
    for step, start in enumerate((0, 7, BATCH), start=1):
        adam.param_groups[0]["eps"] = 1e-6 / (1 - 0.99**step) ** 0.5  # Ours is added before the bias correction.
        signal, target, weight = (torch.from_numpy(array[start : start + BATCH]) for array in (x, y, w))
        for depth in range(3):
            signal = (signal.relu() if depth else signal) @ parts[2 * depth] + parts[2 * depth + 1]
        error = signal - target
        error = error - centred * (weight * error).sum(1, keepdim=True) / weight.sum(1, keepdim=True)
        adam.zero_grad()
        (weight * error**2 / 2).sum().backward()
        adam.step()
    Regression(sizes, outputs, centred, network.weights).run(x, y, w, np.array([0, 7, BATCH]), np.full(3, 0.01))
    expected = np.concatenate([part.detach().numpy().ravel() for part in parts])
    assert network.weights == pytest.approx(expected, abs=2e-5)
    np.testing.assert_allclose(Forward(network)(x.T).T, network(x), atol=1e-4)
