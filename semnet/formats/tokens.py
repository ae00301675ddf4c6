"""The words, braces and quoted labels that Gambit's two formats are made of."""

import re
import reprlib
import sys
from collections.abc import Iterable
from pathlib import Path

from semnet.errors import FileError
from semnet.formats import numerals
from semnet.formats.naming import distinct

_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"|[{}"]|[^\s,{}"]+', re.DOTALL)
_ESCAPE = re.compile(r'\\(["\\])|&#([0-9]{1,7});')
_UNSAFE = re.compile(r"[^ -~]|\\|&(?=#)|\A | (?= |\Z)")
"""Gambit takes only printable ASCII with single inner spaces, and misreads a backslash before a quote."""


class Tokens:
    """A cursor in a file. `next` is the token that comes next, or "" at the end. Commas count as spaces."""

    def __init__(self, path: Path, content: bytes) -> None:
        self.path = path
        try:
            self._text = content.decode("utf-8-sig")
        except UnicodeDecodeError as error:
            line = error.object.count(b"\n", 0, error.start) + 1
            raise FileError(f"{path}:{line}: this is not UTF-8 text. Save the file as UTF-8.") from None
        self._matches = _TOKEN.finditer(self._text)
        self.next, self.at = "", 0
        self.take()

    def take(self) -> str:
        token, match = self.next, next(self._matches, None)
        self.next, self.at = (match[0], match.start()) if match else ("", self.at)
        return token

    def line(self, at: int) -> int:
        return self._text.count("\n", 0, at) + 1

    def error(self, reason: str, at: int | None = None) -> FileError:
        """The error at an offset in the text, by default that of the next token."""
        return FileError(f"{self.path}:{self.line(self.at if at is None else at)}: {reason}.")

    def unexpected(self, expected: str) -> FileError:
        found = {"": "the end of the file", '"': "a quote that is never closed"}.get(self.next)
        return self.error(f"expected {expected}, found {found or reprlib.repr(self.next)}")

    def skip(self, token: str) -> bool:
        """Whether this token comes next. If so, it is taken."""
        if found := self.next == token:
            self.take()
        return found

    def expect(self, token: str, purpose: str) -> None:
        if not self.skip(token):
            raise self.unexpected(f"{token!r} {purpose}")

    @property
    def at_label(self) -> bool:
        return len(self.next) > 1 and self.next[0] == '"'

    def label(self, what: str) -> str:
        if not self.at_label:
            raise self.unexpected(f"{what} in quotes")
        return _ESCAPE.sub(_unescaped, self.take()[1:-1])

    def labels(self, what: str, most: int) -> list[str]:
        """One or more labels between braces."""
        self.expect("{", f"before {what}")
        found = [self.label(what)]
        while not self.skip("}"):
            found.append(self.label(f"'}}' or more {what}"))
            if len(found) > most:
                raise self.error(f"there are more than {most:,} {what}, which is the limit")
        return found

    def whole(self, what: str) -> int:
        if not (self.next.isascii() and self.next.isdigit() and len(self.next) < 16):
            raise self.unexpected(what)
        return int(self.take())

    def number(self) -> float:
        if self.next in ("", '"'):
            raise self.unexpected("a number")
        try:
            value = numerals.number(self.next)
        except ValueError as reason:
            raise self.error(str(reason)) from None
        self.take()
        return value

    def payoffs(self, players: int) -> tuple[float, ...]:
        """A number for each player, and the closing brace."""
        at, found = self.at, list[float]()
        while len(found) <= players and self.next != "}":
            found.append(self.number())
        if len(found) != players:
            given = len(found) if len(found) < players else "more"
            raise self.error(f"an outcome needs a payoff for each of {players} players, but has {given}", at)
        self.take()
        return tuple(found)

    def header(self, kind: str, version: str, most_players: int) -> tuple[str, tuple[str, ...]]:
        """The title and the players."""
        self.expect(kind, "at the start of the file")
        self.expect(version, "as the version of the format")
        if not (self.skip("R") or self.skip("D")):
            raise self.unexpected("'R' or 'D' after the version")
        return self.label("the title"), distinct(self.labels("players", most_players), "Player {}")

    def comment(self) -> None:
        if self.at_label:
            self.take()

    def end(self, after: str) -> None:
        if self.next:
            raise self.unexpected(f"the end of the file after {after}")


def _unescaped(match: re.Match[str]) -> str:
    if match[1]:
        return match[1]
    code = int(match[2])
    return chr(code) if code < 0xD800 or 0xDFFF < code <= sys.maxunicode else match[0]


def quoted(label: str) -> str:
    """A label as Gambit accepts it, and as `Tokens.label` reads it back."""
    return '"' + _UNSAFE.sub(lambda match: f"&#{ord(match[0])};", label).replace('"', '\\"') + '"'


def braced(entries: Iterable[str]) -> str:
    return "{ " + " ".join(entries) + " }"
