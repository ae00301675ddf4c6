"""The expected cost of one linear law over several problems, with its gradient."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import expm

from semnet.solvers.riccati.algebraic import Equation
from semnet.solvers.riccati.horizon import substeps
from semnet.solvers.riccati.lyapunov import Loop
from semnet.solvers.riccati.problem import Problem

_VANISHING = 1e-7


class Slope(NamedTuple):
    """A cost and half of its gradient. Half of its Hessian is about `weight` on the left and `moments` on the right."""

    cost: float
    gradient: np.ndarray
    weight: np.ndarray
    moments: np.ndarray


class Objective:
    """One player's cost when one of the problems is drawn, once per episode, by the shares.

    Where noise or a constant term makes an undiscounted total infinite, it is the cost in the long run.
    """

    def __init__(self, problems: Sequence[Problem], shares: Sequence[float]) -> None:
        self.problems, self.shares = problems, shares
        system = self._system = problems[0].system
        self._affine = any(problem.affine for problem in problems)
        mean = np.append(system.start_mean, 1.0)
        self._start = np.pad(system.start_covariance, (0, 1)) + np.outer(mean, mean)
        self._noise = np.pad(system.noise, (0, 1))
        lasting = self._affine or system.noise.any() or any(p.costs[0][..., -1, -1].any() for p in problems)
        self.is_total = system.horizon is not None or system.discount < 1 or not lasting

    def __call__(self, law: np.ndarray, damping: float = 0.0) -> Slope | None:
        """None where the law lets the state grow. `damping` is a further rate of discounting."""
        parts = []
        with np.errstate(all="ignore"):
            for problem in self.problems:
                part = self._staged(problem, law) if self._system.horizon else self._stationary(problem, law, damping)
                if part is None or not math.isfinite(part.cost):
                    return None
                parts.append(part)
        return Slope(*(np.tensordot(self.shares, field, 1) for field in zip(*parts, strict=True)))  # type: ignore[arg-type]

    def growth(self, law: np.ndarray) -> float:
        """The `damping` above which a law that does not vary has a finite cost."""
        poles = np.linalg.eigvals([problem.equation(0).closed(law[:, :-1])[0] for problem in self.problems])
        return 2 * float(poles.real.max() if self._system.continuous else np.log(max(abs(poles).max(), 1e-9)))

    def _stationary(self, problem: Problem, law: np.ndarray, damping: float) -> Slope | None:
        system, lifted = self._system, problem.lifted(0, 0)
        rate = damping + (system.rate if system.continuous else -math.log(system.discount or 1e-300))
        if not rate and self._affine:
            rate = _VANISHING * ((abs(np.linalg.eigvals(system.A)).max() or 1.0) if system.continuous else 1.0)
        if system.continuous:
            dynamics = lifted.dynamics - rate / 2 * np.eye(*lifted.dynamics.shape)
        else:
            dynamics = lifted.dynamics * math.exp(-rate / 2)
        source = self._noise if system.noise.any() else self._start
        if rate:
            source = self._start + self._noise / (rate if system.continuous else math.expm1(rate))
        else:
            # Nothing depends on the constant coordinate, which would never decay.
            dynamics[-1], source = -np.eye(*dynamics.shape)[-1] * system.continuous, source.copy()
            source[-1] = source[:, -1] = 0
        equation = lifted._replace(dynamics=dynamics)
        loop, cost = equation.closed(law)
        if not (factored := Loop(loop, system.continuous)).stable:
            return None
        P = factored.total(cost)
        return self._slope(equation, law, P, factored.total(source, forward=True), float(np.vdot(P, source)))

    def _slope(self, equation: Equation, law: np.ndarray, P: np.ndarray, moments: np.ndarray, cost: float) -> Slope:
        slopes = equation.slopes(P)
        weight = slopes[:, len(P) :]
        if not self._affine:
            moments = moments.copy()
            moments[-1] = moments[:, -1] = 0
        return Slope(cost, (slopes[:, : len(P)] + weight @ law) @ moments, weight, moments)

    def _staged(self, problem: Problem, law: np.ndarray) -> Slope | None:
        system, stages = self._system, range(self._system.horizon or 0)
        laws = np.broadcast_to(law, (len(stages), *law.shape[-2:]))
        equations = [problem.lifted(0, stage) for stage in stages]
        loops, costs = map(np.array, zip(*map(Equation.closed, equations, laws), strict=True))
        noises, decay, nodes = np.broadcast_to(self._noise, loops.shape), system.discount, [1.0]
        if system.continuous:
            count = 2 * substeps(problem, 4 * abs(np.linalg.eigvals(loops)).max())
            span = system.step / count
            decay, nodes = math.exp(-system.rate * span), [span / 3 * w for w in [1, *[4, 2] * (count // 2)]]
            nodes[-1] /= 2
            costs = _swept(loops - system.rate / 2 * np.eye(len(self._start)), costs, span)
            loops, noises = expm(loops * span), _swept(loops.mT, noises, span)
        steps = max(1, len(nodes) - 1)
        moments, shocks = [self._start], 1.0
        for stage in np.repeat(stages, steps):
            shocks *= decay
            moments.append(decay * loops[stage] @ moments[-1] @ loops[stage].T + shocks * noises[stage])
        ahead = [-system.final[problem.players[0]]]
        for stage in np.repeat(stages, steps)[::-1]:
            ahead.append(costs[stage] + decay * loops[stage].T @ ahead[-1] @ loops[stage])
        ahead.reverse()
        total, parts = float(np.vdot(ahead[0], self._start)), []
        for stage in stages:
            terms = []
            for at, node in enumerate(nodes, stage * steps):
                P = ahead[at] if system.continuous else decay * ahead[at + 1]
                total += node * decay**at * float(np.vdot(P, self._noise))
                terms.append(self._slope(equations[stage], laws[stage], P, node * moments[at], 0.0))
            parts.append((sum(t.gradient for t in terms), terms[0].weight, sum(t.moments for t in terms)))
        gradient, weight, moment = map(np.array, zip(*parts, strict=True))
        if law.ndim == 2:
            return Slope(total, gradient.sum(axis=0), weight.mean(axis=0), moment.sum(axis=0))
        return Slope(total, gradient, weight, moment)


def _swept(loops: np.ndarray, weights: np.ndarray, span: float) -> np.ndarray:
    """The integral of exp(A's) W exp(As) over a short span, by Van Loan's block exponential."""
    n = loops.shape[-1]
    moved = expm(span * np.block([[-loops.mT, weights], [np.zeros_like(loops), loops]]))
    return moved[:, n:, n:].mT @ moved[:, :n, n:]
