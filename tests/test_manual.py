"""The examples in the README and in every page of the manual run as shown.

A page's blocks run in order, in one namespace and one empty folder:

- a `python` block is executed, and with `title="name.py"` it is also saved under that name;
- a `console` block runs its `semnet` commands, except those with a PLACEHOLDER in capitals;
- a `text` block with `title="Output"` must be what the block before it printed.
"""

import re
import shlex
import sys
import textwrap
import types
from pathlib import Path

import pytest
from unbuilt import skip_if_unbuilt

from semnet.cli.app import run

ROOT = Path(__file__).parent.parent
FENCE = re.compile(r'(?ms)^( *)```(?P<language>\w*)(?: title="(?P<title>[^"]*)")?\n(?P<body>.*?)^\1```$')
PLACEHOLDER = re.compile(r"\[?[A-Z]{3,}(\.\w+)?\]?")


def commands(body):
    lines = [line for line in body.replace("\\\n", " ").splitlines() if line.startswith("semnet ")]
    split = [shlex.split(line, comments=True)[1:] for line in lines]
    return [words for words in split if not any(map(PLACEHOLDER.fullmatch, words))]


def examples(page):
    """Each block that is run or compared, with the number of lines above it."""
    text = page.read_text(encoding="utf-8")
    for block in FENCE.finditer(text):
        language, title, body = block["language"], block["title"], textwrap.dedent(block["body"])
        if language == "python" or title == "Output" or (language == "console" and commands(body)):
            yield language, title, body, text.count("\n", 0, block.start("body"))


PAGES = [page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))] if any(examples(page))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_examples_of_a_page(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    script = types.ModuleType("manual_page")
    monkeypatch.setitem(sys.modules, script.__name__, script)  # dataclasses look their module up
    printed = ""
    for language, title, body, above in examples(page):
        skip_if_unbuilt(body)
        if title == "Output":
            assert body.split() == printed.split(), f"{page.name}:{above} should show\n{printed}"
        elif language == "console":
            for words in commands(body):
                assert run(words, sys.stdout) == 0, f"semnet {shlex.join(words)} failed"
        else:
            if title and title.endswith(".py"):
                Path(title).write_text(body, encoding="utf-8")
            exec(compile("\n" * above + body, page, "exec"), vars(script))
        printed = capsys.readouterr().out
