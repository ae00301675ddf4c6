"""Best responses in finite games, by the exact engine."""

from semnet.solvers.exact.method import Exact

__all__ = ["Exact"]
