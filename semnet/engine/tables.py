"""The table route: a rule whose parents are all finite is run by Python once per entry, and then looked up."""

import dataclasses
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from semnet.compiler import arrays, numbers
from semnet.compiler.graph import Op
from semnet.compiler.numbers import Number, is_scalar
from semnet.engine.rules import Rule
from semnet.model import sampling
from semnet.model.distributions import Categorical, Distribution, realise
from semnet.model.spaces import Product

if TYPE_CHECKING:
    from semnet.engine.routes import Translation

MAX_VALUES = 2**22
"""The most numbers in the table of a deterministic rule, which is filled in as play reaches its entries."""
MAX_OUTCOMES = 2**16
"""The most entries in the table of a random rule, which is filled in at once."""
SMALL = 2**12

_MAX_BRANCHES, _MAX_FAMILIES = 64, 8


def _parents(rule: Rule) -> Product:
    return Product(*rule.inputs.values())


def size(rule: Rule) -> float:
    return _parents(rule).size


def obstacle(rule: Rule) -> str | None:
    """Why a rule has no table, or None if it may have one."""
    if size(rule) == math.inf:
        return f"{next(name for name, space in rule.inputs.items() if not space.finite)!r} is not finite"
    most = MAX_OUTCOMES if rule.random else MAX_VALUES // max(len(rule.space.slots), 1)
    return f"its parents have more than {most:,} combinations of values" if size(rule) > most else None


def _row(translation: Translation) -> Op:
    codes = [code for parent in translation.codes for code in parent]
    return _parents(translation.rule).rank(codes) if codes else translation.tracer.graph.constant(0)


class ValueTable:
    """The codes of a deterministic rule. NaN marks an entry that Python has not given yet, or that raises."""

    def __init__(self, rule: Rule) -> None:
        self.parents = _parents(rule)
        self.columns = np.full((len(rule.space.slots), int(self.parents.size)), np.nan)

    def look_up(self, translation: Translation) -> Sequence[Op]:
        tracer, row = translation.tracer, _row(translation)
        codes = [tracer.graph.gather(column, row) for column in self.columns]
        tracer.defer_if(tracer.graph.any(~code.equals(code) for code in codes))
        return codes

    def remember(self, codes: Sequence[float], result: Sequence[float]) -> None:
        self.columns[:, int(self.parents.rank(codes))] = result


class OutcomeTable:
    """The distributions of a random rule, by family. An entry that fits no table, or raises, is left to Python.

    A family is a class whose fields are numbers, or None for lists of outcomes, of which a plain value is one.
    """

    def __init__(self, rule: Rule) -> None:
        self.rule = rule
        self.families: dict[Any, dict[int, list[Any]]] = {}
        for row, values in enumerate(_parents(rule).values()):
            try:
                family, entry = self._entry(rule.outcome(*values))
            except Exception:
                continue
            if entry and (family in self.families or len(self.families) < _MAX_FAMILIES):
                self.families.setdefault(family, {})[row] = entry

    def _entry(self, outcome: Any) -> tuple[Any, list[Any]]:
        if not isinstance(outcome, Distribution):
            return None, [1.0, *self.rule.space.encode(outcome)]
        outcome.check()
        if type(outcome) is Categorical:
            branches = [(weight, value) for value, weight in zip(*outcome.split(), strict=True) if weight > 0]
            entry = [number for weight, value in branches for number in (weight, *self.rule.space.encode(value))]
            return None, entry if len(branches) <= _MAX_BRANCHES else []
        entry = [getattr(outcome, field.name) for field in dataclasses.fields(outcome)]  # type: ignore[arg-type]
        return type(outcome), entry if all(map(is_scalar, entry)) else []

    def look_up(self, translation: Translation) -> Sequence[Op]:
        tracer, row = translation.tracer, _row(translation)
        kinds = np.full(int(size(self.rule)), -1.0)
        for kind, entries in enumerate(self.families.values()):
            kinds[list(entries)] = kind
        complete = len(self.families) == 1 and kinds.min() == 0
        flags = [
            tracer.graph.true if complete else tracer.graph.gather(kinds, row).equals(kind)
            for kind in range(len(self.families))
        ]
        tracer.defer_if(~tracer.graph.any(flags))
        options = [
            (flag & inner, codes)
            for flag, family in zip(flags, self.families, strict=True)
            for inner, codes in tracer.where(flag, self._draw, translation, family, row)
        ]
        return [code.real for code in tracer.cases(options)]

    def _draw(self, translation: Translation, family: Any, row: Op) -> tuple[Number, ...]:
        tracer, entries, space = translation.tracer, self.families[family], self.rule.space
        table = np.zeros((max(map(len, entries.values())), int(size(self.rule))))
        for at, entry in entries.items():
            table[: len(entry), at] = entry
        if family is not None:
            # A field that never varies stays known, so that only the sampler which suits it is compiled.
            fields = [
                given[0]
                if len({(type(value), value) for value in given}) == 1
                else arrays.looked_up(tracer, column, row, frozenset(map(type, given)))
                for column, given in zip(table, zip(*entries.values(), strict=True), strict=True)
            ]
            value = tracer.call(realise, tracer.call(family, *fields), translation.uniform)
            return tuple(Number(code, numbers.FLOAT) for code in translation.encode(space, value))
        width = 1 + len(space.slots)
        weights = tuple(arrays.looked_up(tracer, column, row, numbers.FLOAT) for column in table[::width])
        branch = tracer.call(sampling.pick, tracer.call(translation.uniform, 0), weights) if weights[1:] else 0
        start = numbers.lift(tracer, branch).real * (width * table.shape[1]) + row
        flat = table.ravel()
        return tuple(
            arrays.looked_up(tracer, flat, start + slot * table.shape[1], numbers.FLOAT) for slot in range(1, width)
        )
