"""Play in which one player's policy is chosen afresh before each stage."""

from collections.abc import Sequence

import numpy as np

from semnet.compiler.graph import Op
from semnet.engine.pauses import PausingStep
from semnet.engine.stage import STAGE, Layout
from semnet.model.game import Game
from semnet.policies import Mixture, Profile


class Switching:
    """The game with a choice among `responses` for each episode. It draws the random numbers that `simulate` does."""

    def __init__(self, game: Game, profile: Profile, responses: Sequence[Profile], names: Sequence[str]) -> None:
        # These mixtures are never drawn from. They tell the layout all that any response reads.
        even = (1 / len(responses),) * len(responses)
        own = {name: Mixture(game.domains[name], even, tuple(r[name] for r in responses)) for name in responses[0]}
        self.layout, self.responses = Layout(game, profile | own, names), responses
        (self.choice,) = self.layout.reserve()
        step = _SwitchingStep(self)
        step.play()
        ends = np.cumsum([len(game.space(name).slots) for name in names]).tolist()
        self._spans, self._width = dict(zip(names, map(slice, [0, *ends], ends, strict=False), strict=True)), ends[-1]
        self._program = step.program([code for name in names for code in step.values[name]])

    def stage(self, state: np.ndarray, key: int, choices: np.ndarray) -> tuple[dict[str, np.ndarray], np.ndarray]:
        """Play one stage in place. Gives the codes `[slot, episode]` of each name, and which episodes played."""
        count = len(choices)
        state[self.choice, :count] = choices
        playing, record = state[STAGE, :count] < self.layout.game.horizon, np.empty((1, self._width, state.shape[1]))
        self._program.run(state, 1, key, record)
        return {name: np.where(playing, record[0, span, :count], np.nan) for name, span in self._spans.items()}, playing


class _SwitchingStep(PausingStep):
    def __init__(self, switching: Switching) -> None:
        super().__init__(switching.layout)
        self._responses, self._choice = switching.responses, self.graph.input(switching.choice)

    def decide(self, decision: str) -> Sequence[Op]:
        if decision not in self._responses[0]:
            return super().decide(decision)
        codes: Sequence[Op] = ()
        for position, response in enumerate(self._responses):
            played = self.follow(response[decision], flag := self._choice.equals(position))
            codes = [flag.choose(new, old) for new, old in zip(played, codes or played, strict=True)]
        return codes
