"""Diagrams of nets, and plots of play and learning."""

from semnet.drawing.diagram import Diagram, draw

__all__ = ["Diagram", "draw"]
