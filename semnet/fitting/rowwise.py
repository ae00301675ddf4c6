"""Run one of a game's rules on many rows of codes: in Python if few of them differ, and else as a kernel."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
import pandas as pd

from semnet.compiler.kernel import padded
from semnet.engine.routes import Router
from semnet.engine.rules import Rule
from semnet.engine.stage import STAGE, Layout, Program, Step
from semnet.model.game import Game
from semnet.policies import UniformPolicy

Columns = Callable[[str], np.ndarray]
"""The codes `[row, slot]` of each name."""

_FEW, _BATCH, _SAMPLE = 400, 2**13, 2**11
_HANDFUL = 100
"""Up to this many rows, a dictionary is quicker than hashing arrays."""
_ODD = np.uint64(0x9E3779B97F4A7C15)


def distinct_rows(blocks: Sequence[np.ndarray], rows: int) -> tuple[np.ndarray, np.ndarray]:
    """The first row of each kind, and the kind of each row, over arrays `[row, slot]`. The time is linear.

    >>> distinct_rows([np.array([[0.5], [np.nan], [0.5], [np.nan]])], 4)
    (array([0, 1]), array([0, 1, 0, 1]))
    """
    if rows <= _HANDFUL:
        numbers, table = dict[bytes, int](), np.concatenate([np.zeros((rows, 0)), *blocks], axis=1) + 0.0
        found = [numbers.setdefault(row.tobytes(), len(numbers)) for row in table]
        return np.array([*map(found.index, numbers.values())], dtype=np.intp), np.array(found, dtype=np.intp)
    words = [(column + 0.0).view(np.uint64) for block in blocks for column in block.T]
    key = np.zeros(rows, dtype=np.uint64)
    for word in words:
        key += word
        key ^= key >> np.uint64(31)
        key *= _ODD
        key ^= key >> np.uint64(29)
    kinds = pd.factorize(key)[0]
    firsts = np.flatnonzero(np.diff(np.maximum.accumulate(kinds), prepend=-1))
    if len(firsts) < rows:
        collided, models = np.zeros(rows, dtype=bool), firsts[kinds]
        for word in words:
            collided |= word != word[models]
        kinds[collided] = len(firsts) + np.arange(collided.sum())
        firsts = np.append(firsts, np.flatnonzero(collided))
    return firsts, kinds


class Rowwise:
    """A rule that draws nothing, as a function of arrays."""

    def __init__(self, game: Game, rule: Rule) -> None:
        self.game, self.rule, self._spent = game, rule, 0

    def __call__(self, columns: Columns, stages: np.ndarray) -> np.ndarray:
        """The codes `[row, slot]` of the rule's value. `stages` serve only its error messages."""
        blocks, rows = [columns(name) for name in self.rule.inputs], len(stages)
        if rows > _SAMPLE and len(distinct_rows([block[:_SAMPLE] for block in blocks], _SAMPLE)[0]) > _FEW:
            return self._compiled(blocks, stages)
        firsts, kinds = distinct_rows(blocks, rows)
        blocks = [block[firsts] for block in blocks]
        # Python answers until it has cost about what compiling would.
        self._spent += len(firsts)
        return (self._compiled if self._spent > _FEW else self._interpreted)(blocks, stages[firsts])[kinds]

    def _interpreted(self, blocks: list[np.ndarray], stages: np.ndarray) -> np.ndarray:
        rule, found = self.rule, np.empty((len(stages), len(self.rule.space.slots)))
        for row, codes in enumerate(np.hstack([found[:, :0], *blocks]).tolist()):
            try:
                found[row] = rule.space.encode(rule.outcome(*rule.decode(codes)))
            except Exception as error:
                raise rule.failure(error, None, int(stages[row]), codes, None) from error
        return found

    @cached_property
    def _kernel(self) -> tuple[Layout, list[range], range, Program]:
        game = self.game
        layout = Layout(game, {name: UniformPolicy(domain) for name, domain in game.domains.items()}, [])
        inputs = [layout.reserve(len(space.slots)) for space in self.rule.inputs.values()]
        outputs, step = layout.reserve(len(self.rule.space.slots)), Step(layout)
        given = {name: [*map(step.graph.input, rows)] for name, rows in zip(self.rule.inputs, inputs, strict=True)}
        step.updates |= zip(outputs, step.apply(Router.of(game).fragment(self.rule), None, **given), strict=True)
        return layout, inputs, outputs, step.program()

    def _compiled(self, blocks: list[np.ndarray], stages: np.ndarray) -> np.ndarray:
        layout, inputs, outputs, program = self._kernel
        found = np.empty((len(stages), len(outputs)))
        for first in range(0, len(stages), _BATCH):
            mine, count = slice(first, first + _BATCH), min(_BATCH, len(stages) - first)
            state = layout.workspace.array("rows", layout.height, padded(count))
            state[: outputs.start] = 0
            state[STAGE, :count], state[STAGE, count:] = stages[mine], self.game.horizon
            for rows, block in zip(inputs, blocks, strict=True):
                state[rows.start : rows.stop, :count] = block[mine].T
            program.run(state, 1, 0)
            found[mine] = state[outputs.start : outputs.stop, :count].T
        return found
