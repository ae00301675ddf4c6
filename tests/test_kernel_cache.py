"""Machine code is reused when it can be, and a cache that cannot be used only costs time."""

import collections

import pytest

import semnet as sn
from semnet.compiler import emit, native
from semnet.games import grid


@pytest.fixture
def compiles(monkeypatch, tmp_path):
    """The listings that are compiled, starting from an empty cache."""
    listings, module = [], emit.module
    monkeypatch.setenv("SEMNET_CACHE", str(tmp_path))
    monkeypatch.setattr(native, "_loaded", collections.OrderedDict())
    monkeypatch.setattr(emit, "module", lambda listing: listings.append(listing) or module(listing))
    return listings


def total(body):
    """The value of a reward over four stages, as a new process would find it."""
    native._loaded.clear()
    net = sn.Net()
    net.reward("ann", name="pay")(body)
    return sn.evaluate(net.iterate(4), episodes=1)["ann"].value


def test_a_new_float_parameter_compiles_nothing(compiles):
    game = grid.game()
    before = sn.evaluate(game, episodes=50)
    compiles.clear()
    assert sn.evaluate(game.with_parameters(p3=1.2, eps=0.04, theta=0.06), episodes=50) != before
    assert not compiles


def test_cached_code_is_reused_and_never_stale(compiles):
    assert [total(lambda stage: stage * 0.5), total(lambda stage: stage * 1.5)] == [3, 9]
    assert len(compiles) == 1
    assert total(lambda stage: stage + 1.5) == 12


@pytest.mark.parametrize("damage", [lambda ours, _: b"", lambda ours, _: ours[:-9], lambda _, theirs: theirs])
def test_a_damaged_file_is_replaced(compiles, tmp_path, damage):
    total(lambda stage: stage + 1.5)
    (other,) = tmp_path.iterdir()
    total(lambda stage: stage * 0.5)
    (path,) = set(tmp_path.iterdir()) - {other}
    path.write_bytes(damage(path.read_bytes(), other.read_bytes()))
    assert total(lambda stage: stage * 0.5) == total(lambda stage: stage * 0.5) == 3
    assert len(compiles) == 3


def test_a_cache_that_cannot_be_written(compiles, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("SEMNET_CACHE", str(tmp_path / "file" / "cache"))
    assert total(lambda stage: stage * 0.5) == 3


def test_a_full_cache_drops_files(compiles, tmp_path, monkeypatch):
    monkeypatch.setattr(native, "_KEPT_ON_DISK", 2)
    assert [total(lambda stage: stage * 0.5), total(lambda stage: stage + 0.5), total(lambda stage: -stage)] == [
        3,
        8,
        -6,
    ]
    assert len(list(tmp_path.iterdir())) == 2


def test_a_kernel_too_large_to_optimise_gives_the_same_play(monkeypatch, tmp_path):
    optimised = sn.evaluate(grid.game(sensor_noise=0.01), episodes=100)
    monkeypatch.setenv("SEMNET_CACHE", str(tmp_path))
    monkeypatch.setattr(native, "_loaded", collections.OrderedDict())
    monkeypatch.setattr(native, "_OPTIMISED_LINES", 0)
    assert sn.evaluate(grid.game(sensor_noise=0.01), episodes=100) == optimised
    assert list(tmp_path.glob("*.kernel"))
