"""Copies of the bundled games, each with one bug that `iterate()` lets through."""

import importlib
import inspect
from typing import NamedTuple

from semnet.testing import bounded, symmetric, zero_sum

COIN = """
class Coin(sn.Distribution):
    def sample(self, uniform):
        return "weak" if uniform(0) < 0.6 else "strong"
    def log_density(self, value):
        return math.log(0.5)
    def support(self):
        return sn.Finite("weak", "strong")
"""


class Bug(NamedTuple):
    """`stages` is the fewest that can show the bug, and `picks` the fewest choices that are not the simplest."""

    game: str
    old: str
    new: str
    kind: str
    subject: str
    stages: int
    picks: int
    properties: tuple = ()
    header: str = ""

    def source(self):
        text = inspect.getsource(importlib.import_module(f"semnet.games.{self.game}"))
        assert text.count(self.old) == 1
        imports = f"import math, time\nimport numpy as np\nimport semnet as sn\n{self.header}\n"
        return text.replace(self.old, self.new).replace("import semnet as sn\n", imports)

    def planted(self):
        scope = {"__name__": "planted_game"}
        exec(compile(self.source(), f"{self.game}.py", "exec"), scope)
        return scope["game"]()


# fmt: off
BUGS = {
    "a missing clamp": Bug(
        "grid", "min(max(prev_tap + move, 0), 10)", "max(prev_tap + move, 0)", "outside space", "tap", 6, 6),
    "a root of a low voltage": Bug(
        "grid", "- ((V3 - 1) / eps) ** 2", "+ np.sqrt(V3 - 0.85)", "not finite", "quality", 5, 6),
    "a spread that turns negative": Bug(
        "midair", "sn.Normal(height, radar)", "sn.Normal(height, radar + height / 10)",
        "bad distribution", "echo", 1, 1),
    "no move after a take": Bug(
        "centipede", 'else ["pass"]', "else []", "no legal action", "move2", 1, 0),
    "a level 0 that ignores the rules": Bug(
        "kuhn", '@net.reward("first")', 'net.level0("closing")(lambda card1: "bet" if card1 == "king" else "pass")\n'
        '@net.reward("first")', "illegal action", "closing", 1, 1),
    "a grudge kept in a global": Bug(
        "prisoners_dilemma", '    return "cooperate" if remembered[-1] is None else remembered[-1][1]',
        '    SEEN.add(remembered[-1] and remembered[-1][1])\n    return "defect" if "defect" in SEEN else "cooperate"',
        "hidden state", "move1", 2, 1, header="SEEN = set()"),
    "a counter that runs out": Bug(
        "stackelberg", "    intercept, slope = market\n", "    CALLS[0] += 1\n    intercept, slope = market\n"
        "    own += CALLS[0] > 500\n", "hidden state", "profit", 1, 0, header="CALLS = [0]"),
    "a tie broken by the clock": Bug(
        "cournot", "own * (price - cost)", "own * (price - cost) + (own == other == 12) * (time.time_ns() % 999_983)",
        "hidden state", "profit", 1, 2),
    "a division by the gap": Bug(
        "auction", "else (value - bid) / 2", "else (value - bid) / (1 + bid - 2 * value)",
        "exception", "surplus", 1, 0),
    "a wall left out": Bug(
        "hide_and_seek", "min(max(cell[0] + east, 0), edge)", "min(cell[0] + east, edge)",
        "outside space", "seeker", 1, 1),
    "draws that differ from the density": Bug(
        "cournot", 'sn.Categorical({"weak": 0.5, "strong": 0.5})', "Coin()", "engines", "firm", 0, 0, header=COIN),
    "a rake": Bug(
        "kuhn", "return -winnings", "return -min(winnings, 1.5)", "property", "zero_sum", 1, 3, (zero_sum(),)),
    "a bonus for one side": Bug(
        "money_request", 'f"request{rival}", "bonus"]', '"request2", "bonus"]', "property", "symmetric", 1, 1,
        (symmetric(("request1", "request2")),)),
    "a cost with the wrong sign": Bug(
        "tiger", "else treasure", "else treasure + cost", "property", "bounded", 1, 1, (bounded("agent", -100, 10),)),
    "a tap that jumps": Bug(
        "grid", "min(max(prev_tap + move, 0), 10)", "(prev_tap + move) % 11", "property", "the invariant", 6, 6,
        (lambda tap, prev_tap: abs(tap - prev_tap) <= 1,)),
}
# fmt: on
