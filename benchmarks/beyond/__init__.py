"""semnet beside hand-written JAX, on games other than the grid."""
