"""The learner's compiled stage, which a game keeps so that the player's next response need not translate it again."""

import contextlib
from collections.abc import Iterator

import numpy as np

from semnet.engine.stage import Layout
from semnet.policies import NetworkPolicy, Policy, Profile, TablePolicy
from semnet.solvers.sarsa.branching import EPISODE_SETTINGS, BranchingStep
from semnet.solving.method import Task


class Rig:
    """A `BranchingStep` that records `width` numbers at each stage.

    The first `carried` are the state. `recorded` says where each decision's observation and legal actions follow.
    """

    def __init__(self, task: Task, live: Profile) -> None:
        rewards = [node.name for node in task.game.rewards_of(task.player)]
        seen = [name for policy in live.values() for name in policy.domain.names]
        self.layout = Layout(task.game, task.believed | live, [*rewards, *live, *seen])
        self.carried = self.layout.height + len(EPISODE_SETTINGS)
        step = BranchingStep(self.layout, task.player)
        self.rows, self.positions = step.rows, step.positions
        records = [step.graph.input(row) for row in range(self.carried)]
        self.recorded: dict[str, tuple[slice, slice]] = {}
        for decision, policy in live.items():
            start = len(records)
            records += step.observation(policy.domain)
            middle = len(records)
            records += [code for mask in step.legal(policy).values() for code in mask]
            self.recorded[decision] = slice(start, middle), slice(middle, len(records))
        self.width, self.program = len(records), step.program(records)

    @classmethod
    def of(cls, task: Task, live: Profile) -> Rig:
        """The player's last rig if it plays these very policies, or else a new one."""
        rig = task.game.memo.get((cls, task.player))
        if rig is None or rig.layout.profile != task.believed | live:
            rig = task.game.memo[cls, task.player] = cls(task, live)
        return rig


@contextlib.contextmanager
def borrowed(task: Task, blank: Profile) -> Iterator[Profile]:
    """Policies like `blank` for one response to overwrite: those of the last, whose translations the game still has."""
    precision, live = task.game.memo.pop((borrowed, task.player), (task.precision, blank))
    live = live if precision == task.precision else blank
    try:
        yield live
    finally:
        task.game.memo[borrowed, task.player] = task.precision, live


def overwrite(live: Profile, profile: Profile) -> None:
    """Make the live policies play as these do."""
    for decision, policy in live.items():
        for target, source in zip(_arrays(policy), _arrays(profile[decision]), strict=True):
            target[:] = source


def _arrays(policy: Policy) -> list[np.ndarray]:
    if isinstance(policy, TablePolicy):
        return [policy.table]
    assert isinstance(policy, NetworkPolicy)
    return [policy.network.weights, policy.network.shift, policy.network.scale]
