"""A diagram in Graphviz's language, and as the `dot` program draws it."""

import subprocess

import graphviz

from semnet.drawing.description import INK, Description

PATIENCE = 10
"""The seconds that `dot` is given."""
MAX_NODES = 300
"""Past this, `dot` is too slow to be worth trying."""

_OUTLINES = {
    "oval": {"shape": "ellipse"},
    "double oval": {"shape": "ellipse", "peripheries": "2"},
    "rectangle": {"shape": "box", "margin": "0.14,0.08"},
    "diamond": {"shape": "diamond", "margin": "0.02"},
    "hexagon": {"shape": "hexagon"},
}


def source(description: Description) -> str:
    font = {"fontname": "Helvetica", "fontsize": "12"}
    graph = graphviz.Digraph(
        _literal(description.name),
        graph_attr={"rankdir": "LR", "nodesep": "0.18", "ranksep": "0.4", "pad": "0.1", **font},
        node_attr={"style": "filled", "height": "0.36", "width": "0.55", "margin": "0.05,0.03", **font},
        edge_attr={"arrowsize": "0.7"},
    )
    # Clusters would send every inter-stage edge the long way round, so each label says its stage instead.
    for group in description.groups:
        for shape in group.shapes:
            label = _literal(f"{shape.label}\n{group.tag}" if group.tag else shape.label)
            colours = {"fillcolor": shape.fill, "color": shape.ink, "fontcolor": INK}
            graph.node(shape.id, label, **_OUTLINES[shape.outline], **colours)
    for arrow in description.arrows:
        graph.edge(arrow.tail, arrow.head, color=arrow.ink, style="dashed" if arrow.inter_stage else None)
    return graph.source


def picture(description: Description, format: str) -> bytes | None:
    """What `dot` draws, or None if it is missing, fails or takes too long."""
    if len(description.shapes) > MAX_NODES:
        return None
    # `size` is in inches, and shrinks a large drawing to a bitmap that viewers open.
    command = ["dot", f"-T{format}", *(["-Gdpi=130", "-Gsize=70,70"] if format == "png" else [])]
    try:
        text = source(description).encode()
        return subprocess.run(command, input=text, capture_output=True, check=True, timeout=PATIENCE).stdout or None
    except OSError, subprocess.SubprocessError:
        return None


def _literal(text: str) -> str:
    """Graphviz reads backslashes, entities and <...> in a label as markup."""
    return graphviz.nohtml(graphviz.escape(text).replace("&", "&amp;").replace("\n", r"\n"))
