"""What an identification found, in paragraphs and tables for people."""

import math
from typing import TYPE_CHECKING

from semnet.solving.tables import Table

if TYPE_CHECKING:
    import numpy as np

    from semnet.identification.pipeline import Identification


def _shown(gain: np.ndarray, digits: int = 4) -> str:
    return "; ".join(", ".join(f"{entry:.{digits}g}" for entry in row) for row in gain)


def summary(found: Identification) -> list[str | Table]:
    """The profiles and then the best defence, each as a paragraph and a table."""
    setting, count, rows = found.setting, len(found.profiles), []
    several = len(setting.channels) > 1
    for number, profile in enumerate(found.profiles, start=1):
        row = [str(number), f"{profile.share:.1%}", _shown(profile.gain), _shown(profile.stderr, 2)]
        if profile.levels:
            nearest = max(profile.levels, key=profile.levels.__getitem__)
            row += [f"{nearest} ({profile.levels[nearest]:.2f})", ", ".join(profile.fits) or "none"]
        rows.append(row + [" or ".join(profile.alone) or "several"] * several)
    headings = ["profile", "share", f"gain of {'; '.join(setting.rows)}", "standard error"]
    headings += ["most like level", "levels that fit"] * (found.similarity is not None) + ["through"] * several
    blocks: list[str | Table] = [
        f"{setting.game.name}: {count} profile{'s' * (count > 1)} in {len(found.windows):,} "
        f"window{'s' * (len(found.windows) > 1)}, against the defence {_shown(found.defence[:, :-1])}.",
        Table("profiles", [headings, *rows]),
    ]
    if (best := found.best_defence) is not None:
        gain = best.gain if best.gain.ndim == 2 else best.gain[0]
        first = " at the first stage" * (best.gain.ndim > 2)
        others = [("LQR", best.lqr_value, best.saving_over_lqr), ("Nash", best.nash_value, best.saving_over_nash)]
        values = [("best", _value(best.value), "")] + [(name, _value(v), _value(saved)) for name, v, saved in others]
        blocks.append(f"The best defence against them ({best.quality}) has the gain {_shown(gain)}{first}.")
        blocks.append(Table("defences", [["defence", "value", "the best saves"], *map(list, values)]))
    return blocks


def _value(value: float | None) -> str:
    return "none" if value is None else f"{value:.6g}" if math.isfinite(value) else "unbounded"
