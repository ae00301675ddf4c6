"""Ask a policy what it does at many observations, and find the coordinates that move it most."""

import contextlib
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from semnet.engine.pauses import BatchPolicy
from semnet.errors import ModelError, RunError
from semnet.model.spaces import Finite, OrNone, Product, Space
from semnet.policies import Policy
from semnet.reporting.markup import shown

MOST_ACTIONS = 2_000
DRAWS = 16
"""The choices that are averaged for a policy which deliberates."""
TRIALS, MOST_TRIED = 60, 64


class Coordinate(NamedTuple):
    """One of the numbers that store a value. With `labels`, it is a position among them."""

    title: str
    whole: bool
    labels: tuple[str, ...] = ()

    def text(self, code: float) -> str:
        return self.labels[int(code)] if self.labels else shown(code)


def coordinates(title: str, space: Space) -> Iterator[Coordinate]:
    if isinstance(space, OrNone):
        yield Coordinate(f"{title} is set", True, ("False", "True"))
        yield from coordinates(title, space.inner)
    elif isinstance(space, Product):
        for position, part in enumerate(space.parts):
            yield from coordinates(f"{title}[{position}]", part)
    else:
        yield Coordinate(
            title, space.slots[0].whole, tuple(map(shown, space.labels)) if isinstance(space, Finite) else ()
        )


def listed(policy: Policy) -> bool:
    """Whether its answers are probabilities. If not, they are the coordinates of its mean action."""
    return policy.domain.actions.size <= MOST_ACTIONS


def answers(policy: Policy, rows: np.ndarray) -> np.ndarray:
    """A row of answers for each row of codes. It is NaN where the policy has none, as off the path it need not."""
    domain, actions = policy.domain, policy.domain.actions
    found = np.full((len(rows), int(actions.size) if listed(policy) else len(actions.slots)), np.nan)
    if isinstance(policy, BatchPolicy):
        with contextlib.suppress(RunError):
            seeds = np.tile(np.random.default_rng(0).random(DRAWS), len(rows))
            drawn = policy.actions(seeds, np.ascontiguousarray(rows.repeat(DRAWS, axis=0).T)).T
            if listed(policy):
                drawn = np.asarray(actions.rank(list(drawn.T)))[:, None] == np.arange(actions.size)
            found[:] = drawn.reshape(len(rows), DRAWS, -1).mean(axis=1)
        return found
    for at, row in enumerate(rows.tolist()):
        seen = dict(zip(domain.names, domain.observations.decode(row), strict=True))
        with contextlib.suppress(RunError, ModelError):
            found[at] = list(policy.probabilities(**seen).values()) if listed(policy) else np.ravel(policy.mean(**seen))
    return found


def influential(policy: Policy, visited: np.ndarray, pool: np.ndarray) -> list[int]:
    """The coordinates whose change, to other values from `pool`, changes the policy's answers; the strongest first."""
    rng = np.random.default_rng(0)
    rows = visited[rng.integers(len(visited), size=TRIALS)]
    before, effects = answers(policy, rows), {}
    for column in np.flatnonzero(np.ptp(pool, axis=0))[:MOST_TRIED].tolist():
        moved = rows.copy()
        moved[:, column] = rng.choice(pool[:, column], TRIALS)
        effects[column] = np.nansum(abs(answers(policy, moved) - before))
    return sorted((column for column in effects if effects[column] > 0), key=lambda column: -effects[column])


def typical(visited: np.ndarray) -> np.ndarray:
    """The visited observation that is nearest to the median one."""
    spread = abs(visited - np.median(visited, axis=0))
    return visited[(spread / np.maximum(spread.mean(axis=0), 1e-300)).sum(axis=1).argmin()]
