"""Linear and quadratic node bodies as they are declared, and the matrices that they stand for."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from semnet.errors import Location, mistake
from semnet.model.nodes import Body, Node, Unresolved
from semnet.model.spaces import Real, Space, Vector

if TYPE_CHECKING:
    from semnet.model.game import Game

ROUNDING = 1e-6
"""How far from symmetric or semidefinite a matrix may be, relative to its largest entry. It covers float32."""


def is_real(space: Space) -> bool:
    """Whether a space holds a real number or an array of them."""
    return isinstance(space, Real) or (isinstance(space, Vector) and space.is_array)


def stacked(values: Sequence[Any]) -> np.ndarray:
    """Numbers and vectors as one vector."""
    parts = [value if isinstance(value, np.ndarray) else np.array([value]) for value in values]
    return np.concatenate(parts) if parts else np.zeros(0)


@dataclass(frozen=True)
class Columns:
    """Where each name stands in a vector that ends in the constant 1. Names may share a place."""

    places: Mapping[str, slice]
    width: int

    @classmethod
    def of(cls, game: Game, names: Iterable[str]) -> Columns:
        places, start = {}, 0
        for name in dict.fromkeys(names):
            places[name] = slice(start, start := start + len(game.space(name).slots))
        return cls(places, start + 1)

    def alias(self, name: str, original: str) -> Columns:
        return replace(self, places={**self.places, name: self.places[original]})

    def __getitem__(self, name: str | None) -> slice:
        return slice(self.width - 1, self.width) if name is None else self.places[name]


@dataclass(frozen=True, eq=False)
class Form:
    """A sum of terms, each a coefficient under the names that it multiplies.

    A coefficient is an array, or a `Body` that computes one from parameters and finite nodes. A linear form with a
    `step` is a derivative in continuous time. A `final` quadratic one is paid once, after the last move.
    """

    kind: Literal["linear", "quadratic"]
    subject: str
    where: Location = field(repr=False)
    terms: Mapping[tuple[str, ...], Any]
    noise: Any = None
    step: float | None = None
    scale: Any = 1.0
    final: bool = False

    @property
    def names(self) -> tuple[str, ...]:
        """The names that the coefficients multiply."""
        return tuple(dict.fromkeys(name for key in self.terms for name in key))

    @property
    def follows(self) -> tuple[str, ...]:
        """The names that the coefficients are functions of."""
        bodies = [entry for entry in (*self.terms.values(), self.noise, self.scale) if isinstance(entry, Body)]
        return tuple(dict.fromkeys(parent for body in bodies for parent in body.parents))

    def mapped(self, change: Callable[[Any], Any]) -> Form:
        terms = {key: change(entry) for key, entry in self.terms.items()}
        return replace(self, terms=terms, noise=change(self.noise), scale=change(self.scale))

    def linear(self, rows: int, columns: Columns, known: Mapping[str, Any]) -> np.ndarray:
        """The matrix that maps the columns to the sum."""
        matrix = np.zeros((rows, columns.width))
        for key, entry in self.terms.items():
            block = matrix[:, columns[key[0] if key else None]]
            block += self._matrix(_title(key), entry, block.shape, known)
        return matrix

    def quadratic(self, columns: Columns, known: Mapping[str, Any]) -> np.ndarray:
        """The symmetric matrix of the sum, as a quadratic form in the columns."""
        matrix = np.zeros((columns.width, columns.width))
        for key, entry in self.terms.items():
            left, right = (*key, None, None)[:2]
            block = matrix[columns[left], columns[right]]
            term = self._matrix(_title(key), entry, block.shape, known)
            block += self._symmetric(_title(key), term) if left == right else term
        return (matrix + matrix.T) * (self._matrix("scale", self.scale, (1, 1), known) / 2)

    def covariance(self, rows: int, known: Mapping[str, Any]) -> np.ndarray:
        if self.noise is None:
            return np.zeros((rows, rows))
        matrix = self._symmetric("noise", self._matrix("noise", self.noise, (rows, rows), known))
        if (lowest := np.linalg.eigvalsh(matrix)[0]) < -ROUNDING * np.abs(matrix).max():
            what, given = f"the noise of {self.subject} is no covariance.", f"an eigenvalue of {lowest:.6g}"
            raise mistake(what, "a positive semidefinite matrix", given, "Correct it.", self.where)
        return matrix

    def _symmetric(self, title: str, matrix: np.ndarray) -> np.ndarray:
        if (gap := np.abs(matrix - matrix.T).max()) > ROUNDING * np.abs(matrix).max():
            what, given = f"the {title} of {self.subject} is not symmetric.", f"entries that differ by {gap:.6g}"
            raise mistake(what, "a symmetric matrix", given, "Correct it, or give (M + M.T) / 2.", self.where)
        return (matrix + matrix.T) / 2

    def _matrix(self, title: str, entry: Any, shape: tuple[int, ...], known: Mapping[str, Any]) -> np.ndarray:
        """A number stands for a multiple of the identity, and a flat list for a row or a column."""
        subject, expected = f"the {title} of {self.subject}", f"{shape[0]} x {shape[1]} real numbers"
        if isinstance(entry, Body):
            if not all(parent in known for parent in entry.parents):
                raise Unresolved
            try:
                entry = entry.on(known)
            except Unresolved:
                raise
            except Exception as error:
                given = f"{type(error).__name__}: {error}"
                raise mistake(f"{subject} cannot be computed.", expected, given, "Correct it.", entry.where) from error
        try:
            given_array = np.asarray(entry.toarray() if hasattr(entry, "toarray") else entry)
            matrix = given_array.astype(float, casting="same_kind")
        except TypeError, ValueError:
            raise mistake(f"{subject} is no matrix.", expected, repr(entry), "Give an array.", self.where) from None
        if not np.isfinite(matrix).all():
            raise mistake(f"{subject} is not finite.", expected, "inf or NaN", "Correct it.", self.where)
        if matrix.ndim == 0 and (shape[0] == shape[1] or matrix == 0):
            return matrix * np.eye(shape[0], shape[1])
        if matrix.shape == shape or (1 in shape and matrix.shape == (max(shape),)):
            return matrix.reshape(shape)
        hint = "Transpose it." if matrix.shape == shape[::-1] else "Change the matrix, or the spaces that it joins."
        given = f"the shape {matrix.shape}" if matrix.ndim else "one number"
        raise mistake(f"{subject} has the wrong shape.", expected, given, hint, self.where)


def _title(key: tuple[str, ...]) -> str:
    return f"coefficient on {' and '.join(map(repr, key))}" if key else "constant term"


@dataclass(frozen=True, eq=False)
class Structured(Body):
    """The body of a node that was declared as a form. Its function is made anew for each value of the parameters."""

    form: Form = field(kw_only=True)


def form_of(node: Node) -> Form | None:
    return node.body.form if isinstance(node.body, Structured) else None


def forms(game: Game) -> dict[str, Form]:
    """The forms of a game, by node."""
    return {name: form for name, node in game.declared_nodes.items() if (form := form_of(node))}


def checked_terms(terms: Any, degree: int, where: Location) -> dict[tuple[str, ...], Any]:
    """A user's terms, under tuples of at most `degree` names."""
    example = '{"prev_x": A, "u": B}' if degree == 1 else '{("prev_x", "prev_x"): Q, ("u", "u"): R, "u": r}'
    if not isinstance(terms, Mapping):
        raise mistake("the terms are no dictionary.", example, repr(terms), "Name what each matrix multiplies.", where)
    found = {}
    for given, entry in terms.items():
        key = (given,) if isinstance(given, str) else given
        if not (isinstance(key, tuple) and len(key) <= degree and all(isinstance(name, str) for name in key)):
            raise mistake("this is no key of a term.", example, repr(given), "Write names in quotes.", where)
        if key in found:
            raise mistake(f"the {_title(key)} is given twice.", "each term once", repr(given), "Add them up.", where)
        found[key] = entry
    return found
