"""Exact answers for finite games: variable elimination within a stage, and dynamic programming across stages."""

from semnet.exact.budget import NotFinite, TooLarge
from semnet.exact.model import ExactGame, exact_game

__all__ = ["ExactGame", "NotFinite", "TooLarge", "exact_game"]
