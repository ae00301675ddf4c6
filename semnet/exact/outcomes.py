"""What nodes and policies give for many states at once. Python runs once for each combination of parents."""

import functools
import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from semnet.engine import rules
from semnet.engine.rules import LEGAL, Rule
from semnet.errors import ModelError
from semnet.exact.budget import CODE, LOOK_UP, NETWORK, OUTCOME, Budget, NotFinite
from semnet.exact.pools import Pool, distinct
from semnet.model.distributions import Bernoulli, Binomial, Categorical, Distribution, Normal, Poisson, weighted_values
from semnet.model.domains import Domain
from semnet.model.game import Game
from semnet.model.nodes import PREVIOUS, source_of
from semnet.model.spaces import Space
from semnet.policies import Policy, TablePolicy
from semnet.policies.mixtures import Blend
from semnet.policies.network import NetworkPolicy

MAX_ACTIONS = 2**16
"""The most actions that a decision lists."""


@dataclass(frozen=True)
class States:
    """`count` states at one stage, as the pool numbers of each name."""

    columns: Mapping[str, np.ndarray]
    count: int
    stage: int

    def at(self, rows: np.ndarray) -> States:
        return States({name: column[rows] for name, column in self.columns.items()}, len(rows), self.stage)

    def kinds(self, names: Any) -> tuple[States, np.ndarray]:
        """The distinct combinations of these names, and the one that each state has."""
        seen = replace(self, columns={name: self.columns[name] for name in names})
        firsts, kinds = distinct(seen.columns.values(), self.count)
        return seen.at(firsts), kinds


class Branches(NamedTuple):
    """Outcomes of states, sorted by `row`: the state, the pool number of the value, and its probability."""

    row: np.ndarray
    value: np.ndarray
    weight: np.ndarray

    def at(self, positions: np.ndarray) -> Branches:
        return Branches(*(array[positions] for array in self))

    def spread(self, kinds: np.ndarray, budget: Budget) -> tuple[np.ndarray, np.ndarray]:
        """For states of these kinds, where a row is a kind: each outcome's state, and its position here."""
        sizes = np.bincount(self.row, minlength=int(kinds.max(initial=-1)) + 1)
        counts = sizes[kinds]
        budget.hold(total := int(counts.sum()))
        shift = (np.cumsum(sizes) - sizes)[kinds] - (np.cumsum(counts) - counts)
        return np.repeat(np.arange(len(kinds)), counts), np.arange(total) + np.repeat(shift, counts)

    @classmethod
    def joined(cls, parts: list[Branches]) -> Branches:
        whole = cls(*map(np.concatenate, zip(*parts, strict=True)))
        return whole.at(np.argsort(whole.row, kind="stable"))


def _count(outcome: Any) -> float:
    """About how many values an outcome has: infinity if it is continuous."""
    if not isinstance(outcome, Distribution) or isinstance(outcome, Categorical | Bernoulli):
        return 1
    outcome.check()
    if isinstance(outcome, Normal):
        return math.inf if outcome.sd else 1
    if isinstance(outcome, Poisson | Binomial):
        return 20 * math.sqrt(outcome.expectation())
    if isinstance(outcome, Blend):
        return sum(_count(part) for part, weight in zip(outcome.outcomes, outcome.weights, strict=True) if weight)
    return outcome.support().size


class Store:
    """The values and results that have been met in a game. `points` puts continuous chance on a grid."""

    def __init__(self, game: Game, points: int | None) -> None:
        self.game, self.points = game, points
        self.gridded: set[str] = set()
        """The rules that have been put on the grid."""
        self.node = functools.cache(lambda name: (rules.node_rule(game, name), dict[Any, Any]()))
        self.pool, self.pool_of = functools.cache(self._pool), functools.cache(Pool)
        self.legal: dict[tuple[str, Space], tuple[Rule, dict[Any, Any], Pool]] = {}

    @classmethod
    def of(cls, game: Game, points: int | None) -> Store:
        return game.memo.get((cls, points)) or game.memo.setdefault((cls, points), cls(game, points))

    def _pool(self, name: str) -> Pool:
        """The pool of `x` and `prev_x`. An action's number is its position in `domain.choices`."""
        if name != source_of(name):
            return self.pool(source_of(name))
        pool = Pool(self.game.space(name if name == "stage" else PREVIOUS + name))
        if name in self.game.domains and self.game.domains[name].actions.size <= MAX_ACTIONS:
            for action in self.game.domains[name].choices:
                pool.number(action)
        return pool


class Outcomes:
    """Runs the rules of a store's game within a budget."""

    def __init__(self, store: Store, budget: Budget) -> None:
        self.store, self.game, self.budget = store, store.game, budget
        self._policy = functools.cache(lambda policy: (rules.policy_rule(self.game, policy), dict[Any, Any]()))

    def of_node(self, name: str, states: States) -> Branches:
        return self._run(*self.store.node(name), states, self.store.pool(name))

    def _run(self, rule: Rule, known: dict[Any, Any], states: States, pool: Pool, masks: Any = None) -> Branches:
        self.budget.spend(states.count * (LOOK_UP + CODE * len(rule.space.slots)))
        columns = [states.columns[name] for name in rule.inputs]
        keys = list(zip(*[column.tolist() for column in columns], strict=True)) if columns else [()] * states.count
        found: list[Any] = list(map(known.get, keys))
        missing = [at for at, entry in enumerate(found) if entry is None]
        pools = [masks if name == LEGAL else self.store.pool(name) for name in rule.inputs]
        inputs = [each.take(column[missing]) for each, column in zip(pools, columns, strict=True)]
        listed = 0
        for at, *values in zip(missing, *inputs, strict=True):
            found[at] = known.get(keys[at])
            if found[at] is None:
                found[at] = known[keys[at]] = self._call(rule, values, pool, states.stage)
                if rule.random:
                    self.budget.expect((listed := listed + len(found[at][0])) * OUTCOME)
        if not rule.random:
            return Branches(np.arange(states.count), np.array(found, dtype=np.intp), np.ones(states.count))
        numbers, weights = ([entry[part] for entry in found] for part in (0, 1))
        counts = list(map(len, numbers))
        self.budget.spend(sum(counts) * OUTCOME)
        return Branches(
            np.repeat(np.arange(states.count), counts),
            np.fromiter(itertools.chain.from_iterable(numbers), np.intp),
            np.fromiter(itertools.chain.from_iterable(weights), float),
        )

    def _call(self, rule: Rule, values: list[Any], pool: Pool, stage: int) -> Any:
        """The number of a rule's value, or if it is random the numbers of its outcomes and their probabilities."""
        value, listing = None, False
        try:
            value = rule.outcome(*values)
            if not rule.random:
                return pool.number(rule.space.canonical(value) if value is None else value)
            listing = True
            options = self._listed(rule, value)
            numbers = [pool.number(rule.space.canonical(v) if v is None else v) for v, _ in options]
            return tuple(numbers), tuple([float(weight) for _, weight in options])
        except NotFinite:
            raise
        except Exception as error:
            if listing and isinstance(error, ModelError):
                raise NotFinite(f"the outcomes of {rule.title} cannot be listed ({error})") from None
            codes = [code for space, v in zip(rule.inputs.values(), values, strict=True) for code in space.encode(v)]
            raise rule.failure(error, None, stage, codes, None if rule.random else value) from error

    def _listed(self, rule: Rule, outcome: Any) -> list[tuple[Any, float]]:
        if type(outcome) is Categorical and isinstance(outcome.probabilities, np.ndarray):
            outcome = Categorical(outcome.probabilities.tolist())  # Python's floats are several times quicker.
        if (count := _count(outcome)) < math.inf:
            self.budget.expect(count * LOOK_UP)
        elif self.store.points is None:
            raise NotFinite(f"{rule.title} draws from {type(outcome).__name__}, which is continuous")
        else:
            self.store.gridded.add(rule.name)
        return weighted_values(outcome, self.store.points or 1)

    def _masks(self, domain: Domain, states: States) -> tuple[Pool, np.ndarray]:
        if (key := (domain.decision, domain.actions)) not in self.store.legal:
            rule = rules.legal_rule(self.game, domain)
            self.store.legal[key] = rule, {}, Pool(rule.space)
        rule, known, pool = self.store.legal[key]
        seen, kinds = states.kinds(rule.inputs)
        return pool, self._run(rule, known, seen, pool).value[kinds]

    def legal(self, domain: Domain, states: States) -> np.ndarray:
        """Whether each action is legal in each state."""
        if domain.actions.size > MAX_ACTIONS:
            raise NotFinite(f"{domain.decision!r} chooses from {domain.actions!r}, more than {MAX_ACTIONS:,} actions")
        self.budget.spend(states.count * domain.actions.size)
        if domain.legal_body is None:
            return np.ones((states.count, len(domain.choices)), dtype=bool)
        pool, numbers = self._masks(domain, states)
        firsts, kinds = distinct([numbers], states.count)
        return np.array(pool.take(numbers[firsts]), dtype=bool).reshape(-1, len(domain.choices))[kinds]

    def codes(self, domain: Domain, states: States) -> np.ndarray:
        """The codes of each state's observation, in the spaces of a policy's domain."""
        codes = np.empty((states.count, len(domain.observations.slots)))
        self.budget.spend(CODE * codes.size)
        for name, part, span in zip(domain.names, domain.observations.parts, domain.observations.spans, strict=True):
            if name in self.game.constants:
                codes[:, span] = part.encode(self.game.constant_values[name])
                continue
            seen, kinds = states.kinds([name])
            pool, numbers = self.store.pool(name), seen.columns[name].tolist()
            if pool.space != part:
                values, pool = pool.take(seen.columns[name]), self.store.pool_of(part)
                numbers = list(map(pool.number, values))
            codes[:, span] = np.array([pool.codes[at] for at in numbers]).reshape(len(numbers), len(part.slots))[kinds]
        return codes

    def of_policy(self, policy: Policy, states: States) -> Branches:
        """The actions of a policy that is no mixture."""
        domain, pool = policy.domain, self.store.pool(policy.domain.decision)
        if isinstance(policy, TablePolicy):
            table = policy.at(self.codes(domain, states), self.legal(domain, states))
            rows, positions = np.nonzero(table)
            return Branches(rows, np.array(list(map(pool.number, domain.choices)))[positions], table[rows, positions])
        (rule, known), masks = self._policy(policy), None
        if domain.legal_body:
            masks, numbers = self._masks(domain, states)
            states = replace(states, columns={**states.columns, LEGAL: numbers})
        asked = len(known)
        if isinstance(policy, NetworkPolicy):
            self.budget.expect(NETWORK * (states.count - asked))
        branches = self._run(rule, known, states, pool, masks)
        if isinstance(policy, NetworkPolicy):
            self.budget.spend(NETWORK * (len(known) - asked))
        if domain.legal_body:
            played = states.at(branches.row)
            played = replace(played, columns={**played.columns, domain.decision: branches.value})
            obedience = rules.obedience_rule(self.game, domain)
            self._run(obedience, {}, played.kinds(obedience.inputs)[0], pool, masks)
        return branches
