"""The examples in docstrings and in the page on declaring games run as shown."""

import doctest
import importlib
import re
from pathlib import Path

import pytest
from unbuilt import skip_if_unbuilt

ROOT = Path(__file__).parent.parent
PACKAGES = {"semnet": "semnet", "solvers": "semnet.solvers", "games": "semnet.games"}
MODULES = [
    ".".join([package, *path.relative_to(ROOT / folder).with_suffix("").parts]).removesuffix(".__init__")
    for folder, package in PACKAGES.items()
    for path in sorted((ROOT / folder).rglob("*.py"))
    if ">>> " in path.read_text(encoding="utf-8")
]


@pytest.mark.parametrize("module", MODULES)
def test_docstring_examples(module):
    tests = doctest.DocTestFinder().find(importlib.import_module(module))
    skip_if_unbuilt("".join(example.source for test in tests for example in test.examples))
    failed, attempted = doctest.testmod(importlib.import_module(module))
    assert attempted and not failed


def test_the_page_on_declaring_builds_its_game():
    scope = {}
    for block in re.findall(r"(?s)```python\n(.*?)```", (ROOT / "docs/declaring.md").read_text(encoding="utf-8")):
        exec(block, scope)
    assert scope["game"].players == ("guard", "thief")
