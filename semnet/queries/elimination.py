"""Variable elimination, with a second pass that gives every factor's marginal. All numbers are logarithms."""

import heapq
import math
from collections.abc import Hashable, Sequence

import numpy as np

from semnet.errors import SolverError

MAX_ENTRIES = 2**24
"""The most numbers in all intermediate tables together."""

Factor = tuple[Sequence[Hashable], np.ndarray]
"""Variables, and an array with an axis for each."""


def _cliques(scopes: Sequence[Sequence[int]], sizes: Sequence[int]) -> dict[int, set[int]]:
    """Each variable with its neighbours when it is eliminated, the one with the smallest table first."""
    near: dict[int, set[int]] = {}
    for scope in scopes:
        for variable in scope:
            near.setdefault(variable, set()).update(scope)

    def cost(variable: int) -> float:
        too_many = len(near[variable]) > math.log2(MAX_ENTRIES)
        return math.inf if too_many else math.prod(sizes[other] for other in near[variable])

    queue, cliques, spent = sorted((cost(variable), variable) for variable in near), {}, 0.0
    while queue:
        entries, variable = heapq.heappop(queue)
        if variable not in near or entries != cost(variable):
            continue
        if (spent := spent + entries) > MAX_ENTRIES:
            raise SolverError(f"variable elimination would need more than {MAX_ENTRIES:,} numbers")
        cliques[variable] = near.pop(variable)
        for other in cliques[variable] - {variable}:
            near[other] |= cliques[variable]
            near[other].remove(variable)
            heapq.heappush(queue, (cost(other), other))
    return cliques


def _spread(array: np.ndarray, scope: Sequence[int], clique: Sequence[int]) -> np.ndarray:
    """An array over some of a clique's variables, with the clique's axes."""
    array = array.transpose(sorted(range(len(scope)), key=lambda axis: clique.index(scope[axis])))
    return np.expand_dims(array, [axis for axis, variable in enumerate(clique) if variable not in scope])


def _total(array: np.ndarray, clique: Sequence[int], scope: Sequence[int]) -> np.ndarray:
    """The sum over all of a clique's variables but those of `scope`."""
    front = array.transpose([*map(clique.index, scope), *(a for a, v in enumerate(clique) if v not in scope)])
    return np.logaddexp.reduce(front.reshape(*front.shape[: len(scope)], -1), axis=-1)


def calibrate(factors: Sequence[Factor]) -> tuple[float, list[np.ndarray]]:
    """The sum of the factors' product, and the marginal distribution of each factor's variables if it is not zero.

    >>> total, marginals = calibrate([("a", np.log([0.5, 0.5])), ("ab", np.log([[0.9], [0.3]]))])
    >>> round(math.exp(total), 6), np.exp(marginals[0]).round(6).tolist()
    (0.6, [0.75, 0.25])
    """
    sizes = {v: size for names, array in factors for v, size in zip(names, array.shape, strict=True) if size > 1}
    numbers = {variable: number for number, variable in enumerate(sizes)}
    scopes = [[numbers[name] for name in names if name in numbers] for names, _ in factors]
    found = _cliques(scopes, list(sizes.values()))
    rank = {variable: position for position, variable in enumerate(found)}
    root = len(rank)
    cliques = [sorted(clique, key=rank.__getitem__) for clique in found.values()] + [[]]
    beliefs = [np.zeros(()) for _ in cliques]

    def home(scope: Sequence[int]) -> int:
        return min(map(rank.__getitem__, scope), default=root)

    def absorb(array: np.ndarray, scope: Sequence[int]) -> None:
        at = home(scope)
        beliefs[at] = beliefs[at] + _spread(array, scope, cliques[at])

    for scope, (_, array) in zip(scopes, factors, strict=True):
        absorb(array.squeeze(), scope)
    sent = []
    for at in range(root):
        sent.append(np.asarray(np.logaddexp.reduce(beliefs[at], axis=0)))
        absorb(sent[at], cliques[at][1:])
    total, beliefs[root] = float(beliefs[root]), np.zeros(())
    if total == -math.inf:
        return total, []
    for at in reversed(range(root)):
        above = home(shared := cliques[at][1:])
        outside = _total(beliefs[above], cliques[above], shared)
        beliefs[at] = beliefs[at] + (outside - np.where(sent[at] == -np.inf, 0, sent[at]))
    return total, [
        np.reshape(_total(beliefs[home(scope)], cliques[home(scope)], scope), array.shape)
        for scope, (_, array) in zip(scopes, factors, strict=True)
    ]
