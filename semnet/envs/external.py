"""Policies that were trained elsewhere, on an environment's arrays."""

import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from semnet.engine.pauses import BatchPolicy
from semnet.envs.encoding import Encoding, Illegal
from semnet.errors import Location, ModelError, RunError, SemnetError
from semnet.model.distributions import Categorical
from semnet.model.domains import Domain, Legal
from semnet.model.game import Game
from semnet.model.nodes import Body
from semnet.model.references import signature_of
from semnet.policies import FunctionPolicy, Policy, Profile, as_profile
from semnet.policies.declared import decisions_named

_ONE_CALL = threading.RLock()
"""Solvers run players on threads, and a model need not be thread-safe: those of Stable-Baselines3 are not."""


class _Model:
    """A model at one decision. Called, it is a level-0 function of the observations and of what `legal=` reads."""

    def __init__(self, model: Any, encoding: Encoding, decision: str, batched: bool, probabilities: bool) -> None:
        self._predicts = hasattr(model, "predict")
        self._call = model.predict if self._predicts else model
        if not callable(self._call):
            raise ModelError(f"A policy is wrapped round a callable or an object with predict(), not {model!r}.")
        if probabilities and encoding.kind != "Discrete":
            raise ModelError(f"probabilities=True needs a Discrete action space, and this is a {encoding.kind}.")
        self._keywords, self._encoding, self._batched = _argument_names(self._call), encoding, batched
        self.domain, self.probabilities = encoding.domains[decision], probabilities
        legal = self.domain.legal_body.parents if self.domain.legal_body else ()
        self.parents = tuple(dict.fromkeys([*self.domain.names, *legal]))

    def __deepcopy__(self, memo: Mapping[int, Any]) -> _Model:
        return self

    def __call__(self, *values: Any) -> Any:
        domain = replace(self.domain, constants=dict(zip(self.parents, values, strict=True)))
        observation = values[: len(domain.names)]
        return self.outcome(observation, domain.legal(observation))

    def outcome(self, observation: Sequence[Any], legal: Legal) -> Any:
        """An action or a distribution, for one observation."""
        codes = np.array(self.domain.observations.encode(observation), dtype=float)[:, None]
        flags = None if legal is None else np.array([legal])
        if self.probabilities:
            return Categorical(dict(zip(self.domain.choices, self._shares(codes, flags)[0].tolist(), strict=False)))
        return self.domain.actions.decode(self.codes(codes, flags, np.zeros(1))[:, 0].tolist())

    def codes(self, seen: np.ndarray, legal: np.ndarray | None, draws: np.ndarray) -> np.ndarray:
        if self.probabilities:
            totals = self._shares(seen, legal).cumsum(axis=1)
            actions = (totals <= draws[:, None] * totals[:, -1:]).sum(axis=1)
        else:
            actions = self._ask(seen, legal)
        return self._encoding.codes(self.domain.decision, actions, legal, len(draws))[0]

    def _shares(self, seen: np.ndarray, legal: np.ndarray | None) -> np.ndarray:
        masks = self._encoding.masks(self.domain.decision, legal, seen.shape[1])
        shares, title = np.asarray(self._ask(seen, legal), dtype=float), f"The model of {self.domain.decision!r}"
        if shares.shape != masks.shape:
            raise RunError(f"{title} gave probabilities of the shape {shares.shape}, not {masks.shape}.")
        if not ((shares >= 0).all() and np.allclose(shares.sum(axis=1), 1, atol=1e-3)):
            raise RunError(f"{title} gave probabilities that are negative, or do not add up to 1.")
        shares = shares * masks
        if not (totals := shares.sum(axis=1, keepdims=True)).all():
            raise RunError(f"{title} gave no probability to any legal action.")
        return shares / totals

    def _ask(self, seen: np.ndarray, legal: np.ndarray | None) -> Any:
        encoding, decision = self._encoding, self.domain.decision
        batch = encoding.observations(decision, seen)
        wants_masks = "action_masks" in self._keywords and encoding.kind == "Discrete"
        masks = encoding.masks(decision, legal, len(batch)) > 0 if wants_masks else None
        try:
            if self._batched:
                return self._answer(batch, masks)
            return [self._answer(row, None if masks is None else masks[at]) for at, row in enumerate(batch)]
        except Exception as error:
            given = f"a batch of the shape {batch.shape}" if self._batched else "an observation"
            raise RunError(f"The model of {decision!r} raised {type(error).__name__} on {given}: {error}") from error

    def _answer(self, observations: np.ndarray, masks: np.ndarray | None) -> Any:
        keywords: dict[str, Any] = {} if masks is None else {"action_masks": masks}
        if "deterministic" in self._keywords:
            keywords["deterministic"] = True
        with _ONE_CALL:
            result = self._call(observations, **keywords)
        return result[0] if self._predicts and isinstance(result, tuple) else result


def _argument_names(function: Callable[..., Any]) -> set[str]:
    try:
        return set(signature_of(function).parameters)
    except TypeError, ValueError:  # Compiled callables have no signature.
        return set()


@dataclass(frozen=True, eq=False, repr=False)
class ExternalPolicy(FunctionPolicy, BatchPolicy):
    """A wrapped model. Its body serves where only a function will do, as in a game derived from another."""

    @property
    def _model(self) -> _Model:
        assert isinstance(self.body.function, _Model)
        return self.body.function

    def distribution(self, observation: Sequence[Any], legal: Legal) -> Any:
        return self._model.outcome(observation, self.domain.legal(observation))

    def shares_codes_with(self, game: Game) -> bool:
        domain = self.domain
        names = (*domain.names, domain.decision)
        mine = [*domain.observations.parts, domain.actions]
        return all(map(game.has_space, names)) and mine == [*map(game.space, names)]

    def actions(self, seeds: np.ndarray, observations: np.ndarray) -> np.ndarray:
        return self._model.codes(observations, _legal_flags(self.domain, observations), seeds)


def _legal_flags(domain: Domain, codes: np.ndarray) -> np.ndarray | None:
    """Whether each action is legal for each column of codes. `legal=` runs once for each case that it tells apart."""
    if domain.legal_body is None:
        return None
    spans = zip(domain.names, domain.observations.spans, strict=True)
    read = [np.zeros((1, codes.shape[1])), *(codes[span] for name, span in spans if name in domain.legal_body.parents)]
    _, firsts, cases = np.unique(np.concatenate(read), axis=1, return_index=True, return_inverse=True)
    try:
        flags = [domain.legal(domain.observations.decode(column)) for column in codes[:, firsts].T.tolist()]
    except Exception as error:
        raise RunError(f"The legal= function of {domain.decision!r} failed: {error!r}") from error
    return np.array(flags)[cases.ravel()]


def wrap_player(
    game: Game,
    player: str,
    model: Any,
    *,
    batched: bool = True,
    probabilities: bool = False,
    illegal: Illegal = "nearest",
) -> Profile:
    """A policy for each of a player's decisions, from a callable or an object with `predict`.

    The model takes a batch of the environment's observations, or one if `batched=False`. It returns the environment's
    actions, or with `probabilities=True` a probability for each.

    >>> from semnet.games import kuhn
    >>> always_bet = wrap_player(kuhn.game(), "first", lambda batch: [1] * len(batch))
    >>> always_bet["opening"].sample(card1="jack")
    'bet'
    """
    encoding, where = Encoding(game, player, illegal), Location.of_caller()
    models = {name: _Model(model, encoding, name, batched, probabilities) for name in encoding.domains}
    return {name: ExternalPolicy(own.domain, Body(own, own.parents, where)) for name, own in models.items()}


def wrap_policy(game: Game, name: str, model: Any, **options: Any) -> Policy:
    """The policy of a decision, or of a player who has only one. The options are those of `wrap_player`.

    >>> from semnet.games import kuhn
    >>> bet_on_king = wrap_policy(kuhn.game(), "second", lambda batch: batch[:, 2])
    >>> bet_on_king.probabilities(card2="king", opening="bet")
    {'pass': 0.0, 'bet': 1.0}
    """
    decision = decisions_named(game, name)[0]
    return wrap_player(game, game.domains[decision].player, model, **options)[decision]


def with_level0(game: Game, policies: Mapping[str, Any]) -> Game:
    """The same game with wrapped policies, functions or fixed actions as the level 0 of some decisions.

    >>> from semnet.games import kuhn
    >>> game = kuhn.game()
    >>> bold = with_level0(game, wrap_player(game, "second", lambda batch: [1] * len(batch)))
    >>> bold.level0()["reply"].sample(card2="jack", opening="bet")
    'bet'
    """
    profile = as_profile(game, policies)
    given = {game.domains[name].policy: profile[name] for key in policies for name in decisions_named(game, key)}
    declared = {name: body for name, body in game.declared_level0.items() if game.domains[name].policy not in given}
    for policy in given.values():
        if not isinstance(policy, FunctionPolicy):
            raise SemnetError(f"A level 0 is a wrapped policy, a function or an action, and {policy!r} is none.")
        declared[policy.domain.decision] = policy.body
    kept = {name for name, domain in game.domains.items() if domain.policy not in given}
    changed = replace(
        game,
        declared_level0=declared,
        level0_gains={name: form for name, form in game.level0_gains.items() if name in kept},
        level0_responses={name: against for name, against in game.level0_responses.items() if name in kept},
    )
    changed.memo["level0"] = {n: given[d.policy].on(d) for n, d in changed.domains.items() if n not in kept}
    return changed
