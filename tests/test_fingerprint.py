"""A game's fingerprint changes with anything that its functions reach, and with nothing else."""

import os
import subprocess
import sys
import types

import pytest

import semnet as sn
from semnet.games import grid
from semnet.storage.fingerprint import fingerprint

SETTINGS = "limit = 1.5\nunused = 0\n"
SOURCE = """
import collections, dataclasses, enum, functools, math, re
from fractions import Fraction
import numpy as np
import semnet as sn
import fingerprinted_settings as settings

class Side(enum.Enum):
    LEFT = 11
    RIGHT = 12

@dataclasses.dataclass(frozen=True)
class Card:
    rank: int
    marks: frozenset
    def worth(self):
        return self.rank * 13

class Rates:
    base = 14
    def __init__(self):
        self.extra = 15
        self.me = self
    @property
    def total(self):
        return self.base + self.extra + 16
    @staticmethod
    def floor():
        return 17

@functools.lru_cache
def cached(n):
    return 18 if n <= 0 else cached(n - 1)

class Boosted:
    def __init__(self, function, boost):
        self.__wrapped__, self.boost = function, boost
    def __call__(self, x):
        return self.__wrapped__(x) + self.boost

def scaled(factor):
    return lambda x, offset=19: x * factor + offset

Pair = collections.namedtuple("Pair", "low high")
RATES, WEIGHTS, SCALE = Rates(), np.array([20.0, 21.0]), Boosted(scaled(22), 33)
TABLE = {"a": [23], "b": {"x", "y", "z"}, "c": Pair(24, Fraction(1, 25)), "d": re.compile("k26")}
HALF = functools.partial(math.pow, 27)
CARDS = sn.Finite(Card(1, frozenset("pqr")), Card(2, frozenset("st")), object())

net = sn.Net()
net.parameter("fee", 28.0)
net.decision("side", player="ann", actions=sn.Finite(Side), observes=["card"])
net.chance(CARDS, name="card")(lambda: sn.Categorical({Card(1, frozenset("pqr")): 1.0}))
sn.memory.moving_average(net, "mood", "pay", 0.29)
net.level0("side")(lambda: Side.LEFT)

@net.reward("ann")
def pay(side, card, fee):
    known = side.name in {"LEFT", "UP", "DOWN"}
    rank = card.worth() if isinstance(card, Card) else 0
    total = side.value + rank + RATES.total + RATES.floor() + cached(1) + SCALE(1) + WEIGHTS[0] + len(TABLE)
    return total + HALF(1) + settings.limit + np.sqrt(30) + math.sin(fee) + known

game = net.iterate(horizon=31, discount=0.32)
"""


@pytest.fixture
def fingerprint_of(monkeypatch):
    def build(source, settings=SETTINGS):
        for name, text in [("fingerprinted_settings", settings), ("fingerprinted", source)]:
            monkeypatch.setitem(sys.modules, name, module := types.ModuleType(name))
            exec(text, vars(module))
        found = fingerprint(module.game)
        assert found.obstacle is None
        return found

    return build


@pytest.mark.parametrize(
    ("old", "new"),
    [
        *[(str(number), str(number + 40)) for number in range(11, 34)],
        ('"z"', '"w"'),
        ('"UP"', '"IN"'),
        ("math.sin", "math.cos"),
        ("total + HALF", "total - HALF"),
        ("lambda: Side.LEFT", "lambda: Side.RIGHT"),
        ("sn.Finite(Side)", "sn.Finite(Side.RIGHT, Side.LEFT)"),
    ],
)
def test_any_change_that_play_can_reach_shows(fingerprint_of, old, new):
    assert fingerprint_of(SOURCE).difference(fingerprint_of(SOURCE.replace(old, new)))


def test_only_the_module_attributes_that_are_read_count(fingerprint_of):
    original = fingerprint_of(SOURCE)
    assert "'pay'" in original.difference(fingerprint_of(SOURCE, SETTINGS.replace("1.5", "2.5")))
    assert original == fingerprint_of(SOURCE, SETTINGS.replace("= 0", "= 1"))


def test_comments_and_the_order_of_declarations_do_not_count(fingerprint_of):
    decision = next(line for line in SOURCE.splitlines() if "net.decision" in line)
    moved = "# A comment.\n" + SOURCE.replace(decision, "").replace("game = ", f"{decision}\ngame = ")
    assert fingerprint_of(SOURCE).difference(fingerprint_of(moved)) is None


def test_play_does_not_change_a_fingerprint():
    played = grid.game()
    sn.evaluate(played, episodes=10)
    assert fingerprint(played) == fingerprint(grid.game())
    assert "theta = 0.08, not 0.07" in fingerprint(played).difference(fingerprint(grid.game(theta=0.08)))


def test_fingerprints_and_labels_agree_across_processes(tmp_path):
    (tmp_path / "fingerprinted_settings.py").write_text(SETTINGS)
    (tmp_path / "declared.py").write_text(SOURCE)
    report = """
from semnet.storage import domains, fingerprint
print(fingerprint.fingerprint(game), domains.describe(game.domains["side"])["observations"])
"""
    outputs = [
        subprocess.check_output(
            [sys.executable, "-c", start + report], cwd=tmp_path, env=os.environ | {"PYTHONHASHSEED": seed}, text=True
        )
        for seed, start in [("1", SOURCE), ("2", "from declared import game"), ("3", "from declared import game")]
    ]
    assert "obstacle=None" in outputs[0]
    assert outputs[0] == outputs[1] == outputs[2]


def test_classes_of_each_kind_have_one_digest_here_and_on_a_worker(tmp_path):
    (script := tmp_path / "kinds.py").write_text(
        "import abc, dataclasses, enum, pickle, subprocess, sys, typing, cloudpickle\n"
        "from semnet.storage.digests import digest\n"
        "if sys.argv[1:]:\n"
        "    print([*map(digest, pickle.load(sys.stdin.buffer))])\n"
        "    sys.exit()\n"
        "class Side(enum.Enum):\n    LEFT = 1\n"
        "class Pair(typing.NamedTuple):\n    x: int\n    def twice(self) -> int: return 2 * self.x\n"
        "@dataclasses.dataclass\nclass Point:\n    x: int = 1\n"
        "class Plain(abc.ABC):\n    y: float = 2\n    def __init__(self): self.z = 1\n"
        "print([*map(digest, kinds := [Side, Pair, Point, Plain])], flush=True)\n"
        "typing.get_type_hints(Plain)\n"
        "subprocess.run([sys.executable, __file__, 'worker'], input=cloudpickle.dumps(kinds), check=True)\n"
    )
    here, there = subprocess.check_output([sys.executable, script]).splitlines()
    assert here == there
