"""Wipe what a function may have written, since the trial calls of `iterate()` can leave its state at a dead end.

A grudge that is already held never changes again. A function without state has none after any wiping either, so a
wiped function that contradicts itself is at fault.
"""

import dis
import functools
import types
from typing import Any

from semnet.model.game import Game
from semnet.model.references import closure, references, words

_GROWING = frozenset({"add", "append", "appendleft", "extend", "insert", "update"})


@functools.lru_cache(1024)
def _writes(code: types.CodeType) -> tuple[frozenset[str], bool, bool]:
    """The outer names that code assigns, whether it assigns entries, and whether it adds any."""
    steps = list(dis.get_instructions(code))
    names = {step.argval for step in steps if step.opname == "STORE_GLOBAL"}
    names |= {step.argval for step in steps if step.opname == "STORE_DEREF" and step.argval in code.co_freevars}
    assigns = any(step.opname == "STORE_SUBSCR" for step in steps)
    return frozenset(names), assigns, not _GROWING.isdisjoint(words(code))


def may_write(game: Game) -> bool:
    bodies = [*(body for node in game.nodes.values() for _, body in node.bodies()), *game.declared_level0.values()]
    return any(any(_writes(b.function.__code__)) for b in bodies if isinstance(b.function, types.FunctionType))


def wipe(duplicate: Any, original: Any) -> None:
    """Reset the flags, counters and collections that a snapshot's copy of a function may write to."""
    if not isinstance(duplicate, types.FunctionType) or duplicate.__globals__ is original.__globals__:
        return
    code, scope = duplicate.__code__, duplicate.__globals__
    names, assigns, adds = _writes(code)
    cells = dict(zip(code.co_freevars, duplicate.__closure__ or (), strict=True))
    for name in names:
        if name in closure(duplicate):
            cells[name].cell_contents = _blank(cells[name].cell_contents)
        elif name in scope:
            scope[name] = _blank(scope[name])
    reached: list[Any] = [scope.get(name) for how, name, *_ in references(code) if how == "LOAD_GLOBAL"]
    for held in [*reached, *closure(duplicate).values(), *(duplicate.__defaults__ or ())]:
        if adds and type(held) in (set, list):
            held.clear()
        elif assigns and type(held) is list:
            held[:] = map(_blank, held)
        elif assigns and type(held) is dict:
            held.update({key: _blank(value) for key, value in held.items()})


def _blank(value: Any) -> Any:
    return type(value)() if type(value) in (bool, int, float) else value
