"""A policy that infers its opponent's type while it plays, and responds to the posterior."""
