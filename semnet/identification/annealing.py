"""Online deterministic annealing as an estimator in scikit-learn's manner."""

import dataclasses
import numbers
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from semnet.errors import ModelError, SolverError, unknown
from semnet.identification.arrays import covariance_matrices, finite_array
from semnet.identification.cooling import anneal
from semnet.identification.divergences import divergence_named
from semnet.identification.profiles import Profiles, trust
from semnet.identification.reservoir import Reservoir

MAX_FEATURES = 2_000
_PROTOTYPES = 24
_CHUNK = 4_096
_ALARM = 8
"""So many unexplained samples start a new search."""


@dataclasses.dataclass(eq=False)
class Annealing:
    """Finds how many profiles a stream of vectors holds, and where they are, in constant memory.

    `memory` samples are kept to anneal on. The temperature falls by the factor `cooling`, down to `min_temperature`
    at the lowest. See docs/annealing.md for the fitted attributes.

    >>> rng = np.random.default_rng(0)
    >>> gains = np.vstack([rng.normal([0, 1], 0.1, (300, 2)), rng.normal([2, 3], 0.2, (100, 2))])
    >>> found = Annealing().fit(gains)
    >>> found.n_profiles_, found.weights_.round(2).tolist(), found.predict([[2, 3]]).tolist()
    (2, [0.75, 0.25], [1])
    """

    divergence: str = "euclidean"
    seed: int | None = 0
    max_profiles: int = 64
    cooling: float = 0.8
    min_temperature: float = 0.0
    memory: int = 2_000

    if TYPE_CHECKING:
        _usual: Reservoir = dataclasses.field(init=False)
        _strays: Reservoir = dataclasses.field(init=False)
        _profiles: Profiles = dataclasses.field(init=False)
        _unexplained: int = dataclasses.field(init=False)
        _patience: int = dataclasses.field(init=False)
        _searched: int = dataclasses.field(init=False)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}

    def set_params(self, **parameters: Any) -> Annealing:
        for name in parameters.keys() - self.get_params().keys():
            raise unknown("parameter", name, self.get_params())
        vars(self).update(parameters)
        return self

    def __sklearn_tags__(self) -> Any:
        # Only scikit-learn calls this, so it is there to import.
        from sklearn.utils import Tags, TargetTags

        return Tags(estimator_type="clusterer", target_tags=TargetTags(required=False))

    def fit(self, X: ArrayLike, y: None = None, *, covariances: ArrayLike | None = None) -> Annealing:
        """Learn from the rows of `X` alone. `covariances` holds each row's error covariance, if that is known."""
        samples, errors = self._checked(X, covariances)
        self._begin(samples, errors)
        for chunk in _chunks(samples, errors):
            self._usual.add(self._packed(*chunk))
        self._search()
        if len(samples) > self.memory:
            # A rare profile may be missing from the memory, so the rows are sorted again by what is now known.
            self._usual, self._strays = self._reservoirs()
            if sum(self._remember(*chunk)[1] for chunk in _chunks(samples, errors)) >= _ALARM:
                self._search()
            self._profiles.forget()
            for chunk in _chunks(samples, errors):
                self._profiles.add(*chunk, self._profiles.chances(*chunk)[0])
        self._publish()
        self.labels_ = self.predict(samples, covariances=errors)
        return self

    def partial_fit(self, X: ArrayLike, y: None = None, *, covariances: ArrayLike | None = None) -> Annealing:
        """Learn from more rows. Their number is chosen anew as the stream grows, and when rows fit no profile."""
        if not hasattr(self, "path_"):
            return self.fit(X, covariances=covariances)
        samples, errors = self._checked(X, covariances, self.n_features_in_)
        if errors is not None and not self._with_errors:
            raise ModelError("The first rows came without covariances. Give them from the start, or not at all.")
        for chunk in _chunks(samples, errors):
            chances, strays = self._remember(*chunk)
            self._profiles.add(*chunk, chances)
            self._unexplained += strays
        seen, alarmed = self._usual.seen + self._strays.seen, self._unexplained >= self._patience
        if alarmed or seen >= self._searched * (1.3 if self._searched < self.memory else 4):
            self._search()
            # Heavy tails would otherwise keep the search running.
            self._patience = _ALARM if len(self._profiles.shares) > self.n_profiles_ else self._patience * (1 + alarmed)
        self._publish()
        vars(self).pop("labels_", None)
        return self

    def predict_proba(self, X: ArrayLike, *, covariances: ArrayLike | None = None) -> np.ndarray:
        """The probability of each profile (columns) for each row."""
        if not hasattr(self, "path_"):
            raise ModelError("This Annealing has seen no data. Call fit or partial_fit first.")
        chunks = _chunks(*self._checked(X, covariances, self.n_features_in_))
        return np.vstack([self._profiles.posterior(*chunk).T for chunk in chunks])

    def predict(self, X: ArrayLike, *, covariances: ArrayLike | None = None) -> np.ndarray:
        """The most probable profile of each row."""
        return self.predict_proba(X, covariances=covariances).argmax(axis=1)

    def fit_predict(self, X: ArrayLike, y: None = None, *, covariances: ArrayLike | None = None) -> np.ndarray:
        return self.fit(X, covariances=covariances).labels_

    def _checked(
        self, X: ArrayLike, covariances: ArrayLike | None, width: int | None = None
    ) -> tuple[np.ndarray, np.ndarray | None]:
        samples = finite_array("X", X)
        if samples.ndim != 2 or not samples.size:
            raise ModelError(f"X needs a row for each sample and a column for each feature, not shape {samples.shape}.")
        if width not in (None, samples.shape[1]):
            raise ModelError(f"X has {samples.shape[1]} features, but the earlier rows had {width}.")
        if samples.shape[1] > MAX_FEATURES:
            raise SolverError(f"Annealing takes at most {MAX_FEATURES:,} features, not {samples.shape[1]:,}.")
        if self.divergence == "kl" and samples.min() < 0:
            raise ModelError(f"The KL divergence needs features that are not negative, but X holds {samples.min():g}.")
        return samples, None if covariances is None else covariance_matrices(covariances, *samples.shape)

    def _begin(self, samples: np.ndarray, errors: np.ndarray | None) -> None:
        whole, real = numbers.Integral, numbers.Real
        for name, kind, holds, expected in (
            ("seed", whole | None, lambda x: x is None or x >= 0, "None or a whole number from 0"),
            ("max_profiles", whole, lambda x: x >= 1, "a whole number from 1"),
            ("memory", whole, lambda x: x >= 10, "a whole number from 10"),
            ("cooling", real, lambda x: 0 < x < 1, "between 0 and 1"),
            ("min_temperature", real, lambda x: 0 <= x < np.inf, "a finite number from 0"),
        ):
            if not (isinstance(value := getattr(self, name), kind) and holds(value)):
                raise ModelError(f"{name} must be {expected}, not {value!r}.")
        self._divergence, self._rng = divergence_named(self.divergence), np.random.default_rng(self.seed)
        self.n_features_in_, self._with_errors, self._patience = samples.shape[1], errors is not None, _ALARM
        self._usual, self._strays = self._reservoirs()

    def _reservoirs(self) -> tuple[Reservoir, Reservoir]:
        width = self.n_features_in_ * (1 + self._with_errors * self.n_features_in_)
        return Reservoir(self.memory, width, self._rng), Reservoir(max(self.memory // 8, _ALARM), width, self._rng)

    def _packed(self, samples: np.ndarray, errors: np.ndarray | None) -> np.ndarray:
        if not self._with_errors:
            return samples
        count, width = samples.shape
        return np.hstack([samples, np.zeros((count, width**2)) if errors is None else errors.reshape(count, -1)])

    def _unpacked(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        width = self.n_features_in_
        return rows[:, :width], rows[:, width:].reshape(-1, width, width) if self._with_errors else None

    def _remember(self, samples: np.ndarray, errors: np.ndarray | None) -> tuple[np.ndarray, int]:
        """Keep some rows, those that no profile explains apart, so that a long past cannot crowd out a newcomer."""
        chances, strays = self._profiles.chances(samples, errors)
        rows, apart = self._packed(samples, errors), strays & (self._usual.seen + len(samples) > self.memory)
        self._usual.add(rows[~apart])
        self._strays.add(rows[apart])
        return chances * ~strays, int(strays.sum())

    def _search(self) -> None:
        samples, errors = self._unpacked(np.vstack([self._usual.rows, self._strays.rows]))
        self.path_ = anneal(
            samples,
            trust(samples, errors),
            self._divergence,
            self._rng,
            most=min(self.max_profiles, _PROTOTYPES, max(len(samples) // 3, 1)),
            cooling=self.cooling,
            coldest=self.min_temperature,
        )
        self._profiles = Profiles(samples, errors, self.path_, self._divergence, self.max_profiles)
        for kept in (self._usual, self._strays):
            for chunk in _chunks(*self._unpacked(kept.rows)):
                self._profiles.add(*chunk, self._profiles.chances(*chunk)[0], kept.seen / len(kept.rows))
        self._searched, self._unexplained = self._usual.seen + self._strays.seen, 0

    def _publish(self) -> None:
        self.cluster_centers_, self.covariances_, self.center_covariances_ = self._profiles.estimates()
        self.weights_ = self._profiles.shares / self._profiles.shares.sum()
        self.n_profiles_: int = len(self.weights_)
        self.n_samples_seen_ = self._usual.seen + self._strays.seen


def _chunks(samples: np.ndarray, errors: np.ndarray | None) -> Iterator[tuple[np.ndarray, np.ndarray | None]]:
    for start in range(0, len(samples), _CHUNK):
        yield samples[start : start + _CHUNK], None if errors is None else errors[start : start + _CHUNK]
