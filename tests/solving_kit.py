"""Small games with known answers, and a method that solves them, for the tests of solving and of files."""

import itertools
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

import semnet as sn
from semnet.solving.method import Assessment, Point, Response


def pure(domain, positions):
    return sn.TablePolicy(domain, np.eye(domain.actions.size)[list(positions)])


@dataclass(frozen=True)
class Search(sn.Method):
    """Tries every pure policy."""

    name: ClassVar[str] = "search"
    episodes: int = 400

    def assess(self, game, player):
        return Assessment(1.0, "the game is small")

    def respond(self, task):
        domains = [task.game.domains[node.name] for node in task.game.decisions_of(task.player)]
        shared = {domain.policy: domain for domain in domains}
        rules = [itertools.product(range(d.actions.size), repeat=d.observations.size) for d in shared.values()]
        best, curve = None, []
        for choice in itertools.product(*rules):
            own = {d.decision: pure(d, dict(zip(shared, choice, strict=True))[d.policy]) for d in domains}
            earned = sn.evaluate(task.game, task.believed | own, episodes=self.episodes, seed=task.seed, threads=1)
            value = earned[task.player]
            if not curve or value.value > curve[-1].value:
                best = own
                curve.append(Point(self.episodes * (len(curve) + 1), 0.0, value.value, value.stderr))
            task.watch(curve[-1], best)
        return Response(best, "optimal", tuple(curve))


class Scripted(sn.Method):
    """Answers with a function of the task. A checkpoint sees the same settings whatever that function is."""

    name = "scripted"

    def __init__(self, answer):
        self.answer = answer
        self.tasks = []

    def __getstate__(self):
        return None

    def assess(self, game, player):
        return Assessment(1.0, "it always applies")

    def respond(self, task):
        self.tasks.append(task)
        return Response(self.answer(task), "learned", (Point(10, 0.5, -1.25, 0.125),))


def by_chance(task):
    """Tables that depend on the task's seed and on the believed tables, as a learner's would."""
    believed = [policy.table.sum(axis=0)[0] for policy in task.believed.values() if hasattr(policy, "table")]
    rng = np.random.default_rng([task.seed, int(1e9 * sum(believed))])
    domains = [task.game.domains[node.name] for node in task.game.decisions_of(task.player)]
    return {d.decision: sn.TablePolicy(d, rng.dirichlet(np.ones(d.actions.size), d.observations.size)) for d in domains}


def undercut(players=("ann", "bob"), policy=None, order=None, bystander=False):
    """Each asks for 0 to 4, and gets a bonus for asking one less than the next player. Level 0 asks for 4."""
    net = sn.Net("undercut")
    net.parameter("bonus", 10.0)
    for player, rival in zip(players, [*players[1:], players[0]], strict=True):
        net.decision(f"{player}_asks", player=player, actions=sn.Integer(0, 4), policy=policy)
        net.reward(player, name=f"{player}_gets", parents=[f"{player}_asks", f"{rival}_asks", "bonus"])(
            lambda own, other, bonus: own + bonus * (own == other - 1)
        )
        if policy is None or player == players[0]:
            net.level0(f"{player}_asks")(lambda: 4)
    if bystander:
        net.reward("treasury", name="cost", parents=[f"{players[0]}_asks"])(lambda asked: -asked)
    return net.iterate(order=order)


def signal(states=("calm", "busy"), actions=("wait", "go"), observes=("state",), horizon=2, prize=1.0):
    """One player, who should play the action at the position of the state."""
    net = sn.Net("signal")
    net.parameter("fee", 0.0)
    net.chance(sn.Finite(*states), name="state")(lambda: sn.Categorical(dict.fromkeys(states, 1 / len(states))))
    net.chance(sn.Finite(False, True), name="rumour")(lambda: sn.Bernoulli(0.5))
    net.decision("act", player="ann", actions=sn.Finite(*actions), observes=observes)

    @net.reward("ann")
    def pay(state, act, fee):
        return prize * (states.index(state) == actions.index(act)) - fee

    return net.iterate(horizon)


def asks(solution, player):
    """What each level of a player of `undercut` asks for."""
    return [solution.policy(f"{player}_asks", level).mean() for level in range(solution.depth + 1)]
