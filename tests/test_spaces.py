"""Spaces hold exactly their values, and store each as codes that give it back."""

import enum
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import semnet as sn
from semnet.model.spaces import OutsideSpace, or_none, same_values

Colour = enum.Enum("Colour", "RED GREEN")

labels = st.lists(st.text(max_size=2) | st.integers(-3, 3), min_size=1, max_size=3, unique=True)
simple = labels.map(sn.Finite) | st.builds(lambda a, n: sn.Integer(a, a + n), st.integers(-3, 3), st.integers(0, 2))
finite_spaces = st.recursive(
    simple,
    lambda inner: (
        inner.map(or_none)
        | st.lists(inner, max_size=2).map(lambda parts: sn.Product(*parts))
        | st.builds(sn.Vector, st.integers(1, 2), inner)
    ),
    max_leaves=3,
).filter(lambda space: space.size < 100)


@settings(derandomize=True, deadline=None, max_examples=30)
@given(finite_spaces)
def test_listing_ranking_and_coding_agree(space):
    values = list(space.values())
    assert len(values) == space.size
    assert [space.index(value) for value in values] == list(range(space.size))
    for value in values:
        codes = space.encode(value)
        assert space.decode(codes) == value
        assert all(slot.low <= code <= slot.high for slot, code in zip(space.slots, codes, strict=True))


@pytest.mark.parametrize(
    ("space", "inside", "outside"),
    [
        (sn.Finite("a", 1, (2, 3)), ["a", 1.0, True, (2, 3), np.int64(1), np.array(1)], ["b", [2, 3], np.ones(2), {}]),
        (sn.Integer(0, 3), [0, 3.0, True, np.int8(2), np.array(2), np.True_], [-1, 4, 2.7, "1", None, math.nan, 1j]),
        (sn.Integer(), [2**53 - 1, -(2**53) + 1], [2**53, math.inf, 10**400]),
        (sn.Real(), [0, -1e308, np.float32(1), np.array(0.5)], [math.nan, math.inf, 10**400, np.ones(1), "1"]),
        (sn.Real(0, 0.1), [0, 0.1], [np.float32(0.1), -1e-300]),
        (sn.Vector(2), [(0, 1), [0.5, 1], np.zeros(2)], [0.5, (1,), np.zeros((2, 1)), (0, math.nan), "ab"]),
        (or_none(sn.Real(1, 2)), [None, 1.5], [0]),
    ],
    ids=repr,
)
def test_membership(space, inside, outside):
    assert all(value in space for value in inside)
    for value in outside:
        with pytest.raises(OutsideSpace):
            space.encode(value)


@pytest.mark.parametrize("given", [[0, 1], range(2), np.arange(2), iter([0, 1]), {0: "a", 1: "b"}.keys()])
def test_labels_may_come_as_one_collection(given):
    assert repr(sn.Finite(given)) == "Finite(0, 1)"


def test_an_enum_gives_its_members_and_a_tuple_is_one_label():
    assert sn.Finite(Colour).labels == (Colour.RED, Colour.GREEN)
    assert sn.Finite((0, 1)).size == 1


@pytest.mark.parametrize(
    "make",
    [
        lambda: sn.Finite(),
        lambda: sn.Finite("a", "a"),
        lambda: sn.Finite(1, True),
        lambda: sn.Finite([1], [2]),
        lambda: sn.Finite(([1],), 2),
        lambda: sn.Finite({"a", "b"}),
        lambda: sn.Finite(np.ones(2), 1),
        lambda: sn.Finite(math.nan),
        lambda: sn.Integer(3, 1),
        lambda: sn.Integer(0, 2.5),
        lambda: sn.Integer(0, 2**60),
        lambda: sn.Integer(math.inf),
        lambda: sn.Real(0, math.nan),
        lambda: sn.Real("a", "b"),
        lambda: sn.Real(None, 1),
        lambda: sn.Vector(0),
        lambda: sn.Vector(2, float),
        lambda: sn.Product(sn.Real(), 3),
    ],
)
def test_a_bad_space_is_refused_at_the_users_line(make):
    with pytest.raises(sn.ModelError, match=rf"(?s)test_spaces.py:{make.__code__.co_firstlineno}: .*expected.*given"):
        make()


@pytest.mark.parametrize("space", [sn.Real(0, 1), sn.Integer(0), sn.Vector(2)], ids=repr)
def test_an_endless_space_cannot_be_listed(space):
    with pytest.raises(sn.ModelError, match="cannot be listed"):
        space.values()


def test_sameness_ignores_order_but_not_content():
    ab, ba = sn.Finite("a", "b"), sn.Finite("b", "a")
    assert same_values(sn.Integer(0, 2), sn.Finite(2, 1, 0))
    assert same_values(sn.Vector(40, ab), sn.Vector(40, ba))
    assert same_values(or_none(sn.Product(ab, sn.Real())), or_none(sn.Product(ba, sn.Real())))
    assert not same_values(ab, or_none(ab))
    assert not same_values(sn.Real(), sn.Real(0, 1))
