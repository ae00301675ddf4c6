"""Cognitive hierarchy, logit responses, bounds, and ladders that converge or cycle."""

import math
from dataclasses import dataclass, replace

import numpy as np
import pytest
from random_games import exact, random_game
from solving_kit import Scripted, Search, by_chance, signal, undercut

import semnet as sn
from semnet.games import money_request, stackelberg, tiger
from semnet.policies import LogitNetworkPolicy
from semnet.policies.lookup import LookupPolicy
from semnet.solvers import CognitiveHierarchy, LevelK, PaperSarsa

BOTH = pytest.mark.parametrize(("method", "error"), [("exact", 1e-9), ("sarsa", 0.02)])


def softmax(values):
    return np.exp(values) / np.exp(values).sum()


def chances(policy, **observation):
    return list(policy.probabilities(**observation).values())


@BOTH
@pytest.mark.parametrize("precision", [None, 0.3])
def test_a_hierarchy_follows_its_definition(method, error, precision):
    asks = np.arange(11, 21)
    pay = asks[:, None] + 20 * (asks[:, None] == asks - 1)
    weights, levels = np.array([2**k / math.factorial(k) for k in range(3)]), [np.eye(10)[-1]]
    for k in (1, 2):
        values = pay @ (weights[:k] @ levels) / weights[:k].sum()
        levels.append(softmax(precision * values) if precision else np.eye(10)[values.argmax()])
    solution = sn.solve(money_request.game(), CognitiveHierarchy(2, level=2, method=method, precision=precision))
    for level, expected in enumerate(levels):
        assert chances(solution.policy("request1", level)) == pytest.approx(expected, abs=error)
    crowd = weights @ levels / weights.sum()
    assert chances(solution.population()["request2"]) == pytest.approx(crowd, abs=error)
    assert solution.population_values()["player1"].value == pytest.approx(crowd @ pay @ crowd, rel=error)
    assert "population" in str(solution)


@pytest.mark.parametrize("method", ["exact", "sarsa"])
def test_an_opponent_keeps_its_level_for_the_episode(method):
    """Level 0 always plays 0 and level 1 always 1, so level 2 guesses right at all stages but the first."""
    net = sn.Net()
    net.decision("show", player="bob", actions=sn.Integer(0, 1), initial=None)
    net.decision("guess", player="ann", actions=sn.Integer(0, 1), observes=["prev_show"])
    net.level0("show")(lambda: 0)
    net.reward("bob", name="fun")(lambda show: show)
    net.reward("ann", name="hits")(lambda show, guess: show == guess)
    solution = sn.solve(net.iterate(4), CognitiveHierarchy(shares=[1, 3, 1], method=method))
    assert solution.levels[-1]["value"] == pytest.approx(3.75)


def test_shares_of_levels():
    assert CognitiveHierarchy(shares={0: 1, 2: 3}).population() == (0.25, 0, 0.75)
    assert CognitiveHierarchy(shares=np.array([0, 1, 1, 0])).belief(0) == (1,)
    assert CognitiveHierarchy(0).population() == (1,)
    assert [replace(CognitiveHierarchy(), tau=tau).height for tau in (0.5, 1.5, 3)] == [4, 6, 10]


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: sn.solve(undercut(), CognitiveHierarchy()), "Give the mean level tau"),
        (lambda: CognitiveHierarchy(-1), "tau is the mean level"),
        (lambda: CognitiveHierarchy(math.nan), "tau is the mean level"),
        (lambda: CognitiveHierarchy([0.5, 0.5]), "as shares="),
        (lambda: CognitiveHierarchy(1, shares=[1]), "not both"),
        (lambda: CognitiveHierarchy(shares=[0, 0]), "needs a weight"),
        (lambda: CognitiveHierarchy(shares={-1: 1}), "needs a weight"),
        (lambda: sn.solve(undercut(), CognitiveHierarchy(shares=[0, 0, 1], level=1)), "no weight to the levels 0 to 1"),
        (lambda: CognitiveHierarchy(1, level=1.5), "whole number"),
        (lambda: LevelK(10**9), "at most 1,000 levels"),
        (lambda: LevelK(1, precision=-1), "finite number of 0 or more"),
        (lambda: LevelK(1, precision=math.inf), "finite number of 0 or more"),
        (lambda: sn.solve(undercut(), LevelK(1, precision=1, method=Search())), "no logit response"),
        (lambda: sn.solve(undercut(), LevelK(1, precision=1, method=PaperSarsa())), "no logit response|PyTorch"),
    ],
)
def test_bad_ladders(mistake, message):
    with pytest.raises(sn.SolverError, match=message):
        mistake()


def test_level_k_has_no_population():
    with pytest.raises(sn.ModelError, match="no shares of levels"):
        sn.solve(undercut(), LevelK(0)).population()


@BOTH
def test_later_play_follows_the_logit_policy_discounted_from_this_stage(method, error):
    net = sn.Net()
    net.decision("wait", player="me", actions=sn.Finite(False, True), observes=["stage"])
    net.stop(name="sold", parents=["wait"])(lambda wait: not wait)
    net.reward("me", name="price")(lambda wait, stage: (1 + stage) * (not wait))
    policy, later = sn.solve(net.iterate(3, discount=0.6), LevelK(1, precision=1.5, method=method)).policy("wait"), 0
    for stage in (2, 1, 0):
        values = np.array([1 + stage, 0.6 * later])
        assert chances(policy, stage=stage) == pytest.approx(softmax(1.5 * values), abs=error)
        later = softmax(1.5 * values) @ values


@pytest.mark.parametrize("seed", range(3))
def test_the_learned_logit_response_of_a_forgetful_player_is_the_exact_one(seed):
    game = random_game(seed)
    truth, learned = (sn.solve(game, LevelK(1, precision=1, method=name)).profile() for name in ("exact", "sarsa"))
    for player in game.players:
        assert exact(game, learned, player) == pytest.approx(exact(game, truth, player), abs=0.03)


def guessing(unit=1):
    net = sn.Net("guessing")
    net.chance(sn.Real(), name="x")(lambda: sn.Normal(0, 1))
    net.decision("a", player="me", actions=sn.Integer(0, 2), observes=["x"], legal=lambda x: [0, 1, 2 * (x > 0)])
    net.reward("me", name="pay")(lambda x, a: unit * (a * x - a * a / 4))
    return net.iterate()


@pytest.mark.parametrize("unit", [1, 1000])
def test_a_logit_network_works_in_units_of_reward_and_is_stored(unit, tmp_path):
    game = guessing(unit)
    solution = sn.solve(game, LevelK(1, precision=2 / unit))
    solution.save(tmp_path / "logit.semnet")
    policy = sn.load(tmp_path / "logit.semnet", game).policy("a")
    assert isinstance(policy, LogitNetworkPolicy)
    for x in (-1, -0.3, 0.5, 1.2):
        a = np.arange(3 if x > 0 else 2)
        assert chances(policy, x=x) == chances(solution.policy("a"), x=x)
        assert chances(policy, x=x)[: len(a)] == pytest.approx(softmax(2 * (a * x - a * a / 4)), abs=0.025)


def test_a_bound_reaches_the_levels_and_the_notes():
    class Bounded(Scripted):
        def respond(self, task):
            return replace(super().respond(task), quality="local optimum", upper_bound=2.5)

    solution = sn.solve(signal(), LevelK(1, method=Bounded(by_chance)))
    assert [row["upper_bound"] for row in solution.levels] == [None, 2.5]
    assert "Level 1 of ann: no response earns more than 2.5" in str(solution)


def test_exact_values_print_without_an_error():
    text = str(sn.solve(stackelberg.game(), LevelK(1)))
    assert "8.33333" in text
    assert "±" not in text


@pytest.mark.parametrize("method", ["exact", "sarsa"])
def test_a_cycle_is_reported_once_it_has_come_round(method):
    open_ended, solution = (sn.solve(undercut(policy="ask"), LevelK(level, method=method)) for level in (4, 6))
    assert (open_ended.converged, open_ended.cycle) == (False, None)
    assert (solution.converged, solution.cycle) == (False, (0, 1, 2, 3, 4))
    assert "cycles with period 5: level 5 plays as level 0 does" in str(solution)


def test_networks_converge_and_the_report_survives_a_file(tmp_path):
    solution = sn.solve(guessing(), LevelK(2))
    solution.save(tmp_path / "ladder.semnet")
    assert sn.load(tmp_path / "ladder.semnet", solution.game).repetition == solution.repetition == (1, 1)
    assert (solution.converged, solution.cycle) == (True, None)
    assert "converges: the levels 1 to 2 play alike" in str(solution)


def test_lookups_converge():
    solution = sn.solve(tiger.game(6), LevelK(2))
    assert isinstance(solution.policy("act"), LookupPolicy)
    assert solution.repetition == (1, 1)


def test_equal_values_are_not_convergence():
    solution = sn.solve(signal(prize=0.0), LevelK(3, method=Scripted(by_chance)))
    assert {row["value"] for row in solution.levels} == {0}
    assert solution.repetition is None


@pytest.mark.parametrize(("gains", "expected"), [((1, 2, 2), (2, 1)), ((1, 2, 1), (1, 2)), ((1, 2, 2.5), None)])
def test_policies_with_real_actions_are_compared_too(gains, expected):
    @dataclass(frozen=True, eq=False)
    class Linear(sn.Policy):
        gain: float

        def distribution(self, observation, legal):
            return self.gain * observation[0]

    net, coming = sn.Net(), iter(gains)
    net.chance(sn.Real(), name="x")(lambda: sn.Normal(0, 1e-6))
    net.decision("u", player="me", actions=sn.Real(), observes=["x"])
    net.level0("u")(lambda: 0.0)
    net.reward("me", name="pay")(lambda u: -u * u)
    method = Scripted(lambda task: {"u": Linear(task.game.domains["u"], next(coming))})
    assert sn.solve(net.iterate(), LevelK(3, method=method)).repetition == expected
