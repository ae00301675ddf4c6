"""Read a log of times and states as windows."""

import itertools
import os
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from semnet.errors import FileError, ModelError, listing
from semnet.identification.plant import Window
from semnet.identification.setting import Setting
from semnet.logs import Log, read_log

TIMES = ("time", "t", "stage")
GROUPS = ("window", "episode")
EXACT = 1e-4
"""Logged actions give the defender's law if they follow it to this share of their size."""


class Record(NamedTuple):
    """A log's windows, whether it says where attackers change, and the defender's law if its actions show it."""

    windows: list[Window]
    bounded: bool
    defence: np.ndarray | None
    notes: list[str]


def read_record(path: str | os.PathLike[str], setting: Setting, states: Sequence[str] | None = None) -> Record:
    """The windows in a CSV file. `states` names the state's columns in order, if they are not named as in the game."""
    name, n = setting.state, setting.size
    if states is not None and not len(set(states)) == len(states) == n:
        raise ModelError(f"The state has {n} entries, so it needs {n} different columns, not {listing(states)}.")
    namings = [list(states)] if states else _namings(name, n)
    actions = [_namings(decision, matrix.shape[1]) for decision, matrix in setting.own.items()]
    named = [column for naming in [*namings, *(naming for each in actions for naming in each)] for column in naming]
    log = read_log(path, [*TIMES, *GROUPS, *named])
    clock = next((column for column in TIMES if column in log.cells and column not in named), None)
    group = next((column for column in GROUPS if column in log.cells), None)
    if clock is None:
        raise FileError(f"{log.path} needs a column named one of {listing(TIMES)}, and has {listing(log.cells)}.")
    played, notes = [_present(log, each) for each in actions], []
    if not (columns := list(states or ()) or _present(log, namings)):
        taken = {*TIMES, *GROUPS, *(column for each in played for column in each)}
        columns = [column for column in log.cells if column not in taken]
        if len(columns) != n or set(columns) & set(named):
            raise FileError(
                f"{log.path} needs the columns {listing(namings[0])}, and has {listing(log.cells)}. "
                "Rename the state's columns, or name them with --states."
            )
        notes.append(f"The state is read from the columns {listing(columns)}, in that order.")

    values, times = np.column_stack([log.numbers(column) for column in columns]), log.numbers(clock)
    if np.isnan(times).any():
        raise log.error(int(np.isnan(times).argmax()), f"{clock!r} is blank.")
    if missing := int(np.isnan(values).any(axis=1).sum()):
        notes.append(f"{missing:,} of {len(log):,} rows have a blank state, and are treated as gaps.")
    runs = _runs(log, times, group)
    if setting.step is None:
        times = _stages(log, times, runs, notes)
    elif clock == "stage":
        times = times * setting.step
    defence = None
    if all(played):
        defence = _law(
            values, np.column_stack([log.numbers(column) for each in played for column in each]), runs, clock == "stage"
        )
    bounded = group == "window" or (group == "episode" and not setting.switches)
    return Record([Window(times[rows], values[rows]) for rows in runs], bounded, defence, notes)


def _namings(name: str, count: int) -> list[list[str]]:
    patterns = [("{}[{}]", 0), ("{}{}", 0), ("{}{}", 1), ("{}_{}", 0), ("{}_{}", 1)]
    namings = [[pattern.format(name, first + i) for i in range(count)] for pattern, first in patterns]
    return [[name]] * (count == 1) + namings


def _present(log: Log, namings: list[list[str]]) -> list[str]:
    return next((naming for naming in namings if set(naming) <= set(log.cells)), [])


def _runs(log: Log, times: np.ndarray, group: str | None) -> list[np.ndarray]:
    """The rows of each window. Where the clock is set back to its start, a new one begins."""
    kinds = np.zeros(len(log), dtype=int)
    if group:
        labels, kinds = log.labels(group)
        if "" in labels:
            raise log.error(int((kinds == labels.index("")).argmax()), f"{group!r} is blank.")
    order, runs = np.argsort(kinds, kind="stable"), []
    for rows in np.split(order, np.flatnonzero(np.diff(kinds[order])) + 1):
        steps = np.diff(times[rows])
        if len(steps) and (steps < 0).all():
            rows, steps = rows[::-1], -steps[::-1]
        parts = np.split(rows, np.flatnonzero(steps <= 0) + 1)
        for before, after in itertools.pairwise(parts):
            first, last, now = times[before[0]], times[before[-1]], times[after[0]]
            if now == last or now > first + (last - first) / 10:
                raise log.error(
                    int(after[0]),
                    f"the time {now:.12g} does not come after {last:.12g}. Sort the rows and remove repeats, or "
                    "tell the runs apart in a column named 'window'.",
                )
        runs += parts
    return runs


def _stages(log: Log, times: np.ndarray, runs: list[np.ndarray], notes: list[str]) -> np.ndarray:
    """Times as counts of stages. Where they are not whole numbers, the shortest step is one stage."""
    steps = np.concatenate([np.diff(times[rows]) for rows in runs])
    if (steps == steps.round()).all():
        return times
    unit = float(np.median(steps[steps < 1.5 * steps.min()]))
    notes.append(f"The game is in discrete time, and {unit:.6g} units of time are taken as one stage.")
    stages = np.zeros(len(times))
    for rows in runs:
        counts = np.diff(times[rows]) / unit
        if (off := np.abs(counts - counts.round()) > 0.1).any():
            raise log.error(int(rows[off.argmax() + 1]), f"the step is no whole number of stages of {unit:.6g}.")
        stages[rows[1:]] = counts.round().cumsum()
    return stages


def _law(states: np.ndarray, actions: np.ndarray, runs: list[np.ndarray], lagged: bool) -> np.ndarray | None:
    """The one affine law that the actions follow, if any.

    `simulate` writes an action beside the state that it leads to, and others beside the state that it answers. Without
    noise both readings fit, so the one to try first is `lagged` for a log that counts stages.
    """
    later, earlier = (np.concatenate([rows[part] for rows in runs]) for part in (slice(1, None), slice(-1)))
    for seen in (earlier, later) if lagged else (later, earlier):
        table = np.column_stack([states[seen], np.ones(len(seen)), actions[later]])
        inputs, outputs = np.split(table[~np.isnan(table).any(axis=1)], [states.shape[1] + 1], axis=1)
        if len(inputs) < 2 * inputs.shape[1]:
            continue
        fitted, _, rank, _ = np.linalg.lstsq(inputs, outputs)
        size = np.abs(outputs).max() or 1.0
        if rank == inputs.shape[1] and np.abs(inputs @ fitted - outputs).max() < EXACT * size:
            fitted[-1] *= np.abs(fitted[-1]) > EXACT * size
            return fitted.T
    return None
