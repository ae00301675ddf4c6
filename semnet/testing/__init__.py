"""The testing kit: deep checks of games and methods, and Hypothesis strategies in `semnet.testing.strategies`."""

from semnet.testing.failures import CheckFailed, Passed
from semnet.testing.games import check_game, replay
from semnet.testing.methods import check_method, replay_method
from semnet.testing.properties import Property, bounded, invariant, symmetric, zero_sum

__all__ = [
    "CheckFailed",
    "Passed",
    "Property",
    "bounded",
    "check_game",
    "check_method",
    "invariant",
    "replay",
    "replay_method",
    "symmetric",
    "zero_sum",
]
