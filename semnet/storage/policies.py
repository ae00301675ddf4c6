"""Turn policies into JSON and arrays, and back."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np

from semnet.errors import FileError, listing
from semnet.model.game import Game
from semnet.policies import FunctionPolicy, Policy, level0_policy
from semnet.storage import domains
from semnet.storage.container import Arrays
from semnet.storage.kinds import kinds

LEVEL0 = "level 0"
"""The kind that holds no data, and stands for the level 0 of the game that the file is loaded with."""


class Packer:
    """Packs values as JSON that points into `arrays` and `domains`, each of which holds a thing once."""

    def __init__(self, game: Game) -> None:
        self._game = game
        self._names: dict[int, tuple[np.ndarray, str]] = {}
        self._positions: dict[str, int] = {}
        self.arrays: dict[str, np.ndarray] = {}
        self.domains: list[Any] = []

    def pack(self, value: Any) -> Any:
        if isinstance(value, Policy):
            return self._policy(value)
        if isinstance(value, Game):
            return {"game": True}  # It stands for the game that the file is loaded with.
        if isinstance(value, np.ndarray):
            _, name = self._names.setdefault(id(value), (value, str(len(self._names))))
            self.arrays[name] = np.asarray(value, order="C")
            return {"array": name}
        if isinstance(value, list | tuple):
            return [self.pack(entry) for entry in value]
        value = value.item() if isinstance(value, np.generic) else value
        if not isinstance(value, int | float | str | None):
            raise FileError(f"A policy's fields are numbers, strings, arrays, policies or lists, not {value!r}.")
        return value

    def _policy(self, policy: Policy) -> dict[str, Any]:
        name, fields = self._fields(policy)
        described = domains.describe(policy.domain)
        position = self._positions.setdefault(json.dumps(described), len(self.domains))
        if position == len(self.domains):
            self.domains.append(described)
        return {"policy": name, "domain": position, "fields": {key: self.pack(field) for key, field in fields.items()}}

    def _fields(self, policy: Policy) -> tuple[str, dict[str, Any]]:
        decision = policy.domain.decision
        # A level 0 that is a response is stored by value: it need not exist, and a learner might not find it again.
        declared = None if decision in self._game.level0_responses else level0_policy(self._game, decision)
        if policy is declared:
            return LEVEL0, {}
        if isinstance(policy, FunctionPolicy):
            body = policy.body
            if isinstance(declared, FunctionPolicy) and vars(body) == vars(declared.body):
                return LEVEL0, {}
            what = f"The policy of {decision!r} is a Python function ({body.where}), and a file holds no code."
            raise FileError(f"{what} Declare it as level 0, or turn it into a TablePolicy.")
        for name, kind in kinds():
            if type(policy) is kind.policy_type:
                return name, kind.store(policy)
        what = f"The policy of {decision!r} is a {type(policy).__name__}, which no file can hold yet."
        raise FileError(f"{what} Offer a PolicyKind for it through the entry points semnet.policy_kinds.")


class Unpacker:
    """Undoes a `Packer`, for the decisions of a game. Raises `OtherDomain` if they are not the stored ones."""

    def __init__(self, game: Game, described: Sequence[Any], arrays: Arrays) -> None:
        if (stored := {entry["decision"] for entry in described}) != set(game.domains):
            raise domains.OtherDomain(
                f"it has the decisions {listing(game.domains)}, and the file {listing(sorted(stored))}"
            )
        self._domains = dict(enumerate(domains.restore(entry, game.domains[entry["decision"]]) for entry in described))
        self._arrays, self._game = arrays, game

    def unpack(self, packed: Any) -> Any:
        if isinstance(packed, list):
            return [self.unpack(entry) for entry in packed]
        if not isinstance(packed, dict):
            return packed
        if "game" in packed:
            return self._game
        if "array" in packed:
            return self._arrays[packed["array"]]
        domain = self._domains[packed["domain"]]
        if packed["policy"] == LEVEL0:
            return level0_policy(self._game, domain.decision)
        for name, kind in kinds():
            if name == packed["policy"]:
                return kind.restore(domain, **{key: self.unpack(field) for key, field in packed["fields"].items()})
        raise FileError(f"it holds a policy of the kind {packed['policy']!r}. Install the package that offers it.")
