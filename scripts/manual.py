"""MkDocs hooks that generate the API reference from the package's public names."""

import importlib
import re
import shutil
import tempfile
from pathlib import Path
from typing import Any

import griffe
from mkdocs.plugins import event_priority

ROOT = Path(__file__).parent.parent
SECTIONS = {
    "semnet": "The framework",
    "semnet.solvers": "Solvers",
    "semnet.testing": "Testing",
    "semnet.envs": "Environments",
    "semnet.identification": "Identification",
    "semnet.solvers.riccati": "Riccati equations",
    "semnet.solving.method": "Writing a method",
}
DOCTEST = re.compile(r"(?m)^>>> .*(?:\n.+)*")
_tree = tempfile.TemporaryDirectory()


class FenceExamples(griffe.Extension):
    """Markdown would read a doctest's prompts as quotations."""

    def on_instance(self, *, obj: griffe.Object, **_: Any) -> None:
        if obj.docstring:
            obj.docstring.value = DOCTEST.sub(r"```pycon\n\g<0>\n```", obj.docstring.value)


@event_priority(100)
def on_config(config: Any) -> None:
    """Griffe reads module names from folders, so it gets a tree that is laid out as the package is installed."""
    package = Path(_tree.name, "semnet")
    for folder, place in (("semnet", package), ("solvers", package / "solvers")):
        shutil.copytree(ROOT / folder, place, dirs_exist_ok=True, ignore=shutil.ignore_patterns("__pycache__"))
    handler = config.plugins["mkdocstrings"].config.handlers["python"]
    handler["paths"] = [_tree.name]
    handler["options"]["extensions"] = [f"{__file__}:FenceExamples"]


def on_page_markdown(markdown: str, *, page: Any, **_: Any) -> str:
    if page.file.src_uri != "api.md":
        return markdown
    lines, listed = ["# API reference"], set()
    for module, title in SECTIONS.items():
        lines.append(f"## {title}\n\nImport these from `{module}`.")
        for path in _definitions(module):
            if path not in listed:
                listed.add(path)
                lines.append(f"::: {path}")
    return "\n\n".join(lines)


def _definitions(name: str) -> list[str]:
    """Where each public name of a module is defined."""
    module = importlib.import_module(name)
    own = [key for key, value in vars(module).items() if getattr(value, "__module__", None) == name]
    public = [getattr(module, key) for key in sorted(getattr(module, "__all__", own), key=str.lower)]
    return [
        f"{each.__module__}.{each.__name__}" if callable(each) else each.__name__
        for each in public
        if getattr(each, "__module__", getattr(each, "__name__", "")).startswith("semnet")
    ]
