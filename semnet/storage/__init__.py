"""Solution files and checkpoints."""
