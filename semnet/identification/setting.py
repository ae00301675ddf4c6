"""What a game tells an identifier: the defended plant, the attackers' inputs, and the gains of their levels."""

import contextlib
import itertools
import numbers
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import special

from semnet.errors import ModelError, SolverError, listing, unknown
from semnet.identification.arrays import finite_array
from semnet.identification.plant import Plant, shaped
from semnet.linear import system_of
from semnet.model.forms import Columns, forms
from semnet.model.nodes import PREVIOUS
from semnet.plugins import installed
from semnet.policies import LinearPolicy, Profile
from semnet.solving.concept import solve

if TYPE_CHECKING:
    from semnet.model.game import Game


class Setting:
    """A game with linear dynamics, as one player sees it. By default that is "defender", or the first to decide.

    `own` and `channels` map its decisions and the others' to their input matrices. A gain has a row for each of the
    others' inputs, less those that earlier ones can imitate; `rows` names them.

    >>> from semnet.games import vehicle
    >>> setting = Setting(vehicle.game())
    >>> setting.rows, setting.plant(setting.defence("nash")).gain_shape
    (['d'], (1, 4))
    """

    def __init__(self, game: Game, defender: str | None = None) -> None:
        players = list(dict.fromkeys(str(node.player) for node in game.decisions))
        if defender is not None and defender not in players:
            raise unknown("deciding player", defender, players)
        declared = forms(game)
        states = [name for name, form in declared.items() if form.step or PREVIOUS + name in form.names]
        if len(states) != 1:
            raise SolverError(f"Identification needs one state declared with net.linear, and has {listing(states)}.")
        self.game, self.state, motion = game, states[0], declared[states[0]]
        self.defender = defender or ("defender" if "defender" in players else next(iter(players), ""))
        self.size, self.step = len(game.space(self.state).slots), motion.step or None
        known = [PREVIOUS + self.state, *(node.name for node in game.decisions)]
        if others := [name for name in motion.names if name not in known]:
            raise SolverError(f"Identification cannot follow {self.state!r}, which also reads {listing(others)}.")

        columns = Columns.of(game, known)
        self.switches = [name for name in motion.follows if name not in game.constants]
        modes = [
            {**game.constant_values, **dict(zip(self.switches, values, strict=True))}
            for values in itertools.product(*(game.space(name).values() for name in self.switches))
        ]
        moves = np.array([motion.linear(self.size, columns, mode) for mode in modes])
        self._noise = np.mean([motion.covariance(self.size, mode) for mode in modes], axis=0)
        self.own: dict[str, np.ndarray] = {}
        self.channels: dict[str, np.ndarray] = {}
        for node in game.decisions:
            blocks = moves[:, :, columns[node.name]]
            if node.player == self.defender:
                self.own[node.name] = self._fixed(blocks)
                continue
            distinct = list({block.tobytes(): block for block in blocks if block.any()}.values())
            for number, block in enumerate(distinct, start=1):
                self.channels[node.name if len(distinct) == 1 else f"{node.name}#{number}"] = block
        self._drift, self._constant = self._fixed(moves[:, :, : self.size]), self._fixed(moves[:, :, -1])
        if not self.channels:
            raise SolverError(f"No player but {self.defender!r} moves {self.state!r}: there is no attack to identify.")
        self.rows: list[str] = []
        self._attack = np.zeros((self.size, 0))
        for name, matrix in self.channels.items():
            for label, column in zip(labelled(name, matrix.shape[1]), matrix.T, strict=True):
                if np.linalg.matrix_rank(wider := np.column_stack([self._attack, column])) > len(self.rows):
                    self.rows, self._attack = [*self.rows, label], wider

    def _fixed(self, blocks: np.ndarray) -> np.ndarray:
        if (blocks != blocks[0]).any():
            raise SolverError(f"Only the attackers' input matrices may change with {listing(self.switches)}.")
        return np.asarray(blocks[0])

    def defence(self, given: Any) -> np.ndarray:
        """The defender's law [inputs, n + 1], offset last, from "nash", "level K", a gain, or a gain and offset."""
        if isinstance(given, str):
            word, _, level = given.lower().partition(" ")
            if given.lower() != "nash" and not (word == "level" and level.isdecimal()):
                raise ModelError(f"The defence is 'nash', a level such as 'level 0', or a gain, not {given!r}.")
            try:
                if level:
                    profile = self._ladder(int(level))[-1] if int(level) else self.game.level0()
                else:
                    system_of(self.game)
                    profile = solve(self.game, installed("concepts")["nash"].load()()).profile()
                return np.vstack([self._law(profile, decision) for decision in self.own])
            except SolverError as error:
                raise SolverError(f"The defence {given!r} is not to be had, so give its gain. {error}") from error
        inputs, gain = sum(matrix.shape[1] for matrix in self.own.values()), finite_array("The defence", given)
        width = self.size + (gain.size == inputs * (self.size + 1))
        gain = gain.reshape(inputs, width) if gain.shape == (inputs * width,) else gain
        return np.pad(shaped(gain, (inputs, width), "The defender's gain"), [(0, 0), (0, self.size + 1 - width)])

    def plant(self, defence: np.ndarray) -> Plant:
        """The plant under this law. Attackers have offsets if the dynamics, the law or the rewards give cause."""
        pushed = np.hstack(list(self.own.values())) @ defence
        constant = self._constant + pushed[:, -1]
        affine = self._constant.any() or np.abs(pushed[:, -1]).max() > 1e-9 * np.abs(pushed).max()
        with contextlib.suppress(SolverError):
            affine = affine or any(reward[-1, :-1].any() for reward in system_of(self.game).rewards.values())
        return Plant(
            self._drift + pushed[:, :-1],
            self._attack,
            continuous=self.step is not None,
            constant=constant if affine else None,
            noise=self._noise,
        )

    def level_gains(self, highest: int) -> np.ndarray:
        """The attackers' laws [levels, rows, n + 1] from level 0."""
        system_of(self.game)
        effects = [
            sum(matrix @ self._law(profile, name) for name, matrix in self.channels.items())
            for profile in self._ladder(highest)
        ]
        return np.linalg.pinv(self._attack) @ np.array(effects)

    def acting_alone(self, gain: np.ndarray, covariance: np.ndarray) -> dict[str, np.ndarray]:
        """The channels that could by themselves have this gain's effect, each with the gain that it would play."""
        effect, found = self._attack @ gain, {}
        doubt = covariance + np.eye(gain.size) * ((1e-6 * np.abs(gain).max()) ** 2 + 1e-200)
        precision = np.linalg.inv(doubt)
        for name, matrix in self.channels.items():
            reach = np.kron(np.linalg.pinv(self._attack) @ matrix, np.eye(gain.shape[1]))
            own = np.linalg.pinv(matrix) @ effect
            if freedom := gain.size - np.linalg.matrix_rank(reach):
                root = np.linalg.cholesky(precision).T
                own = np.linalg.lstsq(root @ reach, root @ gain.ravel())[0].reshape(own.shape)
                miss = root @ (gain.ravel() - reach @ own.ravel())
                if miss @ miss > special.chdtri(freedom, 1e-4):
                    continue
            found[name] = own
        return found

    def all_inputs(self, gain: np.ndarray) -> np.ndarray:
        """A gain with a row for every input of the other players, of which those not in `rows` rest."""
        labels = [
            label
            for node in self.game.decisions
            if node.player != self.defender
            for label in labelled(node.name, len(node.space.slots))
        ]
        return np.array([gain[self.rows.index(label)] if label in self.rows else 0 * gain[0] for label in labels])

    def _ladder(self, highest: int) -> list[Profile]:
        if not (isinstance(highest, numbers.Integral) and highest >= 0):
            raise ModelError(f"The highest level must be a whole number from 0, not {highest!r}.")
        solution = solve(self.game, installed("concepts")["level-k"].load()(highest))
        return [solution.profile(level) for level in range(highest + 1)]

    def _law(self, profile: Profile, decision: str) -> np.ndarray:
        policy = profile[decision]
        if not isinstance(policy, LinearPolicy) or policy.gain.shape[1:] != (self.size,):
            timed = " over a finite horizon" * (not self.game.endless)
            raise SolverError(f"The policy of {decision!r} is not one constant gain on the state{timed}.")
        return np.column_stack([policy.gain, policy.offset])


def labelled(name: str, count: int) -> list[str]:
    """The names of a vector's entries."""
    return [name] if count == 1 else [f"{name}[{position}]" for position in range(count)]
