"""Level inference: a posterior over which policy a player follows, stage by stage."""
