"""Turn the labels of a file, which may be empty, repeated or reserved, into names that a net accepts."""

from collections.abc import Iterable, Sequence

from semnet.model.nodes import PREVIOUS, RESERVED


def distinct(labels: Sequence[str], blank: str = "{}", taken: Iterable[str] = ()) -> tuple[str, ...]:
    """The labels, with `blank` and the position in place of an empty one, and a number after one that is repeated.

    >>> distinct(["a", "", "a"])
    ('a', '2', 'a (2)')
    """
    used, given = set(taken), set(labels)
    copies: dict[str, int] = {}
    found = []
    for position, label in enumerate(labels, start=1):
        name = stem = label or blank.format(position)
        while name in used or (name != label and name in given):
            copies[stem] = copies.get(stem, 1) + 1
            name = f"{stem} ({copies[stem]})"
        used.add(name)
        found.append(name)
    return tuple(found)


def node_names(labels: Sequence[str], taken: Iterable[str] = ()) -> tuple[str, ...]:
    """Distinct names for nodes. One that a net reserves gets an underscore in front."""
    reserved = {*RESERVED, "<lambda>", *taken}
    names = [f"_{label}" if label in reserved or label.startswith(PREVIOUS) else label for label in labels]
    return distinct(names, taken=reserved)
