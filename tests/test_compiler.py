"""Compiled functions give Python's answer, or hand the episode to Python."""

import collections
import dataclasses
import math
import sys
import typing

import numpy as np
import pytest
from differential import compare, function_of
from programs import program

from semnet.compiler import bytecode, library, native, numbers, tracer

pytestmark = [
    pytest.mark.skipif(sys.version_info[:2] not in bytecode.KNOWN_PYTHONS, reason="this Python is not compiled"),
    pytest.mark.filterwarnings("ignore::SyntaxWarning"),
]


@dataclasses.dataclass
class Point:
    across: float
    up: float = 1.0

    @property
    def size(self):
        return abs(self.across) + abs(self.up)

    def moved(self, step):
        return Point(self.across + step, up=self.up)


@dataclasses.dataclass
class Doubling:
    amount: float

    def __setattr__(self, name, value):
        object.__setattr__(self, name, 2 * value if isinstance(value, float) else value)


class Offer(typing.NamedTuple):
    price: float
    size: int


SCOPE = {
    "Point": Point, "Doubling": Doubling, "Offer": Offer, "abc": collections.abc, "PRICES": [3, 1.5, 4],
    "MOVES": {"up": (0, 1), "down": (0, -1), None: (0, 0)}, "TABLE": np.arange(12.0).reshape(3, 4) ** 2,
    "COUNTS": np.arange(14) % 5, "GAIN": np.array([[1.0, 0.1, 0], [0, 1, 0.1], [0.5, 0, 1]]),
}  # fmt: skip


def compiled(source, **options):
    found = compare(function_of(source, **SCOPE), **options)
    assert found.route == "compiled", f"{source}: {found.reason}"
    return found


def cases(text):
    """One case a line, in which " ¶ " starts a new line of the function."""
    return [line.replace(" ¶ ", "\n") for line in text.strip().splitlines()]


@pytest.mark.parametrize("symbol", [symbol for symbol in numbers.OPERATORS if symbol != "@"])
def test_operators_at_edge_values(symbol):
    whole = [("i", "j"), ("b", "c"), ("b", "i"), ("m", "i"), ("COUNTS[i]", "j"), ("i", "2")]
    whole += [] if symbol in ("**", "<<") else [("m", "n")]
    real = [("e", "f"), ("e", "i"), ("m", "x"), ("max(0, x)", "min(y, 1)"), ("v[1]", "i"), ("e", "2")]
    for left, right in whole + ([] if symbol in ("&", "|", "^", "<<", ">>") else real):
        compiled(f"{left} {symbol} {right}", tolerance=1e-15 if symbol == "**" else 0)


@pytest.mark.parametrize("name", [*library.LIBM, "sqrt", "log", "fabs", "floor", "ceil", "trunc", "isfinite", "isnan"])
def test_functions_of_one_number_at_edge_values(name):
    for module in ["math", "np"] if hasattr(np, name) else ["math"]:
        compiled(f"{module}.{name}((e, e * e - e * 2, i / 4)[k])")


@pytest.mark.parametrize(
    "source",
    cases("""
-e, +e, abs(e), not e, bool(e), float(m), -m, abs(m)
~m, -b
int(e)
round(e)
round(e, 2)
round(m, 1)
round(v[2], 1), round(v[2])
divmod(e, f)
pow(e, i)
math.pow(e, f)
math.fmod(e, f)
math.hypot(e, f)
math.log(e, f)
math.dist((e, 1), (f, i))
math.isclose(e, f), math.isclose(e, f, abs_tol=0.5)
math.radians(e), math.degrees(x), math.isinf(e * f)
math.atan2(e, f)
math.atan2(-max(0, e), -1), math.atan2(i * 0, -1)
math.copysign(1, e // f), math.copysign(1, i * j)
math.copysign(1, min(1, e) * i)
1 if min(e * f - e * f, 1) == 1 else 0
(e * f - e * f) in [e * f - e * f, 1]
np.maximum(e * f - e * f, 1), np.sign(e), np.rint(e)
np.power(i, j)
np.minimum(m, e), np.square(m)
np.array([e, f]).astype(int)
sorted([e * f - e * f, 1, e])[0]
"""),
)
def test_other_functions_at_edge_values(source):
    compiled(source)


ORDINARY = cases("""
x if 0 < i <= j else y or i and b
s == 'up', s is None, s in ('up', 'down'), not s
'down' if s == 'up' else s
len(s or '') + x
{'up': x, 'down': -x}.get(s, 0)
{'up': x, 'down': -x}[s]
colour is Colour.RED, colour.value * x, Colour.BLUE if x > 0 else colour
effort * x + (effort > i)
cell[0] + x * cell[1], cell == (k, 1), (k, 1) < cell
pair[::-1], pair + (i,), pair.count(k), max(pair)
x if maybe is None else maybe + x
(maybe or 1) * i
[a + z for a, z in zip(pair, MOVES[s])]
np.array(pair) + MOVES[s]
PRICES[i] * x
PRICES.index(i)
TABLE[k, i], TABLE[k].sum(), COUNTS[i]
isinstance(x, float), isinstance(i, float), isinstance(b, int), isinstance(v, np.ndarray), isinstance(s, str)
isinstance(i // 2, int), isinstance(i / 2, float), isinstance(b + c, bool), isinstance(b & c, bool)
sum(z * x for z in range(i))
sum([1e16, x, -1e16]), sum([0.1, 0.2, x, 0.3, i]) * 1e16
math.prod([x, i, 2]), any([x, i]), all(z > 0 for z in (x, i))
len([z for z in (x, y, i) if z > 0]), max((z for z in (x, y) if z > 0), default=-1)
min(z for z in (x, y) if z > 0)
max(range(3), key=lambda z: (x, y, 1)[z]), min(['up', 'down'], key={'up': x, 'down': y}.get)
sorted([x, y, i]), sorted((x, y, i), reverse=True)
sorted(range(3), key=lambda z: (x, y, 1)[z]), sorted(range(3), key=lambda z: (x, y, 1)[z], reverse=True)
sorted([(x, 'up'), (y, 'down')])[0][1]
bids = [x, y, 1] ¶ same = bids ¶ bids.sort() ¶ return same
queue = [x, y] ¶ queue.insert(0, i) ¶ queue.reverse() ¶ return queue.pop(0), queue.pop(), queue
next((z for z in (x, y) if z > 0), -1), sum(filter(None, (x, y)))
functools.reduce(operator.mul, (x, y), 2), list(map(abs, (x, y))), list(reversed((x, y)))
functools.partial(max, 0)(x), sum(a * z for a, z in itertools.product((1, 2), (3, 4)))
first, *rest = x, y, i ¶ return [*rest, first], 2 * [x]
d = {z: z * x for z in range(3)} ¶ d[k] += 1 ¶ return [value for _, value in d.items()]
dict.fromkeys('ab', x)['a']
d = {**{'up': x}, 'down': y, **{'up': i}} ¶ return list(d.values())
a = [0, 0] ¶ alias = a ¶ if b: alias[1] = x ¶ return a
a, z = [x], [y] ¶ (a if b else z)[0] = 9 ¶ return a, z
a = [] ¶ for z in (x, y): ¶  if z > 0: a.append(z) ¶ return sum(a), len(a), bool(a)
t = 0 ¶ for z in range(5): ¶  if z == i: break ¶  if z == j: continue ¶  t += z ¶ else: t = -t ¶ return t
t, z = 0, k ¶ while z > 0: ¶  t += x ¶  z -= 1 ¶ return t
def count(): ¶  nonlocal t ¶  t += x ¶ t = 0 ¶ count() ¶ if b: count() ¶ return t
fs = [lambda: z * x for z in range(3)] ¶ return [g() for g in fs]
def g(a, /, z=2, *r, t=1, **o): return (a + z + sum(r)) * t + len(o) ¶ return g(x), g(*pair, x, **{'t': i}, a=1)
def steps(): ¶  yield x ¶  if b: yield y ¶ return sum(steps())
def power(z): return 1 if z == 0 else x * power(z - 1) ¶ return power(3)
match s: ¶  case 'up': return x ¶  case None: return 0 ¶  case _: return -x
assert x > 0, f'{x} is too small' ¶ return x
try: t = x + 1 ¶ finally: t = t * 2 ¶ return t
from math import cos ¶ return cos(x)
Point(x).moved(y).size, Point(x, up=i).up
price, size = Offer(x, i) ¶ return price * Offer(size=j, price=1).size + size
GAIN @ v + w * x, v @ w, GAIN.dot(v), (GAIN.T @ v).T
np.linalg.norm(v - w), np.linalg.norm(v, 1), np.linalg.norm(v, ord=np.inf), np.linalg.norm([x, 1])
v.sum(), v.mean(), v.max(), np.min(v), v.argmax(), np.argmin(v), v.prod(), (v > 0).any(), np.all(v), (v > 0).sum()
np.clip(v, -1, x), np.where(v > w, v, 0), np.maximum(v, 0), np.tanh(v), np.abs(v), -v, ~(v > 0), v**2
np.logical_and(v, w), np.logical_or(v, w), np.logical_not(v), np.add(v, i), np.subtract(v, w), np.multiply(v, 2)
np.concatenate([v[1:], [x]]), np.append(v, i), np.roll(v, 1), np.stack([v, v]).sum(axis=0), np.full(2, x)
np.hstack([v, w]), np.vstack([v, w]).flatten(), np.outer(v, w).reshape(9), np.cumsum(v), np.sort(v), np.round(v)
v * max(0, x), np.exp(min(x, 1)), np.abs(max(0, x)), np.clip(max(0, x), 0, 2)
v.tolist(), np.asarray(v).shape, len(v), np.float64(i), np.zeros_like(v), v[i]
a = v.copy() ¶ view = a[1:] ¶ view += x ¶ a[k] = 7 ¶ return a, v
a = np.zeros(3) + 1 ¶ a[k] = x ¶ return a
a = np.zeros(2, dtype=int) ¶ a[b * 1] = x ¶ return a
a = np.eye(3) ¶ a[k] = v ¶ return a @ v
""")


@pytest.mark.parametrize("source", ORDINARY)
def test_ordinary_code_compiles_and_never_needs_python(source):
    assert compiled(source).replayed == 0


@pytest.mark.parametrize(
    "source",
    cases("""
try: return 1 / x ¶ except ZeroDivisionError: return -1
try: return PRICES[i] ¶ except IndexError: return -1
t = 0 ¶ while t * t < abs(m): t = 2 * t + 1 ¶ return t
d = {i: x, j: 5} ¶ return d[i], len(d), d.get(1, 0), 2 in d, sum(d)
d = {} ¶ for z in (i, j): d[z] = d.get(z, 0) + x ¶ return sum(d.values()), len(d)
d = {0: 1, 1: 2} ¶ d[k] = x ¶ return sum(d.values())
d = {(k, s): 1, (1, 'up'): 2} ¶ return d[1, 'up']
"""),
)
def test_python_answers_the_episodes_that_compiled_code_cannot(source):
    assert 0 < compiled(source).replayed < 0.7


@pytest.mark.parametrize(
    "source",
    cases("""
a = [1] ¶ lazy = (z for z in a) ¶ a.append(x) ¶ return sum(lazy)
t = 1 ¶ lazy = (z * t for z in (1, 2)) ¶ t = x ¶ return sum(lazy)
a = [1] ¶ lazy = itertools.chain(a) ¶ a.append(x) ¶ return sum(lazy)
lazy = (z for z in (x, y)) ¶ return sum(lazy) + sum(lazy)
def g(): ¶  a = [0] ¶  yield a ¶  a[0] = x ¶  yield a ¶ return sum(z[0] for z in g())
sum(g() for g in (lambda: z * x for z in range(3)))
a = [1, 2] ¶ for z in a: ¶  if len(a) < 4: a.append(x) ¶ return sum(a)
a = [1] ¶ held = {0: a} | {} ¶ a[0] = x ¶ return held == {0: [1]}
a = [1] ¶ held = Point((a,)) ¶ a[0] = x ¶ return held == Point(([1],))
a = [1, 2, 3] ¶ a += v ¶ return len(a)
a = v.copy() ¶ z = a if b else w ¶ a[0] = 9 ¶ return z
a = np.zeros((3, 2)) ¶ row = a[k] ¶ a[1, 0] = x ¶ return row
a = np.zeros(2) ¶ view = np.ravel(a) ¶ a[0] = x ¶ return view
np.array([i, max(0, x)])[0] // 2
isinstance(np.concatenate([v[:0], [i]])[0], float)
(v > 0) + (w > 0)
isinstance(max(0, x), int)
isinstance(lambda: x, abc.Callable)
type(z for z in (1, 2)) is list or x
Doubling(x).amount
next(range(k), x)
math.trunc(COUNTS[i])
functools.cache(len)([x])
np.array([x, math.nan], dtype=int)
range(10**12)[m]
def g(z): return 0 if z <= 0 else g(z - 1) + 1 ¶ return g(x)
len(str(x)) + len(f'{i}')
"""),
)
def test_doubtful_code_keeps_its_meaning_or_is_refused(source):
    assert compare(function_of(source, **SCOPE)).reason


def test_a_refusal_names_its_cause_and_line():
    def function(x):
        return math.gamma(x)

    line = function.__code__.co_firstlineno + 1
    assert compare(function).reason.startswith(f"it calls gamma on values that vary (test_compiler.py:{line})")


def test_an_unknown_python_compiles_nothing(monkeypatch):
    monkeypatch.setattr(bytecode, "KNOWN_PYTHONS", ())
    assert [compare(function_of(source)).route for source in ("x + 1", "i + 1")] == ["interpreter", "table"]


def test_endless_code_is_refused(monkeypatch):
    monkeypatch.setattr(tracer, "MAX_STEPS", 1000)
    assert "too long" in compare(function_of("sum(x for _ in range(500))")).reason


def test_random_programs():
    found = [compare(function_of(program(seed))) for seed in range(60)]
    assert sum(each.route == "compiled" and each.replayed < 0.5 for each in found) >= 35


@pytest.mark.skipif("+sse2" not in native.processor()[1], reason="the processor is not x86")
def test_the_oldest_processor(monkeypatch):
    monkeypatch.setattr(native, "processor", lambda: ("x86-64", "+sse2"))
    for source in ("round(e), math.floor(f)", "TABLE[k, i] + math.exp(x)", "m ^ n", "e // f"):
        compiled(source)


@pytest.mark.skipif(sys.version_info < (3, 15), reason="these are new in Python 3.15")
@pytest.mark.parametrize(
    "source", ["FROZEN[k] + FROZEN.get(i, x) + sum(FROZEN.values())", "sum([*pair for pair in ((x, i), (y, 1))])"]
)
def test_frozen_dictionaries_and_unpacking_in_comprehensions(source):
    assert compare(function_of(source, FROZEN=eval("frozendict({0: 1.5, 1: 2, 2: -1})"))).route == "compiled"
