"""Counter-based random numbers, keyed by seed, purpose, episode, stage, node and draw.

A stream is SplitMix64 (Steele, Lea and Flood 2014) counted by the stage, from a start that the other keys fix.
`position` and `bits` work on Python ints and, given a compiler's 64-bit words, emit the same arithmetic.
"""

import hashlib
import numbers
from collections.abc import Callable
from typing import Any

from semnet.errors import SemnetError

_WORD = 2**64 - 1
STAGE_STEP = _GOLDEN = 0x9E3779B97F4A7C15
_DRAW_STEP = 0xD1B54A32D192ED03


def salt(*keys: object) -> int:
    """A 64-bit word that depends on nothing but the keys."""
    return int.from_bytes(hashlib.blake2b(repr(keys).encode(), digest_size=8).digest(), "little")


def run_key(seed: int, *purpose: object) -> int:
    """The key of one run, such as the training of one player."""
    if not isinstance(seed, numbers.Integral):
        raise SemnetError(f"A seed is a whole number, not {seed!r}.")
    return salt(int(seed), *purpose)


def _mix(word: Any) -> Any:
    word = ((word ^ (word >> 30)) * 0xBF58476D1CE4E5B9) & _WORD
    word = ((word ^ (word >> 27)) * 0x94D049BB133111EB) & _WORD
    return word ^ (word >> 31)


def position(run: Any, episode: Any, stage: Any) -> Any:
    """Where all streams of one stage of one episode stand."""
    return _mix((run + episode * _GOLDEN) & _WORD) + stage * STAGE_STEP


def bits(at: Any, node: Any, draw: Any) -> Any:
    """52 random bits, for the node with the salt `node`."""
    return _mix((at + (node + draw * _DRAW_STEP)) & _WORD) >> 12


def to_unit(random_bits: Any) -> Any:
    """A number strictly between 0 and 1. The compiler's operation "unit" gives the same one."""
    return (random_bits + 0.5) * 2.0**-52


def stream(run: int, episode: int, stage: int, node: int) -> Callable[[int], float]:
    """The numbers that one node draws from at one stage."""
    at = position(run, episode, stage)
    return lambda draw: to_unit(bits(at, node, int(draw)))
