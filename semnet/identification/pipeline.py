"""From states to profiles of attackers, the levels that they resemble, and the best defence against them."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg

from semnet.errors import SolverError, unknown
from semnet.identification.annealing import Annealing
from semnet.identification.changes import split_windows
from semnet.identification.estimation import GainEstimate, estimate_gains, lack
from semnet.identification.filtering import FilteredLeastSquares
from semnet.identification.plant import Plant, Window
from semnet.identification.records import read_record
from semnet.identification.setting import Setting
from semnet.identification.similarity import Similarity, similarity
from semnet.identification.summary import summary
from semnet.model.members import refuse_population
from semnet.solving.tables import as_html

if TYPE_CHECKING:
    from semnet.model.game import Game
    from semnet.solvers.riccati.defence import Defence

_CHECKED = 12
Windows = Iterable[tuple[ArrayLike, ArrayLike]]


def _filtered(plant: Plant, windows: Windows) -> Iterator[GainEstimate]:
    return (FilteredLeastSquares(plant).update(*window).estimate() for window in windows)


ESTIMATORS = {"prediction-error": estimate_gains, "rls": _filtered}


class AttackProfile(NamedTuple):
    """A kind of attacker. `stderr` is the doubt about its mean `gain`, and `spread` how much its windows vary.

    `levels` has its similarity to each group of levels, and `fits` the groups within its 95% confidence region.
    `alone` has each attacker's decision that could by itself have this effect, with the gain that it would play.
    """

    gain: np.ndarray
    stderr: np.ndarray
    spread: np.ndarray
    share: float
    levels: dict[str, float]
    fits: list[str]
    alone: dict[str, np.ndarray]


class WindowReport(NamedTuple):
    """One window's first and last time, its estimate, and the index of its likeliest profile if it has a gain."""

    start: float
    end: float
    samples: int
    estimate: GainEstimate
    profile: int | None


@dataclass(frozen=True, eq=False)
class Identification:
    """What `identify` found. Where `similarity` or `best_defence` is None, `notes` says why."""

    setting: Setting
    defence: np.ndarray
    """The defender's law that was assumed, offset last."""
    profiles: list[AttackProfile]
    windows: list[WindowReport]
    annealing: Annealing
    similarity: Similarity | None
    best_defence: Defence | None
    notes: list[str]

    def _repr_html_(self) -> str:
        parts = summary(self)
        heading, *remarks = (part for part in parts if isinstance(part, str))
        return as_html(heading, [part for part in parts if not isinstance(part, str)], [*remarks, *self.notes])

    def __repr__(self) -> str:
        return f"<Identification: {len(self.profiles)} profiles in {len(self.windows):,} windows>"


def identify(
    game: Game,
    data: Windows | str | os.PathLike[str],
    *,
    defender: str | None = None,
    defence: ArrayLike | str | None = None,
    split: bool | None = None,
    estimator: str = "prediction-error",
    levels: int = 4,
    states: Sequence[str] | None = None,
    seed: int = 0,
) -> Identification:
    """The attackers in a CSV log, or in a stream of (times, states) of which only the estimates are kept.

    `defence` is the defender's gain, "nash" or "level K". By default it is the law that logged actions follow, and
    otherwise Nash. `split` looks for changes of attacker inside the windows; by default it does so in a log that does
    not mark them, and in a single window. Profiles are compared with levels 0 to `levels`.

    >>> from semnet.games import vehicle
    >>> from semnet.identification import Experiment, Setting
    >>> setting = Setting(vehicle.game())
    >>> plant = setting.plant(setting.defence("nash"))
    >>> identify(vehicle.game(), Experiment(plant, vehicle.TABLE_1[0][:2], [0.01, 0.01], windows=60, samples=200))
    <Identification: 2 profiles in 60 windows>
    """
    refuse_population(game, "Identification")
    if estimator not in ESTIMATORS:
        raise unknown("estimator", estimator, ESTIMATORS)
    setting, notes = Setting(game, defender), []
    if isinstance(data, str | os.PathLike):
        record = read_record(data, setting, states)
        data, notes, split = record.windows, record.notes, not record.bounded if split is None else split
        if defence is None and record.defence is not None:
            defence = record.defence
            notes.append("The defender's gain is the one that its logged actions follow.")
    elif split is None:
        split = isinstance(data, Sequence) and len(data) == 1
    law = setting.defence("nash" if defence is None else defence)
    plant, spans = setting.plant(law), []
    early: list[Window] = []

    def noted(window: Window) -> Window:
        ends = window.times[[0, -1]].tolist() if len(window.times) else [np.nan, np.nan]
        spans.append((ends[0], ends[1], len(window.times)))
        if len(early) < _CHECKED and not lack(plant, window):
            early.append(Window(*(part.copy() for part in window.part(0, 2_000))))
        return window

    windows = split_windows(plant, data) if split else map(plant.checked, data)
    estimates = list(ESTIMATORS[estimator](plant, map(noted, windows)))
    usable = [estimate for estimate in estimates if estimate.determined]
    problems = Counter(estimate.problem for estimate in estimates if estimate.problem)
    reasons = "; ".join(f"{problem} ({count:,})" for problem, count in problems.most_common())
    if not usable:
        raise SolverError(f"No window determines the attacker's gain: {reasons or 'there are no windows'}.")
    if problems:
        notes.append(f"{problems.total():,} of {len(estimates):,} windows determine nothing: {reasons}.")
    if _defence_misfits(setting, plant, early):
        notes.append(
            "The states do not fit the defender's gain that was assumed, so the profiles are not to be trusted. "
            "Give the gain that was played, or check the model and the order of the columns."
        )
    gains = np.array([estimate.gain.ravel() for estimate in usable])
    floor = _resolution(plant, float(np.median(np.abs(gains).max(axis=1)))) ** 2 * np.eye(gains.shape[1])
    annealing = Annealing(seed=seed).fit(gains, covariances=[estimate.covariance + floor for estimate in usable])
    labels = iter(annealing.labels_.tolist())
    reports = [
        WindowReport(*span, estimate, next(labels) if estimate.determined else None)
        for span, estimate in zip(spans, estimates, strict=True)
    ]
    alike = _similarity(setting, plant, annealing, levels, notes)
    profiles = [_profile(setting, plant, annealing, alike, index) for index in range(annealing.n_profiles_)]
    return Identification(setting, law, profiles, reports, annealing, alike, _defence(setting, profiles, notes), notes)


def _resolution(plant: Plant, size: float) -> float:
    """The least difference in gains of this size that means anything, given that models are typed to a few digits."""
    return 1e-4 * size + 1e-6 * float(np.abs(plant.drift).max() / np.abs(plant.attack).max())


def _defence_misfits(setting: Setting, plant: Plant, windows: list[Window]) -> bool:
    """Whether most windows show feedback through the defender's inputs that its gain does not account for."""
    unexplained = linalg.null_space(plant.attack.T).T @ np.hstack(list(setting.own.values()))
    if not (windows and np.abs(unexplained).max(initial=0) > 1e-9 * np.abs(plant.attack).max()):
        return False
    extra = linalg.null_space(plant.attack.T) @ linalg.orth(unexplained)
    attack = np.hstack([plant.attack, extra])
    wider = Plant(plant.drift, attack, continuous=plant.continuous, constant=plant.constant, noise=plant.noise)
    known = plant.attack.shape[1]
    unit = np.abs(plant.attack).max()
    misfits = [
        np.abs(each.gain[known:])
        > 5 * each.stderr[known:] + 10 * unit * _resolution(plant, np.abs(each.gain[:known]).max())
        for each in estimate_gains(wider, windows)
        if each.determined
    ]
    return 2 * sum(misfit.any() for misfit in misfits) > len(misfits)


def _similarity(setting: Setting, plant: Plant, found: Annealing, levels: int, notes: list[str]) -> Similarity | None:
    try:
        gains = setting.level_gains(levels)[..., : plant.gain_shape[1]]
    except SolverError as error:
        notes.append(f"The profiles are not compared with levels: {error}")
        return None
    return similarity(found.cluster_centers_, found.center_covariances_, gains)


def _profile(setting: Setting, plant: Plant, found: Annealing, alike: Similarity | None, index: int) -> AttackProfile:
    gain, doubt = found.cluster_centers_[index].reshape(plant.gain_shape), found.center_covariances_[index]
    stderr, spread = (np.sqrt(np.diag(each).clip(0)).reshape(gain.shape) for each in (doubt, found.covariances_[index]))
    fits = [label for label, fits in zip(alike.labels, alike.matches[index], strict=True) if fits] if alike else []
    levels = alike.of(index) if alike else {}
    share = float(found.weights_[index])
    return AttackProfile(gain, stderr, spread, share, levels, fits, setting.acting_alone(gain, doubt))


def _defence(setting: Setting, profiles: list[AttackProfile], notes: list[str]) -> Defence | None:
    from semnet.solvers.riccati.defence import best_defence

    gains = np.array([setting.all_inputs(profile.gain) for profile in profiles])
    try:
        if gains.shape[-1] > setting.size:
            raise SolverError("it is worked out only for attackers without offsets.")
        return best_defence(setting.game, setting.defender, gains, [profile.share for profile in profiles])
    except SolverError as error:
        notes.append(f"No best defence is given: {error}")
        return None
