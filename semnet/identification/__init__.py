"""Identifying attackers from data: their gains, their number, and the levels that they resemble."""

from semnet.identification.annealing import Annealing

__all__ = ["Annealing"]
