"""A diagram as a Mermaid flowchart."""

import re

from semnet.drawing.description import BACKDROP, FAINT, INK, Description

_BRACKETS = {
    "oval": ("([", "])"),
    "double oval": ("([", "])"),
    "rectangle": ("[", "]"),
    "diamond": ("{", "}"),
    "hexagon": ("{{", "}}"),
}


def source(description: Description) -> str:
    lines = []
    for number, group in enumerate(description.groups):
        lines.append(f'subgraph g{number} ["{group.title}"]')
        for shape in group.shapes:
            left, right = _BRACKETS[shape.outline]
            lines.append(f'  {shape.id}{left}"{_literal(shape.label)}"{right}')
        lines += ["end", f"style g{number} fill:{BACKDROP},stroke:none,color:{FAINT}"]
    lines += [f"{arrow.tail} {'-.->' if arrow.inter_stage else '-->'} {arrow.head}" for arrow in description.arrows]
    for shape in description.shapes:
        # Mermaid has no double oval, so a heavy outline stands for it.
        width = 3 if shape.outline == "double oval" else 1
        lines.append(f"style {shape.id} fill:{shape.fill},stroke:{shape.ink},stroke-width:{width}px,color:{INK}")
    return "flowchart LR\n" + "".join(f"  {line}\n" for line in lines)


def _literal(text: str) -> str:
    """Mermaid reads HTML, Markdown, maths and icon names in a label, so punctuation becomes character codes."""
    markup = r"[^\w \n()]|(?<![^\W_])_|_(?![^\W_])"
    return re.sub(markup, lambda found: f"#{ord(found[0])};", text).replace("\n", "<br>")
