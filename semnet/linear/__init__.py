"""Linear dynamics and quadratic rewards: their matrices, their exact steps and their exact values."""

from semnet.linear.system import System, system_of

__all__ = ["System", "system_of"]
