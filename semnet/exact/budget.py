"""What exact work may cost, counted in units that do not depend on the clock, so that results are repeatable."""

from dataclasses import dataclass

from semnet.errors import SolverError

SECONDS = 1e-8
"""About how long one unit takes: one edge in one pass over the layers."""
BUILT_EDGE, LOOK_UP, CODE, OUTCOME, BUILT_NODE, LAYER = 6, 200, 10, 30, 6000, 1500
"""The units for making an edge, a rule's call, code and outcome, a node in a stage, and a layer in a pass."""
NETWORK = 4000
"""The further units for one call of a neural network in Python."""

CHEAP, LIMIT = 8e7, 3e9
MAX_EDGES = 40_000_000
"""The most edges held in memory."""

_ELSE = 'Simulation has no such limit: use sn.evaluate(..., episodes=) for values, and method="sarsa" to solve.'


class NotFinite(SolverError):
    """A game with continuous chance or continuous actions."""

    def __init__(self, cause: str) -> None:
        super().__init__(f"Exact inference needs a finite game, but {cause}. {_ELSE}")
        self.cause = f"the game is not finite: {cause}"


class TooLarge(SolverError):
    """A game whose exact solution is expected to take `work` units, which is past the limit that was set."""

    def __init__(self, work: float, limit: float, where: str) -> None:
        self.work, self.where = work, where
        self.cause = f"exact inference would take {work:.1e} steps or more ({where}), and its limit is {limit:.0e}"
        super().__init__(f"This game is too large: {self.cause}. {_ELSE}")


@dataclass
class Budget:
    """Work is paid for before it is done."""

    limit: float = LIMIT
    spent: float = 0.0
    edges: int = 0
    where: str = ""

    def expect(self, work: float) -> None:
        if self.spent + work > self.limit:
            raise TooLarge(self.spent + work, self.limit, self.where)

    def spend(self, work: float) -> None:
        self.expect(work)
        self.spent += work

    def hold(self, edges: int) -> None:
        self.edges += edges
        self.expect(self.edges * (LIMIT / MAX_EDGES) - self.spent if self.edges > MAX_EDGES else 0)
        self.spend(edges * BUILT_EDGE)
