"""A player's observations and actions as the arrays that reinforcement-learning libraries expect."""

import itertools
import math
from collections.abc import Iterator, Mapping
from typing import Any, Literal, NamedTuple

import numpy as np

from semnet.errors import ModelError, RunError, SemnetError
from semnet.extras import require
from semnet.model.domains import Domain
from semnet.model.game import Game
from semnet.model.spaces import LARGEST_INTEGER, Finite, OrNone, Product, Space

Illegal = Literal["nearest", "raise"]

MAX_CHOICES = 2**20
"""The most actions that a decision with `legal=`, or one of a player's several policies, may number."""


class _Feature(NamedTuple):
    """One code as `labels` one-hot columns, or as a number if that is 0. It is blank unless its `flags` are set."""

    slot: int
    labels: int
    low: float
    high: float
    flags: tuple[int, ...]


def _ends(space: Space) -> np.ndarray:
    """The lowest and highest code of each slot, with infinity where the space has no bound."""
    ends = np.array([slot[:2] for slot in space.slots], dtype=float).T
    largest = [LARGEST_INTEGER if slot.whole else np.finfo(float).max for slot in space.slots]
    return np.where(abs(ends) >= largest, np.copysign(np.inf, ends), ends)


def _features(space: Space, slot: int = 0, flags: tuple[int, ...] = ()) -> Iterator[_Feature]:
    if isinstance(space, Product):
        for part, span in zip(space.parts, space.spans, strict=True):
            yield from _features(part, slot + span.start, flags)
    elif isinstance(space, OrNone):
        yield _Feature(slot, 0, 0, 1, flags)
        yield from _features(space.inner, slot + 1, (*flags, slot))
    elif isinstance(space, Finite):
        yield _Feature(slot, space.size, 0, 1, flags)
    else:
        low, high = _ends(space)[:, 0]
        yield _Feature(slot, 0, low, high, flags)


class _Block:
    """The part of a player's arrays that serves one policy."""

    def __init__(self, domain: Domain, number: int, column: int) -> None:
        self.number, self.actions, self.features = number, domain.actions, list(_features(domain.observations))
        self.columns = list(itertools.accumulate((feature.labels or 1 for feature in self.features), initial=column))
        self.span = slice(0, 0)
        """Its entries of a Box action."""
        self.table: np.ndarray | None = None
        """The codes `[slot, position]` of its actions, if they are chosen by position."""
        self.ends, self.whole = _ends(domain.actions), np.array([slot.whole for slot in domain.actions.slots])

    def number_actions(self, decision: str) -> None:
        if self.actions.size > MAX_CHOICES:
            raise ModelError(f"{decision!r} has {self.actions.size:,} actions, and the limit here is {MAX_CHOICES:,}.")
        self.table = np.array([*map(self.actions.encode, self.actions.values())], dtype=float).T


class Encoding:
    """The arrays of one player. Batches have a row for each episode, and codes have a column for each.

    >>> from semnet.games import kuhn
    >>> second = Encoding(kuhn.game(), "second")
    >>> second.observation("reply", card2="king", opening="pass")
    array([0., 0., 1., 1., 0.])
    >>> second.action("reply", 1)
    'bet'
    """

    def __init__(self, game: Game, player: str, illegal: Illegal = "nearest") -> None:
        self.domains = {node.name: game.domains[node.name] for node in game.decisions_of(player)}
        if not self.domains:
            raise ModelError(f"{player!r} makes no decision.")
        if illegal not in ("nearest", "raise"):
            raise SemnetError(f"illegal is 'nearest' or 'raise', not {illegal!r}.")
        self.illegal = illegal
        policies = {domain.policy: domain for domain in self.domains.values()}
        self._several = len(policies) > 1
        # Libraries refuse an empty observation, so a player who sees nothing is shown its one policy.
        self._tags = len(policies) if self._several or not any(d.names for d in policies.values()) else 0
        blocks, self.width = {}, self._tags
        for number, (policy, domain) in enumerate(policies.items()):
            blocks[policy] = _Block(domain, number, self.width)
            self.width = blocks[policy].columns[-1]
        self._blocks = {name: blocks[domain.policy] for name, domain in self.domains.items()}
        self._distinct = list(blocks.values())
        self._lay_out_actions()

    def _lay_out_actions(self) -> None:
        spaces, first = [block.actions for block in self._distinct], self._distinct[0].actions
        narrowed = any(domain.legal_body for domain in self.domains.values())
        alike = all(space == first for space in spaces)
        self.kind: Literal["Discrete", "MultiDiscrete", "Box"] = "Box"
        if all(space.finite for space in spaces):
            self.kind = "MultiDiscrete" if alike and isinstance(first, Product) and not narrowed else "Discrete"
        self.choices = int(max(space.size for space in spaces)) if self.kind == "Discrete" else 0
        self.masked = self.kind == "Discrete" and (narrowed or any(space.size < self.choices for space in spaces))
        self._entries = 0
        for name, block in {block.number: (name, block) for name, block in self._blocks.items()}.values():
            by_score = self.kind == "Box" and block.actions.finite
            if by_score or (self.kind == "Discrete" and len(block.actions.slots) != 1):
                block.number_actions(name)
            start = 0 if alike else self._entries
            self._entries = start + int(block.actions.size if by_score else len(block.actions.slots))
            block.span = slice(start, self._entries)
        if self.masked and self.choices > MAX_CHOICES:
            raise ModelError(f"A mask of {self.choices:,} actions is past the limit of {MAX_CHOICES:,}.")

    def spaces(self) -> tuple[Any, Any]:
        """New Gymnasium spaces of observations and of actions."""
        spaces = require("gymnasium.spaces", extra="gymnasium", purpose="An environment")
        low, high = np.zeros(self.width), np.ones(self.width)
        for block in self._distinct:
            for feature, column in zip(block.features, block.columns, strict=False):
                blank = [0] if self._several or feature.flags else []
                low[column], high[column] = min([feature.low, *blank]), max([feature.high, *blank])
        seen = spaces.Box(low, high, dtype=np.float64)
        if self.kind == "Discrete":
            return seen, spaces.Discrete(self.choices)
        if self.kind == "MultiDiscrete":
            return seen, spaces.MultiDiscrete(np.diff(self._distinct[0].ends, axis=0)[0].astype(np.int64) + 1)
        ends = np.empty((2, self._entries), dtype=np.float32)
        for block in self._distinct:
            ends[:, block.span] = block.ends if block.table is None else [[-1], [1]]
        return seen, spaces.Box(*ends, dtype=np.float32)

    def observations(self, decision: str, codes: np.ndarray) -> np.ndarray:
        """The batch for some codes of a decision's observation."""
        block, rows = self._blocks[decision], np.arange(codes.shape[1])
        batch = np.zeros((len(rows), self.width))
        if self._tags:
            batch[:, block.number] = 1
        for (slot, labels, _, _, flags), column in zip(block.features, block.columns, strict=False):
            present = codes[list(flags)].all(axis=0) if flags else 1
            if labels:
                batch[rows, column + codes[slot].astype(np.intp)] = present
            else:
                batch[:, column] = codes[slot] * present if flags else codes[slot]
        return batch

    def masks(self, decision: str, legal: np.ndarray | None, count: int) -> np.ndarray:
        """Which entries of a Discrete space may be played."""
        masks = np.zeros((count, self.choices), dtype=np.int8)
        masks[:, : int(self._blocks[decision].actions.size)] = 1 if legal is None else legal
        return masks

    def codes(self, decision: str, actions: Any, legal: np.ndarray | None, count: int) -> tuple[np.ndarray, np.ndarray]:
        """The codes of a batch of actions, and whether each was replaced because it is not legal."""
        block, replaced = self._blocks[decision], np.zeros(count, dtype=bool)
        given = self.checked(actions, count)
        if self.kind == "Discrete":
            positions = given[:, 0].astype(np.int64)
            if self.masked:
                masks = self.masks(decision, legal, count)
                replaced = masks[np.arange(count), positions] == 0
                if replaced.any():
                    positions[replaced] = self._instead(decision, positions[replaced], masks[replaced])
            return positions[None] + block.ends[0, 0] if block.table is None else block.table[:, positions], replaced
        if self.kind == "MultiDiscrete":
            return (given + block.ends[0]).T, replaced
        own = given[:, block.span]
        if block.table is not None:
            return block.table[:, (own if legal is None else np.where(legal, own, -np.inf)).argmax(axis=1)], replaced
        return np.clip(np.where(block.whole, np.rint(own), own), *block.ends).T, replaced

    def checked(self, actions: Any, count: int) -> np.ndarray:
        """A batch of actions as a matrix. Raises RunError for anything that is none."""
        entries = 1 if self.kind == "Discrete" else self._entries
        try:
            given = np.asarray(actions, dtype=float)
        except TypeError, ValueError:
            raise self._refusal(f"is made of numbers, unlike {actions!r}") from None
        if given.shape != (count, entries) and not (entries == 1 and given.shape == (count,)):
            raise self._refusal(f"has length {entries}, so a batch of {count} cannot have the shape {given.shape}")
        given = given.reshape(count, entries)
        if self.kind == "Box":
            if not np.isfinite(given).all():
                raise self._refusal("must be finite, and this has a NaN or an infinity")
            return given
        ends = self._distinct[0].ends
        last = self.choices - 1 if self.choices else ends[1] - ends[0]
        if not (inside := (given >= 0) & (given <= last) & (given == np.rint(given))).all():
            wrong = given[~inside.all(axis=1)][0].squeeze().tolist()
            raise self._refusal(f"is a position from 0 to {np.int64(last)}, not {wrong}")
        return given

    def _refusal(self, what: str) -> RunError:
        return RunError(f"An action of {next(iter(self.domains.values())).player!r} {what}.")

    def _instead(self, decision: str, positions: np.ndarray, masks: np.ndarray) -> np.ndarray:
        if self.illegal == "raise":
            allowed = np.flatnonzero(masks[0]).tolist()
            raise RunError(f"The action {positions[0]} is not legal for {decision!r} here, where {allowed} are.")
        return np.where(masks, abs(np.arange(self.choices) - positions[:, None]), math.inf).argmin(axis=1)

    def observation(self, decision: str, /, **observation: Any) -> np.ndarray:
        """The array that shows one observation, given by name."""
        domain = self.domains[decision]
        codes = np.array(domain.observations.encode(domain.observation(observation)), dtype=float)
        return self.observations(decision, codes[:, None])[0]

    def action(self, decision: str, action: Any) -> Any:
        """The game's value for one action of the environment, whether or not `legal=` allows it."""
        return self.domains[decision].actions.decode(self.codes(decision, [action], None, 1)[0][:, 0].tolist())

    def __deepcopy__(self, memo: Mapping[int, Any]) -> Encoding:
        return self
