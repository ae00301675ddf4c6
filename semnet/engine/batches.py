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
_BATCH_ROOM, _RECORD_ROOM = 64, 8
"""On a device with more room, a batch and a span's record grow by no more than this."""


def batches(layout: Layout, episodes: int, program: Program, width: int = 0) -> range:
    """The first episode of each batch, whose size is the range's step. It does not depend on the number of threads.

    `width` is the count of numbers recorded per stage.
    """
    horizon, room = layout.game.horizon, layout.device.room
    size = min(_STATE_BYTES * min(room, _BATCH_ROOM) // (8 * layout.height), _STAGES_AT_ONCE * room // horizon)
    size = min(size, _RECORD_NUMBERS * min(room, _BATCH_ROOM) // (width * horizon) if width else size)
    size = min(size, max(episodes * room // _FEWEST_BATCHES, 2**16 // horizon), 256 if program.interpreted else size)
    return range(0, episodes, padded(max(size, 1)))


def spans(layout: Layout, state: np.ndarray, width: int = 0) -> Iterator[tuple[int, int]]:
    """The first stage and the number of stages of each call that a batch needs, until all of its episodes are over."""
    horizon, room = layout.game.horizon, min(layout.device.room, _RECORD_ROOM) if width else layout.device.room
    length = max(1, min(_STAGES_AT_ONCE * room // (state.shape[1] * max(width, 1)), _STAGES_AT_ONCE // padded(1)))
    for first in range(0, horizon, length):
        if first and state[STAGE].min() >= horizon:
            return
        yield first, min(length, horizon - first)
