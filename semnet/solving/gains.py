"""The gains of linear policies, as records and as tables."""

from typing import Any

import numpy as np

from semnet.policies import LinearPolicy
from semnet.solving.rung import Rung, Rungs
from semnet.solving.tables import Table

MOST_COLUMNS, MOST_ROWS = 10, 6


def gain_record(rung: Rung) -> dict[str, Any]:
    """`gain` and `offset` as lists, such that action = gain @ state + offset. Empty unless all policies are linear.

    A player's decisions are stacked in order. Where they vary, the first axis is the stage.
    """
    policies = [policy for policy in rung.policies.values() if isinstance(policy, LinearPolicy)]
    if len(policies) < len(rung.policies) or len({policy.gain.shape[-1] for policy in policies}) != 1:
        return {}
    stages = max(policy.gain.shape[:-2] for policy in policies)
    gain = np.concatenate([np.broadcast_to(p.gain, stages + p.gain.shape[-2:]) for p in policies], axis=-2)
    offset = np.concatenate([np.broadcast_to(p.offset, stages + p.offset.shape[-1:]) for p in policies], axis=-1)
    return {"gain": (gain + 0.0).tolist(), "offset": (offset + 0.0).tolist()}


def gain_tables(rungs: Rungs, *, levels: bool = True) -> list[Table]:
    """A table for each decision that has linear policies. A gain that varies is shown at the first stage."""
    found: dict[str, dict[str, LinearPolicy]] = {}
    for rung in rungs.values():
        for decision, policy in rung.policies.items():
            if isinstance(policy, LinearPolicy):
                found.setdefault(decision, {})[f"level {rung.level}" if levels else "gain"] = policy
    return [_table(decision, policies) for decision, policies in found.items()]


def _table(decision: str, policies: dict[str, LinearPolicy]) -> Table:
    first = next(iter(policies.values()))
    actions, states = first.gain.shape[-2:]
    shifted = any(policy.offset.any() for policy in policies.values())
    rows = [["", *(f"[{column}]" for column in range(min(states, MOST_COLUMNS))), *["offset"] * shifted]]
    for label, policy in policies.items():
        gain, offset = (policy.gain[0], policy.offset[0]) if policy.varies else (policy.gain, policy.offset)
        for row in range(min(actions, MOST_ROWS)):
            numbers = [*gain[row, :MOST_COLUMNS], *[offset[row]] * shifted]
            rows.append([label + f" [{row}]" * (actions > 1), *(f"{number + 0.0:.6g}" for number in numbers)])
    notes = ", at stage 0" * any(policy.varies for policy in policies.values())
    notes += f", the first of {actions} x {states} entries" * (actions > MOST_ROWS or states > MOST_COLUMNS)
    return Table(f"{decision} ({first.domain.player}) = gain @ state{' + offset' * shifted}{notes}", rows)
