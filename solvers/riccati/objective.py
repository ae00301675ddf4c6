"""The expected cost of one linear law over several problems, with its gradient."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import expm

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
        self._fastest = 0.0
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
        return Slope(*(np.tensordot(self.shares, field, 1) for field in zip(*parts, strict=True)))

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
        return self._slope(equation.slopes(P), law, factored.total(source, forward=True), float(np.vdot(P, source)))

    def _slope(self, slopes: np.ndarray, law: np.ndarray, moments: np.ndarray, cost: float) -> Slope:
        """The arrays may have a first axis for the stage."""
        width = law.shape[-1]
        weight = slopes[..., width:]
        if not self._affine:
            moments = moments.copy()
            moments[..., -1, :] = moments[..., -1] = 0
        return Slope(cost, (slopes[..., :width] + weight @ law) @ moments, weight, moments)

    def _staged(self, problem: Problem, law: np.ndarray) -> Slope | None:
        system, stages, width = self._system, range(self._system.horizon or 0), law.shape[-1]
        equations = [problem.lifted(0, stage) for stage in (stages if problem.dynamics.ndim == 3 else [0])]
        dynamics, weights = np.array([e.dynamics for e in equations]), np.array([e.weight for e in equations])
        laws = np.broadcast_to(law, (len(stages), *law.shape[-2:]))
        closing = np.concatenate([np.broadcast_to(np.eye(width), (len(stages), width, width)), laws], axis=1)
        loops, costs = dynamics @ closing, closing.mT @ weights @ closing
        noises, count, decay = np.broadcast_to(self._noise, loops.shape), 1, system.discount
        if system.continuous:
            speed = abs(np.linalg.eigvals(loops)).max()
            # A wild trial step is turned down here, where it would take ever more substeps to price.
            self._fastest = self._fastest or 30 * max(speed, 1 / system.step)
            if speed > self._fastest:
                return None
            count = 2 * substeps(problem, 4 * speed)
            span, decay = system.step / count, system.discount ** (1 / count)
            costs = _swept(loops - system.rate / 2 * np.eye(width), costs, span)
            loops, noises = expm(loops * span), _swept(loops.mT, noises, span)
        moves, spreads, earned = math.sqrt(decay) * loops, decay * noises, costs
        whole = (moves, spreads, earned)
        for done in range(1, count):
            spread = moves @ whole[1] @ moves.mT + decay**done * spreads
            whole = moves @ whole[0], spread, earned + moves.mT @ whole[2] @ moves
        scales = system.discount ** np.arange(len(stages))[:, None, None]
        moments, ahead = [self._start], [-system.final[problem.players[0]]]
        for stage in stages[:-1]:
            moments.append(whole[0][stage] @ moments[-1] @ whole[0][stage].T + scales[stage] * whole[1][stage])
        for stage in reversed(stages):
            ahead.append(whole[2][stage] + whole[0][stage].T @ ahead[-1] @ whole[0][stage])
        total, X, P = float(np.vdot(ahead[-1], self._start)), np.array(moments), np.array(ahead[-2::-1])
        steer = dynamics[:, :, width:].mT
        if not system.continuous:
            total += float((scales * P * spreads).sum())
            found = [self._slope(weights[:, width:] + decay * steer @ P @ dynamics, laws, X, 0.0)]
        else:
            # Simpson's rule over the substeps, for all stages at once.
            within, found = [P], []
            for _ in range(count):
                within.append(earned + moves.mT @ within[-1] @ moves)
            for done, (P, node) in enumerate(zip(within[::-1], [1, *[4, 2] * (count // 2 - 1), 4, 1], strict=True)):
                total += node * span / 3 * decay**done * float((scales * P * self._noise).sum())
                slopes = weights[:, width:] + np.pad(steer @ P, ((0, 0), (0, 0), (0, problem.inputs)))
                found.append(self._slope(slopes, laws, node * span / 3 * X, 0.0))
                X = moves @ X @ moves.mT + decay**done * scales * spreads
        gradient, moment = np.sum([f.gradient for f in found], axis=0), np.sum([f.moments for f in found], axis=0)
        if law.ndim == 2:
            return Slope(total, gradient.sum(axis=0), found[0].weight.mean(axis=0), moment.sum(axis=0))
        return Slope(total, gradient, found[0].weight, moment)


def _swept(loops: np.ndarray, weights: np.ndarray, span: float) -> np.ndarray:
    """The integral of exp(A's) W exp(As) over a short span, by Van Loan's block exponential."""
    n = loops.shape[-1]
    moved = expm(span * np.block([[-loops.mT, weights], [np.zeros_like(loops), loops]]))
    return moved[:, n:, n:].mT @ moved[:, :n, n:]
