"""Compare models by how well they predict play that they were not fitted to."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.special import xlogy

from semnet.engine.trajectories import simulate
from semnet.errors import ModelError, SemnetError
from semnet.fitting.deduction import positions
from semnet.fitting.estimation import as_model, fit
from semnet.fitting.folds import Pairs, splits
from semnet.fitting.matrices import payoff_array
from semnet.fitting.objective import as_pairs, with_values
from semnet.fitting.records import Records
from semnet.fitting.result import Fit
from semnet.fitting.rowwise import distinct_rows
from semnet.fitting.tallies import Tally, is_product
from semnet.model.game import Game
from semnet.solving.tables import Table, as_html, as_text

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from semnet.drawing.output import PathLike

_SIMULATED_STAGES, _LEAST_EPISODES = 200_000, 200


def compare(
    data: Any,
    models: Any,
    by: str | Sequence[Hashable] = "game",
    folds: int = 10,
    *,
    parameters: Mapping[str, tuple[float, float]] | None = None,
    players: str | Sequence[str] | None = None,
    seed: int = 0,
) -> Comparison:
    """Cross-validate models, in a list or by name, on `[(game, log), ...]` or on one such pair.

    `by` says what is left out together: a "game", a "subject", or the logs with the same label in a list, such as
    their studies. The model None is the default one. All models get the same folds.

    >>> import semnet as sn
    >>> from semnet.solvers import QRE
    >>> logs = [pd.DataFrame({"player1": [0, 1], "count": counts}) for counts in ([75, 25], [90, 10])]
    >>> games = [sn.matrix_game([1, 0]), sn.matrix_game([2, 0])]
    >>> table = compare(list(zip(games, logs)), {"logit": QRE(), "random": QRE(0)}).table
    >>> table["completeness"].round(3).abs().to_dict()
    {'logit': 1.0, 'random': 0.0}
    """
    single = isinstance(data, tuple | list) and len(data) == 2 and isinstance(data[0], Game)
    pairs, named = as_pairs(*data) if single else as_pairs(data, None), _named(models)
    chosen = {name: as_model(model) for name, model in named.items()}
    parts = splits(pairs, by, folds, seed)
    options: dict[str, Any] = {"parameters": parameters, "players": players, "seed": seed}
    fits = {name: fit(pairs, None, model, **options) for name, model in chosen.items()}
    modelled = [[whole._objective.modelled(game) for game, _ in pairs] for whole in fits.values()]
    if any(each != modelled[0] for each in modelled):
        raise ModelError("These models explain the moves of different players. Name the same ones with players=.")
    scores: dict[str, list[float]] = {name: [] for name in chosen}
    trials: list[tuple[Pairs, dict[str, Fit]]] = []
    for fitted, predicted in parts:
        trials.append((predicted, {}))
        for name, model in chosen.items():
            try:
                trials[-1][1][name] = trial = fit(fitted, None, model, **options)
                scores[name].append(trial.score(predicted))
            except SemnetError as error:
                error.args = (f"{name}, in fold {len(trials)}: {error}",)
                raise
    explained = dict(zip((game for game, _ in pairs), modelled[0], strict=True))
    return Comparison(fits, pd.DataFrame(scores).rename_axis("fold"), pairs, explained, trials, seed)


def _named(models: Any) -> dict[str, Any]:
    if isinstance(models, Mapping):
        named = {str(name): model for name, model in models.items()}
    else:
        named = {}
        for model in models if isinstance(models, Iterable) and not isinstance(models, str) else [models]:
            name = "default" if model is None else type(model).__name__
            named[f"{name} {len(named) + 1}" if name in named else name] = model
    if not named:
        raise ModelError("compare() needs at least one model, as in [QRE(), CognitiveHierarchy()].")
    return named


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """What `sn.compare` returns. `fits` are to all the data, and `folds` has each fold's held-out log-likelihood."""

    fits: dict[str, Fit]
    folds: pd.DataFrame
    _pairs: Pairs
    _players: Mapping[Game, Sequence[str]]
    _trials: list[tuple[Pairs, dict[str, Fit]]]
    _seed: int

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row for each model, best first. The first three columns are cross-validated, and the rest are not."""
        totals = self.folds.sum()
        behind = self.folds.sub(self.folds[totals.idxmax()], axis=0)
        uniform, gain = self._benchmarks()
        columns = {
            "log_likelihood": totals,
            "stderr": behind.std() * math.sqrt(len(behind)),
            "completeness": (totals - uniform) / (gain if gain > 0 else math.nan),
        }
        wanted = {"in_sample": "log_likelihood", "parameters": "degrees_of_freedom", "aic": "aic", "bic": "bic"}
        for column, attribute in wanted.items():
            columns[column] = pd.Series({name: getattr(whole, attribute) for name, whole in self.fits.items()})
        return pd.DataFrame(columns).sort_values("log_likelihood", ascending=False, kind="stable").rename_axis("model")

    def _benchmarks(self) -> tuple[float, float]:
        """The log-likelihood of uniform play, and what the frequencies observed in each situation add to it."""
        uniform, best = 0.0, 0.0
        cells: dict[tuple[Game, str], list[np.ndarray]] = defaultdict(list)
        for game, data in self._pairs:
            if not is_product(records := Records(game, data)):
                return math.nan, math.nan
            tally, weights = Tally(records, self._players[game], self._seed), _weights(records)
            uniform += float(weights[weights > 0] @ tally.rest[weights > 0])
            for each in tally.choices:
                times = np.bincount(each.kind, each.times * weights[each.episode])
                guessed = float(times @ np.log(each.uniform))
                uniform, best = uniform + guessed, best - guessed
                cells[game, each.decision].append(np.column_stack([each.seen[each.view], each.action, times]))
        for rows in map(np.vstack, cells.values()):
            for keys, sign in (rows[:, :-1], 1), (rows[:, :-2], -1):
                times = np.bincount(distinct_rows([keys], len(rows))[1], rows[:, -1])
                best += sign * float(xlogy(times, times).sum())
        return uniform, best

    @cached_property
    def predictions(self) -> pd.DataFrame:
        """Each action's share of its decision's recorded choices, beside the share that held-out fits predict."""
        sums: dict[tuple[str, Game, str], np.ndarray] = {}
        for predicted, fits in self._trials:
            for game, data in predicted:
                observed = _action_counts(Records(game, data), self._players[game])
                for model, trial in fits.items():
                    expected = _predicted(trial, game, self._players[game], self._seed)
                    for name, counts in observed.items():
                        pair = np.array([counts, expected[name] * counts.sum()])
                        sums[model, game, name] = sums.get((model, game, name), 0) + pair
        places = {game: at for at, (game, _) in reversed(list(enumerate(self._pairs)))}
        rows = [
            (model, places[game], name, action, pair[0].sum(), *shares)
            for (model, game, name), pair in sums.items()
            for action, shares in zip(game.domains[name].choices, (pair / pair[0].sum()).T, strict=True)
        ]
        frame = pd.DataFrame(rows, columns=["model", "game", "decision", "action", "choices", "observed", "predicted"])
        return frame.sort_values(["model", "game"], kind="stable", ignore_index=True)

    def plot(self, path: PathLike | None = None) -> Figure:
        """Predicted against observed play, with a panel for each model. The file may be SVG, PNG or PDF."""
        from semnet.drawing.predictions import plot_predictions

        return plot_predictions(self.predictions, self.table["completeness"].to_dict(), path)

    def _report(self) -> tuple[str, list[Table], list[str]]:
        header = ["", "held-out", "stderr", "completeness", "in sample", "parameters", "AIC", "BIC"]
        rows = [
            [
                str(name),
                *("-" if math.isnan(x) else f"{x:.{d}f}" for x, d in zip(row, (2, 2, 3, 2, 0, 1, 1), strict=True)),
            ]
            for name, *row in self.table.itertuples()
        ]
        heading = f"{next(iter(self.fits.values())).choices:,.10g} choices in {len(self.folds)} folds."
        note = "The standard error is that of the gap to the best model."
        return heading, [Table("log-likelihood", [header, *rows])], [note]

    def __repr__(self) -> str:
        return as_text(*self._report())

    def _repr_html_(self) -> str:
        return as_html(*self._report())


def _weights(records: Records) -> np.ndarray:
    return np.bincount(records.episode, records.count, records.episodes)


def _action_counts(records: Records, players: Sequence[str]) -> dict[str, np.ndarray]:
    """How often each action was recorded, for the finite decisions of these players that have any."""
    found, weights = {}, _weights(records)[records.row_episode]
    for name, domain in records.game.domains.items():
        rows = records.recorded[name] & (weights > 0)
        if domain.player in players and domain.actions.finite and rows.any():
            actions = positions(records.game, name, records.codes[name][rows])
            found[name] = np.bincount(actions, weights[rows], len(domain.choices))
    return found


def _predicted(trial: Fit, game: Game, players: Sequence[str], seed: int) -> dict[str, np.ndarray]:
    """The share of each action over whole episodes: exact in a one-shot game, and else simulated."""
    profile = trial.predict(game)
    if payoff_array(game) is not None:
        views = {
            n: dict(zip(d.names, next(iter(d.observations.values())), strict=True)) for n, d in game.domains.items()
        }
        return {name: np.array(list(profile[name].probabilities(**view).values())) for name, view in views.items()}
    game = with_values(game, trial._objective.game_parameters, trial.parameters)
    play = simulate(game, profile, episodes=max(_LEAST_EPISODES, _SIMULATED_STAGES // game.horizon), seed=seed)
    found = {}
    for name, domain in game.domains.items():
        if domain.player in players and domain.actions.finite:
            actions = positions(game, name, play.codes[name][play.played])
            found[name] = np.bincount(actions, minlength=len(domain.choices)) / len(actions)
    return found
