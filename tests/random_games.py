"""Seeded random finite games, and the properties that every solver must keep on them."""

import itertools
import math
import random
import types

import numpy as np
import pytest

import semnet as sn
from semnet import solvers
from semnet.solving.method import Task
from semnet.solving.rung import playing


class Maker:
    """`seed` fixes the game. `shuffle` only reorders its parents, observations, labels and declarations."""

    def __init__(self, seed, recall, scale, shuffle):
        self.rng, self.recall, self.scale = random.Random(seed), recall, scale
        self.shuffler = None if shuffle is None else random.Random(shuffle)
        self.net, self.labels, self.declarations = sn.Net(f"random{seed}"), {}, []

    def shuffled(self, items):
        return self.shuffler.sample(list(items), len(items)) if self.shuffler else list(items)

    def some(self, names, most):
        return self.rng.sample(names, self.rng.randint(1, min(most, len(names))))

    def space(self, name, labels):
        self.labels[name] = self.labels[f"prev_{name}"] = labels
        return sn.Finite(*self.shuffled(labels))

    def lottery(self, labels):
        """Some weights are zero, so that some observations lie off the path."""
        weights = [self.rng.choice([0, 1, 2, 3, 5]) for _ in labels]
        weights[self.rng.randrange(len(labels))] += 1
        return {label: weight / sum(weights) for label, weight in zip(labels, weights, strict=True)}

    def table(self, parents, entry):
        """The parents in their declared order, and a random entry for each row of their values."""
        rows = {row: entry() for row in itertools.product(*(self.labels[parent] for parent in parents))}
        order = self.shuffled(range(len(parents)))
        return [parents[k] for k in order], {tuple(row[k] for k in order): value for row, value in rows.items()}

    def declare(self, how, *arguments, body=None, **options):
        def call():
            declared = how(*arguments, **options)
            return body and declared(body)

        self.declarations.append(call)

    def chance(self, name, labels, parents, **options):
        space = self.space(name, labels)
        parents, table = self.table(parents, lambda: self.lottery(labels))
        options |= {"name": name, "parents": parents}
        self.declare(self.net.chance, space, body=lambda *row: sn.Categorical(table[row]), **options)

    def reward(self, player, name, parents):
        whole = self.rng.random() < 0.3  # Small whole numbers make ties.
        draw = (lambda: self.rng.randint(-1, 2)) if whole else (lambda: self.rng.gauss(0, 1))
        parents, table = self.table(parents, lambda: self.scale * draw())
        self.declare(self.net.reward, player, name=name, parents=parents, body=lambda *row: table[row])

    def decision(self, name, player, actions, observes, signal, policy):
        allowed = {label: self.some(actions, 3) for label in self.labels[signal]}
        narrowed, declared = (policy is None and self.rng.random() < share for share in (0.3, 0.4))
        legal = reading(signal, lambda seen: allowed[seen]) if narrowed else None
        options = {"actions": self.space(name, actions), "legal": legal, "policy": policy, "initial": actions[0]}
        self.declare(self.net.decision, name, player=player, observes=self.shuffled(observes), **options)
        if declared:
            habit = {label: self.lottery(allowed[label]) for label in allowed}
            self.declare(self.net.level0, name, parents=[signal], body=lambda seen: sn.Categorical(habit[seen]))

    def game(self):
        rng = self.rng
        players = ["ann", "bob", "cat"][: rng.randint(1, 3)]
        owners = players + rng.choices(players, k=rng.randint(0, 1))
        rng.shuffle(owners)
        horizon = rng.randint(1, (3 if len(set(owners)) == len(owners) else 2) if self.recall else 4)
        states, known = list(range(rng.randint(2, 3))), ["prev_state"]
        self.space("state", states)
        self.labels["stage"] = list(range(horizon))
        if rng.random() < 0.5:
            self.chance("kind", ["meek", "bold"], [], once=True)
            known.append("kind")
        sharers = range(len(owners)) if not self.recall and rng.random() < 0.35 else ()
        sharers, moves, memories = sharers[:2], [], {player: [] for player in players}
        for number, player in enumerate(owners):
            move, signal, shared = f"move{number}", f"signal{number}", number in sharers
            self.chance(signal, ["low", "high"], self.some(known + moves, 2))
            if self.recall:
                observes = [*memories[player], signal] + [f"prev_{player}_memory"] * (horizon > 1)
            else:
                extra = [] if shared else self.some(["stage", f"prev_{move}", *known, *moves], 2)
                observes = [signal, *extra[: rng.randint(0, 2)]]
            actions = ["left", "right", "wait"][: 2 if shared else rng.randint(2, 3)]
            self.decision(move, player, actions, observes, signal, "common" if shared else None)
            memories[player] += [signal, move]
            moves.append(move)
        parents = ["prev_state", *self.some(moves, 2)]
        self.chance("state", states, parents, initial=sn.Categorical(self.lottery(states)))
        for player in players:
            own = memories[player][1::2]
            for number in range(rng.randint(1, 2)):
                others = self.some([*known, *moves, "state", "stage", f"prev_{rng.choice(moves)}"], 3)
                self.reward(player, f"{player}_pay{number}", list(dict.fromkeys([rng.choice(own), *others])))
            if self.recall and horizon > 1:
                self.declare(sn.memory.perfect_recall, self.net, f"{player}_memory", memories[player])
        if rng.random() < 0.35:
            parents, ends = self.table(["state", rng.choice(moves)], lambda: rng.random() < 0.3)
            self.declare(self.net.stop, name="over", parents=parents, body=lambda *row: ends[row])
        for call in self.shuffled(self.declarations):
            call()
        # The first of those who share a policy settles it, so there the order of the players is part of the game.
        rivals_share = len({owners[number] for number in sharers}) > 1
        return self.net.iterate(horizon, discount=rng.choice([1, 1, 0.9, 0.5]), order=players if rivals_share else None)


def reading(name, function):
    """A function of one argument, with that argument renamed."""
    return types.FunctionType(function.__code__.replace(co_varnames=(name,)), {}, closure=function.__closure__)


def random_game(seed, *, recall=False, scale=1.0, shuffle=None):
    """With `recall` every player remembers all that it saw and did. Without, players forget and may share a policy."""
    return Maker(seed, recall, scale, shuffle).game()


def tables(game, players, rows):
    """A profile for some players, in which `rows(domain)` makes each policy's table."""
    profile = {}
    for player in players:
        made = {}
        for node in game.decisions_of(player):
            domain = game.domains[node.name]
            if node.policy not in made:
                made[node.policy] = rows(domain)
            profile[node.name] = sn.TablePolicy(domain, made[node.policy])
    return profile


def mixed(game, players, rng, spread=0.5):
    return tables(game, players, lambda d: rng.dirichlet([spread] * d.actions.size, d.observations.size))


def pure(game, player, rng, most):
    """Every pure policy of a player, or a sample if there are more than `most`."""
    domains = {node.policy: game.domains[node.name] for node in game.decisions_of(player)}
    shapes = {name: (domain.actions.size, domain.observations.size) for name, domain in domains.items()}
    if sum(rows * math.log(actions) for actions, rows in shapes.values()) <= math.log(most):
        plans = itertools.product(*(itertools.product(range(a), repeat=rows) for a, rows in shapes.values()))
    else:
        plans = ([rng.integers(a, size=rows) for a, rows in shapes.values()] for _ in range(most // 4))
    for plan in plans:
        picks = dict(zip(shapes, plan, strict=True))
        yield tables(game, [player], lambda d, picks=picks: np.eye(d.actions.size)[list(picks[d.policy])])


def exact(game, profile, player):
    return sn.evaluate(game, profile, exact=True)[player].value


def believed(solution, player, level):
    return playing(solution.rungs, solution.rung(player, level).believes)


def check_simulation(seed, recall):
    game, rng = random_game(seed, recall=recall), np.random.default_rng(seed)
    first, second = mixed(game, game.players, rng), game.level0()
    blend = {d: sn.Mixture(game.domains[d], (0.3, 0.7), (first[d], second[d])) for d in first}
    profile = (first, blend, second)[seed % 3]
    truth, played = sn.evaluate(game, profile, exact=True), sn.evaluate(game, profile, episodes=200_000, seed=seed)
    for player, estimate in played.items():
        assert truth[player].status == "exact"
        assert estimate.value == pytest.approx(truth[player].value, abs=4.5 * estimate.stderr + 1e-9)


def check_deviations(seed, recall, most=32):
    """Returns the qualities met. A bound must hold as an optimal value does, and perfect recall must give `optimal`."""
    game, rng = random_game(seed, recall=recall), np.random.default_rng(seed)
    concept = (
        solvers.CognitiveHierarchy(1.5, level=2, method="exact") if seed % 2 else solvers.LevelK(2, method="exact")
    )
    solution, qualities = sn.solve(game, concept), []
    for player in game.players:
        rung, others = solution.rung(player, 2), believed(solution, player, 2)
        settled_by_another = any(game.domains[d].policy == "common" for d in rung.policies) and player != min(
            use.player for use in game.policy_uses["common"]
        )
        if settled_by_another:
            continue
        value = exact(game, others | rung.policies, player)
        assert rung.quality == "optimal" or not recall
        ceiling = value if rung.quality == "optimal" else rung.upper_bound
        assert value <= ceiling + 1e-9
        deviations = [*pure(game, player, rng, most), *(mixed(game, [player], rng) for _ in range(most // 8))]
        nudges = [{d: sn.Trembling(p.domain, p, share) for d, p in rung.policies.items()} for share in (0.02, 0.3)]
        assert max(exact(game, others | each, player) for each in deviations + nudges) <= ceiling + 1e-7
        qualities.append(rung.quality)
    return qualities


def learned_share(seed):
    """The share of the exact gain over level 0 that `Sarsa` reaches for one player, or None with nothing to gain."""
    game = random_game(seed, recall=True)
    player = game.players[seed % len(game.players)]
    solution = sn.solve(game, solvers.CognitiveHierarchy(1.5, level=1 + seed % 2, method="exact"))
    rung = solution.rung(player)
    start = game.level0() | believed(solution, player, rung.level)
    learned = solvers.Sarsa().respond(Task(game, player, start, seed)).policies
    base, best, reached = (exact(game, start | own, player) for own in ({}, rung.policies, learned))
    return (reached - base) / (best - base) if best - base > 1e-6 else None


def check_invariance(seed, recall):
    precision = (None, 2.0)[seed % 2]

    def values(scale=1, **options):
        settings = {"level": 2, "method": "exact", "precision": precision and precision / scale}
        concept = solvers.CognitiveHierarchy(1.5, **settings) if seed % 4 > 1 else solvers.LevelK(**settings)
        solution = sn.solve(random_game(seed, recall=recall, scale=scale, **options), concept)
        return {(row["player"], row["level"], row["others"]): row["value"] / scale for row in solution.table}

    plain = values()
    assert values(scale=1000) == pytest.approx(plain, abs=1e-6), "scale"
    assert values(shuffle=seed) == pytest.approx(plain, abs=1e-6), "order"
