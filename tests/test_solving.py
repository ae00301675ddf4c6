"""Ladders, the choice of a method, threads, progress and what a solution shows."""

import io
import os
import signal as signals
import sys
import threading
import time
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import pytest
from solving_kit import Scripted, Search, asks, by_chance, pure, signal, undercut

import semnet as sn
from semnet.solvers import LevelK
from semnet.solvers.ladder import Ladder
from semnet.solving import choice
from semnet.solving.method import Assessment, Point
from semnet.solving.tables import with_error

POINT = Point(1000, 0.1, -8.912, 0.012)


@pytest.fixture(scope="module")
def duel():
    return sn.solve(undercut(), LevelK(2, method=Search()))


def test_each_level_responds_to_the_one_below(duel):
    assert asks(duel, "ann") == asks(duel, "bob") == [4, 3, 2]
    assert [(r["player"], r["level"], r["value"], r["quality"]) for r in duel.levels] == [
        (player, level, value, quality)
        for level, value, quality in [(0, 4, "declared"), (1, 13, "optimal"), (2, 12, "optimal")]
        for player in ("ann", "bob")
    ]
    assert all({"stderr", "status"} <= set(record) for record in duel.levels)
    assert duel.rung("ann", 1).curve[-1].value == 13


def test_later_players_in_an_order_face_the_same_level():
    declared = undercut(order=["bob", "ann"])
    in_turn = sn.solve(declared, LevelK(2, method=Search()))
    assert (asks(in_turn, "bob"), asks(in_turn, "ann")) == ([4, 3, 1], [4, 2, 0])
    assert [record["value"] for record in in_turn.levels] == [4, 4, 12, 13, 10, 11]
    assert asks(sn.solve(declared, LevelK(1, method=Search(), order=["ann", "bob"])), "bob") == [4, 2]
    assert asks(sn.solve(declared, LevelK(1, method=Search(), order=())), "ann") == [4, 3]


@pytest.mark.parametrize("order", [None, ("cat", "ann", "bob")])
def test_sharing_a_policy_is_not_collusion(order):
    method = Scripted(lambda task: Search().respond(task).policies)
    solution = sn.solve(undercut(("ann", "bob", "cat"), policy="ask"), LevelK(2, method=method, order=order))
    assert [asks(solution, player) for player in solution.players] == [[4, 3, 2]] * 3
    assert len(method.tasks) == 2
    assert [record["value"] for record in solution.levels] == [4] * 3 + [13] * 3 + [12] * 3
    assert solution.policy("ask").mean() == 2
    assert solution.rung("bob").shared_from == ("cat" if order else "ann")


def test_a_player_who_shares_one_policy_fits_its_others_to_the_shared_result():
    net = sn.Net()
    bit = sn.Integer(0, 1)
    net.decision("first", player="ann", actions=bit, policy="side")
    net.decision("second", player="bob", actions=bit, policy="side")
    net.decision("extra", player="bob", actions=bit)
    net.level0("side")(lambda: 0)
    net.reward("ann", name="a")(lambda first: first)
    net.reward("bob", name="b")(lambda second, extra: (second == extra) - 5 * second)
    solution = sn.solve(net.iterate(), LevelK(1, method=Search()))
    assert [solution.policy(name).mean() for name in ("first", "second", "extra")] == [1, 1, 1]
    assert solution.levels[-1]["value"] == -4


def test_another_ladder_responds_to_a_mixture_of_levels():
    @dataclass(frozen=True)
    class Even(Ladder):
        name = "even"

        def belief(self, highest):
            return (1 / (highest + 1),) * (highest + 1)

    solution = sn.solve(undercut(), Even(2, method=Search(episodes=4000)))
    assert asks(solution, "ann") == [4, 3, 3]
    top = solution.levels[-1]
    assert (top["value"], top["status"]) == (pytest.approx(8, abs=1e-12), "exact")


def test_profiles_by_level(duel):
    def played(profile):
        return [profile[name].mean() for name in ("ann_asks", "bob_asks")]

    assert played(duel.profile(ann=1, bob=2)) == [3, 2]
    assert played(duel.profile(bob=2)) == [4, 2]
    assert played(duel.profile(1, bob=2)) == [3, 2]
    assert played(duel.profile()) == [2, 2]
    assert played(duel.profile(ann=1, epsilon=0.5)) == pytest.approx([2.5, 4])
    assert duel.policy("ann_asks", level=1, epsilon=0.1).probabilities()[3] == pytest.approx(0.92)
    assert sn.evaluate(duel.game, duel.profile(ann=2, bob=1)) == duel.values(ann=2, bob=1)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda s: s.policy("ann_ask"), "Did you mean 'ann_asks'"),
        (lambda s: s.policy("ann_asks", level=3), "levels 0 to 2, not 3"),
        (lambda s: s.policy("ann_asks", epsilon=2), "epsilon is a probability"),
        (lambda s: s.profile(anne=1), "Did you mean 'ann'"),
        (lambda s: s.profile(ann=-1), "levels 0 to 2, not -1"),
        (lambda s: s.profile(ann=[1]), "levels 0 to 2"),
    ],
)
def test_bad_questions_to_a_solution(duel, mistake, message):
    with pytest.raises(sn.ModelError, match=message):
        mistake(duel)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: LevelK(-1), "whole number of 0 or more"),
        (lambda: LevelK(1.5), "whole number"),
        (lambda: LevelK(1, method=Search), "needs a method"),
        (lambda: LevelK(1, order="ann"), "list of players"),
        (lambda: sn.solve(undercut(), LevelK(1, order=["ann"])), "each of ann, bob once"),
        (lambda: sn.solve(undercut(), LevelK(1, method="sarza")), "Did you mean 'sarsa'"),
        (lambda: sn.solve(undercut(), LevelK), "needs a concept"),
        (lambda: sn.solve(sn.Net(), LevelK(1)), "net.iterate"),
        (lambda: sn.solve(undercut(), LevelK(1), seed="a"), "seed must be a whole number"),
        (lambda: sn.solve(undercut(), LevelK(1), threads=0), "threads must be"),
        (
            lambda: sn.solve(signal(), LevelK(1, method=Scripted(lambda task: {}))),
            "Level 1 of 'ann'.*no policy for act",
        ),
    ],
)
def test_bad_requests_to_solve(mistake, message):
    with pytest.raises(sn.SolverError, match=message):
        mistake()


def test_the_table_of_two_players(duel):
    assert str(duel).split("\n\n")[1].splitlines() == [
        "ann",
        "            v bob 0   v bob 1   v bob 2",
        "  level 0         4         4         4",
        "  level 1        13         3         3",
        "  level 2         2        12         2",
    ]
    assert str(duel).endswith("Level 1, 2 of ann, bob: optimal, by search: it was asked for")


def test_the_table_of_one_player_has_standard_errors():
    net = sn.Net("coin")
    net.chance(sn.Real(), name="luck")(lambda: sn.Normal(0, 1))
    net.decision("safe", player="ann", actions=sn.Finite(False, True))
    net.reward("ann", name="pay")(lambda safe, luck: 1 if safe else luck)
    solution = sn.solve(net.iterate(2), LevelK(1, method=Search()))
    random, best = solution.table
    assert (best["level"], best["others"], best["value"]) == (1, None, 2)
    assert with_error(random["value"], random["stderr"]) in str(solution)
    assert " ± 0.0" in str(solution)


def test_a_crowd_that_shares_a_policy_gets_one_table():
    solution = sn.solve(undercut([f"p{k}" for k in range(9)], policy="ask"), LevelK(1, method=Search()))
    assert [(r["player"], r["value"]) for r in solution.table] == [("p0", value) for value in (4, 4, 13, 3)]
    assert "v others 1" in str(solution)


def test_a_player_who_is_only_rewarded_has_values_but_no_levels():
    solution = sn.solve(undercut(bystander=True), LevelK(1, method=Search()))
    assert {record["player"] for record in solution.levels} == {"ann", "bob"}
    assert [(r["level"], r["value"]) for r in solution.table if r["player"] == "treasury"] == [(None, -4), (None, -3)]
    with pytest.raises(sn.ModelError, match="makes no decisions"):
        solution.profile(treasury=1)


def test_names_stay_text_in_a_notebook():
    page = sn.solve(undercut(("<b>ann", "bob")), LevelK(0))._repr_html_()
    assert "<caption>&lt;b&gt;ann</caption>" in page
    assert "<b>" not in page


def test_values_are_computed_on_demand_and_once():
    solution = sn.solve(undercut(), LevelK(1, method=Scripted(by_chance)))
    assert not solution.evaluated
    assert (len(solution.levels), len(solution.evaluated)) == (4, 3)
    assert (len(solution.table), len(solution.evaluated)) == (8, 4)


def offer(monkeypatch, **costs):
    def entry(name, cost):
        class Offered(Search):
            automatic = name != "manual"

            def assess(self, game, player):
                return Assessment(cost, f"{name} says so")

        Offered.name = name
        return SimpleNamespace(load=lambda: __import__("no_such_package") if name == "broken" else Offered)

    monkeypatch.setattr(choice, "installed", lambda group: {name: entry(name, cost) for name, cost in costs.items()})


def test_the_cheapest_method_that_applies_is_chosen_and_named(monkeypatch):
    offer(monkeypatch, slow=9.0, quick=1.0, unfit=None, manual=0.0, broken=0.0)
    rung = sn.solve(signal(), LevelK(1)).rung("ann")
    assert rung.method == "quick"
    assert all(part in rung.reason for part in ("quick says so", "quicker than slow", "unfit says", "no_such_package"))


def test_every_refusal_is_given_when_no_method_applies(monkeypatch):
    offer(monkeypatch, one=None, two=None)
    with pytest.raises(sn.SolverError, match=r"(?s)for 'ann'.*one says so.*two says so"):
        sn.solve(signal(), LevelK(1))
    with pytest.raises(sn.SolverError, match="'one' cannot respond for 'ann': one says so"):
        sn.solve(signal(), LevelK(1, method="one"))


def test_results_follow_the_seed_and_not_the_threads():
    def tables(**options):
        solution = sn.solve(undercut(("ann", "bob", "cat")), LevelK(2, method=Scripted(by_chance)), **options)
        return np.array([policy.table for policy in solution.profile().values()])

    assert all((tables(threads=1) == tables(threads=threads)).all() for threads in (2, 7))
    assert (tables(seed=0) != tables(seed=1)).all()


def test_the_responses_of_a_level_run_together_with_twice_their_share_of_the_threads():
    meeting = threading.Barrier(4, timeout=10)

    def meet(task):
        meeting.wait()
        return by_chance(task)

    method = Scripted(meet)
    sn.solve(undercut(("ann", "bob", "cat", "dan")), LevelK(1, method=method), threads=6)
    assert [task.threads for task in method.tasks] == [3] * 4


def _fail():
    raise sn.SolverError("there is no response")


@pytest.mark.parametrize(
    ("trouble", "error"),
    [(_fail, sn.SolverError), (lambda: os.kill(os.getpid(), signals.SIGINT), KeyboardInterrupt)],
)
def test_an_error_or_ctrl_c_stops_every_response(trouble, error):
    def dawdle(task):
        time.sleep(0.05)
        if task.player == "bob":
            trouble()
        for _ in range(3000):
            task.watch(POINT, {})
            time.sleep(0.01)

    previous = signals.signal(signals.SIGINT, signals.default_int_handler)
    started = time.monotonic()
    try:
        with pytest.raises(error):
            sn.solve(undercut(), LevelK(1, method=Scripted(dawdle)), threads=2)
    finally:
        signals.signal(signals.SIGINT, previous)
    assert time.monotonic() - started < 10
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("semnet-response")]


def _report_once(task):
    task.watch(POINT, {})
    return {"act": pure(task.game.domains["act"], [0, 1])}


@pytest.mark.parametrize(
    ("terminal", "notebook", "progress", "shown"),
    [(True, False, True, True), (False, True, True, True), (False, False, True, False), (True, False, False, False)],
)
def test_progress_shows_only_on_a_terminal_or_in_a_notebook(monkeypatch, capsys, terminal, notebook, progress, shown):
    class Screen(io.StringIO):
        def isatty(self):
            return terminal

    monkeypatch.setattr(sys, "stderr", screen := Screen())
    if notebook:
        monkeypatch.setitem(sys.modules, "ipykernel", SimpleNamespace())
    sn.solve(signal(), LevelK(1, method=Scripted(_report_once)), progress=progress)
    assert ("1,000 stages | ann -8.912 ± 0.012" in screen.getvalue()) == shown
    assert (screen.getvalue().count("\r"), screen.getvalue().count("\n")) == (2 * shown, 0)
    assert capsys.readouterr().out == ""


def test_progress_may_go_to_a_function():
    heard = []
    sn.solve(signal(), LevelK(2, method=Scripted(_report_once)), progress=lambda *news: heard.append(news))
    assert heard == [("ann", 1, POINT), ("ann", 2, POINT)]
