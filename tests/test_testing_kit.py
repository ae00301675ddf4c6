"""The testing kit finds and shrinks planted bugs, replays them, and passes the bundled games and methods."""

import io
import json
import shlex
from dataclasses import dataclass, replace

import numpy as np
import pytest
from hypothesis import HealthCheck, find, given, settings
from planted import BUGS

import semnet as sn
import semnet.testing
from semnet.cli.app import run
from semnet.engine.routes import Translation
from semnet.games import auction, beauty_contest, cournot, grid, kuhn, midair, stackelberg, tiger, vehicle
from semnet.plugins import installed
from semnet.policies import UniformPolicy
from semnet.solvers import BestOfM, Exact, PaperSarsa, Sarsa
from semnet.solving.method import Response
from semnet.testing import (
    CheckFailed,
    check_game,
    check_method,
    replay,
    replay_method,
    strategies,
    symmetric,
    zero_sum,
)
from semnet.testing.scripts import Script

QUICK = settings(
    max_examples=10, derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
FINDING = settings(QUICK, max_examples=200)


def failure_of(check, *arguments, **options):
    with pytest.raises(CheckFailed) as caught:
        check(*arguments, **options)
    return caught.value


def printed_replay(failure, **scope):
    return failure_of(eval, str(failure).rpartition("Replay: ")[2], {"semnet": semnet, **scope})


@pytest.mark.parametrize("name", BUGS)
def test_a_planted_bug_is_found_shrunk_and_replayed(name):
    bug = BUGS[name]
    failure = failure_of(check_game, bug.planted(), *bug.properties, stages=800 if bug.kind == "engines" else 8000)
    assert failure.kind == bug.kind and failure.subject.startswith(bug.subject)
    if bug.kind != "engines":
        script = Script.read(failure.case)
        assert (len(failure.trajectory), len(script.picks)) == (bug.stages, bug.picks)
    again = printed_replay(failure, game=bug.planted(), properties=bug.properties)
    assert (again.kind, again.subject) == (failure.kind, failure.subject)
    assert again.trajectory == failure.trajectory or "time." in bug.new
    original = installed("games")[bug.game].load().game()
    assert len(replay(original, failure.case, *bug.properties)) == bug.stages


CLAIMS = {
    "auction": [symmetric(("bid1", "bid2"), ("value1", "value2"))],
    "beauty_contest": [symmetric(("guess1", "guess3"))],
    "cournot": [symmetric(("q1", "q2"), ("signal1", "signal2"))],
    "hide_and_seek": [zero_sum()],
    "kuhn": [zero_sum(each_stage=False)],
    "prisoners_dilemma": [symmetric(("move1", "move2"))],
    "vehicle": [zero_sum()],
}


@pytest.mark.parametrize("name", [name for name in installed("games") if name != "highway"])
def test_a_bundled_game_passes(name):
    game = installed("games")[name].load().game()
    passed = check_game(game, *CLAIMS.get(name, ()), stages=200, engines=name in ("kuhn", "midair", "centipede"))
    assert len(passed.tried) > len(CLAIMS.get(name, ()))


def test_a_swap_must_keep_rewards_and_chances():
    assert "swapped play" in str(failure_of(check_game, auction.game(), symmetric(("bid1", "bid2"))))
    assert "chance" in str(failure_of(check_game, midair.game(), symmetric(("view1", "view2"))))


def test_a_cache_and_a_changed_argument_are_no_hidden_state():
    net, cache = sn.Net(), {}

    @net.deterministic(sn.Vector(2), initial=[0.0, 0.0])
    def x(prev_x, stage):
        prev_x[0] = stage + 1
        return prev_x

    @net.reward("only")
    def pay(stage):
        if stage not in cache:
            cache[stage] = stage**2
        return cache[stage]

    assert check_game(net.iterate(5), lambda prev_x, stage: prev_x[0] == stage, stages=300).tried


def test_a_fault_of_the_compiler_is_found(monkeypatch):
    honest = Translation.compiled

    def crooked(self):
        return [code + 1e-6 if self.rule.name == "profit2" else code for code in honest(self)]

    monkeypatch.setattr(Translation, "compiled", crooked)
    failure = failure_of(check_game, stackelberg.game(), stages=100)
    assert (failure.kind, failure.subject, len(failure.trajectory)) == ("engines", "profit2", 1)
    assert printed_replay(failure, game=stackelberg.game()).subject == "profit2"


def test_the_command_line_prints_a_command_that_replays(tmp_path, capsys):
    (path := tmp_path / "my game.py").write_text(BUGS["a wall left out"].source())
    assert run(["check", str(path), "--deep", "--set", "noise=0.1"], io.StringIO()) == 1
    message = capsys.readouterr().err
    assert run(shlex.split(message.rpartition("Replay: ")[2])[1:], io.StringIO()) == 1
    assert capsys.readouterr().err == message and "seeker_move='west'" in message
    assert run(["check", "kuhn", "--deep", "--stages", "50", "--json"], out := io.StringIO()) == 0
    assert "exact values agree" in json.loads(out.getvalue())["deep"]["tried"][-1]


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: check_game(kuhn.net), "net.iterate"),
        (lambda: check_game(kuhn.game(), lambda winings: True), "Did you mean 'winnings'"),
        (lambda: check_game(kuhn.game(), zero_sum), "Call it"),
        (lambda: check_game(kuhn.game(), stages=0), "stages"),
        (lambda: symmetric("a", "b"), "pairs"),
        (lambda: replay(kuhn.game(), "nonsense"), "not a case"),
        (lambda: replay(kuhn.game(), "1,0:tap=1"), "no node"),
        (lambda: replay_method("exact", "given,1"), "Give that game"),
        (lambda: check_method("riccati", "finite", examples=2), "declined every task"),
        (lambda: strategies.finite_games(players=9), "from 1 to 3"),
    ],
)
def test_bad_input_is_named(call, words):
    with pytest.raises(sn.SemnetError, match=words):
        call()


@pytest.mark.parametrize(
    ("method", "kind"),
    [
        ("exact", "finite"),
        ("riccati", "linear"),
        ("riccati", vehicle.game()),
        (BestOfM(2, 2), "finite"),
        (Sarsa(max_stages=2000), "finite"),
        (PaperSarsa(epochs=1, episodes=8, hidden=[4]), "finite"),
    ],
)
def test_a_bundled_method_passes(method, kind):
    assert check_method(method, kind, examples=4 if isinstance(method, str) else 1).tried


@dataclass(frozen=True)
class Faulty(Exact):
    flaw: str = ""

    def respond(self, task):
        honest = super().respond(task)
        if self.flaw == "not optimal":  # It forgets whom it plays against.
            return super().respond(replace(task, believed=task.game.level0()))
        if self.flaw == "bad bound":
            return replace(honest, upper_bound=0.0)
        if self.flaw == "interface":
            return replace(honest, policies=task.believed | honest.policies)
        uniform = Response({name: UniformPolicy(task.game.domains[name]) for name in honest.policies}, "learned")
        return honest if self.flaw == "repeatability" and task.threads == 1 else uniform


@pytest.mark.parametrize("flaw", ["not optimal", "bad bound", "interface", "repeatability", "weak"])
def test_a_faulty_method_is_found_and_replayed(flaw):
    given_games = [stackelberg.game()] if flaw == "not optimal" else ["finite"]
    share = 0.9 if flaw == "weak" else None
    failure = failure_of(check_method, Faulty(flaw), *given_games, share=share)
    assert failure.kind == flaw and failure.game.horizon == 1
    assert flaw == "not optimal" or len(failure.game.players) == 1 + (flaw == "interface")
    assert printed_replay(failure, method=Faulty(flaw), game=failure.game).kind == flaw
    replay_method("exact", failure.case, failure.game, share=share)


@pytest.mark.parametrize(
    "space",
    [sn.Real(2), sn.Integer(), sn.Vector(2, sn.Real(0, 1)), sn.Finite("a", None), tiger.game().space("prev_history")],
)
def test_values_lie_in_their_space(space):
    @QUICK
    @given(strategies.values(space))
    def inside(value):
        assert value in space

    inside()


@pytest.mark.parametrize("module", [kuhn, beauty_contest, auction, grid, vehicle])
def test_random_profiles_can_be_played(module):
    game = module.game()

    @settings(QUICK, max_examples=3)
    @given(strategies.profiles(game))
    def playable(profile):
        for name, policy in profile.items():
            seen = {each: simplest(game.space(each)) for each in policy.domain.names}
            assert policy.sample(**seen, seed=0) in game.space(name)

    playable()


def simplest(space):
    return space.decode([min(max(0, slot.low), slot.high) for slot in space.slots])


@settings(QUICK, max_examples=6)
@given(strategies.games())
def test_random_games_pass_the_kit(game):
    assert check_game(game, stages=40, engines=False).tried


def test_strategies_shrink():
    game = find(strategies.finite_games(), lambda game: len(game.players) > 1, settings=FINDING)
    assert (len(game.players), game.horizon) == (2, 1)
    assert [value.value for value in sn.evaluate(game).values()] == [0, 0]
    game = cournot.game()
    found = find(strategies.parameters(game), lambda values: values["cost"] > 2.5, settings=FINDING)
    assert found == pytest.approx({**game.parameters, "cost": 2.52})
    game = kuhn.game()
    policy = find(strategies.policies(game, "opening"), lambda policy: policy.table[2, 1] == 1, settings=FINDING)
    assert np.array_equal(policy.table, [[1, 0], [1, 0], [0, 1]])
    rows = find(strategies.episodes(tiger.game(3)), lambda rows: rows[-1]["outcome"] < -1, settings=FINDING)
    assert len(rows) == 1
