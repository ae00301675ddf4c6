"""Questions about a game: posteriors, what its graph shows, interventions, and exchange with pgmpy."""
