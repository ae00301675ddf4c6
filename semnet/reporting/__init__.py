"""A solution as one HTML page that needs nothing else."""
