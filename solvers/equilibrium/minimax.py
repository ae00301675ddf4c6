"""Solve the linear program of a zero-sum game by an interior-point method (Mehrotra, 1992).

A library's simplex method would return a corner that depends on the order of the actions. These iterates do not, and
they end inside the set of optimal strategies, so that actions that are alike get equal shares.
"""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

_MOST_ITERATIONS = 100


def saddle_point(
    payoffs: sparse.sparray, rules: sparse.sparray, totals: np.ndarray, start: np.ndarray, aimed_gap: float
) -> tuple[np.ndarray, np.ndarray]:
    """The two players' optimal plans, one after the other, and which of their entries are positive.

    The first player maximises `x @ payoffs @ y`. The plans satisfy `rules @ plans == totals`, as does `start`, which
    is positive.
    """
    size = len(start)
    payoffs = payoffs / (abs(payoffs).max() or 1.0)
    losses = sparse.block_array([[None, -payoffs], [payoffs.T, None]])
    conditions = sparse.block_array([[losses, rules.T], [rules, None]], format="csc")
    plans, prices, slacks = start, np.zeros(len(totals)), 1 / start
    for _ in range(_MOST_ITERATIONS):
        try:
            newton = splu((conditions + sparse.diags_array(np.append(slacks / plans, 0 * totals))).tocsc())
        except RuntimeError:
            # Rounding made the system singular. The regret will tell how good these plans are.
            return plans, plans > slacks
        shortfall = np.append(np.zeros(size), totals) - conditions @ np.append(plans, prices)
        move = newton.solve(shortfall)[:size]
        slack_move = -slacks * (1 + move / plans)
        gap = plans @ slacks / size
        if gap < aimed_gap:
            break
        reach = min(1.0, _room(plans, move), _room(slacks, slack_move))
        centring = ((plans + reach * move) @ (slacks + reach * slack_move) / size / gap) ** 3
        aim = (max(centring * gap, aimed_gap / 2) - move * slack_move) / plans
        move, price_move = np.split(newton.solve(shortfall + np.append(aim, 0 * totals)), [size])
        slack_move = aim - slacks * (1 + move / plans)
        reach = min(1.0, 0.98 * min(_room(plans, move), _room(slacks, slack_move)))
        plans, prices, slacks = plans + reach * move, prices + reach * price_move, slacks + reach * slack_move
    # The last Newton step aims at a gap of zero. It nearly cancels the entries that vanish there.
    return plans + move, plans + move > plans / 2


def _room(values: np.ndarray, move: np.ndarray) -> float:
    """The longest step that keeps the values from being negative."""
    return 1 / max(float((-move / values).max()), 1e-300)
