"""Choose how each policy is shown: as gains, as a table, or as a map."""

import itertools
import math
from collections.abc import Iterator

import numpy as np

from semnet.drawing.description import printable
from semnet.drawing.matches import match
from semnet.errors import listing
from semnet.model.domains import Domain
from semnet.policies import LinearPolicy, Policy, TablePolicy
from semnet.policies.lookup import LookupPolicy
from semnet.reporting.charts import COLOURS, Axis, Line, line_chart
from semnet.reporting.maps import chartable, policy_map
from semnet.reporting.markup import Html, card, joined, note, shaded, shown, table, tag
from semnet.reporting.play import Play
from semnet.reporting.probing import answers, coordinates, influential, listed
from semnet.solving.equilibrium import Equilibrium

MOST_POLICIES, MOST_LEVELS, MOST_ROWS, MOST_COLUMNS, MOST_POINTS = 16, 6, 40, 12, 200


def policies(play: Play) -> Iterator[Html]:
    """A heading for each policy, and a card for each of its levels."""
    solution = play.solution
    domains: dict[tuple[str, str], Domain] = {}
    for domain in solution.game.domains.values():
        rung = solution.rung(domain.player)
        domains.setdefault((domain.policy, rung.shared_from or domain.player), domain)
    levels = sorted({0, *range(solution.depth + 1)[1 - MOST_LEVELS :]})
    blocks = []
    for domain in list(domains.values())[:MOST_POLICIES]:
        own = {level: solution.policy(domain.decision, level) for level in levels}
        visited = {
            level: play.observations(policy.domain, match(solution, domain.player, level))
            for level, policy in own.items()
            if not all(isinstance(each, LinearPolicy) for each in own.values())
        }
        cards = []
        for level, policy in own.items():
            if isinstance(policy, LinearPolicy):
                view = _gains(policy)
            else:
                view = _view(policy, visited[level], np.vstack(list(visited.values())))
            cards.append(card("equilibrium" if isinstance(solution, Equilibrium) else f"level {level}", view))
        seen = f" {domain.player} observes {listing(domain.names) if domain.names else 'nothing'}"
        heading = tag("h3", printable(domain.decision), tag("small", printable(seen)))
        blocks.append(tag("div", heading, tag("div", cards, class_="cards")))
    if blocks:
        yield tag("div", blocks, class_="cards policies")
    if len(domains) > MOST_POLICIES:
        yield note(f"These are the first {MOST_POLICIES} of {len(domains):,} policies.")
    if len(levels) <= solution.depth:
        yield note(f"Levels 1 to {levels[1] - 1} are left out.")


def _view(policy: Policy, visited: np.ndarray, pool: np.ndarray) -> Html:
    domain = policy.domain
    read = [name in policy.reads for name in domain.names]
    parts = list(zip(domain.observations.parts, read, strict=True))
    if math.prod(space.size for space, matters in parts if matters) <= MOST_ROWS:
        options = [[s.encode(value) for value in s.values()] if matters else [_any(s.slots)] for s, matters in parts]
        rows = np.array([list(itertools.chain(*row)) for row in itertools.product(*options)], dtype=float)
        return _table(policy, rows)
    if not len(visited):
        return note("Its play could not be recorded, so there are no observations to show this policy at.")
    # A slice through a long history would consist of observations that cannot occur.
    history = isinstance(policy, LookupPolicy) or (isinstance(policy, TablePolicy) and visited.shape[1] > 2)
    if not history and chartable(policy) and (columns := influential(policy, visited, pool)):
        return policy_map(policy, columns, visited, pool)
    rows, counts = np.unique(visited, axis=0, return_counts=True)
    if len(distinct := np.unique(found := answers(policy, rows), axis=0)) == 1 and len(rows) > 1:
        same = _rows(policy, ["all"], distinct)
        return joined(same, note(f"It plays alike at all {len(rows):,} observations that were sampled from play."))
    order = np.argsort(-counts, kind="stable")[:MOST_ROWS]
    share = counts[order].sum() / counts.sum()
    common = _rows(policy, [_label(policy, row) for row in rows[order]], found[order])
    return joined(common, note(f"The commonest observations, which make up {share:.0%} of those sampled from play."))


def _any(slots: tuple[tuple[float, float, bool], ...]) -> list[float]:
    return [min(max(0, low), high) for low, high, _ in slots]


def _label(policy: Policy, row: np.ndarray) -> str:
    seen = zip(policy.domain.names, policy.domain.observations.decode(row.tolist()), strict=True)
    return ", ".join(shown(value) for name, value in seen if name in policy.reads) or "always"


def _table(policy: Policy, rows: np.ndarray) -> Html:
    """The policy at every observation."""
    found, labels = answers(policy, rows), [_label(policy, row) for row in rows]
    if len(rows) == 1 and listed(policy) and not np.isnan(found).any() and found.shape[1] > MOST_COLUMNS:
        names = [shown(action) for action in policy.domain.choices]
        axis = Axis(policy.domain.decision, -0.5, len(names) - 0.5, names, whole=True)
        chart = line_chart(axis, "probability", [Line("", np.arange(len(names)), found[0], 0)])
        return joined(chart, note(_likeliest(policy, found[0])))
    if not isinstance(policy, TablePolicy) or policy.off_path is None:
        return _rows(policy, labels, found)
    off = [policy.off_path[int(policy.row(row))] for row in rows]
    marked = _rows(policy, [label + " †" * bool(flag) for label, flag in zip(labels, off, strict=True)], found)
    return joined(marked, [note("† The play that it expects never leads here.")] * any(off))


def _rows(policy: Policy, labels: list[str], found: np.ndarray) -> Html:
    domain = policy.domain
    known = [(label, row) for label, row in zip(labels, found, strict=True) if not np.isnan(row).any()]
    if not known:
        return note("This policy has neither probabilities nor a mean to show.")
    if not listed(policy):
        header, body = ["mean action"], [[label, shown(row if len(row) > 1 else row[0])] for label, row in known]
    elif found.shape[1] > MOST_COLUMNS:
        header, body = ["likeliest actions"], [[label, _likeliest(policy, row)] for label, row in known]
    else:
        header = [shown(action) for action in domain.choices]
        body = [[label, *(shaded(f"{share:.3g}", share) for share in row.round(3))] for label, row in known]
    return table(f"The policy of {domain.decision}", [", ".join(policy.reads), *header], body)


def _likeliest(policy: Policy, shares: np.ndarray) -> str:
    order = [at for at in np.argsort(-shares, kind="stable") if shares[at] > 0]
    if len(order) > 3 and np.ptp(shares[order]) < 1e-12:
        return f"{len(order):,} actions, equally likely"
    return ", ".join(f"{shown(policy.domain.choices[at])} ({shares[at]:.1%})" for at in order[:3])


def _gains(policy: LinearPolicy) -> Html:
    domain = policy.domain
    pairs = zip(domain.names, domain.observations.parts, strict=True)
    states = [each.title for name, space in pairs if name != "stage" for each in coordinates(name, space)]
    actions = [each.title for each in coordinates(domain.decision, domain.actions)]
    law = np.concatenate([policy.gain, policy.offset[..., None]], axis=-1).reshape(-1, len(actions), len(states) + 1)
    names, first = [*states, "offset"], law[0, :MOST_COLUMNS].T
    largest = abs(first).max() or 1.0
    rows = [
        [name, *(shaded(shown(gain), abs(gain) / largest, "c1" if gain < 0 else None) for gain in gains)]
        for name, gains in zip(names[:MOST_ROWS], first, strict=False)
    ]
    corner = "gain at stage 0 on" if policy.varies else "gain on"
    parts = [table(f"The gain of {domain.decision}", [corner, *actions[:MOST_COLUMNS]], rows)]
    if len(actions) > MOST_COLUMNS or len(names) > MOST_ROWS:
        parts.append(note(f"The first entries of a gain of {len(actions):,} x {len(states):,}."))
    if policy.varies:
        stages = np.unique(np.linspace(0, len(law) - 1, MOST_POINTS).astype(int))
        lines = [Line(name, stages, law[stages, 0, at], at) for at, name in enumerate(names[:COLOURS])]
        parts.append(line_chart(Axis("stage", -0.5, len(law) - 0.5, whole=True), f"gain of {actions[0]}", lines))
    return joined(parts)
