"""Linear-quadratic games by Riccati equations."""
