"""Feedback Nash equilibria over an infinite horizon."""

import contextlib
import math
from collections.abc import Callable, Iterator

import numpy as np

from semnet.solvers.riccati.algebraic import Equation, NoSolution, is_nonnegative, solve
from semnet.solvers.riccati.horizon import joint_gain
from semnet.solvers.riccati.lyapunov import Loop
from semnet.solvers.riccati.problem import Problem
from semnet.solvers.riccati.stationary import require_convex, with_offsets

_MOST_STAGES, _MOST_STEPS, _MOST_ROUNDS, _RESTARTS, _MOST_UNKNOWNS, _MEMORY = 2000, 200, 10, 20, 200, 8
_SETTLED, _ACCEPTED = 1e-13, 1e-9


def exchange_rate(problem: Problem) -> float | None:
    """The c for which the second of two players' cost is -c times the first's, if the game is zero-sum."""
    if len(problem.players) != 2:
        return None
    first, second = (problem.equation(index).weight for index in (0, 1))
    rate = -float(np.vdot(first, second)) / (float(np.vdot(first, first)) or 1.0)
    return rate if rate > 0 and np.allclose(second, -rate * first, rtol=1e-12, atol=1e-15 * abs(second).max()) else None


def saddle_point(problem: Problem, rate: float) -> np.ndarray:
    """The equilibrium of a zero-sum game, from one equation with an indefinite weight on the inputs."""
    equations, n = [problem.equation(index) for index in (0, 1)], problem.states
    if problem.system.continuous:
        joint_gain(problem, equations, [np.zeros((n, n))] * 2, check=True)
    try:
        P, gain, *_ = solve(equations[0])
        curvatures = [P, -rate * P]
        joint_gain(problem, equations, curvatures, check=True)
    except NoSolution as refusal:
        raise NoSolution(f"the game has no value: {refusal}") from None
    # One who cannot get below zero against an idle opponent cannot have a negative cost at a saddle point.
    floored = [i for i in (0, 1) if is_nonnegative(problem.alone(i, np.zeros((len(gain), n + 1))).equation(0).weight)]
    if floored and not any(is_nonnegative(curvatures[i]) for i in floored):
        least, rival = np.linalg.eigvalsh(curvatures[floored[0]])[0], problem.players[1 - floored[0]]
        raise NoSolution(
            f"the game has no value: the Riccati solution is not positive semidefinite (an eigenvalue is {least:.3g}), "
            f"so it is no saddle point, and {rival!r} can earn without bound"
        )
    return with_offsets(problem, gain, curvatures)


def general_sum(problem: Problem) -> np.ndarray:
    """An equilibrium of the coupled equations, checked against each player's own Riccati equation."""
    search, n = _Search(problem), problem.states
    if problem.system.continuous:
        joint_gain(problem, search.equations, [np.zeros((n, n))] * len(problem.players), check=True)
    cause = "no gain keeps the state from growing"
    with np.errstate(all="ignore"):
        for start in search.starts():
            for settle in (search.iterated, search.rooted):
                try:
                    gain = settle(start)
                    return with_offsets(problem, gain, search.verified(gain))
                except NoSolution as refusal:
                    cause = str(refusal)
    raise NoSolution(f"no stabilising feedback equilibrium was found: {cause}")


class _Search:
    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self.equations = [problem.equation(index) for index in range(len(problem.players))]

    def starts(self) -> Iterator[np.ndarray]:
        """The limit of long horizons, a joint regulator, best responses in turn, then regulators at random."""
        problem, rng = self._problem, np.random.default_rng(0)
        if not problem.system.continuous:
            yield from _if_found(self._long_horizon)
        for gain in _if_found(lambda: self._regulator(np.ones(problem.states + problem.inputs))):
            yield gain
            yield from _if_found(lambda: self._in_turn(gain))  # noqa: B023
            for _ in range(_RESTARTS if gain.size <= _MOST_UNKNOWNS else 0):
                yield from _if_found(lambda: self._regulator(np.exp(2 * rng.normal(size=sum(gain.shape)))))  # noqa: B023

    def _regulator(self, weights: np.ndarray) -> np.ndarray:
        return solve(self.equations[0]._replace(weight=np.diag(weights))).gain

    def _long_horizon(self) -> np.ndarray:
        n = self._problem.states
        costs, last = [e.weight[:n, :n] for e in self.equations], np.zeros((self._problem.inputs, n))
        for _ in range(_MOST_STAGES):
            gain = joint_gain(self._problem, self.equations, costs)
            costs = [P + e.defect(P, *e.closed(gain)) for e, P in zip(self.equations, costs, strict=True)]
            if not abs(gain - last).max() >= 1e-6 * abs(gain).max():
                break
            last = gain
        return gain

    def _own(self, index: int, gain: np.ndarray) -> Equation:
        return self._problem.alone(index, np.pad(gain, ((0, 0), (0, 1)))).equation(0)

    def _in_turn(self, gain: np.ndarray) -> np.ndarray:
        gain = gain.copy()
        for index, block in [*enumerate(self._problem.blocks)] * _MOST_ROUNDS:
            gain[block] = solve(self._own(index, gain), gain[block]).gain
        return gain

    def _step(self, gain: np.ndarray, *, together: bool = True) -> np.ndarray | None:
        """How the gain changes if everyone acts greedily on the costs that it leads to, together or each alone."""
        closed = [equation.closed(gain) for equation in self.equations]
        if not np.isfinite(gain).all() or not (loop := Loop(closed[0][0], self._problem.system.continuous)).stable:
            return None
        costs, n = [loop.total(cost) for _, cost in closed], gain.shape[1]
        if together:
            return joint_gain(self._problem, self.equations, costs) - gain
        step = np.empty_like(gain)
        for equation, P, block in zip(self.equations, costs, self._problem.blocks, strict=True):
            rows = equation.slopes(P)[block]
            step[block] = -np.linalg.lstsq(rows[:, n:][:, block], rows[:, :n] + rows[:, n:] @ gain)[0]
        return step

    def iterated(self, gain: np.ndarray) -> np.ndarray:
        """Lyapunov iteration: half steps at first, and Anderson's acceleration near the end."""
        gains: list[np.ndarray] = []
        steps: list[np.ndarray] = []
        for _ in range(_MOST_STEPS):
            if (step := self._step(gain)) is None:
                if not gains:
                    break
                gain = (gain + gains[-1]) / 2
                continue
            if abs(step).max() <= _SETTLED * abs(gain).max():
                break
            gains, steps = [*gains[-_MEMORY:], gain], [*steps[-_MEMORY:], step]
            gain = gain + step / 2
            if len(gains) > 1 and abs(step).max() < 0.05 * abs(gain).max():
                moves, changes = np.diff(gains, axis=0), np.diff(steps, axis=0)
                shares = np.linalg.lstsq(changes.reshape(len(changes), -1).T, step.ravel(), rcond=1e-10)[0]
                gain = gain - np.tensordot(shares, moves + changes / 2, 1)
        return gain

    def rooted(self, gain: np.ndarray) -> np.ndarray:
        """Newton's method, which also reaches equilibria that repel the iteration."""
        from scipy.optimize import root

        def change(flat: np.ndarray) -> np.ndarray:
            step = self._step(flat.reshape(gain.shape), together=False)
            return np.full(flat.size, 1e6 * abs(gain).max()) if step is None else step.ravel()

        if gain.size > _MOST_UNKNOWNS:
            raise NoSolution("the Lyapunov iteration does not settle")
        options = {"maxfev": 200 + 30 * gain.size, "factor": 1.0}
        return root(change, gain.ravel(), tol=_SETTLED, options=options).x.reshape(gain.shape)

    def verified(self, gain: np.ndarray) -> list[np.ndarray]:
        """Each player's cost to go, if its part of the gain is its best response to the rest."""
        curvatures, problem = [], self._problem
        if not math.isfinite(gain.sum()):
            raise NoSolution("the iteration diverges")
        for index, (player, block) in enumerate(zip(problem.players, problem.blocks, strict=True)):
            equation = self._own(index, gain)
            try:
                P, best, *_ = solve(equation, gain[block])
            except NoSolution as refusal:
                raise NoSolution(f"for {player!r}, {refusal}") from None
            require_convex(equation.slopes(P)[:, len(P) :], f"{player}'s")
            if abs(best - gain[block]).max() > _ACCEPTED * abs(gain).max():
                raise NoSolution(f"where the last search ended, {player!r} would still change its gain")
            curvatures.append(P)
        return curvatures


def _if_found(find: Callable[[], np.ndarray]) -> list[np.ndarray]:
    with contextlib.suppress(NoSolution):
        return [find()]
    return []
