"""What a user declares: spaces, distributions, nodes, and the checked game."""
