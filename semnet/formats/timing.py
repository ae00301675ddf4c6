"""Give the nodes of a tree their stages, so that all nodes of an information set share one where that is possible."""

from semnet.formats.tree import CHANCE, MAX_DEPTH, InformationSet, Tree

_WAITS_PER_NODE, _FREE_WAITS = 4, 10_000
"""How much waiting may enlarge a tree. Unchecked, it could square the size."""


def stages(tree: Tree) -> list[int]:
    """The earliest stage of each node's move. Where the moves have no fixed order, it is the node's depth.

    Backward induction settles a set in one pass only if the set lies in one stage.
    """
    edges = [(parent, child) for parent, _, child in tree.edges()]
    firsts: dict[InformationSet, int] = {}
    leaders = [
        firsts.setdefault(node, at) if isinstance(node, InformationSet) and node.player != CHANCE else at
        for at, node in enumerate(tree.nodes)
    ]
    if earliest := _longest_paths(len(leaders), [(leaders[parent], leaders[child]) for parent, child in edges]):
        found = [earliest[leader] for leader in leaders]
        waits = sum(found[child] - found[parent] - 1 for parent, child in edges)
        if waits <= _WAITS_PER_NODE * len(found) + _FREE_WAITS and max(found) <= MAX_DEPTH:
            return found
    return _longest_paths(len(leaders), edges)


def _longest_paths(count: int, edges: list[tuple[int, int]]) -> list[int]:
    """The most edges on a path to each vertex, or an empty list if there is a cycle."""
    following: list[list[int]] = [[] for _ in range(count)]
    unmet, lengths = [0] * count, [0] * count
    for source, target in edges:
        following[source].append(target)
        unmet[target] += 1
    ready = [vertex for vertex in range(count) if not unmet[vertex]]
    for source in ready:
        for target in following[source]:
            lengths[target] = max(lengths[target], lengths[source] + 1)
            unmet[target] -= 1
            if not unmet[target]:
                ready.append(target)
    return lengths if len(ready) == count else []
