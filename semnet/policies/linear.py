"""Policies that are linear in what they observe."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from semnet.errors import ModelError, mistake
from semnet.model.domains import Domain, Legal
from semnet.model.forms import Columns, is_real, stacked
from semnet.model.nodes import Unresolved
from semnet.model.spaces import Real
from semnet.policies.base import Policy

if TYPE_CHECKING:
    from semnet.model.game import Game


@dataclass(frozen=True, eq=False, repr=False)
class LinearPolicy(Policy):
    """action = gain @ state + offset, where the state is all that the decision observes, `stage` aside.

    `gain` is `[actions, states]` and `offset` is `[actions]`. If the decision observes `stage`, they may have a first
    axis with an entry for each stage.

    >>> from semnet.games import vehicle
    >>> LinearPolicy(vehicle.game().domains["u"], [1, 0, 2, 0]).mean(prev_x=[1, 1, 1, 1])
    array([3.])
    """

    gain: np.ndarray
    offset: np.ndarray = None

    def __post_init__(self) -> None:
        super().__post_init__()
        domain, subject = self.domain, f"A linear policy for {self.domain.decision!r}"
        seen = dict(zip(domain.names, domain.observations.parts, strict=True))
        stages = seen.pop("stage", None)
        if not all(map(is_real, [*seen.values(), domain.actions])):
            raise ModelError(f"{subject} needs real observations and actions, not {domain!r}.")
        shape = (len(domain.actions.slots), sum(len(space.slots) for space in seen.values()))
        try:
            gain = np.array(self.gain, dtype=float, ndmin=2)
            offset = np.array(np.zeros(shape[0]) if self.offset is None else self.offset, dtype=float, ndmin=1)
        except (TypeError, ValueError) as error:
            raise ModelError(f"{subject} needs arrays of numbers: {error}.") from None
        leads = [(), (int(stages.size),)] if stages else [()]
        for name, array, tail in (("gain", gain, shape), ("offset", offset, shape[:1])):
            if array.shape not in (shapes := [lead + tail for lead in leads]):
                hint = "" if stages or array.ndim <= len(tail) else ' To vary with time, it must observe "stage".'
                expected = " or ".join(map(str, shapes))
                raise ModelError(f"{subject} needs a {name} of shape {expected}, not {array.shape}.{hint}")
            if not np.isfinite(array).all():
                raise ModelError(f"{subject} has a {name} that is not finite.")
        lead = gain.shape[:-2] or offset.shape[:-1]
        for name, array, tail in (("gain", gain, shape), ("offset", offset, shape[:1])):
            object.__setattr__(self, name, np.broadcast_to(array, lead + tail).copy())

    @classmethod
    def constant(cls, domain: Domain, action: Any = 0.0) -> LinearPolicy:
        """The policy that always plays one action. A number stands for a vector filled with it."""
        states = sum(len(s.slots) for n, s in zip(domain.names, domain.observations.parts, strict=True) if n != "stage")
        size = len(domain.actions.slots)
        return cls(domain, np.zeros((size, states)), np.full(size, action) if np.ndim(action) == 0 else action)

    @property
    def varies(self) -> bool:
        """Whether the gain has an entry for each stage."""
        return self.gain.ndim == 3

    @property
    def reads(self) -> Sequence[str]:
        return [name for name in self.domain.names if name != "stage" or self.varies]

    def distribution(self, observation: Sequence[Any], legal: Legal) -> Any:
        names, gain, offset = self.domain.names, self.gain, self.offset
        if self.varies:
            stage = observation[names.index("stage")]
            gain, offset = gain[stage], offset[stage]
        action = gain @ stacked([observation[at] for at, name in enumerate(names) if name != "stage"]) + offset
        return action[0] if isinstance(self.domain.actions, Real) else action


def declared_law(game: Game, decision: str, constants: Mapping[str, Any]) -> tuple[np.ndarray, np.ndarray]:
    """The gain and offset of a level 0 that was declared as such."""
    form, node = game.level0_gains[decision], game.declared_nodes[decision]
    seen = [name for name in node.observes if name != "stage" and name not in game.constants]
    if node.kind != "decision" or not all(map(game.has_space, [decision, *seen])):
        raise Unresolved
    for name in (name for name in (decision, *seen) if not is_real(game.space(name))):
        what, hint = f"{form.subject} needs real numbers in {name!r}.", "Declare it as a function."
        raise mistake(what, "sn.Real() or sn.Vector(n)", repr(game.space(name)), hint, form.where)
    for name in (name for name in form.follows if name not in game.constants):
        raise mistake(f"the gain of {form.subject} reads {name!r}.", "parameters", name, "Drop it.", form.where)
    width = Columns.of(game, seen).width
    law = form.linear(len(node.space.slots), Columns({"observations": slice(0, width - 1)}, width), constants)
    return law[:, :-1], law[:, -1]
