"""The folder that keeps a sweep's finished points, and belongs to that sweep alone."""

import json
import os
import reprlib
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from semnet.errors import FileError, listing
from semnet.model.game import Game
from semnet.solving.concept import Concept
from semnet.storage import container
from semnet.storage.digests import Opaque, digest
from semnet.storage.fingerprint import Fingerprint, fingerprint
from semnet.sweeps.jobs import Outcome
from semnet.sweeps.plan import Plan

if TYPE_CHECKING:
    import pandas as pd

FORMAT = 1
MANIFEST, POINTS = "sweep.json", "points"
RESULTS, SUMMARY, FAILURES, LINES, HEAT_MAP = "results.csv", "summary.csv", "failures.csv", "lines.png", "heat-map.png"


class Folder:
    """Opening one writes nothing, and refuses a folder that holds anything else under these names."""

    def __init__(self, path: str | os.PathLike[str], game: Game, concept: Concept, plan: Plan) -> None:
        self.path, self._plan = container.as_path(path), plan
        self._game = fingerprint(game)
        try:
            concept_digest = digest(concept)
            values_digest = digest([tuple(axis) for axis in plan.axes])
        except Opaque as obstacle:
            concept_digest = values_digest = ""
            self._game = Fingerprint({}, {}, str(obstacle))
        varied = "; ".join(f"{axis.title}: {listing(map(reprlib.repr, axis.values))}" for axis in plan.axes)
        self._settings = {
            "varied values": [values_digest, varied],
            "seeds": [digest(plan.seeds), listing(plan.seeds)],
            "concept": [concept_digest, repr(concept)],
        }
        self._identity = digest([setting for setting, _ in self._settings.values()])
        self._check()

    def _check(self) -> None:
        manifest = self.path / MANIFEST
        if self.path.exists() and not self.path.is_dir():
            raise FileError(f"{self.path} is a file, and a sweep needs a folder.")
        if not manifest.exists():
            names = (POINTS, RESULTS, SUMMARY, FAILURES, LINES, HEAT_MAP)
            if taken := [name for name in names if os.path.lexists(self.path / name)]:
                raise self._refusal(f"holds {listing(taken)}, but no {MANIFEST} that they belong to")
            return
        try:
            stored = json.loads(manifest.read_bytes())
            if stored["format"] != FORMAT:
                raise self._refusal(f"has the format {stored['format']}, and this semnet reads {FORMAT}")
            difference = self._game.difference(Fingerprint(**stored["game"]))
            for name, (setting, words) in self._settings.items():
                theirs, their_words = stored["settings"][name]
                if theirs != setting and not self._game.obstacle:
                    raise self._refusal(f"holds a sweep that differs in its {name}: {their_words}, not {words}")
        except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            raise self._refusal(f"has a {MANIFEST} that cannot be read ({type(error).__name__}: {error})") from error
        if difference:
            raise self._refusal(f"holds a sweep of another game, with {difference}")

    def claim(self) -> None:
        """Mark the folder as this sweep's."""
        self._check()
        if not (self.path / MANIFEST).exists():
            manifest = {"format": FORMAT, "settings": self._settings, "game": self._game._asdict()}
            container.replace_file(self.path / MANIFEST, json.dumps(manifest, indent=1).encode())

    def finished(self, game_at: Callable[[int], Game | Outcome]) -> dict[int, Outcome]:
        """The points that were solved. A failed or damaged one is not among them, and so it is tried again.

        `game_at` builds a setting's game. Two sweeps may agree in their first game and differ in another.
        """
        found = {}
        for point in range(len(self._plan)):
            try:
                kept, _ = container.read(self._file(point))
            except FileError:
                continue
            if not isinstance(kept, dict) or (kept.get("sweep"), kept.get("point")) != (self._identity, point):
                raise self._refusal(f"holds {self._file(point).name}, which is not a point of this sweep")
            if kept["error"] is None:
                if kept["game"] != mark(game_at(setting := self._plan.setting(point))):
                    raise self._refusal(f"holds a sweep of another game at {self._plan.parameters(setting)}")
                found[point] = Outcome(kept["rows"])
        return found

    def keep(self, point: int, game_mark: str | None, outcome: Outcome) -> None:
        document = {"sweep": self._identity, "point": point, "game": game_mark, **outcome._asdict()}
        container.write(self._file(point), document, {})

    def write_table(self, name: str, frame: pd.DataFrame) -> None:
        from semnet.storage.sheets import write_csv

        with tempfile.TemporaryDirectory() as scratch:
            write_csv(frame, draft := Path(scratch, name))
            container.replace_file(self.path / name, draft.read_bytes())

    def _file(self, point: int) -> Path:
        return self.path / POINTS / f"{point:05}.semnet"

    def _refusal(self, cause: str) -> FileError:
        return FileError(f"{self.path} {cause}.\n  The folder is left as it is. Name another, or empty this one.")


def mark(game: Any) -> str | None:
    """One digest of a game's rules and parameters, or None if there is no game or no telling."""
    if not isinstance(game, Game) or (found := fingerprint(game)).obstacle:
        return None
    return digest([sorted(found.rules.items()), sorted((name, value[0]) for name, value in found.parameters.items())])
