"""Build an adaptive policy: a response to each hypothesis and to their mixture, and what each is worth."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from semnet.engine.evaluation import evaluate
from semnet.errors import ModelError
from semnet.inference.filtering import TREMBLE, Beliefs, Filter
from semnet.inference.hypotheses import Hypotheses
from semnet.inference.sight import Sight, visible
from semnet.model import streams
from semnet.model.game import Game
from semnet.policies import Profile, as_profile
from semnet.queries.interventions import intervene
from semnet.solvers.adaptive.policy import AdaptivePolicy
from semnet.solving.choice import choose
from semnet.solving.method import Method, Response, Task
from semnet.solving.solution import Solution

MAX_HYPOTHESES = 64
_MOST_PAIRED = 6
_VALUE_STAGES, _TRIAL_STAGES, _FEWEST_EPISODES = 200_000, 10_000, 100


def adapt(
    game: Game,
    types: Any,
    player: str,
    *,
    against: str | None = None,
    once: str | Sequence[str] = (),
    prior: Any = None,
    profile: Mapping[str, Any] | None = None,
    method: Method | str | None = None,
    tremble: float = TREMBLE,
    particles: int = 256,
    negligible: float = 1e-9,
    seed: int = 0,
) -> AdaptivePolicy:
    """A policy for `player` that infers the type of the player `against` from what it sees, and responds.

    `against` may be left out where two players decide. `method` finds the responses. The other arguments are those of
    `sn.infer_levels`.

    >>> from semnet.games import prisoners_dilemma
    >>> policy = adapt(prisoners_dilemma.game(), {"kind": "cooperate", "harsh": "defect"}, "player1")
    >>> policy.evaluate({"move2": "cooperate"}, episodes=10)["player1"].value
    50.0
    """
    hypotheses = Hypotheses.of(game, types, _opponent(game, player, against), prior, once, profile)
    if len(hypotheses.types) * len(hypotheses.values) > MAX_HYPOTHESES:
        raise ModelError(f"An adaptive policy responds to at most {MAX_HYPOTHESES} combinations of types and values.")
    sees = visible(game, player)
    filter = Filter(hypotheses, Sight.of(hypotheses, sees, sees, player), tremble, particles, negligible)
    repertoire = _Repertoire(filter, player, method, seed)
    if isinstance(types, Solution):
        for level in range(types.depth + 1):
            repertoire.add(f"level {level}", types.rung(player, level).policies)
    repertoire.learn()
    return _tried(AdaptivePolicy(player, filter, repertoire.responses, repertoire.worth()), repertoire, seed)


def _opponent(game: Game, player: str, against: str | None) -> str:
    if not isinstance(game, Game):
        raise ModelError(f"adapt() needs a game, as net.iterate() returns, not {game!r}.")
    if not game.decisions_of(player):
        raise ModelError(f"{player!r} makes no decisions, so it cannot adapt.")
    others = [other for other in game.players if other != player and game.decisions_of(other)]
    if against == player or (against is None and len(others) != 1):
        raise ModelError(f"Give against=, the other player whose type {player!r} infers.")
    return others[0] if against is None else against


class _Repertoire:
    """Responses by name. A case is one hypothesis, as a game and a profile."""

    def __init__(self, filter: Filter, player: str, method: Method | str | None, seed: int) -> None:
        self._hypotheses = hypotheses = filter.hypotheses
        self._player, self._method, self._seed = player, method, seed
        self.prior = Beliefs(filter, slice(0, 1), seed).joint[0]
        self.responses: dict[str, Profile] = {}
        settings = [dict(zip(hypotheses.once, values, strict=True)) for values in hypotheses.values]
        self._games = [intervene(hypotheses.game, values) if values else hypotheses.game for values in settings]
        self._labels = ["".join(f", {name}={value}" for name, value in values.items()) for values in settings]
        self._sampled: set[int] = set()
        self._values: dict[tuple[str, int, int], tuple[float, float]] = {}

    def add(self, name: str, policies: Profile) -> None:
        self.responses[name] = {key: policy.on(self._hypotheses.game.domains[key]) for key, policy in policies.items()}

    def _respond(self, name: str, game: Game, shares: np.ndarray) -> Response:
        task = Task(game, self._player, as_profile(game, self._hypotheses.mixed(shares)), self._seed)
        response = choose(game, self._player, self._method).method.respond(task)
        self.add(name, response.policies)
        return response

    def learn(self) -> None:
        hypotheses, met = self._hypotheses, set()
        names, pure = list(hypotheses.types), np.eye(len(hypotheses.types))
        mixed = self._respond("to the population", hypotheses.game, hypotheses.prior)
        for position, combination in np.argwhere(self.prior > 0).tolist():
            # Samples that agree to the last digit show a type that has no effect, such as that of an absent player.
            outcome = self._value("to the population", position, combination)
            if not (outcome[1] > 0 and outcome in met):
                name = f"to {names[position]!r}{self._labels[combination]}"
                self._respond(name, self._games[combination], pure[position])
            met.add(outcome)
        if mixed.quality == "optimal" and 2 < len(names) <= _MOST_PAIRED:
            for a, b in itertools.combinations(range(len(names)), 2):
                self._respond(f"to {names[a]!r} or {names[b]!r}", hypotheses.game, (pure[a] + pure[b]) / 2)

    def _value(self, name: str, position: int, combination: int) -> tuple[float, float]:
        """A response's value under a hypothesis, and its standard error."""
        if (case := (name, position, combination)) not in self._values:
            game, hypotheses = self._games[combination], self._hypotheses
            profile = hypotheses.profile | list(hypotheses.types.values())[position] | self.responses[name]
            seed = streams.run_key(self._seed, "worth")
            if combination in self._sampled or (value := evaluate(game, profile, seed=seed)[self._player]).episodes:
                self._sampled.add(combination)
                episodes = max(_FEWEST_EPISODES, _VALUE_STAGES // game.horizon)
                value = evaluate(game, profile, episodes=episodes, seed=seed)[self._player]
            self._values[case] = value.value, value.stderr
        return self._values[case]

    def worth(self) -> np.ndarray:
        worth = np.zeros((len(self.responses), *self.prior.shape))
        for position, combination in np.argwhere(self.prior > 0).tolist():
            worth[:, position, combination] = [self._value(name, position, combination)[0] for name in self.responses]
        return worth


def _tried(policy: AdaptivePolicy, repertoire: _Repertoire, seed: int) -> AdaptivePolicy:
    """The policy, or its best single response if a trial shows that switching in mid-episode does worse."""
    name = list(policy.responses)[best := int((policy.worth * repertoire.prior).sum(axis=(1, 2)).argmax())]
    steady = replace(policy, responses={name: policy.responses[name]}, worth=policy.worth[best : best + 1])
    episodes, seed = max(_FEWEST_EPISODES, _TRIAL_STAGES // policy.game.horizon), streams.run_key(seed, "trial")
    switched, kept = (each.returns(episodes=episodes, seed=seed)[policy.player] for each in (policy, steady))
    return steady if (switched - kept).mean() < -(switched - kept).std() / episodes**0.5 else policy
