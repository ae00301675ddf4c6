"""Turn a model's types into profiles, and those into the play of a population."""

from collections.abc import Sequence

import numpy as np

from semnet.exact import exact_game
from semnet.fitting.matrices import Matrices, payoff_array
from semnet.fitting.model import Model, Types, Values
from semnet.model.game import Game
from semnet.policies import Mixture, Profile, Trembling

Weighted = Sequence[tuple[float, Profile]]


def type_profiles(model: Model, game: Game, values: Values) -> list[tuple[float, Profile]]:
    """The share and the profile of each type."""
    if payoff_array(game) is not None and (quick := model.one_shot(batch := Matrices([game]))):
        found = quick(values)
        types = found._replace(plays=[batch.profile(0, behaviour) for behaviour in found.plays])
    else:
        types = model.types(game, values)
    return as_profiles(types, game, model.players(game))


def as_profiles(types: Types, game: Game, trembling: Sequence[str]) -> list[tuple[float, Profile]]:
    """Each type's share and profile, in which the `trembling` players tremble."""
    plays = map(exact_game(game).profile, types.plays) if isinstance(types.plays, np.ndarray) else types.plays
    shaky = {name for name, domain in game.domains.items() if types.tremble and domain.player in trembling}
    return [
        (float(share), {n: Trembling(p.domain, p, types.tremble) if n in shaky else p for n, p in profile.items()})
        for share, profile in zip(types.shares, plays, strict=True)
    ]


def population(types: Weighted) -> Profile:
    """The profile in which each player draws its type once per episode."""
    shares, profiles = zip(*((share, profile) for share, profile in types if share > 0), strict=True)
    if len(shares) == 1:
        return dict(profiles[0])
    return {
        name: Mixture(policy.domain, shares, tuple(profile[name] for profile in profiles))
        for name, policy in profiles[0].items()
    }
