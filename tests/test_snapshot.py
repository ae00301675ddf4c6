"""A game keeps the values that its functions reached at iterate(), and refuses hidden randomness."""

import json
import subprocess
import sys
import types

import pytest
from declared import play, problems

import semnet as sn

HEADER = """
import abc, collections, dataclasses, enum, functools, threading, types, typing
import numpy as np
import semnet as sn
import settings
K = 1
"""


@pytest.fixture
def run(monkeypatch):
    """Runs a user's script, which may import a module `settings`, and gives its globals and a net of its `f`."""
    module = types.ModuleType("settings")
    exec("k = 1\ntable = [1]\ndef helper(): return k", vars(module))
    monkeypatch.setitem(sys.modules, "settings", module)

    def run(source):
        net = sn.Net()
        scope = {"net": net, "space": sn.Real()}
        exec(HEADER + source, scope)
        net.chance(scope["space"], name="x")(scope["f"])
        return scope, net

    return run


def value(game):
    return play(game)[0]["x"]


METHOD = "\n def get(self): return K\n"

# Each `f` gives 1 before the change and 2 after it.
CHANGES = [
    ("f = lambda: K", "K = 2"),
    ("f = lambda: [K for _ in 'a'][0]", "K = 2"),
    ("f = lambda: globals()['K']", "K = 2"),
    ("f = lambda: eval('K')", "K = 2"),
    ("g = lambda: 1\nf = lambda: g()", "g = lambda: 2"),
    ("def g(n): return g(n - 1) if n else K\nf = lambda: g(3)", "K = 2"),
    ("f = (lambda k: lambda: k)(1)", "f.__closure__[0].cell_contents = 2"),
    ("a = [1]\nf = lambda kept=a: kept[0]", "a[0] = 2"),
    ("a = np.ones(2)\nf = lambda: a[0]", "a += 1"),
    ("a = np.array([lambda: K])\nf = lambda: a[0]()", "K = 2"),
    ("a = {'k': ([1],)}\nf = lambda: a['k'][0][0]", "a['k'][0][0] = 2"),
    ("a = [1]\na.append(a)\nf = lambda: a[1][1][0]", "a[0] = 2"),
    ("a = {1}\nf = lambda: max(a)", "a.add(2)"),
    ("a = collections.defaultdict(lambda: K)\nf = lambda: a[0]", "K = 2"),
    ("a = collections.deque([1])\nf = lambda: a[0]", "a[0] = 2"),
    ("a = {0: 1}\nview = types.MappingProxyType(a)\nf = lambda: view[0]", "a[0] = 2"),
    ("a = {0: 1}\nget = a.get\nf = lambda: get(0)", "a[0] = 2"),
    ("a = types.SimpleNamespace(k=1, lock=threading.Lock())\nf = lambda: a.k", "a.k = 2"),
    ("a = [1]\nnet.parameter('p', a)\nf = lambda p: p[0]", "a[0] = 2"),
    ("net.parameter('p', lambda: K)\nf = lambda p: p", "K = 2"),
    ("f = lambda: settings.k", "settings.k = 2"),
    ("f = lambda: settings.helper()", "settings.k = 2"),
    ("f = lambda module=settings: module.table[0]", "settings.table[0] = 2"),
    ("f = lambda: getattr(settings, 'TABLE'.lower())[0]", "settings.table[0] = 2"),
    ("def f():\n import settings\n return settings.table[0]", "settings.table[0] = 2"),
    ("def f():\n from settings import k\n return k", "settings.k = 2"),
    ("f = functools.partial(lambda a: a * K, 1)", "K = 2"),
    ("g = functools.cache(lambda: K)\nf = lambda: g()", "K = 2"),
    ("g = np.vectorize(lambda a: a * K)\nf = lambda: g(1)", "K = 2"),
    ("@functools.singledispatch\ndef g(a): return K\nf = lambda: g(1)", "K = 2"),
    ("class C: k = 1\nf = lambda: C.k", "C.k = 2"),
    ("class C: k = 1\nc = C()\nf = lambda: c.k * isinstance(c, C)", "c.k = 2"),
    ("class C:\n def __call__(self): return K\nf = C()", "K = 2"),
    ("class C:\n k = property(lambda self: K)\nc = C()\nf = lambda: c.k", "K = 2"),
    ("class C:\n k = functools.cached_property(lambda self: K)\nf = lambda: C().k", "K = 2"),
    ("class C:\n __slots__ = ('k',)\nc = C()\nc.k = 1\nf = lambda: c.k", "c.k = 2"),
    (f"class C:{METHOD}f = C().get", "K = 2"),
    (f"class B(abc.ABC):{METHOD}class C(B):\n def get(self): return super().get()\nf = C().get", "K = 2"),
    (f"@dataclasses.dataclass(frozen=True, slots=True)\nclass C:\n a: int = 0{METHOD}f = C().get", "K = 2"),
    (f"class C(typing.NamedTuple):\n a: int = 0{METHOD}c = C()\nf = lambda: c.get() + c.a", "K = 2"),
    ("class C(sn.Distribution):\n def quantile(self, u): return K\nf = lambda: C()", "K = 2"),
    ("class C: pass\nkey = C()\na = {key: 1}\nf = lambda: a[key]", "a[key] = 2"),
    ("key = object()\na = collections.OrderedDict({key: 1})\nf = lambda: a[key]", "a[key] = 2"),
    ("@dataclasses.dataclass(frozen=True)\nclass C: n: int\na = {C(0): 1}\nf = lambda: a[C(0)]", "a[C(0)] = 2"),
    (
        "a = last = types.SimpleNamespace(k=1)\nfor _ in range(3000): a = types.SimpleNamespace(to=a)\n"
        "def f(bus=a):\n while hasattr(bus, 'to'): bus = bus.to\n return bus.k",
        "last.k = 2",
    ),
]


@pytest.mark.parametrize(("source", "change"), CHANGES)
def test_a_change_reaches_only_later_games(run, source, change):
    scope, net = run(source)
    game = net.iterate()
    exec(change, scope)
    assert (value(game), value(game.with_parameters()), value(net.iterate())) == (1, 1, 2)


@pytest.mark.parametrize(
    "source",
    [
        "label = object()",
        "class C: pass\nlabel = C()",
        "class C: pass\nlabel = (C(), 1)",
        "label = enum.Enum('E', 'a b').a",
        "label = lambda: K",
        "class label: pass",
        "@dataclasses.dataclass(frozen=True)\nclass C: part: object\nclass D: pass\nlabel = C(D())",
    ],
)
def test_labels_keep_their_equality(run, source):
    scope, net = run(f"{source}\nspace = sn.Finite(label, 0)\na = collections.Counter([label])\nf = lambda: max(a)")
    assert value(net.iterate()) == scope["label"]


def test_a_label_built_inside_a_node_is_the_declared_one(run):
    classes = "class B: pass\n@dataclasses.dataclass(frozen=True)\nclass C(B): n: int\n"
    scope, net = run(f"{classes}space = sn.Finite(C(0), C(1))\nf = lambda: C(isinstance(C(0), B))")
    assert value(net.iterate()) == scope["C"](1)


def test_a_new_parameter_has_the_class_that_the_functions_know(run):
    scope, net = run("@dataclasses.dataclass\nclass C: n: int\nnet.parameter('p', C(0))\nf = lambda p: p == C(1)")
    assert value(net.iterate().with_parameters(p=scope["C"](1))) == 1


def test_an_object_that_owns_a_resource_is_not_copied(run):
    scope, net = run("class C:\n def __del__(self): pass\nnet.parameter('p', c := C())\nf = lambda: 0")
    assert net.iterate().parameters["p"] is scope["c"]


def test_a_script_read_from_standard_input():
    script = """
import semnet as sn
net, K = sn.Net(), 1
net.reward("ann", name="x")(lambda: K)
game, K = net.iterate(), 2
print(game.nodes["x"].body(), game.nodes["x"].where)
"""
    result = subprocess.run([sys.executable, "-"], input=script, capture_output=True, text=True, check=True)
    assert result.stdout.split() == ["1", "<stdin>:4"]


@pytest.mark.parametrize(
    "source",
    [
        "f = lambda: np.random.rand()",
        "f = lambda: np.random.default_rng().random()",
        "import random as r\nf = lambda: r.gauss(0, 1)",
        "from random import random as draw\nf = lambda: draw()",
        "from numpy.random import normal\nf = lambda: normal()",
        "from os import urandom\nf = lambda: urandom(1)[0]",
        "import secrets\nf = lambda: secrets.randbelow(2)",
        "rng = np.random.default_rng(0)\nf = lambda: rng.random()",
        "f = lambda draw=np.random.default_rng(0).random: draw()",
        "g = functools.partial(np.random.normal, 0)\nf = lambda: g()",
        "g = functools.cache(lambda: np.random.rand())\nf = lambda: g()",
        "g = np.vectorize(lambda a: np.random.rand())\nf = lambda: g(0)",
        "a = {'rng': np.random.RandomState(0)}\nf = lambda: a['rng'].rand()",
        "a = [lambda: np.random.rand()]\nf = lambda: a[0]()",
        "settings.rng = np.random.default_rng(0)\nf = lambda: settings.rng.random()",
        "net.parameter('rng', np.random.default_rng(0))\nf = lambda rng: rng.random()",
        "def f():\n import random\n return random.random()",
        "def f():\n import numpy\n return numpy.random.rand()",
        "def f():\n from numpy import sqrt, random\n return random.rand()",
        "class C:\n rng = np.random.default_rng(0)\n def get(self): return self.rng.random()\nf = C().get",
        "class C:\n def __init__(self): self.k = np.random.rand()\nf = lambda: C().k",
        "class C(sn.Distribution):\n def sample(self, uniform): return np.random.rand()\nf = lambda: C()",
        "from scipy import stats\nf = lambda: stats.norm(0, 1).rvs()",
        "from scipy import stats\ndraw = stats.norm(0, 1).rvs\nf = lambda: draw()",
    ],
)
def test_a_generator_is_found_even_in_a_branch_that_play_never_takes(run, source):
    hide = "\nhidden = f\nf = lambda stage, rng=0: hidden() if stage > 99 else 0"
    [problem] = problems(run(source + hide)[1])
    assert "'x' draws its own random numbers" in problem


@pytest.mark.parametrize(
    "source",
    [
        "f = lambda: __import__('ran' + 'dom').random()",
        "f = lambda: getattr(np, 'random').rand()",
        "import statistics\nf = lambda: statistics.NormalDist().samples(1)[0]",
        "import itertools\ncalls = itertools.count()\nf = lambda: sn.Normal(next(calls), 1)",
    ],
)
def test_hidden_randomness_is_found_by_asking_twice(run, source):
    [problem] = problems(run(source)[1])
    assert "for the same parents" in problem


@pytest.mark.parametrize(
    "source",
    [
        "def f():\n random = 1\n return random",
        "random = 1\nf = lambda: random",
        "import random\nf = lambda: 1",
        "a = types.SimpleNamespace(random=1, rvs=1)\nf = lambda: np.sqrt(a.random * a.rvs)",
        "a = np.random.default_rng(0).random(3)\nf = lambda: a[0] < 1",
        "a = {'rng': np.random.default_rng(0), 'k': 1}\nf = lambda: a['k']",
        "import random\nsettings.random = random\nf = lambda: settings.k",
        "net.parameter('rng', np.random.default_rng(0))\nf = lambda: 1",
        "from scipy import stats\nlaw = stats.uniform(0, 1)\nf = lambda: law.pdf(0.5)",
        "class C:\n def __init__(self): self.rng, self.k = np.random.default_rng(0), 1\n"
        " def draw(self): return self.rng.random()\n def get(self): return self.k\nf = C().get",
        "f = lambda: len(net.name) > 0",
    ],
)
def test_innocent_code_is_not_taken_for_random(run, source):
    assert value(run(source)[1].iterate()) == 1


@pytest.mark.skipif(sys.version_info < (3, 15), reason="this Python has no lazy imports")
def test_a_lazy_import_is_copied_and_checked_like_any_other(run):
    scope = {"net": (net := sn.Net())}
    exec("lazy import settings as late\nnet.reward('ann', name='pay')(lambda: late.k)", scope)
    game = net.iterate(1)
    sys.modules["settings"].k = 2
    assert sn.evaluate(game)["ann"].value == 1
    exec("lazy import random\nnet.reward('ann', name='luck')(lambda stage: stage > 99 and random.random())", scope)
    with pytest.raises(sn.ModelError, match="draws its own random numbers"):
        net.iterate(1)


def test_annotations_may_name_what_is_not_imported(tmp_path):
    (tmp_path / "typed.py").write_text(
        "import dataclasses, semnet as sn\n"
        "@dataclasses.dataclass\nclass Fee:\n    amount: Absent\n"
        "def game(size: Absent = 2) -> Absent:\n"
        "    net = sn.Net()\n"
        "    net.parameter('rate', 1.0)\n"
        "    net.decision('n', player='ann', actions=sn.Integer(0, size))\n"
        "    @net.reward('ann')\n"
        "    def pay(n: Absent, rate: Absent) -> Absent:\n"
        "        return Fee(n * rate).amount\n"
        "    return net.iterate(1)\n"
    )
    command = [sys.executable, "-m", "semnet", "sweep", "typed.py", "--set=size=3", "--vary=rate=1,2", "--json"]
    results = json.loads(subprocess.check_output(command, cwd=tmp_path))["results"]
    assert [row["value"] for row in results if row["level"] == 1] == [3, 6]
