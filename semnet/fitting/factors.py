"""The likelihood of one node's value given its parents, in many rows at once."""

from collections.abc import Callable, Mapping
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from semnet.engine import rules
from semnet.engine.rules import LEGAL, Rule
from semnet.fitting import rounding
from semnet.fitting.atoms import nearest_rule
from semnet.fitting.rowwise import Columns, Rowwise
from semnet.model.game import Game
from semnet.policies import Policy
from semnet.queries.likelihood import IMPOSSIBLE, OBSERVED, likelihood_rule

_CLOSE_MISS = 2e-3

Errors = Callable[[np.ndarray], Mapping[str, np.ndarray]]
"""For some of the rows, how far rounding may have moved the codes of each name."""


class Scores(NamedTuple):
    """Log-likelihoods, and how many of the factors in each are densities. Any mass outweighs every density."""

    logs: np.ndarray
    densities: np.ndarray

    @classmethod
    def certain(cls, count: int) -> Scores:
        return cls(np.zeros(count), np.zeros(count))

    def times(self, other: Scores) -> Scores:
        return Scores(self.logs + other.logs, self.densities + other.densities)

    def scaled(self, log_weights: np.ndarray | float) -> Scores:
        return Scores(self.logs + log_weights, self.densities)

    def at(self, rows: np.ndarray) -> Scores:
        return Scores(self.logs[rows], self.densities[rows])

    def products(self, groups: np.ndarray, count: int, powers: np.ndarray | float = 1.0) -> Scores:
        return Scores(*(np.bincount(groups, part * powers, count).astype(float) for part in self))

    def sums(self, groups: np.ndarray, count: int) -> Scores:
        """The total likelihood of the alternatives in each group."""
        fewest, peak = np.full(count, np.inf), np.full(count, -1e308)
        np.minimum.at(fewest, groups, np.where(self.logs > -np.inf, self.densities, np.inf))
        logs = np.where(self.densities == fewest[groups], self.logs, -np.inf)
        np.maximum.at(peak, groups, logs)
        with np.errstate(divide="ignore"):
            total = peak + np.log(np.bincount(groups, np.exp(logs - peak[groups]), count))
        return Scores(total, np.where(np.isinf(fewest), 0, fewest))

    @classmethod
    def either(cls, alternatives: list[Scores]) -> Scores:
        """The sum of equally long alternatives."""
        if len(alternatives) == 1:
            return alternatives[0]
        count = len(alternatives[0].logs)
        whole = cls(*map(np.concatenate, zip(*alternatives, strict=True)))
        return whole.sums(np.tile(np.arange(count), len(alternatives)), count)


class Factor:
    """A node's rule, or a decision's under a policy that is no mixture."""

    def __init__(self, game: Game, name: str, policy: Policy | None = None) -> None:
        self.game, self.name = game, name
        self.rule: Rule = rules.policy_rule(game, policy) if policy else rules.node_rule(game, name)
        self._legal, self._decides = None, policy is not None
        if policy and LEGAL in self.rule.inputs:
            self._legal = Rowwise(game, rules.legal_rule(game, policy.domain))

    @cached_property
    def value(self) -> Rowwise:
        """The codes of a deterministic node."""
        return Rowwise(self.game, self.rule)

    @cached_property
    def _likelihood(self) -> Rowwise:
        return Rowwise(self.game, likelihood_rule(self.game, self.rule))

    @cached_property
    def _nearest(self) -> Rowwise:
        return Rowwise(self.game, nearest_rule(self.rule)) if self.rule.random else self.value

    def scores(self, columns: Columns, seen: np.ndarray, stages: np.ndarray, errors: Errors) -> Scores:
        """The likelihood of the codes `seen`. A real that was rounded stands for the value that it was."""
        legal = self._legal(columns, stages) if self._legal else seen
        inputs: Columns = cache(lambda name: seen if name == OBSERVED else legal if name == LEGAL else columns(name))
        found = self._strictly(inputs, stages)
        if all(slot.whole for slot in self.rule.space.slots):
            return found
        missed = found.logs == -np.inf
        if not len(rows := np.flatnonzero(missed | (found.densities > 0) if self._decides else missed)):
            return found
        some: Columns = cache(lambda name: inputs(name)[rows])
        nearest, doubts, width = self._nearest(some, stages[rows]), errors(rows), seen.shape[1]
        slack = doubts.get(self.name, 0.0)
        if moved := {name: 2 * error for name, error in doubts.items() if name in self.rule.inputs and error.any()}:
            slack = slack + rounding.carried(self._nearest, some, stages[rows], moved)[:, -width:]
        # A tremble explains any action, so only a close miss is put down to rounding.
        ranges = np.array([slot.high - slot.low for slot in self.rule.space.slots], dtype=float)
        slack = np.where(missed[rows, None], slack, np.minimum(slack, _CLOSE_MISS * ranges))
        near = rounding.close(self.rule.space, nearest[:, -width:], seen[rows], slack)
        near &= nearest[:, 0] > 0 if self.rule.random else True
        if len(rows := rows[near]):
            meant = nearest[near, -width:]
            again = self._strictly(lambda name: meant if name == OBSERVED else inputs(name)[rows], stages[rows])
            found.logs[rows], found.densities[rows] = again
        return found

    def _strictly(self, inputs: Columns, stages: np.ndarray) -> Scores:
        if not self.rule.random:
            same = rounding.close(self.rule.space, self.value(inputs, stages), inputs(OBSERVED))
            return Scores(np.where(same, 0, -np.inf), np.zeros(len(same)))
        logs, densities = self._likelihood(inputs, stages).T
        return Scores(np.where(logs > IMPOSSIBLE, logs, -np.inf), densities)
