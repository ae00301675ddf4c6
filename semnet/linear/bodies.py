"""Turn declared forms into the functions that the engine runs, for a game's present parameters."""

import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from semnet.errors import ModelError, Problem, mistake
from semnet.linear.spans import Span
from semnet.model.distributions import MultivariateNormal, Normal, Stream
from semnet.model.forms import Columns, Form, Structured, forms, is_real, stacked
from semnet.model.nodes import PREVIOUS, Unresolved, source_of
from semnet.model.sampling import normal_quantile
from semnet.model.spaces import Integer, Real, Space

if TYPE_CHECKING:
    from semnet.model.game import Game

MAX_MODES, MAX_NUMBERS = 100_000, 2**27
"""A node keeps matrices for each combination of the finite nodes that they follow."""

WIDE = 12
"""From this width, diagonal matrices get code of their own. Below it, a change in their zeros compiles nothing."""


class Feedback(NamedTuple):
    """Decisions that act throughout a step. `laws` maps the values of `switches` to their (gain, offset) blocks."""

    switches: tuple[str, ...] = ()
    laws: Callable[[Mapping[str, Any]], Mapping[str, np.ndarray]] = lambda known: {}


@dataclass
class Disturbed(MultivariateNormal):
    """A normal vector whose covariance was checked and factored when the game was made."""

    root: Any

    def check(self) -> None:
        pass

    def _root(self) -> Any:
        return self.root


@dataclass
class Independent(MultivariateNormal):
    """A normal vector with a diagonal covariance, which is drawn without a product of matrices."""

    deviations: Any

    def check(self) -> None:
        pass

    def sample(self, uniform: Stream) -> np.ndarray:
        standard = np.array([normal_quantile(uniform(k)) for k in range(len(self.mean))])
        return np.asarray(self.mean + self.deviations * standard)


def flowing(game: Game) -> str | None:
    """The node that moves in continuous time, if there is one."""
    return next((name for name, form in forms(game).items() if form.step), None)


def substitution(columns: Columns, state: str, laws: Mapping[str, np.ndarray]) -> np.ndarray:
    """The map that replaces decisions by what their laws make of the state."""
    matrix = np.eye(columns.width)
    for decision in laws.keys() & columns.places.keys():
        rows = matrix[columns[decision]]
        rows[:] = 0
        rows[:, columns[state]], rows[:, -1] = laws[decision][:, :-1], laws[decision][:, -1]
    return matrix


def padded(matrix: np.ndarray, width: int) -> np.ndarray:
    """A matrix in the top left corner of a square of zeros."""
    square = np.zeros((width, width))
    square[: matrix.shape[0], : matrix.shape[1]] = matrix
    return square


def with_bodies(
    game: Game,
    constants: Mapping[str, Any],
    feedback: Feedback = Feedback(),  # noqa: B008
) -> tuple[Game, list[Problem]]:
    """The game with a function for each form, and the mistakes in those that have none."""
    nodes, problems = dict(game.declared_nodes), []
    for name, form in forms(game).items():
        try:
            with np.errstate(all="ignore"):
                nodes[name] = replace(nodes[name], body=_Maker(game, name, form, constants, feedback).body())
        except Unresolved:
            continue
        except ModelError as error:
            problems += [problem for problem in error.problems if isinstance(problem, Problem)]
    return replace(game, declared_nodes=nodes), list(dict.fromkeys(problems))


class _Maker:
    """Makes one node's body. `flow` is the continuous-time node if this one is, or earns along, that flow."""

    def __init__(self, game: Game, name: str, form: Form, constants: Mapping[str, Any], feedback: Feedback) -> None:
        self.game, self.name, self.form, self.constants = game, name, form, constants
        self.flow = flowing(game) if form.step or (form.kind == "quadratic" and not form.final) else None
        self.feedback = feedback if self.flow else Feedback()
        self._check()
        names, follows = list(form.names), [*form.follows, *self.feedback.switches]
        if self.flow:
            self.motion = forms(game)[self.flow]
            if self.flow != name:
                try:
                    _Maker(game, self.flow, self.motion, constants, feedback)
                except ModelError:
                    raise Unresolved from None
            names = [PREVIOUS + self.flow, *(n for n in (*self.motion.names, *names) if n != self.flow)]
            follows += self.motion.follows
        self.names = tuple(dict.fromkeys(names))
        self.switches = tuple(dict.fromkeys(n for n in follows if n not in game.constants))
        self.columns = Columns.of(game, self.names)
        if self.flow:
            self.columns = self.columns.alias(self.flow, PREVIOUS + self.flow)

    def _check(self) -> None:
        game, form = self.game, self.form
        for name in (*form.names, self.name):
            if name in game.constants:
                hint = "Use it in a coefficient, which may be a function of parameters."
                self._refuse(f"multiplies the parameter {name!r}.", "a node", name, hint)
            if not game.has_space(name):
                raise Unresolved
            if not is_real(space := game.space(name)):
                hint = "A coefficient may be a function of a finite node."
                self._refuse(f"needs real numbers in {name!r}.", "sn.Real() or sn.Vector(n)", repr(space), hint)
        for name in (name for name in form.follows if name not in game.constants):
            if not game.has_space(name):
                raise Unresolved
            if not game.space(name).finite:
                hint = "Write the node as a plain function."
                self._refuse(f"has a coefficient that reads {name!r}.", "parameters and finite nodes", name, hint)
        if form.step and self.flow != self.name:
            self._refuse("is a second node in continuous time.", f"only {self.flow!r}", self.name, "Join the states.")
        if form.step and not game.discount:
            self._refuse("moves in continuous time.", "a discount above 0", "0", "Raise it.")
        if form.step and not game.declared_nodes[self.name].initial:
            self._refuse("has no initial value.", "a value or a distribution", "nothing", "Add initial= to it.")
        if form.final and game.endless:
            self._refuse("is paid at the end of a game without one.", "a finite horizon", "inf", "Drop one of them.")

    def _refuse(self, what: str, expected: str, given: str, hint: str) -> None:
        raise mistake(f"{self.form.subject} {what}", expected, given, hint, self.form.where)

    def _modes(self) -> Iterator[dict[str, Any]]:
        spaces = [self.game.space(name) for name in self.switches]
        count = math.prod(space.size for space in spaces)
        if count > MAX_MODES or count * self.columns.width**2 > MAX_NUMBERS:
            expected = f"at most {MAX_MODES:,} sets of matrices, of {MAX_NUMBERS:,} numbers in all"
            self._refuse("switches among too many matrices.", expected, f"{count:,.0f} sets", "Follow fewer values.")
        for values in itertools.product(*(space.values() for space in spaces)):
            yield {**self.constants, **dict(zip(self.switches, values, strict=True))}

    def _span(self, known: Mapping[str, Any], reward: np.ndarray, rate: float) -> Span:
        assert self.flow and self.motion.step
        size, width = len(self.game.space(self.flow).slots), self.columns.width
        drift = padded(self.motion.linear(size, self.columns, known), width)
        noise = padded(self.motion.covariance(size, known), width)
        if laws := self.feedback.laws(known):
            closing = substitution(self.columns, PREVIOUS + self.flow, laws)
            drift, reward = drift @ closing, closing.T @ reward @ closing
        return Span.flow(drift, noise, rate, reward, self.motion.step)

    def _move(self, known: Mapping[str, Any]) -> tuple[np.ndarray, np.ndarray]:
        size = len(self.game.space(self.name).slots)
        if not self.flow:
            return self.form.linear(size, self.columns, known), self.form.covariance(size, known)
        span = self._span(known, padded(np.zeros((0, 0)), self.columns.width), 0.0)
        return span.move[:size], span.spread[:size, :size]

    def _reward(self, known: Mapping[str, Any]) -> np.ndarray:
        reward = self.form.quadratic(self.columns, known)
        if not self.flow:
            return reward * self.game.discount if self.form.final else reward
        assert self.motion.step
        return self._span(known, reward, -math.log(self.game.discount) / self.motion.step).reward

    def _finite(self, *tables: np.ndarray) -> None:
        if not all(np.isfinite(table).all() for table in tables):
            self._refuse("grows past what a float can hold in one step.", "finite values", "inf", "Shorten the step.")

    def body(self) -> Structured:
        game, form, parents = self.game, self.form, (*self.names, *self.switches)
        read = _reader(len(self.names), [game.space(name) for name in self.switches])
        if form.kind == "linear":
            maps, covariances = map(np.array, zip(*map(self._move, self._modes()), strict=True))
            self._finite(maps, covariances)
            scalar = isinstance(game.space(self.name), Real)
            function = _linear(read, maps, None if form.noise is None else covariances, scalar)
        else:
            self._finite(matrices := np.array([self._reward(known) for known in self._modes()]))
            function = _quadratic(read, matrices, game.horizon - 1 if form.final else None)
            parents += ("stage",) * form.final
        for name in parents:  # A reward along a flow reads the flow's inputs, whose mistakes are reported there.
            if name.startswith(PREVIOUS) and not game.declared_nodes[source_of(name)].initial:
                raise Unresolved
        return Structured(function, parents, form.where, form=form)


Reader = Callable[[Sequence[Any]], tuple[np.ndarray, int]]


def _reader(count: int, switches: Sequence[Space]) -> Reader:
    """From a body's arguments to the vector that its matrices multiply, and the position of those matrices."""
    positions = [None if isinstance(s, Integer) else {v: at for at, v in enumerate(s.values())} for s in switches]
    lows, sizes = [int(space.slots[0].low) for space in switches], [int(space.size) for space in switches]

    def read(values: Sequence[Any]) -> tuple[np.ndarray, int]:
        mode = 0
        for at, position in enumerate(positions):
            value = values[count + at]
            mode = mode * sizes[at] + (value - lows[at] if position is None else position[value])
        return stacked([*values[:count], 1.0]), mode

    return read


def _diagonals(matrices: np.ndarray) -> np.ndarray | None:
    """The diagonals of wide matrices that have nothing else."""
    diagonals = np.diagonal(matrices, axis1=1, axis2=2).copy()
    plain = matrices.shape[1] >= WIDE and np.count_nonzero(diagonals) == np.count_nonzero(matrices)
    return diagonals if plain else None


def _linear(read: Reader, maps: np.ndarray, covariances: np.ndarray | None, scalar: bool) -> Callable[..., Any]:
    roots, deviations = None, None
    if covariances is not None:
        variances, axes = np.linalg.eigh(covariances)
        roots = axes * np.sqrt(variances.clip(0))[:, None] @ axes.mT
        deviations = _diagonals(roots)

    def linear(*values: Any) -> Any:
        vector, mode = read(values)
        mean = maps[mode] @ vector
        if roots is None or covariances is None:
            return mean[0] if scalar else mean
        if deviations is not None:
            return Independent(mean, covariances[mode], deviations[mode])
        return Normal(mean[0], roots[mode, 0, 0]) if scalar else Disturbed(mean, covariances[mode], roots[mode])

    return linear


def _quadratic(read: Reader, matrices: np.ndarray, last: int | None) -> Callable[..., Any]:
    weights = _diagonals(matrices)

    def quadratic(*values: Any) -> Any:
        if last is not None and values[-1] != last:
            return 0.0
        vector, mode = read(values)
        return vector @ (matrices[mode] @ vector if weights is None else weights[mode] * vector)

    return quadratic
