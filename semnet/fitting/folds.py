"""Split logs into the parts of a cross-validation."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from semnet.errors import ModelError
from semnet.fitting.sheet import Sheet
from semnet.model.game import Game
from semnet.model.spaces import Integer, Real

Pairs = list[tuple[Game, Any]]
_OTHER_WAY = {"games": ' Use by="subject", or give more games.', "subjects": ' Use by="game", or give more data.'}


def splits(pairs: Pairs, by: Any, folds: int, seed: int) -> Iterator[tuple[Pairs, Pairs]]:
    """The data to fit and the data to predict, for each fold. With fewer groups than folds, each is a fold."""
    if isinstance(folds, bool) or folds not in Integer(2, 10_000):
        raise ModelError(f"folds= is a whole number from 2 to 10,000, not {folds!r}.")
    random = np.random.default_rng(seed)
    if isinstance(by, str) and by == "subject":
        return _by_subject([Sheet(game, data) for game, data in pairs], int(folds), random)
    if isinstance(by, str) and by == "game":
        labels, what = [game for game, _ in pairs], "games"
    else:
        labels, what = list(by) if isinstance(by, Iterable) and not isinstance(by, str) else [], "labels in by="
        if len(labels) != len(pairs) or not all(isinstance(label, Hashable) for label in labels):
            raise ModelError(f'by= is "game", "subject", or a label for each of the {len(pairs)} logs, not {by!r}.')
    dealt = _dealt(labels, int(folds), random)
    _require_two(count := len(set(dealt.values())), what)
    sides = [[dealt[label] == fold for label in labels] for fold in range(count)]
    return (
        (
            [p for p, out in zip(pairs, side, strict=True) if not out],
            [p for p, out in zip(pairs, side, strict=True) if out],
        )
        for side in sides
    )


def _require_two(count: int, what: str) -> None:
    if count < 2:
        raise ModelError(f"Cross-validation needs two or more different {what}.{_OTHER_WAY.get(what, '')}")


def _dealt(labels: Iterable[Hashable], folds: int, random: np.random.Generator) -> dict[Hashable, int]:
    distinct = list(dict.fromkeys(labels))
    return dict(zip(distinct, (random.permutation(len(distinct)) % folds).tolist(), strict=True))


def _by_subject(sheets: Sequence[Sheet], folds: int, random: np.random.Generator) -> Iterator[tuple[Pairs, Pairs]]:
    """A subject is in one fold in all games. Where none is named, the people behind each episode's count are dealt."""
    named = {sheet: sheet.distinct("subject") for sheet in sheets if "subject" in sheet.titles}
    dealt = _dealt((str(name) for names, _ in named.values() for name in names), folds, random)
    counts = [_counts(sheet) for sheet in sheets]
    held = []
    for sheet, count in zip(sheets, counts, strict=True):
        if sheet in named:
            names, person = named[sheet]
            held.append(_whole(np.array([dealt[str(name)] for name in names])[person], count))
        else:
            held.append(_shared(sheet, count, folds, random))
    used = 0
    for fold in range(folds):
        fitted: Pairs = []
        predicted: Pairs = []
        for sheet, count, parts in zip(sheets, counts, held, strict=True):
            out = parts(fold)
            for side, part in (fitted, np.maximum(count - out, 0)), (predicted, out):
                if (part > 0).any():
                    side.append((sheet.game, _counted(sheet, part)))
        if fitted and predicted:
            used += 1
            yield fitted, predicted
    _require_two(used, "subjects")


def _counts(sheet: Sheet) -> np.ndarray:
    """Each row's count, which is NaN where another row of its episode gives it."""
    return sheet.read("count", Real(0))[0][:, 0] if "count" in sheet.titles else np.ones(len(sheet))


def _whole(fold_of: np.ndarray, count: np.ndarray) -> Callable[[int], np.ndarray]:
    return lambda fold: count * (fold_of == fold)


def _shared(sheet: Sheet, count: np.ndarray, folds: int, random: np.random.Generator) -> Callable[[int], np.ndarray]:
    """Each repeat of an episode falls in a random fold. Folds must be asked for in order."""
    if "episode" in sheet.titles:
        episode = sheet.distinct("episode")[1]
    else:
        episode = np.arange(len(sheet)) * (sheet.game.horizon == 1)
    total = np.zeros(episode.max() + 1)
    np.fmax.at(total, episode, count)
    repeats = np.ceil(total).astype(np.int64)
    left = repeats.copy()

    def part(fold: int) -> np.ndarray:
        taken = random.binomial(left, 1 / (folds - fold))
        left[:] -= taken
        return count * (taken / np.maximum(repeats, 1))[episode]

    return part


def _counted(sheet: Sheet, count: np.ndarray) -> Any:
    """The same rows with other counts, so that an error still names the right line."""
    title = sheet.titles.get("count", "count")
    if sheet.log is None:
        return sheet.data.assign(**{title: count})
    # An exponent needs no decimal mark, which differs between files.
    texts = ["" if np.isnan(number) else f"{number * 1e12:.0f}e-12" for number in count.tolist()]
    return replace(sheet.log, cells={**sheet.log.cells, title: texts})
