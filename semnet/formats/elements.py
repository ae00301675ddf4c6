"""XML as a tree of elements that know their lines. Entities are refused, so a small file stays small."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from xml.parsers import expat

from semnet.errors import FileError

MAX_NESTING = 32
MAX_ELEMENTS = 1_000_000


@dataclass(slots=True)
class Element:
    """Its tag and the names of its attributes are in upper case."""

    tag: str
    attributes: dict[str, str]
    path: Path
    line: int
    children: list[Element] = field(default_factory=list)
    pieces: list[str] = field(default_factory=list)

    @property
    def text(self) -> str:
        return "".join(self.pieces).strip()

    def error(self, reason: str) -> FileError:
        return FileError(f"{self.path}:{self.line}: {reason}.")

    def all(self, *tags: str) -> list[Element]:
        return [child for child in self.children if child.tag in tags]

    def one(self, tag: str) -> Element:
        if len(found := self.all(tag)) != 1:
            raise (found[1] if found else self).error(f"<{self.tag}> needs one <{tag}>, but has {len(found)}")
        return found[0]


def parse(path: Path, content: bytes) -> Element:
    """The root element."""
    parser, opened, count = expat.ParserCreate(), [Element("", {}, path, 1)], 0

    def refusal(reason: str) -> FileError:
        return FileError(f"{path}:{parser.CurrentLineNumber}: {reason}.")

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal count
        if len(opened) > MAX_NESTING:
            raise refusal(f"elements are nested more than {MAX_NESTING} deep, which is the limit")
        if (count := count + 1) > MAX_ELEMENTS:
            raise refusal(f"there are more than {MAX_ELEMENTS:,} elements, which is the limit")
        named = {name.upper(): value for name, value in attributes.items()}
        opened[-1].children.append(element := Element(tag.upper(), named, path, parser.CurrentLineNumber))
        opened.append(element)

    def entity(name: str, *_: Any) -> None:
        raise refusal(f"the entity {name!r} is not read; write its text in place")

    parser.buffer_text = parser.specified_attributes = True
    parser.StartElementHandler = start
    parser.EndElementHandler = lambda _: opened.pop()
    parser.CharacterDataHandler = lambda text: opened[-1].pieces.append(text)
    parser.EntityDeclHandler = parser.SkippedEntityHandler = entity
    try:
        parser.Parse(content, True)
    except expat.ExpatError as error:
        raise refusal(f"this is not well-formed XML: {expat.ErrorString(error.code)}") from None
    except (LookupError, ValueError) as error:
        raise refusal(f"the declared encoding cannot be read ({error})") from None
    return opened[0].children[0]
