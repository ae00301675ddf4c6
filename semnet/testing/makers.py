"""Random games and policies, built from a source of whole numbers in which 0 is always the simplest choice."""

import inspect
import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from semnet.linear.matrices import linear_game
from semnet.model import memory
from semnet.model.checks import is_bounded
from semnet.model.distributions import Categorical, Normal
from semnet.model.domains import Domain, Legal
from semnet.model.forms import is_real
from semnet.model.game import Game
from semnet.model.net import Net
from semnet.model.spaces import Finite, Real, Space
from semnet.policies import LinearPolicy, Policy, Profile, TablePolicy, UniformPolicy
from semnet.testing.scripts import value_of

PLAYERS = ("ann", "bob", "cat")
MOST_CELLS = 2**20
_FREE_ROWS = 16


class Maker:
    """`source(most)` gives a number from 0 to `most`. `tape` keeps those numbers, and `lines` says what was made."""

    def __init__(self, source: Callable[[int], int]) -> None:
        self.source = source
        self.tape: list[int] = []
        self.lines: list[str] = []

    def upto(self, most: int) -> int:
        self.tape.append(self.source(most))
        return self.tape[-1]

    def one_of[T](self, options: Sequence[T]) -> T:
        return options[self.upto(len(options) - 1)]

    def some_of[T](self, options: Sequence[T], most: int) -> list[T]:
        return [option for option in options if self.upto(1)][:most]

    def signed(self, most: int) -> int:
        number = self.upto(2 * most)
        return (number + 1) // 2 * (1 if number % 2 else -1)

    def matrix(self, *shape: int) -> np.ndarray:
        """Entries from -1 to 1, in quarters."""
        return np.array([self.signed(4) / 4 for _ in range(math.prod(shape))]).reshape(shape)

    def lottery(self, size: int) -> list[float]:
        """Probabilities, of which some are zero, so that some observations lie off the path."""
        weights = [self.upto(3) for _ in range(size)]
        weights[0] += not any(weights)
        return [weight / sum(weights) for weight in weights]

    def finite_game(self, players: int = 3, horizon: int = 3, recall: bool | None = None) -> Game:
        """A hidden state that the players' moves drive, noisy signals of it, and tables of rewards."""
        names, stages = PLAYERS[: 1 + self.upto(players - 1)], 1 + self.upto(horizon - 1)
        recall = not self.upto(1) if recall is None else recall
        net, sizes, moves = Net("random finite game"), {"prev_state": 2, "state": 2}, list[str]()

        def table(name: str, parents: Sequence[str], entry: Callable[[], Any]) -> dict[Any, Any]:
            rows = {row: entry() for row in itertools.product(*(range(sizes[parent]) for parent in parents))}
            self.lines.append(f"{name}({', '.join(parents)}): {rows}")
            return rows

        def chance(name: str, parents: list[str], **options: Any) -> None:
            rows, sizes[name] = table(name, parents, lambda: self.lottery(2)), 2
            net.chance(Finite(0, 1), name=name, parents=parents, **options)(lambda *row: Categorical(rows[row]))

        for player in names:
            signal, move = f"{player}_signal", f"{player}_move"
            chance(signal, self.some_of(["prev_state", *moves], 2))
            sizes[move], observes = 2 + self.upto(1), [signal]
            if recall and stages > 1:
                memory.perfect_recall(net, f"{player}_memory", [signal, move])
                observes.append(f"prev_{player}_memory")
            barred = sizes[move] - 1 if self.upto(3) == 3 else None
            legal = None if barred is None else _barring(signal, barred)
            net.decision(move, player=player, actions=Finite(range(sizes[move])), observes=observes, legal=legal)
            rule = f", and {barred} is illegal if the signal is 1" * (barred is not None)
            self.lines.append(f"{move}: {sizes[move]} actions, observes {', '.join(observes)}{rule}")
            moves.append(move)
        self.lines.append(f"initial state: {(start := self.lottery(2))}")
        chance("state", self.some_of(["prev_state", *moves], 2), initial=Categorical(start))
        for player, move in zip(names, moves, strict=True):
            parents = [move, *self.some_of([name for name in ("prev_state", *moves) if name != move], 2)]
            pay = table(f"{player}_pay", parents, lambda: self.signed(5))
            net.reward(player, name=f"{player}_pay", parents=parents)(_looking_up(pay))
        if stages > 1 and self.upto(3) == 3:
            net.stop(lambda state: state == 1, name="over")
            self.lines.append("stops once state is 1")
        return self._iterated(net, stages)

    def continuous_game(self, players: int = 2, horizon: int = 3) -> Game:
        """A real state with Gaussian noise, noisy views of it, bounded real actions, and smooth rewards."""
        names, stages = PLAYERS[: 1 + self.upto(players - 1)], 1 + self.upto(horizon - 1)
        net, moves = Net("random continuous game"), [f"{player}_move" for player in names]
        pushes, noise = self.matrix(1 + len(names)).tolist(), self.one_of([1.0, 0.5, 0.25])
        parents = ["prev_state", *moves]
        net.chance(Real(), name="state", parents=parents, initial=Normal(0, 1))(
            lambda *values: Normal(_dot(pushes, values), noise)
        )
        self.lines.append(f"state: Normal({pushes} @ ({', '.join(parents)}), {noise}), at first Normal(0, 1)")
        for player, move in zip(names, moves, strict=True):
            view, others = f"{player}_view", [name for name in parents if name != move]
            net.chance(Real(), name=view)(lambda prev_state: Normal(prev_state, 0.5))
            net.decision(move, player=player, actions=Real(-1, 1), observes=[view, *["stage"] * (stages > 1)])
            aims = self.matrix(len(others)).tolist()
            net.reward(player, name=f"{player}_pay", parents=[move, *others])(_aiming(aims))
            self.lines.append(f"{move}: from -1 to 1, sees Normal(prev_state, 0.5)")
            self.lines.append(f"{player}_pay: -({move} - tanh({aims} @ ({', '.join(others)}))) ** 2")
        return self._iterated(net, stages)

    def linear_game(self, players: int = 2, states: int = 3) -> Game:
        """Stable linear dynamics and convex costs, in discrete or continuous time, with or without an end."""
        names, size = PLAYERS[: 1 + self.upto(players - 1)], 1 + self.upto(states - 1)
        horizon, continuous = self.one_of([1, 2, 5, math.inf]), bool(self.upto(1))
        motion = self.matrix(size, size)
        motion = motion / max(1.0, 1.25 * np.linalg.norm(motion, 2)) - continuous * np.eye(size)
        inputs = {player: np.eye(size, 1) + self.matrix(size, 1) for player in names}
        roots = {player: self.matrix(size, size) for player in names}
        costs = {player: np.eye(size) + root @ root.T for player, root in roots.items()}
        efforts = {player: self.one_of([1.0, 2.0, 0.25]) for player in names}
        settings: dict[str, Any] = {"continuous": continuous, "step": 0.1, "horizon": horizon}
        settings["discount"] = self.one_of([1.0, 0.9])
        plain = [{player: np.asarray(m).tolist() for player, m in each.items()} for each in (inputs, costs, efforts)]
        self.lines.append(f"linear_game({motion.tolist()}, {', '.join(map(str, plain))}, **{settings})")
        return linear_game(motion, inputs, costs, efforts, name="random linear game", **settings)

    def _iterated(self, net: Net, stages: int) -> Game:
        discount = self.one_of([1.0, 0.9, 0.5]) if stages > 1 else 1.0
        self.lines.append(f"horizon {stages}, discount {discount}")
        return net.iterate(stages, discount=discount)

    def policy(self, domain: Domain) -> Policy:
        """A table where that is small, a linear law where all is unbounded and real, and else a constant or uniform."""
        actions, seen = domain.actions, dict(zip(domain.names, domain.observations.parts, strict=True))
        if actions.finite and domain.observations.size * actions.size <= MOST_CELLS:
            height, width = int(domain.observations.size), int(actions.size)
            # A large table repeats a few rows, so that drawing and shrinking it stay quick.
            rows = [self._row(width) for _ in range(min(height, _FREE_ROWS + 1))]
            self.lines.append(f"{domain.decision} plays the rows {np.round(rows, 3).tolist()}")
            return TablePolicy(domain, np.resize(rows, (height, width)))
        seen.pop("stage", None)
        if is_real(actions) and all(map(is_real, seen.values())) and _is_free(actions):
            states = sum(len(space.slots) for space in seen.values())
            gain = self.matrix(len(actions.slots), states) / 8
            self.lines.append(f"{domain.decision} plays the gain {gain.tolist()}")
            return LinearPolicy(domain, gain)
        if is_bounded(actions) and self.upto(3) == 3:
            self.lines.append(f"{domain.decision} plays uniformly")
            return UniformPolicy(domain)
        action = value_of(actions, self.upto(1000))
        self.lines.append(f"{domain.decision} plays {action!r} where it may")
        return Constant(domain, action)

    def _row(self, width: int) -> np.ndarray:
        if width <= 4:
            return np.array(self.lottery(width))
        row = np.zeros(width)
        np.add.at(row, [self.upto(width - 1) for _ in range(1 + self.upto(2))], 1)
        return row / row.sum()

    def profile(self, game: Game, players: Sequence[str]) -> Profile:
        """A policy for each decision of these players. A player's decisions that share a policy get the same one."""
        made: dict[tuple[str, str], Policy] = {}
        profile = {}
        for domain in (game.domains[node.name] for player in players for node in game.decisions_of(player)):
            if (key := (domain.player, domain.policy)) not in made:
                made[key] = self.policy(domain)
            profile[domain.decision] = made[key].on(domain)
        return profile


@dataclass(frozen=True, eq=False, repr=False)
class Constant(Policy):
    """One action where it is legal, and elsewhere the first that is."""

    action: Any

    def distribution(self, observation: Sequence[Any], legal: Legal) -> Any:
        if legal is None or legal[self.domain.actions.index(self.action)]:
            return self.action
        return self.domain.choices[legal.index(True)]

    @property
    def reads(self) -> Sequence[str]:
        return ()


def _is_free(space: Space) -> bool:
    return all(slot.low < -1e308 and slot.high > 1e308 for slot in space.slots)


def _barring(signal: str, barred: int) -> Callable[..., Any]:
    def legal(**seen: int) -> range:
        return range(barred + (seen[signal] == 0))

    legal.__signature__ = inspect.Signature([inspect.Parameter(signal, inspect.Parameter.KEYWORD_ONLY)])  # type: ignore[attr-defined]
    return legal


def _looking_up(rows: dict[Any, Any]) -> Callable[..., Any]:
    return lambda *row: rows[row]


def _dot(weights: Sequence[float], values: Sequence[float]) -> float:
    return sum(weight * value for weight, value in zip(weights, values, strict=True))


def _aiming(aims: Sequence[float]) -> Callable[..., float]:
    return lambda move, *others: -((move - math.tanh(_dot(aims, others))) ** 2)
