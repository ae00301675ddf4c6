"""The adaptive policy: at each stage, the response that is worth most under the posterior."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from semnet.engine import threads
from semnet.engine.evaluation import Value
from semnet.engine.trajectories import MAX_RECORD_BYTES, Trajectories
from semnet.errors import SemnetError, unknown
from semnet.inference.filtering import Beliefs, Filter
from semnet.inference.sight import visible
from semnet.model import streams
from semnet.model.game import Game
from semnet.policies import Profile, as_profile
from semnet.solvers.adaptive.play import Switching

_Stage = tuple[slice, int, dict[str, np.ndarray], np.ndarray]
"""Some episodes, a stage, the codes of each name in it, and which of the episodes played it."""


@dataclass(frozen=True, eq=False, repr=False)
class AdaptivePolicy:
    """What `adapt` returns. `worth[response, type, combination]` is each response's value under each hypothesis."""

    player: str
    filter: Filter
    responses: Mapping[str, Profile]
    worth: np.ndarray

    @property
    def game(self) -> Game:
        return self.filter.hypotheses.game

    def population(self) -> Profile:
        """The profile that the policy expects: its opponent draws a type from the prior, once per episode."""
        return self.filter.hypotheses.mixed(self.filter.hypotheses.prior)

    def response(self, joint: np.ndarray) -> Profile:
        """The policies to follow at one episode's posterior, such as a `LevelTracker`'s `joint`."""
        return list(self.responses.values())[int(self._best(joint))]

    def _best(self, joint: np.ndarray) -> np.ndarray:
        return np.einsum("...tv,rtv->...r", joint, self.worth).argmax(axis=-1)

    def evaluate(
        self, profile: Mapping[str, Any] | None = None, *, episodes: int = 1000, seed: int = 0
    ) -> dict[str, Value]:
        """Each player's value, as `sn.evaluate` gives it. The others follow `profile`, by default `population()`."""
        found = self.returns(profile, episodes=episodes, seed=seed)
        count = len(found[self.player])
        errors = {player: own.std(ddof=1) / count**0.5 if count > 1 else np.inf for player, own in found.items()}
        return {p: Value(float(own.mean()), float(errors[p]), "estimate", count) for p, own in found.items()}

    def returns(
        self, profile: Mapping[str, Any] | None = None, *, episodes: int = 1000, seed: int = 0
    ) -> dict[str, np.ndarray]:
        """Each player's total reward in each episode, discounted."""
        game, total = self.game, threads.count("episodes", episodes)
        found = {player: np.zeros(total) for player in game.players}
        rewards = {name: str(node.player) for name, node in game.nodes.items() if node.kind == "reward"}
        for block, stage, codes, playing in self._play(profile, list(rewards), total, seed):
            for name, player in rewards.items():
                found[player][block] += game.discount**stage * np.where(playing, codes[name][0], 0)
        return found

    def simulate(
        self,
        profile: Mapping[str, Any] | None = None,
        *,
        episodes: int = 1,
        seed: int = 0,
        nodes: Sequence[str] | None = None,
    ) -> Trajectories:
        """Recorded play, as `sn.simulate` gives it. The others follow `profile`, by default `population()`."""
        game, total = self.game, threads.count("episodes", episodes)
        widths = {}
        for name in game.declared_nodes if nodes is None else [nodes] if isinstance(nodes, str) else nodes:
            if name not in game.nodes:
                raise unknown("node", name, game.nodes)
            widths[name] = len(game.space(name).slots)
        if 8 * total * game.horizon * sum(widths.values()) > MAX_RECORD_BYTES:
            raise SemnetError(f"This record would take over {MAX_RECORD_BYTES // 2**30} GiB. Record fewer episodes.")
        record = {name: np.full((total, game.horizon, width), np.nan) for name, width in widths.items()}
        lengths = np.zeros(total, dtype=np.int64)
        for block, stage, codes, playing in self._play(profile, list(widths), total, seed):
            lengths[block] += playing
            for name, array in record.items():
                array[block, stage] = codes[name].T
        return Trajectories(game, record, lengths)

    def _play(self, profile: Mapping[str, Any] | None, names: Sequence[str], total: int, seed: int) -> Iterator[_Stage]:
        game, sees = self.game, visible(self.game, self.player)
        others = self.population() if profile is None else as_profile(game, profile)
        world = Switching(game, others, list(self.responses.values()), [*dict.fromkeys([*names, *sees])])
        key, favourite = streams.run_key(seed, "evaluation"), self.worth.argmax(axis=0)
        for block in self.filter.blocks(total):
            state = world.layout.start(block.start, block.stop - block.start, key)
            beliefs = Beliefs(self.filter, block, seed)
            for stage in range(game.horizon):
                choices = self._best(beliefs.joint)
                codes, playing = world.stage(state, key, choices)
                if not playing.any():
                    break
                yield block, stage, codes, playing
                # Once all that is left calls for one response, no evidence can change the choice.
                in_doubt = ((beliefs.logs > -np.inf) & (favourite != choices[:, None, None])).any(axis=(1, 2))
                was_lost = beliefs.lost
                beliefs.update({name: codes[name] for name in sees}, playing & in_doubt)
                for episode in np.flatnonzero(beliefs.lost & ~was_lost).tolist():
                    # An opponent outside the model may do the impossible, and play goes on with the last posterior.
                    if beliefs.lost_to_a_real(episode):
                        raise beliefs.failure(episode, f"episode {block.start + episode}")

    def __repr__(self) -> str:
        against = f"against {self.filter.hypotheses.player!r}"
        return f"<AdaptivePolicy of {self.player!r} {against}: {len(self.responses)} responses>"
