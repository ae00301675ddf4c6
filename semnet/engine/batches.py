"""How a run is cut into batches of episodes and spans of stages. The cuts never change a result."""

from collections.abc import Iterator

import numpy as np

from semnet.compiler.kernel import padded
from semnet.engine.stage import STAGE, Layout, Program

_STATE_BYTES, _RECORD_NUMBERS = 2**22, 2**19
"""A smaller state would stay in a nearer cache, but Python's work for each batch costs more than that saves."""
_STAGES_AT_ONCE = 2**22
"""About how many stages one call plays, so that Ctrl-C is soon answered."""
_FEWEST_BATCHES = 8


def batches(layout: Layout, episodes: int, program: Program, width: int = 0) -> range:
    """The first episode of each batch, whose size is the range's step. It does not depend on the number of threads.

    `width` is the count of numbers recorded per stage.
    """
    horizon = layout.game.horizon
    size = min(_STATE_BYTES // (8 * layout.height), _STAGES_AT_ONCE // horizon)
    size = min(size, _RECORD_NUMBERS // max(width * horizon, 1))
    size = min(size, max(episodes // _FEWEST_BATCHES, 2**16 // horizon), 256 if program.interpreted else size)
    return range(0, episodes, padded(max(size, 1)))


def spans(layout: Layout, state: np.ndarray, width: int = 1) -> Iterator[tuple[int, int]]:
    """The first stage and the number of stages of each call that a batch needs, until all of its episodes are over."""
    horizon = layout.game.horizon
    length = max(1, _STAGES_AT_ONCE // (state.shape[1] * width))
    for first in range(0, horizon, length):
        if first and state[STAGE].min() >= horizon:
            return
        yield first, min(length, horizon - first)
