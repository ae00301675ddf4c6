"""Identifying attackers from data: their gains, their number, and the levels that they resemble."""

from semnet.identification.annealing import Annealing
from semnet.identification.changes import split_windows
from semnet.identification.estimation import GainEstimate, estimate_gains
from semnet.identification.experiment import Experiment
from semnet.identification.filtering import FilteredLeastSquares
from semnet.identification.pipeline import AttackProfile, Identification, identify
from semnet.identification.plant import Plant, Window
from semnet.identification.setting import Setting

__all__ = [
    "Annealing",
    "AttackProfile",
    "Experiment",
    "FilteredLeastSquares",
    "GainEstimate",
    "Identification",
    "Plant",
    "Setting",
    "Window",
    "estimate_gains",
    "identify",
    "split_windows",
]
