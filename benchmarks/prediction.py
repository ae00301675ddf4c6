"""Measure how well each model predicts people in one-shot games: python benchmarks/prediction.py matrix_games.json"""

import argparse
import json
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import semnet as sn
from semnet.solvers import CognitiveHierarchy, Predictor, Salient


def pair(entry: dict[str, Any]) -> tuple[sn.Game, pd.DataFrame]:
    """A game in cents, with a log that has a row for each action of each player."""
    tables = [entry["cents_per_point"] * np.array(entry[f"{side}_payoffs"]) for side in ("row", "col")]
    rows = [{side: at, "count": n} for side in ("row", "col") for at, n in enumerate(entry[f"{side}_counts"]) if n]
    return sn.matrix_game(*tables, players=["row", "col"], name=entry["game"]), pd.DataFrame(rows)


def main() -> None:
    models = {
        "hierarchy": CognitiveHierarchy(level=7),
        "salient": Salient(CognitiveHierarchy(level=7)),
        "predictor": Predictor(informed=False),
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("games", type=Path, help="the file of games and counts")
    parser.add_argument("--models", nargs="+", choices=list(models), default=list(models))
    parser.add_argument("--seed", type=int, default=0, help="decides the folds")
    parser.add_argument("--plot", type=Path, help="where to draw predicted against observed play")
    options = parser.parse_args()
    entries = json.loads(options.games.read_text(encoding="utf-8"))
    pairs, studies = [pair(entry) for entry in entries], [entry["study"] for entry in entries]
    chosen = {name: models[name] for name in options.models}
    for title, by, folds in ("By game", "game", 10), ("By study", studies, len(studies)):
        start = time.process_time()
        comparison = sn.compare(pairs, chosen, by, folds, seed=options.seed)
        print(f"{title}, in {time.process_time() - start:.1f} s of CPU time: {comparison}\n", flush=True)
        if options.plot and by == "game":
            comparison.plot(options.plot)
    for name, fit in comparison.fits.items():
        print(f"{name}: {fit!r}")


if __name__ == "__main__":
    main()
