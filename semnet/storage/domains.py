"""Describe policy domains as JSON, and match a description with a game's domain."""

import collections
import math
from dataclasses import replace
from typing import Any

from semnet.errors import FileError
from semnet.model.domains import Domain
from semnet.model.spaces import Finite, Integer, OrNone, Product, Real, Space, Vector
from semnet.storage.digests import Opaque, label_key


class OtherDomain(Exception):
    """A description that the game's domain does not fit."""


def describe(domain: Domain) -> dict[str, Any]:
    return {
        "decision": domain.decision,
        "player": domain.player,
        "observes": list(domain.names),
        "observations": [_describe(part) for part in domain.observations.parts],
        "actions": _describe(domain.actions),
        "shown": {name: repr(space) for name, space in _spaces(domain).items()},
    }


def restore(stored: Any, domain: Domain) -> Domain:
    """The game's domain with its labels in the stored order, which is the order of the stored arrays."""
    if stored["player"] != domain.player:
        raise OtherDomain(f"{domain.decision!r} belongs to {domain.player!r}, and in the file to {stored['player']!r}")
    if stored["observes"] != list(domain.names):
        raise OtherDomain(f"{domain.decision!r} observes {list(domain.names)}, and in the file {stored['observes']}")
    restored = []
    for (what, space), entry in zip(_spaces(domain).items(), [*stored["observations"], stored["actions"]], strict=True):
        try:
            restored.append(_restore(entry, space))
        except OtherDomain:
            shown = stored["shown"][what]
            raise OtherDomain(f"{domain.decision!r} has {what} in {space!r}, and in the file in {shown}") from None
    observations, actions = Product(*restored[:-1]), restored[-1]
    same = (observations, actions) == (domain.observations, domain.actions)
    return domain if same else replace(domain, observations=observations, actions=actions)


def _spaces(domain: Domain) -> dict[str, Space]:
    seen = zip(domain.names, domain.observations.parts, strict=True)
    return {f"the observation {name!r}": space for name, space in seen} | {"its actions": domain.actions}


def _describe(space: Space) -> list[Any]:
    if isinstance(space, Finite):
        return ["finite", *_labels(space)]
    if isinstance(space, Integer | Real):
        bounds = [float(end) if math.isfinite(end) else None for end in (space.low, space.high)]
        return ["integer" if isinstance(space, Integer) else "real", *bounds]
    if isinstance(space, Vector):
        return ["vector", len(space.parts), _describe(space.parts[0])]
    if isinstance(space, Product):
        return ["product", *map(_describe, space.parts)]
    if isinstance(space, OrNone):
        return ["or none", _describe(space.inner)]
    return ["other", _key(space, space)]


def _restore(stored: list[Any], space: Space) -> Space:
    kind, *details = stored
    if isinstance(space, Finite):
        labels = _labels(space)
        if kind == "finite" and sorted(details) == sorted(labels):
            return Finite(*[labels[key] for key in details]) if len(labels) > 1 else space
    elif isinstance(space, Vector):
        if kind == "vector" and details[0] == len(space.parts):
            return Vector(details[0], _restore(details[1], space.parts[0]))
    elif isinstance(space, Product):
        if kind == "product" and len(details) == len(space.parts):
            return Product(*map(_restore, details, space.parts, strict=False))
    elif isinstance(space, OrNone):
        if kind == "or none":
            return OrNone(_restore(details[0], space.inner))
    elif stored == _describe(space):
        return space
    raise OtherDomain


def _labels(space: Finite) -> dict[str, Any]:
    keys = [_key(label, space) for label in space.labels]
    if len(set(keys)) < len(keys):
        (twice, _), *_ = collections.Counter(keys).most_common(1)
        what = f"Two labels of {space!r} hold the same state, as {space.labels[keys.index(twice)]!r} does"
        raise FileError(f"{what}, so a file cannot tell them apart. Use strings, numbers or an enum.")
    return dict(zip(keys, space.labels, strict=True))


def _key(value: Any, space: Space) -> str:
    try:
        return label_key(value)
    except Opaque as obstacle:
        raise FileError(f"A file cannot describe {space!r}, which holds {obstacle}.") from None
