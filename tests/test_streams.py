"""Random streams are uniform, and independent along every key."""

import numpy as np
import pytest
from scipy import stats

import semnet as sn
from semnet.model import streams

COUNT = 20_000
KEYS = ["seed", "purpose", "episode", "stage", "node", "draw"]


def number(seed=0, purpose=0, episode=0, stage=0, node=0, draw=0):
    return streams.stream(streams.run_key(seed, purpose), episode, stage, streams.salt(f"x{node}"))(draw)


def assert_independent(first, second):
    cells = np.histogram2d(first, second, bins=12, range=[(0, 1), (0, 1)])[0]
    assert stats.chisquare(cells.ravel()).pvalue > 1e-4
    assert abs(np.corrcoef(first, second)[0, 1]) < 4 / len(first) ** 0.5


@pytest.mark.parametrize("key", KEYS)
def test_numbers_along_a_key_are_uniform_and_independent(key):
    numbers = np.array([number(**{key: k}) for k in range(COUNT)])
    assert len(set(numbers)) == COUNT
    assert stats.kstest(numbers, "uniform").pvalue > 1e-3
    assert stats.kstest(numbers * 2**32 % 1, "uniform").pvalue > 1e-3
    assert_independent(numbers[::2], numbers[1::2])


@pytest.mark.parametrize("key", [key for key in KEYS if key != "episode"])
def test_neighbouring_keys_are_independent_across_episodes(key):
    first, second = ([number(episode=episode, **{key: k}) for episode in range(COUNT // 4)] for k in (0, 1))
    assert_independent(first, second)


def test_no_key_can_stand_in_for_another():
    numbers = {number(episode=e, stage=s, node=n, draw=d) for e, s, n, d in np.ndindex(12, 12, 12, 12)}
    assert len(numbers) == 12**4


def test_numbers_are_strictly_inside_the_unit_interval():
    assert 0 < streams.to_unit(0) < streams.to_unit(2**52 - 1) < 1


def test_the_mixer_is_splitmix64():
    assert streams.position(0, 1, 0) == 0xE220A8397B1DCDAF  # The reference generator's first output for seed 0.


def test_a_seed_is_a_whole_number_of_any_type():
    assert streams.run_key(np.int32(7), "play") == streams.run_key(7, "play")
    with pytest.raises(sn.SemnetError, match="whole number"):
        streams.run_key(0.5)
