"""Run a function's bytecode on symbols: follow both sides of each branch, merge them, and unroll loops."""

import dis
import functools
import inspect
import opcode
import operator
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from types import CodeType
from typing import TYPE_CHECKING, Any

from semnet.compiler import containers, operations
from semnet.compiler.graph import Op
from semnet.compiler.numbers import Number
from semnet.compiler.paths import Deferred, Path, Unsupported, union
from semnet.compiler.values import UNBOUND, Cell, Closure, Cursor, Guarded, Stream

if TYPE_CHECKING:
    from semnet.compiler.tracer import Tracer

KNOWN_PYTHONS = ((3, 14), (3, 15))
"""An instruction may change its meaning between releases, so others use tables and the interpreter only."""

# A `while` loop of unknown length is unrolled until it has both; episodes that go on are deferred.
_LEAST_TURNS, _LEAST_OPS = 4, 500

_NULL: Any = object()
_INDEX = [_NULL] if sys.version_info >= (3, 15) else []
"""What lies on the stack above a loop's iterator."""
_SILENT = {"RESUME", "NOP", "EXTENDED_ARG", "COPY_FREE_VARS", "NOT_TAKEN"}
_ALIASES = {
    "LOAD_FAST_CHECK": "LOAD_FAST", "LOAD_FAST_BORROW": "LOAD_FAST",
    "LOAD_FAST_BORROW_LOAD_FAST_BORROW": "LOAD_FAST_LOAD_FAST", "LOAD_SMALL_INT": "LOAD_CONST",
    "JUMP_FORWARD": "JUMP", "JUMP_BACKWARD": "JUMP", "JUMP_BACKWARD_NO_INTERRUPT": "JUMP",
    "RETURN_GENERATOR": "PUSH_NULL", "SET_ADD": "LIST_APPEND", "SET_UPDATE": "LIST_EXTEND",
}  # fmt: skip
_UNARY = {"UNARY_NEGATIVE": operator.neg, "UNARY_INVERT": operator.invert}
_FUNCTION_PARTS = {8: "cells", 4: None, 16: None, 2: "keyword_defaults", 1: "defaults"}


@dataclass(frozen=True)
class Instruction:
    name: str
    arg: int
    value: Any
    text: str
    line: int | None
    target: int | None
    raises: bool
    """Whether it leads straight to a `raise`, so that building the message need not be traced."""


@functools.lru_cache(maxsize=4096)
def _listing(code: CodeType, _filename: str) -> tuple[list[Instruction], dict[int, int]]:
    """The instructions, and for each loop's first the position of its last."""
    raw = list(dis.get_instructions(code))
    positions = {each.offset: position for position, each in enumerate(raw)}
    listing: list[Instruction] = []
    raises = False
    for each in reversed(raw):
        name = _ALIASES.get(each.opname, each.opname)
        target = positions[each.argval] if each.opcode in dis.hasjump else None
        raises = name == "RAISE_VARARGS" or (raises and target is None and not name.startswith("RETURN"))
        line = each.positions.lineno if each.positions else None
        listing.append(Instruction(name, each.arg or 0, each.argval, each.argrepr, line, target, raises))
    listing.reverse()
    ends = {each.target: at for at, each in enumerate(listing) if each.target is not None and each.target <= at}
    return listing, ends


@dataclass
class State:
    """The variables and the stack, for the episodes on one path."""

    path: Path
    variables: list[Any]
    stack: list[Any]

    def pop(self, count: int) -> list[Any]:
        taken = self.stack[len(self.stack) - count :]
        del self.stack[len(self.stack) - count :]
        return taken


class Frame:
    """One call. States wait at instructions, and the earliest runs first, so that all that can merge do."""

    def __init__(self, tracer: Tracer, function: Closure) -> None:
        self.tracer, self.function = tracer, function
        self.listing, self.loop_ends = _listing(function.code, function.code.co_filename)
        self.waiting: dict[tuple[int, int], list[State]] = {}
        self.turns: dict[int, tuple[int, int, Path]] = {}
        self.returned: list[State] = []
        self.yielded: list[Any] = tracer.own([])
        self.lent: dict[int, int] = {}
        """The objects that a generator has yielded, by id, with the number of changes made to any before that."""
        self.at = 0

    def run(self, arguments: Sequence[Any]) -> Any:
        """The result, or a generator's list of entries, for arguments in the order of the code's variables."""
        code, tracer, entry = self.function.code, self.tracer, self.tracer.path
        if sys.version_info[:2] not in KNOWN_PYTHONS:
            raise Unsupported("the compiler does not know this release of Python")
        unset = len({*code.co_varnames, *code.co_cellvars}) - len(arguments)
        self.waiting[0, 0] = [State(entry, [*arguments, *[UNBOUND] * unset, *self.function.cells], [])]
        try:
            while self.waiting:
                at, turning = key = min(self.waiting)
                state = self._merged(self.waiting.pop(key))
                tracer.path, _ = state.path, state.path.holds  # A kernel can only skip code that comes after its flag.
                try:
                    self._follow(self._turn(-turning) if turning else at, state)
                except Deferred:
                    tracer.defer()
        except Unsupported as error:
            tracer.blame(error, code, self.listing[self.at].line)
            raise
        finally:
            tracer.path = entry
        if any(key in tracer.writes[before:] for key, before in self.lent.items()):
            raise Unsupported("a generator changes what it has yielded")
        if not self.returned:
            raise Deferred
        return self.yielded if code.co_flags & inspect.CO_GENERATOR else self._merged(self.returned).stack[0]

    def _merged(self, states: list[State]) -> State:
        merged = states.pop()
        for state in reversed(states):
            flag = state.path.apart_from(merged.path)
            variables, stack = (
                [a if a is b else self.tracer.merge(flag, a, b) for a, b in zip(ours, theirs, strict=True)]
                for ours, theirs in ((state.variables, merged.variables), (state.stack, merged.stack))
            )
            merged = State(union([state.path, merged.path]), variables, stack)
        return merged

    def _follow(self, at: int, state: State) -> None:
        while True:
            self.at, instruction = at, self.listing[at]
            self.tracer.count_step()
            if instruction.raises:
                raise Deferred
            if instruction.name not in _SILENT:
                if not (step := _STEPS.get(instruction.name)):
                    raise Unsupported(f"the compiler does not translate {instruction.name}")
                if step(self, state, instruction):
                    return
            at += 1
            if (at, 0) in self.waiting:
                self.go(at, state)
                return

    def go(self, target: int, state: State) -> bool:
        """Queue a state. One that goes round a loop again waits at the loop's end for the others."""
        key = (self.loop_ends.get(target, self.at), -1 - target) if target <= self.at else (target, 0)
        self.waiting.setdefault((key[0] + 1, key[1]) if key[1] else key, []).append(state)
        return True

    def _turn(self, code: int) -> int:
        start, made = code - 1, len(self.tracer.graph.ops)
        if "FOR_ITER" not in (self.listing[start].name, self.listing[start + 1].name):
            turns, before, path = self.turns.get(start, (0, made, self.tracer.path))
            self.turns[start] = (turns + 1, before, self.tracer.path)
            if path != self.tracer.path and turns >= _LEAST_TURNS - 1 and made - before > _LEAST_OPS:
                del self.turns[start]
                self.tracer.defers_often = True
                raise Deferred
        return start

    def branch(self, state: State, flag: Op, target: int | None) -> bool:
        """Jump where the flag holds, and go on elsewhere."""
        assert target is not None
        if flag.name == "flag" and not flag.data:
            return False
        jumping = state if flag.name == "flag" else State(state.path, state.variables[:], state.stack[:])
        if flag.name != "flag":
            jumping.path, state.path = state.path.split(flag)
            self.go(self.at + 1, state)
        return self.go(target, jumping)

    def call(self, state: State, arguments: Sequence[Any], keywords: dict[str, Any]) -> None:
        function, *receiver = (entry for entry in state.pop(2) if entry is not _NULL)
        state.stack.append(self.tracer.call(function, *receiver, *arguments, **keywords))


Step = Callable[[Frame, State, Instruction], bool | None]
"""Carries out an instruction, and returns True if the state does not go on to the next."""

_STEPS: dict[str, Step] = {}


def _step(*names: str) -> Callable[[Step], Step]:
    def register(step: Step) -> Step:
        _STEPS.update(dict.fromkeys(names, step))
        return step

    return register


def _computes(name: str, takes: int | None, result: Callable[..., Any]) -> None:
    """Register an instruction that replaces `takes` values, or as many as its argument says, with one."""

    @_step(name)
    def step(frame: Frame, state: State, instruction: Instruction) -> None:
        values = state.pop(instruction.arg if takes is None else takes)
        state.stack.append(result(frame.tracer, instruction, *values))


def _negated_if(instruction: Instruction, flag: Op) -> Any:
    return Number.of_flag(~flag if instruction.arg else flag)


def _cursor(tracer: Tracer, iterable: Any) -> Cursor:
    return iterable if type(iterable) is Cursor else Cursor(containers.opened(tracer, iterable), 0)


def _intrinsic(tracer: Tracer, instruction: Instruction, value: Any) -> Any:
    if instruction.text.endswith("POSITIVE"):
        return operations.unary(tracer, operator.pos, value)
    if not instruction.text.endswith("TUPLE"):
        raise Unsupported(f"the compiler does not translate {instruction.text}")
    return tracer.call(tuple, value)


def _binary(tracer: Tracer, instruction: Instruction, left: Any, right: Any) -> Any:
    if instruction.text == "[]":
        return containers.get(tracer, left, right)
    if instruction.text.endswith("="):
        return operations.in_place(tracer, instruction.text[:-1], left, right)
    return operations.binary(tracer, instruction.text, left, right)


_computes("LOAD_CONST", 0, lambda t, i: i.value)
_computes("LOAD_COMMON_CONSTANT", 0, lambda t, i: vars(opcode)["_common_constants"][i.arg])
_computes("PUSH_NULL", 0, lambda t, i: _NULL)
_computes("BINARY_OP", 2, _binary)
_computes("COMPARE_OP", 2, lambda t, i, a, b: operations.binary(t, i.value, a, b))
_computes("IS_OP", 2, lambda t, i, a, b: _negated_if(i, operations.identical(t, a, b)))
_computes("CONTAINS_OP", 2, lambda t, i, a, b: _negated_if(i, containers.contains(t, b, a)))
_computes("TO_BOOL", 1, lambda t, i, a: Number.of_flag(operations.truth(t, a)))
_computes("UNARY_NOT", 1, lambda t, i, a: Number.of_flag(~operations.truth(t, a)))
_computes("BINARY_SLICE", 3, lambda t, i, a, start, stop: containers.get(t, a, slice(start, stop)))
_computes("BUILD_SLICE", None, lambda t, i, *parts: slice(*parts))
_computes("BUILD_TUPLE", None, lambda t, i, *entries: entries)
_computes("BUILD_LIST", None, lambda t, i, *entries: t.own(list(entries)))
_computes("BUILD_SET", None, lambda t, i, *entries: t.call(set, entries))
_computes("CALL_INTRINSIC_1", 1, _intrinsic)
for _name, _function in _UNARY.items():
    _computes(_name, 1, functools.partial(lambda function, t, i, a: operations.unary(t, function, a), _function))


@_step("LOAD_FAST", "STORE_FAST", "LOAD_FAST_LOAD_FAST", "STORE_FAST_LOAD_FAST", "STORE_FAST_STORE_FAST")
def _variables(frame: Frame, state: State, instruction: Instruction) -> None:
    actions = instruction.name.split("_")[::2]
    for action, slot in zip(actions, divmod(instruction.arg, 16) if actions[1:] else [instruction.arg], strict=True):
        if action == "LOAD":
            state.stack.append(frame.tracer.bound(state.variables[slot]))
        else:
            state.variables[slot] = state.stack.pop()


@_step("LOAD_FAST_AND_CLEAR")
def _load_and_clear(frame: Frame, state: State, instruction: Instruction) -> None:
    state.stack.append(state.variables[instruction.arg])
    state.variables[instruction.arg] = UNBOUND


@_step("MAKE_CELL")
def _make_cell(frame: Frame, state: State, instruction: Instruction) -> None:
    state.variables[instruction.arg] = frame.tracer.own(Cell(state.variables[instruction.arg]))


@_step("LOAD_DEREF")
def _load_cell(frame: Frame, state: State, instruction: Instruction) -> None:
    frame.tracer.reads.append(id(cell := state.variables[instruction.arg]))
    state.stack.append(frame.tracer.bound(operations.natively(getattr, cell, "cell_contents")))


@_step("STORE_DEREF")
def _store_cell(frame: Frame, state: State, instruction: Instruction) -> None:
    cell = state.variables[instruction.arg]
    cell.cell_contents = frame.tracer.merge(frame.tracer.changing(cell), state.stack.pop(), cell.cell_contents)


@_step("LOAD_GLOBAL")
def _load_global(frame: Frame, state: State, instruction: Instruction) -> None:
    scope, name = frame.function.scope, instruction.value
    builtins = scope["__builtins__"] if isinstance(scope["__builtins__"], dict) else vars(scope["__builtins__"])
    state.stack += [_NULL] * (instruction.arg & 1)
    state.stack.append(operations.natively(operator.getitem, scope if name in scope else builtins, name))


@_step("LOAD_ATTR")
def _load_attribute(frame: Frame, state: State, instruction: Instruction) -> None:
    state.stack += [*[_NULL] * (instruction.arg & 1), frame.tracer.attribute(state.stack.pop(), instruction.value)]


@_step("IMPORT_NAME")
def _import(frame: Frame, state: State, instruction: Instruction) -> None:
    level, names = state.pop(2)
    if level or instruction.value.partition(".")[0] not in ("math", "numpy", "scipy", "semnet"):
        raise Unsupported(f"it imports {instruction.value}")
    state.stack.append(operations.natively(__import__, instruction.value, None, None, names))


@_step("IMPORT_FROM")
def _import_from(frame: Frame, state: State, instruction: Instruction) -> None:
    state.stack.append(frame.tracer.attribute(state.stack[-1], instruction.value))


@_step("POP_TOP", "END_FOR", "POP_ITER")
def _discard(frame: Frame, state: State, instruction: Instruction) -> None:
    state.pop(1 + len(_INDEX) * (instruction.name == "POP_ITER"))


@_step("COPY")
def _copy(frame: Frame, state: State, instruction: Instruction) -> None:
    state.stack.append(state.stack[-instruction.arg])


@_step("SWAP")
def _swap(frame: Frame, state: State, instruction: Instruction) -> None:
    state.stack[-1], state.stack[-instruction.arg] = state.stack[-instruction.arg], state.stack[-1]


@_step("STORE_SUBSCR", "STORE_SLICE")
def _store_item(frame: Frame, state: State, instruction: Instruction) -> None:
    key = slice(*state.pop(2)) if instruction.name == "STORE_SLICE" else state.stack.pop()
    value, target = state.pop(2)
    containers.put(frame.tracer, target, key, value)


@_step("BUILD_MAP")
def _build_dict(frame: Frame, state: State, instruction: Instruction) -> None:
    flat = state.pop(2 * instruction.arg)
    state.stack.append(containers.dictionary(frame.tracer, list(zip(flat[::2], flat[1::2], strict=True))))


@_step("LIST_APPEND", "LIST_EXTEND")
def _grow(frame: Frame, state: State, instruction: Instruction) -> None:
    value = state.stack.pop()
    added = [value] if instruction.name == "LIST_APPEND" else containers.entries(frame.tracer, value)
    containers.extend(frame.tracer, state.stack[-instruction.arg], added)


@_step("MAP_ADD", "DICT_UPDATE", "DICT_MERGE")
def _grow_dict(frame: Frame, state: State, instruction: Instruction) -> None:
    if instruction.name == "MAP_ADD":
        pairs = [tuple(state.pop(2))]
    else:
        pairs = containers.pairs(frame.tracer, state.stack.pop())
    target = state.stack[-instruction.arg]
    for key, value in pairs:
        if instruction.name == "DICT_MERGE":
            frame.tracer.defer_if(containers.contains(frame.tracer, target, key))
        containers.insert(frame.tracer, target, key, value)


@_step("UNPACK_SEQUENCE", "UNPACK_EX")
def _unpack(frame: Frame, state: State, instruction: Instruction) -> None:
    tracer, starred = frame.tracer, instruction.name == "UNPACK_EX"
    after, before = divmod(instruction.arg, 256) if starred else (0, instruction.arg)

    def unpacked(value: Any) -> tuple[Any, ...]:
        items = containers.items(tracer, value)
        rest = len(items) - after
        if rest < before or (rest > before and not starred):
            raise Deferred
        return (*items[:before], *([tracer.own(items[before:rest])] if starred else []), *items[rest:])

    result = tracer.per_case(unpacked, state.stack.pop())
    state.stack += [containers.get(tracer, result, at) for at in reversed(range(before + starred + after))]


@_step("CALL", "CALL_KW")
def _call(frame: Frame, state: State, instruction: Instruction) -> None:
    names = state.stack.pop() if instruction.name == "CALL_KW" else ()
    keywords = dict(zip(names, state.pop(len(names)), strict=True))
    frame.call(state, state.pop(instruction.arg - len(names)), keywords)


@_step("CALL_FUNCTION_EX")
def _call_unpacking(frame: Frame, state: State, instruction: Instruction) -> None:
    given = state.stack.pop()
    keywords = {} if given is _NULL else dict(containers.pairs(frame.tracer, given))
    frame.call(state, containers.items(frame.tracer, state.stack.pop()), keywords)


@_step("MAKE_FUNCTION", "SET_FUNCTION_ATTRIBUTE")
def _make_function(frame: Frame, state: State, instruction: Instruction) -> None:
    top = state.stack.pop()
    function = Closure(top, frame.function.scope) if instruction.name == "MAKE_FUNCTION" else top
    parts = {part: state.stack.pop() for bit, part in _FUNCTION_PARTS.items() if instruction.arg & bit}
    state.stack.append(replace(function, **{part: value for part, value in parts.items() if part}))


@_step("JUMP")
def _jump(frame: Frame, state: State, instruction: Instruction) -> bool:
    return frame.branch(state, frame.tracer.graph.true, instruction.target)


@_step("POP_JUMP_IF_TRUE", "POP_JUMP_IF_FALSE")
def _jump_on_truth(frame: Frame, state: State, instruction: Instruction) -> bool:
    flag = operations.truth(frame.tracer, state.stack.pop())
    return frame.branch(state, flag if "TRUE" in instruction.name else ~flag, instruction.target)


@_step("POP_JUMP_IF_NONE", "POP_JUMP_IF_NOT_NONE")
def _jump_on_none(frame: Frame, state: State, instruction: Instruction) -> bool:
    flag = operations.identical(frame.tracer, state.stack.pop(), None)
    return frame.branch(state, ~flag if "NOT" in instruction.name else flag, instruction.target)


@_step("GET_ITER")
def _open_loop(frame: Frame, state: State, instruction: Instruction) -> None:
    state.stack += [_cursor(frame.tracer, state.stack.pop()), *_INDEX]


@_step("FOR_ITER")
def _next_entry(frame: Frame, state: State, instruction: Instruction) -> bool:
    state.pop(len(_INDEX))
    cursor = _cursor(frame.tracer, top) if type(top := state.stack.pop()) is Stream else top
    if type(cursor) is not Cursor:
        raise Unsupported("a loop's position differs between episodes")
    containers.require_fresh(frame.tracer, cursor.stream)
    if cursor.position == len(cursor.stream.entries):
        state.stack += [_NULL, *_INDEX, _NULL]
        return frame.branch(state, frame.tracer.graph.true, instruction.target)
    entry = cursor.stream.entries[cursor.position]
    state.stack += [Cursor(cursor.stream, cursor.position + 1), *_INDEX]
    if type(entry) is not Guarded:
        state.stack.append(entry)
        return False
    start = frame.at if frame.at in frame.loop_ends else frame.at - (frame.at - 1 in frame.loop_ends)
    present, absent = state.path.split(entry.guard)
    frame.go(start, State(absent, state.variables[:], state.stack[:]))
    return frame.go(frame.at + 1, State(present, state.variables, [*state.stack, entry.value]))


@_step("YIELD_VALUE")
def _yield(frame: Frame, state: State, instruction: Instruction) -> None:
    for key in frame.tracer.changeable(state.stack[-1]):
        frame.lent.setdefault(key, len(frame.tracer.writes))
    containers.extend(frame.tracer, frame.yielded, state.pop(1))
    state.stack.append(None)


@_step("RETURN_VALUE")
def _return(frame: Frame, state: State, instruction: Instruction) -> bool:
    frame.returned.append(State(state.path, [], state.pop(1)))
    return True
