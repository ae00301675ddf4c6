"""The default learner: n-step SARSA that tries every action, on a table or a small network."""

from semnet.solvers.sarsa.method import Sarsa

__all__ = ["Sarsa"]
