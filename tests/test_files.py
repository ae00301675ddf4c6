"""Saving, loading and checkpoints."""

import enum
import json
import os
import pickle
import threading
from dataclasses import dataclass, replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import safetensors.numpy
from solving_kit import Scripted, Search, by_chance, signal, undercut

import semnet as sn
from semnet.policies import Network, NetworkPolicy, UniformPolicy, as_profile
from semnet.solvers import LevelK
from semnet.storage import container, kinds
from semnet.storage.fingerprint import PYTHON
from semnet.storage.kinds import PolicyKind

FIXTURE = Path(__file__).parent / "data" / "format-1.semnet"


def every_kind(task):
    domain = task.game.domains["act"]
    table = sn.TablePolicy(domain, [[0.75, 0.25], [0.0, 1.0]], np.array([False, True]))
    network = NetworkPolicy(domain, Network.of([(np.array([[-1.0, 1.0]]), np.zeros(2))], [0.5], [2.0]))
    parts = (table, sn.Trembling(domain, network, 0.5), UniformPolicy(domain), task.game.level0()["act"])
    return {"act": sn.Mixture(domain, (0.5, 0.25, 0.125, 0.125), parts)}


def solved(game=None, answer=every_kind, level=1, **options):
    return sn.solve(game or signal(), LevelK(level, method=Scripted(answer)), **options)


def chances(solution):
    return [solution.policy("act").probabilities(state=state)["go"] for state in ("calm", "busy")]


@pytest.fixture
def saved(tmp_path):
    solved(seed=3).save(path := tmp_path / "new folder" / "signal.semnet")
    return path


def test_a_solution_comes_back_whole(saved):
    original, loaded = solved(seed=3), sn.load(saved, signal())
    stored = dict(loaded.evaluated)
    assert (str(loaded), loaded.levels, loaded.table) == (str(original), original.levels, original.table)
    assert loaded.evaluated == stored
    assert chances(loaded) == chances(original)
    assert loaded.rung("ann").curve == original.rung("ann").curve
    assert loaded.policy("act").policies[0].is_off_path(state="busy")
    assert os.listdir(saved.parent) == [saved.name]


def test_a_file_of_format_1_still_opens():
    loaded = sn.load(FIXTURE, signal())
    assert chances(loaded) == pytest.approx([0.3125, 0.8125])
    assert (loaded.depth, loaded.seed, loaded.rung("ann").method) == (1, 3, "scripted")
    assert loaded.levels[1]["value"] == pytest.approx(1.5, abs=0.05)


def test_a_file_from_another_python_opens_whole_if_the_game_gives_its_values_again(monkeypatch):
    assert sn.load(FIXTURE, signal()).rung("ann").quality != "transferred"
    document, arrays = container.read(FIXTURE)
    monkeypatch.setattr(container, "read", lambda path: (document, arrays))
    document["python"] = PYTHON
    assert sn.load(FIXTURE, signal()).rung("ann").quality == "transferred"
    document["python"] = "3.11"
    assert sn.load(FIXTURE, signal()).rung("ann").quality != "transferred"
    assert sn.load(FIXTURE, replace(signal(), discount=0.5)).rung("ann").quality == "transferred"
    document["values"][-1]["values"]["ann"][0] += 1e-6
    assert sn.load(FIXTURE, signal()).rung("ann").quality == "transferred"


def test_a_file_cannot_make_loading_simulate_without_end(monkeypatch):
    document, arrays = container.read(FIXTURE)
    monkeypatch.setattr(container, "read", lambda path: (document, arrays))
    document["values"][0]["values"]["ann"][3] = 10**15
    assert sn.load(FIXTURE, signal()).rung("ann").quality == "transferred"


def test_shared_policies_and_bystanders_come_back(tmp_path):
    def game():
        return undercut(("ann", "bob", "cat"), policy="ask", bystander=True)

    def hedge(task):
        domain = task.game.domains["ann_asks"]
        return {"ann_asks": sn.Trembling(domain, task.believed["ann_asks"], 0.5)}

    (original := solved(game(), hedge)).save(tmp_path / "s")
    loaded = sn.load(tmp_path / "s", game())
    assert (loaded.table, loaded.levels) == (original.table, original.levels)
    assert loaded.policy("cat_asks").mean() == pytest.approx(3)


@pytest.mark.parametrize(
    ("game", "cause", "level0"),
    [
        (lambda: signal().with_parameters(fee=1.0), "fee = 0.0, not 1.0", -1),
        (lambda: signal(prize=3.0), "differ in 'pay'", 3),
        (lambda: signal(horizon=4), "differ in the horizon", 2),
    ],
)
def test_only_policies_carry_over_to_other_parameters_or_rules(saved, game, cause, level0):
    loaded = sn.load(saved, game())
    assert (loaded.evaluated, loaded.rung("ann").curve, loaded.rung("ann").quality) == ({}, (), "transferred")
    assert loaded.levels[0]["value"] == pytest.approx(level0, abs=0.1)
    assert cause in str(loaded)
    loaded.save(saved)
    assert sn.load(saved, game()).rung("ann").quality == "transferred"


def test_labels_may_come_in_another_order(saved):
    for _ in range(2):
        loaded = sn.load(saved, signal(states=("busy", "calm"), actions=("go", "wait")))
        assert chances(loaded) == pytest.approx([0.3125, 0.8125])
        assert loaded.levels[1]["value"] == pytest.approx(1.5, abs=0.05)
        loaded.save(saved)


@pytest.mark.parametrize(
    ("game", "cause"),
    [
        (undercut, "decisions ann_asks, bob_asks, and the file act"),
        (lambda: signal(observes=["rumour"]), r"observes \['rumour'\], and in the file \['state'\]"),
        (lambda: signal(states=("calm", "wild")), "'state' in Finite.'calm', 'wild'., and in the file in .*'busy'"),
        (lambda: signal(actions=("wait", "go", "run")), "its actions in Finite.'wait', 'go', 'run'"),
    ],
)
def test_other_policy_domains_are_refused(saved, game, cause):
    with pytest.raises(sn.FileError, match=f"do not fit.*{cause}"):
        sn.load(saved, game())


class Colour(enum.Enum):
    RED = 1
    BLUE = 2


class Lookalike:
    def __init__(self, secret):
        self.secret = secret

    def __repr__(self):
        return "same"


@pytest.mark.parametrize(
    ("label", "other"),
    [
        (Colour.RED, Colour.BLUE),
        (1, "1"),
        (("a", "b"), "('a', 'b')"),
        (frozenset("ab"), frozenset("ac")),
        (Lookalike(1), Lookalike(2)),
    ],
)
def test_labels_are_compared_by_what_they_are(tmp_path, label, other):
    solved(signal(states=(label, None)), by_chance, checkpoint=tmp_path / "s")
    assert sn.load(tmp_path / "s", signal(states=(label, None))).rung("ann").quality == "learned"
    with pytest.raises(sn.FileError, match="do not fit"):
        sn.load(tmp_path / "s", signal(states=(other, None)))


def test_labels_with_nothing_but_identity_are_refused_before_any_work(tmp_path):
    with pytest.raises(sn.FileError, match="cannot tell them apart"):
        solved(signal(states=(object(), object())), pytest.fail, checkpoint=tmp_path / "s")


def test_a_function_policy_is_refused_and_the_old_file_kept(saved):
    before = saved.read_bytes()
    solution = solved(answer=lambda task: as_profile(task.game, {"act": lambda state: "go"}))
    with pytest.raises(sn.FileError, match=r"'act' is a Python function .*test_files.py"):
        solution.save(saved)
    assert saved.read_bytes() == before


def test_a_new_kind_of_policy_joins_through_an_entry_point(tmp_path, monkeypatch):
    @dataclass(frozen=True, eq=False)
    class Always(sn.Policy):
        action: str

        def distribution(self, observation, legal):
            return self.action

    solution = solved(answer=lambda task: {"act": Always(task.game.domains["act"], "go")})
    with pytest.raises(sn.FileError, match="Always.*semnet.policy_kinds"):
        solution.save(tmp_path / "s")
    entry = SimpleNamespace(load=lambda: PolicyKind(Always, lambda policy: {"action": policy.action}, Always))
    with monkeypatch.context() as patch:
        patch.setattr(kinds, "installed", lambda group: {"always": entry})
        solution.save(tmp_path / "s")
        assert chances(sn.load(tmp_path / "s", signal())) == [1, 1]
    with pytest.raises(sn.FileError, match="kind 'always'. Install"):
        sn.load(tmp_path / "s", signal())


def test_a_failed_write_leaves_the_old_file_and_nothing_else(saved, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    before, solution = saved.read_bytes(), sn.load(saved, signal())
    monkeypatch.setattr(container.os, "fsync", full)
    with pytest.raises(sn.FileError, match="cannot be written: No space"):
        replace(solution, concept="another").save(saved)
    assert (saved.read_bytes(), os.listdir(saved.parent)) == (before, [saved.name])


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda data: b"", "is empty"),
        (lambda data: data[:200], "is truncated"),
        (lambda data: data[:-1], "is truncated"),
        (lambda data: data[:-1] + bytes([data[-1] ^ 1]), "checksum"),
        (lambda data: data.replace(b"scripted", b"scripter"), "checksum"),
        (lambda data: data.replace(b'"semnet_format":"1"', b'"semnet_format":"2"'), "format 2.*Upgrade"),
        (lambda data: b'{"a":   {"b": 1}}', "not a semnet solution"),
        (lambda data: pickle.dumps({"weights": [1.0] * 9}), "not a semnet solution"),
        (lambda data: safetensors.numpy.save({"weight": np.zeros(3)}), "safetensors file, but not a semnet"),
    ],
)
def test_damaged_and_foreign_files_are_named_as_such(tmp_path, spoil, cause):
    (tmp_path / "s").write_bytes(spoil(FIXTURE.read_bytes()))
    with pytest.raises(sn.FileError, match=cause):
        sn.load(tmp_path / "s", signal())


def test_bad_paths_and_arguments(tmp_path):
    for path, game, cause in [
        (tmp_path / "absent", signal(), "No such file"),
        (tmp_path, signal(), "directory"),
        (None, signal(), "needs a path"),
        (FIXTURE, "signal", "needs the game"),
    ]:
        with pytest.raises(sn.FileError, match=cause):
            sn.load(path, game)
    with pytest.raises(sn.FileError, match="cannot be written"):
        solved().save(tmp_path)


def _places(entry, trail=()):
    for key in entry if isinstance(entry, dict) else range(len(entry)) if isinstance(entry, list) else ():
        yield (*trail, key)
        yield from _places(entry[key], (*trail, key))


def test_a_wrong_entry_anywhere_in_the_document_is_a_file_error_or_harmless(saved, monkeypatch):
    document, arrays = container.read(saved)
    game, refused = signal(), 0
    for *trail, last in _places(document):
        for wrong in (None, -1, "x", [], {}):
            owner = spoilt = json.loads(json.dumps(document))
            for key in trail:
                owner = owner[key]
            owner[last] = wrong
            monkeypatch.setattr(container, "read", lambda path, spoilt=spoilt: (spoilt, arrays))
            try:
                loaded = sn.load(saved, game)
            except sn.FileError:
                refused += 1
            else:
                assert chances(loaded) == pytest.approx([0.3125, 0.8125]), (trail, last, wrong)
    assert refused > 300


def tables(solution):
    return [policy.table.tolist() for level in (1, 2, 3) for policy in solution.profile(level).values()]


def test_an_interrupted_solve_resumes_to_the_same_result(tmp_path):
    def tire(task):
        if len(first.tasks) == 6:
            raise KeyboardInterrupt
        return by_chance(task)

    first, second, path = Scripted(tire), Scripted(by_chance), tmp_path / "s"
    with pytest.raises(KeyboardInterrupt):
        sn.solve(undercut(), LevelK(3, method=first), threads=1, checkpoint=path)
    assert sn.load(path, undercut()).depth == 2
    resumed = sn.solve(undercut(), LevelK(3, method=second), threads=2, checkpoint=path)
    straight = solved(undercut(), by_chance, 3)
    assert len(second.tasks) == 2
    assert (tables(resumed), str(resumed)) == (tables(straight), str(straight))


def test_a_checkpoint_serves_lower_and_higher_ladders(tmp_path):
    path = tmp_path / "s"
    solved(undercut(), by_chance, 2, checkpoint=path).save(path)
    assert solved(undercut(), pytest.fail, 1, checkpoint=path).depth == 1
    assert sn.load(path, undercut()).depth == 2
    assert tables(solved(undercut(), by_chance, 3, checkpoint=path)) == tables(solved(undercut(), by_chance, 3))


@pytest.mark.parametrize(
    ("game", "concept", "seed", "cause"),
    [
        (signal, LevelK(2, method=Search()), 0, "do not fit"),
        (lambda: undercut().with_parameters(bonus=1.0), LevelK(2, method=Search()), 0, "bonus = 10.0, not 1.0"),
        (lambda: undercut(bystander=True), LevelK(2, method=Search()), 0, "other rules"),
        (undercut, LevelK(2, method=Search()), 1, "seed 0, not 1"),
        (undercut, LevelK(2, method=Search(episodes=7)), 0, "method settings"),
        (lambda: undercut(order=["bob", "ann"]), LevelK(2, method=Search()), 0, "order"),
    ],
)
def test_another_solves_checkpoint_is_neither_used_nor_overwritten(tmp_path, game, concept, seed, cause):
    sn.solve(undercut(), LevelK(1, method=Search()), checkpoint=(path := tmp_path / "s"))
    before = path.read_bytes()
    with pytest.raises(sn.FileError, match=f"(?s){cause}.*left as it is"):
        sn.solve(game(), concept, seed=seed, checkpoint=path)
    assert path.read_bytes() == before


def test_a_checkpoint_path_that_cannot_serve_is_refused_before_any_work(saved):
    (notes := saved.parent / "notes.txt").write_text("my only copy")
    for path, cause in [(notes, "not a semnet"), (notes / "s", "cannot be written"), (saved, "not a checkpoint")]:
        with pytest.raises(sn.FileError, match=cause):
            solved(answer=pytest.fail, seed=3, checkpoint=path)
    assert notes.read_text() == "my only copy"


def test_a_game_that_cannot_be_fingerprinted_is_never_taken_for_the_same(tmp_path):
    lock = threading.Lock()
    net = sn.Net()
    net.decision("act", player="ann", actions=sn.Integer(0, 1))
    net.reward("ann", name="pay")(lambda act: act + lock.locked())
    with pytest.raises(sn.FileError, match="type lock"):
        solved(net.iterate(), pytest.fail, checkpoint=tmp_path / "s")
    solved(net.iterate(), by_chance).save(tmp_path / "s")
    assert sn.load(tmp_path / "s", net.iterate()).rung("ann").quality == "transferred"
