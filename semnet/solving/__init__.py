"""The one API for solving: what concepts and methods implement, and the solution that they return."""
