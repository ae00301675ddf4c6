"""A finite game with some decisions left free, and the passes that give its values and beliefs."""

import math
import threading
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from semnet.errors import RunError, SolverError
from semnet.exact.budget import LIMIT, Budget
from semnet.exact.building import Builder, Question, pass_work
from semnet.exact.layers import LOG_TREMBLE, Layer, log_or_tremble
from semnet.exact.outcomes import Outcomes
from semnet.exact.sets import Meeting, Sets
from semnet.model.game import Game
from semnet.model.members import refuse_population
from semnet.policies import Profile, as_profile
from semnet.policies.lookup import tabulated
from semnet.policies.mixtures import drawn, spans


class Beliefs(NamedTuple):
    """For each decision layer by position, how likely each edge's state is given its set; and each set's log mass."""

    edges: Mapping[int, np.ndarray]
    log_mass: np.ndarray


Update = Callable[[Sets, np.ndarray, slice], np.ndarray]
"""From some sets, their action values and their entries, to their new behaviour."""


class Sweep(NamedTuple):
    """A player's value, and its action values, under `behaviour`."""

    value: float
    action_values: np.ndarray
    behaviour: np.ndarray


class ExactGame:
    """A *behaviour* is an array with the probability of each legal action at each information set in `sets`."""

    def __init__(self, game: Game, question: Question, limit: float = LIMIT) -> None:
        refuse_population(game, "Exact inference")
        self.game, self.question, budget = game, question, Budget(limit)
        self._lock = game.memo.setdefault("lock", threading.RLock())
        with self._lock, np.errstate(over="ignore"):
            builder = Builder(game, question, budget)
        self.stages, self.store, self.work = builder.stages, builder.outcomes.store, budget.spent
        self.layers: list[Layer] = [layer for stage in self.stages for layer in stage]
        self.sets, self.meetings = builder.register.sets(), builder.register.meetings

    @cached_property
    def pass_work(self) -> float:
        return pass_work(self.layers)

    @cached_property
    def recurring(self) -> np.ndarray:
        """Whether each set lies in more than one layer."""
        recurs, met = np.zeros(len(self.sets), dtype=bool), set()
        for layer in self.layers:
            if layer.entry is not None:
                sets = self.sets.of[layer.entry]
                recurs[sets if layer in met else sets[sets < layer.fresh.start]] = True
                met.add(layer)
        return recurs

    def values(self, behaviour: np.ndarray) -> np.ndarray:
        """Each player's expected total reward, discounted."""
        totals, weight = np.zeros(len(self.game.players)), 1.0
        with np.errstate(over="ignore", invalid="ignore"):
            for layer, masses in self.flows(behaviour):
                if layer.rewards is not None:
                    totals += weight * np.einsum("pe,e->p", layer.rewards, masses)
                weight *= layer.discount
        for player, total in zip(self.game.players, totals.tolist(), strict=True):
            if not math.isfinite(total):
                raise RunError(f"The rewards of {player!r} add up to more than a float can hold. Scale them down.")
        return totals

    def flows(self, behaviour: np.ndarray, *, possible: bool = False) -> Iterator[tuple[Layer, np.ndarray]]:
        """Each layer with the probability of each edge, or with a positive number wherever it is `possible`."""
        reach = np.ones(1)
        for layer in self.layers:
            masses = reach[layer.source] * layer.chance(behaviour)
            yield layer, masses
            reach = np.sign(layer.arrive(masses)) if possible else layer.arrive(masses)

    def on_path(self, behaviour: np.ndarray) -> np.ndarray:
        """Whether play can reach each set without a tremble."""
        reached = np.zeros(len(self.sets), dtype=bool)
        for layer, masses in self.flows(behaviour, possible=True):
            if layer.entry is not None:
                reached[self.sets.of[layer.entry[masses > 0]]] = True
        return reached

    def beliefs(self, behaviour: np.ndarray, player: int | None = None, *, discounted: bool = False) -> Beliefs:
        """Beliefs at the sets of one player, or all. If `discounted`, later stages weigh as they do in the value."""
        sets, logs = self.sets, log_or_tremble(behaviour, self.sets.sizes[self.sets.of])
        mine = [
            at for at, layer in enumerate(self.layers) if layer.entry is not None and player in (None, layer.player)
        ]
        reach, top, found = np.zeros(1), np.full(len(sets), -np.inf), dict.fromkeys(mine, np.zeros(0))
        for at, layer in enumerate(self.layers[: max(mine, default=-1) + 1]):
            if at in found:
                found[at] = reach
                np.maximum.at(top, self.sets_of(layer), reach)
            if at < mine[-1]:
                reach = layer.log_arrive(
                    reach[layer.source] + (layer.log_weight if layer.entry is None else logs[layer.entry])
                )
                if discounted and layer.discount != 1:
                    reach += math.log(max(layer.discount, 1e-300))
        return self._normalised({at: np.exp(found[at] - top[self.sets_of(self.layers[at])]) for at in mine}, top)

    def reached_beliefs(self, behaviour: np.ndarray, player: int, *, discounted: bool = False) -> Beliefs | None:
        """A player's `beliefs` by the quick way, if play reaches all of its sets so often that no tremble counts."""
        plain = self.plain_beliefs(behaviour, player, discounted=discounted)
        return plain if (plain.log_mass[self.sets.player == player] > LOG_TREMBLE / 2).all() else None

    def plain_beliefs(self, behaviour: np.ndarray, player: int, *, discounted: bool = True) -> Beliefs:
        """Beliefs several times more quickly, but zero at the sets that play does not reach."""
        reach, found = np.ones(1), {}
        for at, layer in enumerate(self.layers):
            if layer.player == player:
                found[at] = reach
            reach = layer.forward(reach, behaviour) * (layer.discount if discounted else 1.0)
        return self._normalised(found, np.zeros(len(self.sets)))

    def _normalised(self, reach: Mapping[int, np.ndarray], log_unit: np.ndarray) -> Beliefs:
        mass, layers = np.zeros(len(self.sets)), self.layers
        for at, weights in reach.items():
            np.add.at(mass, self.sets_of(layers[at]), weights)
        mass = np.maximum(mass, np.finfo(float).tiny)
        edges = {at: (reach[at] / mass[self.sets_of(layers[at])])[layers[at].source] for at in reach}
        return Beliefs(edges, np.log(mass) + log_unit)

    @cached_property
    def sets_of(self) -> Callable[[Layer], np.ndarray]:
        """Gives the set of each state of a decision layer."""
        layers = dict.fromkeys(self.layers)
        return {each: self.sets.of[each.entry[each.starts]] for each in layers if each.entry is not None}.__getitem__

    def sweep(
        self, behaviour: np.ndarray, player: int, beliefs: Beliefs, update: Update | None = None, absolute: bool = False
    ) -> Sweep:
        """Backward induction, in which `update` settles the player's sets that lie in one layer as it comes to them."""
        later, values, behaviour = np.zeros(0), np.zeros(len(behaviour)), behaviour.copy()
        for at, layer in reversed(list(enumerate(self.layers))):
            if layer.entry is None and not absolute:
                later = layer.backward(later, player)
                continue
            worth = layer.worth(later, player, absolute=absolute)
            if layer.player == player and layer.entry is not None:
                np.add.at(values, layer.entry, worth * beliefs.edges[at])
                if update and not (recurs := self.recurring[layer.fresh.start : layer.fresh.stop]).all():
                    entries, part = self.sets.part(layer.fresh)
                    new = update(part, values[entries], entries)
                    behaviour[entries] = np.where(recurs[part.of], behaviour[entries], new)
            worth *= layer.chance(behaviour)
            later = layer.gather(worth)
        return Sweep(float(later[0]), values, behaviour)

    def action_values(self, behaviour: np.ndarray) -> np.ndarray:
        """The owner's expected reward to go after each action, given the set, and discounted from that stage."""
        beliefs = self.beliefs(behaviour)
        parts = (self.sweep(behaviour, player, beliefs).action_values for player in np.unique(self.sets.player))
        return sum(parts, np.zeros(len(behaviour)))

    def informed_value(self, player: int, behaviour: np.ndarray | None = None) -> float:
        """What a player could earn who saw the whole state. Without a `behaviour`, every free decision serves it."""
        later = np.zeros(0)
        for layer in reversed(self.layers):
            worth = layer.worth(later, player)
            if layer.player == player or (layer.player is not None and behaviour is None):
                later = np.maximum.reduceat(worth, layer.starts)
            else:
                later = layer.gather(worth * (layer.weight if behaviour is None else layer.chance(behaviour)))
        return float(later[0])

    def behaviour(self, profile: Mapping[str, Any] | None) -> np.ndarray:
        """The behaviour of a profile at the free decisions."""
        policies, found = as_profile(self.game, profile), np.full(len(self.sets.action), np.nan)
        outcomes = Outcomes(self.store, Budget(math.inf))
        for meeting in self.meetings:
            name = meeting.domain.decision
            if len(spans([policies[name]])) > 1:
                raise SolverError(
                    f"The policy of {name!r} is a mixture, which no single table of probabilities equals."
                )
            with self._lock:
                played = outcomes.of_policy(drawn(policies[name], 0.5), meeting.states)
            width = meeting.legal.shape[1]
            table = np.bincount(played.row * width + played.value, played.weight, meeting.legal.size)
            if (abs(found[meeting.entries] - table[meeting.legal.ravel()]) > 1e-9).any():
                raise SolverError(
                    f"The decisions that share the policy {meeting.domain.policy!r} are given different ones."
                )
            found[meeting.entries] = table[meeting.legal.ravel()]
        return found

    def profile(self, behaviour: np.ndarray, off_path: np.ndarray | None = None) -> Profile:
        """Policies for the free decisions. They are uniform at observations that no play can produce."""
        off_path = ~self.on_path(behaviour) if off_path is None else off_path
        free = [domain for name, domain in self.game.domains.items() if name not in self.question.fixed]
        groups: dict[tuple[str, str], list[Meeting]] = {(domain.player, domain.policy): [] for domain in free}
        for meeting in self.meetings:
            groups[meeting.domain.player, meeting.domain.policy].append(meeting)
        policies = {}
        for key, domain in {(domain.player, domain.policy): domain for domain in free}.items():
            sets, firsts = np.unique(np.concatenate([[], *(each.sets for each in groups[key])]), return_index=True)
            codes = np.vstack([np.zeros((0, len(domain.observations.slots))), *(each.codes for each in groups[key])])
            entries = np.flatnonzero(np.isin(self.sets.of, sets))
            table = np.zeros((len(sets), len(domain.choices)))
            table[np.searchsorted(sets, self.sets.of[entries]), self.sets.action[entries]] = behaviour[entries]
            policies[key] = tabulated(domain, codes[firsts], table, off_path[sets.astype(np.intp)])
        return {domain.decision: policies[domain.player, domain.policy].on(domain) for domain in free}


def exact_game(game: Game, limit: float = LIMIT) -> ExactGame:
    """The game with every decision free, built once. Raises `SolverError` if it is not finite or is too large."""
    if ExactGame not in game.memo:
        game.memo[ExactGame] = ExactGame(game, Question(), limit)
    return game.memo[ExactGame]
