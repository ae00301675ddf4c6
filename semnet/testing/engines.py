"""Check that compiled code, tables, the interpreter and exact inference tell the same story."""

import math
from collections.abc import Iterator, Mapping
from typing import Any, get_args

import numpy as np

from semnet.engine import rules
from semnet.engine.evaluation import evaluate
from semnet.engine.routes import Kind
from semnet.engine.trajectories import Trajectories, simulate
from semnet.errors import Problem, RunError, SolverError
from semnet.exact.budget import CHEAP
from semnet.exact.questions import exact_values
from semnet.linear.feedback import closed_loop
from semnet.linear.values import linear_values
from semnet.model import streams
from semnet.model.checks import is_bounded
from semnet.model.forms import forms
from semnet.model.game import Game
from semnet.model.probing import describe
from semnet.policies import Profile, UniformPolicy
from semnet.testing.answers import alike
from semnet.testing.failures import Fault

LONGEST = 10_000
"""The longest horizon at which the engines are compared."""
STANDARD_ERRORS = 6

_HINT = "Unless a function or a distribution of the game is inconsistent, this is a fault of semnet."


def _profiles(game: Game) -> Iterator[tuple[str, Profile]]:
    yield "level 0", (level0 := game.level0())
    changed = [n for n, p in level0.items() if is_bounded(p.domain.actions) and not isinstance(p, UniformPolicy)]
    if changed and not forms(game):
        yield "uniform play", level0 | {name: UniformPolicy(game.domains[name]) for name in changed}


def compare_engines(game: Game, stages: int, seed: int, largest_reward: float) -> tuple[list[str], list[str]]:
    """What was compared and what was not. Raises `Fault`."""
    if game.horizon > LONGEST:
        return [], [f"the engines, since the horizon is above {LONGEST:,}"]
    tried, skipped = [], []
    for title, profile in _profiles(game):
        try:
            for route in get_args(Kind):
                _compare_route(game, profile, title, route, max(1, stages // 40), seed)
            tried.append(f"compiled code, tables and the interpreter agree under {title}")
            if _compare_values(game, profile, title, max(200, 40 * stages // game.horizon), seed, largest_reward):
                tried.append(f"exact values agree with simulation under {title}")
            else:
                skipped.append(f"exact values under {title}, since none are cheap to find")
        except RunError as error:
            first = error.problems[0]
            problem = first if isinstance(first, Problem) else Problem(game.where, first, (), _HINT)
            raise Fault("engines", "simulation", problem) from error
    return tried, skipped


def _compare_route(game: Game, profile: Profile, title: str, route: Kind, stages: int, seed: int) -> None:
    """Each recorded value against Python's for the same parents and draws, so that rounding cannot build up."""
    names = list(dict.fromkeys([*game.start_order, *game.nodes]))
    episodes = max(1, stages // game.horizon)
    played = simulate(game, profile, episodes=episodes, seed=seed, nodes=names, route=route, threads=1)
    closed, policies = closed_loop(game, profile)
    made = {n: rules.policy_rule(closed, policies[n]) if n in policies else rules.node_rule(closed, n) for n in names}
    key = streams.run_key(seed, "evaluation")
    for stage in range(min(game.horizon, stages)):
        for episode in np.flatnonzero(played.lengths > stage).tolist():
            row = _row(played, episode, stage)
            for name, rule in made.items():
                if stage and name in game.start_order:
                    continue
                at = rules.BEFORE_PLAY if name in game.start_order else stage
                given = [_input(game, policies, row, name, parent) for parent in rule.inputs]
                expected = rule.space.encode(rule.play(given, streams.stream(key, episode, at, rule.salt)))
                if (found := played.codes[name][episode, stage].tolist()) == list(expected):
                    continue
                sizes = [abs(played.codes[p][episode, stage]).max() for p in rule.inputs if p in played.codes]
                scale = 0 if rule.space.finite else max([1.0, *sizes]) ** 2
                if not alike(expected, found, scale):
                    facts = (
                        f"Python gives {rule.space.decode(expected)!r}, and the route gives {row[name]!r}",
                        f"parents: {describe({parent: row[parent] for parent in rule.inputs if parent in row})}",
                    )
                    problem = Problem(
                        rule.where, f"{rule.title} differs on the route {route!r} under {title}.", facts, _HINT
                    )
                    raise Fault("engines", name, problem, [_row(played, episode, t) for t in range(stage + 1)])


def _row(played: Trajectories, episode: int, stage: int) -> dict[str, Any]:
    values = {name: played.game.space(name).decode(codes[episode, stage]) for name, codes in played.codes.items()}
    return {"stage": stage} | values


def _input(game: Game, policies: Profile, row: Mapping[str, Any], name: str, parent: str) -> Any:
    if parent != rules.LEGAL:
        return game.space(parent).canonical(row[parent])
    domain = policies[name].domain
    return domain.legal([row[seen] if seen in row else game.constant_values[seen] for seen in domain.names])


def _compare_values(game: Game, profile: Profile, title: str, episodes: int, seed: int, largest_reward: float) -> bool:
    try:
        truths = linear_values(game, profile) if forms(game) else exact_values(game, profile, CHEAP)
    except SolverError:
        return False
    if not all(map(math.isfinite, truths.values())) or (game.endless and not forms(game)):
        return False
    # An outcome too rare to be simulated adds nothing to the standard error, but does move the exact value.
    unseen = 0.0 if forms(game) else 20 * largest_reward * game.horizon / episodes
    for player, estimate in evaluate(game, profile, episodes=episodes, seed=seed, threads=1).items():
        truth = truths[player]
        if abs(estimate.value - truth) > STANDARD_ERRORS * estimate.stderr + unseen + 1e-4 * abs(truth) + 1e-9:
            facts = (f"exact: {truth:.6g}", f"simulated: {estimate.value:.6g} ± {estimate.stderr:.2g}")
            what = f"exact inference and simulation disagree on the value of {player!r} under {title}."
            hint = "Check that each distribution of your own draws as its log_density says."
            raise Fault("engines", player, Problem(game.where, what, facts, hint))
    return True
