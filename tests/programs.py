"""A seeded generator of random Python functions, for comparing the compiler with Python."""

import random

_NUMBERS = [
    "({N} + {N})", "({N} - {N})", "({N} * {N})", "({N} / {N})", "({N} // {N})", "({N} % {N})", "({I} ** {K})", "(-{N})",
    "abs({N})", "min({N}, {N})", "max({N}, {N}, {N})", "({N} if {B} else {N})", "({N} or {N})", "({N} and {N})",
    "float({N})", "math.sqrt({N})", "{L}[{I}]", "{L}[{K}]", "sum({L})", "max({L})", "d[{S}]", "d.get({S}, {N})",
    "{A}[{K}]", "{A}.sum()", "({A} @ {A})", "np.maximum({N}, {N})", "np.abs({N})", "helper({N})", "{I}", "{I}",
    "sum(z * {N} for z in {L} if z > {N})", "min({L}, key=lambda z: abs(z - {N}))", "({N}, {N}, {N})[{K}]",
    "next((z for z in {L} if z < {N}), {N})", "math.copysign(1, {N})", "np.clip({N}, -1, {N})", "round({N}, 1)",
]  # fmt: skip
_KINDS = {
    "N": (["x", "p", "q", "p", "q", "i", "0", "2", "0.5", "-1.5", "True"], _NUMBERS),
    "I": (["i", "k", "r", "r", "1", "-2", "3"], [
        "({I} + {I})", "({I} - {I})", "({I} * {I})", "({I} // {I})", "({I} % {I})", "({I} & {I})", "({I} ^ {I})",
        "({I} | {I})", "({I} << {K})", "({I} >> {I})", "(~{I})", "int({N})", "round({N})", "math.floor({N})",
        "len({L})", "int({B})", "min({I}, {I})", "max({I}, {I})", "abs({I})", "({I} if {B} else {I})", "{L}.count({N})",
    ]),
    "K": (["k", "0", "1", "2"], ["({I} % 3)", "min(max({I}, 0), 2)"]),
    "B": (["(k == 1)", "(x > 0)", "(p < q)", "(r > 1)", "(s is None)"], [
        "({N} < {N})", "({N} == {N})", "({I} <= {I} < {I})", "({I} != {I})", "(not {N})", "({B} and {B})",
        "({B} or {B})", "({N} in {L})", "({S} == {S})", "any(z > {N} for z in {L})", "(({N}, {N}) < ({N}, {N}))",
        "({L} == {L})",
    ]),
    "S": (["s", "t", "'up'", "'down'"], ["({S} if {B} else {S})", "('up', 'down', None)[{K}]", "({S} or 'up')"]),
    "L": (["g", "h"], [
        "[{N}, {N}, {N}]", "[z + {N} for z in {L}]", "({L} if {B} else {L})", "{L}[::-1]", "sorted({L})", "list({L})",
        "({L}[1:] + [{N}])",
    ]),
    "A": (["a", "u"], ["({A} * {N})", "({A} - {A})", "np.array({L}, dtype=float)", "{A}[::-1]", "{A}.copy()",
                       "np.where({A} > {N}, {A}, 1)"]),
}  # fmt: skip
_SIMPLE = [
    "p = {N}", "q = {N}", "p += {N}", "r = {I}", "r += {I}", "p, q = q, {N}", "t = {S}", "g = {L}", "h = {L}",
    "g[{K}] = {N}", "h[{I}] += {N}", "d[{S}] = {N}", "a[{K}] = {N}", "u = {A}", "u += {N}",
    "g, h = h, g", "a[1:] = {A}[:2]", "bump({N})", "g.sort()",
    "if {B}: return result({N})", "if {B} and {B}: raise ValueError", "if {B}: late = {N}", "if {B}: p = late",
]  # fmt: skip
_BLOCKS = [
    ["if {B}:"], ["if {B}:", "else:"], ["if {B}:", "elif {B}:", "else:"], ["for q in tuple({L}):"],
    ["for r in range({K}):"], ["for r in range(3):", "else:"], ["while (fuel := fuel - 1) > 0 and {B}:"],
    ["try:", "except ArithmeticError:"], ["try:", "finally:"],
]  # fmt: skip
_OPENING = """\
p, q, r, t, fuel = x, 1, i, 'up', 3
g, h, d = [x, i, 2.0], [1, k, 0.5], {'up': x, 'down': 1, None: 0}
a = np.array([x, 1.0, k]); u = a[:]
if k == 2: late = 1
def helper(z): return z + p if z > 0 else q
def bump(z):
 nonlocal p
 p = p + z
def result(z): return z, p, q, r, t == 'up', *g, *h, d['up'], d['down'], *a, *u
"""


class _Author:
    def __init__(self, seed):
        self.random = random.Random(seed)

    def filled(self, template, depth):
        first, *rest = template.split("{")
        return first + "".join(self.expression(part[0], depth) + part[2:] for part in rest)

    def expression(self, kind, depth):
        leaves, branches = _KINDS[kind]
        if depth == 0 or self.random.random() < 0.35:
            return self.random.choice(leaves)
        return self.filled(self.random.choice(branches), depth - 1)

    def block(self, depth, in_loop):
        lines = []
        for _ in range(self.random.randint(1, 3)):
            if depth == 0 or self.random.random() < 0.55:
                leaving = ["if {B}: break", "if {B}: continue"] * 3 * in_loop
                lines.append(self.filled(self.random.choice(_SIMPLE + leaving), 2))
                continue
            for header in self.random.choice(_BLOCKS):
                inner = self.block(depth - 1, in_loop or header.startswith(("for", "while")))
                lines += [self.filled(header, 1), *(f" {line}" for line in inner)]
        return lines


def program(seed):
    """The body of a function of the inputs `x`, `i`, `k` and `s`."""
    author = _Author(seed)
    return _OPENING + "\n".join([*author.block(2, False), author.filled("return result({N})", 2)])
