"""Level-k satisficing, after Lee and Wolpert (2011)."""

from semnet.solvers.best_of_m.method import BestOfM

__all__ = ["BestOfM"]
