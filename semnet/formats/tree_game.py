"""Declare a game tree as a net that makes one move in each stage."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from semnet.formats.naming import distinct, node_names
from semnet.formats.timing import stages
from semnet.formats.tree import CHANCE, InformationSet, Tree
from semnet.model.distributions import Categorical
from semnet.model.game import Game
from semnet.model.net import Net
from semnet.model.spaces import Finite, Integer

MAX_LABELS = 64
"""A policy has a column for each label that its player ever uses, so beyond this many, actions go by number."""

_WAIT = InformationSet(CHANCE, 0, "", ("wait",), (1.0,))


def tree_game(tree: Tree) -> Game:
    """The game in which `node` is the position in the tree, and each player observes only their information set."""
    net, numbers, due = Net(tree.title or "game"), range(1, len(tree.players) + 1), stages(tree)
    first, children = _links(tree, due)
    positions = tree.nodes + [_WAIT] * (len(first) - len(tree.nodes))
    own = [f"{stem}_{number}" for number in numbers for stem in ("infoset", "branch", "payoff")]
    decisions = node_names(tree.players, ["node", "over", "lottery", "chance", *own])
    branches = [_declare_player(net, tree, positions, number, decisions[number - 1]) for number in numbers]
    if sets := tree.sets_of(CHANCE):
        branches.append(_declare_chance(net, positions, sets))

    @net.deterministic(Integer(0, len(positions) - 1), initial=0, parents=["prev_node", *branches])
    def node(position: int, *taken: int) -> int:
        return children[first[position] + sum(taken)]

    net.stop(_entry_of(np.array([isinstance(entry, tuple) for entry in positions])), name="over", parents=["node"])
    nothing = (0.0,) * len(tree.players)
    payoffs = np.array([entry if isinstance(entry, tuple) else nothing for entry in positions])
    for number, player in enumerate(tree.players, start=1):
        net.reward(player, name=f"payoff_{number}", parents=["node"])(_entry_of(payoffs[:, number - 1].copy()))
    return net.iterate(max(1, *due))


def _links(tree: Tree, due: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
    """Where each position's children start, and the children. Positions after the tree's nodes only wait a stage."""
    widths = [len(node.actions) if isinstance(node, InformationSet) else 0 for node in tree.nodes]
    first = list(itertools.accumulate(widths[:-1], initial=0))
    children = [0] * len(widths)  # The spare entry keeps a tree that is a single leaf at its root.
    for parent, branch, child in tree.edges():
        slot = first[parent] + branch
        for _ in range(due[child] - due[parent] - 1):
            children[slot], slot = len(first), len(children)
            first.append(slot)
            children.append(0)
        children[slot] = child
    return np.array(first), np.array(children)


def _entry_of(table: Any) -> Callable[[Any], Any]:
    return lambda key: table[key]


def _declare_player(net: Net, tree: Tree, positions: Sequence[Any], number: int, decision: str) -> str:
    """Declare a player's decision. Returns the node that holds the position of the action taken, or 0 out of turn."""
    sets, seen, branch = tree.sets_of(number), f"infoset_{number}", f"branch_{number}"
    labelled = len({entry.label for entry in sets} - {""}) == len(sets)
    names: dict[Any, Any] = {entry: entry.label if labelled else entry.number for entry in sets}
    legal: dict[Any, tuple[Any, ...]] = {names[entry]: distinct(entry.actions) for entry in sets}
    widest = max(map(len, legal.values()), default=1)
    if len({action for actions in legal.values() for action in actions}) > max(MAX_LABELS, widest):
        legal = {name: tuple(range(1, len(actions) + 1)) for name, actions in legal.items()}
    legal[None] = (None,)
    places = {(name, action): place for name, actions in legal.items() for place, action in enumerate(actions)}

    where = tuple([names.get(node) for node in positions])
    net.deterministic(Finite(list(legal)), name=seen, parents=["prev_node"])(_entry_of(where))
    choices = Finite(list(dict.fromkeys(action for _, action in places)))
    open_actions = _taking(seen, _entry_of(legal))
    net.decision(decision, player=tree.players[number - 1], actions=choices, observes=[seen], legal=open_actions)
    net.deterministic(Integer(0, widest - 1), name=branch, parents=[seen, decision])(lambda *pair: places[pair])
    return branch


def _taking(name: str, function: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """A function of one argument, with that argument renamed, since `legal=` finds its parents by name alone."""
    function.__code__ = function.__code__.replace(co_varnames=(name,))
    return function


def _declare_chance(net: Net, positions: Sequence[Any], sets: Sequence[InformationSet]) -> str:
    """Declare the moves of chance. Nodes with equal probabilities share a lottery, and lottery 0 is no move."""
    numbers = {weights: at for at, weights in enumerate(dict.fromkeys([(1.0,), *(s.probabilities for s in sets)]))}
    of_set: dict[Any, int] = {entry: numbers[entry.probabilities] for entry in sets}
    where, lotteries = np.array([of_set.get(node, 0) for node in positions]), tuple(numbers)
    net.deterministic(Integer(0, len(numbers) - 1), name="lottery", parents=["prev_node"])(_entry_of(where))

    @net.chance(Integer(0, max(map(len, lotteries)) - 1))
    def chance(lottery: int) -> Categorical:
        return Categorical(lotteries[lottery])

    return "chance"
